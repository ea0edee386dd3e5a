//! Holds the ends of messages until their partners come, within a bound on memory.
//!
//! When too many ends wait, half of the messages are left to a later pass over the same ends. That
//! pass skips the messages that had been paired by then.

use rustc_hash::FxHashMap;
use std::collections::VecDeque;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Channel {
    pub comm: u32,
    pub source: i32,
    pub destination: i32,
    pub tag: i32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct End {
    pub ordinal: i64,
    pub is_send: bool,
    pub process: u32,
    pub posted: u32,
    pub completed: Option<u32>,
    /// The id of the call at `posted`.
    pub posted_by: u32,
}

/// Takes the messages whose lot has `value` in its lowest `bits` bits.
#[derive(Clone, Copy, Default)]
struct Pass {
    bits: u32,
    value: u64,
    /// Messages whose second end is among this many first ends were paired by an earlier pass.
    done: u64,
}

impl Pass {
    #[inline]
    fn takes(self, channel: &Channel, end: &End) -> bool {
        let lot = end.ordinal.wrapping_add(i64::from(channel.destination) + i64::from(channel.tag));
        lot as u64 % (1 << self.bits) == self.value
    }
}

#[derive(Default)]
pub(super) struct Pairing {
    /// In order of ordinal. Ends come in nearly that order, so the work is at the queues' ends.
    queues: FxHashMap<Channel, VecDeque<End>>,
    pending: usize,
    max_pending: usize,
    pass: Pass,
    later: Vec<Pass>,
    seen: u64,
}

impl Pairing {
    pub fn new(max_pending: usize) -> Self {
        Self { max_pending, later: vec![Pass::default()], ..Self::default() }
    }

    /// Whether all the ends must be offered to [`meet`](Self::meet), always in the same order, once more.
    pub fn next_pass(&mut self) -> bool {
        (self.queues, self.pending, self.seen) = Default::default();
        self.later.pop().map(|pass| self.pass = pass).is_some()
    }

    /// The send and the receive, if this end completes a message.
    #[inline]
    pub fn meet(&mut self, channel: Channel, end: End) -> Option<(End, End)> {
        self.seen += 1;
        if !self.pass.takes(&channel, &end) {
            return None;
        }
        let queue = self.queues.entry(channel).or_insert_with(|| VecDeque::with_capacity(1));
        let found = match (queue.front(), queue.back()) {
            (Some(first), _) if first.ordinal == end.ordinal => Ok(0),
            (_, Some(last)) if last.ordinal < end.ordinal => Err(queue.len()),
            _ => queue.binary_search_by_key(&end.ordinal, |other| other.ordinal),
        };
        match found {
            Ok(at) if queue[at].is_send == end.is_send => None,
            Ok(at) => {
                let other = queue.remove(at)?;
                if queue.is_empty() {
                    self.queues.remove(&channel);
                }
                self.pending -= 1;
                (self.seen > self.pass.done).then_some(if end.is_send { (end, other) } else { (other, end) })
            }
            Err(at) => {
                queue.insert(at, end);
                self.pending += 1;
                if self.pending > self.max_pending && self.pass.bits < 32 {
                    self.leave_half();
                }
                None
            }
        }
    }

    fn leave_half(&mut self) {
        let Pass { bits, value, done } = self.pass;
        self.later.push(Pass { bits: bits + 1, value: value | 1 << bits, done: done.max(self.seen) });
        self.pass.bits += 1;
        self.queues.retain(|channel, queue| {
            queue.retain(|end| self.pass.takes(channel, end));
            queue.shrink_to_fit();
            !queue.is_empty()
        });
        self.pending = self.queues.values().map(VecDeque::len).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn each_whole_message_is_paired_once_in_any_order_and_any_room(
            order in Just(Vec::from_iter(0..120u32)).prop_shuffle(),
            lost in 0..30usize,
            max_pending in 3..70usize,
        ) {
            // End 2n is the send of message n, and 2n + 1 its receive.
            let ends = &order[lost..];
            let (mut pairing, mut pairs) = (Pairing::new(max_pending), Vec::new());
            while pairing.next_pass() {
                for &id in ends {
                    let channel = Channel { comm: 0, source: 0, destination: 1, tag: (id / 2 % 3) as i32 };
                    let end = End { ordinal: (id / 6).into(), is_send: id % 2 == 0, posted: id, ..End::default() };
                    pairs.extend(pairing.meet(channel, end).map(|(send, receive)| (send.posted, receive.posted)));
                }
            }
            pairs.sort_unstable();
            let whole = (0..60).map(|n| (2 * n, 2 * n + 1)).filter(|(a, b)| ends.contains(a) && ends.contains(b));
            prop_assert_eq!(pairs, whole.collect::<Vec<_>>());
        }
    }
}
