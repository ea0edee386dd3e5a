//! Owned handles over DuckDB's C API. The `duckdb` crate would bring Arrow, which takes longer to
//! build than everything else here together.

pub(crate) mod read;
pub(crate) mod write;

use anyhow::{Result, anyhow, bail};
use libduckdb_sys as ffi;
use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use read::{Rows, Value};

/// Copies a C string that may be null.
///
/// # Safety
/// `text` is null or ends in a NUL.
unsafe fn owned(text: *const c_char) -> String {
    if text.is_null() {
        String::new()
    } else {
        // SAFETY: the caller's promise.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
    }
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|_| anyhow!("the text holds a NUL character"))
}

pub(crate) struct Database(ffi::duckdb_database);

// SAFETY: DuckDB's instance is made to be shared by threads, each with a connection of its own.
unsafe impl Send for Database {}
// SAFETY: as above.
unsafe impl Sync for Database {}

impl Database {
    pub fn open(path: &Path, settings: &[(&str, String)]) -> Result<Self> {
        // DuckDB reads prefixes such as `md:` and `~` in a relative path.
        let path = c_string(std::path::absolute(path)?.as_os_str().as_bytes())?;
        let pair = |(name, value): &(&str, String)| Ok((c_string(*name)?, c_string(value.as_str())?));
        let settings = settings.iter().map(pair).collect::<Result<Vec<_>>>()?;
        let (mut config, mut database, mut error) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the strings outlive the calls, and the configuration and message are freed once.
        unsafe {
            if ffi::duckdb_create_config(&mut config) != ffi::DuckDBSuccess {
                bail!("DuckDB is out of memory");
            }
            for (name, value) in &settings {
                if ffi::duckdb_set_config(config, name.as_ptr(), value.as_ptr()) != ffi::DuckDBSuccess {
                    ffi::duckdb_destroy_config(&mut config);
                    bail!("DuckDB refused the setting {name:?} = {value:?}");
                }
            }
            let state = ffi::duckdb_open_ext(path.as_ptr(), &mut database, config, &mut error);
            ffi::duckdb_destroy_config(&mut config);
            if state != ffi::DuckDBSuccess {
                let message = owned(error);
                ffi::duckdb_free(error.cast());
                bail!(message);
            }
        }
        Ok(Self(database))
    }

    pub fn connect(&self) -> Result<Connection> {
        let mut connection = null_mut();
        // SAFETY: the database is open, and the connection keeps its instance alive.
        if unsafe { ffi::duckdb_connect(self.0, &mut connection) } != ffi::DuckDBSuccess {
            bail!("DuckDB refused a connection");
        }
        Ok(Connection(connection))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // SAFETY: we own the handle.
        unsafe { ffi::duckdb_close(&mut self.0) }
    }
}

pub(crate) struct Connection(ffi::duckdb_connection);

// SAFETY: a connection is not tied to a thread.
unsafe impl Send for Connection {}
// SAFETY: DuckDB locks a connection for each call, and `interrupt` is made for other threads.
unsafe impl Sync for Connection {}

impl Connection {
    /// Runs any number of statements, and drops their results.
    pub fn execute(&self, sql: &str) -> Result<()> {
        let sql = c_string(sql)?;
        // SAFETY: the result is an out-parameter, for which zeros are valid.
        Rows::from_call(|result| unsafe { ffi::duckdb_query(self.0, sql.as_ptr(), result) }).map(drop)
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        let sql = c_string(sql)?;
        let mut statement = Statement(null_mut());
        // SAFETY: the statement is set even on failure, holds the message, and is freed by its drop.
        unsafe {
            if ffi::duckdb_prepare(self.0, sql.as_ptr(), &mut statement.0) != ffi::DuckDBSuccess {
                bail!(owned(ffi::duckdb_prepare_error(statement.0)));
            }
        }
        Ok(statement)
    }

    pub fn interrupt(&self) {
        // SAFETY: the connection is open.
        unsafe { ffi::duckdb_interrupt(self.0) }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: we own the handle; statements and results keep their own reference to its state.
        unsafe { ffi::duckdb_disconnect(&mut self.0) }
    }
}

pub(crate) struct Statement(ffi::duckdb_prepared_statement);

impl Statement {
    pub fn only_reads(&self) -> bool {
        // SAFETY: the statement was prepared.
        let kind = unsafe { ffi::duckdb_prepared_statement_type(self.0) };
        kind == ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_SELECT
            || kind == ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_EXPLAIN
    }

    /// Starts the statement. Its rows are computed as they are fetched.
    pub fn stream(&self, parameters: &[Value]) -> Result<Rows> {
        for (index, value) in (1..).zip(parameters) {
            // SAFETY: DuckDB checks the index and copies the value.
            let state = unsafe {
                match value {
                    Value::Null => ffi::duckdb_bind_null(self.0, index),
                    Value::Bool(value) => ffi::duckdb_bind_boolean(self.0, index, *value),
                    Value::Integer(value) => ffi::duckdb_bind_int64(self.0, index, i64::try_from(*value)?),
                    Value::Real(value) => ffi::duckdb_bind_double(self.0, index, *value),
                    Value::Text(text) | Value::Json(text) => ffi::duckdb_bind_varchar_length(
                        self.0,
                        index,
                        text.as_ptr().cast(),
                        text.len() as u64,
                    ),
                }
            };
            if state != ffi::DuckDBSuccess {
                bail!("the query has no parameter {index}");
            }
        }
        // SAFETY: the statement was prepared, and the result is an out-parameter.
        Rows::from_call(|result| unsafe { ffi::duckdb_execute_prepared_streaming(self.0, result) })
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: we own the handle.
        unsafe { ffi::duckdb_destroy_prepare(&mut self.0) }
    }
}

/// Up to 2,048 rows, column by column.
pub(crate) struct Chunk(ffi::duckdb_data_chunk);

// SAFETY: a chunk is plain memory that belongs to no connection.
unsafe impl Send for Chunk {}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: we own the handle.
        unsafe { ffi::duckdb_destroy_data_chunk(&mut self.0) }
    }
}
