//! Loads the GPU operations, finds where hosts waited for them, and makes lanes of the collectives.

use super::kinds::{Place, Signature};
use super::{Lane, Trace};
use crate::spans::{Span, Spans, hull, span};
use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::{Store, rows};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OpClass {
    Compute,
    Communication,
    Copy,
}

#[derive(Clone, Copy)]
pub(crate) struct Op {
    pub id: i64,
    pub span: Span,
    /// When the call that launched it was entered.
    pub launched_ns: Option<i64>,
    pub name: u32,
    pub class: OpClass,
    pub gpu: Option<u32>,
    /// It was launched before the trace began, and the program let it drain before launching more:
    /// it is the end of a warm-up.
    pub is_leftover: bool,
    /// For a collective kernel.
    pub node: Option<u32>,
}

/// A runtime call that could not return until an operation had ended.
#[derive(Clone, Copy)]
pub(crate) struct HostWait {
    pub api_call: i64,
    pub tid: i64,
    pub span: Span,
    /// An index into [`Device::ops`].
    pub op: usize,
}

/// What one process did on its GPUs.
#[derive(Default)]
pub(crate) struct Device {
    /// In order of their ends.
    pub ops: Vec<Op>,
    /// Of all threads.
    pub waits: Vec<HostWait>,
    /// Of the thread that stands for the process, in order.
    pub main_waits: Vec<HostWait>,
    pub waiting: Spans,
    /// That thread's time inside the GPU runtime.
    pub in_runtime: Spans,
    /// The operation of each node of the process's GPU lane.
    pub lane_ops: Vec<usize>,
    /// From its first operation or runtime call to its last.
    pub hull: Option<Span>,
}

impl Device {
    pub fn busy(&self, class: OpClass) -> Spans {
        self.ops.iter().filter(|op| op.class == class).map(|op| op.span).collect()
    }

    pub(super) fn shift(&mut self, by_ns: i64) {
        let moved = |span: Span| (span.0 + by_ns, span.1 + by_ns);
        for op in &mut self.ops {
            (op.span, op.launched_ns) = (moved(op.span), op.launched_ns.map(|ns| ns + by_ns));
        }
        self.waits.iter_mut().chain(&mut self.main_waits).for_each(|wait| wait.span = moved(wait.span));
        self.waiting = self.waiting.iter().map(moved).collect();
        self.in_runtime = self.in_runtime.iter().map(moved).collect();
    }

    /// When the operations that were left over from before the trace had drained.
    pub fn drained_ns(&self) -> Option<i64> {
        self.ops.iter().rfind(|op| op.is_leftover).map(|op| op.span.1)
    }

    fn include(&mut self, span: Span) {
        self.hull = Some(self.hull.map_or(span, |known| hull(known, span)));
    }
}

/// One member's part in an RCCL or NCCL collective.
#[derive(Clone, Copy)]
pub(crate) struct GpuPart {
    pub comm: i64,
    pub ordinal: i64,
    pub node: u32,
}

/// One end of an RCCL or NCCL message. The two ends of one sort next to each other, the receive first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GpuEnd {
    /// The communicator, the source, the destination, and its place among those that have them in common.
    pub message: (i64, i64, i64, i64),
    pub is_send: bool,
    pub node: u32,
}

/// Pairs of a correlation and the index of an operation, sorted.
type Correlations = Vec<(i64, usize)>;

fn correlated(correlations: &Correlations, wanted: Option<i64>) -> impl Iterator<Item = usize> + '_ {
    let first = correlations.partition_point(|&(correlation, _)| Some(correlation) < wanted);
    correlations[first..].iter().take_while(move |pair| Some(pair.0) == wanted).map(|pair| pair.1)
}

pub(super) fn load(store: &Store, trace: &mut Trace) -> Result<()> {
    let correlations = load_ops(store, trace)?;
    load_api_calls(store, trace, &correlations)?;
    load_collectives(store, trace, &correlations)
}

