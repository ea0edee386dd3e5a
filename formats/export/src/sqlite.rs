//! What the two SQLite formats share.

use std::cell::RefCell;
use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, Params, Statement};
use rustc_hash::FxHashMap;

pub struct Database<'c> {
    connection: &'c Connection,
    statements: RefCell<FxHashMap<String, Statement<'c>>>,
}

/// Creates a database, and lets `fill` write to it in one transaction.
pub fn create(path: &Path, schema: &str, fill: impl FnOnce(&Database) -> Result<()>) -> Result<()> {
    let connection = Connection::open(path)?;
    // A draft that fails is thrown away, so it needs no journal.
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
    connection.execute_batch(schema)?;
    fill(&Database { connection: &connection, statements: RefCell::default() })?;
    connection.execute_batch("COMMIT")?;
    Ok(connection.close().map_err(|(_, error)| error)?)
}

/// Optiq can leave a log beside a database, which SQLite would replay into the file that replaces it.
pub fn remove_logs(path: &Path) {
    for suffix in ["-wal", "-shm", "-journal"] {
        let mut log = path.as_os_str().to_owned();
        log.push(suffix);
        let _ = std::fs::remove_file(log);
    }
}

impl Database<'_> {
    /// Runs an `INSERT`, which is prepared once, and returns the row's id.
    pub fn insert(&self, sql: &str, values: impl Params) -> Result<i64> {
        let mut statements = self.statements.borrow_mut();
        if let Some(statement) = statements.get_mut(sql) {
            return Ok(statement.insert(values)?);
        }
        Ok(statements.entry(sql.into()).or_insert(self.connection.prepare(sql)?).insert(values)?)
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }
}
