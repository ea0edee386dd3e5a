//! Reads a run's journal: the files of all its aggregators, and what agents left beside them.
//!
//! Frames may come in any order, repeat or be damaged. Opening checks every one and keeps only
//! where the batches are; they are read again, an agent at a time, from any number of threads.

mod index;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub use proto::Hole;
use proto::batch::decode_blobs;
use proto::frame::{self, FileName, Kind, Role};
use proto::{Batch, Bytes, Exit, Message, State};
use ring::Sink;

use self::index::{Index, Place};
use crate::clock::{Clocks, Model};

pub struct Journal {
    files: Vec<PathBuf>,
    /// By rank, then start.
    pub agents: Vec<Agent>,
    pub clocks: Clocks,
    /// Bytes in no readable frame. A killed writer leaves a few, at the end of its file.
    pub damaged_bytes: u64,
    /// Events of agents whose description was lost, which leaves them with no rank or clock.
    pub orphan_events: u64,
}

/// What the journal holds of one agent.
pub struct Agent {
    pub facts: proto::Agent,
    /// `None` if the agent was killed, or still runs.
    pub exit: Option<Exit>,
    /// The last time, on its clock, at which it is known to have been alive.
    pub last_seen_ns: u64,
    /// How many records [`Journal::read_records`] gives.
    pub events: u64,
    pub losses: Losses,
    /// When the events of `losses` happened, on its clock: in order, and not overlapping.
    pub holes: Vec<Hole>,
    /// Its latest totals and calls in progress. Those of a killed agent may be up to a second older
    /// or newer than its last records.
    pub state: Option<State>,
    batches: Vec<Place>,
}

/// What was lost after it had left the rings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Gaps in the sequence, with whatever blobs they held.
    pub missing_batches: u64,
    pub events_in_missing_batches: u64,
    /// Left out because the agent had reached its size cap or the journal's disk was full.
    pub events_over_cap: u64,
    /// Left out because no aggregator took them and the agent's spool was full.
    pub events_spool_full: u64,
    pub oversized_blobs: u64,
}

impl Agent {
    /// Whether it ended in order and all that it sent has arrived.
    pub fn is_complete(&self) -> bool {
        self.exit.is_some() && self.losses.missing_batches == 0
    }
}

impl Journal {
    pub fn open(journal_dir: &Path) -> io::Result<Self> {
        Self::open_part(journal_dir, 0, 1)
    }

    /// Holds only the agents whose shard is `part` modulo `parts`, and skips the other shards' large
    /// files. The clocks are the whole run's.
    pub fn open_part(journal_dir: &Path, part: u32, parts: u32) -> io::Result<Self> {
        let is_ours = |shard: u32| shard % parts.max(1) == part;
        let is_wanted =
            |name: FileName| is_ours(name.shard) || !matches!(name.role, Role::Events | Role::States);
        let listed = list(journal_dir).map_err(|error| naming(journal_dir, error))?;
        let files: Vec<_> =
            listed.into_iter().filter(|(_, name)| name.is_none_or(is_wanted)).map(|(path, _)| path).collect();
        let mut index = Index::default();
        for (file, path) in (0..).zip(&files) {
            match scan::frames(path, |header, body, offset| index.add(header, body, file, offset)) {
                Ok(damaged_bytes) => index.damaged_bytes += damaged_bytes,
                Err(error) => return Err(naming(path, error)),
            }
        }
        let mut journal = index.into_journal(files);
        journal.agents.retain(|agent| is_ours(agent.facts.shard));
        Ok(journal)
    }

    /// The clock of one of this journal's agents.
    pub fn clock(&self, agent: &Agent) -> &Model {
        self.clocks.model(&agent.facts.clock_domain).expect("every agent's domain has a model")
    }

    /// Hands `sink` the blobs of the agent's state, and then its others, which are final, in the order
    /// of their writing. Returns how many batches could not be decoded.
    pub fn read_blobs(&self, agent: &Agent, sink: &mut dyn Sink) -> io::Result<u64> {
        let is_corrupt = agent.state.as_ref().is_some_and(|state| decode_blobs(&state.blobs, sink).is_err());
        let places = agent.batches.iter().filter(|place| place.has_blobs);
        Ok(u64::from(is_corrupt) + self.read(places, |batch| decode_blobs(&batch.blobs, sink).is_ok())?)
    }

    /// Hands `sink` the agent's records in the order of their writing. Returns how many batches
    /// could not be decoded.
    pub fn read_records(&self, agent: &Agent, sink: &mut dyn Sink) -> io::Result<u64> {
        self.read(agent.batches.iter().filter(|place| place.has_events), |batch| {
            batch.decode_events(sink).is_ok()
        })
    }

    fn read<'a>(
        &self,
        places: impl Iterator<Item = &'a Place>,
        mut decode: impl FnMut(&Batch) -> bool,
    ) -> io::Result<u64> {
        let mut open: Option<(u32, File)> = None;
        let mut corrupt = 0;
        for place in places {
            let path = &self.files[place.file as usize];
            let file = match open.take() {
                Some((number, file)) if number == place.file => file,
                _ => File::open(path).map_err(|error| naming(path, error))?,
            };
            let mut body = vec![0; place.bytes as usize];
            file.read_exact_at(&mut body, place.offset).map_err(|error| naming(path, error))?;
            corrupt += u64::from(!Batch::decode(Bytes::from(body)).is_ok_and(|batch| decode(&batch)));
            open = Some((place.file, file));
        }
        Ok(corrupt)
    }
}

/// How many agents have been heard of, and how many of them have delivered everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Census {
    pub started: usize,
    pub finished: usize,
}

impl Census {
    /// Reads only the small files, of all shards.
    pub fn take(journal_dir: &Path) -> io::Result<Self> {
        let (mut started, mut finished) = (HashSet::new(), HashSet::new());
        let mut note = |agent: u64, has_finished: bool| {
            started.insert(agent);
            finished.extend(has_finished.then_some(agent));
        };
        for (path, name) in list(journal_dir)? {
            match name {
                Some(FileName { role: Role::Agents, .. }) => {
                    scan::frames(&path, |header, _, _| match header.kind {
                        Some(Kind::Agent) => note(header.agent, false),
                        Some(Kind::Exit) => note(header.agent, true),
                        _ => {}
                    })?;
                }
                Some(FileName { role: Role::Spool, writer, .. }) => note(writer, false),
                Some(FileName { role: Role::Rest, writer, .. }) => note(writer, true),
                _ => {}
            }
        }
        Ok(Self { started: started.len(), finished: finished.len() })
    }
}

fn list(journal_dir: &Path) -> io::Result<Vec<(PathBuf, Option<FileName>)>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(journal_dir)? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == frame::EXTENSION) {
            files.push((entry.path(), entry.file_name().to_str().and_then(FileName::parse)));
        }
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(files)
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
}
