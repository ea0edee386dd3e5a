//! Turns a linked trace into an [`Analysis`].

use crate::causes::{self, Case};
use crate::path::{self, Path};
use crate::profile::{self, Profile};
use crate::spans::Cover;
use crate::trace::Trace;
use crate::units::{duration, percent};
use crate::window::Frame;
use crate::{
    Analysis, Clock, CriticalPath, FORMAT, Matching, Run, Scope, Window, gpu, hang, iterations, replay,
};
use anyhow::Result;
use schemas::{Store, Writer, rows};

/// With a larger share of the communication unmatched, waiting cannot be told from transfer.
const MAX_UNMATCHED: f64 = 0.05;

/// Adds the critical path to the store if there is a writer. Leaves the diagnostics empty.
pub(crate) fn study(
    store: &Store,
    trace: &Trace,
    matching: Matching,
    scope: &Scope,
    cover: &Cover,
    writer: Option<&mut Writer>,
) -> Result<Analysis> {
    let frame = Frame::new(trace, scope, cover)?;
    let is_whole = *scope == Scope::default();
    let is_linked = frame.clocks_linked && is_well_matched(trace, &matching);
    let (charges, profiles, ideal_ns, path, iterations) = std::thread::scope(|threads| {
        let charges = threads.spawn(|| causes::charge(trace, &frame.cover));
        let profiles = Profile::of(trace, &frame.cover);
        let ideal_ns =
            is_linked.then(|| replay::ideal_ends_ns(trace, &frame.cover).into_iter().max()).flatten();
        let last =
            frame.members.iter().copied().filter(|&member| trace.processes[member].window.1 == frame.run.1);
        let has_events = !trace.lanes.is_empty() || trace.processes.iter().any(|p| !p.device.ops.is_empty());
        let path = last
            .min_by_key(|&member| trace.processes[member].rank)
            .filter(|_| frame.clocks_linked && has_events);
        let path = path.map(|last| path::walk(trace, &frame.cover, frame.run, last, writer));
        let iterations = frame.clocks_linked.then(|| iterations::find(store, trace, &frame));
        let charges = charges.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        (charges, profiles, ideal_ns, path.transpose(), iterations.transpose())
    });
    let path = path?;

    let mut ranks = profile::rank_times(trace, &frame, &profiles, is_whole);
    let mut caused_ns = vec![0.0; trace.processes.len()];
    charges.iter().for_each(|&((lane, _), charge)| caused_ns[trace.lanes[lane].process] += charge.cost_ns);
    for (times, &member) in ranks.iter_mut().zip(&frame.members) {
        times.caused_ns = caused_ns[member].round() as i64;
        times.critical_ns = path.as_ref().map_or(0, |path| path.by_process_ns[member]);
    }
    let is_traced = is_well_traced(trace, &frame, &profiles, is_whole);
    if !is_whole && !is_traced {
        // The totals make up for gaps only in the whole run.
        ranks.iter_mut().for_each(|times| times.mpi_ns = None);
    }
    let efficiency = profile::efficiency(&ranks, frame.window.elapsed_ns, ideal_ns.filter(|_| is_traced));
    let case = Case {
        trace,
        frame: &frame,
        profiles: &profiles,
        ranks: &ranks,
        efficiency: &efficiency,
        path: path.as_ref(),
        is_linked,
        is_traced,
    };
    let mut findings = causes::findings(store, &case, &charges)?;
    let from_totals = findings.is_empty().then(|| causes::from_totals(&case)).flatten();
    let rests_on_totals = from_totals.is_some();
    findings.extend(from_totals);
    let (calls, call_sites) = profile::call_times(store, trace, &frame, is_whole)?;
    let clocks = store.table::<rows::Clock>()?.into_iter().map(|row| Clock {
        host: row.host,
        offset_ns: row.offset_ns,
        drift_ppm: row.drift_ppm,
        error_ns: row.error_ns,
    });
    let clocks: Vec<Clock> = clocks.collect();
    let run = store.table::<rows::Run>()?.pop().unwrap_or_default();
    let mut analysis = Analysis {
        format: FORMAT,
        run: Run {
            id: run.id,
            command: run.command,
            program: frame.members.first().and_then(|&member| trace.processes[member].command.clone()),
            job: run.job,
            started_utc: run.started_utc,
            clocks_linked: frame.clocks_linked,
            clock_error_ns: clocks.iter().filter_map(|clock| clock.error_ns).max(),
        },
        verdict: String::new(),
        scope: scope.clone(),
        efficiency,
        findings,
        failure: None,
        hang: hang::find(store, trace)?,
        hosts: profile::host_times(&ranks),
        ranks,
        calls,
        call_sites,
        waits: profile::wait_times(trace, &frame, &profiles),
        critical_path: path.map(|path| summarise(trace, &frame, &profiles, &path)),
        iterations: iterations?.flatten(),
        gpu: gpu::times(trace, &frame, cover),
        matching: (matching != Matching::default()).then_some(matching),
        clocks,
        diagnostics: Vec::new(),
        // A finding that rests on totals covers the gaps too.
        window: Window { traced_ns: frame.window.traced_ns.filter(|_| !rests_on_totals), ..frame.window },
    };
    analysis.verdict = verdict(&analysis);
    crate::failure::announce(store, trace, &mut analysis)?;
    Ok(analysis)
}

