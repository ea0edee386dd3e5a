//! What changed between two runs. Times are means over ranks, so that runs of different sizes compare.

use crate::profile::ratio;
use crate::{Analysis, Efficiency, FORMAT, Finding, RankTimes};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    pub format: u32,
    pub before: Side,
    pub after: Side,
    /// How much longer the second run took; negative if it was quicker.
    pub elapsed_change_percent: Option<f64>,
    /// The useful time of all ranks in the first run, over that in the second.
    pub computation_scaling: Option<f64>,
    /// The second run's parallel efficiency times `computation_scaling`.
    pub global_efficiency: Option<f64>,
    /// Compute, waiting for the GPU, waiting for ranks, and transfer. Where a run cannot tell the last two
    /// apart, their sum.
    pub times: Vec<Change>,
    /// The largest change first, as in `kernels`.
    pub calls: Vec<Change>,
    pub kernels: Vec<Change>,
    /// Findings whose cause and code only the second run has.
    pub new_findings: Vec<Finding>,
    pub resolved_findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Side {
    pub id: String,
    pub command: Option<String>,
    pub ranks: usize,
    /// The job did not fail, and every rank's data reaches its end.
    pub complete: bool,
    pub elapsed_ns: i64,
    pub efficiency: Efficiency,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub name: String,
    pub before_ns: i64,
    pub after_ns: i64,
}

fn side(run: &Analysis) -> Side {
    Side {
        id: run.run.id.clone(),
        command: run.run.command.clone(),
        ranks: run.ranks.len(),
        complete: run.failure.is_none()
            && run.hang.is_none()
            && run.ranks.iter().all(|rank| rank.complete)
            && run.diagnostics.iter().all(|note| note.code != "rank_told_to_end"),
        elapsed_ns: run.window.elapsed_ns,
        efficiency: run.efficiency.clone(),
    }
}

fn changes(runs: [&Analysis; 2], times: fn(&Analysis) -> Vec<(&String, i64)>) -> Vec<Change> {
    let mut by_name: BTreeMap<&String, [i64; 2]> = BTreeMap::new();
    for (side, run) in runs.into_iter().enumerate() {
        times(run).into_iter().for_each(|(name, ns)| by_name.entry(name).or_default()[side] = ns);
    }
    let change = |(name, [before_ns, after_ns]): (&String, [i64; 2])| Change {
        name: name.clone(),
        before_ns,
        after_ns,
    };
    let mut changes: Vec<Change> = by_name.into_iter().map(change).collect();
    changes.sort_by_key(|change| std::cmp::Reverse(change.after_ns.abs_diff(change.before_ns)));
    changes
}

/// Lines move when code is edited, so findings are compared without them.
fn only_in(run: &Analysis, other: &Analysis) -> Vec<Finding> {
    let is_same =
        |a: &Finding, b: &Finding| (a.cause, &a.function, &a.kernel) == (b.cause, &b.function, &b.kernel);
    // A finding is neither new nor gone if only one of the runs could have shown it.
    let is_comparable = run.waits_are_known() == other.waits_are_known();
    let is_alone = |a: &&Finding| is_comparable && !other.findings.iter().any(|b| is_same(a, b));
    run.findings.iter().filter(is_alone).cloned().collect()
}

pub fn diff(before: &Analysis, after: &Analysis) -> Diff {
    let total = |run: &Analysis, time: fn(&RankTimes) -> i64| {
        run.ranks.iter().map(|rank| time(rank) as f64).sum::<f64>()
    };
    let mean = |name: &str, time| {
        let [before_ns, after_ns] =
            [before, after].map(|run| (total(run, time) / run.ranks.len().max(1) as f64) as i64);
        Change { name: name.into(), before_ns, after_ns }
    };
    let mut times = vec![mean("compute", |rank| rank.compute_ns), mean("gpu_wait", |rank| rank.gpu_wait_ns)];
    if before.waits_are_known() && after.waits_are_known() {
        times.extend([mean("wait", |rank| rank.wait_ns), mean("transfer", |rank| rank.transfer_ns)]);
    } else {
        times.push(mean("mpi", |rank| rank.mpi_ns.unwrap_or(0)));
    }
    let growth = ratio(after.window.elapsed_ns as f64, before.window.elapsed_ns as f64);
    let computation_scaling =
        ratio(total(before, |rank| rank.useful_ns), total(after, |rank| rank.useful_ns));
    Diff {
        format: FORMAT,
        before: side(before),
        after: side(after),
        elapsed_change_percent: growth.map(|growth| 100.0 * (growth - 1.0)),
        computation_scaling,
        global_efficiency: computation_scaling.zip(after.efficiency.parallel).map(|(a, b)| a * b),
        times,
        calls: changes([before, after], |run| {
            run.calls.iter().map(|call| (&call.site.name, call.time.mean_ns)).collect()
        }),
        kernels: changes([before, after], |run| {
            run.gpu
                .iter()
                .flat_map(|gpu| &gpu.kernels)
                .map(|kernel| (&kernel.name, kernel.time.mean_ns))
                .collect()
        }),
        new_findings: only_in(after, before),
        resolved_findings: only_in(before, after),
    }
}
