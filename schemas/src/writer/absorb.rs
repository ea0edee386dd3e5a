//! Joins stores that were built side by side, each from some of a run's hosts, into one.
//!
//! What the parts share (names, places in the code, communicators) is stored once. All other rows are
//! copied, and the ids in them translated. A column's name says which table it refers to.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Writer;
use crate::rows::{CallSite, Comm, Diagnostic, Frame, LaunchShape, World};
use crate::{FromRow, Row, Store, quote};

/// Columns of ids, and their tables.
const REFERENCES: [(&str, &str); 13] = [
    ("api", "names"),
    ("call_site", "call_sites"),
    ("comm", "comms"),
    ("frame", "frames"),
    ("gpu", "gpus"),
    ("kernel", "names"),
    ("kind", "names"),
    ("name", "names"),
    ("posted_by", "mpi_calls"),
    ("process", "processes"),
    ("series", "series"),
    ("shape", "launch_shapes"),
    ("world", "worlds"),
];
const NOT_COPIED: [&str; 3] = ["blocks", "diagnostics", "format"];

/// For each shared table, the new id of each of a part's rows.
type Translations = HashMap<&'static str, Vec<i64>>;

#[derive(Default)]
struct Shared {
    comms: Vec<Comm>,
    comm_ids: HashMap<(Option<i64>, i64), i64>,
    doubts_of_the_run: Vec<Diagnostic>,
}

impl Writer {
    /// Fills a new store from parts that hold nothing derived.
    pub fn absorb(&mut self, parts: &[PathBuf], progress: &dyn Fn(u64, u64)) -> Result<()> {
        let mut shared = Shared::default();
        self.store.execute(&format!("SET threads = {}", crate::store::threads()))?;
        for (done, path) in (0..).zip(parts) {
            progress(done, parts.len() as u64);
            let translations = self.share(&Store::open(path)?, &mut shared)?;
            self.store()?
                .execute(&format!("ATTACH {} AS part (READ_ONLY)", quote(&path.to_string_lossy())))?;
            self.copy(&translations).with_context(|| format!("cannot take in {}", path.display()))?;
            self.store.execute("DETACH part")?;
        }
        self.store.execute("SET threads = 1")?;
        shared.comms.iter().try_for_each(|comm| self.add(comm).map(drop))
    }

    fn share(&mut self, part: &Store, shared: &mut Shared) -> Result<Translations> {
        let names = part.names()?.iter().map(|name| self.name(name)).collect::<Result<_>>()?;
        let (worlds, sites) = (self.intern_all::<World>(part)?, self.intern_all::<CallSite>(part)?);
        let mut frames = Vec::new();
        for frame in part.table::<Frame>()? {
            let caller = frame.caller.map(|caller| translated(&frames, caller)).transpose()?;
            frames.push(self.intern(&Frame { caller, call_site: translated(&sites, frame.call_site)? })?);
        }
        let mut comms = Vec::new();
        for comm in part.table::<Comm>()? {
            let world = comm.world.map(|world| translated(&worlds, world)).transpose()?;
            comms.push(shared.comm(Comm { world, ..comm }));
        }
        for diagnostic in part.table::<Diagnostic>()? {
            if !shared.doubts_of_the_run.contains(&diagnostic) {
                self.add(&diagnostic)?;
                shared.doubts_of_the_run.extend(diagnostic.rank.is_none().then_some(diagnostic));
            }
        }
        Ok(HashMap::from([
            ("names", names),
            (World::TABLE, worlds),
            (CallSite::TABLE, sites),
            (Frame::TABLE, frames),
            (Comm::TABLE, comms),
            (LaunchShape::TABLE, self.intern_all::<LaunchShape>(part)?),
        ]))
    }

    fn intern_all<R: Row + FromRow + Clone + Eq + Hash + Send>(&mut self, part: &Store) -> Result<Vec<i64>> {
        part.table::<R>()?.iter().map(|row| self.intern(row)).collect()
    }

    fn copy(&mut self, translations: &Translations) -> Result<()> {
        let sql = "SELECT table_name, column_name, data_type = 'BIGINT' FROM duckdb_columns()
                   WHERE database_name = 'part' AND table_oid IN (SELECT table_oid FROM duckdb_tables())
                   ORDER BY table_name, column_index";
        let columns: Vec<(String, String, bool)> = self.store.all(sql, &[])?;
        let rows_before = self.absorbed_rows.clone();
        let select = |(_, column, is_integer): &(String, String, bool)| {
            let Some((_, table)) = REFERENCES.iter().find(|(name, _)| name == column && *is_integer) else {
                return format!("\"{column}\"");
            };
            match translations.get(table) {
                Some(ids) => format!("({ids:?}::BIGINT[])[{column} + 1]"),
                None => format!("{column} + {}", rows_before.get(*table).unwrap_or(&0)),
            }
        };
        for columns in columns.chunk_by(|a, b| a.0 == b.0) {
            let table = columns[0].0.as_str();
            let rows: i64 = self.store.one(&format!("SELECT count(*) FROM part.raw.{table}"), &[])?;
            if rows > 0 && !NOT_COPIED.contains(&table) && !translations.contains_key(table) {
                let list = Vec::from_iter(columns.iter().map(select)).join(", ");
                self.store
                    .execute(&format!("INSERT INTO raw.{table} SELECT {list} FROM part.raw.{table}"))?;
                *self.absorbed_rows.entry(table.into()).or_default() += rows;
            }
        }
        Ok(())
    }
}

impl Shared {
    /// Each part may know something of a communicator that the others do not.
    fn comm(&mut self, comm: Comm) -> i64 {
        let new_id = self.comms.len() as i64;
        let id = comm.key.map_or(new_id, |key| *self.comm_ids.entry((comm.world, key)).or_insert(new_id));
        match self.comms.get_mut(id as usize) {
            Some(known) => {
                known.name = known.name.take().or(comm.name);
                known.members = known.members.take().or(comm.members);
            }
            None => self.comms.push(comm),
        }
        id
    }
}

fn translated(ids: &[i64], id: i64) -> Result<i64> {
    ids.get(id as usize).copied().context("a part refers to a row that it lacks")
}
