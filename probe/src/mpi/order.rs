//! Ordinals: a message's place among those with its communicator, peer and tag.
//!
//! MPI matches in the order in which sends and receives were *posted*. So a receive's ordinal is known
//! at once, unless an earlier wildcard that could take the same messages has yet to say what it took.

use std::collections::VecDeque;

use ring::mpi::{NO_ORDINAL, NONE};
use rustc_hash::{FxHashMap, FxHashSet};

/// A program that makes a new tag for each message must not grow by our doing (7 MB).
const MOST_ENVELOPES: usize = 450_000;
/// Bounds the work of one call. Past it, the communicator's receives have no ordinals.
const MOST_HELD: usize = 1024;

/// A peer and a tag, either of which may be the wildcard [`NONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub peer: i32,
    pub tag: i32,
}

impl Envelope {
    #[inline(always)]
    pub fn is_exact(self) -> bool {
        self.peer != NONE && self.tag != NONE
    }

    pub fn overlaps(self, other: Envelope) -> bool {
        let overlap = |a, b| a == b || a == NONE || b == NONE;
        overlap(self.peer, other.peer) && overlap(self.tag, other.tag)
    }

    /// Those that can take a message with this exact envelope.
    fn wildcards(self) -> [Envelope; 3] {
        [(NONE, self.tag), (self.peer, NONE), (NONE, NONE)].map(|(peer, tag)| Envelope { peer, tag })
    }
}

#[derive(Default)]
pub struct Counters(FxHashMap<Envelope, u32>);

impl Counters {
    #[inline(always)]
    pub fn next(&mut self, envelope: Envelope) -> u32 {
        match self.0.get_mut(&envelope) {
            Some(&mut NO_ORDINAL) => NO_ORDINAL,
            Some(count) => std::mem::replace(count, *count + 1),
            None => self.first(envelope),
        }
    }

    #[cold]
    fn first(&mut self, envelope: Envelope) -> u32 {
        if self.0.len() >= MOST_ENVELOPES {
            return NO_ORDINAL;
        }
        self.0.insert(envelope, 1);
        0
    }

    /// The count is no longer known.
    pub fn doubt(&mut self, envelope: Envelope) {
        // It may be the first of its kind that is in doubt.
        self.next(envelope);
        self.0.entry(envelope).and_modify(|count| *count = NO_ORDINAL);
    }
}

/// A posted receive's place in the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ticket {
    Numbered(u32),
    /// It has no number yet.
    Queued,
}

struct Queued {
    id: u64,
    envelope: Envelope,
    is_complete: bool,
}

/// The receives of one communicator. Their ids rise in the order of posting.
#[derive(Default)]
pub struct Receives {
    counters: Counters,
    queue: VecDeque<Queued>,
    /// How many in the queue have an exact envelope, and wait only for a wildcard before them.
    held: usize,
    /// Numbers for receives that left the queue before they completed.
    numbered: FxHashMap<u64, u32>,
    /// Numbers that went to receives which were then cancelled.
    holes: Vec<(Envelope, u32)>,
    /// Receives whose cancellation may or may not have succeeded.
    cancelling: Vec<(u64, Envelope)>,
    is_doubtful: bool,
    /// The ids and ordinals of completed receives that have just left the queue.
    pub resolved: Vec<(u64, u32)>,
}

impl Receives {
    #[inline(always)]
    pub fn post(&mut self, id: u64, envelope: Envelope) -> Ticket {
        if self.is_doubtful {
            Ticket::Numbered(NO_ORDINAL)
        } else if envelope.is_exact() && !self.queue.iter().any(|earlier| earlier.envelope.overlaps(envelope))
        {
            Ticket::Numbered(self.counters.next(envelope))
        } else {
            self.held += usize::from(envelope.is_exact());
            self.queue.push_back(Queued { id, envelope, is_complete: false });
            if self.held > MOST_HELD {
                self.doubt();
            }
            Ticket::Queued
        }
    }

    /// The ordinal of a receive that took a message, or `None` if it will come through `resolved`.
    #[inline(always)]
    pub fn complete(&mut self, id: u64, ticket: Ticket, actual: Envelope) -> Option<u32> {
        if !self.cancelling.is_empty() {
            self.cancelling.retain(|cancelling| cancelling.0 != id);
        }
        match ticket {
            Ticket::Numbered(number) => Some(self.ordinal(actual, number)),
            Ticket::Queued => self.complete_queued(id, actual),
        }
    }

    pub fn begin_cancel(&mut self, id: u64, envelope: Envelope) {
        self.cancelling.push((id, envelope));
    }

    /// The receive took no message.
    pub fn cancel(&mut self, id: u64, ticket: Ticket, envelope: Envelope) {
        self.cancelling.retain(|cancelling| cancelling.0 != id);
        let number = match ticket {
            Ticket::Numbered(number) => Some(number),
            Ticket::Queued => self.numbered.remove(&id),
        };
        if let Some(number) = number {
            self.holes.push((envelope, number));
            // Holes at the end can be closed, which keeps a loop of cancellations from piling them up.
            while let Some(count) = self.counters.0.get_mut(&envelope)
                && let Some(at) =
                    self.holes.iter().position(|&hole| hole == (envelope, count.wrapping_sub(1)))
            {
                self.holes.swap_remove(at);
                *count -= 1;
            }
            if self.holes.len() > MOST_HELD {
                self.doubt();
            }
        } else if let Some(entry) = self.position(id).and_then(|at| self.queue.remove(at)) {
            self.held -= usize::from(entry.envelope.is_exact());
            self.release();
        }
    }

