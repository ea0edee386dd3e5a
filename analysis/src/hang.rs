//! For a job that was ended while it stood still: where each rank was, and for whom it waited.

use crate::trace::{Class, Trace};
use crate::units::{duration, named_ranks};
use crate::{CallSite, Hang, Stuck};
use anyhow::Result;
use schemas::Store;
use std::collections::{BTreeMap, BTreeSet};

/// A job that is killed while it runs well also ends inside calls, but in short ones.
const MIN_STUCK_NS: i64 = 200_000_000;
/// How far back requests that never completed are looked for.
const MAX_OPEN_REQUESTS: u32 = 1000;

/// One rank's last known state.
#[derive(Default)]
struct Standing {
    process: usize,
    /// The call that it was in, as its lane and node.
    call: Option<(usize, u32)>,
    duration_ns: i64,
    waiting_for: BTreeSet<i32>,
}

/// When a thread began its last call, or its last loop of polls.
fn stands_since_ns(trace: &Trace, lane: usize) -> i64 {
    trace.start_ns(trace.polling_from(lane).min(trace.lanes[lane].nodes.end - 1))
}

/// The same, if it was still in there at `now_ns`.
fn stuck_since_ns(trace: &Trace, lane: usize, now_ns: i64) -> Option<i64> {
    let (since_ns, last) = (stands_since_ns(trace, lane), trace.lanes[lane].nodes.end - 1);
    let polls = trace.polling_from(lane)..=last;
    let is_stuck = if polls.is_empty() {
        trace.kind(last).is_unfinished && trace.place(trace.kind(last).place).name != "MPI_Abort"
    } else {
        // A thread that computes and polls now and then spends far less of its time so.
        let inside_ns: i64 = polls.map(|node| trace.end_ns(node) - trace.start_ns(node)).sum();
        inside_ns > (now_ns - since_ns) / 10 && trace.end_ns(last) > since_ns.midpoint(now_ns)
    };
    is_stuck.then_some(since_ns)
}

fn standing(trace: &Trace, process: usize, lanes: &[usize]) -> Option<Standing> {
    let described = &trace.processes[process];
    let now_ns = described.last_seen_ns.map_or(described.window.1, |ns| ns + described.shift_ns);
    let main_moved_ns = described.main_lane.map(|main| stands_since_ns(trace, main));
    let stuck = lanes.iter().filter_map(|&lane| {
        let (since_ns, is_main) = (stuck_since_ns(trace, lane, now_ns)?, Some(lane) == described.main_lane);
        // While the main thread gets on, another one that waits is only listening.
        let is_idle = !is_main && main_moved_ns.is_some_and(|ns| ns > since_ns.midpoint(now_ns));
        (!is_idle).then_some((is_main && now_ns - since_ns >= MIN_STUCK_NS, now_ns - since_ns, lane))
    });
    if let Some((_, duration_ns, lane)) = stuck.max() {
        let call = Some((lane, trace.lanes[lane].nodes.end - 1));
        return Some(Standing { process, call, duration_ns, ..Standing::default() });
    }
    let left_ns = lanes.iter().map(|&lane| trace.end_ns(trace.lanes[lane].nodes.end - 1)).max()?;
    Some(Standing { process, duration_ns: (now_ns - left_ns).max(0), ..Standing::default() })
}

pub(crate) fn find(store: &Store, trace: &Trace) -> Result<Option<Hang>> {
    let mut worlds: BTreeMap<_, BTreeMap<usize, Vec<usize>>> = BTreeMap::new();
    for (index, lane) in trace.lanes.iter().enumerate().filter(|(_, lane)| lane.tid.is_some()) {
        worlds
            .entry(trace.processes[lane.process].world)
            .or_default()
            .entry(lane.process)
            .or_default()
            .push(index);
    }
    for processes in worlds.values() {
        let standings = processes.iter().filter_map(|(&process, lanes)| standing(trace, process, lanes));
        let mut ranks: BTreeMap<i32, Standing> =
            standings.map(|standing| (trace.processes[standing.process].rank, standing)).collect();
        if ranks.values().any(|standing| standing.call.is_some() && standing.duration_ns >= MIN_STUCK_NS) {
            find_awaited(store, trace, &mut ranks)?;
            return describe(store, trace, &ranks).map(Some);
        }
    }
    Ok(None)
}

