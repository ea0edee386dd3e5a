//! CPU samples through perf events.
//!
//! Each thread gets an event of its own. An inherited event would find new threads sooner, but
//! needs a buffer per CPU in every agent: thousands on a large node.

mod counters;
mod elf;
mod perf;
mod unwind;

use std::io;

use ring::Sink;
use ring::clock::boot_ns;
use ring::sample::{self, CpuSample};
use rustc_hash::FxHashMap;

pub use counters::Counter;
pub(crate) use counters::Counters;

use crate::{Target, procfs};
use perf::{Event, Size, Stream};
use unwind::AddressSpace;

pub(crate) const PAGE_BYTES: usize = 4096;

const MAIN_THREAD: Size = Size { stack_bytes: 16 << 10, pages: 128 };
const OTHER_THREAD: Size = Size { stack_bytes: 8 << 10, pages: 64 };
const NO_CALLERS: Size = Size { stack_bytes: 0, pages: 2 };
/// What an agent may spend on buffers with stacks. Later threads are sampled without callers.
const STACK_BUDGET_PAGES: usize = 1536;
const MAX_THREADS: usize = 512;
/// A thread that replaces another leaves the count as it was.
const RESCAN_NS: u64 = 1_000_000_000;

/// Whether this user can take samples here; if not, the setting at fault and the remedy.
pub fn check_samples() -> Result<(), String> {
    Stream::open(0, 1_000_000_000, MAIN_THREAD).map(drop).map_err(|error| perf::explain(&error))
}

/// The same for a counter.
pub fn check_counter(counter: Counter) -> Result<(), String> {
    counter.open(0).map(drop).map_err(|error| perf::explain(&error))
}

fn has_ended(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ESRCH)
}

/// The samples of all of an agent's processes.
pub(crate) struct Profile {
    period_ns: u64,
    /// Perf's timestamps ignore the time namespace.
    clock_offset_ns: i64,
    processes: Vec<Process>,
    scratch: Vec<u8>,
}

struct Process {
    target: Target,
    space: AddressSpace,
    threads: FxHashMap<u32, Thread>,
    thread_count: u64,
    rescan_ns: u64,
    /// Its pid now belongs to the program that it ran.
    replaced: bool,
    lost: u64,
    lost_reported: u64,
}

struct Thread {
    /// `None` where it was refused.
    stream: Option<Stream>,
    pages: usize,
}

impl Profile {
    pub fn new(rate_hz: u32) -> Self {
        let offsets = procfs::text("/proc/self/timens_offsets").unwrap_or_default();
        Self {
            period_ns: 1_000_000_000 / u64::from(rate_hz),
            clock_offset_ns: boottime_offset_ns(&offsets).unwrap_or(0),
            processes: Vec::new(),
            scratch: Vec::new(),
        }
    }

    pub fn attach(&mut self, target: Target) {
        for process in &mut self.processes {
            process.replaced |= process.target.pid == target.pid;
        }
        self.processes.push(Process {
            target,
            space: AddressSpace::new(target),
            threads: FxHashMap::default(),
            thread_count: 0,
            rescan_ns: 0,
            replaced: false,
            lost: 0,
            lost_reported: 0,
        });
    }

    pub fn poll(&mut self, sink: &mut dyn Sink, last: bool) {
        let mut processes = std::mem::take(&mut self.processes);
        let threads = processes.iter().flat_map(|process| process.threads.values());
        let mut free_pages = STACK_BUDGET_PAGES.saturating_sub(threads.map(|thread| thread.pages).sum());
        let now_ns = boot_ns();
        processes.retain_mut(|process| {
            let count = procfs::thread_count(process.target.pid).filter(|_| !process.replaced && !last);
            let due = now_ns >= process.rescan_ns;
            // Listed before the drain, so that a thread's buffer goes only after its last sample.
            let tids = count.filter(|&count| due || count != process.thread_count).map(|count| {
                process.thread_count = count;
                procfs::threads(process.target.pid)
            });
            self.drain(process, sink);
            if let Some(tids) = tids {
                process.follow_threads(&tids, self.period_ns, &mut free_pages, sink);
            }
            if count.is_some() {
                process.space.refresh();
            }
            if due || count.is_none() {
                process.rescan_ns = now_ns + RESCAN_NS;
                process.space.release_pages();
                process.report_losses(sink);
            }
            count.is_some()
        });
        self.processes = processes;
    }

    fn drain(&mut self, process: &mut Process, sink: &mut dyn Sink) {
        let mut records = Vec::new();
        for (&tid, thread) in &mut process.threads {
            let Some(stream) = &mut thread.stream else { continue };
            stream.drain(&mut self.scratch, |event| match event {
                Event::Mapped => process.space.mark_stale(),
                Event::Lost(count) => process.lost += count,
                Event::Sample(sample) => {
                    let (leaf, callers) = process.space.unwind(&sample, sink);
                    let time_ns = sample.time_ns.wrapping_add_signed(self.clock_offset_ns);
                    records.push(CpuSample { time_ns, period_ns: self.period_ns, leaf, callers }.to_record());
                }
            });
            if !records.is_empty() {
                sink.records(process.target.process, tid, &records);
                records.clear();
            }
        }
    }
}

impl Process {
    fn follow_threads(&mut self, tids: &[u32], period_ns: u64, free_pages: &mut usize, sink: &mut dyn Sink) {
        self.threads.retain(|tid, _| tids.binary_search(tid).is_ok());
        for &tid in tids {
            if self.threads.contains_key(&tid) || self.threads.len() >= MAX_THREADS {
                continue;
            }
            let is_main = tid == self.target.pid;
            let size = if is_main { MAIN_THREAD } else { OTHER_THREAD };
            let with_callers =
                (size.pages <= *free_pages).then(|| Stream::open(tid, period_ns, size).ok()).flatten();
            let pages = if with_callers.is_some() { size.pages } else { 0 };
            *free_pages -= pages;
            let stream = with_callers.map_or_else(|| Stream::open(tid, period_ns, NO_CALLERS), Ok);
            // A process that is just ending refuses too, with no setting at fault.
            if let Err(error) = &stream
                && is_main
                && !has_ended(error)
                && !procfs::is_exiting(tid)
            {
                sink.blob(self.target.process, sample::SAMPLES_REFUSED, 0, perf::explain(error).as_bytes());
            }
            self.threads.insert(tid, Thread { stream: stream.ok(), pages });
        }
    }

    fn report_losses(&mut self, sink: &mut dyn Sink) {
        if self.lost > self.lost_reported {
            self.lost_reported = self.lost;
            sink.blob(self.target.process, sample::SAMPLES_LOST, 0, &self.lost.to_le_bytes());
        }
    }
}

/// From the line `boottime SECONDS NANOSECONDS`; early kernels give the clock's number for its name.
fn boottime_offset_ns(offsets: &str) -> Option<i64> {
    offsets.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["boottime" | "7", seconds, nanoseconds] => {
            seconds.parse::<i64>().ok()?.checked_mul(1_000_000_000)?.checked_add(nanoseconds.parse().ok()?)
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_behind_has_negative_seconds_and_positive_nanoseconds() {
        assert_eq!(boottime_offset_ns("monotonic  9  0\nboottime  -2  250000000\n"), Some(-1_750_000_000));
    }
}
