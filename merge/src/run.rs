//! What the store says of the launch as a whole.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, UNIX_EPOCH};

use aggregator::clock::Basis;
use aggregator::journal::{Agent, Journal};
use anyhow::Result;
use job::{Manifest, Ranks};
use schemas::rows::{Clock, Rank, Run};
use schemas::{Severity, Writer};

use crate::Part;

pub fn describe(manifest: &Manifest, journal: &Journal, part: Part, writer: &mut Writer) -> Result<()> {
    if part.index == 0 {
        writer.add(&run_row(manifest, journal))?;
    }
    add_clocks(journal, writer)?;
    if journal.damaged_bytes > 0 {
        let message = "Part of the journal was cut off or damaged, as when a job is killed or a disk fills.";
        writer.diagnose(
            Severity::Warning,
            "journal_damaged",
            None,
            Some(journal.damaged_bytes as i64),
            message,
        )?;
    }
    if journal.orphan_events > 0 {
        let message = "Events were left out because the record of which rank made them was lost.";
        writer.diagnose(Severity::Error, "events_lost", None, Some(journal.orphan_events as i64), message)?;
    }
    Ok(())
}

/// An aggregator that a user started can be given a second launch, which has the same ranks again.
pub fn keep_first_launch(journal: &mut Journal, writer: &mut Writer) -> Result<()> {
    let launch = |agent: &Agent| agent.facts.labels.get(aggregator::LAUNCH_LABEL).cloned();
    let Some(first) = journal.agents.iter().min_by_key(|agent| agent.facts.start_utc_ns).and_then(launch)
    else {
        return Ok(());
    };
    let (own, others): (Vec<_>, Vec<_>) =
        journal.agents.iter().partition(|agent| launch(agent).as_ref() == Some(&first));
    let ranks: HashSet<_> = own.iter().map(|agent| agent.facts.rank).collect();
    let repeating = others.into_iter().filter(|agent| ranks.contains(&agent.facts.rank));
    let later: BTreeSet<String> = repeating.filter_map(launch).collect();
    journal.agents.retain(|agent| launch(agent).is_none_or(|name| !later.contains(&name)));
    later.iter().try_for_each(|name| {
        let message = format!(
            "The launch {name} recorded to this aggregator too, and is left out. Start an aggregator for each launch."
        );
        writer.diagnose(Severity::Error, "launch_left_out", None, None, &message)
    })
}

fn run_row(manifest: &Manifest, journal: &Journal) -> Run {
    let first = journal.agents.first();
    let started_ns = first.map_or(manifest.started_unix_ns, |_| journal.clocks.launch_utc_ns);
    let started = UNIX_EPOCH + Duration::from_nanos(started_ns.max(0) as u64);
    let command = Some(&manifest.command).filter(|words| !words.is_empty());
    Run {
        id: manifest.id.clone(),
        started_utc: Some(humantime::format_rfc3339_micros(started).to_string()),
        command: command.or(first.map(|agent| &agent.facts.command)).map(shell_words::join),
        job: manifest.job.clone().or_else(|| first?.facts.labels.get("job").cloned()),
        source: "record".into(),
    }
}

fn add_clocks(journal: &Journal, writer: &mut Writer) -> Result<()> {
    let mut seen = BTreeSet::new();
    let mut unmeasured = Vec::new();
    for agent in &journal.agents {
        let (host, model) = (&agent.facts.host, journal.clock(agent));
        if !seen.insert((host, &agent.facts.clock_domain)) {
            continue;
        }
        let (offset_ns, drift_ppm) = (Some(model.offset_ns), Some(model.drift_ppm));
        writer.add(&Clock { host: Some(host.clone()), offset_ns, drift_ppm, error_ns: model.error_ns })?;
        unmeasured.extend((model.basis == Basis::WallClock).then_some(host));
    }
    if unmeasured.is_empty() {
        return Ok(());
    }
    let message = format!(
        "No clock probe of {} reached the aggregator, so times there are placed by the wall clock and cannot \
         be compared with other hosts'. `rocprof-dist doctor` under the same launcher checks the network.",
        job::hostlist::compress(&unmeasured)
    );
    writer.diagnose(Severity::Warning, "clock_unaligned", None, Some(unmeasured.len() as i64), &message)
}

/// Gives a row to each rank that should have been recorded and was never heard of.
pub fn note_missing_ranks(manifest: &Manifest, writer: &mut Writer) -> Result<()> {
    let heard: Vec<i64> = writer.store()?.all("SELECT rank FROM raw.ranks", &[])?;
    let heard: HashSet<i64> = heard.into_iter().collect();
    let chosen = manifest.recorded_ranks.as_deref().and_then(|ranks| ranks.parse::<Ranks>().ok());
    let expected =
        (0..manifest.ranks.unwrap_or(0)).filter(|&rank| chosen.as_ref().is_none_or(|set| set.contains(rank)));
    for rank in expected.map(i64::from).filter(|rank| !heard.contains(rank)) {
        writer.add(&Rank { rank, ..Rank::default() })?;
        let message =
            "Nothing arrived from this rank: it never started, or was killed before it could report.";
        writer.diagnose(Severity::Error, "rank_missing", Some(rank), None, message)?;
    }
    if let Some(ranks) = &manifest.recorded_ranks {
        let message =
            format!("Only ranks {ranks} were recorded (--ranks); the figures leave out the others.");
        writer.diagnose(Severity::Info, "ranks_selected", None, None, &message)?;
    }
    if let Some(options) = &manifest.thinned_by {
        let message = format!(
            "Events were left out on request ({options}). Efficiency and each function's time cover the whole \
             run; waits, call sites and their costs cover only the events that were kept."
        );
        writer.diagnose(Severity::Info, "events_selected", None, None, &message)?;
    }
    if writer.next_id::<Rank>() == 0 {
        writer.diagnose(Severity::Error, "rank_missing", None, None, "Nothing arrived from any rank.")?;
    }
    Ok(())
}
