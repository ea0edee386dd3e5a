//! Writes the rows that describe the run: its clocks, ranks, processes and doubts.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use schemas::rows::{Clock, MpiWindow, Process, Rank, Run};
use schemas::{Severity, Writer};

use super::Layout;
use super::fit::Line;
use crate::collect::{Note, Source, Span};

/// Returns the host of each process.
pub fn clocks(writer: &mut Writer, layout: &Layout) -> Result<Vec<Option<String>>> {
    let domains = &layout.clocks.domains;
    // Clocks are listed by host, so unnamed hosts need labels as soon as their clocks differ.
    let all_agree = domains.iter().all(|domain| domain.error_ns.is_some() && domain.line == Line::default());
    let mut rows: BTreeMap<Option<String>, Clock> = BTreeMap::new();
    let mut hosts = Vec::new();
    for (process, &domain) in layout.processes.iter().zip(&layout.clocks.of_process) {
        let domain = &domains[domain];
        let label = || (!all_agree).then(|| format!("host of rank {}", domain.rank));
        let host = process.sources.iter().find_map(|&source| layout.sources[source].host.clone());
        let host = host.or_else(|| domain.host.clone()).or_else(label);
        let middle_ns = domain.span.0.map_or(0, |(start_ns, end_ns)| start_ns.midpoint(end_ns));
        let row = rows.entry(host.clone()).or_insert(Clock {
            host: host.clone(),
            offset_ns: domain.error_ns.map(|_| domain.line.offset_at(middle_ns)),
            drift_ppm: domain.error_ns.map(|_| domain.line.drift * 1e6),
            error_ns: domain.error_ns,
        });
        row.error_ns = row.error_ns.zip(domain.error_ns).map(|(a, b)| a.max(b));
        hosts.push(host);
    }
    for row in rows.values() {
        writer.add(row)?;
    }
    let unlinked = layout
        .processes
        .iter()
        .zip(&layout.clocks.of_process)
        .filter(|(_, domain)| domains[**domain].error_ns.is_none());
    let unlinked = job::Ranks::from_iter(unlinked.map(|(process, _)| process.rank as u32));
    let count = i64::from(unlinked.count_below(u32::MAX));
    if count > 0 {
        let message = format!(
            "no shared collective links the clock of rank {unlinked} to that of rank {}, so their times cannot be \
             compared; if all ran on one host, import with --same-clock",
            domains[0].rank
        );
        writer.diagnose(Severity::Warning, "clock_unaligned", None, Some(count), &message)?;
    }
    if let Some(error_ns) = domains.iter().skip(1).filter_map(|domain| domain.error_ns).max() {
        let message = format!(
            "the clocks were aligned from shared operations, to within {:.1} µs",
            error_ns as f64 / 1e3
        );
        writer.diagnose(Severity::Info, "clock_aligned", None, None, &message)?;
    }
    Ok(hosts)
}

/// Returns the number of ranks.
pub fn run(writer: &mut Writer, layout: &Layout, hosts: &[Option<String>], formats: &str) -> Result<usize> {
    let mut ranks: BTreeMap<i64, (Rank, Span)> = BTreeMap::new();
    let uses_mpi = layout.sources.iter().any(|source| source.uses_mpi);
    for (index, (process, host)) in layout.processes.iter().zip(hosts).enumerate() {
        let id = *layout.timelines[index].first().unwrap_or(&process.sources[0]);
        let (source, span, rank) = (&layout.sources[id], layout.span(index), process.rank);
        let (start_ns, end_ns) = span.0.unzip();
        let (world, command) = (uses_mpi.then_some(0), source.command.clone());
        let process = writer.add(&Process {
            world,
            rank,
            host: host.clone(),
            pid: source.pid,
            command,
            start_ns,
            end_ns,
        })?;
        if source.uses_mpi {
            let [start_ns, end_ns] =
                [source.init_end_ns, source.finalize_start_ns].map(|time_ns| Some(layout.time(id, time_ns?)));
            writer.add(&MpiWindow { process, start_ns, end_ns })?;
        }
        let row =
            Rank { rank, host: host.clone(), exit_code: source.exit_code, complete: true, ..Rank::default() };
        let (_, whole) = ranks.entry(rank).or_insert((row, span));
        *whole = whole.join(span);
    }
    for (row, span) in ranks.values() {
        let (start_ns, end_ns) = span.0.unzip();
        writer.add(&Rank { start_ns, end_ns, ..row.clone() })?;
    }
    let size = layout.sources.iter().filter_map(|source| source.world_size).max().unwrap_or(0);
    if size > ranks.len() as i64 {
        let message =
            format!("only {} of the job's {size} ranks were imported; give the files of all", ranks.len());
        writer.diagnose(
            Severity::Warning,
            "ranks_missing",
            None,
            Some(size - ranks.len() as i64),
            &message,
        )?;
    }
    let first = |field: fn(&Source) -> &Option<String>| {
        layout.sources.iter().find_map(|source| field(source).clone())
    };
    let started_ns = layout.sources[layout.processes[0].sources[0]]
        .epoch_ns
        .and_then(|epoch_ns| epoch_ns.checked_add(layout.origin_ns));
    let started = started_ns
        .and_then(|time_ns| u64::try_from(time_ns).ok())
        .map(|time_ns| UNIX_EPOCH + Duration::from_nanos(time_ns));
    writer.add(&Run {
        id: job::uuid()?,
        started_utc: started.map(|time| humantime::format_rfc3339_micros(time).to_string()),
        command: first(|source| &source.command),
        job: first(|source| &source.job),
        source: formats.to_owned(),
    })?;
    Ok(ranks.len())
}

pub fn notes(writer: &mut Writer, notes: &BTreeMap<Note, BTreeMap<String, u64>>) -> Result<()> {
    const LISTED: usize = 2;
    for (note, subjects) in notes {
        let (severity, code, what) = match note {
            Note::UnknownFile => (Severity::Info, "files_skipped", "files in no known format were left out"),
            Note::RepeatedFile => {
                (Severity::Info, "files_repeated", "files that repeat another's events were left out")
            }
            Note::SkippedRecords => {
                (Severity::Info, "records_skipped", "records that a run has no place for were left out")
            }
            Note::RoundedTimes => (
                Severity::Warning,
                "times_rounded",
                "times were saved with too few digits, as a spreadsheet saves them, so durations are wrong; use the profiler's own file",
            ),
            Note::ReversedTimes => (
                Severity::Warning,
                "times_reversed",
                "events that end before they start were given no length",
            ),
            Note::UnbalancedRegions => {
                (Severity::Info, "regions_unbalanced", "regions lack their start or their end")
            }
            Note::UnclosedTrace => (
                Severity::Warning,
                "trace_unclosed",
                "traces have no closing bracket, so their last events may be missing",
            ),
        };
        let counted = |(subject, count): (&String, &u64)| {
            if *count > 1 { format!("{subject} ({count})") } else { subject.clone() }
        };
        let listed = Vec::from_iter(subjects.iter().take(LISTED).map(counted)).join(", ");
        let message = format!("{what}: {listed}{}", if subjects.len() > LISTED { " and more" } else { "" });
        writer.diagnose(severity, code, None, Some(subjects.values().sum::<u64>() as i64), &message)?;
    }
    Ok(())
}
