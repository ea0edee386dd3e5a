//! What every process tells of itself: who it is, its doubts, and when it recorded nothing.

use aggregator::journal::Agent;
use anyhow::Result;
use ring::core::{self, Diagnostic, Gap, Module, Pause, Totals};
use schemas::rows::{self, World};
use schemas::{Severity, Writer};

use crate::process::{Blobs, Mapping, Timeline};
use crate::{Output, Process, Symbols};

pub fn add_process<'a>(
    agent: &'a Agent,
    timeline: Timeline<'a>,
    blobs: Blobs,
    out: &mut Output,
) -> Result<Process<'a>> {
    let facts =
        blobs.get(&(core::BLOB_PROCESS, 0)).map(|bytes| core::Process::decode(bytes)).unwrap_or_default();
    let task_end_ns = agent.exit.map_or(agent.last_seen_ns, |exit| exit.end_ns);
    let mut process = Process {
        id: out.writer.next_id::<rows::Process>(),
        rank: facts.world_rank.or(facts.environment_rank).or(agent.facts.rank).unwrap_or(0).into(),
        world: facts.world.map(|key| out.writer.intern(&World { key: key as i64 })).transpose()?,
        host: &agent.facts.host,
        end_ns: timeline.time_ns(facts.end_ns.unwrap_or(task_end_ns)),
        is_complete: crate::task::is_complete(agent),
        timeline,
        blobs,
        mappings: Vec::new(),
        facts,
    };
    process.mappings = mappings(&process, &mut out.symbols);
    out.writer.add(&rows::Process {
        world: process.world,
        rank: process.rank,
        host: Some(process.host.into()),
        pid: process.facts.pid.map(Into::into),
        command: process.facts.command.clone(),
        start_ns: process.facts.start_ns.map(|start_ns| timeline.time_ns(start_ns)),
        end_ns: Some(process.end_ns),
    })?;
    add_diagnostics(&process, out.writer)?;

    let pauses =
        process.blobs(core::BLOB_PAUSE).map(|(start_ns, bytes)| (start_ns, Pause::decode(bytes).end_ns));
    for (start_ns, end_ns) in pauses.chain(agent.holes.iter().map(|hole| (hole.start_ns, Some(hole.end_ns))))
    {
        let (start_ns, end_ns) = (process.time_ns(start_ns), end_ns.map(|end_ns| process.time_ns(end_ns)));
        out.writer.add(&rows::Gap { process: process.id, tid: None, start_ns, end_ns, events: None })?;
    }
    Ok(process)
}

pub fn add_gap(process: &Process, tid: i64, gap: Gap, writer: &mut Writer) -> Result<()> {
    let (start_ns, end_ns) = (process.time_ns(gap.start_ns), Some(process.time_ns(gap.end_ns)));
    let events = Some(gap.events as i64);
    writer.add(&rows::Gap { process: process.id, tid: Some(tid), start_ns, end_ns, events }).map(drop)
}

fn mappings(process: &Process, symbols: &mut Symbols) -> Vec<Mapping> {
    let mapping = |(start, bytes)| {
        let Module { path, build_id, end, bias, .. } = Module::decode(bytes);
        let hex = build_id.unwrap_or_default();
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let build_id: Vec<u8> = (0..).step_by(2).map_while(byte).collect();
        Some(Mapping { start, end: end?, bias: bias?, file: symbols.file(&path?, &build_id) })
    };
    process.blobs(core::BLOB_MODULE).filter_map(mapping).collect()
}

fn add_diagnostics(process: &Process, writer: &mut Writer) -> Result<()> {
    let rank = Some(process.rank);
    for (_, bytes) in process.blobs(core::BLOB_DIAGNOSTIC) {
        let Diagnostic { severity, code, count, message } = Diagnostic::decode(bytes);
        let severity = match severity.as_deref() {
            Some("info") => Severity::Info,
            Some("error") => Severity::Error,
            _ => Severity::Warning,
        };
        let (code, message) = (code.unwrap_or_default(), message.unwrap_or_default());
        writer.diagnose(severity, &code, rank, count.map(|count| count as i64), &message)?;
    }
    let dropped = process.blob(core::BLOB_TOTALS, 0).map_or(0, |bytes| Totals::decode(bytes).dropped);
    if dropped > 0 {
        let message = "Events came faster than the agent could take them, and were dropped. Totals are exact. \
                       Raise --buffer, or use --lossless.";
        writer.diagnose(Severity::Warning, "events_dropped", rank, Some(dropped as i64), message)?;
    }
    Ok(())
}
