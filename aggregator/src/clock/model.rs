//! One clock against the reference, as a piecewise linear function.
//!
//! A probe says that the offset lay within half its round trip of a value. One line through all
//! probes would miss a drift that changes with the temperature, and a line through each would turn
//! every delayed probe into a bend. So the model bends at the probes, except those that the line
//! between two other probes pins down much better than they do themselves.
//!
//! ```text
//!  offset      |          the bars are round trips; the long one is left out
//!            | |   I----I
//!     I----I---|--/
//!              |
//! ```

/// How fast a quartz clock's rate may change: 1 ppm a minute, in 1/ns.
const WANDER: f64 = 1e-6 / 60e9;
/// The most that two working clocks drift apart.
const MAX_DRIFT: f64 = 100e-6;
/// How far to either side a probe is compared with others.
const NEIGHBOURS: usize = 16;

/// One probe: at `local_ns`, the clock was `offset_ns` ahead, give or take `error_ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub local_ns: i64,
    pub error_ns: i64,
    pub offset_ns: i64,
}

/// What a model rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// This is the reference clock.
    Reference,
    Probes,
    /// No probe reached the journal, so the hosts' wall clocks stand in. The error is unknown, and
    /// the user must be told.
    WallClock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Segment {
    local_ns: i64,
    offset_ns: i64,
    slope: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// Never empty. The first also serves all earlier times.
    segments: Vec<Segment>,
    pub basis: Basis,
    /// This clock minus the reference, at mid-run.
    pub offset_ns: i64,
    /// How much faster it ran than the reference; 0 where the probes cannot tell.
    pub drift_ppm: f64,
    /// A bound on the error at the median probe: half its round trip. `None` with [`Basis::WallClock`].
    pub error_ns: Option<i64>,
}

impl Model {
    pub(super) fn constant(offset_ns: i64, basis: Basis) -> Self {
        let segments = vec![Segment { local_ns: 0, offset_ns, slope: 0.0 }];
        Self {
            segments,
            basis,
            offset_ns,
            drift_ppm: 0.0,
            error_ns: (basis == Basis::Reference).then_some(0),
        }
    }

    /// `None` without points.
    pub fn fit(mut points: Vec<Point>) -> Option<Self> {
        points.sort_unstable();
        points.dedup_by_key(|point| point.local_ns);
        let knots: Vec<_> =
            (0..points.len()).filter(|&at| !is_outdone(&points, at)).map(|at| points[at]).collect();
        let (first, last) = (*knots.first()?, *knots.last()?);

        let segment =
            |from: &Point, slope| Segment { local_ns: from.local_ns, offset_ns: from.offset_ns, slope };
        let before = segment(&first, trend(&first, knots.iter()));
        let mut segments = vec![before];
        segments.extend(knots.windows(2).map(|pair| segment(&pair[0], slope(&pair[0], &pair[1]))));
        segments.push(segment(&last, trend(&last, knots.iter().rev())));

        let mut errors: Vec<_> = knots.iter().map(|knot| knot.error_ns).collect();
        errors.sort_unstable();
        let drift_ppm = trend(&first, [&last].into_iter()) * 1e6;
        let error_ns = Some(errors[errors.len() / 2]);
        let mut model = Self { segments, basis: Basis::Probes, offset_ns: 0, drift_ppm, error_ns };
        model.offset_ns = model.offset_at(points[0].local_ns.midpoint(points[points.len() - 1].local_ns));
        Some(model)
    }

    #[inline]
    fn offset_at(&self, local_ns: i64) -> i64 {
        let after = self.segments.partition_point(|segment| segment.local_ns <= local_ns);
        let segment = &self.segments[after.saturating_sub(1)];
        segment
            .offset_ns
            .wrapping_add((local_ns.wrapping_sub(segment.local_ns) as f64 * segment.slope) as i64)
    }

    /// What the reference clock read when this one read `local_ns`.
    #[inline]
    pub fn to_reference_ns(&self, local_ns: u64) -> i64 {
        (local_ns as i64).wrapping_sub(self.offset_at(local_ns as i64))
    }
}

fn span_ns(from: &Point, to: &Point) -> f64 {
    to.local_ns.wrapping_sub(from.local_ns) as f64
}

fn slope(from: &Point, to: &Point) -> f64 {
    to.offset_ns.wrapping_sub(from.offset_ns) as f64 / span_ns(from, to)
}

/// The slope from `end` to the nearest of `others` that shows a drift well above the noise.
fn trend<'a>(end: &Point, mut others: impl Iterator<Item = &'a Point>) -> f64 {
    let is_clear = |other: &&Point| {
        let noise_ns = end.error_ns as f64 + other.error_ns as f64;
        other.offset_ns.abs_diff(end.offset_ns) as f64 > 2.0 * noise_ns && other.local_ns != end.local_ns
    };
    others.find(is_clear).map_or(0.0, |other| slope(end, other))
}

/// Whether other probes bound the offset at this one's time at least twice as tightly as it does.
fn is_outdone(points: &[Point], at: usize) -> bool {
    let point = &points[at];
    let wanted_ns = point.error_ns as f64 / 2.0;
    let near = &points[at.saturating_sub(NEIGHBOURS)..points.len().min(at + NEIGHBOURS + 1)];
    let better: Vec<_> = near.iter().filter(|other| (other.error_ns as f64) < wanted_ns).collect();
    better.iter().enumerate().any(|(index, a)| {
        let alone_ns = a.error_ns as f64 + MAX_DRIFT * span_ns(a, point).abs();
        alone_ns < wanted_ns
            || better[index + 1..].iter().any(|b| {
                let (from_a, from_b) = (span_ns(a, point).abs(), span_ns(b, point).abs());
                let line_ns = (a.error_ns as f64 * from_b + b.error_ns as f64 * from_a) / span_ns(a, b);
                line_ns + WANDER * from_a * from_b / 2.0 < wanted_ns
            })
    })
}
