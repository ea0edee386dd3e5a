//! Which processes stand for the ranks, and what span of the run the figures cover.

use crate::spans::{Cover, Span, hull};
use crate::trace::Trace;
use crate::units::{counted, duration};
use crate::{Scope, Window};
use anyhow::{Result, bail};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// From this share of its events on, a window counts as traced throughout.
const WHOLE: f64 = 0.95;

pub(crate) struct Frame {
    /// One process for each rank, in order of rank.
    pub members: Vec<usize>,
    /// The window, before any narrowing.
    pub run: Span,
    pub cover: Cover,
    pub window: Window,
    pub clocks_linked: bool,
    /// The time of all ranks together, without their gaps.
    pub traced_ns: f64,
}

impl Frame {
    pub fn new(trace: &Trace, scope: &Scope, cover: &Cover) -> Result<Self> {
        let length_ns =
            |process: usize| trace.processes[process].window.1 - trace.processes[process].window.0;
        let mut worlds: BTreeMap<_, i64> = BTreeMap::new();
        for (index, process) in trace.processes.iter().enumerate().filter(|(_, process)| process.uses_mpi()) {
            let total_ns = worlds.entry(process.world).or_default();
            *total_ns = total_ns.saturating_add(length_ns(index));
        }
        let main_world =
            worlds.iter().max_by_key(|&(&world, &ns)| (ns, Reverse(world))).map(|(&world, _)| world);
        let mut by_rank: BTreeMap<i32, (bool, i64, usize)> = BTreeMap::new();
        for (index, process) in trace.processes.iter().enumerate() {
            if !process.uses_mpi() || Some(process.world) == main_world {
                let claim = (process.uses_mpi(), length_ns(index), index);
                by_rank.entry(process.rank).and_modify(|best| *best = claim.max(*best)).or_insert(claim);
            }
        }
        let members: Vec<usize> = by_rank.values().map(|claim| claim.2).collect();
        let timed = || {
            let timed = members.iter().filter(|&&member| length_ns(member) > 0);
            timed
                .map(|&member| &trace.processes[member])
                .filter(|process| process.uses_mpi() || worlds.is_empty())
        };
        let mut domains: BTreeMap<usize, Span> = BTreeMap::new();
        for process in timed() {
            let known = domains.entry(process.domain).or_insert(process.window);
            *known = hull(*known, process.window);
        }
        let last_seen_ns = trace.processes.iter().filter_map(|process| process.last_seen_ns).max();
        let run = domains.values().copied().reduce(hull).unwrap_or((0, last_seen_ns.unwrap_or(0).max(0)));
        let cover = cover.clone().narrowed(run);
        if *scope != Scope::default() && cover.span.0 == cover.span.1 {
            let [from, to] = [run.0, run.1].map(duration);
            bail!(
                "nothing lies in that part of the run, which goes from {from} to {to}; choose times between those"
            );
        }
        let span_of = |member: usize| domains.get(&trace.processes[member].domain).copied().unwrap_or(run);
        let elapsed_ns = members.iter().map(|&member| cover.within_ns(member, span_of(member))).max();

        let has_mpi = !worlds.is_empty();
        let is_timed = has_mpi && timed().next().is_some();
        let start = if is_timed && timed().all(|process| process.has_init) {
            "MPI_Init"
        } else if timed().any(|process| process.device.drained_ns().is_some()) {
            "end of the GPU work launched before the trace"
        } else {
            "first event"
        };
        let end = if is_timed && timed().all(|process| process.has_finalize) {
            "MPI_Finalize"
        } else {
            "last event"
        };
        let mut basis = match (scope.from_ns, scope.to_ns) {
            (None, None) => format!("{start} to {end}"),
            _ => format!("{} to {}", duration(cover.span.0), duration(cover.span.1)),
        };
        basis.extend(scope.region.iter().map(|region| format!(", inside region {region}")));
        if worlds.len() > 1 {
            basis += &format!(", in the largest of {}", counted(worlds.len() as i64, "MPI world"));
        }
        let has_threads = trace.lanes.iter().enumerate().any(|(index, lane)| {
            lane.tid.is_some() && trace.processes[lane.process].main_lane != Some(index)
        });
        let mut window = Window {
            start_ns: cover.span.0,
            end_ns: cover.span.1,
            elapsed_ns: elapsed_ns.unwrap_or(0),
            traced_ns: None,
            basis,
            threads: has_threads.then(|| "a rank counts as its working thread with most time in MPI".into()),
        };
        let traced_ns = members.iter().map(|&member| {
            let gaps_ns: i64 =
                trace.processes[member].gaps.iter().map(|gap| cover.within_ns(member, gap)).sum();
            (window.elapsed_ns - gaps_ns).max(0) as f64
        });
        let traced_ns = traced_ns.sum::<f64>().max(1.0);
        let mean_ns = traced_ns / members.len().max(1) as f64;
        window.traced_ns = (mean_ns < WHOLE * window.elapsed_ns as f64).then_some(mean_ns as i64);
        Ok(Self { clocks_linked: domains.len() <= 1, traced_ns, members, run, cover, window })
    }
}
