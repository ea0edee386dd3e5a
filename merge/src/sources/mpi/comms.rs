//! Communicators: one row for all their members, and each process's way from its ranks to the world's.

use std::fmt::Write;

use anyhow::Result;
use ring::mpi::{BLOB_COMMUNICATOR, Communicator, Members, Operation};
use rustc_hash::FxHashMap;
use schemas::Writer;
use schemas::rows::Comm;

use crate::Process;

/// The rows so far, by world and id.
#[derive(Default)]
pub struct Registry(FxHashMap<(Option<i64>, Option<u64>), i64>);

/// One process's communicators, by its own keys.
pub struct Comms(FxHashMap<u32, (i64, Communicator)>);

impl Registry {
    pub fn define(&mut self, process: &Process, writer: &mut Writer) -> Result<Comms> {
        let mut comms = FxHashMap::default();
        for (key, bytes) in process.blobs(BLOB_COMMUNICATOR) {
            let comm = Communicator::decode(bytes);
            let row = match self.0.get(&(process.world, comm.id)) {
                Some(&row) => row,
                None => writer.add(&Comm {
                    world: process.world,
                    name: comm.name.clone(),
                    size: comm
                        .members
                        .iter()
                        .chain(&comm.remote_members)
                        .map(|group| i64::from(group.size()))
                        .sum(),
                    members: comm.members.as_ref().and_then(ranges),
                    remote_members: comm.remote_members.as_ref().and_then(ranges),
                    key: comm.id.map(|id| id as i64),
                })?,
            };
            self.0.insert((process.world, comm.id), row);
            comms.insert(key as u32, (row, comm));
        }
        Ok(Comms(comms))
    }
}

impl Comms {
    /// The row of an operation's communicator, and the world rank of its peer or root.
    #[inline]
    pub fn place(&self, operation: &Operation) -> (Option<i64>, Option<i64>) {
        let Some((row, comm)) = self.0.get(&operation.comm) else { return (None, None) };
        (Some(*row), comm.world_peer(operation.peer).map(Into::into))
    }
}

/// `0-3,8`; `None` if some member is of another world.
fn ranges(members: &Members) -> Option<String> {
    let (mut text, mut ranks) = (String::new(), members.iter().map(i64::from).peekable());
    while let Some(first) = ranks.next() {
        let mut last = Some(first).filter(|&rank| rank >= 0)?;
        while ranks.next_if_eq(&(last + 1)).is_some() {
            last += 1;
        }
        let comma = if text.is_empty() { "" } else { "," };
        if last == first { write!(text, "{comma}{first}") } else { write!(text, "{comma}{first}-{last}") }
            .ok()?;
    }
    Some(text)
}