fn find_awaited(store: &Store, trace: &Trace, ranks: &mut BTreeMap<i32, Standing>) -> Result<()> {
    let everyone: Vec<i32> = ranks.keys().copied().collect();
    let members = |comm: Option<u32>| -> Vec<i32> {
        let Some(comm) = comm.and_then(|comm| trace.comms.get(comm as usize)) else {
            return everyone.clone();
        };
        let lists = [&comm.members, &comm.remote_members].into_iter().flatten();
        let lists: Vec<job::Ranks> = lists.filter_map(|list| list.parse().ok()).collect();
        let listed = lists.iter().flat_map(job::Ranks::iter).take(comm.size as usize).map(|rank| rank as i32);
        if lists.is_empty() { everyone.clone() } else { listed.collect() }
    };
    // Ranks that are in the same function on the same communicator have met.
    let meeting =
        |node: u32| (trace.kinds.places.values[trace.kind(node).place as usize].name, trace.kind(node).comm);
    let mut met: BTreeMap<_, BTreeSet<i32>> = BTreeMap::new();
    for (&rank, standing) in ranks.iter() {
        standing.call.iter().for_each(|call| _ = met.entry(meeting(call.1)).or_default().insert(rank));
    }
    let absent = |(key, present): (&(u32, Option<u32>), &BTreeSet<i32>)| {
        (*key, members(key.1).into_iter().filter(|rank| !present.contains(rank)).collect::<BTreeSet<_>>())
    };
    let absent: BTreeMap<_, _> = met.iter().map(absent).collect();
    let launched = trace.processes.iter().map(|process| process.rank);
    let never_began: BTreeSet<i32> = launched.filter(|rank| !ranks.contains_key(rank)).collect();
    let peers = open_peers(store, trace, ranks, members)?;
    for standing in ranks.values_mut() {
        let Some((_, node)) = standing.call else { continue };
        let name = trace.place(trace.kind(node).place).name.to_ascii_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let named = |own: bool| peers.get(&(standing.process, own)).cloned();
        standing.waiting_for = if has(&["wait", "test"]) {
            named(false).unwrap_or_default()
        } else if has(&["send", "recv", "probe"]) {
            named(true).unwrap_or_default()
        } else if trace.kind(node).class == Class::Init {
            never_began.clone()
        } else {
            absent[&meeting(node)].clone()
        };
    }
    Ok(())
}

/// By process: the peer of the call that it is in (true), and those that its open requests need (false).
fn open_peers(
    store: &Store,
    trace: &Trace,
    ranks: &BTreeMap<i32, Standing>,
    members: impl Fn(Option<u32>) -> Vec<i32>,
) -> Result<BTreeMap<(usize, bool), BTreeSet<i32>>> {
    let mut recent = BTreeMap::new();
    for (lane, last) in ranks.values().filter_map(|standing| standing.call) {
        let stuck = trace.polling_from(lane).min(last);
        let first = trace.lanes[lane].nodes.start.max(stuck.saturating_sub(MAX_OPEN_REQUESTS));
        let nodes = (first..=stuck).chain([last]);
        recent.extend(nodes.map(|node| (trace.ids.id(node), (trace.lanes[lane].process, node >= stuck))));
    }
    let first = [recent.keys().next().copied().into()];
    let sql = "SELECT c.rowid, c.peer FROM raw.mpi_calls c JOIN raw.names n ON n.rowid = c.name
               WHERE c.rowid >= $1 AND c.peer >= 0
                 AND (c.duration_ns IS NULL OR c.calls > 1 OR regexp_matches(n.text, '^MPI_I[a-z]*(send|recv)'))
                 AND c.rowid NOT IN (SELECT posted_by FROM raw.message_ends
                                     WHERE posted_by >= $1 AND completed_after IS NOT NULL)
               UNION ALL
               SELECT posted_by, peer FROM raw.message_ends WHERE posted_by >= $1 AND completed_after IS NULL";
    let mut peers: BTreeMap<_, BTreeSet<i32>> = BTreeMap::new();
    store.each(sql, &first, |(id, peer): (i64, i64)| {
        recent.get(&id).iter().for_each(|&&key| _ = peers.entry(key).or_default().insert(peer as i32));
        Ok(())
    })?;
    let sql = "SELECT p.comm, p.ordinal, r.rank, p.posted_by, p.completed_after IS NULL
               FROM raw.collective_parts p JOIN raw.processes r ON r.rowid = p.process
               SEMI JOIN (FROM raw.collective_parts WHERE posted_by >= $1 AND completed_after IS NULL) o
                 ON o.comm = p.comm AND o.ordinal = p.ordinal
               ORDER BY 1, 2, 3";
    let parts: Vec<(i64, i64, i64, i64, bool)> = store.all(sql, &first)?;
    for begun in parts.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let mut absent = members(Some(begun[0].0 as u32));
        absent.retain(|&rank| begun.binary_search_by_key(&rank.into(), |part| part.2).is_err());
        for &key in begun.iter().filter(|part| part.4).filter_map(|part| recent.get(&part.3)) {
            peers.entry(key).or_default().extend(&absent);
        }
    }
    Ok(peers)
}

/// The ranks that are waited for and wait for nobody; else the ranks of a cycle, and true.
fn culprits(ranks: &BTreeMap<i32, Standing>) -> (Vec<i32>, bool) {
    let awaited: BTreeSet<i32> = ranks.values().flat_map(|standing| &standing.waiting_for).copied().collect();
    let next = |rank: &i32| ranks.get(rank)?.waiting_for.first().copied();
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
