use crate::process::{Blobs, Timeline};
use crate::{Output, Process};
use aggregator::journal::Agent;
use anyhow::Result;
use schemas::rows;

pub fn add_process<'a>(
    agent: &'a Agent,
    timeline: Timeline<'a>,
    blobs: Blobs,
    out: &mut Output,
) -> Result<Process<'a>> {
    let (rank, host, end_ns) =
        (agent.facts.rank.unwrap_or(0).into(), &agent.facts.host, timeline.time_ns(agent.last_seen_ns));
    let id = out.writer.add(&rows::Process { rank, host: Some(host.clone()), ..Default::default() })?;
    Ok(Process {
        id,
        rank,
        world: None,
        host,
        end_ns,
        is_complete: crate::task::is_complete(agent),
        timeline,
        blobs,
    })
}
