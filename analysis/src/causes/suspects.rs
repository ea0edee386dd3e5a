//! Groups the charges into problems: some code, the ranks that are slow in it, and how steadily.

use super::charge::{Charge, Charges};
use super::{Case, MIN_COST_NS};
use crate::profile::Sum;
use crate::spans::Span;
use crate::trace::{Activity, Class};
use std::collections::{BTreeMap, BTreeSet};

/// A problem is reported if it costs this share of all ranks' time, or its cure saves this share
/// of the run. Noise also moves from rank to rank, so a moving one must be twice as large.
const MIN_SHARE: f64 = 0.04;
/// Activities that cost less than this share of all the waiting are not looked into.
const NEGLIGIBLE: f64 = 0.002;
/// How many sets of ranks are told apart in one activity.
const MAX_SETS: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Suspect {
    /// The costliest first.
    pub activities: Vec<Activity>,
    /// The costliest first.
    pub lanes: Vec<usize>,
    pub is_moving: bool,
    /// A lane that runs the same code at its usual speed.
    pub typical: Option<usize>,
    /// A lane that is slow there too, and would be the last once these were cured.
    pub runner_up: Option<usize>,
    pub cost_ns: f64,
    pub saving_ns: f64,
}

impl Suspect {
    pub fn is_inside_calls(&self) -> bool {
        matches!(self.activities[0], Activity::Inside(_))
    }

    /// Whether it lies inside a call, and the place of that call or of the one that follows it.
    pub fn leads_to(&self, case: &Case) -> (bool, u32) {
        match self.activities[0] {
            Activity::Outside(stretch) => (false, case.trace.kinds.stretches.values[stretch as usize].before),
            Activity::Inside(place) | Activity::Waiting(place) => (true, place),
        }
    }

    fn matters(&self, case: &Case) -> bool {
        let share = if self.is_moving { 2.0 * MIN_SHARE } else { MIN_SHARE };
        self.cost_ns >= MIN_COST_NS
            && (self.cost_ns >= share * case.frame.traced_ns
                || self.saving_ns >= 2.0 * share * case.frame.traced_ns / case.ranks.len() as f64)
    }
}

/// Each time that a lane did one of the activities within the scope.
pub(super) fn instances(case: &Case, lane: usize, activities: &[Activity]) -> Vec<Span> {
    let trace = case.trace;
    let spans = trace.lanes[lane].nodes.clone().flat_map(|node| {
        let kind = trace.kind(node);
        let before = activities.contains(&Activity::Outside(kind.stretch)).then(|| trace.before(lane, node));
        let is_inside = activities.contains(&Activity::Inside(kind.place));
        before.into_iter().chain(is_inside.then(|| (trace.released_ns(node), trace.end_ns(node))))
    });
    let (inside, outside): (Vec<Span>, _) =
        spans.partition(|&span| case.frame.cover.touches(trace.lanes[lane].process, span));
    // A delay before the scope can cause waiting in it.
    if inside.is_empty() { outside } else { inside }
}

/// The length that a quarter of the spans do not reach.
pub(super) fn usual_ns(spans: &[Span]) -> i64 {
    let mut lengths_ns: Vec<i64> = spans.iter().map(|span| span.1 - span.0).collect();
    if lengths_ns.is_empty() {
        return 0;
    }
    *lengths_ns.select_nth_unstable((spans.len() - 1) / 4).1
}

/// In falling order of cost.
pub(super) fn find(case: &Case, charges: &Charges) -> Vec<Suspect> {
    let all_ns: f64 = charges.iter().map(|(_, charge)| charge.cost_ns).sum();
    let mut suspects = Vec::new();
    for charges in charges.chunk_by(|a, b| a.0.1 == b.0.1) {
        let activity = charges[0].0.1;
        let is_start_up = matches!(activity, Activity::Inside(place) if case.trace.kinds.classes[place as usize] == Class::Init);
        if !is_start_up && charges.iter().map(|(_, charge)| charge.cost_ns).sum::<f64>() > NEGLIGIBLE * all_ns
        {
            split(
                case,
                activity,
                charges.iter().map(|&((lane, _), charge)| (lane, charge)).collect(),
                &mut suspects,
            );
        }
    }
    suspects.sort_by(|a, b| b.cost_ns.total_cmp(&a.cost_ns).then_with(|| a.lanes.cmp(&b.lanes)));

    // A rank that is a little slow in many places is one problem.
    let (mut suspects, minor): (Vec<_>, Vec<_>) =
        suspects.into_iter().partition(|suspect| suspect.matters(case));
    let mut pools: BTreeMap<_, Suspect> = BTreeMap::new();
    for suspect in minor {
        // The first pass through a loop begins after another call than the later ones.
        let is_same_loop = |major: &&mut Suspect| {
            major.leads_to(case) == suspect.leads_to(case) && major.lanes.contains(&suspect.lanes[0])
        };
        if let Some(major) = suspects.iter_mut().find(is_same_loop) {
            (major.cost_ns, major.saving_ns) =
                (major.cost_ns + suspect.cost_ns, major.saving_ns + suspect.saving_ns);
            continue;
        }
        if suspect.is_moving {
            continue;
        }
        let mut lanes = suspect.lanes.clone();
        lanes.sort_unstable();
        let blank = Suspect { activities: Vec::new(), cost_ns: 0.0, saving_ns: 0.0, ..suspect.clone() };
        let pool = pools.entry((lanes, suspect.is_inside_calls())).or_insert(blank);
        pool.activities.extend(suspect.activities);
        (pool.cost_ns, pool.saving_ns) = (pool.cost_ns + suspect.cost_ns, pool.saving_ns + suspect.saving_ns);
    }
    suspects.extend(pools.into_values().filter(|pool| pool.matters(case)));
    suspects.sort_by(|a, b| b.cost_ns.total_cmp(&a.cost_ns));
    suspects
}

