//! Charges each wait to the work that caused it.
//!
//! Take a wait, and go back to when the waiter and the late rank were last in step. Since then the
//! late rank has spent exactly the length of the wait more than the waiter: on work, or on waiting
//! for somebody else. The wait's cost is shared among those excesses in proportion. The share that
//! falls on waiting is added to the cost of those earlier waits, so waits are taken from last to
//! first, and the cost ends with a rank that was not itself kept waiting.
//!
//! Blaming whatever the late rank was doing during the wait would be simpler, and wrong: it blames
//! the last, innocent, thing that the rank did before it arrived.

use crate::spans::{Cover, Span, clipped};
use crate::trace::{Activity, Class, Lane, Tally, Trace};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BinaryHeap;

/// How many nodes any wait may look back. Long waits share a larger budget by their length.
const SHORT_LOOK: usize = 16;
const LOOKS_PER_NODE: f64 = 4.0;

#[derive(Clone, Copy, Default)]
pub(crate) struct Charge {
    /// All the waiting that it caused.
    pub cost_ns: f64,
    /// How late it made its own rank, summed over the times that it ran.
    pub delay_ns: f64,
    /// The latest instance that was charged, and its share of `delay_ns`.
    instance: (u32, f64),
    /// When the latest wait that was charged began.
    from_ns: i64,
}

/// By lane and activity, sorted by activity and then lane.
pub(crate) type Charges = Vec<((usize, Activity), Charge)>;

/// The time in one activity since two lanes were in step.
#[derive(Clone, Copy, Default)]
struct Times {
    late_ns: i64,
    waiter_ns: i64,
    /// The part of the excess that lies within the [`Ledger::origin`].
    within_ns: i64,
    /// The late lane's latest node that had it.
    instance: u32,
}

impl Times {
    fn excess_ns(self) -> f64 {
        (self.late_ns - self.waiter_ns).max(0) as f64
    }
}

struct Ledger<'a> {
    trace: &'a Trace,
    /// If set, only work within it is charged.
    origin: Option<&'a Cover>,
    /// For each lane, the first node whose wait has been charged.
    charged_from: Vec<u32>,
    /// Pairs of a communicator and a lane that uses it.
    members: FxHashSet<(u32, usize)>,
    /// What later waits have passed on to waits that are not charged yet.
    passed_ns: FxHashMap<u32, f64>,
    charges: FxHashMap<(usize, Activity), Charge>,
    times: Tally<Times>,
    /// The late lane's own waits.
    waits: Vec<(u32, i64)>,
}

/// Under `--region`, the waits inside it count, and so do those outside that its work caused.
pub(crate) fn charge(trace: &Trace, cover: &Cover) -> Charges {
    let mut charges = charge_waits(trace, None, |process, wait| cover.within_ns(process, wait));
    if cover.has_regions() {
        let outside_ns = |process, wait| {
            let (from_ns, to_ns) = clipped(wait, cover.span);
            to_ns - from_ns - cover.within_ns(process, wait)
        };
        for (key, more) in charge_waits(trace, Some(cover), outside_ns) {
            let charge = charges.entry(key).or_default();
            (charge.cost_ns, charge.delay_ns) =
                (charge.cost_ns + more.cost_ns, charge.delay_ns + more.delay_ns);
        }
    }
    let mut charges = Charges::from_iter(charges);
    charges.sort_unstable_by_key(|&((lane, activity), _)| (activity, lane));
    charges
}

