//! Fills the derived tables of a store that is being built.

use crate::spans::Cover;
use crate::trace::{GPU_WAIT, State, Trace};
use crate::units::{counted, duration};
use crate::{Analysis, Matching, REVISION, Scope, matching, study};
use anyhow::Result;
use schemas::{Severity, Store, Writer, rows};
use std::collections::BTreeMap;

/// From here on the trace takes over a gigabyte.
const MANY_NODES: usize = 45_000_000;

/// Adds messages, collectives, waits, GPU time, the critical path, and the whole run's analysis.
pub fn derive(writer: &mut Writer) -> Result<()> {
    let store = writer.reader()?;
    let scope = Scope::default();
    let cover = Cover::load(&store, &scope)?;
    let mut trace = Trace::load(&store, &cover)?;
    if trace.node_count() > MANY_NODES {
        store.cache_less();
    }
    let matching = matching::link(&store, &mut trace, Some(writer))?;
    add_waits(&trace, writer)?;
    let analysis = study::study(&store, &trace, matching, &scope, &cover, Some(writer))?;
    for times in analysis.gpu.iter().flat_map(|gpu| &gpu.ranks) {
        writer.add(&rows::GpuTime {
            rank: times.rank.into(),
            compute_ns: times.compute_ns,
            comm_ns: times.comm_ns,
            exposed_comm_ns: times.exposed_comm_ns,
            exposed_copy_ns: times.exposed_copy_ns,
            idle_ns: times.idle_ns,
        })?;
    }
    let shifted = trace.processes.iter().filter(|process| process.shift_ns != 0);
    let shifted: BTreeMap<_, _> = shifted.map(|process| (process.host.clone(), process.shift_ns)).collect();
    for (host, shift_ns) in shifted {
        writer.add(&rows::ClockCorrection { host, shift_ns })?;
    }
    diagnose(&store, &analysis, &matching, writer)?;
    writer.add(&rows::SavedAnalysis { revision: REVISION, json: serde_json::to_string(&analysis)? }).map(drop)
}

fn add_waits(trace: &Trace, writer: &mut Writer) -> Result<()> {
    let kinds = State::ALL.iter().map(|state| writer.name(state.name())).collect::<Result<Vec<_>>>()?;
    for (call, node) in trace.ids.iter() {
        if let Some(partner) = trace.waited_for(node) {
            let (kind, wait_ns) = (kinds[trace.state(node) as usize], trace.wait_ns(node));
            writer.add(&rows::Wait { call, kind, wait_ns, late_call: trace.ids.id(partner) })?;
        }
    }
    let op_of = |node: u32| {
        let lane = &trace.lanes[trace.lane_of(node)];
        let device = &trace.processes[lane.process].device;
        (lane.process as i64, device.ops[device.lane_ops[(node - lane.nodes.start) as usize]].id)
    };
    let gpu_wait = writer.name(GPU_WAIT)?;
    for (process, described) in (0..).zip(&trace.processes) {
        for wait in &described.device.waits {
            writer.add(&rows::GpuWait {
                process,
                kind: gpu_wait,
                start_ns: wait.span.0 - described.shift_ns,
                wait_ns: wait.span.1 - wait.span.0,
                api_call: Some(wait.api_call),
                gpu_op: None,
                late_process: process,
                late_gpu_op: described.device.ops[wait.op].id,
            })?;
        }
        for node in described.gpu_lane.into_iter().flat_map(|lane| trace.lanes[lane].nodes.clone()) {
            let Some((late_process, late_gpu_op)) = trace.waited_for(node).map(op_of) else { continue };
            writer.add(&rows::GpuWait {
                process,
                kind: kinds[trace.state(node) as usize],
                start_ns: trace.start_ns(node) - described.shift_ns,
                wait_ns: trace.wait_ns(node),
                api_call: None,
                gpu_op: Some(op_of(node).1),
                late_process,
                late_gpu_op,
            })?;
        }
    }
    Ok(())
}

fn diagnose(store: &Store, analysis: &Analysis, matching: &Matching, writer: &mut Writer) -> Result<()> {
    let known: Vec<String> = store.all("SELECT DISTINCT code FROM raw.diagnostics", &[])?;
    let mut say = |severity, code: &str, count: i64, message: String| match count {
        0 => Ok(()),
        _ if known.iter().any(|known| known == code) => Ok(()),
        _ => writer.diagnose(severity, code, None, Some(count), &message),
    };
    let (sends, receives) = (matching.unmatched_sends, matching.unmatched_receives);
    let message = format!(
        "{} and {} have no certain partner; any waiting in them counts as transfer",
        counted(sends, "send"),
        counted(receives, "receive")
    );
    say(Severity::Warning, "messages_unmatched", sends + receives, message)?;
    let count = matching.incomplete_collectives;
    let message = format!(
        "{} could not be found on every member; any waiting in them counts as transfer",
        counted(count, "collective")
    );
    say(Severity::Warning, "collectives_incomplete", count, message)?;
    let message = format!(
        "{} seemed to arrive before being sent, by up to {}; {} still do once the clocks are tightened",
        counted(matching.clock_violations, "message"),
        duration(matching.worst_violation_ns),
        matching.remaining_violations
    );
    let severity = if matching.remaining_violations > 0 { Severity::Warning } else { Severity::Info };
    say(severity, "clock_violations", matching.clock_violations, message)?;
    let message = "nothing links the clocks of some hosts, so the report does not say who waited for whom \
                   between them";
    let is_said = known.iter().any(|code| code == "clock_unaligned" || code == "clocks_unlinked");
    say(
        Severity::Warning,
        "clocks_unlinked",
        (!analysis.run.clocks_linked && !is_said).into(),
        message.into(),
    )?;
    let sql = "SELECT p.rank FROM raw.mpi_calls c JOIN raw.processes p ON p.rowid = c.process
               WHERE c.between_ns > 0 GROUP BY 1 HAVING sum(c.between_ns) > ? ORDER BY 1";
    let polling: Vec<i64> = store.all(sql, &[(analysis.window.elapsed_ns / 4).into()])?;
    // Counters that were imported with no timeline distort nothing.
    let sql = "SELECT count(*) FROM (SELECT DISTINCT process, dispatch FROM raw.counters)";
    let measured = if analysis.gpu.is_some() { store.one(sql, &[])? } else { 0 };
    let message = "counters were collected, which serialises kernels: overlap, waits and efficiency are not \
                   those of a run without counters";
    say(Severity::Warning, "counters_serialise_kernels", measured, message.into())?;
    let message = "much of the time lies between fruitless polls, and counts as useful work; if the rank only \
                   sleeps or spins there, that time is really waiting";
    polling.iter().try_for_each(|&rank| {
        writer.diagnose(Severity::Info, "time_between_polls", Some(rank), None, message)
    })
}