/// Divides one activity's charges among sets of lanes that are slow in the same way.
fn split(case: &Case, activity: Activity, mut charges: BTreeMap<usize, Charge>, suspects: &mut Vec<Suspect>) {
    let profiles = case.profiles.iter().enumerate();
    let mut peers: Vec<(usize, Sum)> =
        profiles.filter_map(|(lane, profile)| Some((lane, profile.get(activity)?))).collect();
    peers.sort_by(|a, b| a.1.mean_ns().total_cmp(&b.1.mean_ns()));
    // The lower quartile, so that up to three quarters of the ranks can be the slow ones.
    let typical = peers.get(peers.len().saturating_sub(1) / 4).copied();
    let typical_ns = typical.map_or(0.0, |(_, sum)| sum.mean_ns());
    for _ in 0..MAX_SETS {
        let costliest = charges.iter().rev().max_by(|a, b| a.1.cost_ns.total_cmp(&b.1.cost_ns));
        let Some((&top, &charge)) = costliest else { return };
        let sum = case.profiles[top].get(activity).unwrap_or_default();
        let excess_ns = sum.mean_ns() - typical_ns;
        let stands_out = excess_ns > 0.0 && excess_ns * sum.count as f64 >= 0.6 * charge.delay_ns;
        let charged = |share: f64| {
            let charged = charges.iter().filter(move |(_, other)| other.cost_ns >= share * charge.cost_ns);
            charged.map(|(&lane, _)| lane)
        };
        let is_moving =
            !stands_out && charged(0.2).count() > 1 && varies(case, top, activity, charge.delay_ns);
        let mut lanes: Vec<usize> = match (stands_out, is_moving) {
            // Only the last to arrive is charged, so ranks that are as slow must be found by their times.
            (true, _) => {
                let as_slow = peers.iter().filter(|(_, sum)| sum.mean_ns() - typical_ns >= 0.7 * excess_ns);
                let comm = communicator(case, top, activity);
                let is_involved = |&lane: &usize| {
                    charges.get(&lane).is_some_and(|other| other.cost_ns >= 0.1 * charge.cost_ns)
                        || communicator(case, lane, activity) == comm
                };
                as_slow.map(|&(lane, _)| lane).filter(is_involved).collect()
            }
            (_, true) => charged(0.0).collect(),
            _ => charged(0.25).collect(),
        };
        let cost_ns = |lane: &usize| charges.get(lane).map_or(0.0, |charge| charge.cost_ns);
        if !lanes.contains(&top) {
            lanes.push(top);
        }
        lanes.sort_by(|a, b| cost_ns(b).total_cmp(&cost_ns(a)).then(a.cmp(b)));
        let taken: Vec<Charge> = lanes.iter().filter_map(|lane| charges.remove(lane)).collect();
        if is_moving {
            lanes.truncate(taken.iter().filter(|other| other.cost_ns >= 0.1 * charge.cost_ns).count());
        }
        let mut saving_ns: f64 = taken.iter().map(|charge| charge.delay_ns).sum();
        let mut runner_up = None;
        if stands_out {
            let blamed = BTreeSet::from_iter(&lanes);
            peers.retain(|(lane, _)| !blamed.contains(lane));
            let (lane, next) = peers.last().copied().unwrap_or_default();
            saving_ns = saving_ns.min((sum.mean_ns() - next.mean_ns()).max(0.0) * sum.count as f64);
            runner_up = (next.mean_ns() - typical_ns > 0.3 * excess_ns).then_some(lane);
        }
        // Off the critical path a cure saves nothing. On a GPU, the path is not counted by stretch.
        if let Some(path) = case.path
            && case.trace.process_of(top).device.ops.is_empty()
        {
            saving_ns = saving_ns.min(path.by_activity_ns[activity.index()] as f64);
        }
        let cost_ns: f64 = taken.iter().map(|charge| charge.cost_ns).sum();
        // Most ranks do it and the others only wait, as a master for its workers: at best, they join in.
        if !stands_out && !is_moving && 2 * lanes.len() > case.ranks.len() {
            saving_ns = saving_ns.min(cost_ns / case.ranks.len() as f64);
        }
        suspects.push(Suspect {
            activities: vec![activity],
            lanes,
            is_moving,
            typical: typical.map(|(lane, _)| lane).filter(|_| stands_out),
            runner_up,
            cost_ns,
            saving_ns,
        });
    }
}

/// That of the call in which a lane first does an activity, or to which the activity leads.
fn communicator(case: &Case, lane: usize, activity: Activity) -> Option<u32> {
    let mut kinds = case.trace.lanes[lane].nodes.clone().map(|node| case.trace.kind(node));
    kinds
        .find(|kind| [Activity::Outside(kind.stretch), Activity::Inside(kind.place)].contains(&activity))?
        .comm
}

/// Whether a lane's delay comes from the times that it took longer than it usually does.
fn varies(case: &Case, lane: usize, activity: Activity, delay_ns: f64) -> bool {
    let spans = instances(case, lane, &[activity]);
    let usual_ns = usual_ns(&spans);
    spans.iter().map(|span| (span.1 - span.0 - usual_ns).max(0) as f64).sum::<f64>() >= 0.5 * delay_ns
}
