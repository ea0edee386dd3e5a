//! Telemetry, with each series given to one process, since trace formats have no other place for it.

use anyhow::Result;
use schemas::rows::Series;

use super::Timeline;
use crate::source::{Source, gpu_label};

pub struct Curve {
    pub process: i64,
    pub gpu: Option<i64>,
    pub name: String,
    pub unit: String,
}

impl Curve {
    /// Such as `GPU 0 power`.
    pub fn label(&self) -> String {
        if self.gpu.is_some() { format!("{} {}", gpu_label(self.gpu), self.name) } else { self.name.clone() }
    }
}

/// A GPU's series goes to the first process that used that GPU, else to the first of its host.
pub fn sql(source: &Source) -> String {
    format!(
        "WITH members AS (SELECT rowid AS id, rank, host FROM raw.processes WHERE rowid IN (FROM chosen)),
        owners AS (
            SELECT s.rowid AS series, coalesce(s.process, r.id, if(s.rank IS NULL, coalesce(g.id, h.id), NULL)) AS owner
            FROM raw.series s
            LEFT JOIN (SELECT rank, min(id) AS id FROM members GROUP BY ALL) r ON r.rank = s.rank
            LEFT JOIN (SELECT gpu, min(process) AS id FROM ops GROUP BY ALL) g ON g.gpu = s.gpu
            LEFT JOIN (SELECT host, min(id) AS id FROM members GROUP BY ALL) h ON h.host IS NOT DISTINCT FROM s.host)
        SELECT series, owner, time_ns, value FROM raw.readings JOIN owners USING (series)
        WHERE owner IN (FROM chosen) AND {}",
        source.selection.overlaps("time_ns", "time_ns")
    )
}

impl Timeline<'_> {
    /// Streams the readings series by series. The first of each comes with its curve.
    pub fn each_reading(&self, mut visit: impl FnMut(Option<Curve>, i64, f64) -> Result<()>) -> Result<()> {
        let (all, mut current) = (self.source.store.table::<Series>()?, None);
        let sql = format!("FROM ({}) ORDER BY series, time_ns", sql(self.source));
        self.source.each(&sql, |(id, process, time_ns, value): (i64, i64, i64, f64)| {
            let series = all.get(id as usize).filter(|_| current.replace(id) != Some(id)).cloned();
            visit(
                series.map(|Series { gpu, name, unit, .. }| Curve { process, gpu, name, unit }),
                time_ns,
                value,
            )?;
            self.source.advance(1)
        })
    }
}