/// `counted_ns` says how much of a process's wait counts.
fn charge_waits(
    trace: &Trace,
    origin: Option<&Cover>,
    counted_ns: impl Fn(usize, Span) -> i64,
) -> FxHashMap<(usize, Activity), Charge> {
    let mut ledger = Ledger {
        trace,
        origin,
        charged_from: trace.lanes.iter().map(|lane| lane.nodes.end).collect(),
        members: FxHashSet::default(),
        passed_ns: FxHashMap::default(),
        charges: FxHashMap::default(),
        times: Tally::new(&trace.kinds),
        waits: Vec::new(),
    };
    let mut all_waits_ns = 1.0;
    for (index, lane) in trace.lanes.iter().enumerate() {
        for node in lane.nodes.clone() {
            all_waits_ns += trace.wait_ns(node) as f64;
            ledger.members.extend(trace.synchronises(node).map(|comm| (comm, index)));
        }
    }
    let looks_per_ns = LOOKS_PER_NODE * trace.node_count() as f64 / all_waits_ns;
    let previous_wait = |lane: usize, before: u32| {
        let node = (trace.lanes[lane].nodes.start..before).rev().find(|&node| trace.wait_ns(node) > 0)?;
        Some((trace.released_ns(node), node, lane))
    };
    let mut latest: BinaryHeap<_> =
        (0..trace.lanes.len()).filter_map(|lane| previous_wait(lane, ledger.charged_from[lane])).collect();
    while let Some((released_ns, node, lane)) = latest.pop() {
        latest.extend(previous_wait(lane, node));
        ledger.charged_from[lane] = node;
        let Lane { process, is_listener, .. } = trace.lanes[lane];
        let own_ns =
            if is_listener { 0.0 } else { counted_ns(process, (trace.start_ns(node), released_ns)) as f64 };
        let cost_ns = own_ns + ledger.passed_ns.remove(&node).unwrap_or(0.0);
        if let Some(partner) = trace.waited_for(node).filter(|_| cost_ns > 0.0) {
            let look = SHORT_LOOK + (looks_per_ns * trace.wait_ns(node) as f64) as usize;
            ledger.settle((lane, node), (trace.lane_of(partner), partner), look, own_ns, cost_ns);
        }
    }
    ledger.charges
}

/// A lane and one of its nodes.
type At = (usize, u32);

