//! Sets of time, and the part of a run that a report covers.

use crate::Scope;
use anyhow::{Result, bail};
use schemas::Store;

/// A start and an end.
pub(crate) type Span = (i64, i64);

/// Beyond any run (52 days), yet small enough that sums over ranks do not overflow.
pub(crate) const FOREVER_NS: i64 = 1 << 52;

/// Keeps an absurd stored time from overflowing later arithmetic.
pub(crate) fn bounded(ns: i64) -> i64 {
    ns.clamp(-FOREVER_NS, FOREVER_NS)
}

/// The span of a stored event.
pub(crate) fn span(start_ns: i64, duration_ns: i64) -> Span {
    (bounded(start_ns), bounded(start_ns) + bounded(duration_ns).max(0))
}

/// A union of spans.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans {
    spans: Vec<Span>,
    /// The length of all the spans up to and including each.
    sums_ns: Vec<i64>,
}

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut spans: Vec<Span> = spans.into_iter().filter(|span| span.0 < span.1).collect();
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1;
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        let add = |sum: &mut i64, span: &Span| {
            *sum += span.1 - span.0;
            Some(*sum)
        };
        Self { sums_ns: spans.iter().scan(0, add).collect(), spans }
    }
}

impl Spans {
    pub fn iter(&self) -> impl Iterator<Item = Span> + '_ {
        self.spans.iter().copied()
    }

    pub fn total_ns(&self) -> i64 {
        self.sums_ns.last().copied().unwrap_or(0)
    }

    pub fn hull(&self) -> Option<Span> {
        Some((self.spans.first()?.0, self.spans.last()?.1))
    }

    fn before_ns(&self, time_ns: i64) -> i64 {
        let last = self.spans.partition_point(|span| span.0 < time_ns).checked_sub(1);
        last.map_or(0, |last| self.sums_ns[last] - (self.spans[last].1 - time_ns).max(0))
    }

    /// How much of `span` lies in the set.
    pub fn within_ns(&self, span: Span) -> i64 {
        (self.before_ns(span.1) - self.before_ns(span.0)).max(0)
    }

    pub fn contains(&self, time_ns: i64) -> bool {
        self.within_ns((time_ns, time_ns + 1)) > 0
    }

    pub fn overlap_ns(&self, other: &Spans) -> i64 {
        self.iter().map(|span| other.within_ns(span)).sum()
    }
}

/// The time that counts on each process.
#[derive(Clone)]
pub(crate) struct Cover {
    pub span: Span,
    /// By process, under `--region`.
    regions: Option<Vec<Spans>>,
}

impl Cover {
    pub fn load(store: &Store, scope: &Scope) -> Result<Self> {
        let limits = (scope.from_ns.map_or(-FOREVER_NS, bounded), scope.to_ns.map_or(FOREVER_NS, bounded));
        let Some(name) = &scope.region else { return Ok(Self { span: limits, regions: None }) };
        let mut regions: Vec<Vec<Span>> = Vec::new();
        let sql = "SELECT r.process, r.start_ns, coalesce(r.end_ns, p.end_ns, r.start_ns)
                   FROM regions r JOIN processes p USING (process) WHERE r.name = ?";
        store.each(sql, &[name.as_str().into()], |(process, start_ns, end_ns): (i64, i64, i64)| {
            regions.resize_with(regions.len().max(process as usize + 1), Vec::new);
            regions[process as usize].push((bounded(start_ns), bounded(end_ns)));
            Ok(())
        })?;
        if regions.is_empty() {
            let sql = "SELECT name FROM regions GROUP BY name ORDER BY sum(end_ns - start_ns) DESC LIMIT 8";
            let known: Vec<String> = store.all(sql, &[])?;
            if known.is_empty() {
                bail!("the run has no regions; mark some with roctxRangePush, or use --from and --to");
            }
            bail!("the run has no region {name:?}; its longest are {known:?}");
        }
        let regions: Vec<Spans> = regions.into_iter().map(Spans::from_iter).collect();
        let hull = regions.iter().filter_map(Spans::hull).reduce(hull).unwrap_or_default();
        Ok(Self { span: clipped(hull, limits), regions: Some(regions) })
    }

    pub fn has_regions(&self) -> bool {
        self.regions.is_some()
    }

    pub fn narrowed(self, span: Span) -> Self {
        Self { span: clipped(self.span, span), ..self }
    }

    #[inline]
    pub fn within_ns(&self, process: usize, span: Span) -> i64 {
        let span = clipped(span, self.span);
        match &self.regions {
            None => span.1 - span.0,
            Some(regions) => regions.get(process).map_or(0, |spans| spans.within_ns(span)),
        }
    }

    #[inline]
    pub fn touches(&self, process: usize, span: Span) -> bool {
        self.within_ns(process, (span.0, span.1.max(span.0 + 1))) > 0
    }
}

/// The part of `span` within `limits`; it has no length if there is none.
#[inline]
pub(crate) fn clipped(span: Span, limits: Span) -> Span {
    let start_ns = span.0.max(limits.0);
    (start_ns, span.1.min(limits.1).max(start_ns))
}

pub(crate) fn hull(a: Span, b: Span) -> Span {
    (a.0.min(b.0), a.1.max(b.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_spans_count_once() {
        let spans = Spans::from_iter([(5, 9), (0, 2), (1, 3), (6, 7), (4, 4)]);
        assert_eq!(spans.iter().collect::<Vec<_>>(), [(0, 3), (5, 9)]);
        assert_eq!([(2, 6), (-5, 20), (3, 5), (7, 6)].map(|span| spans.within_ns(span)), [2, 7, 0, 0]);
    }
}
