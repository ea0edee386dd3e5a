//! Cycle counts into `CLOCK_BOOTTIME`.
//!
//! A count is always placed between two moments at which both clocks were read, never beyond the
//! last. So the result keeps its order and follows whatever NTP does to the rate.

use crate::clock::{CYCLES, boot_ns, cycles};

const MOST_ANCHORS: usize = 4096;
const ANCHOR_INTERVAL_NS: u64 = 100_000_000;

#[derive(Clone, Copy, Default)]
struct Anchor {
    cycles: u64,
    ns: u64,
}

#[derive(Clone, Copy, Default)]
struct Segment {
    from: Anchor,
    cycles: u64,
    /// Nanoseconds per cycle, times 2^48.
    rate: u64,
}

impl Segment {
    fn between(from: Anchor, to: Anchor) -> Segment {
        let cycles = to.cycles - from.cycles;
        Segment {
            from,
            cycles,
            rate: ((u128::from(to.ns - from.ns) << 48) / u128::from(cycles.max(1))) as u64,
        }
    }

    #[inline(always)]
    fn scale(&self, cycles: u64) -> u64 {
        ((u128::from(cycles) * u128::from(self.rate)) >> 48) as u64
    }
}

pub(super) struct Timescale {
    /// Empty if the probe stamps nanoseconds.
    anchors: Vec<Anchor>,
    /// The segment last used, which the next count nearly always falls in.
    current: Segment,
}

impl Timescale {
    pub fn new(uses_cycles: bool) -> Timescale {
        Timescale { anchors: Vec::from_iter(uses_cycles.then(read_both)), current: Segment::default() }
    }

    /// Keeps the segments short while nothing is converted.
    pub fn keep_up(&mut self, now_ns: u64) {
        if self.anchors.last().is_some_and(|last| now_ns.saturating_sub(last.ns) > ANCHOR_INTERVAL_NS) {
            self.add_anchor();
        }
    }

    #[inline(always)]
    pub fn time_ns(&mut self, time: u64) -> u64 {
        if time & CYCLES == 0 {
            return time;
        }
        let offset = time.wrapping_sub(self.current.from.cycles);
        if offset < self.current.cycles {
            self.current.from.ns + self.current.scale(offset)
        } else {
            self.seek(time)
        }
    }

    /// A sum of differences of the probe's stamps, at the mean rate.
    pub fn duration_ns(&self, duration: u64) -> u64 {
        match self.anchors[..] {
            [] => duration,
            [first] => Segment::between(first, read_after(first)).scale(duration),
            [first, .., last] => Segment::between(first, last).scale(duration),
        }
    }

    #[cold]
    fn seek(&mut self, time: u64) -> u64 {
        if self.anchors.last().is_some_and(|last| time >= last.cycles) {
            self.add_anchor();
        }
        let next = self.anchors.partition_point(|anchor| anchor.cycles <= time);
        match (self.anchors[..next].last(), self.anchors.get(next)) {
            (Some(&from), Some(&to)) => {
                self.current = Segment::between(from, to);
                from.ns + self.current.scale(time - from.cycles)
            }
            (Some(edge), None) | (None, Some(edge)) => edge.ns,
            (None, None) => 0,
        }
    }

    fn add_anchor(&mut self) {
        if self.anchors.len() == MOST_ANCHORS {
            // Only a very long call still begins among the old ones.
            let mut index = 0;
            self.anchors.retain(|_| {
                index += 1;
                index % 2 == 1 || index > MOST_ANCHORS / 2
            });
        }
        self.anchors.extend(self.anchors.last().copied().map(read_after));
    }
}

fn read_after(last: Anchor) -> Anchor {
    let now = read_both();
    Anchor { cycles: now.cycles.max(last.cycles + 1), ns: now.ns.max(last.ns) }
}

/// The tightest of a few tries, since any one may be interrupted.
fn read_both() -> Anchor {
    let tries = [(); 4].map(|()| {
        let (before, ns, after) = (cycles(), boot_ns(), cycles());
        let width = after.saturating_sub(before);
        (width, Anchor { cycles: before + width / 2, ns })
    });
    tries.into_iter().min_by_key(|(width, _)| *width).unwrap_or_default().1
}
