//! Adds up where each lane's time went, and from that the ranks' times and POP's efficiencies.

use crate::spans::{Cover, clipped};
use crate::trace::{Activity, Class, GPU_WAIT, State, Tally, Trace};
use crate::window::Frame;
use crate::{Analysis, CallSite, CallTimes, Efficiency, HostTimes, RankTimes, Spread, WaitTimes};
use anyhow::Result;
use schemas::{Store, rows};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MAX_CALL_SITES: usize = 50;

#[derive(Clone, Copy, Default)]
pub(crate) struct Sum {
    pub ns: i64,
    pub count: i64,
}

impl Sum {
    #[inline]
    fn add(&mut self, ns: i64) {
        (self.ns, self.count) = (self.ns.saturating_add(ns), self.count + 1);
    }

    pub fn mean_ns(self) -> f64 {
        self.ns as f64 / self.count.max(1) as f64
    }
}

/// One lane's time within the scope.
#[derive(Default)]
pub(crate) struct Profile {
    /// Sorted.
    pub activities: Vec<(Activity, Sum)>,
    pub waits: [Sum; State::ALL.len()],
    /// In calls that never returned, and in polls that never found anything.
    pub unfinished_ns: i64,
    /// In calls, within the process's own window and so without `MPI_Init` and `MPI_Finalize`.
    pub inside_ns: i64,
}

impl Profile {
    pub fn of(trace: &Trace, cover: &Cover) -> Vec<Self> {
        let mut tally = Tally::<Sum>::new(&trace.kinds);
        let of_lane = |index: usize| {
            let (mut profile, process) = (Self::default(), trace.lanes[index].process);
            let (own, polling_from) = (trace.processes[process].window, trace.polling_from(index));
            for node in trace.lanes[index].nodes.clone() {
                let (kind, before) = (trace.kind(node), trace.before(index, node));
                let (released_ns, end_ns) = (trace.released_ns(node), trace.end_ns(node));
                if cover.touches(process, before) {
                    tally.entry(Activity::Outside(kind.stretch)).add(cover.within_ns(process, before));
                }
                let wait_ns = cover.within_ns(process, (before.1, released_ns));
                if wait_ns > 0 {
                    profile.waits[trace.state(node) as usize].add(wait_ns);
                }
                match cover.within_ns(process, (released_ns, end_ns)) {
                    0 => {}
                    rest_ns if kind.is_unfinished || node >= polling_from => profile.unfinished_ns += rest_ns,
                    rest_ns => tally.entry(Activity::Inside(kind.place)).add(rest_ns),
                }
                profile.inside_ns += cover.within_ns(process, clipped((before.1, end_ns), own));
            }
            profile.activities = tally.iter().collect();
            profile.activities.sort_unstable_by_key(|entry| entry.0);
            tally.clear();
            profile
        };
        (0..trace.lanes.len()).map(of_lane).collect()
    }

    pub fn get(&self, activity: Activity) -> Option<Sum> {
        let at = self.activities.binary_search_by_key(&activity, |entry| entry.0).ok()?;
        Some(self.activities[at].1)
    }

    /// Time in calls that was not waiting, by place.
    pub fn transfers(&self) -> impl Iterator<Item = (u32, Sum)> + '_ {
        self.activities.iter().filter_map(|&(activity, sum)| match activity {
            Activity::Inside(place) => Some((place, sum)),
            _ => None,
        })
    }
}

/// The spread of times that are given by rank, over `ranks`.
pub(crate) fn spread(ranks: &[i32], by_rank_ns: &BTreeMap<i32, i64>) -> Spread {
    let times = || ranks.iter().map(|rank| (by_rank_ns.get(rank).copied().unwrap_or(0), *rank));
    let (min_ns, min_rank) = times().min().unwrap_or_default();
    let (max_ns, max_rank) = times().max_by_key(|&(ns, rank)| (ns, Reverse(rank))).unwrap_or_default();
    let total_ns = times().fold(0i64, |sum, (ns, _)| sum.saturating_add(ns));
    Spread { total_ns, min_ns, mean_ns: total_ns / ranks.len().max(1) as i64, max_ns, min_rank, max_rank }
}

/// Calls, bytes and time by rank.
#[derive(Default)]
pub(crate) struct Totals {
    pub count: i64,
    pub bytes: i64,
    pub by_rank_ns: BTreeMap<i32, i64>,
}

impl Totals {
    pub fn add(&mut self, rank: i32, count: i64, bytes: i64, ns: i64) {
        (self.count, self.bytes) = (self.count.saturating_add(count), self.bytes.saturating_add(bytes));
        let sum_ns = self.by_rank_ns.entry(rank).or_default();
        *sum_ns = sum_ns.saturating_add(ns);
    }
}

