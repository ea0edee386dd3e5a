//! Measures what a thread did during some spans, from samples, telemetry, regions and its GPU.

use super::Case;
use crate::profile::ratio;
use crate::spans::{Span, Spans, bounded, span};
use crate::trace::{OpClass, Trace};
use anyhow::Result;
use schemas::{Store, rows};
use std::collections::{BTreeMap, BTreeSet};

/// A sample in one of these is put down to the code that called into it.
const SYSTEM_LIBRARIES: &[&str] = &[
    "libc.",
    "libc-",
    "libm.",
    "libm-",
    "libpthread",
    "libstdc++",
    "libgcc",
    "libgfortran",
    "libgomp",
    "libomp",
    "ld-linux",
    "[",
    "libmpi",
    "libopen-pal",
    "mca_",
    "librocprof_dist",
    "memfd:",
];

/// Times, by the name of what they were spent in.
pub(super) type Shares = BTreeMap<String, f64>;

/// Sums over one or more lanes, in nanoseconds unless named otherwise.
#[derive(Default)]
pub(super) struct Observation {
    pub count: f64,
    pub wall: f64,
    /// Events were dropped or not recorded.
    pub missing: f64,
    /// The rank had not begun.
    pub unborn: f64,
    pub gpu_wait: f64,
    pub gpu_busy: f64,
    pub knows_cpu: bool,
    pub cpu: f64,
    pub sampled: f64,
    /// Sampled on other threads, while this one was off its core.
    pub helped: f64,
    /// Sampled in the C library's reads and writes.
    pub sampled_io: f64,
    /// Ready to run, with no core.
    pub queued: f64,
    pub io_wait: f64,
    pub io_bytes: f64,
    pub functions: Shares,
    /// Sampled time by the frame that stands for each sample.
    pub frames: BTreeMap<usize, f64>,
    pub kernels: Shares,
    pub launches: Shares,
    pub regions: Shares,
    /// The whole lengths of those regions, also outside the spans.
    pub region_lengths: Shares,
}

/// Readings in order of time.
#[derive(Default)]
struct Series(Vec<(i64, f64)>);

impl Series {
    fn at(&self, time_ns: i64) -> f64 {
        let next = self.0.partition_point(|reading| reading.0 <= time_ns);
        match (next.checked_sub(1).map(|before| self.0[before]), self.0.get(next)) {
            (Some(a), Some(b)) => a.1 + (b.1 - a.1) * (time_ns - a.0) as f64 / (b.0 - a.0) as f64,
            (before, after) => before.or(after.copied()).map_or(0.0, |reading| reading.1),
        }
    }

    /// How much a cumulative quantity grew.
    fn growth(&self, spans: impl IntoIterator<Item = Span>) -> f64 {
        spans.into_iter().map(|span| (self.at(span.1) - self.at(span.0)).max(0.0)).sum()
    }
}

pub(super) struct Observer<'a> {
    store: &'a Store,
    case: &'a Case<'a>,
    trace: &'a Trace,
    frames: Vec<rows::Frame>,
}

impl<'a> Observer<'a> {
    pub fn new(store: &'a Store, case: &'a Case<'a>) -> Result<Self> {
        Ok(Self { store, case, trace: case.trace, frames: store.table()? })
    }

    /// A frame and its callers.
    pub fn stack(&self, frame: usize) -> impl Iterator<Item = (usize, &rows::CallSite)> {
        let caller =
            |&frame: &usize| Some(self.frames.get(frame)?.caller? as usize).filter(|&caller| caller < frame);
        let site =
            |frame: usize| Some((frame, self.trace.sites.get(self.frames.get(frame)?.call_site as usize)?));
        std::iter::successors(Some(frame), caller).map_while(site)
    }

    /// Adds what a lane did during `spans`.
    pub fn observe(&self, lane: usize, spans: &[Span], seen: &mut Observation) -> Result<()> {
        let process = self.trace.process_of(lane);
        seen.count += spans.len() as f64;
        let spans: Spans = spans.iter().copied().collect();
        seen.wall += spans.total_ns() as f64;
        seen.missing += spans.overlap_ns(&process.gaps) as f64;
        seen.unborn += spans.within_ns((process.origin_ns, process.window.0)) as f64;
        seen.gpu_wait += spans.overlap_ns(&process.device.waiting) as f64;
        let mut busy = Vec::new();
        for op in process.device.ops.iter().filter(|op| op.class != OpClass::Communication) {
            let ns = spans.within_ns(op.span) as f64;
            if ns > 0.0 {
                *seen.kernels.entry(self.trace.name(op.name).into()).or_default() += ns;
                *seen.launches.entry(self.trace.name(op.name).into()).or_default() += 1.0;
                busy.push(op.span);
            }
        }
        seen.gpu_busy += spans.overlap_ns(&Spans::from_iter(busy)) as f64;
        // From here on, times are as stored.
        let spans = spans.iter().map(|span| (span.0 - process.shift_ns, span.1 - process.shift_ns)).collect();
        self.observe_regions(lane, &spans, seen)?;
        self.observe_cpu(lane, &spans, seen)
    }

