//! RCCL's communicators, and the calls on them with their kernels.

use anyhow::Result;
use ring::gpu::{BLOB_COMMUNICATOR, Collective, CollectiveKernel, Communicator};
use rustc_hash::FxHashMap;
use schemas::Writer;
use schemas::rows::{Comm, CommMember, GpuCollective};

use super::definitions::remembered;
use super::id;
use crate::{Output, Process};

/// The store's ids, by world and by the id on which a communicator's members agree.
#[derive(Default)]
pub struct Communicators(FxHashMap<(Option<i64>, u64), i64>);

impl Communicators {
    pub fn join(&mut self, process: &Process, out: &mut Output) -> Result<Collectives> {
        let mut collectives = Collectives::default();
        for (key, bytes) in process.blobs(BLOB_COMMUNICATOR) {
            let Communicator { id: Some(id), rank, size: Some(size) } = Communicator::decode(bytes) else {
                continue;
            };
            let name = Some("RCCL".into());
            let row = Comm {
                world: process.world,
                name,
                size: size.into(),
                key: Some(id as i64),
                ..Comm::default()
            };
            let comm = remembered(&mut self.0, (process.world, id), || out.writer.add(&row))?;
            if let Some(member) = rank {
                out.writer.add(&CommMember { comm, member: member.into(), rank: process.rank })?;
            }
            collectives.comms.insert(key, comm);
        }
        Ok(collectives)
    }
}

/// Lists the members of each communicator that was recorded whole, and turns peers into world ranks.
pub fn settle(writer: &mut Writer) -> Result<()> {
    writer.store()?.execute(include_str!("settle.sql"))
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
                    call_correlation: id(call.correlation),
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