fn is_well_matched(trace: &Trace, matching: &Matching) -> bool {
    let missed = [
        (matching.unmatched_sends + matching.unmatched_receives, 2 * matching.messages),
        (matching.incomplete_collectives, matching.collectives),
    ];
    // A killed job leaves a few ends open on every rank.
    let open = trace.processes.iter().filter(|process| !process.has_finalize && !process.is_complete).count();
    missed.iter().all(|&(missed, found)| missed as f64 <= MAX_UNMATCHED * found as f64 + open as f64)
}

/// Whether the totals show little time in MPI beyond that of the calls that were kept.
fn is_well_traced(trace: &Trace, frame: &Frame, profiles: &[Profile], is_whole: bool) -> bool {
    let unseen_ns =
        frame.members.iter().filter(|&&member| profile::is_patchy(trace, frame, member)).map(|&member| {
            let process = &trace.processes[member];
            let seen_ns = process.main_lane.map_or(0, |lane| profiles[lane].inside_ns);
            match process.total_mpi_ns {
                Some(total_ns) if is_whole => (total_ns - seen_ns).max(0) as f64,
                Some(_) => process.gaps.within_ns(frame.cover.span) as f64,
                None => 0.0,
            }
        });
    unseen_ns.sum::<f64>() <= MAX_UNMATCHED * frame.window.elapsed_ns as f64 * frame.members.len() as f64
}

fn summarise(trace: &Trace, frame: &Frame, profiles: &[Profile], path: &Path) -> CriticalPath {
    let ranks = frame.members.len().max(1) as f64;
    let mut stretches_ns: Vec<f64> = path.by_activity_ns.iter().map(|&ns| ns as f64).collect();
    for &(activity, sum) in profiles.iter().flat_map(|profile| &profile.activities) {
        stretches_ns[activity.index()] -= sum.ns as f64 / ranks;
    }
    let mut ops_ns = vec![0.0; trace.names.len()];
    for (index, process) in trace.processes.iter().enumerate() {
        for op in &process.device.ops {
            if let Some(ns) = ops_ns.get_mut(op.name as usize) {
                *ns -= frame.cover.within_ns(index, op.span) as f64 / ranks;
            }
        }
    }
    let ops_ns =
        (0..).zip(ops_ns).map(|(name, ns)| ns + path.by_op_ns.get(&name).map_or(0.0, |&ns| ns as f64));
    let imbalance_ns: f64 = stretches_ns.into_iter().chain(ops_ns).map(|ns| ns.max(0.0)).sum();
    CriticalPath {
        length_ns: path.by_process_ns.iter().sum(),
        gpu_ns: path.by_op_ns.values().sum(),
        imbalance_ns: trace
            .lanes
            .iter()
            .any(|lane| lane.tid.is_some())
            .then_some(imbalance_ns.round() as i64),
    }
}

fn verdict(analysis: &Analysis) -> String {
    if let Some(hang) = &analysis.hang {
        return hang.summary.clone();
    }
    let device = analysis.gpu.as_ref().and_then(|gpu| gpu.efficiency.parallel);
    let state = match (analysis.efficiency.parallel, device) {
        (Some(share), _) => format!("Ranks did useful work {} of the time", percent(share)),
        (None, Some(share)) => format!("GPUs computed {} of the time", percent(share)),
        (None, None) if analysis.window.traced_ns.is_some() => {
            "Calls are missing from this part of the run, so there is no efficiency to give".into()
        }
        (None, None) => "No MPI call was seen, so there is no efficiency to give".into(),
    };
    match analysis.findings.first() {
        Some(first) if first.saving_ns > 0 => {
            let whole = match analysis.window.traced_ns {
                Some(traced_ns) => format!("the {} in which calls were recorded", duration(traced_ns)),
                None => duration(analysis.window.elapsed_ns),
            };
            format!(
                "{state}; fixing the first finding would save an estimated {} of {whole}.",
                duration(first.saving_ns)
            )
        }
        _ if !analysis.run.clocks_linked => {
            format!("{state}; nothing links the hosts' clocks, so who waited for whom is unknown.")
        }
        None if !analysis.waits_are_known()
            && analysis.efficiency.parallel.is_some_and(|share| share < 0.8) =>
        {
            format!("{state}; too few calls were recorded or matched to name a cause.")
        }
        None if analysis.efficiency.parallel.is_some() => format!("{state}, and no one cause stands out."),
        _ => format!("{state}."),
    }
}
