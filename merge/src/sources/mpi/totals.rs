//! Each function's totals.

use std::collections::BTreeMap;

use anyhow::Result;
use ring::core::{BLOB_TOTALS, FUNCTIONS, Totals};
use schemas::rows::{MpiCall, MpiTotal};

use crate::{Output, Process};

/// The sums of a process's finished rows, by the key of the function's name.
#[derive(Default)]
pub struct Tally(Vec<[i64; 4]>);

impl Tally {
    #[inline]
    pub fn add(&mut self, key: u32, call: &MpiCall) {
        let Some(duration_ns) = call.duration_ns.filter(|_| key < FUNCTIONS) else { return };
        if self.0.is_empty() {
            self.0.resize(FUNCTIONS as usize, [0; 4]);
        }
        let more = [call.calls, duration_ns, call.bytes_sent, call.bytes_received];
        for (sum, more) in self.0[key as usize].iter_mut().zip(more) {
            *sum = sum.saturating_add(more);
        }
    }

    /// The process's own totals count what was not kept too. The rows count instead where they have as
    /// many calls: they agree with `mpi_calls` to the nanosecond, and a killed rank's last totals may be
    /// older than its last rows. Returns whether there are any.
    pub fn write(self, process: &Process, out: &mut Output) -> Result<bool> {
        let mut totals = BTreeMap::new();
        for total in process.blob(BLOB_TOTALS, 0).map(Totals::decode).unwrap_or_default().functions {
            let sums = [total.calls, total.duration_ns, total.bytes_sent, total.bytes_received];
            totals.insert(out.writer.name(&total.name)?, sums.map(|sum| sum as i64));
        }
        for (key, sums) in (0..).zip(self.0).filter(|(_, sums)| sums[0] > 0) {
            let total = totals.entry(out.name(process, key)?).or_insert(sums);
            if sums[0] >= total[0] {
                *total = sums;
            }
        }
        for (&name, &[calls, duration_ns, bytes_sent, bytes_received]) in &totals {
            out.writer.add(&MpiTotal {
                process: process.id,
                name,
                calls,
                duration_ns,
                bytes_sent,
                bytes_received,
            })?;
        }
        Ok(!totals.is_empty())
    }
}
