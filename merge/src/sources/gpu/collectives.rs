//! RCCL's communicators, and the calls on them with their kernels.

use std::collections::BTreeMap;

use anyhow::Result;
use ring::gpu::{BLOB_COMMUNICATOR, Collective, CollectiveKernel, Communicator};
use rustc_hash::FxHashMap;
use schemas::rows::{Comm, GpuCollective};

use super::id;
use crate::{Output, Process};

/// More members than any machine has GPUs: a damaged definition.
const MAX_SIZE: u32 = 1 << 20;

struct Members {
    comm: i64,
    size: u32,
    /// The world rank of each member that was recorded.
    ranks: BTreeMap<u32, i64>,
}

/// Those of the whole run, by the id on which their members agree.
#[derive(Default)]
pub struct Communicators(BTreeMap<u64, Members>);

impl Communicators {
    pub fn join(&mut self, process: &Process, out: &mut Output) -> Result<Collectives> {
        let mut collectives = Collectives::default();
        for (key, bytes) in process.blobs(BLOB_COMMUNICATOR) {
            let Communicator { id: Some(id), rank, size: Some(size @ ..=MAX_SIZE) } =
                Communicator::decode(bytes)
            else {
                continue;
            };
            if let std::collections::btree_map::Entry::Vacant(entry) = self.0.entry(id) {
                let name = Some("RCCL".into());
                let row = Comm {
                    world: process.world,
                    name,
                    size: size.into(),
                    key: Some(id as i64),
                    ..Comm::default()
                };
                entry.insert(Members { comm: out.writer.add(&row)?, size, ranks: BTreeMap::new() });
            }
            if let Some(members) = self.0.get_mut(&id) {
                members
                    .ranks
                    .extend(rank.filter(|&rank| rank < members.size).map(|rank| (rank, process.rank)));
                collectives.comms.insert(key, members.comm);
            }
        }
        Ok(collectives)
    }

    /// Only now are the members known: lists them, and turns peers into world ranks.
    pub fn finish(&self, out: &mut Output) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let values = Vec::from_iter(self.0.values().map(|Members { comm, size, ranks }| {
            let is_whole = ranks.len() == *size as usize;
            let members =
                if is_whole { format!("'{}'", ranges(ranks.values().copied())) } else { "NULL".into() };
            let world = (0..*size).map(|rank| ranks.get(&rank).map_or("NULL".into(), i64::to_string));
            format!("({comm}, {members}, [{}]::BIGINT[])", Vec::from_iter(world).join(","))
        }));
        let known = format!("(VALUES {}) known(comm, members, ranks)", values.join(","));
        let store = out.writer.store()?;
        store.execute(&format!(
            "UPDATE raw.comms c SET members = known.members FROM {known} WHERE c.rowid = known.comm"
        ))?;
        store.execute(&format!(
            "UPDATE raw.gpu_collectives c SET peer = known.ranks[c.peer + 1] FROM {known}
             WHERE c.comm = known.comm AND c.peer IS NOT NULL"
        ))
    }
}

/// `0-3,8`, in the order given.
fn ranges(ranks: impl Iterator<Item = i64>) -> String {
    let ranks = Vec::from_iter(ranks);
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(runs).join(",")
}

/// The calls of one process. Their kernels are reported later, by another thread.
#[derive(Default)]
pub struct Collectives {
    comms: FxHashMap<u64, i64>,
    calls: Vec<Collective>,
    /// By launch: the correlation of its last kernel, and whether it had several.
    kernels: FxHashMap<u64, (u64, bool)>,
}

impl Collectives {
    pub fn add(&mut self, call: Collective) {
        self.calls.push(call);
    }

    pub fn add_kernel(&mut self, kernel: CollectiveKernel) {
        let latest = self
            .kernels
            .entry(kernel.launch)
            .and_modify(|known| *known = (known.0.max(kernel.correlation), true));
        latest.or_insert((kernel.correlation, false));
    }

    pub fn write(mut self, process: &Process, out: &mut Output) -> Result<()> {
        self.calls.sort_by_key(|call| call.launch);
        for group in self.calls.chunk_by(|a, b| a.launch == b.launch) {
            // Each communicator of a group gets a kernel of its own, and nothing says which.
            let is_one_comm = group.iter().all(|call| call.communicator == group[0].communicator);
            let kernel =
                self.kernels.get(&group[0].launch).filter(|(_, are_several)| is_one_comm || !are_several);
            for call in group {
                let comm = self.comms.get(&call.communicator.into()).copied();
                let row = GpuCollective {
                    process: process.id,
                    name: out.name(process, call.name)?,
                    correlation: kernel.and_then(|&(correlation, _)| id(correlation)),
                    comm,
                    ordinal: call.ordinal.map(|ordinal| ordinal as i64),
                    bytes: call.bytes.map(|bytes| bytes as i64),
                    peer: comm.and(call.peer).map(i64::from),
                };
                out.writer.add(&row)?;
            }
        }
        Ok(())
    }
}
