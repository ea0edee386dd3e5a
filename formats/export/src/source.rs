//! What every format reads from: the store, its small tables, and the selection.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use schemas::rows::{CallSite, Gpu, LaunchShape, Process};
use schemas::{FromRow, Store, quote};

use crate::{Progress, Selection};

const ROWS_PER_TICK: u64 = 4096;

pub struct Source<'a> {
    pub store: &'a Store,
    pub selection: &'a Selection,
    /// The selected processes, by id.
    pub processes: BTreeMap<i64, Process>,
    names: Vec<String>,
    gpus: Vec<Gpu>,
    call_sites: Vec<CallSite>,
    shapes: Vec<LaunchShape>,
    workspace: PathBuf,
    progress: Progress<'a>,
    done: Cell<u64>,
    total: Cell<u64>,
    notes: RefCell<Vec<String>>,
}

fn row<T>(table: &[T], id: Option<i64>) -> Option<&T> {
    table.get(usize::try_from(id?).ok()?)
}

impl<'a> Source<'a> {
    pub fn new(
        store: &'a Store,
        selection: &'a Selection,
        workspace: PathBuf,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let sql = format!("SELECT rowid, * FROM raw.processes WHERE {}", selection.has_rank("rank"));
        let processes = BTreeMap::from_iter(store.all(&sql, &[])?);
        if processes.is_empty()
            && let (Some::<i64>(first), Some::<i64>(last)) =
                store.one("SELECT min(rank), max(rank) FROM processes", &[])?
        {
            bail!("the run has none of those ranks; its ranks lie from {first} to {last}");
        }
        let (names, gpus, call_sites, shapes) =
            (store.names()?, store.table()?, store.table()?, store.table()?);
        let (done, total, notes) = Default::default();
        Ok(Self {
            store,
            selection,
            processes,
            names,
            gpus,
            call_sites,
            shapes,
            workspace,
            progress,
            done,
            total,
            notes,
        })
    }

    pub fn name(&self, id: i64) -> &str {
        row(&self.names, Some(id)).map_or("", String::as_str)
    }

    pub fn gpu(&self, id: Option<i64>) -> Option<&Gpu> {
        row(&self.gpus, id)
    }

    pub fn call_site(&self, id: Option<i64>) -> Option<&CallSite> {
        row(&self.call_sites, id)
    }

    pub fn shape(&self, id: Option<i64>) -> Option<&LaunchShape> {
        row(&self.shapes, id)
    }

    /// The row of a query on [`Selection::events`].
    pub fn one<T: FromRow>(&self, sql: &str) -> Result<T> {
        self.store.one(&format!("{} {sql}", self.selection.events()), &[])
    }

    /// Streams a query on [`Selection::events`].
    pub fn each<T: FromRow>(&self, sql: &str, visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        self.store.each(&format!("{} {sql}", self.selection.events()), &[], visit)
    }

    /// Runs a query on [`Selection::events`] into a file, and returns what reads that in a `FROM`.
    /// DuckDB spills a large join to disk, but runs out of memory on many in one query.
    pub fn stage(&self, name: &str, sql: &str) -> Result<String> {
        let file = sql_path(&self.workspace.join(name))?;
        self.store.execute(&format!(
            "COPY ({} FROM ({sql})) TO {file} (FORMAT parquet)",
            self.selection.events()
        ))?;
        // A reader takes its path for a pattern.
        let pattern = file.replace('[', "[[]").replace('*', "[*]").replace('?', "[?]");
        Ok(format!("read_parquet({pattern}, hive_partitioning = false)"))
    }

    /// Stages the messages of which the calls in these columns are all selected.
    pub fn stage_messages(&self, calls: &[&str]) -> Result<String> {
        let mut conditions =
            Vec::from(["src_rank", "dst_rank"].map(|column| self.selection.has_rank(column)));
        if self.selection.has_time() {
            conditions.extend(calls.iter().map(|call| format!("{call} IN (SELECT id FROM calls)")));
        }
        self.stage("messages", &format!("FROM messages WHERE {}", conditions.join(" AND ")))
    }

    /// Adds to the rows that the progress bar expects.
    pub fn expect(&self, rows: i64) {
        self.total.set(self.total.get() + rows as u64);
    }

    /// Counts rows as done.
    pub fn advance(&self, rows: u64) -> Result<()> {
        let before = self.done.replace(self.done.get() + rows);
        if before / ROWS_PER_TICK == self.done.get() / ROWS_PER_TICK {
            return Ok(());
        }
        (self.progress)(self.done.get(), self.total.get())
    }

    /// Keeps something to tell the user.
    pub fn note(&self, note: String) {
        self.notes.borrow_mut().push(note);
    }

    pub fn into_notes(self) -> Vec<String> {
        self.notes.into_inner()
    }
}

/// A path as an SQL literal.
pub fn sql_path(path: &Path) -> Result<String> {
    path.to_str().map(quote).context("its path is not UTF-8; choose another")
}

/// Such as `GPU 3`.
pub fn gpu_label(gpu: Option<i64>) -> String {
    gpu.map_or("GPU".into(), |gpu| format!("GPU {gpu}"))
}
