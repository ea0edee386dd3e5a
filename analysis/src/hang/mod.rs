//! For a job that was ended while it stood still: where each rank was, and for whom it waited.

mod awaited;
mod standing;

use crate::trace::Trace;
use crate::units::{duration, named_ranks};
use crate::{CallSite, Hang, Stuck};
use anyhow::Result;
use schemas::Store;
use standing::{Standing, sleepers, standing};
use std::collections::{BTreeMap, BTreeSet};

/// Of ranks that are killed together, the last words are less than this far apart.
const GONE_NS: i64 = 800_000_000;

pub(crate) fn find(store: &Store, trace: &Trace) -> Result<Option<Hang>> {
    let mut worlds: BTreeMap<_, BTreeMap<usize, Vec<usize>>> = BTreeMap::new();
    for (index, lane) in trace.lanes.iter().enumerate().filter(|(_, lane)| lane.tid.is_some()) {
        let processes = worlds.entry(trace.processes[lane.process].world).or_default();
        processes.entry(lane.process).or_default().push(index);
    }
    let sleepers = sleepers(store, trace)?;
    for processes in worlds.values() {
        let standings = processes.iter().filter_map(|(&process, lanes)| {
            standing(trace, process, lanes, sleepers.binary_search(&(process as i64)).is_ok())
        });
        let mut ranks: BTreeMap<i32, Standing> =
            standings.map(|standing| (trace.processes[standing.process].rank, standing)).collect();
        if ranks.values().any(|standing| standing.call.is_some() && standing.is_still) {
            awaited::find_awaited(store, trace, &mut ranks)?;
            if !gets_on(trace, &ranks) {
                return describe(store, trace, &ranks).map(Some);
            }
        }
    }
    Ok(None)
}

/// Whether the waiting is for ranks that were still at work.
fn gets_on(trace: &Trace, ranks: &BTreeMap<i32, Standing>) -> bool {
    let seen_ns = |standing: &Standing| trace.processes[standing.process].last_seen_ns;
    let lately_ns = ranks.values().filter_map(seen_ns).max().map(|ns| ns - GONE_NS);
    let is_at_work = |standing: &Standing| !standing.is_still && seen_ns(standing) >= lately_ns;
    match &culprits(ranks).0[..] {
        [] => ranks.values().any(is_at_work),
        culprits => culprits.iter().all(|rank| ranks.get(rank).is_some_and(is_at_work)),
    }
}

/// The ranks that are waited for and wait for nobody; else the ranks of a cycle, and true.
fn culprits(ranks: &BTreeMap<i32, Standing>) -> (Vec<i32>, bool) {
    let awaited: BTreeSet<i32> = ranks
        .values()
        .filter(|standing| standing.is_still)
        .flat_map(|standing| &standing.waiting_for)
        .copied()
        .collect();
    let next =
        |rank: &i32| ranks.get(rank).filter(|standing| standing.is_still)?.waiting_for.first().copied();
    let ends: Vec<i32> = awaited.iter().copied().filter(|rank| next(rank).is_none()).collect();
    if !ends.is_empty() {
        return (ends, false);
    }
    // After as many steps as there are ranks, the walk is inside the cycle.
    let walk = std::iter::successors(awaited.first().copied(), next).skip(ranks.len()).take(ranks.len());
    let cycle = Vec::from_iter(BTreeSet::from_iter(walk));
    let is_deadlock = !cycle.is_empty();
    (cycle, is_deadlock)
}

fn describe(store: &Store, trace: &Trace, ranks: &BTreeMap<i32, Standing>) -> Result<Hang> {
    let sql = "SELECT s.process, mode(s.function) FROM samples s JOIN processes p USING (process)
               WHERE s.time_ns > p.end_ns - 1000000000 AND s.function IS NOT NULL
                 AND s.time_ns > (SELECT max(c.start_ns + c.duration_ns) FROM raw.mpi_calls c WHERE c.process = s.process)
               GROUP BY 1";
    let running: BTreeMap<i64, String> = store.all(sql, &[])?.into_iter().collect();
    let site = |node: u32| trace.place(trace.kind(node).place);
    let mut groups: BTreeMap<(Option<CallSite>, Option<CallSite>), Stuck> = BTreeMap::new();
    for (&rank, standing) in ranks {
        let process = &trace.processes[standing.process];
        let call = standing.call.map(|(_, node)| site(node));
        let last = process.main_lane.filter(|_| call.is_none()).map(|lane| trace.lanes[lane].nodes.end - 1);
        let last_call = last.map(site);
        let function = last.and_then(|_| running.get(&(standing.process as i64)).cloned());
        let group = Stuck { call: call.clone(), last_call: last_call.clone(), function, ..Stuck::default() };
        let group = groups.entry((call, last_call)).or_insert(group);
        group.ranks.push(rank);
        group.hosts.extend(process.host.clone());
        group.duration_ns = group.duration_ns.max(standing.duration_ns);
        if !standing.waiting_for.iter().eq(&group.waiting_for) {
            group.waiting_for.extend(&standing.waiting_for);
        }
    }
    let mut groups: Vec<Stuck> = groups.into_values().collect();
    for group in &mut groups {
        group.hosts = BTreeSet::from_iter(group.hosts.drain(..)).into_iter().collect();
        group.waiting_for = BTreeSet::from_iter(group.waiting_for.drain(..)).into_iter().collect();
    }
    groups.sort_by_key(|group| (group.call.is_some(), group.ranks[0]));
    let (culprits, deadlock) = culprits(ranks);
    let longest = groups.iter().filter(|group| group.call.is_some()).map(|group| group.duration_ns).max();
    let longest = duration(longest.unwrap_or(0));
    let doing = groups.iter().find(|group| culprits.iter().all(|rank| group.ranks.contains(rank)));
    let doing = doing.and_then(|group| match (&group.call, &group.last_call) {
        (Some(call), _) => Some(format!(", in {}", call.describe())),
        (None, last) => last.as_ref().map(|last| format!(", last seen leaving {}", last.describe())),
    });
    let (who, doing) = (named_ranks(&culprits), doing.unwrap_or_default());
    let summary = match (culprits.is_empty(), deadlock) {
        (true, _) => {
            format!("The job ended with ranks inside MPI for up to {longest}, waiting for no rank by name.")
        }
        (_, true) if culprits.len() == 1 => {
            format!("The job was deadlocked for {longest}: {who} waited for itself{doing}.")
        }
        (_, true) => format!("The job was deadlocked for {longest}: {who} waited for each other{doing}."),
        (_, false) => format!("The job hung for {longest}: the others were waiting for {who}{doing}."),
    };
    Ok(Hang { summary, culprits, deadlock, groups })
}