/// Whether only the totals know all of a process's time in MPI.
pub(crate) fn is_patchy(trace: &Trace, frame: &Frame, member: usize) -> bool {
    let process = &trace.processes[member];
    process.main_lane.is_none() || process.gaps.within_ns(frame.cover.span) > 0
}

/// Leaves `caused_ns` and `critical_ns` at 0.
pub(crate) fn rank_times(
    trace: &Trace,
    frame: &Frame,
    profiles: &[Profile],
    is_whole: bool,
) -> Vec<RankTimes> {
    let times = |&member: &usize| {
        let (process, cover) = (&trace.processes[member], &frame.cover);
        let own_ns = cover.within_ns(member, process.window);
        let blank = Profile::default();
        let profile = process.main_lane.map_or(&blank, |lane| &profiles[lane]);
        let exact_ns = process.total_mpi_ns.filter(|_| is_whole && is_patchy(trace, frame, member));
        let inside_ns = exact_ns.map_or(profile.inside_ns, |ns| ns + profile.unfinished_ns);
        let inside_ns = inside_ns.max(profile.inside_ns).min(own_ns);
        let wait_ns = profile.waits.iter().map(|sum| sum.ns).sum::<i64>() + profile.unfinished_ns;
        let unseen_ns = (inside_ns - profile.inside_ns).max(0);
        let transfer_ns = profile.transfers().map(|(_, sum)| sum.ns).sum::<i64>() + unseen_ns;
        let useful_ns = own_ns - inside_ns;
        let gpu_waits = process.device.waiting.iter().map(|span| cover.within_ns(member, span));
        let gpu_wait_ns = gpu_waits.sum::<i64>().min(useful_ns);
        let is_known = process.main_lane.is_some() || exact_ns.is_some();
        RankTimes {
            rank: process.rank,
            host: process.host.clone().unwrap_or_default(),
            complete: process.is_complete,
            useful_ns,
            mpi_ns: is_known.then_some(wait_ns + transfer_ns),
            compute_ns: useful_ns - gpu_wait_ns,
            gpu_wait_ns,
            wait_ns,
            transfer_ns,
            ..RankTimes::default()
        }
    };
    frame.members.iter().map(times).collect()
}

pub(crate) fn host_times(ranks: &[RankTimes]) -> Vec<HostTimes> {
    let mut by_host: BTreeMap<&str, Vec<&RankTimes>> = BTreeMap::new();
    ranks.iter().for_each(|rank| by_host.entry(&rank.host).or_default().push(rank));
    let times = |(host, ranks): (&str, Vec<&RankTimes>)| {
        let has_mpi = ranks.iter().any(|rank| rank.mpi_ns.is_some());
        let counted: Vec<_> = ranks.iter().filter(|rank| rank.mpi_ns.is_some() == has_mpi).collect();
        let mean_ns = |time: fn(&RankTimes) -> i64| {
            (counted.iter().map(|rank| time(rank) as f64).sum::<f64>() / counted.len() as f64) as i64
        };
        HostTimes {
            host: host.into(),
            ranks: ranks.iter().map(|rank| rank.rank).collect(),
            useful_ns: mean_ns(|rank| rank.useful_ns),
            mpi_ns: mean_ns(|rank| rank.mpi_ns.unwrap_or(0)),
        }
    };
    let mut hosts: Vec<HostTimes> = by_host.into_iter().map(times).collect();
    hosts.sort_by_key(|host| host.ranks[0]);
    hosts
}

impl Analysis {
    /// False where so many calls are missing or unmatched that much waiting counts as transfer.
    pub fn waits_are_known(&self) -> bool {
        self.efficiency.parallel.is_none() || self.efficiency.transfer.is_some()
    }
}

/// `part / whole`, if there is a whole.
pub(crate) fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

pub(crate) fn efficiency(ranks: &[RankTimes], elapsed_ns: i64, ideal_ns: Option<i64>) -> Efficiency {
    let ranks: Vec<RankTimes> = ranks.iter().filter(|rank| rank.mpi_ns.is_some()).cloned().collect();
    let Some(max) = ranks.iter().map(|rank| rank.useful_ns).max().map(|ns| ns as f64) else {
        return Efficiency::default();
    };
    let mean = ranks.iter().map(|rank| rank.useful_ns as f64).sum::<f64>() / ranks.len() as f64;
    let busiest_host = host_times(&ranks).iter().map(|host| host.useful_ns as f64).fold(mean, f64::max);
    let elapsed = elapsed_ns as f64;
    let ideal = ideal_ns.map(|ns| (ns as f64).max(max).min(elapsed));
    Efficiency {
        parallel: ratio(mean, elapsed),
        load_balance: ratio(mean, max),
        load_balance_between_nodes: ratio(mean, busiest_host),
        load_balance_within_nodes: ratio(busiest_host, max),
        communication: ratio(max, elapsed),
        serialisation: ideal.and_then(|ideal| ratio(max, ideal)),
        transfer: ideal.and_then(|ideal| ratio(ideal, elapsed)),
    }
}

