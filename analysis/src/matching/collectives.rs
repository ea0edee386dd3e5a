//! Gathers the members of each collective, and notes who had to wait for whom.

use crate::Matching;
use crate::trace::{Class, State, Trace};
use anyhow::Result;
use schemas::{Store, Writer, rows};
use std::collections::BTreeMap;

/// One member's part, in the order in which parts are sorted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    comm: u32,
    ordinal: i64,
    posted: u32,
    /// `posted` also where no completion was seen: the call that began it did not wait.
    completed: u32,
}

/// What the members of a collective did together.
struct Operation {
    name: u32,
    class: Class,
    /// The root's process.
    root: Option<usize>,
    is_persistent: bool,
}

impl Operation {
    /// `None` if the members' calls disagree.
    fn of(trace: &Trace, members: &[Part], on_gpu: bool) -> Option<Self> {
        let first = trace.kind(members[0].posted);
        let root = members.iter().find(|part| trace.kind(part.posted).is_root);
        (on_gpu || members.iter().all(|part| trace.kind(part.posted).class == first.class)).then(|| Self {
            name: trace.kinds.places.values[first.place as usize].name,
            class: first.class,
            root: root.map(|root| trace.lanes[trace.lane_of(root.posted)].process),
            is_persistent: false,
        })
    }

    /// `MPI_Start` does not say what it starts, so the calls that made the request are asked.
    fn started(trace: &Trace, all: &[Part], start: Part) -> Option<Self> {
        let key = (start.comm, rows::CollectivePart::maker(start.ordinal)?);
        let from = all.partition_point(|part| (part.comm, part.ordinal) < key);
        let to = all.partition_point(|part| (part.comm, part.ordinal) <= key);
        let made = Self::of(trace, Some(&all[from..to]).filter(|makers| !makers.is_empty())?, false)?;
        let class = Class::of(&without_init(trace, made.name));
        trace.name(made.name).contains("_init").then_some(Self { class, is_persistent: true, ..made })
    }
}

fn without_init(trace: &Trace, name: u32) -> String {
    trace.name(name).replace("_init", "")
}

pub(super) fn link(
    store: &Store,
    trace: &mut Trace,
    counts: &mut Matching,
    mut writer: Option<&mut Writer>,
) -> Result<()> {
    let mut parts =
        Vec::with_capacity(store.one::<i64>("SELECT count(*) FROM raw.collective_parts", &[])? as usize);
    let node_of = trace.ids.nodes();
    let sql =
        "SELECT comm, ordinal, posted_by, posted_by + coalesce(completed_after, 0) FROM raw.collective_parts";
    store.each(sql, &[], |(comm, ordinal, posted, completed): (i64, Option<i64>, i64, i64)| {
        match (ordinal, node_of(posted), node_of(completed)) {
            (Some(ordinal), Some(posted), Some(completed)) => {
                parts.push(Part { comm: comm as u32, ordinal, posted, completed })
            }
            _ => counts.incomplete_collectives += 1,
        }
        Ok(())
    })?;
    drop(node_of);
    let on_gpus = trace.gpu_parts.iter().map(|part| Part {
        comm: part.comm as u32,
        ordinal: part.ordinal,
        posted: part.node,
        completed: part.node,
    });
    for (mut parts, on_gpu) in [(parts, false), (on_gpus.collect(), true)] {
        parts.sort_unstable();
        for members in parts.chunk_by(|a, b| (a.comm, a.ordinal) == (b.comm, b.ordinal)) {
            let size = trace.comms.get(members[0].comm as usize).map(|comm| comm.size);
            let started = if on_gpu { None } else { Operation::started(trace, &parts, members[0]) };
            let operation = started.or_else(|| Operation::of(trace, members, on_gpu));
            let Some(operation) = operation.filter(|_| size == Some(members.len() as i64)) else {
                counts.incomplete_collectives += 1;
                continue;
            };
            counts.collectives += 1;
            let row = join(trace, members, &operation);
            if let Some(writer) = writer.as_deref_mut() {
                let name = match operation.is_persistent {
                    true => writer.name(&without_init(trace, operation.name))?,
                    false => row.name,
                };
                writer.add(&rows::Collective { on_gpu, name, ..row })?;
            }
        }
    }
    join_at_finalize(trace);
    Ok(())
}

fn is_one_domain(trace: &Trace, mut nodes: impl Iterator<Item = u32>) -> bool {
    let domain = |node| trace.process_of(trace.lane_of(node)).domain;
    let first = nodes.next().map(domain);
    nodes.all(|node| Some(domain(node)) == first)
}

