//! A probe, or a loop of polls, waits for whatever the call that ends it depended on.

use crate::trace::{Class, State, Trace};

/// A poll that found something belongs to the same loop as a later one only within this time.
const SAME_LOOP_NS: i64 = 1_000_000;
/// How many calls may lie between a probe and the receive of what it found.
const MAX_CALLS_BETWEEN: usize = 16;

pub(super) fn link(trace: &mut Trace) {
    if !trace.kinds.classes.iter().any(|class| matches!(class, Class::Probe | Class::Poll)) {
        return;
    }
    for lane in 0..trace.lanes.len() {
        let nodes = trace.lanes[lane].nodes.clone();
        for node in nodes.clone().rev().skip(1) {
            let ending = match trace.kind(node).class {
                Class::Probe => receive_after(trace, node, nodes.end),
                Class::Poll => is_in_loop(trace, node).then_some(node + 1),
                _ => None,
            };
            if let Some((ending, partner)) = ending.and_then(|ending| Some((ending, trace.partner(ending)?)))
            {
                trace.depend(node, partner, trace.state(ending));
            }
        }
    }
}

/// The receive of a message that was sent during a probe.
fn receive_after(trace: &Trace, probe: u32, end: u32) -> Option<u32> {
    let during = trace.start_ns(probe)..=trace.end_ns(probe);
    (probe + 1..end).take(MAX_CALLS_BETWEEN).find(|&node| {
        trace.state(node) == State::LateSender
            && trace.partner(node).is_some_and(|send| during.contains(&trace.start_ns(send)))
    })
}

/// Whether the next call can be what a poll was looking for. A blocking collective cannot.
fn is_in_loop(trace: &Trace, poll: u32) -> bool {
    matches!(trace.kind(poll + 1).class, Class::Poll | Class::Probe | Class::Other)
        && (trace.partner(poll).is_none() || trace.start_ns(poll + 1) - trace.end_ns(poll) < SAME_LOOP_NS)
}
