//! How the GPUs spent their time, as unions of intervals, and POP's device efficiencies.

use crate::profile::{Totals, ratio, spread};
use crate::spans::{Cover, Spans, clipped, hull};
use crate::trace::{OpClass, Trace};
use crate::window::Frame;
use crate::{DeviceEfficiency, Gpu, GpuTimes, KernelTimes};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MAX_KERNELS: usize = 100;

/// `cover` is what the user asked for: a GPU's time runs from its first operation to its last,
/// whenever MPI began and ended.
pub(crate) fn times(trace: &Trace, frame: &Frame, cover: &Cover) -> Option<Gpu> {
    let mut by_rank: BTreeMap<i32, Vec<usize>> = BTreeMap::new();
    let mut kernels: BTreeMap<u32, Totals> = BTreeMap::new();
    for (index, process) in trace.processes.iter().enumerate().filter(|(_, p)| !p.device.ops.is_empty()) {
        by_rank.entry(process.rank).or_default().push(index);
        for op in process.device.ops.iter().filter(|op| op.class != OpClass::Copy && !op.is_leftover) {
            if cover.touches(index, op.span) {
                kernels.entry(op.name).or_default().add(process.rank, 1, 0, cover.within_ns(index, op.span));
            }
        }
    }
    let (mut ranks, mut domains) = (Vec::new(), BTreeMap::new());
    for (&rank, processes) in &by_rank {
        let union = |classes: &[OpClass]| -> Spans {
            let ops = processes.iter().flat_map(|&process| &trace.processes[process].device.ops);
            ops.filter(|op| classes.contains(&op.class) && !op.is_leftover).map(|op| op.span).collect()
        };
        let length_ns =
            |spans: &Spans| spans.iter().map(|span| cover.within_ns(processes[0], span)).sum::<i64>();
        let all = union(&[OpClass::Compute, OpClass::Communication, OpClass::Copy]);
        let (busy_ns, compute_ns) = (length_ns(&all), length_ns(&union(&[OpClass::Compute])));
        let kernels_ns = length_ns(&union(&[OpClass::Compute, OpClass::Communication]));
        if let Some(span) = all.hull() {
            let known = domains.entry(trace.processes[processes[0]].domain).or_insert((processes[0], span));
            known.1 = hull(known.1, span);
        }
        ranks.push(GpuTimes {
            rank,
            busy_ns,
            compute_ns,
            comm_ns: length_ns(&union(&[OpClass::Communication])),
            exposed_comm_ns: kernels_ns - compute_ns,
            exposed_copy_ns: busy_ns - kernels_ns,
            idle_ns: all.hull().map_or(0, |span| cover.within_ns(processes[0], span)) - busy_ns,
        });
    }
    let max = |time: fn(&GpuTimes) -> i64| ranks.iter().map(time).max().map(|ns| ns as f64);
    let sum = |time: fn(&GpuTimes) -> i64| ranks.iter().map(|rank| time(rank) as f64).sum::<f64>();
    let (max_compute, max_busy) = (max(|rank| rank.compute_ns)?, max(|rank| rank.busy_ns)?);
    let mean_compute = sum(|rank| rank.compute_ns) / ranks.len() as f64;
    let spans_ns = domains.values().map(|&(process, span)| cover.within_ns(process, span));
    let elapsed = spans_ns.fold(frame.window.elapsed_ns, i64::max) as f64;
    let efficiency = DeviceEfficiency {
        parallel: ratio(mean_compute, elapsed),
        load_balance: ratio(mean_compute, max_compute),
        communication: ratio(max_compute, max_busy),
        orchestration: ratio(max_busy, elapsed),
        offload: offload(trace, frame),
    };
    let numbers: Vec<i32> = by_rank.into_keys().collect();
    let kernel = |(name, totals): (u32, Totals)| KernelTimes {
        name: trace.name(name).into(),
        calls: totals.count,
        time: spread(&numbers, &totals.by_rank_ns),
    };
    let mut kernels: Vec<KernelTimes> = kernels.into_iter().map(kernel).collect();
    kernels.sort_by_cached_key(|kernel| (Reverse(kernel.time.total_ns), kernel.name.clone()));
    kernels.truncate(MAX_KERNELS);
    let hidden_communication =
        ratio(sum(|rank| rank.comm_ns - rank.exposed_comm_ns), sum(|rank| rank.comm_ns));
    Some(Gpu { efficiency, ranks, kernels, hidden_communication })
}

/// The share of the hosts' time outside MPI that was also outside the GPU runtime.
fn offload(trace: &Trace, frame: &Frame) -> Option<f64> {
    let (mut outside_mpi, mut in_runtime) = (0.0, 0.0);
    for &member in &frame.members {
        let process = &trace.processes[member];
        if process.device.in_runtime.total_ns() == 0 {
            continue;
        }
        let nodes = process.main_lane.into_iter().flat_map(|lane| trace.lanes[lane].nodes.clone());
        let in_mpi = || nodes.clone().map(|node| (trace.start_ns(node), trace.end_ns(node)));
        let length = |spans: Spans| {
            let own = spans.iter().map(|span| clipped(span, process.window));
            own.map(|span| frame.cover.within_ns(member, span)).sum::<i64>() as f64
        };
        let mpi = length(in_mpi().collect());
        outside_mpi += frame.cover.within_ns(member, process.window) as f64 - mpi;
        in_runtime += length(in_mpi().chain(process.device.in_runtime.iter()).collect()) - mpi;
    }
    ratio(outside_mpi - in_runtime, outside_mpi)
}
