//! Opens a store and asks it questions.

use crate::duck::Database;
use crate::{FORMAT_VERSION, FromRow, Row, Value};
use anyhow::{Context, Result, anyhow, bail};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// What DuckDB may keep in memory before it spills, unless `ROCPROF_DIST_DUCKDB_MEMORY` says otherwise.
const MEMORY_LIMIT: &str = "1GB";
/// Login nodes have many cores and many users.
const MAX_THREADS: usize = 8;

pub(crate) fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS))
}

/// `text` as an SQL string literal.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A store, open for queries. Threads can share it, and queries can nest.
pub struct Store {
    pub(crate) database: Database,
    path: PathBuf,
}

impl Store {
    /// Opens a store so that no query can change it or touch any other file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_finished(path, "SET enable_external_access = false; SET lock_configuration = true")
    }

    /// Opens a store for our own `COPY` statements, which write other files.
    pub fn open_for_export(path: &Path) -> Result<Self> {
        Self::open_finished(path, "")
    }

    fn open_finished(path: &Path, restrictions: &str) -> Result<Self> {
        let not_a_run =
            || anyhow!("{} is not a run; give a run folder or its profile.duckdb", path.display());
        // Given a CSV or SQLite file, DuckDB would try to open that.
        let mut header = [0; 12];
        let mut file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        if file.read_exact(&mut header).is_err() || &header[8..] != b"DUCK" {
            return Err(not_a_run());
        }
        // The run's folder may be read-only, or on a slow file system.
        let spill = std::env::temp_dir().join(format!("rocprof-dist-spill-{}", std::process::id()));
        let settings = [("access_mode", "READ_ONLY".into()), ("temp_directory", spill.display().to_string())];
        let store = Self::with_settings(path, &settings).with_context(|| {
            format!("cannot read {}, which is damaged or from a newer rocprof-dist", path.display())
        })?;
        if !restrictions.is_empty() {
            store.execute(restrictions)?;
        }
        let version: i64 = store.one("SELECT version FROM raw.format", &[]).map_err(|_| not_a_run())?;
        if version > FORMAT_VERSION {
            bail!(
                "{} has format version {version}, and this rocprof-dist reads up to {FORMAT_VERSION}; \
                 install a newer rocprof-dist",
                path.display()
            );
        }
        Ok(store)
    }

    pub(crate) fn with_settings(path: &Path, more: &[(&'static str, String)]) -> Result<Self> {
        let memory = std::env::var("ROCPROF_DIST_DUCKDB_MEMORY").unwrap_or_else(|_| MEMORY_LIMIT.into());
        let mut settings = vec![
            // Compute nodes often cannot reach the network.
            ("autoinstall_known_extensions", "false".into()),
            ("autoload_known_extensions", "false".into()),
            ("threads", threads().to_string()),
            ("memory_limit", memory),
        ];
        settings.extend_from_slice(more);
        Ok(Self { database: Database::open(path, &settings)?, path: path.to_owned() })
    }

    /// Has DuckDB cache less, for a caller that needs the memory itself. A limit that the user set stays.
    pub fn cache_less(&self) {
        if std::env::var_os("ROCPROF_DIST_DUCKDB_MEMORY").is_none() {
            // It fails if DuckDB needs more just now, and the limit then stays as it was.
            let _ = self.execute("SET memory_limit = '700MB'");
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs statements on a connection of their own, so temporary tables do not outlast the call.
    pub fn execute(&self, sql: &str) -> Result<()> {
        self.database.connect()?.execute(sql)
    }

    /// Streams a query's rows. Parameters are `?` or `$1`.
    pub fn each<T: FromRow>(
        &self,
        sql: &str,
        parameters: &[Value],
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let connection = self.database.connect()?;
        let statement = connection.prepare(sql)?;
        statement.stream(parameters)?.for_each(|cells| visit(T::read(cells)?))
    }

    /// All the rows of a query.
    pub fn all<T: FromRow>(&self, sql: &str, parameters: &[Value]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, parameters, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The row of a query that has exactly one.
    pub fn one<T: FromRow>(&self, sql: &str, parameters: &[Value]) -> Result<T> {
        let rows = <[T; 1]>::try_from(self.all(sql, parameters)?);
        rows.map(|[row]| row).map_err(|rows| anyhow!("expected one row, not {}, from: {sql}", rows.len()))
    }

    /// Streams a table's rows with their ids, in order.
    pub fn scan<R: Row + FromRow>(&self, mut visit: impl FnMut(i64, R) -> Result<()>) -> Result<()> {
        self.each(&format!("SELECT rowid, * FROM raw.{}", R::TABLE), &[], |(id, row)| visit(id, row))
    }

    /// A whole table, indexed by id.
    pub fn table<R: Row + FromRow>(&self) -> Result<Vec<R>> {
        self.all(&format!("SELECT * FROM raw.{}", R::TABLE), &[])
    }

    /// The strings that events refer to, indexed by id.
    pub fn names(&self) -> Result<Vec<String>> {
        self.all("SELECT text FROM raw.names", &[])
    }
}
