//! A rocpd database, schema 3.
//!
//! rocprofv3 writes a set of tables for each process, and Optiq shifts each set to start at zero.
//! All ranks therefore share one set here, which keeps them aligned.

mod definitions;
mod events;

use std::path::Path;

use anyhow::Result;

use crate::source::Source;
use crate::sqlite;
use crate::timeline::Timeline;

const SCHEMA: &str = include_str!("../../sql/rocpd.sql");

pub fn write(source: &Source, path: &Path) -> Result<()> {
    // Optiq takes a time of 0 for none.
    let timeline = Timeline::new(source, 1)?.with_collectives()?;
    let id: String = source.store.one("SELECT coalesce(min(id), '0') FROM run", &[])?;
    // It becomes part of the tables' names.
    let guid = id.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let suffix = format!("_{}", guid.replace('-', "_"));
    let row = format!("id INTEGER PRIMARY KEY, guid TEXT DEFAULT '{guid}' NOT NULL");
    sqlite::create(path, &SCHEMA.replace("{row}", &row), |database| {
        let aligned = if timeline.is_aligned { "1" } else { "0" };
        for pair in
            [["schema_version", "3"], ["uuid", &suffix], ["guid", &guid], ["rocprof_dist_aligned", aligned]]
        {
            database.insert("INSERT INTO rocpd_metadata (tag, value) VALUES (?, ?)", pair)?;
        }
        events::Events::write(database, &timeline)?;

        let tables = SCHEMA.lines().filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next());
        let rename = |name| {
            format!(
                "ALTER TABLE {name} RENAME TO {name}{suffix}; CREATE VIEW {name} AS SELECT * FROM {name}{suffix};"
            )
        };
        database.execute(&tables.map(rename).collect::<String>())
    })
}