fn load_ops(store: &Store, trace: &mut Trace) -> Result<Vec<Correlations>> {
    let kernel = trace.names.iter().position(|name| name == "kernel").map(|name| name as i64);
    let communicates: Vec<bool> = trace.names.iter().map(|name| crate::kernel_communicates(name)).collect();
    let mut ops = vec![Vec::new(); trace.processes.len()];
    let sql = "SELECT rowid, process, gpu, kind, name, start_ns, duration_ns, correlation FROM raw.gpu_ops";
    store.each(sql, &[], |row: (i64, i64, Option<i64>, i64, i64, i64, i64, Option<i64>)| {
        let (id, process, gpu, kind, name, start_ns, duration_ns, correlation) = row;
        let class = match communicates.get(name as usize) {
            _ if Some(kind) != kernel => OpClass::Copy,
            Some(true) => OpClass::Communication,
            _ => OpClass::Compute,
        };
        let (span, name, gpu) = (span(start_ns, duration_ns), name as u32, gpu.map(|gpu| gpu as u32));
        if let Some(ops) = ops.get_mut(process as usize) {
            ops.push((
                Op { id, span, launched_ns: None, name, class, gpu, is_leftover: false, node: None },
                correlation,
            ));
        }
        Ok(())
    })?;
    let index = |(process, mut ops): (&mut super::Process, Vec<(Op, Option<i64>)>)| {
        ops.sort_unstable_by_key(|(op, correlation)| (op.span.1, op.span.0, *correlation));
        ops.iter().for_each(|(op, _)| process.device.include(op.span));
        process.device.ops = ops.iter().map(|(op, _)| *op).collect();
        let mut correlations: Correlations = ops
            .iter()
            .zip(0..)
            .filter_map(|((_, correlation), index)| Some(((*correlation)?, index)))
            .collect();
        correlations.sort_unstable();
        correlations
    };
    Ok(trace.processes.iter_mut().zip(ops).map(index).collect())
}

/// Whether a runtime function can wait for the GPU.
#[derive(Clone, Copy, PartialEq)]
enum Blocking {
    No,
    /// For the copy that it started.
    OnItsOwn,
    OnAny,
}

impl Blocking {
    fn of(name: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if has(&["Synchronize", "clFinish", "clWaitForEvents", "hsa_signal_wait", "hipFree", "cudaFree"]) {
            Self::OnAny
        } else if has(&["Memcpy", "Memset", "clEnqueueRead", "clEnqueueWrite", "clEnqueueMap", "SVMMap"]) {
            Self::OnItsOwn
        } else {
            Self::No
        }
    }
}

fn load_api_calls(store: &Store, trace: &mut Trace, correlations: &[Correlations]) -> Result<()> {
    let blocking: Vec<Blocking> = trace.names.iter().map(|name| Blocking::of(name)).collect();
    let mut threads: FxHashMap<(usize, i64), Vec<Span>> = FxHashMap::default();
    let is_framework: Vec<bool> = trace.names.iter().map(|api| api == "torch" || api == "python").collect();
    let mut first_correlations = vec![None; trace.processes.len()];
    store.scan(|id, call: rows::ApiCall| {
        let index = call.process as usize;
        let (Some(process), Some(duration_ns)) = (trace.processes.get_mut(index), call.duration_ns) else {
            return Ok(());
        };
        let (device, inside) = (&mut process.device, span(call.start_ns, duration_ns));
        device.include(inside);
        if is_framework.get(call.api as usize) == Some(&true) {
            return Ok(());
        }
        first_correlations[index] = first_correlations[index].into_iter().chain(call.correlation).min();
        threads.entry((index, call.tid)).or_default().push(inside);
        let own = || correlated(&correlations[index], call.correlation);
        own().for_each(|op| device.ops[op].launched_ns = device.ops[op].launched_ns.or(Some(inside.0)));
        let awaited = match blocking.get(call.name as usize) {
            Some(Blocking::OnAny) => device.ops.partition_point(|op| op.span.1 <= inside.1).checked_sub(1),
            Some(Blocking::OnItsOwn) => own().max(),
            _ => None,
        };
        if let Some(op) = awaited
            && (inside.0 + 1..=inside.1).contains(&device.ops[op].span.1)
        {
            let span = (inside.0, device.ops[op].span.1);
            device.waits.push(HostWait { api_call: id, tid: call.tid, span, op });
        }
        Ok(())
    })?;

    for ((process, correlations), first) in
        trace.processes.iter_mut().zip(correlations).zip(first_correlations)
    {
        let ops = &mut process.device.ops;
        let earlier = correlations.iter().take_while(|pair| Some(pair.0) < first);
        let drained = process.device.waits.iter().min_by_key(|wait| wait.span);
        let first_launch_ns = ops.iter().filter_map(|op| op.launched_ns).min();
        if let Some(wait) = drained
            && earlier.clone().any(|pair| pair.1 == wait.op)
            && first_launch_ns.is_some_and(|launch_ns| wait.span.1 <= launch_ns)
        {
            earlier.for_each(|pair| ops[pair.1].is_leftover = true);
        }
    }

    let mut threads: Vec<_> =
        threads.into_iter().map(|(key, calls)| (key, Spans::from_iter(calls))).collect();
    threads.sort_by_key(|(key, calls)| (key.0, calls.total_ns(), key.1));
    for threads in threads.chunk_by_mut(|a, b| a.0.0 == b.0.0) {
        let process = &mut trace.processes[threads[0].0.0];
        let mpi_thread = process.main_lane.and_then(|lane| trace.lanes[lane].tid);
        let main = threads.iter().position(|thread| Some(thread.0.1) == mpi_thread);
        let ((_, tid), calls) = std::mem::take(&mut threads[main.unwrap_or(threads.len() - 1)]);
        let device = &mut process.device;
        // A HIP call that waits does so in HSA calls: keep the outer one.
        device.waits.sort_unstable_by_key(|wait| (wait.tid, wait.span.0, -wait.span.1));
        device.waits.dedup_by(|inner, outer| inner.tid == outer.tid && inner.span.0 < outer.span.1);
        device.main_waits = device.waits.iter().filter(|wait| wait.tid == tid).copied().collect();
        device.waiting = device.main_waits.iter().map(|wait| wait.span).collect();
        device.in_runtime = calls;
    }
    Ok(())
}

