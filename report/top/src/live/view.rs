//! The screen of a running job, from two readings of each rank.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use analysis::units;

use super::reading::{Call, Phase, Reading, Readings};
use crate::finished::factors;
use crate::screen::{Cell, Row, Screen};

/// Agents report several times a second.
const SILENT_NS: u64 = 3_000_000_000;
/// A straggler computes for this much more of the time than the median rank.
const STRAGGLER_MARGIN: f64 = 0.1;
const MOST_STUCK_LINES: usize = 3;

/// A rank between two readings.
struct Rank<'a> {
    now: &'a Reading,
    /// The share of the time outside MPI.
    compute: Option<f64>,
    gpu: Option<f64>,
    stuck_in: Option<&'a Call>,
    is_silent: bool,
    is_straggler: bool,
}

impl<'a> Rank<'a> {
    fn new(before: Option<&Reading>, now: &'a Reading, stuck_after: Duration) -> Self {
        let is_alive = !matches!(now.phase, Phase::Exited(_));
        let is_silent = is_alive && now.silent_ns > SILENT_NS;
        let before = before.filter(|before| before.age_ns < now.age_ns && is_alive && !is_silent);
        let share = |counter: fn(&Reading) -> u64| {
            let (gained_ns, span_ns) =
                (counter(now).saturating_sub(counter(before?)), now.age_ns - before?.age_ns);
            Some((gained_ns as f64 / span_ns as f64).min(1.0))
        };
        let is_running = now.phase == Phase::Running;
        Self {
            now,
            compute: share(|reading| reading.mpi_ns).filter(|_| is_running).map(|mpi| 1.0 - mpi),
            gpu: now.gpu_ns.and_then(|_| share(|reading| reading.gpu_ns.unwrap_or(0))),
            stuck_in: now
                .call
                .as_ref()
                .filter(|call| is_alive && Duration::from_nanos(call.age_ns) >= stuck_after),
            is_silent,
            is_straggler: false,
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self.now.phase, Phase::Exited(exit) if exit.code != Some(0))
    }

    /// The higher, the more it deserves a look.
    fn urgency(&self) -> [bool; 4] {
        [self.has_failed(), self.is_silent, self.is_straggler, self.stuck_in.is_some()]
    }

    fn doing(&self) -> String {
        let call = |call: &Call| {
            call.name.clone() + &call.peer.map(|peer| format!(" with {peer}")).unwrap_or_default()
        };
        match (&self.now.phase, self.stuck_in, &self.now.call) {
            (Phase::Exited(proto::Exit { signal: Some(signal), .. }), ..) => {
                format!("killed by signal {signal}")
            }
            (Phase::Exited(exit), ..) => format!("exited with {}", exit.code.unwrap_or(0)),
            _ if self.is_silent => format!("silent for {}", units::duration(self.now.silent_ns as i64)),
            (_, Some(stuck), _) => {
                format!("stuck {} in {}", units::duration(stuck.age_ns as i64), call(stuck))
            }
            _ if self.is_straggler => "straggler".into(),
            (_, _, Some(open)) => call(open),
            (Phase::WithoutMpi, ..) => "no MPI call yet".into(),
            (Phase::Finalising, ..) => "past MPI_Finalize".into(),
            (Phase::Running, ..) => "computing".into(),
        }
    }
}

/// The rank's first reading in the phase that it is in now.
fn earliest<'a>(history: &'a VecDeque<Readings>, now: &Reading) -> Option<&'a Reading> {
    history.iter().filter_map(|readings| readings.get(&now.key)).find(|before| before.phase == now.phase)
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Such as `ranks 4-5 on node3`.
fn who<'a>(ranks: impl IntoIterator<Item = &'a Rank<'a>>) -> Option<String> {
    let (numbers, mut hosts): (Vec<_>, Vec<_>) =
        ranks.into_iter().map(|rank| (rank.now.rank, rank.now.host.clone())).unzip();
    hosts.sort();
    hosts.dedup();
    (!numbers.is_empty()).then(|| format!("{} on {}", units::named_ranks(&numbers), units::hosts(&hosts)))
}

