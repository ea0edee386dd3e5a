//! The definitions of a rocpd database, as rocprofv3, rocprof-sys and our own export write it.

use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::{Database, Row};
use crate::collect::{ClockKind, Collector, Device, Fields, Source};
use crate::text::json::Json;
use crate::text::number::last_digits;

/// One set of tables, which share a suffix. The maps are by row id.
pub struct Tables<'a> {
    pub database: &'a Database,
    suffix: &'a str,
    sources: FxHashMap<i64, usize>,
    pub threads: FxHashMap<i64, i64>,
    /// The logical numbers of the GPUs.
    gpus: FxHashMap<i64, i64>,
    pub queues: FxHashMap<i64, i64>,
}

pub fn read(database: &Database, suffix: &str, path: &Path, collector: &mut Collector) -> Result<()> {
    let (sources, threads, gpus, queues) = Default::default();
    let mut tables = Tables { database, suffix, sources, threads, gpus, queues };
    tables.processes(path, collector)?;
    tables.agents(collector)?;
    database.each(&format!("SELECT * FROM {}", tables.table("info_thread", "id tid")?), |row| {
        tables.threads.extend(row.integer(0).zip(row.integer(1)));
        Ok(())
    })?;
    database.each(&format!("SELECT * FROM {}", tables.table("info_queue", "id name")?), |row| {
        tables.queues.extend(row.integer(0).zip(last_digits(row.bytes(1))));
        Ok(())
    })?;
    tables.events(collector)
}

/// An environment that cannot be parsed only tells no rank. No error may quote it.
fn read_environment(text: &[u8], source: &mut Source) {
    let mut precedence = usize::MAX;
    let _ = Json::of_bytes(text).object(|json, name| {
        source.read_variable(&String::from_utf8_lossy(name), &json.owned_text()?, &mut precedence);
        Ok(())
    });
}

impl Tables<'_> {
    pub fn table(&self, name: &str, columns: &str) -> Result<String> {
        self.database.table(&format!("rocpd_{name}{}", self.suffix), columns)
    }

    /// As [`Self::table`], for a table of events. Schema 4 keeps their owners in tracks and their times
    /// in a table of timestamps.
    pub fn events_table(&self, name: &str, columns: &str) -> Result<String> {
        if !self.is_schema_4() {
            return self.table(name, columns);
        }
        let (mut own, mut selected) = (vec!["track_id!".to_owned()], Vec::new());
        for column in columns.split_whitespace().map(|column| column.trim_end_matches('!')) {
            selected.push(match column {
                "start" | "end" | "timestamp" => {
                    own.push(format!("{column}_id!"));
                    let times = self.table("timestamp", "id value!")?;
                    format!("(SELECT value FROM {times} t WHERE t.id = r.{column}_id) AS \"{column}\"")
                }
                "pid" | "tid" | "agent_id" | "queue_id" => format!("k.{column} AS {column}"),
                "track_id" => "r.track_id AS track_id".into(),
                _ => {
                    own.push(column.into());
                    format!("r.{column} AS {column}")
                }
            });
        }
        let (events, tracks) =
            (self.table(name, &own.join(" "))?, self.table("track", "id pid tid agent_id queue_id")?);
        Ok(format!(
            "(SELECT {} FROM {events} r LEFT JOIN {tracks} k ON k.id = r.track_id)",
            selected.join(", ")
        ))
    }

    pub fn is_schema_4(&self) -> bool {
        self.database.has(&format!("rocpd_timestamp{}", self.suffix), "value")
    }

    /// The source of an event whose fourth column is its process.
    pub fn source(&self, table: &str, row: &Row) -> Result<usize> {
        row.integer(3)
            .and_then(|id| self.sources.get(&id).copied())
            .with_context(|| row.problem(table, "names no known process"))
    }

    pub fn gpu(&self, agent: Option<i64>) -> Option<i64> {
        self.gpus.get(&agent?).copied()
    }

    fn processes(&mut self, path: &Path, collector: &mut Collector) -> Result<()> {
        let mut clock = ClockKind::Boot;
        for metadata in
            [self.table("metadata", "tag value")?, self.database.table("rocpd_metadata", "tag value")?]
        {
            let sql = format!("SELECT 1 FROM {metadata} WHERE tag = 'rocprof_dist_aligned' AND value = '1'");
            self.database.each(&sql, |_| {
                clock = ClockKind::Aligned;
                Ok(())
            })?;
        }
        let sql = format!(
            "SELECT p.id, p.pid, hostname, command, environment FROM {} p LEFT JOIN {} n ON n.id = p.nid ORDER BY p.id",
            self.table("info_process", "id! nid pid command environment")?,
            self.table("info_node", "id hostname")?,
        );
        self.database.each(&sql, |row| {
            let id = collector.source("rocpd", path);
            self.sources.extend(row.integer(0).map(|row| (row, id)));
            let source = &mut collector.sources[id];
            (source.pid, source.host, source.command, source.clock) =
                (row.integer(1), row.text(2), row.text(3), clock);
            read_environment(row.bytes(4), source);
            // Our export shows the rank before the command.
            let label = format!("rank {}", source.rank.unwrap_or(0));
            source.command = source.command.take().filter(|command| *command != label);
            if let Some(command) =
                source.command.as_ref().and_then(|command| command.strip_prefix(&(label + ": ")))
            {
                source.command = Some(command.to_owned());
            }
            Ok(())
        })
    }

    fn agents(&mut self, collector: &mut Collector) -> Result<()> {
        let agents = self.table("info_agent", "id logical_index name pid product_name extdata type")?;
        self.database.each(&format!("SELECT * FROM {agents} WHERE type = 'GPU'"), |row| {
            let Some(id) = row.integer(0) else { return Ok(()) };
            let number = *self.gpus.entry(id).or_insert(row.integer(1).unwrap_or(id));
            let mut fields = Fields::parse(row.bytes(5));
            fields.set("name", row.text(2).unwrap_or_default());
            fields.set("product_name", row.text(4).unwrap_or_default());
            let mut device = Device::new(&fields);
            device.properties.extend(fields.ceilings());
            collector.sources[self.source("rocpd_info_agent", &row)?].describe_device(number, &device);
            Ok(())
        })
    }
}
