//! The selected events in the order that trace formats need: track by track, each in order of time.

mod lanes;
mod readings;
mod span;

use anyhow::Result;
use schemas::FromRow;

pub use self::lanes::{Tracks, draw};
pub use self::readings::Curve;
pub use self::span::{Kind, Span};
use crate::source::Source;

const NO_COLLECTIVES: &str = "(SELECT 0 AS kind, 0 AS id, 0 AS part, '' AS collective WHERE false)";

pub struct Timeline<'a> {
    pub source: &'a Source<'a>,
    /// Every host's times are on one clock.
    pub is_aligned: bool,
    /// The earliest and the latest time of any selected event.
    pub start_ns: i64,
    pub end_ns: i64,
    shift_ns: i64,
    /// What reads the spans' collectives in a `FROM`.
    collectives: String,
}

impl<'a> Timeline<'a> {
    /// `least_ns` is the earliest time that the file may hold.
    pub fn new(source: &'a Source<'a>, least_ns: i64) -> Result<Self> {
        let (rows, start_ns, end_ns): (i64, i64, i64) = source.one(&format!(
            "SELECT count(*), coalesce(min(start_ns), 0), coalesce(max(coalesce(end_ns, start_ns)), 0)
            FROM (SELECT start_ns, end_ns FROM ({}) UNION ALL SELECT time_ns, time_ns FROM ({}))",
            span::SQL,
            readings::sql(source)
        ))?;
        source.expect(rows);
        if rows == 0 {
            source.note("the export is empty: no events lie in that part of the run".into());
        }
        let sql = "SELECT count(*) < 2 OR count(*) = count(error_ns) FROM clocks";
        let is_aligned: bool = source.store.one(sql, &[])?;
        if !is_aligned {
            source.note("nothing links the hosts' clocks, so do not compare times across hosts".into());
        }
        let sql = "SELECT count(*) FROM raw.counters c WHERE process IN (FROM chosen) AND NOT EXISTS (
            FROM raw.gpu_ops o WHERE o.process = c.process AND o.dispatch = c.dispatch AND o.name = c.kernel)";
        if let unplaced @ 1.. = source.one::<i64>(sql)? {
            source.note(format!(
                "{unplaced} counter values have no time and are left out; the format csv has them"
            ));
        }
        let collectives = NO_COLLECTIVES.into();
        let shift_ns = least_ns.saturating_sub(start_ns).max(0);
        Ok(Self { source, is_aligned, start_ns, end_ns, shift_ns, collectives })
    }

    /// Gives the spans their collectives, for a format that holds them.
    pub fn with_collectives(self) -> Result<Self> {
        let collectives = self.source.stage("gpu_collectives", include_str!("../../sql/collectives.sql"))?;
        Ok(Self { collectives, ..self })
    }

    /// The length of the longest [`Span::collectives`].
    pub fn longest_collectives(&self) -> Result<i64> {
        self.source.one(&format!(
            "SELECT coalesce(max(bytes), 0)::BIGINT
            FROM (SELECT sum(strlen(collective) + 1) + 1 AS bytes FROM {} GROUP BY kind, id)",
            self.collectives
        ))
    }

    /// A time in the file. No format has any below zero, so all may move later by the same amount.
    pub fn unsigned(&self, time_ns: i64) -> u64 {
        time_ns.saturating_add(self.shift_ns).max(0) as u64
    }

    /// Streams the spans, each with its rows of `links`: a query whose columns are `kind`, `id`, and
    /// those of `L`, of which the first is never NULL.
    pub fn each_span<L: FromRow>(
        &self,
        links: &str,
        mut visit: impl FnMut(Span, Vec<L>) -> Result<()>,
    ) -> Result<()> {
        let links = self.source.stage("links", links)?;
        // Of spans that start together, those of no length come first, and then the longest.
        let sql = format!(
            "SELECT s.*, collective, l.* EXCLUDE (kind, id, part, collective) FROM ({}) s
            LEFT JOIN (FROM {links} UNION ALL BY NAME FROM {}) l ON l.kind = s.kind AND l.id = s.id
            ORDER BY s.process, s.kind = 3, s.gpu, s.tid, s.start_ns, s.end_ns IS DISTINCT FROM s.start_ns,
                s.end_ns DESC NULLS FIRST, s.kind, s.id, part",
            span::SQL,
            self.collectives
        );
        let mut held: Option<(Span, Vec<L>)> = None;
        self.source.each(&sql, |(span, collective, link): (Span, Option<String>, Option<L>)| {
            if let Some((whole, links)) =
                held.take_if(|(held, _)| (held.kind, held.id) != (span.kind, span.id))
            {
                visit(whole, links)?;
                self.source.advance(1)?;
            }
            let (span, links) = held.get_or_insert((span, Vec::new()));
            span.collectives.extend(collective);
            links.extend(link);
            Ok(())
        })?;
        held.map_or(Ok(()), |(span, links)| visit(span, links))
    }
}