pub fn screen(command: &[String], history: &VecDeque<Readings>, stuck_after: Duration) -> Screen {
    let latest = || history.back().into_iter().flat_map(Readings::values);
    let rank = |now| Rank::new(earliest(history, now), now, stuck_after);
    let mut ranks = Vec::from_iter(latest().map(rank));
    let mut shares = Vec::from_iter(ranks.iter().filter_map(|rank| rank.compute));
    shares.sort_by(f64::total_cmp);
    let median = shares.get(shares.len().saturating_sub(1) / 2).copied().unwrap_or(1.0);
    for rank in &mut ranks {
        rank.is_straggler = rank.compute.is_some_and(|compute| compute > median + STRAGGLER_MARGIN);
    }
    ranks.sort_by_key(|rank| (std::cmp::Reverse(rank.urgency()), rank.now.rank, rank.now.key));
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    ranks.iter().for_each(|rank| hosts.entry((rank.now.host.len(), &rank.now.host)).or_default().push(rank));

    let title = format!(
        "Running for {}: {} on {}   {}",
        units::duration(latest().map(|reading| reading.age_ns).max().unwrap_or(0) as i64),
        units::counted(ranks.len() as i64, "rank"),
        units::counted(hosts.len() as i64, "host"),
        units::shortened(&command.join(" "), 40),
    );
    let mut screen = Screen { title: title.trim_end().into(), ..Screen::default() };
    match (mean(shares.iter().copied()), shares.last()) {
        (Some(mean), Some(&most)) => {
            let balance = if most > 0.0 { mean / most } else { 1.0 };
            screen.say(format!("Efficiency now {}", factors(mean, balance, most)));
        }
        _ if ranks.is_empty() => screen.say("Waiting for the ranks"),
        _ => screen.say("Efficiency needs two readings between MPI_Init and MPI_Finalize"),
    }
    if let Some(gpu) = mean(ranks.iter().filter_map(|rank| rank.gpu)) {
        screen.say(format!("Kernels run for {} of the time, on average", units::percent(gpu)));
    }
    warn(&mut screen, &ranks, median);

    screen.add(
        "Ranks",
        &["rank", "host", "compute", "MPI", "GPU", "now"],
        ranks.iter().map(rank_row).collect(),
    );
    let mut host_rows = Vec::from_iter(hosts.values().map(|ranks| host_row(ranks)));
    host_rows.sort_by_key(|row| !row.is_alarming);
    screen.add("Hosts", &["host", "compute", "MPI", "GPU", "ranks"], host_rows);
    screen
}

fn warn(screen: &mut Screen, ranks: &[Rank], median: f64) {
    if let Some(who) = who(ranks.iter().filter(|rank| rank.has_failed())) {
        screen.warn(format!("Failed: {who}"));
    }
    if let Some(who) = who(ranks.iter().filter(|rank| rank.is_silent)) {
        screen.warn(format!("Silent: {who}"));
    }
    let stragglers = || ranks.iter().filter(|rank| rank.is_straggler);
    if let (Some(who), Some(share)) = (who(stragglers()), mean(stragglers().filter_map(|rank| rank.compute)))
    {
        let [share, median] = [share, median].map(units::percent);
        screen.warn(format!("Straggler: {who}, computing {share} of the time against a median of {median}"));
    }
    let mut calls = BTreeMap::<_, (u64, Vec<_>)>::new();
    for (call, rank) in ranks.iter().filter_map(|rank| Some((rank.stuck_in?, rank))) {
        let (longest_ns, stuck) = calls.entry(&call.name).or_default();
        *longest_ns = call.age_ns.max(*longest_ns);
        stuck.push(rank);
    }
    for (name, (longest_ns, stuck)) in calls.into_iter().take(MOST_STUCK_LINES) {
        let who = who(stuck).unwrap_or_default();
        screen.warn(format!("Stuck in {name} for {}: {who}", units::duration(longest_ns as i64)));
    }
    let dropped = ranks.iter().map(|rank| rank.now.dropped).fold(0, u64::saturating_add);
    if dropped > 0 {
        screen.say(format!(
            "{} left out so far; these figures include them",
            units::counted(dropped as i64, "event")
        ));
    }
}

fn shares(compute: Option<f64>, gpu: Option<f64>) -> [Cell; 3] {
    [Cell::bar(compute), Cell::share(compute.map(|compute| 1.0 - compute)), Cell::share(gpu)]
}

fn rank_row(rank: &Rank) -> Row {
    let mut cells = vec![Cell::rank(rank.now.rank), Cell::text(&rank.now.host)];
    cells.extend(shares(rank.compute, rank.gpu));
    cells.push(Cell::text(rank.doing()));
    Row { cells, is_alarming: rank.urgency().contains(&true), ..Row::default() }
}

fn host_row(ranks: &[&Rank]) -> Row {
    let mut cells = vec![Cell::text(&ranks[0].now.host)];
    let of = |share: fn(&Rank) -> Option<f64>| mean(ranks.iter().filter_map(|rank| share(rank)));
    cells.extend(shares(of(|rank| rank.compute), of(|rank| rank.gpu)));
    cells.push(Cell::text(units::ranks(&Vec::from_iter(ranks.iter().map(|rank| rank.now.rank)))));
    Row { cells, is_alarming: ranks.iter().any(|rank| rank.urgency()[..3].contains(&true)), ..Row::default() }
}
