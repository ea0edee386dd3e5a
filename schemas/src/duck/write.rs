//! Writes Rust values straight into DuckDB's vectors, and appends those to tables.

use super::{Chunk, Connection, c_string, owned};
use anyhow::{Result, bail};
use libduckdb_sys as ffi;
use std::ffi::c_void;
use std::ptr::null_mut;

/// The type of a table's column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    BigInt,
    Double,
    Boolean,
    Varchar,
    Blob,
}

impl ColumnType {
    fn id(self) -> ffi::duckdb_type {
        match self {
            Self::BigInt => ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT,
            Self::Double => ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE,
            Self::Boolean => ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN,
            Self::Varchar => ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR,
            Self::Blob => ffi::DUCKDB_TYPE_DUCKDB_TYPE_BLOB,
        }
    }
}

/// A row of a table in the `raw` schema.
pub trait Row: 'static {
    const TABLE: &'static str;
    const COLUMNS: &'static [(&'static str, ColumnType)];

    /// Puts one value for each of the columns.
    fn write(&self, cells: &mut CellWriter);
}

/// A value that fits one cell.
pub trait ToCell {
    const TYPE: ColumnType;

    fn put(&self, cells: &mut CellWriter);
}

struct Column {
    kind: ColumnType,
    vector: ffi::duckdb_vector,
    data: *mut c_void,
    /// Null until the column has a NULL.
    validity: *mut u64,
}

/// A chunk that is being filled.
pub struct CellWriter {
    chunk: Chunk,
    columns: Vec<Column>,
    rows: usize,
    capacity: usize,
    next: usize,
}

// SAFETY: the pointers lead into the chunk, which moves with them.
unsafe impl Send for CellWriter {}

impl CellWriter {
    pub(crate) fn new(columns: &[(&str, ColumnType)]) -> Self {
        // SAFETY: the chunk copies the types, and its vectors live as long as it does.
        unsafe {
            let mut types: Vec<_> =
                columns.iter().map(|(_, kind)| ffi::duckdb_create_logical_type(kind.id())).collect();
            let chunk = Chunk(ffi::duckdb_create_data_chunk(types.as_mut_ptr(), types.len() as u64));
            types.iter_mut().for_each(|kind| ffi::duckdb_destroy_logical_type(kind));
            assert!(!chunk.0.is_null(), "out of memory");
            let column = |(index, &(_, kind))| {
                let vector = ffi::duckdb_data_chunk_get_vector(chunk.0, index);
                Column { kind, vector, data: ffi::duckdb_vector_get_data(vector), validity: null_mut() }
            };
            let columns = (0..).zip(columns).map(column).collect();
            Self { chunk, columns, rows: 0, capacity: ffi::duckdb_vector_size() as usize, next: 0 }
        }
    }

    /// Adds a row, and says whether the chunk is now full.
    #[inline]
    pub(crate) fn push(&mut self, row: &impl Row) -> bool {
        assert!(self.rows < self.capacity);
        self.next = 0;
        row.write(self);
        assert!(self.next == self.columns.len());
        self.rows += 1;
        self.rows == self.capacity
    }

    pub(crate) fn into_chunk(self) -> Chunk {
        // SAFETY: that many rows were written in full.
        unsafe { ffi::duckdb_data_chunk_set_size(self.chunk.0, self.rows as u64) };
        self.chunk
    }

    #[inline]
    fn column(&mut self, kind: ColumnType) -> &mut Column {
        let column = &mut self.columns[self.next];
        assert!(column.kind == kind);
        self.next += 1;
        column
    }

    fn put_bytes(&mut self, kind: ColumnType, bytes: &[u8]) {
        let (row, vector) = (self.rows as u64, self.column(kind).vector);
        // SAFETY: the vector holds strings and has this row; DuckDB copies the bytes.
        unsafe {
            ffi::duckdb_vector_assign_string_element_len(
                vector,
                row,
                bytes.as_ptr().cast(),
                bytes.len() as u64,
            )
        }
    }
}

macro_rules! numbers {
    ($($type:ty => $kind:ident),*) => {$(
        impl ToCell for $type {
            const TYPE: ColumnType = ColumnType::$kind;

            #[inline]
            fn put(&self, cells: &mut CellWriter) {
                let row = cells.rows;
                // SAFETY: `column` checks the type, and `push` that the row is within the chunk.
                unsafe { cells.column(Self::TYPE).data.cast::<$type>().add(row).write(*self) }
            }
        }
    )*};
}

numbers!(i64 => BigInt, f64 => Double, bool => Boolean);

impl ToCell for String {
    const TYPE: ColumnType = ColumnType::Varchar;

    fn put(&self, cells: &mut CellWriter) {
        cells.put_bytes(Self::TYPE, self.as_bytes());
    }
}

impl ToCell for Vec<u8> {
    const TYPE: ColumnType = ColumnType::Blob;

    fn put(&self, cells: &mut CellWriter) {
        cells.put_bytes(Self::TYPE, self);
    }
}

impl<T: ToCell> ToCell for Option<T> {
    const TYPE: ColumnType = T::TYPE;

    #[inline]
    fn put(&self, cells: &mut CellWriter) {
        if let Some(value) = self {
            return value.put(cells);
        }
        let row = cells.rows;
        let column = cells.column(Self::TYPE);
        // SAFETY: once writable, the mask has a bit for each row and stays where it is.
        unsafe {
            if column.validity.is_null() {
                ffi::duckdb_vector_ensure_validity_writable(column.vector);
                column.validity = ffi::duckdb_vector_get_validity(column.vector);
            }
            *column.validity.add(row / 64) &= !(1 << (row % 64));
        }
    }
}

/// Appends chunks to one table.
pub(crate) struct Appender(ffi::duckdb_appender);

impl Appender {
    pub fn new(connection: &Connection, table: &str) -> Result<Self> {
        let table = c_string(table)?;
        let mut appender = Self(null_mut());
        // SAFETY: the appender is set even on failure, and is dropped before its connection.
        let state = unsafe {
            ffi::duckdb_appender_create(connection.0, c"raw".as_ptr(), table.as_ptr(), &mut appender.0)
        };
        appender.check(state)?;
        Ok(appender)
    }

    pub fn append(&self, chunk: &Chunk) -> Result<()> {
        // SAFETY: both are live; DuckDB checks the chunk's types against the table's.
        self.check(unsafe { ffi::duckdb_append_data_chunk(self.0, chunk.0) })
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: the appender is live.
        self.check(unsafe { ffi::duckdb_appender_flush(self.0) })
    }

    fn check(&self, state: ffi::duckdb_state) -> Result<()> {
        if state != ffi::DuckDBSuccess {
            // SAFETY: the message is null or belongs to the appender.
            bail!(unsafe { owned(ffi::duckdb_appender_error(self.0)) });
        }
        Ok(())
    }
}

impl Drop for Appender {
    fn drop(&mut self) {
        // SAFETY: we own the handle.
        unsafe { ffi::duckdb_appender_destroy(&mut self.0) };
    }
}
