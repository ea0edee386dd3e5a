//! Which of a process's threads stands for it.

use super::{Class, Trace};
use crate::spans::{Span, hull};

/// A listener is inside MPI for this share of the time from its first call to its last, while another
/// thread makes calls.
const LISTENING: f64 = 0.99;

/// A thread's calls, but for `MPI_Init` and `MPI_Finalize`.
#[derive(Default)]
struct Calls {
    inside_ns: i64,
    hull: Option<Span>,
    has_init: bool,
}

impl Calls {
    fn of(trace: &Trace, lane: usize) -> Self {
        let mut calls = Self::default();
        for node in trace.lanes[lane].nodes.clone() {
            let (class, span) = (trace.kind(node).class, (trace.start_ns(node), trace.end_ns(node)));
            calls.has_init |= class == Class::Init;
            if !class.is_boundary() {
                calls.inside_ns = calls.inside_ns.saturating_add(span.1 - span.0);
                calls.hull = Some(calls.hull.map_or(span, |known| hull(known, span)));
            }
        }
        calls
    }
}

/// It is the one that spent most time in MPI, of those that do not only listen.
pub(super) fn choose_main(trace: &mut Trace) {
    let mut threads = vec![Vec::new(); trace.processes.len()];
    trace.lanes.iter().enumerate().for_each(|(index, lane)| threads[lane.process].push(index));
    for (process, lanes) in threads.into_iter().enumerate() {
        if lanes.len() < 2 {
            trace.processes[process].main_lane = lanes.first().copied();
            continue;
        }
        let calls = Vec::from_iter(lanes.iter().map(|&lane| Calls::of(trace, lane)));
        let listens = |(&lane, calls): (&usize, &Calls)| {
            let (from_ns, to_ns) = calls.hull.unwrap_or_default();
            let calls_meanwhile = |&other: &usize| {
                other != lane && trace.first_from(other, from_ns) < trace.first_from(other, to_ns)
            };
            !calls.has_init
                && calls.inside_ns as f64 >= LISTENING * (to_ns - from_ns) as f64
                && lanes.iter().any(calls_meanwhile)
        };
        let listeners = Vec::from_iter(lanes.iter().zip(&calls).map(listens));
        if calls.iter().zip(&listeners).any(|(calls, listens)| calls.hull.is_some() && !listens) {
            lanes.iter().zip(listeners).for_each(|(&lane, listens)| trace.lanes[lane].is_listener = listens);
        }
        let working = lanes.iter().zip(&calls).rev().filter(|&(&lane, _)| !trace.lanes[lane].is_listener);
        trace.processes[process].main_lane =
            working.max_by_key(|(_, calls)| calls.inside_ns).map(|(&lane, _)| lane);
    }
}