    /// Some receive's outcome will never be known.
    #[cold]
    pub fn doubt(&mut self) {
        *self = Receives { is_doubtful: true, ..Receives::default() };
    }

    #[inline(always)]
    fn ordinal(&self, envelope: Envelope, number: u32) -> u32 {
        if number == NO_ORDINAL || self.is_doubtful || self.cancelling.iter().any(|other| other.1 == envelope)
        {
            return NO_ORDINAL;
        }
        number - self.holes.iter().filter(|hole| hole.0 == envelope && hole.1 < number).count() as u32
    }

    fn position(&self, id: u64) -> Option<usize> {
        self.queue.binary_search_by_key(&id, |entry| entry.id).ok()
    }

    fn complete_queued(&mut self, id: u64, actual: Envelope) -> Option<u32> {
        let Some(at) = self.position(id) else {
            let number = self.numbered.remove(&id).unwrap_or(NO_ORDINAL);
            return Some(self.ordinal(actual, number));
        };
        self.held += usize::from(!self.queue[at].envelope.is_exact());
        self.queue[at] = Queued { id, envelope: actual, is_complete: true };
        self.release();
        let own = self.resolved.iter().position(|resolved| resolved.0 == id);
        let ordinal = own.map(|at| self.resolved.swap_remove(at).1);
        if self.held > MOST_HELD {
            self.doubt();
        }
        ordinal
    }

    /// Numbers every held receive that nothing before it overlaps any more.
    fn release(&mut self) {
        let (mut at, mut unvisited, mut before) = (0, self.held, FxHashSet::<Envelope>::default());
        while unvisited > 0
            && let Some(&Queued { id, envelope, is_complete }) = self.queue.get(at)
        {
            unvisited -= usize::from(envelope.is_exact());
            if envelope.is_exact() && !envelope.wildcards().iter().any(|wildcard| before.contains(wildcard)) {
                self.queue.remove(at);
                self.held -= 1;
                let number = self.counters.next(envelope);
                if is_complete {
                    self.resolved.push((id, self.ordinal(envelope, number)));
                } else {
                    self.numbered.insert(id, number);
                }
            } else {
                // Whatever holds an exact one back holds back every later one like it.
                before.extend((!envelope.is_exact()).then_some(envelope));
                at += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Receives are posted, matched as MPI would match them, and completed in a random order.
    #[test]
    fn ordinals_follow_the_order_of_posting_whatever_the_order_of_completion() {
        for seed in 0..500 {
            let mut draws = 0;
            let mut draw = |limit: usize| {
                draws += 1;
                ring::core::hash([seed, draws]) as usize % limit
            };
            let (mut receives, mut truth) = (Receives::default(), Counters::default());
            let (mut pending, mut expected, mut found) = (Vec::new(), Vec::new(), Vec::new());
            for id in 0..60 {
                if id < 30 {
                    let actual = Envelope { peer: draw(2) as i32, tag: draw(2) as i32 };
                    let [peer, tag] =
                        [actual.peer, actual.tag].map(|part| if draw(4) == 0 { NONE } else { part });
                    let posted = Envelope { peer, tag };
                    let ticket = receives.post(id, posted);
                    if draw(8) == 0 {
                        receives.begin_cancel(id, posted);
                        receives.cancel(id, ticket, posted);
                    } else {
                        expected.push((id, truth.next(actual)));
                        pending.push((id, ticket, actual));
                    }
                }
                if !pending.is_empty() && (id >= 30 || draw(2) == 0) {
                    let (id, ticket, actual) = pending.swap_remove(draw(pending.len()));
                    found.extend(receives.complete(id, ticket, actual).map(|ordinal| (id, ordinal)));
                }
                found.append(&mut receives.resolved);
            }
            found.sort();
            assert_eq!(found, expected, "seed {seed}");
            assert!(receives.queue.is_empty() && receives.numbered.is_empty() && receives.holes.is_empty());
        }
    }

    #[test]
    fn a_doubt_about_the_first_send_leaves_the_later_ones_unnumbered() {
        let (mut sends, envelope) = (Counters::default(), Envelope { peer: 1, tag: 5 });
        sends.doubt(envelope);
        assert_eq!(sends.next(envelope), NO_ORDINAL);
    }

    #[test]
    fn a_cancelled_receive_gives_its_place_to_the_next() {
        let (mut receives, envelope) = (Receives::default(), Envelope { peer: 1, tag: 5 });
        let tickets = [0, 1, 2].map(|id| receives.post(id, envelope));
        receives.begin_cancel(0, envelope);
        assert_eq!(receives.complete(1, tickets[1], envelope), Some(NO_ORDINAL));
        receives.cancel(0, tickets[0], envelope);
        assert_eq!(receives.complete(2, tickets[2], envelope), Some(1));
    }
}
