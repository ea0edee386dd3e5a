//! The formats that are SQLite databases.

mod analysis;
mod rocpd;
mod rocpd_events;
mod rpd;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::{Format, Sniffed};
use crate::collect::Collector;
use crate::text::input;

/// Looks for the name of a table in the stream, so that a gzipped file need not be expanded.
pub fn sniff(path: &Path) -> Result<Sniffed> {
    let mut input = input::bytes(path)?;
    let header = input::head(&mut input, 100)?;
    let (mut window, mut length) = (Vec::new(), header.len() as u64);
    loop {
        window.drain(..window.len().saturating_sub(32));
        let count = input.by_ref().take(64 << 10).read_to_end(&mut window)?;
        length += count as u64;
        if [&b"rocpd_string"[..], b"compute_kernel"]
            .iter()
            .any(|name| memchr::memmem::find(&window, name).is_some())
        {
            return Ok(Sniffed::Known(Format::Sqlite));
        }
        if count == 0 {
            check_length(&header, length)?;
            return Ok(Sniffed::NoEvents(
                "the database is not rocpd; of the first rocprof, import results.csv or results.json",
            ));
        }
    }
}

fn check_length(header: &[u8], length: u64) -> Result<()> {
    let number = |at: usize, bytes: usize| {
        Some(header.get(at..at + bytes)?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    };
    let page_bytes = number(16, 2).map(|bytes| if bytes == 1 { 1 << 16 } else { bytes });
    let expected = page_bytes.zip(number(28, 4)).map_or(100, |(page_bytes, pages)| page_bytes * pages);
    if length < expected {
        bail!(
            "offset {length}: the database is truncated, of {expected} bytes; copy it again or let the profiler finish"
        );
    }
    Ok(())
}

pub fn read(path: &Path, collector: &mut Collector) -> Result<()> {
    let expanded =
        input::is_gzipped(path)?.then(|| tempfile::NamedTempFile::new_in(collector.scratch)).transpose()?;
    if let Some(file) = &expanded {
        input::expand(path, file.path())?;
    }
    let database = Database::open(expanded.as_ref().map_or(path, |file| file.path()))?;
    let mut suffixes = Vec::new();
    database.each(
        "SELECT substr(name, 19) FROM sqlite_master WHERE type = 'table' AND name GLOB 'rocpd_info_process*'",
        |row| {
            suffixes.push(row.text(0).unwrap_or_default());
            Ok(())
        },
    )?;
    if !suffixes.is_empty() {
        suffixes.iter().try_for_each(|suffix| rocpd::read(&database, suffix, path, collector))
    } else if database.has("rocpd_op", "gpuId") {
        rpd::read(&database, path, collector)
    } else if database.has("compute_dispatch", "kernel_uuid") {
        analysis::read(&database, path, collector)
    } else {
        bail!(
            "the database lacks the tables of rocpd and of rocprof-compute; use the file as the profiler wrote it"
        )
    }
}

pub struct Database(Connection);

impl Database {
    fn open(path: &Path) -> Result<Self> {
        let path = path.canonicalize()?;
        let has_log = |ending| {
            let mut log = path.clone().into_os_string();
            log.push(ending);
            std::fs::metadata(log).is_ok_and(|log| log.len() > 0)
        };
        // As immutable, it is read with no lock and no side file, which parallel file systems may refuse.
        let is_whole = !has_log("-wal") && !has_log("-journal");
        if is_whole {
            check_length(&input::head(&mut input::bytes(&path)?, 100)?, path.metadata()?.len())?;
        }
        let escaped =
            String::from_iter(path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")));
        let address = format!("file:{escaped}?immutable={}", u8::from(is_whole));
        let flags =
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Ok(Self(Connection::open_with_flags(address, flags)?))
    }

    /// Whether a table has a column. Views do not count: a file's own SQL is never run.
    fn has(&self, table: &str, column: &str) -> bool {
        let sql = "SELECT 1 FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name = ? AND c.name = ?";
        self.0.query_row(sql, [table, column], |_| Ok(())).is_ok()
    }

    /// A subquery of these columns, in which those that the table lacks are NULL. Those marked `!` must be
    /// there, unless the whole table is absent.
    fn table(&self, table: &str, columns: &str) -> Result<String> {
        let exists = self.has(table, "id") || self.has(table, columns.split(' ').next().unwrap_or_default());
        let mut selected = Vec::new();
        for column in columns.split_whitespace() {
            let (name, is_required) = column.strip_suffix('!').map_or((column, false), |name| (name, true));
            selected.push(match self.has(table, name) {
                true => format!("\"{name}\""),
                false if is_required && exists => bail!(
                    "the table {table} has no column {name}; this version of its schema is not supported"
                ),
                false => format!("NULL AS \"{name}\""),
            });
        }
        let from = if exists { format!("FROM \"{}\"", table.replace('"', "\"\"")) } else { "WHERE 0".into() };
        Ok(format!("(SELECT {} {from})", selected.join(", ")))
    }

    fn each(&self, sql: &str, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let damaged = |error| anyhow!("the database is damaged ({error}); copy it again");
        let mut statement = self.0.prepare(sql).map_err(damaged)?;
        let mut rows = statement.query([]).map_err(damaged)?;
        while let Some(row) = rows.next().map_err(damaged)? {
            visit(Row(row))?;
        }
        Ok(())
    }
}

/// SQLite lets any column hold any type: a value of the wrong one reads as NULL.
pub struct Row<'a>(&'a rusqlite::Row<'a>);

impl Row<'_> {
    fn integer(&self, at: usize) -> Option<i64> {
        match self.0.get_ref(at).ok()? {
            ValueRef::Integer(number) => Some(number),
            ValueRef::Real(number) => Some(number as i64),
            _ => None,
        }
    }

    fn float(&self, at: usize) -> Option<f64> {
        self.0.get(at).ok()
    }

    fn bytes(&self, at: usize) -> &[u8] {
        self.0.get_ref(at).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default()
    }

    fn text(&self, at: usize) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(at)).into_owned()).filter(|text| !text.is_empty())
    }

    /// The start and the duration of an event whose first three columns are its id, start and end.
    fn interval(&self, table: &str, collector: &mut Collector) -> Result<(i64, i64)> {
        let times = self.integer(1).zip(self.integer(2));
        let (start_ns, end_ns) = times.with_context(|| self.problem(table, "has no start or no end"))?;
        Ok((start_ns, collector.duration_ns(start_ns, end_ns)))
    }

    fn problem(&self, table: &str, problem: &str) -> String {
        format!("row {} of {table} {problem}; the database is damaged", self.integer(0).unwrap_or(0))
    }
}
