//! CPU samples, process statistics and GPU telemetry.

mod placement;
mod stacks;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ring::Record;
use ring::record::FAMILY_SAMPLE;
use ring::sample::{self, CpuSample, HostGpu, Metric, Reading};
use rustc_hash::FxHashMap;
use schemas::{Severity, rows};

use super::Source;
use crate::{Output, Process};
use placement::Placement;
use stacks::Stacks;

#[derive(Default)]
pub struct Samples {
    placement: Placement,
    /// The ranks that gave each diagnostic, which a whole job tends to share.
    refusals: BTreeMap<(&'static str, String), BTreeSet<i64>>,
    lost: i64,
}

#[derive(Default)]
pub struct State {
    stacks: Stacks,
    /// By metric and KFD node.
    series: FxHashMap<(Metric, Option<u32>), Option<i64>>,
}

impl Source for Samples {
    const FAMILY: u16 = FAMILY_SAMPLE;
    type State = State;

    fn begin(&mut self, process: &Process, _: &mut Output) -> Result<State> {
        for (kind, code, loss) in [
            (
                sample::SAMPLES_REFUSED,
                "samples_unavailable",
                "No CPU samples, so findings name only call sites: ",
            ),
            (sample::COUNTERS_REFUSED, "cpu_counters_unavailable", "No count of "),
        ] {
            if let Some(reason) = process.blob(kind, 0) {
                let message = format!("{loss}{}.", String::from_utf8_lossy(reason));
                self.refusals.entry((code, message)).or_default().insert(process.rank);
            }
        }
        let lost = process.blob(sample::SAMPLES_LOST, 0).and_then(<[u8]>::first_chunk);
        self.lost = self.lost.saturating_add(lost.map_or(0, |count| i64::from_le_bytes(*count)));
        Ok(State::default())
    }

    fn record(
        &mut self,
        state: &mut State,
        process: &Process,
        tid: i64,
        record: &Record,
        out: &mut Output,
    ) -> Result<()> {
        let time_ns = process.time_ns(record.start);
        if record.kind == sample::CPU_SAMPLE {
            let sample = CpuSample::from_record(record);
            let frame = state.stacks.frame(&sample, process, out)?;
            let weight_ns = sample.period_ns as i64;
            out.writer.add(&rows::Sample { process: process.id, tid, time_ns, weight_ns, frame })?;
        } else if record.kind == sample::READING
            && let Some(reading) = Reading::from_record(record)
            && let Some(series) = state.series(&reading, process, out)?
        {
            out.writer.add(&rows::Reading { series, time_ns, value: reading.value })?;
        }
        Ok(())
    }

    fn end(&mut self, _: State, process: &Process, _: &mut Output) -> Result<()> {
        self.placement.add(process);
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result<()> {
        for ((code, message), ranks) in &self.refusals {
            let only_rank = ranks.first().copied().filter(|_| ranks.len() == 1);
            out.writer.diagnose(Severity::Warning, code, only_rank, Some(ranks.len() as i64), message)?;
        }
        if self.lost > 0 {
            let message = "CPU samples were lost while agents had no core; a lower --sample-rate avoids it.";
            out.writer.diagnose(Severity::Info, "samples_lost", None, Some(self.lost), message)?;
        }
        self.placement.write(out)
    }
}

impl State {
    /// `None` for a GPU whose description did not arrive.
    fn series(&mut self, reading: &Reading, process: &Process, out: &mut Output) -> Result<Option<i64>> {
        let Reading { metric, gpu: node, .. } = *reading;
        if let Some(&series) = self.series.get(&(metric, node)) {
            return Ok(series);
        }
        let (host, name, unit) = (Some(process.host.into()), metric.name().into(), metric.unit().into());
        let series = rows::Series { host, name, unit, ..Default::default() };
        let series =
            match node.map(|node| process.blob(sample::HOST_GPU, node.into()).and_then(HostGpu::decode)) {
                None => Some(rows::Series { rank: Some(process.rank), process: Some(process.id), ..series }),
                // Agents take over from one another, and carry on the same series.
                Some(Some(gpu)) => {
                    Some(rows::Series { gpu: Some(placement::id(process.host, &gpu, out)?), ..series })
                }
                Some(None) => None,
            };
        let series = series.map(|series| out.writer.intern(&series)).transpose()?;
        self.series.insert((metric, node), series);
        Ok(series)
    }
}
