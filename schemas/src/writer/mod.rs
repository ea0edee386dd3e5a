//! Builds a store beside its final place, and moves it there only once it is whole.

mod absorb;
mod loader;

use crate::rows::{Diagnostic, Name};
use crate::store::threads;
use crate::{CellWriter, Row, Store};
use anyhow::{Context, Result};
use loader::Loader;
use rustc_hash::FxHashMap;
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fs;
use std::hash::{BuildHasher, Hash, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Worth knowing; nothing is missing.
    Info,
    /// Something is missing or in doubt.
    Warning,
    /// A whole source or rank is missing.
    Error,
}

struct Table {
    name: &'static str,
    rows: i64,
    pending: Option<CellWriter>,
}

/// The folder that holds the unfinished file, its log and its spill files.
struct Workspace(PathBuf);

impl Workspace {
    /// Each attempt has a name of its own, so that none can publish another's unfinished file.
    fn beside(path: &Path) -> std::io::Result<Self> {
        let stem = path.with_extension("building-");
        let parent = stem.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let prefix = stem.file_name().unwrap_or_default().as_encoded_bytes();
        for entry in fs::read_dir(parent)?.flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(prefix) {
                drop(Self(entry.path()));
            }
        }
        let folder = path.with_extension(format!("building-{:016x}", RandomState::new().hash_one(path)));
        fs::create_dir(&folder).map(|()| Self(folder))
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// The only way into a store. Dropped before [`finish`](Self::finish), it leaves nothing behind.
pub struct Writer {
    // Dropped in this order: the database must be closed before its folder goes.
    loader: Loader,
    store: Arc<Store>,
    workspace: Workspace,
    path: PathBuf,
    tables: FxHashMap<TypeId, Table>,
    /// The rows that tables had from [`absorb`](Self::absorb), before any was added.
    absorbed_rows: HashMap<String, i64>,
    names: HashMap<Box<str>, i64>,
    interned: FxHashMap<TypeId, Box<dyn Any + Send>>,
}

impl Writer {
    /// Starts the store that will be at `path`. What an earlier attempt left is removed, which
    /// makes it fail if it still runs.
    pub fn create(path: &Path) -> Result<Self> {
        let workspace =
            Workspace::beside(path).with_context(|| format!("cannot write beside {}", path.display()))?;
        let settings = [
            // DuckDB 1.4 refuses the files that newer versions write by default.
            ("storage_compatibility_version", "v1.2.0".into()),
            // Every table takes a block at least; in smaller ones than these, DuckDB packs no bits.
            ("default_block_size", "65536".into()),
            // The loader's threads do their own compressing; given a helper, they would spin and wait for it.
            ("threads", "1".into()),
            // One checkpoint, at the end.
            ("checkpoint_threshold", "1TB".into()),
        ];
        let store = Arc::new(Store::with_settings(&workspace.0.join("profile.duckdb"), &settings)?);
        let loader = Loader::start(&store.database)?;
        let (tables, absorbed_rows, names, interned) = Default::default();
        Ok(Self { loader, store, workspace, path: path.to_owned(), tables, absorbed_rows, names, interned })
    }

    /// Adds a row, and returns its id.
    #[inline]
    pub fn add<R: Row>(&mut self, row: &R) -> Result<i64> {
        let table = self.tables.entry(TypeId::of::<R>()).or_insert_with(|| Table {
            name: R::TABLE,
            rows: self.absorbed_rows.get(R::TABLE).copied().unwrap_or(0),
            pending: None,
        });
        let is_full = table.pending.get_or_insert_with(|| CellWriter::new(R::COLUMNS)).push(row);
        table.rows += 1;
        if is_full && let Some(cells) = table.pending.take() {
            self.loader.append(R::TABLE, cells.into_chunk())?;
        }
        Ok(table.rows - 1)
    }

    /// The id that the next row of a table will get.
    pub fn next_id<R: Row>(&self) -> i64 {
        let added = self.tables.get(&TypeId::of::<R>()).map(|table| table.rows);
        added.or_else(|| self.absorbed_rows.get(R::TABLE).copied()).unwrap_or(0)
    }

    /// Adds a row unless an equal one was interned before, and returns its id.
    pub fn intern<R: Row + Clone + Eq + Hash + Send>(&mut self, row: &R) -> Result<i64> {
        if let Some(&id) = self.interned::<R>().get(row) {
            return Ok(id);
        }
        let id = self.add(row)?;
        self.interned::<R>().insert(row.clone(), id);
        Ok(id)
    }

    fn interned<R: Row + Send>(&mut self) -> &mut HashMap<R, i64> {
        let known =
            self.interned.entry(TypeId::of::<R>()).or_insert_with(|| Box::new(HashMap::<R, i64>::new()));
        known.downcast_mut().expect("the key is the type")
    }

    /// The id by which events refer to a string.
    pub fn name(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.names.get(text) {
            return Ok(id);
        }
        let id = self.add(&Name { text: text.to_owned() })?;
        self.names.insert(text.into(), id);
        Ok(id)
    }

    /// Records a loss or a doubt.
    pub fn diagnose(
        &mut self,
        severity: Severity,
        code: &str,
        rank: Option<i64>,
        count: Option<i64>,
        message: &str,
    ) -> Result<()> {
        let severity = match severity {
            Severity::Info => "info",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        let row =
            Diagnostic { severity: severity.into(), code: code.into(), rank, count, message: message.into() };
        self.add(&row).map(drop)
    }

    /// The store so far, for reading and for statements that fill derived tables. A table that a
    /// statement inserts into cannot also get ids from [`add`](Self::add).
    pub fn store(&mut self) -> Result<&Store> {
        for table in self.tables.values_mut() {
            if let Some(cells) = table.pending.take() {
                self.loader.append(table.name, cells.into_chunk())?;
            }
        }
        self.loader.commit()?;
        Ok(&self.store)
    }

    /// As [`store`](Self::store), for reading while rows are added. Drop it before [`finish`](Self::finish).
    pub fn reader(&mut self) -> Result<Arc<Store>> {
        self.store()?;
        Ok(self.store.clone())
    }

    /// Puts the store in its place.
    pub fn finish(mut self) -> Result<()> {
        self.store()?
            .execute(&format!("SET threads = {}; {}", threads(), crate::rows::indexing_script()))
            .context("cannot write the store")?;
        let Self { mut loader, store, workspace, path, .. } = self;
        loader.stop().map_or_else(|| store.execute("CHECKPOINT"), Err).context("cannot write the store")?;
        let built = store.path().to_owned();
        drop(store);
        fs::rename(&built, &path).with_context(|| format!("cannot create {}", path.display()))?;
        drop(workspace);
        Ok(())
    }
}
