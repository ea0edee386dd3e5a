//! Where one rank was when last heard of, and whether it stood still.

use crate::trace::{Class, Trace};
use anyhow::Result;
use schemas::Store;
use std::collections::BTreeSet;

/// A job that is killed while it runs well also ends inside calls, but in short ones.
const MIN_STUCK_NS: i64 = 200_000_000;

/// One rank's last known state.
#[derive(Default)]
pub(super) struct Standing {
    pub process: usize,
    /// The call that it was in, as its lane and node.
    pub call: Option<(usize, u32)>,
    pub duration_ns: i64,
    /// For longer than is usual there, it has completed nothing.
    pub is_still: bool,
    pub waiting_for: BTreeSet<i32>,
}

/// The processes that end in fruitless polls and hardly used a core in their last second.
pub(super) fn sleepers(store: &Store, trace: &Trace) -> Result<Vec<i64>> {
    if (0..trace.lanes.len()).all(|lane| trace.polling_from(lane) == trace.lanes[lane].nodes.end) {
        return Ok(Vec::new());
    }
    let sql = "SELECT process FROM (
                   SELECT process, time_ns, value FROM telemetry WHERE name = 'cpu_time'
                   QUALIFY time_ns > max(time_ns) OVER (PARTITION BY process) - 1000000000)
               GROUP BY 1 HAVING max(value) - min(value) < 0.25 * (max(time_ns) - min(time_ns)) ORDER BY 1";
    store.all(sql, &[])
}

/// When a thread began its last call, or else completed its last but for fruitless polls.
fn moved_ns(trace: &Trace, lane: usize) -> i64 {
    let (first_poll, last) = (trace.polling_from(lane), trace.lanes[lane].nodes.end - 1);
    match first_poll <= last {
        true => trace.before(lane, first_poll).0,
        false if trace.kind(last).is_unfinished => trace.start_ns(last),
        false => trace.end_ns(last),
    }
}

/// Since when a thread has been in the call, or the loop of polls, that it is in at `now_ns`.
fn stuck_since_ns(trace: &Trace, lane: usize, now_ns: i64, sleeps: bool) -> Option<i64> {
    let last = trace.lanes[lane].nodes.end - 1;
    let polls = trace.polling_from(lane)..=last;
    if polls.is_empty() {
        let is_inside =
            trace.kind(last).is_unfinished && trace.place(trace.kind(last).place).name != "MPI_Abort";
        return is_inside.then(|| trace.start_ns(last));
    }
    let since_ns = if sleeps { moved_ns(trace, lane) } else { trace.start_ns(*polls.start()) };
    // A thread that computes and polls now and then spends far less of its time so.
    let inside_ns: i64 = polls.map(|node| trace.end_ns(node) - trace.start_ns(node)).sum();
    let only_polls = sleeps || inside_ns > (now_ns - since_ns) / 10;
    (only_polls && trace.end_ns(last) > since_ns.midpoint(now_ns)).then_some(since_ns)
}

/// The longest that the call in which a thread ends has taken before.
fn longest_before_ns(trace: &Trace, lane: usize) -> i64 {
    let (nodes, last) = (&trace.lanes[lane].nodes, trace.kind(trace.lanes[lane].nodes.end - 1));
    let earlier = (nodes.start..nodes.end - 1).filter(|&node| trace.kind(node).place == last.place);
    let earlier = earlier.filter(|_| last.class != Class::Poll);
    earlier.map(|node| trace.end_ns(node) - trace.start_ns(node)).max().unwrap_or(0)
}

pub(super) fn standing(trace: &Trace, process: usize, lanes: &[usize], sleeps: bool) -> Option<Standing> {
    let described = &trace.processes[process];
    let now_ns = described.last_seen_ns.map_or(described.window.1, |ns| ns + described.shift_ns);
    let main_moved_ns = moved_ns(trace, described.main_lane?);
    let stuck = lanes.iter().filter_map(|&lane| {
        let (since_ns, is_main) =
            (stuck_since_ns(trace, lane, now_ns, sleeps)?, Some(lane) == described.main_lane);
        // While the main thread gets on, another one that waits is only listening.
        let is_idle = !is_main && main_moved_ns > since_ns.midpoint(now_ns);
        (!is_idle).then_some((is_main && now_ns - since_ns >= MIN_STUCK_NS, now_ns - since_ns, lane))
    });
    if let Some((_, duration_ns, lane)) = stuck.max() {
        let call = Some((lane, trace.lanes[lane].nodes.end - 1));
        let is_still = duration_ns >= MIN_STUCK_NS && duration_ns > 2 * longest_before_ns(trace, lane);
        return Some(Standing { process, call, duration_ns, is_still, ..Standing::default() });
    }
    let duration_ns = (now_ns - lanes.iter().map(|&lane| moved_ns(trace, lane)).max()?).max(0);
    Some(Standing { process, duration_ns, is_still: duration_ns >= MIN_STUCK_NS, ..Standing::default() })
}
