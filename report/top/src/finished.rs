//! The screen of a run that has ended.

use std::cmp::Reverse;

use analysis::{Analysis, Finding, RankTimes, Spread, units};

use crate::screen::{Cell, Row, Screen};

const SPREAD: &[&str] = &["calls", "total", "min", "mean", "max", "on rank", "name"];

pub fn screen(analysis: &Analysis) -> Screen {
    let command = analysis.run.command.as_deref().unwrap_or("Imported run");
    let mut screen =
        Screen { title: format!("Finished: {}", units::shortened(command, 68)), ..Screen::default() };
    if analysis.hang.is_some() {
        screen.warn(&analysis.verdict);
    } else {
        screen.say(&analysis.verdict);
    }
    let efficiency = &analysis.efficiency;
    if let (Some(parallel), Some(balance), Some(communication)) =
        (efficiency.parallel, efficiency.load_balance, efficiency.communication)
    {
        screen.say(format!("Efficiency {}", factors(parallel, balance, communication)));
    }

    let columns = &["cause", "ranks", "waiting", "saving", "where"];
    screen.add("Findings", columns, analysis.findings.iter().map(finding).collect());
    let mut ranks = Vec::from_iter(&analysis.ranks);
    ranks.sort_by_key(|rank| Reverse((rank.caused_ns, rank.useful_ns)));
    let columns = &["rank", "host", "compute", "in MPI", "waited", "made others wait", "GPU busy"];
    screen.add("Ranks", columns, ranks.into_iter().map(|times| rank(analysis, times)).collect());
    let kernels = analysis.gpu.iter().flat_map(|gpu| &gpu.kernels);
    screen.add(
        "Kernels",
        SPREAD,
        kernels.map(|kernel| spread(&kernel.name, kernel.calls, &kernel.time)).collect(),
    );
    let calls = analysis.calls.iter().map(|call| spread(&call.site.name, call.calls, &call.time));
    screen.add("MPI calls", SPREAD, calls.collect());
    let diagnostics = analysis.diagnostics.iter().map(|diagnostic| Row {
        cells: [&diagnostic.severity, &diagnostic.code, &units::ranks(&diagnostic.ranks)]
            .map(Cell::text)
            .into(),
        is_alarming: diagnostic.severity != "info",
        details: vec![diagnostic.message.clone()],
    });
    screen.add("Diagnostics", &["severity", "code", "ranks"], diagnostics.collect());
    screen
}

pub(crate) fn factors(parallel: f64, balance: f64, communication: f64) -> String {
    let [parallel, balance, communication] = [parallel, balance, communication].map(units::percent);
    format!("{parallel} = load balance {balance} × communication {communication}")
}

fn finding(finding: &Finding) -> Row {
    let cells = vec![
        Cell::text(finding.cause.name()),
        Cell::text(units::ranks(&finding.ranks)),
        Cell::duration(finding.cost_ns),
        Cell::duration(finding.saving_ns),
        Cell::text(&finding.place),
    ];
    let facts = finding.evidence.facts.iter().map(|fact| format!("- {fact}"));
    let details =
        [finding.summary.clone()].into_iter().chain(facts).chain([finding.advice.clone()]).collect();
    Row { cells, is_alarming: false, details }
}

fn rank(analysis: &Analysis, times: &RankTimes) -> Row {
    let gpu = analysis.gpu.as_ref().and_then(|gpu| {
        gpu.ranks.binary_search_by_key(&times.rank, |gpu| gpu.rank).ok().map(|at| gpu.ranks[at].busy_ns)
    });
    let traced = |ns: i64| times.mpi_ns.and((ns > 0 || analysis.waits_are_known()).then_some(ns));
    let cells = vec![
        Cell::rank(times.rank),
        Cell::text(&times.host),
        Cell::duration(times.useful_ns),
        Cell::duration(times.mpi_ns),
        Cell::duration(traced(times.wait_ns)),
        Cell::duration(traced(times.caused_ns)),
        Cell::duration(gpu),
    ];
    let details = Vec::from_iter((!times.complete).then(|| "This rank's records are incomplete.".into()));
    Row { cells, is_alarming: !times.complete, details }
}

fn spread(name: &str, calls: i64, time: &Spread) -> Row {
    let mut cells = vec![Cell::count(calls)];
    cells.extend([time.total_ns, time.min_ns, time.mean_ns, time.max_ns].map(Cell::duration));
    let short = units::short_name(name);
    cells.extend([Cell::rank(time.max_rank), Cell::text(&short)]);
    Row { cells, is_alarming: false, details: Vec::from_iter((short != name).then(|| name.into())) }
}
