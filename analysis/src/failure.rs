//! For a job that failed by itself: which rank began it, and how.

use crate::trace::Trace;
use crate::units::{capitalised, hosts, named_ranks};
use crate::{Analysis, Hang};
use anyhow::Result;
use job::signal_name;
use schemas::{Store, rows};
use std::collections::BTreeMap;

/// SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS, which no launcher ends a job with.
const FAULTS: [i64; 7] = [4, 5, 6, 7, 8, 11, 31];
const SIGKILL: i64 = 9;
/// The statuses with which a shell passes on a signal.
const SIGNALLED: std::ops::RangeInclusive<i64> = 129..=192;
/// Ranks that had stood still for this long before a failure were not stopped by it.
const EARLIER_HANG_NS: i64 = 1_000_000_000;

struct Failure {
    end_ns: i64,
    sentence: String,
}

/// Puts a failure before the verdict. Ranks that only waited for a dead one did not hang.
pub(crate) fn announce(store: &Store, trace: &Trace, analysis: &mut Analysis) -> Result<()> {
    let ranks = store.table::<rows::Rank>()?;
    let told: Vec<i64> =
        store.all("SELECT rank FROM raw.diagnostics WHERE code = 'rank_told_to_end' ORDER BY 1", &[])?;
    let Some(failure) = first(trace, &ranks, &told) else { return Ok(()) };
    let last_ns = ranks.iter().filter_map(|row| row.end_ns).max().unwrap_or(failure.end_ns);
    let came_first = |hang: &Hang| {
        let stuck = hang.groups.iter().filter(|group| group.call.is_some());
        stuck.map(|group| last_ns - group.duration_ns).any(|ns| ns < failure.end_ns - EARLIER_HANG_NS)
    };
    analysis.verdict = match &mut analysis.hang {
        Some(hang) if came_first(hang) => format!("{} Then {}", hang.summary, failure.sentence),
        Some(hang) => {
            hang.summary = format!("The job failed: {}", failure.sentence);
            hang.summary.clone()
        }
        None => format!("The job failed: {} {}", failure.sentence, analysis.verdict),
    };
    analysis.failure = Some(capitalised(&failure.sentence));
    Ok(())
}

/// The ranks that end later may only have been taken down with it, as may those that were `told` to end.
fn first(trace: &Trace, ranks: &[rows::Rank], told: &[i64]) -> Option<Failure> {
    let mut ended: Vec<_> = ranks.iter().filter(|row| row.end_ns.is_some()).collect();
    if ended.iter().all(|row| row.exit_code == Some(0)) {
        return None;
    }
    ended.sort_by_key(|row| row.end_ns);
    let is_alone = |signal| ended.iter().filter(|row| row.exit_signal == Some(signal)).count() == 1;
    // A rank's latest process is the one that it failed in.
    let in_mpi = trace.processes.iter().filter(|process| process.uses_mpi());
    let mut processes = Vec::from_iter(in_mpi);
    processes.sort_by_key(|process| process.window.1);
    let processes: BTreeMap<i64, _> =
        processes.into_iter().map(|process| (process.rank.into(), process)).collect();
    let last_call = |row: &rows::Rank| {
        let lane = processes.get(&row.rank)?.main_lane?;
        let kind = trace.kind(trace.lanes[lane].nodes.end - 1);
        Some((trace.place(kind.place), kind.is_unfinished))
    };
    let crashed = ended.iter().find_map(|&row| match (row.exit_signal, last_call(row)) {
        (_, Some((call, _))) if call.name == "MPI_Abort" => {
            Some((row, format!("called {}", call.describe())))
        }
        (Some(number), _) if FAULTS.contains(&number) => {
            Some((row, format!("crashed with {}", signal_name(number))))
        }
        _ => None,
    });
    let (row, how) = crashed.or_else(|| {
        let is_cut_short =
            |row: &rows::Rank| processes.get(&row.rank).is_some_and(|process| !process.has_finalize);
        // The end of a rank that died with its agent is only when it was last heard of.
        let mut failed = ended.iter().copied().filter(|row| match row.exit_code {
            Some(code) => told.binary_search(&row.rank).is_err() && (code != 0 || is_cut_short(row)),
            None => row.exit_signal.is_some(),
        });
        let row = failed.next()?;
        match (row.exit_signal, row.exit_code) {
            (Some(SIGKILL), _) if is_alone(SIGKILL) && failed.next().is_some() => {
                Some((row, "was killed by SIGKILL, as when memory runs out".into()))
            }
            (None, Some(code)) if !SIGNALLED.contains(&code) || FAULTS.contains(&(code - 128)) => {
                let when = if is_cut_short(row) { " before MPI_Finalize" } else { "" };
                Some((row, format!("exited with status {code}{when}")))
            }
            _ => None,
        }
    })?;
    let place = match last_call(row).filter(|(call, _)| call.name != "MPI_Abort") {
        Some((call, true)) => format!(", in {}", call.describe()),
        Some((call, false)) => format!(", last seen leaving {}", call.describe()),
        None => String::new(),
    };
    let on = row.host.clone().map(|host| format!(" on {}", hosts(&[host]))).unwrap_or_default();
    let sentence = format!("{}{on} {how}{place}.", named_ranks(&[row.rank as i32]));
    Some(Failure { end_ns: row.end_ns?, sentence })
}