fn latest(trace: &Trace, nodes: impl Iterator<Item = u32>) -> Option<u32> {
    nodes.max_by_key(|&node| (trace.start_ns(node), node))
}

fn join(trace: &mut Trace, members: &[Part], operation: &Operation) -> rows::Collective {
    let (class, posts) = (operation.class, || members.iter().map(|part| part.posted));
    let root = operation.root.filter(|_| matches!(class, Class::OneToAll | Class::AllToOne));
    let root = root
        .and_then(|root| members.iter().find(|part| trace.lanes[trace.lane_of(part.posted)].process == root));
    let row = rows::Collective {
        comm: members[0].comm.into(),
        ordinal: members[0].ordinal,
        name: operation.name.into(),
        ranks: members.len() as i64,
        root: root.map(|root| trace.process_of(trace.lane_of(root.posted)).rank.into()),
        ..rows::Collective::default()
    };
    let Some(last) = latest(trace, posts()).filter(|_| is_one_domain(trace, posts())) else { return row };
    match (class, root) {
        (Class::Barrier | Class::AllToAll, _) => {
            let state = if class == Class::Barrier { State::Barrier } else { State::AllToAll };
            members.iter().for_each(|part| trace.depend(part.completed, last, state));
        }
        (Class::OneToAll, Some(root)) => {
            let others = members.iter().filter(|part| *part != root);
            others.for_each(|part| trace.depend(part.completed, root.posted, State::LateBroadcast));
            join_by_arrival(trace, members, |part, _| (part == root).then_some(State::LateReceiver));
        }
        (Class::AllToOne, Some(root)) => {
            if let Some(sender) = latest(trace, posts().filter(|&node| node != root.posted)) {
                trace.depend(root.completed, sender, State::EarlyReduce);
            }
            join_by_arrival(trace, members, |_, last| (last == root.posted).then_some(State::LateReceiver));
        }
        _ => join_by_arrival(trace, members, |_, _| Some(State::OtherCollective)),
    }
    let first_ns = posts().map(|node| trace.start_ns(node)).min().unwrap_or_default();
    let end_ns = members.iter().map(|part| trace.end_ns(part.completed)).max().unwrap_or_default();
    let has_ended = members.iter().all(|part| !trace.kind(part.completed).is_unfinished);
    rows::Collective {
        late_process: Some(trace.lanes[trace.lane_of(last)].process as i64),
        start_ns: Some(first_ns),
        skew_ns: Some(trace.start_ns(last) - first_ns),
        duration_ns: has_ended.then_some(end_ns - first_ns),
        ..row
    }
}

/// Who needs whom is up to the library, so a member is taken to have waited for the last that came before
/// it left. `expected` gives the state for a member and that last one, where such a wait is to be expected.
/// Elsewhere, as between the branches of a tree, it counts only if it explains most of the call.
fn join_by_arrival(trace: &mut Trace, members: &[Part], expected: impl Fn(&Part, u32) -> Option<State>) {
    let mut arrivals: Vec<_> =
        members.iter().map(|part| (trace.start_ns(part.posted), part.posted)).collect();
    arrivals.sort_unstable();
    for part in members {
        let (start_ns, end_ns) = (trace.start_ns(part.completed), trace.end_ns(part.completed));
        let came = arrivals.partition_point(|arrival| arrival.0 <= end_ns);
        let Some(&(last_ns, last)) = arrivals[..came].last().filter(|arrival| arrival.1 != part.posted)
        else {
            continue;
        };
        let explains_most = 2 * (last_ns - trace.released_ns(part.completed)) > end_ns - start_ns;
        match expected(part, last) {
            Some(State::LateReceiver) if !(trace.start_ns(part.posted) + 1..end_ns).contains(&last_ns) => {}
            Some(state) => trace.depend(part.completed, last, state),
            None if explains_most => trace.depend(part.completed, last, State::OtherCollective),
            None => {}
        }
    }
}

/// Ranks that are done wait in `MPI_Finalize` for those that are not.
fn join_at_finalize(trace: &mut Trace) {
    let mut worlds: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for (index, lane) in trace.lanes.iter().enumerate() {
        let process = &trace.processes[lane.process];
        let node = trace.first_from(index, process.window.1);
        let found = (node..lane.nodes.end).take(8).find(|&node| trace.kind(node).class == Class::Finalize);
        worlds.entry((process.world, process.domain)).or_default().extend(found);
    }
    for nodes in worlds.values() {
        if let Some(last) = latest(trace, nodes.iter().copied()) {
            nodes.iter().for_each(|&node| trace.depend(node, last, State::Finalize));
        }
    }
}
