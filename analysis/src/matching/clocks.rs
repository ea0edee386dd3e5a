//! Checks the clock model against the rule that nothing is received before it is sent.
//!
//! The quickest message from host A to host B bounds how far B's clock may be moved back against
//! A's. Those bounds are difference constraints, and relaxing them gives the least forward shift
//! of each host that satisfies all. Drift can make them contradict each other; they are then all
//! loosened by the same amount until they do not.

use crate::trace::Trace;
use rustc_hash::FxHashMap;

/// A chain of corrections longer than this is taken for a contradiction.
const MAX_ROUNDS: usize = 200;

#[derive(Default)]
pub(super) struct Latencies {
    /// By the sender's clock and the receiver's.
    least_ns: FxHashMap<(u32, u32), i64>,
    pub violations: i64,
    pub worst_ns: i64,
}

impl Latencies {
    #[inline]
    pub fn observe(&mut self, from: usize, to: usize, latency_ns: i64) {
        self.violations += i64::from(latency_ns < 0);
        self.worst_ns = self.worst_ns.max(-latency_ns);
        if from != to {
            let least_ns = self.least_ns.entry((from as u32, to as u32)).or_insert(latency_ns);
            *least_ns = latency_ns.min(*least_ns);
        }
    }

    /// What to add to each clock, if that helps.
    pub fn corrections_ns(&self, trace: &Trace) -> Option<Vec<i64>> {
        let worst_ns = -self.least_ns.values().min().filter(|&&least_ns| least_ns < 0)?;
        let clocks = trace.processes.iter().map(|process| process.clock + 1).max()?;
        let mut bounds: Vec<_> = self.least_ns.iter().map(|(&pair, &least_ns)| (pair, least_ns)).collect();
        bounds.sort_unstable();
        let slacks_ns = [0, worst_ns / 64, worst_ns / 16, worst_ns / 4, worst_ns / 2];
        slacks_ns.into_iter().find_map(|slack_ns| relax(&bounds, clocks, slack_ns))
    }
}

fn relax(bounds: &[((u32, u32), i64)], clocks: usize, slack_ns: i64) -> Option<Vec<i64>> {
    let mut shifts_ns = vec![0i64; clocks];
    for _ in 0..=clocks.min(MAX_ROUNDS) {
        let mut is_settled = true;
        for &((from, to), least_ns) in bounds {
            let needed_ns = shifts_ns[from as usize].saturating_sub(least_ns + slack_ns);
            if shifts_ns[to as usize] < needed_ns {
                (shifts_ns[to as usize], is_settled) = (needed_ns, false);
            }
        }
        if is_settled {
            return Some(shifts_ns);
        }
    }
    None
}
