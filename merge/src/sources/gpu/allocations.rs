//! Pairs allocations with their releases.

use anyhow::Result;
use ring::gpu::Allocation;
use schemas::rows::GpuAllocation;

use super::{Definitions, id};
use crate::{Output, Process};

#[derive(Default)]
pub struct Allocations(Vec<Allocation>);

impl Allocations {
    pub fn add(&mut self, change: Allocation) {
        self.0.push(change);
    }

    pub fn write(mut self, process: &Process, known: &Definitions, out: &mut Output) -> Result<()> {
        // An address is a caller's only from the end of one call to the start of the other.
        self.0.sort_by_key(|change| {
            (change.address, if change.free { change.start_ns } else { change.end_ns })
        });
        for (index, taken) in
            self.0.iter().enumerate().filter(|(_, change)| !change.free && change.address != 0)
        {
            let freed = self.0.get(index + 1).filter(|next| next.free && next.address == taken.address);
            out.writer.add(&GpuAllocation {
                process: process.id,
                gpu: known.gpu(taken.device),
                address: taken.address as i64,
                bytes: taken.bytes as i64,
                start_ns: process.time_ns(taken.start_ns),
                end_ns: freed.map(|freed| process.time_ns(freed.end_ns)),
                correlation: id(taken.correlation),
            })?;
        }
        Ok(())
    }
}