    fn observe_regions(&self, lane: usize, spans: &Spans, seen: &mut Observation) -> Result<()> {
        let mut by_name: BTreeMap<i64, Vec<Span>> = BTreeMap::new();
        let sql = "SELECT name, start_ns, duration_ns FROM raw.regions WHERE process = ?";
        let process = [(self.trace.lanes[lane].process as i64).into()];
        self.store.each(sql, &process, |(name, start_ns, duration_ns): (i64, i64, Option<i64>)| {
            let region = span(start_ns, duration_ns.unwrap_or(i64::MAX));
            if spans.within_ns(region) > 0 {
                by_name.entry(name).or_default().push(region);
            }
            Ok(())
        })?;
        for (name, regions) in by_name {
            let regions = Spans::from_iter(regions);
            let name = self.trace.name(name as u32);
            *seen.regions.entry(name.into()).or_default() += spans.overlap_ns(&regions) as f64;
            *seen.region_lengths.entry(name.into()).or_default() += regions.total_ns() as f64;
        }
        Ok(())
    }

    /// The sampled time within the spans, or `None` if the process has no samples at all.
    fn observe_samples(&self, lane: usize, spans: &Spans, seen: &mut Observation) -> Result<Option<f64>> {
        let ([mut by_frame, mut helping], mut has_samples) =
            ([(); 2].map(|()| BTreeMap::<usize, f64>::new()), false);
        let lane = &self.trace.lanes[lane];
        let main = self.trace.processes[lane.process].main_lane.and_then(|main| self.trace.lanes[main].tid);
        // Threads that call MPI spin there, which is no work for this one.
        let threads = self.trace.lanes.iter().filter(|other| other.process == lane.process);
        let in_mpi = BTreeSet::from_iter(threads.filter_map(|other| other.tid));
        let sql = "SELECT tid, time_ns, weight_ns, frame FROM raw.samples WHERE process = ?";
        self.store.each(sql, &[(lane.process as i64).into()], |row: (i64, i64, i64, i64)| {
            has_samples = true;
            if spans.contains(bounded(row.1)) {
                let is_own = lane.tid.or(main).is_none_or(|tid| tid == row.0);
                let frames = if is_own { &mut by_frame } else { &mut helping };
                if is_own || !in_mpi.contains(&row.0) {
                    *frames.entry(row.3 as usize).or_default() += row.2 as f64;
                }
            }
            Ok(())
        })?;
        let is_system = |site: &rows::CallSite| {
            let module = site.module.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or("");
            SYSTEM_LIBRARIES.iter().any(|library| module.starts_with(library))
        };
        // A thread that is off its core while others run the program's code is waiting for their work.
        helping.retain(|&leaf, _| self.stack(leaf).any(|(_, site)| !is_system(site)));
        let idle_ns = (spans.total_ns() as f64 - by_frame.values().sum::<f64>()).max(0.0);
        let share = (idle_ns / helping.values().sum::<f64>().max(1.0)).min(1.0);
        if idle_ns > 0.5 * spans.total_ns() as f64 {
            seen.helped += share * helping.values().sum::<f64>();
            helping.iter().for_each(|(&leaf, ns)| *by_frame.entry(leaf).or_default() += share * ns);
        }
        for (&leaf, &ns) in &by_frame {
            let mut in_system = self.stack(leaf).take_while(|(_, site)| is_system(site));
            let is_io = |name: &String| ["read", "write", "sync"].iter().any(|word| name.ends_with(word));
            seen.sampled_io +=
                if in_system.any(|(_, site)| site.function.iter().any(is_io)) { ns } else { 0.0 };
            let own = self.stack(leaf).find(|(_, site)| !is_system(site)).or(self.stack(leaf).next());
            if let Some((frame, rows::CallSite { function: Some(function), .. })) = own {
                *seen.functions.entry(function.clone()).or_default() += ns;
                *seen.frames.entry(frame).or_default() += ns;
            }
        }
        Ok(has_samples.then(|| by_frame.values().sum()))
    }

