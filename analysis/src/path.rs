//! The critical path: from the rank that ended last, back through whatever it had to wait for.

use crate::spans::{Cover, Span};
use crate::trace::{Activity, Op, Trace};
use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::{Writer, rows};

/// Time on the path, within the report's scope.
#[derive(Default)]
pub(crate) struct Path {
    pub by_process_ns: Vec<i64>,
    /// By [`Activity::index`].
    pub by_activity_ns: Vec<i64>,
    /// By the name of a GPU operation.
    pub by_op_ns: FxHashMap<u32, i64>,
}

#[derive(Clone, Copy)]
enum Where {
    Host { process: usize, lane: Option<usize> },
    Gpu { process: usize, op: usize },
}

struct Walk<'a> {
    trace: &'a Trace,
    cover: &'a Cover,
    writer: Option<&'a mut Writer>,
    path: Path,
    /// Everything from here on is done.
    time_ns: i64,
    floor_ns: i64,
    /// How many steps in a row gained no time. Equal timestamps can form a loop.
    idle_steps: usize,
}

/// Walks back over `run` from a process, and adds the pieces to the store if there is a writer.
pub(crate) fn walk(
    trace: &Trace,
    cover: &Cover,
    run: Span,
    process: usize,
    writer: Option<&mut Writer>,
) -> Result<Path> {
    let path = Path {
        by_process_ns: vec![0; trace.processes.len()],
        by_activity_ns: vec![0; trace.kinds.activities()],
        by_op_ns: FxHashMap::default(),
    };
    let mut walk = Walk { trace, cover, writer, path, time_ns: run.1, floor_ns: run.0, idle_steps: 0 };
    // Without MPI, the run can end with an operation that nobody waited for.
    let ops = &trace.processes[process].device.ops;
    let mut next = Some(match ops.last() {
        Some(op) if op.span.1 == run.1 => Where::Gpu { process, op: ops.len() - 1 },
        _ => walk.host(process),
    });
    while let Some(place) = next.filter(|_| walk.time_ns > walk.floor_ns) {
        next = match place {
            Where::Host { process, lane } => walk.along_host(process, lane)?,
            Where::Gpu { process, op } => Some(walk.along_gpu(process, op)?),
        };
    }
    Ok(walk.path)
}

impl Walk<'_> {
    fn host(&self, process: usize) -> Where {
        Where::Host { process, lane: self.trace.processes[process].main_lane }
    }

    fn may_stand_still(&self) -> bool {
        self.idle_steps <= self.trace.lanes.len() + 1
    }

    fn count(&mut self, process: usize, activity: Activity, span: Span) {
        self.path.by_activity_ns[activity.index()] +=
            self.cover.within_ns(process, (span.0, span.1.min(self.time_ns)));
    }

    /// Puts the time back to `from_ns` on the path.
    fn piece(&mut self, process: usize, from_ns: i64, op: Option<&Op>) -> Result<()> {
        let span = (from_ns.clamp(self.floor_ns, self.time_ns), self.time_ns);
        self.time_ns = span.0;
        self.idle_steps = if span.0 == span.1 { self.idle_steps + 1 } else { 0 };
        let ns = self.cover.within_ns(process, span);
        self.path.by_process_ns[process] += ns;
        if let Some(op) = op {
            *self.path.by_op_ns.entry(op.name).or_default() += ns;
        }
        if let Some(writer) = self.writer.as_deref_mut().filter(|_| span.0 < span.1) {
            writer.add(&rows::PathPiece {
                process: process as i64,
                start_ns: span.0 - self.trace.processes[process].shift_ns,
                duration_ns: span.1 - span.0,
                gpu_op: op.map(|op| op.id),
            })?;
        }
        Ok(())
    }

    /// Follows a thread back to its latest wait.
    fn along_host(&mut self, process: usize, lane: Option<usize>) -> Result<Option<Where>> {
        let trace = self.trace;
        let described = &trace.processes[process];
        let limit_ns = self.time_ns - i64::from(!self.may_stand_still());
        let gpu_waits = if lane == described.main_lane { &described.device.main_waits[..] } else { &[] };
        let gpu_wait = gpu_waits[..gpu_waits.partition_point(|wait| wait.span.1 <= limit_ns)].last();
        let mut from_ns = gpu_wait.map_or(described.origin_ns, |wait| wait.span.1);
        let mut next = gpu_wait.map(|wait| Where::Gpu { process, op: wait.op });
        if let Some(lane) = lane {
            let nodes = &trace.lanes[lane].nodes;
            for node in (nodes.start..nodes.end.min(trace.first_from(lane, self.time_ns) + 1)).rev() {
                let (released_ns, kind) = (trace.released_ns(node), trace.kind(node));
                self.count(
                    process,
                    Activity::Inside(kind.place),
                    (released_ns.max(from_ns), trace.end_ns(node)),
                );
                if let Some(partner) = trace.waited_for(node)
                    && (from_ns..=limit_ns).contains(&released_ns)
                {
                    let lane = trace.lane_of(partner);
                    from_ns = released_ns;
                    next = Some(Where::Host { process: trace.lanes[lane].process, lane: Some(lane) });
                    break;
                }
                let (start_ns, end_ns) = trace.before(lane, node);
                self.count(process, Activity::Outside(kind.stretch), (start_ns.max(from_ns), end_ns));
                if start_ns < from_ns {
                    break;
                }
            }
        }
        self.piece(process, from_ns, None)?;
        Ok(next)
    }

    /// Follows an operation back to what let it start: its partner, an earlier one, or its launch.
    fn along_gpu(&mut self, process: usize, index: usize) -> Result<Where> {
        let trace = self.trace;
        let ops = &trace.processes[process].device.ops;
        let op = &ops[index];
        if let Some(node) = op.node.filter(|_| self.may_stand_still())
            && let Some(partner) = trace.waited_for(node).filter(|_| trace.released_ns(node) <= self.time_ns)
        {
            self.piece(process, trace.released_ns(node), Some(op))?;
            let lane = &trace.lanes[trace.lane_of(partner)];
            let op = trace.processes[lane.process].device.lane_ops[(partner - lane.nodes.start) as usize];
            return Ok(Where::Gpu { process: lane.process, op });
        }
        let earlier = ops[..index].partition_point(|earlier| earlier.span.1 <= op.span.0).checked_sub(1);
        match earlier.filter(|&earlier| Some(ops[earlier].span.1) > op.launched_ns) {
            Some(earlier) => {
                self.piece(process, ops[earlier].span.1, Some(op))?;
                Ok(Where::Gpu { process, op: earlier })
            }
            None => {
                self.piece(process, op.launched_ns.unwrap_or(op.span.0).min(op.span.0), Some(op))?;
                Ok(self.host(process))
            }
        }
    }
}
