//! Finds the other end of every message and the other members of every collective.

mod clocks;
mod collectives;
mod gpu_messages;
mod messages;
mod pending;
mod polls;

use crate::Matching;
use crate::trace::Trace;
use anyhow::Result;
use clocks::Latencies;
use schemas::{Store, Writer};

/// Links the trace's nodes, and adds the rows of `messages` and `collectives` if there is a writer.
pub(crate) fn link(store: &Store, trace: &mut Trace, mut writer: Option<&mut Writer>) -> Result<Matching> {
    let mut counts = Matching::default();
    let mut latencies = Latencies::default();
    messages::link(store, trace, &mut counts, &mut latencies, writer.as_deref_mut())?;
    (counts.clock_violations, counts.worst_violation_ns) = (latencies.violations, latencies.worst_ns);
    if let Some(shifts_ns) = latencies.corrections_ns(trace) {
        trace.shift_hosts(&shifts_ns);
        latencies = Latencies::default();
        messages::link(store, trace, &mut Matching::default(), &mut latencies, None)?;
    }
    counts.remaining_violations = latencies.violations;
    gpu_messages::link(store, trace, &mut counts)?;
    collectives::link(store, trace, &mut counts, writer)?;
    polls::link(trace);
    Ok(counts)
}