    fn series(&self, column: &str, id: i64) -> Result<BTreeMap<String, Series>> {
        let mut series: BTreeMap<String, Series> = BTreeMap::new();
        let sql =
            format!("SELECT name, time_ns, value FROM telemetry WHERE {column} = ? ORDER BY time_ns, value");
        self.store.each(&sql, &[id.into()], |(name, time_ns, value): (String, i64, f64)| {
            series.entry(name).or_default().0.push((bounded(time_ns), value));
            Ok(())
        })?;
        Ok(series)
    }

    /// Telemetry is read far less often than stretches end, and a rank that waits in MPI spins, so
    /// readings alone would smear the spinning over the stretches. Samples do not, but miss time in
    /// the kernel. Each figure is therefore bounded by what the other allows.
    fn observe_cpu(&self, lane: usize, spans: &Spans, seen: &mut Observation) -> Result<()> {
        let sampled = self.observe_samples(lane, spans, seen)?;
        let series = self.series("process", self.trace.lanes[lane].process as i64)?;
        let during = |name: &str| series.get(name).map_or(0.0, |series| series.growth(spans.iter()));
        let process = self.trace.process_of(lane);
        let window = (process.window.0 - process.shift_ns, process.window.1 - process.shift_ns);
        let in_all = |name: &str| series.get(name).map_or(0.0, |series| series.growth([window]));
        let (all_cpu, all_queued) = (in_all("cpu_time"), in_all("run_queue_delay"));
        let wall = spans.total_ns() as f64;
        let elsewhere = (window.1 - window.0) as f64 - wall;
        let cpu = match sampled {
            Some(sampled) => sampled.max(all_cpu - elsewhere),
            None => all_cpu - (self.case.profiles[lane].inside_ns as f64).min(elsewhere),
        };
        let cpu = cpu.clamp(0.0, wall);
        let likely = (cpu * all_queued / all_cpu.max(1.0)).max(all_queued - elsewhere);
        seen.knows_cpu |= sampled.is_some() || series.contains_key("cpu_time");
        seen.sampled += sampled.unwrap_or(cpu);
        seen.cpu += cpu;
        seen.queued += during("run_queue_delay").min(likely);
        seen.io_wait += during("io_wait");
        seen.io_bytes += during("io_read_bytes") + during("io_write_bytes");
        Ok(())
    }

    /// The mean of a sensor of the GPU that a lane's process used most, while it ran kernels.
    pub fn gpu_reading(&self, lane: usize, name: &str) -> Result<Option<f64>> {
        let process = self.trace.process_of(lane);
        let mut by_gpu: BTreeMap<u32, i64> = BTreeMap::new();
        for (gpu, op) in process.device.ops.iter().filter_map(|op| Some((op.gpu?, op))) {
            *by_gpu.entry(gpu).or_default() += op.span.1 - op.span.0;
        }
        let Some((gpu, _)) = by_gpu.into_iter().max_by_key(|used| used.1) else { return Ok(None) };
        let Some(series) = self.series("gpu", gpu.into())?.remove(name) else { return Ok(None) };
        let busy = process.device.busy(OpClass::Compute);
        let weighted = busy.iter().map(|(from_ns, to_ns)| {
            series.at(from_ns.midpoint(to_ns) - process.shift_ns) * (to_ns - from_ns) as f64
        });
        Ok(ratio(weighted.sum(), busy.total_ns() as f64))
    }

    /// The time for which a process had no core within the scope.
    pub fn queued_ns(&self, process: usize) -> Result<f64> {
        let series = self.series("process", process as i64)?;
        Ok(series.get("run_queue_delay").map_or(0.0, |series| series.growth([self.case.frame.cover.span])))
    }

    /// The ranks that are bound to the same single core as a lane's, itself among them, and the core.
    pub fn core_sharers(&self, lane: usize) -> Result<Option<(i64, Vec<i32>)>> {
        let sql = "WITH bound AS (
                     SELECT process, rank, host, arg_max(value, time_ns) FILTER (name = 'cpu_first_allowed') AS core
                     FROM telemetry WHERE name IN ('cpus_allowed', 'cpu_first_allowed') GROUP BY ALL
                     HAVING arg_max(value, time_ns) FILTER (name = 'cpus_allowed') = 1)
                   SELECT DISTINCT CAST(a.core AS BIGINT), b.rank FROM bound a JOIN bound b USING (host, core)
                   WHERE a.process = ? AND b.rank IS NOT NULL ORDER BY 2";
        let rows: Vec<(i64, i64)> = self.store.all(sql, &[(self.trace.lanes[lane].process as i64).into()])?;
        Ok(rows.first().map(|first| (first.0, rows.iter().map(|row| row.1 as i32).collect())))
    }
}
