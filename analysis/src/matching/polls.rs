//! A probe, or a loop of polls, waits for whatever the call that ends it depended on.

use crate::trace::{Class, Trace};

/// A poll that found something belongs to the same loop as a later one only within this time.
const SAME_LOOP_NS: i64 = 1_000_000;

pub(super) fn link(trace: &mut Trace) {
    if !trace.kinds.classes.iter().any(|class| matches!(class, Class::Probe | Class::Poll)) {
        return;
    }
    for lane in 0..trace.lanes.len() {
        let nodes = trace.lanes[lane].nodes.clone();
        for next in (nodes.start + 1..nodes.end).rev() {
            let node = next - 1;
            let pause_ns = || trace.start_ns(next) - trace.end_ns(node);
            let leads_to_next = match trace.kind(node).class {
                Class::Probe => pause_ns() < trace.end_ns(node) - trace.start_ns(node),
                Class::Poll => trace.partner(node).is_none() || pause_ns() < SAME_LOOP_NS,
                _ => continue,
            };
            if let Some(partner) = trace.partner(next).filter(|_| leads_to_next) {
                trace.depend(node, partner, trace.state(next));
            }
        }
    }
}
