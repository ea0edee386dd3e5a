//! For whom each rank that is inside a call waits.

use super::standing::Standing;
use crate::trace::{Class, Trace};
use anyhow::Result;
use schemas::Store;
use std::collections::{BTreeMap, BTreeSet};

/// How far back requests that never completed are looked for.
const MAX_OPEN_REQUESTS: u32 = 1000;

pub(super) fn find_awaited(store: &Store, trace: &Trace, ranks: &mut BTreeMap<i32, Standing>) -> Result<()> {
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
            named(true).or_else(|| named(false)).unwrap_or_default()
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
