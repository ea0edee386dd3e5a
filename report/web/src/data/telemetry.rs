//! One quantity over time, across all the GPUs or processes that have it.

use anyhow::Result;
use schemas::Store;

use super::Bins;

pub struct Band {
    pub unit: String,
    pub sources: i64,
    /// In order of time.
    pub points: Vec<Point>,
}

pub struct Point {
    pub time_ns: f64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

pub fn band(store: &Store, name: &str, bins: Bins) -> Result<Option<Band>> {
    let sql = "SELECT min(unit), count(*) FROM raw.series WHERE name = ?";
    let (Some(unit), sources) = store.one::<(Option<String>, i64)>(sql, &[name.into()])? else {
        return Ok(None);
    };
    // Each source gives one value to a bin, which is made wide enough to hold a reading of each.
    let sql = "WITH chosen AS (
                   FROM raw.readings WHERE series IN (SELECT rowid FROM raw.series WHERE name = $1)
                       AND time_ns BETWEEN $2 AND $3 AND isfinite(value)),
               bins AS (SELECT ($3 - $2 + 1) / least($4, greatest(1, count(*) / greatest(1, count(DISTINCT series)) / 1.5)) AS width FROM chosen),
               means AS (
                   SELECT floor((time_ns - $2) / width) AS bin, series, avg(time_ns) AS time_ns, avg(value) AS value
                   FROM chosen, bins GROUP BY 1, 2)
               SELECT avg(time_ns), min(value), avg(value), max(value) FROM means GROUP BY bin ORDER BY bin";
    let parameters = [name.into(), bins.start_ns.into(), bins.end_ns.into(), (bins.count as i64).into()];
    let rows: Vec<(f64, f64, f64, f64)> = store.all(sql, &parameters)?;
    let points: Vec<Point> =
        rows.into_iter().map(|(time_ns, min, mean, max)| Point { time_ns, min, mean, max }).collect();
    Ok((points.len() > 1).then_some(Band { unit, sources, points }))
}