fn load_collectives(store: &Store, trace: &mut Trace, correlations: &[Correlations]) -> Result<()> {
    let mut parts = Vec::new();
    store.scan(|_, part: rows::GpuCollective| {
        let index = part.process as usize;
        if let (Some(process), Some(comm), Some(ordinal)) =
            (trace.processes.get(index), part.comm, part.ordinal)
        {
            let ops = &process.device.ops;
            let kernels = correlated(&correlations[index], part.correlation);
            let kernels = kernels.filter(|&op| ops[op].class != OpClass::Copy);
            if let Some(op) = kernels.max_by_key(|&op| (ops[op].class == OpClass::Communication, op)) {
                let order = (process.world, process.rank, index, ops[op].span, op);
                let is_send = match trace.name(part.name as u32) {
                    "ncclSend" => Some(true),
                    "ncclRecv" => Some(false),
                    _ => None,
                };
                parts.push((order, is_send, comm, ordinal, part.name, part.peer));
            }
        }
        Ok(())
    })?;
    parts.sort_unstable();
    trace.nodes.reserve_exact(parts.len());
    for parts in parts.chunk_by(|a, b| a.0.2 == b.0.2) {
        let (process, first, mut after) = (parts[0].0.2, trace.nodes.len() as u32, None);
        // The calls of a group share one kernel.
        for parts in parts.chunk_by(|a, b| a.0.4 == b.0.4) {
            let ((_, rank, _, span, op), _, comm, _, name, root) = parts[0];
            let (place, is_root) = (Place { name: name as u32, site: None }, root == Some(rank.into()));
            let signature =
                Signature { place, after, comm: Some(comm as u32), is_root, is_unfinished: false };
            let kind = trace.kinds.number(signature, &trace.names);
            after = Some(trace.kinds.kinds[kind as usize].place);
            let (node, new) = (trace.nodes.len() as u32, trace.new_node(span, kind));
            trace.nodes.push(new);
            for &(_, is_send, comm, ordinal, _, peer) in parts {
                match (is_send, peer) {
                    (None, _) => trace.gpu_parts.push(GpuPart { comm, ordinal, node }),
                    (Some(is_send), Some(peer)) => {
                        let (from, to) = if is_send { (rank.into(), peer) } else { (peer, rank.into()) };
                        trace.gpu_ends.push(GpuEnd { message: (comm, from, to, ordinal), is_send, node });
                    }
                    (Some(_), None) => {}
                }
            }
            let device = &mut trace.processes[process].device;
            (device.ops[op].node, device.ops[op].class) = (Some(node), OpClass::Communication);
            device.lane_ops.push(op);
        }
        trace.processes[process].gpu_lane = Some(trace.lanes.len());
        trace.lanes.push(Lane {
            process,
            tid: None,
            nodes: first..trace.nodes.len() as u32,
            is_listener: false,
        });
    }
    Ok(())
}