impl Ledger<'_> {
    /// When a lane was last in step with `other`, looking back from a node to `floor_ns` at most.
    fn in_step_ns(&self, (lane, node): At, other: usize, look: usize, floor_ns: i64) -> i64 {
        let trace = self.trace;
        let others = &trace.lanes[other].nodes;
        for (looked, node) in (trace.lanes[lane].nodes.start..node).rev().enumerate() {
            if looked == look
                || trace.end_ns(node) <= floor_ns
                || trace.waited_for(node).is_some_and(|partner| others.contains(&partner))
                || trace.synchronises(node).is_some_and(|comm| self.members.contains(&(comm, other)))
            {
                return trace.released_ns(node).max(floor_ns);
            }
        }
        floor_ns
    }

    /// Adds what a lane did within `span`, which ends no later than the node begins.
    fn add_times(&mut self, (lane, mut node): At, mut span: Span, is_late: bool) {
        let trace = self.trace;
        let first = trace.lanes[lane].nodes.start;
        // Collective kernels can overlap, so each piece ends where the later one began.
        let mut take = |from_ns: i64| {
            let piece = clipped((from_ns, span.1), span);
            span.1 = span.1.min(piece.0);
            (piece, span.1 <= span.0)
        };
        loop {
            let (piece, is_done) = take(if node == first { i64::MIN } else { trace.end_ns(node - 1) });
            let elsewhere_ns = self.add_waits_elsewhere(lane, piece, is_late);
            let stretch = Activity::Outside(trace.kind(node).stretch);
            self.add(stretch, node, piece.1 - piece.0 - elsewhere_ns, is_late);
            if let Some(origin) = self.origin {
                let ns = origin.within_ns(trace.lanes[lane].process, piece);
                self.times.entry(stretch).within_ns += if is_late { ns } else { -ns };
            }
            if is_done {
                return;
            }
            node -= 1;
            let (piece, _) = take(trace.released_ns(node));
            self.add(Activity::Inside(trace.kind(node).place), node, piece.1 - piece.0, is_late);
            let (piece, is_done) = take(trace.start_ns(node));
            self.add_wait((lane, node), piece.1 - piece.0, is_late);
            if is_done {
                return;
            }
        }
    }

    /// A host that waits for a collective kernel is waiting for that kernel's partner, and a GPU
    /// whose host waits in MPI is waiting for that call's. Returns how much of `span` went so.
    #[inline]
    fn add_waits_elsewhere(&mut self, lane: usize, span: Span, is_late: bool) -> i64 {
        let trace = self.trace;
        let process = trace.process_of(lane);
        let (Some(host), Some(gpu)) = (process.main_lane, process.gpu_lane) else { return 0 };
        let other = if lane == gpu { host } else { gpu };
        let mut left_ns = span.1 - span.0;
        let nodes = (trace.lanes[other].nodes.start..trace.first_from(other, span.1)).rev();
        for node in nodes.take_while(|&node| trace.end_ns(node) > span.0) {
            let piece = clipped((trace.start_ns(node), trace.released_ns(node)), span);
            let ns = if lane == gpu { piece.1 - piece.0 } else { process.device.waiting.within_ns(piece) };
            self.add_wait((other, node), ns.min(left_ns), is_late);
            left_ns -= ns.min(left_ns);
        }
        span.1 - span.0 - left_ns
    }

    #[inline]
    fn add_wait(&mut self, (lane, node): At, ns: i64, is_late: bool) {
        let place = self.trace.kind(node).place;
        // Only a clock error can put a wait that is already charged before this one.
        if is_late && node >= self.charged_from[lane] {
            return self.add(Activity::Inside(place), node, ns, is_late);
        }
        self.add(Activity::Waiting(place), node, ns, is_late);
        if is_late && ns > 0 {
            self.waits.push((node, ns));
        }
    }

    #[inline]
    fn add(&mut self, activity: Activity, node: u32, ns: i64, is_late: bool) {
        if ns > 0 {
            let times = self.times.entry(activity);
            if is_late {
                (times.late_ns, times.instance) = (times.late_ns + ns, times.instance.max(node));
            } else {
                times.waiter_ns += ns;
            }
        }
    }

    fn settle(&mut self, waiter: At, late: At, look: usize, own_ns: f64, cost_ns: f64) {
        let trace = self.trace;
        let began_ns = trace.process_of(waiter.0).window.0.min(trace.process_of(late.0).window.0);
        let in_step_ns = self.in_step_ns(waiter, late.0, look, began_ns);
        let in_step_ns = self.in_step_ns(late, waiter.0, look, in_step_ns);
        self.times.clear();
        self.waits.clear();
        self.add_times(late, (in_step_ns, trace.released_ns(waiter.1)), true);
        self.add_times(waiter, (in_step_ns, trace.start_ns(waiter.1)), false);

        // For work and for waiting: the net excess, and the sum of the activities' own excesses.
        let [mut work, mut waiting] = [(0, 0.0); 2];
        for (activity, times) in self.times.iter() {
            let sums = if matches!(activity, Activity::Waiting(_)) { &mut waiting } else { &mut work };
            *sums = (sums.0 + times.late_ns - times.waiter_ns, sums.1 + times.excess_ns());
        }
        let (work_ns, waiting_ns) = (work.0.max(0) as f64, waiting.0.max(0) as f64);
        if work_ns + waiting_ns == 0.0 {
            let stretch = Activity::Outside(trace.kind(late.1).stretch);
            if self.origin.is_none() {
                self.charges.entry((late.0, stretch)).or_default().cost_ns += cost_ns;
            }
            return;
        }
        let (direct, is_poll) = (work_ns / (work_ns + waiting_ns), trace.kind(waiter.1).class == Class::Poll);
        for (activity, times) in self.times.iter() {
            let excess_ns = self.origin.map_or(f64::MAX, |_| times.within_ns as f64).min(times.excess_ns());
            if direct > 0.0 && excess_ns > 0.0 && !matches!(activity, Activity::Waiting(_)) {
                let share = direct * excess_ns / work.1;
                let charge = self.charges.entry((late.0, activity)).or_default();
                charge.cost_ns += share * cost_ns;
                // Several ranks can wait for one delay, which is as long as the longest of their waits.
                // The polls of a loop are parts of one wait.
                let counted_ns = if charge.instance.0 == times.instance { charge.instance.1 } else { 0.0 };
                let goes_on = is_poll && trace.released_ns(waiter.1) <= charge.from_ns;
                let delay_ns =
                    if goes_on { counted_ns + share * own_ns } else { counted_ns.max(share * own_ns) };
                (charge.instance, charge.from_ns) = ((times.instance, delay_ns), trace.start_ns(waiter.1));
                charge.delay_ns += charge.instance.1 - counted_ns;
            }
        }
        for &(node, ns) in self.waits.iter().filter(|_| waiting_ns > 0.0) {
            let times = self.times.get(Activity::Waiting(trace.kind(node).place));
            let share = (1.0 - direct) * times.excess_ns() / waiting.1 * ns as f64 / times.late_ns as f64;
            *self.passed_ns.entry(node).or_default() += share * cost_ns;
        }
    }
}
