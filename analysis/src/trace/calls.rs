//! Loads the MPI calls into lanes.

use super::kinds::{Place, Signature};
use super::{Lane, Trace};
use crate::spans::{Cover, bounded, span};
use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use schemas::Store;
use std::cell::Cell;
use std::collections::BTreeSet;

/// Nodes are numbered in 32 bits, with room to spare for collective kernels.
const MAX_CALLS: i64 = 4_000_000_000;

/// Consecutive rows of `mpi_calls` that are consecutive nodes.
#[derive(Clone, Copy)]
struct Run {
    id: u32,
    node: u32,
    length: u32,
}

/// Converts between the ids of calls and nodes.
#[derive(Default)]
pub(crate) struct CallIds {
    by_id: Vec<Run>,
    by_node: Vec<Run>,
}

impl CallIds {
    /// A quick converter for ids that mostly lie close to the previous one.
    pub fn nodes(&self) -> impl Fn(i64) -> Option<u32> + '_ {
        let recent = Cell::new(Run { id: 0, node: 0, length: 0 });
        move |id| {
            let id = u32::try_from(id).ok()?;
            if id.wrapping_sub(recent.get().id) >= recent.get().length {
                recent.set(self.by_id[self.by_id.partition_point(|run| run.id <= id).checked_sub(1)?]);
            }
            let run = recent.get();
            (id - run.id < run.length).then(|| run.node + (id - run.id))
        }
    }

    pub fn id(&self, node: u32) -> i64 {
        let run = self.by_node[self.by_node.partition_point(|run| run.node <= node) - 1];
        (run.id + (node - run.node)).into()
    }

    /// Every id and its node, in order of id.
    pub fn iter(&self) -> impl Iterator<Item = (i64, u32)> + '_ {
        self.by_id.iter().flat_map(|run| (0..run.length).map(move |at| ((run.id + at).into(), run.node + at)))
    }
}

/// One thread's calls at one place, within the report's scope.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub process: usize,
    pub place: u32,
    /// The totals do not hold such a call.
    pub is_unfinished: bool,
    pub calls: i64,
    pub bytes: i64,
    pub duration_ns: i64,
}

/// A lane while it is being filled.
#[derive(Default)]
struct Filling {
    next: u32,
    place: Option<u32>,
    usage: FxHashMap<(u32, bool), Usage>,
}

fn lay_out(store: &Store, trace: &mut Trace) -> Result<()> {
    let sql = "SELECT c.process, c.tid, count(*) FROM raw.mpi_calls c GROUP BY ALL";
    let mut threads: Vec<(i64, i64, i64)> = store.all(sql, &[])?;
    if threads.iter().map(|thread| thread.2).sum::<i64>() > MAX_CALLS {
        bail!("the run has over {MAX_CALLS} MPI calls, too many to analyse; record less with --duration");
    }
    threads.retain(|thread| (thread.0 as usize) < trace.processes.len());
    // A rank that was last heard of inside `MPI_Init` never told its world.
    let worlds = BTreeSet::from_iter(trace.processes.iter().filter_map(|process| process.world));
    if worlds.len() == 1 {
        threads.iter().for_each(|thread| trace.processes[thread.0 as usize].world = worlds.first().copied());
    }
    threads.sort_by_key(|&(process, tid, _)| {
        let described = &trace.processes[process as usize];
        (described.world, described.rank, tid, process)
    });
    let mut end = 0;
    for (process, tid, count) in threads {
        let nodes = end..end + count as u32;
        trace.lanes.push(Lane { process: process as usize, tid: Some(tid), nodes, is_listener: false });
        end += count as u32;
    }
    let blank = trace.new_node((0, 0), 0);
    trace.nodes = vec![blank; end as usize];
    Ok(())
}

type Row = (i64, i64, i64, i64, Option<i64>, i64, i64, i64, Option<i64>, Option<i64>, Option<i64>);

pub(super) fn load(store: &Store, cover: &Cover, trace: &mut Trace) -> Result<()> {
    lay_out(store, trace)?;
    let lanes: FxHashMap<_, _> =
        trace.lanes.iter().zip(0..).map(|(lane, index)| ((lane.process, lane.tid), index)).collect();
    let mut fillings: Vec<Filling> =
        trace.lanes.iter().map(|lane| Filling { next: lane.nodes.start, ..Filling::default() }).collect();
    let sql = "SELECT process, tid, name, start_ns, duration_ns, between_ns, calls,
                      bytes_sent + bytes_received, root, comm, call_site FROM raw.mpi_calls";
    let (mut id, mut thread, mut lane) = (0, None, None::<usize>);
    store.each(sql, &[], |row: Row| {
        let (process, tid, name, start_ns, duration_ns, between_ns, calls, bytes, root, comm, site) = row;
        let process = process as usize;
        id += 1;
        if thread.replace((process, tid)) != Some((process, tid)) {
            lane = lanes.get(&(process, Some(tid))).copied();
        }
        let Some(filling) = lane.map(|lane| &mut fillings[lane]) else { return Ok(()) };
        let described = &trace.processes[process];
        // The time between merged polls counts as a stretch before them.
        let start_ns = bounded(start_ns) + bounded(between_ns);
        let inside =
            span(start_ns, duration_ns.unwrap_or(described.last_seen_ns.unwrap_or(start_ns) - start_ns));
        let signature = Signature {
            place: Place { name: name as u32, site: site.map(|site| site as u32) },
            after: filling.place,
            comm: comm.map(|comm| comm as u32),
            is_root: root == Some(described.rank.into()),
            is_unfinished: duration_ns.is_none(),
        };
        let kind = trace.kinds.number(signature, &trace.names);
        let place = trace.kinds.kinds[kind as usize].place;
        let node = filling.next;
        trace.nodes[node as usize] = trace.new_node(inside, kind);
        match trace.ids.by_id.last_mut() {
            Some(run) if run.id + run.length == id - 1 && run.node + run.length == node => run.length += 1,
            _ => trace.ids.by_id.push(Run { id: id - 1, node, length: 1 }),
        }
        (filling.next, filling.place) = (node + 1, Some(place));
        if !trace.kinds.classes[place as usize].is_boundary() && cover.touches(process, inside) {
            let (inside_ns, is_unfinished) = (cover.within_ns(process, inside), signature.is_unfinished);
            let usage = filling.usage.entry((place, is_unfinished)).or_insert(Usage {
                process,
                place,
                is_unfinished,
                ..Usage::default()
            });
            usage.calls = usage.calls.saturating_add(calls);
            usage.bytes = usage.bytes.saturating_add(bytes);
            usage.duration_ns = usage.duration_ns.saturating_add(inside_ns);
        }
        Ok(())
    })?;

    trace.ids.by_node = trace.ids.by_id.clone();
    trace.ids.by_node.sort_unstable_by_key(|run| run.node);
    trace.usage.extend(fillings.iter().flat_map(|filling| filling.usage.values()));
    Ok(())
}