/// By function, and by call site.
pub(crate) fn call_times(
    store: &Store,
    trace: &Trace,
    frame: &Frame,
    is_whole: bool,
) -> Result<(Vec<CallTimes>, Vec<CallTimes>)> {
    let mut ranks = vec![None; trace.processes.len()];
    for &member in frame.members.iter().filter(|&&member| trace.processes[member].uses_mpi()) {
        ranks[member] = Some(trace.processes[member].rank);
    }
    let has_totals = |process: usize| is_whole && trace.processes[process].total_mpi_ns.is_some();
    let [mut functions, mut sites] = [(); 2].map(|()| BTreeMap::<CallSite, Totals>::new());
    let mut places: BTreeMap<u32, Vec<_>> = BTreeMap::new();
    trace.usage.iter().for_each(|usage| places.entry(usage.place).or_default().push(usage));
    for (place, usages) in places {
        let site = trace.place(place);
        let function =
            functions.entry(CallSite { name: site.name.clone(), ..CallSite::default() }).or_default();
        let site = sites.entry(site).or_default();
        for usage in usages {
            let Some(rank) = ranks[usage.process] else { continue };
            site.add(rank, usage.calls, usage.bytes, usage.duration_ns);
            if !has_totals(usage.process) || usage.is_unfinished {
                function.add(rank, usage.calls, usage.bytes, usage.duration_ns);
            }
        }
    }
    for total in if is_whole { store.table::<rows::MpiTotal>()? } else { Vec::new() } {
        let function = trace.call_site(total.name as u32, None);
        if let Some(&Some(rank)) = ranks.get(total.process as usize)
            && !Class::of(&function.name).is_boundary()
        {
            let bytes = total.bytes_sent.saturating_add(total.bytes_received);
            functions.entry(function).or_default().add(rank, total.calls, bytes, total.duration_ns);
        }
    }
    sites.retain(|site, _| site.location().is_some());
    let mut ranks: Vec<i32> = ranks.into_iter().flatten().collect();
    ranks.sort_unstable();
    let sorted = |totals: BTreeMap<CallSite, Totals>, most: usize| {
        let times =
            totals.into_iter().filter(|(_, totals)| totals.count > 0).map(|(site, totals)| CallTimes {
                site,
                calls: totals.count,
                bytes: totals.bytes,
                time: spread(&ranks, &totals.by_rank_ns),
            });
        let mut times: Vec<CallTimes> = times.collect();
        times.sort_by_key(|times| Reverse(times.time.total_ns));
        times.truncate(most);
        times
    };
    Ok((sorted(functions, usize::MAX), sorted(sites, MAX_CALL_SITES)))
}

pub(crate) fn wait_times(trace: &Trace, frame: &Frame, profiles: &[Profile]) -> Vec<WaitTimes> {
    let mut kinds: BTreeMap<&str, Totals> = BTreeMap::new();
    for (lane, profile) in profiles.iter().enumerate() {
        for (state, sum) in State::ALL.iter().zip(profile.waits).filter(|(_, sum)| sum.count > 0) {
            kinds.entry(state.name()).or_default().add(trace.process_of(lane).rank, sum.count, 0, sum.ns);
        }
    }
    for (index, process) in trace.processes.iter().enumerate() {
        let waits = process.device.waits.iter().map(|wait| frame.cover.within_ns(index, wait.span));
        waits
            .filter(|&ns| ns > 0)
            .for_each(|ns| kinds.entry(GPU_WAIT).or_default().add(process.rank, 1, 0, ns));
    }
    let ranks: Vec<i32> = frame.members.iter().map(|&member| trace.processes[member].rank).collect();
    let times = |(kind, totals): (&str, Totals)| WaitTimes {
        kind: kind.into(),
        count: totals.count,
        time: spread(&ranks, &totals.by_rank_ns),
    };
    let mut waits: Vec<WaitTimes> = kinds.into_iter().map(times).collect();
    waits.sort_by_key(|waits| Reverse(waits.time.total_ns));
    waits
}
