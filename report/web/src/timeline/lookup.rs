//! Finds an event by name, and tells all that is known of one.

use analysis::units;
use anyhow::{Context, Result};
use schemas::rows::{EVENT_TABLES, EventTable};
use schemas::{Store, UserQuery, Value};
use serde::Serialize;

use super::{MPI, Timeline};
use crate::sections::prose;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    count: i64,
    lane: usize,
    source: usize,
    id: i64,
    start_ns: i64,
    end_ns: i64,
}

/// Events are visited by start, source and id.
pub type Cursor = (i64, i64, i64);

impl Timeline {
    /// The first event after `cursor` whose name holds `words`, in any case; else the first of all.
    pub fn find(&self, store: &Store, words: &str, cursor: Cursor) -> Result<Option<Found>> {
        let words = words.to_lowercase();
        let names = self.names.iter().enumerate().filter(|(_, name)| name.to_lowercase().contains(&words));
        let names = Vec::from_iter(names.map(|(id, _)| id.to_string())).join(",");
        if names.is_empty() {
            return Ok(None);
        }
        let (after_ns, after_source, after_id) = cursor;
        let (mut count, mut candidates) = (0, Vec::new());
        for (source, table) in EVENT_TABLES.iter().enumerate() {
            let matches = format!("FROM raw.{} WHERE name IN ({names})", table.name);
            let is_later = format!(
                "(start_ns > {after_ns} OR start_ns = {after_ns} AND ({source}, rowid) > ({after_source}, {after_id}))"
            );
            let sql = format!("SELECT count(*), min(start_ns) FILTER ({is_later}), min(start_ns) {matches}");
            let (found, next_ns, first_ns): (i64, Option<i64>, Option<i64>) = store.one(&sql, &[])?;
            count += found;
            candidates.extend(
                next_ns.map(|start_ns| (false, start_ns, source, format!("{matches} AND {is_later}"))),
            );
            candidates.extend(first_ns.map(|start_ns| (true, start_ns, source, matches)));
        }
        let Some((_, start_ns, source, matches)) = candidates.into_iter().min() else { return Ok(None) };
        let EventTable { lane, end_ns, .. } = &EVENT_TABLES[source];
        let sql = format!(
            "SELECT rowid, process, {lane}, {end_ns} {matches} AND start_ns = {start_ns} ORDER BY rowid LIMIT 1"
        );
        let (id, process, key, end_ns): (i64, i64, i64, Option<i64>) = store.one(&sql, &[])?;
        let lane = self
            .lanes
            .iter()
            .position(|lane| (lane.process, lane.source, lane.key) == (process, source, key));
        Ok(lane.map(|lane| Found {
            count,
            lane,
            source,
            id,
            start_ns,
            end_ns: end_ns.unwrap_or(self.lanes[lane].end_ns),
        }))
    }

    /// The labels and values to show for an event.
    pub fn details(store: &Store, source: usize, id: i64) -> Result<Vec<(String, String)>> {
        let view = EVENT_TABLES.get(source).context("there is no such kind of event")?.name;
        let own = "e.name, e.rank, e.start_ns, e.end_ns - e.start_ns AS length_ns,
                   e.* EXCLUDE (id, name, rank, process, start_ns, end_ns";
        let mut queries = vec![format!("SELECT {own}) FROM {view} e WHERE id = {id}")];
        if source == MPI {
            queries = vec![
                format!(
                    "SELECT {own}, call_site, duration_ns), s.function AS called_from, s.file, s.line
                     FROM mpi_calls e LEFT JOIN call_sites s ON s.id = e.call_site WHERE e.id = {id}"
                ),
                format!(
                    "SELECT w.wait_ns AS waited_ns, p.rank AS waited_for_rank, k.text AS kind_of_wait
                     FROM raw.waits w JOIN raw.mpi_calls l ON l.rowid = w.late_call
                     JOIN raw.processes p ON p.rowid = l.process JOIN raw.names k ON k.rowid = w.kind
                     WHERE w.call = {id}"
                ),
            ];
        }
        let mut details = Vec::new();
        for sql in queries {
            UserQuery::new(store)?.run(&sql, Ok, |columns, row| {
                details.extend(columns.iter().zip(row).filter_map(|(column, value)| detail(column, value)));
                Ok(())
            })?;
        }
        Ok(details)
    }
}

fn detail(column: &str, value: Value) -> Option<(String, String)> {
    let shown = match value {
        Value::Integer(0) if column.contains("bytes") => return None,
        Value::Integer(time_ns) if column == "start_ns" => format!("{:.9} s", time_ns as f64 / 1e9),
        Value::Integer(time_ns) if column.ends_with("_ns") => units::duration(time_ns as i64),
        Value::Integer(bytes) if column.contains("bytes") => units::bytes(bytes as i64),
        Value::Integer(number) => number.to_string(),
        Value::Text(text) => prose(&text),
        _ => return None,
    };
    Some((column.trim_end_matches("_ns").replace('_', " "), shown))
}
