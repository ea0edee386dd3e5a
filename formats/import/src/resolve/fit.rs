//! Fits one clock to another from the operations that both saw.
//!
//! No side of a collective ends before every side has started it. So each one bounds the offset:
//!
//! ```text
//! reference   |--------------|            offset >= our start - their end
//! ours               |--------|           offset <= our end - their start
//! ```
//!
//! The sides end almost together, so the estimate is the median difference of the ends. The stated
//! error is the distance from it to the farther bound.

use crate::collect::Anchor;

/// Over less than this, drift is too small to measure.
const MIN_DRIFT_SPAN_NS: i64 = 500_000_000;
/// Quartz is ten times better than this: a steeper slope is noise.
const MAX_DRIFT: f64 = 1e-3;
/// Ends that differ by no more than this are no sign of another clock.
const SAME_CLOCK_NS: i64 = 3_000;

/// A clock minus the reference, as a line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Line {
    pub at_ns: i64,
    pub offset_ns: i64,
    pub drift: f64,
}

impl Line {
    pub fn offset_at(&self, time_ns: i64) -> i64 {
        self.offset_ns.saturating_add((time_ns.saturating_sub(self.at_ns) as f64 * self.drift) as i64)
    }

    pub fn align(&self, time_ns: i64) -> i64 {
        time_ns.saturating_sub(self.offset_at(time_ns))
    }
}

/// What one shared operation says of the offset.
#[derive(Clone, Copy)]
pub struct Clue {
    time_ns: i64,
    low_ns: Option<i64>,
    high_ns: Option<i64>,
    ends_ns: Option<i64>,
}

impl Clue {
    pub fn new(ours: Anchor, reference: Anchor) -> Self {
        let minus = |a: Option<i64>, b: Option<i64>| a?.checked_sub(b?);
        Self {
            time_ns: ours.end_ns.or(ours.start_ns).unwrap_or(0),
            low_ns: minus(ours.start_ns, reference.end_ns),
            high_ns: minus(ours.end_ns, reference.start_ns),
            ends_ns: minus(ours.end_ns, reference.end_ns).filter(|_| ours.start_ns.is_some()),
        }
    }
}

fn median(values: impl Iterator<Item = i64>) -> Option<i64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}

/// Clues, less a line.
struct Residuals<'a>(&'a [Clue], Line);

impl Residuals<'_> {
    fn of(&self, value: impl Fn(&Clue) -> Option<i64>) -> impl Iterator<Item = i64> {
        self.0
            .iter()
            .filter_map(move |clue| Some(value(clue)?.saturating_sub(self.1.offset_at(clue.time_ns))))
    }

    fn bounds(&self) -> Option<(i64, i64)> {
        self.of(|clue| clue.low_ns).max().zip(self.of(|clue| clue.high_ns).min())
    }

    fn allows_zero(&self) -> bool {
        self.bounds().is_some_and(|(low, high)| low <= 0 && 0 <= high)
    }

    fn estimate(&self) -> Option<i64> {
        let (low, high) = self.bounds()?;
        let ends = median(self.of(|clue| clue.ends_ns));
        Some(match ends {
            Some(ends) if low <= high => ends.clamp(low, high),
            Some(ends) => ends,
            None => low.midpoint(high),
        })
    }

    fn error_ns(&self) -> Option<i64> {
        self.bounds().map(|(low, high)| low.saturating_abs().max(high.saturating_abs()))
    }
}

/// The line and its error; `None` if the clues do not bound the offset on both sides. A clock is left
/// as it is where the clues allow, and either agree or the tool `synchronised` it.
pub fn fit(clues: &mut [Clue], synchronised: bool) -> Option<(Line, i64)> {
    clues.sort_by_key(|clue| clue.time_ns);
    let (first, last) = (clues.first()?.time_ns, clues.last()?.time_ns);
    let halves = clues.split_at(clues.len() / 2);
    let is_long = last.saturating_sub(first) >= MIN_DRIFT_SPAN_NS && clues.len() >= 8;
    let unchanged = Residuals(clues, Line::default());
    let mut line = Line::default();
    let ends_agree = median(unchanged.of(|clue| clue.ends_ns).map(i64::saturating_abs))
        .is_none_or(|gap| gap <= SAME_CLOCK_NS);
    if !(unchanged.allows_zero() && (synchronised || ends_agree)) {
        line = Line { at_ns: first.midpoint(last), offset_ns: unchanged.estimate()?, drift: 0.0 };
        // Each round removes most of the drift that distorts the next round's estimates.
        for _ in 0..if is_long { 3 } else { 0 } {
            let centre =
                |half: &[Clue]| Some((half[half.len() / 2].time_ns, Residuals(half, line).estimate()?));
            let Some((early, late)) = centre(halves.0).zip(centre(halves.1)) else { break };
            let drift = line.drift + (late.1 as f64 - early.1 as f64) / (late.0 as f64 - early.0 as f64);
            if !(-MAX_DRIFT..MAX_DRIFT).contains(&drift) {
                break;
            }
            line.drift = drift;
            line.offset_ns = line.offset_ns.saturating_add(Residuals(clues, line).estimate()?);
        }
    }
    // A bound from one end of a long trace says little of the other end.
    let of_halves = [halves.0, halves.1].map(|half| Residuals(half, line).error_ns().filter(|_| is_long));
    Some((line, of_halves.into_iter().flatten().fold(Residuals(clues, line).error_ns()?, i64::max)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_planted_clock_lies_within_the_stated_error(
            offset_ns in -1_000_000_000_000_000..1_000_000_000_000_000i64,
            drift_ppm in -40..40i64,
            operations in prop::collection::vec((20_000..3_000_000i64, 20_000..3_000_000i64, 0..2_000i64), 60..200),
        ) {
            let ours = |time_ns: i64| time_ns + offset_ns + time_ns * drift_ppm / 1_000_000;
            let ends = Vec::from_iter((1..=operations.len() as i64).map(|step| step * 50_000_000));
            let clues = ends.iter().zip(&operations).map(|(&end, &(wait, our_wait, lag))| {
                let reference = Anchor { start_ns: Some(end - wait), end_ns: Some(end) };
                Clue::new(Anchor { start_ns: Some(ours(end - our_wait)), end_ns: Some(ours(end + lag)) }, reference)
            });
            let (line, error_ns) = fit(&mut Vec::from_iter(clues), false).unwrap();
            for time_ns in ends {
                prop_assert!((line.align(ours(time_ns)) - time_ns).abs() <= error_ns.min(5_000));
            }
        }
    }

    #[test]
    fn messages_in_one_direction_link_nothing() {
        let (send, receive) =
            (Anchor { start_ns: Some(100), end_ns: None }, Anchor { start_ns: None, end_ns: Some(5_110) });
        assert_eq!(fit(&mut [Clue::new(receive, send)], false), None);
        let (reply, back) =
            (Anchor { start_ns: Some(5_200), end_ns: None }, Anchor { start_ns: None, end_ns: Some(210) });
        let (line, error_ns) = fit(&mut [Clue::new(receive, send), Clue::new(reply, back)], false).unwrap();
        assert_eq!((line.offset_ns, error_ns), (5_000, 10));
    }
}
