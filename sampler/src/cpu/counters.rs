//! CPU event counts for a whole process, on request.

use std::fs::File;
use std::io::{self, Read};

use clap::ValueEnum;
use perf_event_open_sys::bindings as sys;
use ring::Sink;
use ring::sample::{self, Metric};

use super::perf;
use crate::{Target, procfs};

/// A CPU event, under the name that `perf stat` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Counter {
    Cycles,
    Instructions,
    CacheReferences,
    CacheMisses,
    Branches,
    BranchMisses,
    StalledCyclesFrontend,
    StalledCyclesBackend,
    PageFaults,
}

impl Counter {
    fn event(self) -> (u32, Metric) {
        match self {
            Self::Cycles => (sys::PERF_COUNT_HW_CPU_CYCLES, Metric::Cycles),
            Self::Instructions => (sys::PERF_COUNT_HW_INSTRUCTIONS, Metric::Instructions),
            Self::CacheReferences => (sys::PERF_COUNT_HW_CACHE_REFERENCES, Metric::CacheReferences),
            Self::CacheMisses => (sys::PERF_COUNT_HW_CACHE_MISSES, Metric::CacheMisses),
            Self::Branches => (sys::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, Metric::Branches),
            Self::BranchMisses => (sys::PERF_COUNT_HW_BRANCH_MISSES, Metric::BranchMisses),
            Self::StalledCyclesFrontend => {
                (sys::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, Metric::StalledFrontend)
            }
            Self::StalledCyclesBackend => (sys::PERF_COUNT_HW_STALLED_CYCLES_BACKEND, Metric::StalledBackend),
            Self::PageFaults => (sys::PERF_COUNT_SW_PAGE_FAULTS, Metric::PageFaults),
        }
    }

    /// Counts on a thread and on those that it starts later.
    pub(super) fn open(self, tid: u32) -> io::Result<File> {
        let kind = if self == Self::PageFaults { sys::PERF_TYPE_SOFTWARE } else { sys::PERF_TYPE_HARDWARE };
        let mut attributes = perf::attributes(kind, self.event().0);
        attributes.read_format =
            (sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
        attributes.set_inherit(1);
        let mut threads_only = attributes;
        threads_only.set_inherit_thread(1);
        // Before Linux 5.13, child processes are counted too.
        perf::open(threads_only, tid).or_else(|_| perf::open(attributes, tid))
    }
}

pub(crate) struct Counters(Vec<(Metric, Vec<File>)>);

impl Counters {
    pub fn open(wanted: &[Counter], target: Target, sink: &mut dyn Sink) -> Self {
        let mut opened: Vec<(Metric, Vec<File>)> = Vec::new();
        let (mut refused, mut reason) = (Vec::new(), String::new());
        for counter in wanted {
            let metric = counter.event().1;
            if opened.iter().any(|(other, _)| *other == metric) {
                continue;
            }
            let events = procfs::threads(target.pid).into_iter().map(|tid| counter.open(tid));
            match events.filter(|event| !event.as_ref().is_err_and(super::has_ended)).collect() {
                Ok(events) => opened.push((metric, events)),
                Err(error) => {
                    refused.extend(counter.to_possible_value().map(|value| value.get_name().to_owned()));
                    reason = perf::explain(&error);
                }
            }
        }
        if !refused.is_empty() {
            let message = format!("{}: {reason}", refused.join(", "));
            sink.blob(target.process, sample::COUNTERS_REFUSED, 0, message.as_bytes());
        }
        Self(opened)
    }

    pub fn read(&self) -> impl Iterator<Item = (Metric, f64)> {
        let counted = self.0.iter().filter(|(_, events)| !events.is_empty());
        counted.map(|(metric, events)| (*metric, events.iter().filter_map(count).sum()))
    }
}

/// Scaled up, as `perf stat` does, where the event had to take turns on the hardware.
fn count(mut event: &File) -> Option<f64> {
    let mut bytes = [0; 24];
    event.read_exact(&mut bytes).ok()?;
    let [value, enabled_ns, running_ns] = [0, 8, 16].map(|at| perf::word(&bytes, at).unwrap_or(0) as f64);
    (running_ns > 0.0).then(|| (value * enabled_ns / running_ns).round())
}
