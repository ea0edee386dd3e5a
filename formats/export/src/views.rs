//! The public views as Parquet and as CSV.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use schemas::{UserQuery, Value, View, views};

use crate::source::{Source, sql_path};
use crate::{Selection, spreadsheet};

/// A partition for each rank would make a large job millions of small files.
const RANKS_PER_PARTITION: u32 = 64;

fn has(view: &View, column: &str) -> bool {
    view.columns.iter().any(|(name, _)| *name == column)
}

fn has_events(view: &View) -> bool {
    has(view, "id") && has(view, "rank")
}

fn rank_condition(view: &View, selection: &Selection) -> String {
    let chosen = selection.has_rank("rank");
    if selection.ranks.is_empty() || !has(view, "rank") {
        return "true".into();
    }
    match view.name {
        "messages" => format!("({chosen} OR {})", selection.has_rank("dst_rank")),
        // Its rank is only the last to arrive.
        "collectives" => "true".into(),
        "telemetry" => {
            format!("coalesce({chosen}, host IN (SELECT host FROM processes WHERE {chosen}), true)")
        }
        _ => format!("(rank IS NULL OR {chosen})"),
    }
}

fn time_condition(view: &View, selection: &Selection) -> String {
    let overlaps = selection.overlaps("start_ns", "end_ns");
    match view.name {
        _ if !selection.has_time() => "true".into(),
        "messages" => selection.overlaps("send_ns", "recv_ns"),
        "counters" => format!(
            "EXISTS (FROM gpu_ops o WHERE o.process = v.process AND o.dispatch = v.dispatch AND {overlaps})"
        ),
        "collective_calls" => format!("collective IN (SELECT id FROM collectives WHERE {overlaps})"),
        _ if has(view, "time_ns") => selection.overlaps("time_ns", "time_ns"),
        _ if has_events(view) && has(view, "start_ns") && has(view, "end_ns") => overlaps,
        _ => "true".into(),
    }
}

/// Gives `write` each view with its query and its number of rows.
fn each_view(source: &Source, mut write: impl FnMut(&View, &str, i64) -> Result<()>) -> Result<()> {
    let mut counted = Vec::new();
    for view in views() {
        let conditions = [rank_condition, time_condition].map(|condition| condition(&view, source.selection));
        let sql = format!("SELECT * FROM {} v WHERE {}", view.name, conditions.join(" AND "));
        let rows = source.store.one(&format!("SELECT count(*) FROM ({sql})"), &[])?;
        source.expect(rows);
        counted.push((view, sql, rows));
    }
    counted.iter().try_for_each(|(view, sql, rows)| write(view, sql, *rows))
}

pub fn write_csv(source: &Source, folder: &Path) -> Result<()> {
    let query = UserQuery::new(source.store)?;
    each_view(source, |view, sql, _| {
        let start = |names: Vec<String>| {
            let mut file = BufWriter::new(File::create(folder.join(format!("{}.csv", view.name)))?);
            spreadsheet::write_row(&mut file, &Vec::from_iter(names.into_iter().map(Value::Text)))?;
            Ok(file)
        };
        let mut file = query.run(sql, start, |file, row| {
            spreadsheet::write_row(file, &row)?;
            source.advance(1)
        })?;
        Ok(file.flush()?)
    })
}

pub fn write_parquet(source: &Source, folder: &Path) -> Result<()> {
    // Keeping the order would hold whole views in memory.
    source.store.execute("SET GLOBAL preserve_insertion_order = false")?;
    each_view(source, |view, sql, rows| {
        let copy = |sql: &str, to: &Path, options: &str| {
            let to = sql_path(to)?;
            source.store.execute(&format!("COPY ({sql}) TO {to} (FORMAT parquet, COMPRESSION zstd{options})"))
        };
        let folder = folder.join(view.name);
        if has_events(view) && rows > 0 {
            let sql =
                format!("SELECT *, coalesce(rank, 0) // {RANKS_PER_PARTITION} AS rank_group FROM ({sql})");
            copy(&sql, &folder, ", PARTITION_BY (rank_group)")?;
        } else {
            // Even an empty view gets a file, from which a reader learns its columns.
            let folder = if has_events(view) { folder.join("rank_group=0") } else { folder };
            fs::create_dir_all(&folder)?;
            copy(sql, &folder.join("data_0.parquet"), "")?;
        }
        source.advance(rows as u64)
    })
}
