//! Sorts frames by agent, removes the repeated ones and counts the missing.

use std::collections::HashMap;
use std::path::PathBuf;

use proto::frame::{Header, Kind};
use proto::{Batch, ClockSample, Dropped, Exit, Hole, Message, Shard, State};

use super::{Agent, Journal, Losses};
use crate::clock::Clocks;

/// Where a batch is, and what it holds.
pub struct Place {
    pub file: u32,
    pub offset: u64,
    pub bytes: u32,
    pub has_blobs: bool,
    pub has_events: bool,
    sequence: u64,
    event_count: u32,
    time_ns: u64,
}

#[derive(Default)]
struct Seen {
    facts: Option<proto::Agent>,
    exit: Option<Exit>,
    state: Option<State>,
    batches: Vec<Place>,
    dropped: Dropped,
    holes: Vec<Hole>,
    events_sent: u64,
    last_seen_ns: u64,
}

#[derive(Default)]
pub struct Index {
    agents: HashMap<u64, Seen>,
    shards: Vec<Shard>,
    samples: Vec<ClockSample>,
    pub damaged_bytes: u64,
}

impl Index {
    pub fn add(&mut self, header: &Header, body: &[u8], file: u32, offset: u64) {
        let agent = self.agents.entry(header.agent).or_default();
        let decoded = match header.kind {
            Some(Kind::Shard) => Shard::decode(body).map(|shard| self.shards.push(shard)),
            Some(Kind::ClockSample) => ClockSample::decode(body).map(|sample| self.samples.push(sample)),
            Some(Kind::Agent) => proto::Agent::decode(body).map(|facts| agent.facts = Some(facts)),
            Some(Kind::State) => State::decode(body).map(|state| agent.add_state(state)),
            Some(Kind::Batch) => {
                Batch::decode(body).map(|batch| agent.add_batch(&batch, file, offset, body.len()))
            }
            // Only the exit in the last batch proves that no later batch is missing.
            Some(Kind::Exit) | None => Ok(()),
        };
        if decoded.is_err() {
            self.damaged_bytes += body.len() as u64;
        }
    }

    pub fn into_journal(self, files: Vec<PathBuf>) -> Journal {
        let (mut agents, mut orphan_events) = (Vec::new(), 0u64);
        for mut seen in self.agents.into_values() {
            match seen.facts.take() {
                Some(facts) => agents.push(seen.into_agent(facts)),
                None => orphan_events = orphan_events.saturating_add(seen.events_sent),
            }
        }
        agents.sort_by_key(|agent| (agent.facts.rank, agent.facts.start_utc_ns, agent.facts.id));
        let facts: Vec<_> = agents.iter().map(|agent| &agent.facts).collect();
        let clocks = Clocks::fit(&self.shards, &facts, &self.samples);
        Journal { files, agents, clocks, damaged_bytes: self.damaged_bytes, orphan_events }
    }
}

impl Seen {
    /// The counts only grow, so the largest are the latest.
    fn note(&mut self, time_ns: u64, dropped: Option<Dropped>) {
        self.last_seen_ns = self.last_seen_ns.max(time_ns);
        let (known, new) = (&mut self.dropped, dropped.unwrap_or_default());
        known.events_over_cap = known.events_over_cap.max(new.events_over_cap);
        known.events_spool_full = known.events_spool_full.max(new.events_spool_full);
        known.oversized_blobs = known.oversized_blobs.max(new.oversized_blobs);
        self.holes.extend(new.hole);
    }

    fn add_state(&mut self, state: State) {
        self.note(state.time_ns, state.dropped);
        if self.state.as_ref().is_none_or(|known| known.time_ns < state.time_ns) {
            self.state = Some(state);
        }
    }

    fn add_batch(&mut self, batch: &Batch, file: u32, offset: u64, bytes: usize) {
        self.note(batch.time_ns, batch.dropped);
        self.exit = self.exit.or(batch.exit);
        self.events_sent = self.events_sent.max(batch.events_before.saturating_add(batch.event_count));
        self.batches.push(Place {
            file,
            offset,
            bytes: bytes as u32,
            has_blobs: !batch.blobs.is_empty(),
            has_events: !batch.events.is_empty(),
            sequence: batch.sequence,
            event_count: batch.event_count as u32,
            time_ns: batch.time_ns,
        });
    }

    /// Adds the times of the batches that are missing or stripped to those that the agent reported.
    fn take_holes(&mut self, mut start_ns: u64) -> Vec<Hole> {
        let (mut holes, mut expected) = (std::mem::take(&mut self.holes), 0);
        for place in &self.batches {
            if place.sequence != expected || (place.event_count > 0 && !place.has_events) {
                holes.push(Hole { start_ns, end_ns: place.time_ns });
            }
            (start_ns, expected) = (place.time_ns, place.sequence.wrapping_add(1));
        }
        holes.sort_by_key(|hole| hole.start_ns);
        holes.dedup_by(|later, earlier| {
            let touches = later.start_ns <= earlier.end_ns;
            if touches {
                earlier.end_ns = earlier.end_ns.max(later.end_ns);
            }
            touches
        });
        holes
    }

    fn into_agent(mut self, facts: proto::Agent) -> Agent {
        // Of two copies, the one that still has its events wins.
        self.batches.sort_by_key(|place| (place.sequence, !place.has_events));
        self.batches.dedup_by_key(|place| place.sequence);
        let count = |has_events: bool| -> u64 {
            let places = self.batches.iter().filter(|place| place.has_events == has_events);
            places.map(|place| u64::from(place.event_count)).sum()
        };
        let (events, stripped) = (count(true), count(false));
        let losses = Losses {
            missing_batches: self
                .batches
                .last()
                .map_or(0, |last| last.sequence - (self.batches.len() as u64 - 1)),
            events_in_missing_batches: self.events_sent.saturating_sub(events + stripped),
            events_over_cap: self.dropped.events_over_cap.saturating_add(stripped),
            events_spool_full: self.dropped.events_spool_full,
            oversized_blobs: self.dropped.oversized_blobs,
        };
        let last_seen_ns = self.last_seen_ns.max(facts.start_ns);
        Agent {
            holes: self.take_holes(facts.start_ns),
            facts,
            exit: self.exit,
            last_seen_ns,
            events,
            losses,
            state: self.state,
            batches: self.batches,
        }
    }
}
