//! What a process did with its time: ran, queued for a core, waited for I/O or slept.

use ring::sample::{Metric, Reading};
use rustc_hash::FxHashMap;

use crate::procfs::{self, Gauge};

/// One thread's line of `schedstat`.
#[derive(Clone, Copy, Default)]
struct Scheduled {
    cpu_ns: u64,
    queued_ns: u64,
}

impl Scheduled {
    fn read(gauge: &Gauge) -> Option<Self> {
        let text = gauge.text()?;
        let mut numbers = text.split_whitespace().map(str::parse);
        Some(Self { cpu_ns: numbers.next()?.ok()?, queued_ns: numbers.next()?.ok()? })
    }
}

pub struct Stats {
    pid: u32,
    stat: Gauge,
    io: Gauge,
    threads: FxHashMap<u32, Scheduled>,
    /// Over all threads, also those that have ended.
    total: Scheduled,
    io_wait_ns: u64,
    previous_ns: Option<u64>,
    series: Series,
}

impl Stats {
    pub fn new(pid: u32) -> Self {
        Self {
            pid,
            // The process's own `stat` adds up all its threads on each read.
            stat: Gauge::open(format!("/proc/{pid}/task/{pid}/stat")),
            io: Gauge::open(format!("/proc/{pid}/io")),
            threads: FxHashMap::default(),
            total: Scheduled::default(),
            io_wait_ns: 0,
            previous_ns: None,
            series: Series::default(),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    /// Returns false, and reads nothing, once the process has ended.
    pub fn read(&mut self, time_ns: u64, out: &mut Vec<Reading>) -> bool {
        let Some(stat) = self.stat.text() else { return false };
        // The command's name comes first, in brackets, and may hold anything.
        let fields: Vec<&str> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
        let since_ns = time_ns - self.previous_ns.replace(time_ns).unwrap_or(time_ns);
        match fields.first() {
            Some(&"Z" | &"X") | None => return false,
            // The kernel's own account of this is off by default, and misses network file systems.
            Some(&"D") => self.io_wait_ns += since_ns,
            Some(_) => {}
        }
        self.read_threads();

        let mut put = |metric, value: Option<u64>| {
            if let Some(value) = value {
                self.series.put(Reading { time_ns, metric, value: value as f64, gpu: None }, out);
            }
        };
        if let Some(main) = self.threads.get(&self.pid) {
            put(Metric::CpuTime, Some(main.cpu_ns));
            put(Metric::RunQueueDelay, Some(main.queued_ns));
            put(Metric::ProcessCpuTime, Some(self.total.cpu_ns));
            put(Metric::ProcessRunQueueDelay, Some(self.total.queued_ns));
        }
        put(Metric::IoWait, Some(self.io_wait_ns));
        let resident_pages = fields.get(21).and_then(|pages| pages.parse::<u64>().ok());
        put(Metric::MemoryRss, resident_pages.map(|pages| pages * crate::cpu::PAGE_BYTES as u64));
        let io = self.io.text().unwrap_or_default();
        put(Metric::IoRead, procfs::field(&io, "rchar"));
        put(Metric::IoWrite, procfs::field(&io, "wchar"));
        put(Metric::DiskRead, procfs::field(&io, "read_bytes"));
        put(Metric::DiskWrite, procfs::field(&io, "write_bytes"));
        if let Some((first, count)) = affinity(self.pid) {
            put(Metric::CpuFirstAllowed, Some(first));
            put(Metric::CpusAllowed, Some(count));
        }
        true
    }

    /// Ends the flat stretches.
    pub fn finish(&mut self, out: &mut Vec<Reading>) {
        out.extend(self.series.0.drain().filter(|(_, (_, sent))| !sent).map(|(_, (reading, _))| reading));
    }

    fn read_threads(&mut self) {
        let before = std::mem::take(&mut self.threads);
        for tid in procfs::threads(self.pid) {
            let gauge = Gauge::open(format!("/proc/{}/task/{tid}/schedstat", self.pid));
            let Some(now) = Scheduled::read(&gauge) else { continue };
            let before = before.get(&tid).copied().unwrap_or_default();
            self.total.cpu_ns += now.cpu_ns.saturating_sub(before.cpu_ns);
            self.total.queued_ns += now.queued_ns.saturating_sub(before.queued_ns);
            self.threads.insert(tid, now);
        }
    }
}

/// The first CPU that the main thread may run on, and how many there are.
fn affinity(pid: u32) -> Option<(u64, u64)> {
    let mut mask = [0u64; 128];
    // SAFETY: the kernel writes at most the given number of bytes.
    let status = unsafe { libc::sched_getaffinity(pid as i32, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    let word = mask.iter().position(|&word| word != 0).filter(|_| status == 0)?;
    let count = mask.iter().map(|word| u64::from(word.count_ones())).sum();
    Some((word as u64 * 64 + u64::from(mask[word].trailing_zeros()), count))
}

/// Keeps only the two ends of a stretch of equal values, which loses nothing. It holds each
/// metric's latest reading, and whether that was sent.
#[derive(Default)]
struct Series(FxHashMap<Metric, (Reading, bool)>);

impl Series {
    fn put(&mut self, reading: Reading, out: &mut Vec<Reading>) {
        let previous = self.0.get(&reading.metric).copied();
        let changed = previous.is_none_or(|(previous, _)| previous.value != reading.value);
        if changed {
            out.extend(previous.filter(|(_, sent)| !sent).map(|(previous, _)| previous));
            out.push(reading);
        }
        self.0.insert(reading.metric, (reading, changed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flat_stretch_keeps_its_two_ends() {
        let (mut series, mut out) = (Series::default(), Vec::new());
        for (time_ns, value) in (0..).zip([5.0, 5.0, 5.0, 5.0, 7.0, 8.0, 8.0]) {
            series.put(Reading { time_ns, metric: Metric::IoRead, value, gpu: None }, &mut out);
        }
        let kept: Vec<_> = out.iter().map(|reading| (reading.time_ns, reading.value)).collect();
        assert_eq!(kept, [(0, 5.0), (3, 5.0), (4, 7.0), (5, 8.0)]);
    }
}
