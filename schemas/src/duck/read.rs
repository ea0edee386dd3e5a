//! Reads results as Rust values, straight from DuckDB's vectors.

use super::{Chunk, owned};
use anyhow::{Result, anyhow, bail};
use libduckdb_sys as ffi;
use std::ffi::c_void;

/// A parameter of a query, or a cell of a result whose types are not known beforehand.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Real(f64),
    Text(String),
    /// A list, struct or map, as JSON.
    Json(String),
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Text(text) | Self::Json(text) => f.write_str(text),
        }
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Integer(value.into())
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Real(value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// How a column's values lie in memory, or why we do not read them directly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    Text,
    Blob,
    Decimal,
    Nested,
    Other,
}

impl Layout {
    fn of(kind: ffi::duckdb_type) -> Self {
        match kind {
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN => Self::Bool,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_TINYINT => Self::I8,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_SMALLINT => Self::I16,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER => Self::I32,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT => Self::I64,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT => Self::I128,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_UTINYINT => Self::U8,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_USMALLINT => Self::U16,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_UINTEGER => Self::U32,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_UBIGINT => Self::U64,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_FLOAT => Self::F32,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE => Self::F64,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR => Self::Text,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_BLOB => Self::Blob,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_DECIMAL => Self::Decimal,
            ffi::DUCKDB_TYPE_DUCKDB_TYPE_LIST
            | ffi::DUCKDB_TYPE_DUCKDB_TYPE_ARRAY
            | ffi::DUCKDB_TYPE_DUCKDB_TYPE_STRUCT
            | ffi::DUCKDB_TYPE_DUCKDB_TYPE_MAP => Self::Nested,
            _ => Self::Other,
        }
    }
}

/// A query's result.
pub(crate) struct Rows(Box<ffi::duckdb_result>);

impl Rows {
    pub fn from_call(call: impl FnOnce(*mut ffi::duckdb_result) -> ffi::duckdb_state) -> Result<Self> {
        // SAFETY: the struct holds only numbers and pointers, and DuckDB can destroy one of zeros.
        let mut rows = Self(Box::new(unsafe { std::mem::zeroed() }));
        if call(&mut *rows.0) != ffi::DuckDBSuccess {
            bail!(rows.error());
        }
        Ok(rows)
    }

    fn error(&mut self) -> String {
        // SAFETY: the message is null or belongs to the result.
        unsafe { owned(ffi::duckdb_result_error(&mut *self.0)) }
    }

    pub fn columns(&mut self) -> Vec<(String, Layout)> {
        let result = &raw mut *self.0;
        // SAFETY: the indices are in range, and the names belong to the result.
        unsafe {
            (0..ffi::duckdb_column_count(result))
                .map(|i| {
                    (
                        owned(ffi::duckdb_column_name(result, i)),
                        Layout::of(ffi::duckdb_column_type(result, i)),
                    )
                })
                .collect()
        }
    }

    pub fn for_each(mut self, mut visit: impl FnMut(&mut CellReader) -> Result<()>) -> Result<()> {
        let layouts: Vec<Layout> = self.columns().into_iter().map(|(_, layout)| layout).collect();
        loop {
            // SAFETY: the result is live.
            let chunk = Chunk(unsafe { ffi::duckdb_fetch_chunk(*self.0) });
            if chunk.0.is_null() {
                let error = self.error();
                return if error.is_empty() { Ok(()) } else { Err(anyhow!(error)) };
            }
            // SAFETY: the chunk has these columns, and outlives the reader that points into it.
            let (length, columns) = unsafe {
                let column = |(index, &layout)| {
                    let vector = ffi::duckdb_data_chunk_get_vector(chunk.0, index);
                    let (data, validity) =
                        (ffi::duckdb_vector_get_data(vector), ffi::duckdb_vector_get_validity(vector));
                    Column { layout, data, validity }
                };
                (ffi::duckdb_data_chunk_get_size(chunk.0), (0..).zip(&layouts).map(column).collect())
            };
            let mut cells = CellReader { columns, row: 0, next: 0 };
            for row in 0..length as usize {
                (cells.row, cells.next) = (row, 0);
                visit(&mut cells)?;
            }
        }
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        // SAFETY: we own the result.
        unsafe { ffi::duckdb_destroy_result(&mut *self.0) }
    }
}

#[derive(Clone, Copy)]
struct Column {
    layout: Layout,
    data: *mut c_void,
    validity: *mut u64,
}

/// The cells of one row, from left to right.
pub struct CellReader {
    columns: Vec<Column>,
    row: usize,
    next: usize,
}

impl CellReader {
    /// The next column, unless its cell is NULL.
    #[inline]
    fn peek(&self) -> Option<Column> {
        let column = *self.columns.get(self.next)?;
        // SAFETY: a mask, where there is one, has a bit for each row of the chunk.
        let is_valid = column.validity.is_null()
            || unsafe { *column.validity.add(self.row / 64) } >> (self.row % 64) & 1 == 1;
        is_valid.then_some(column)
    }

    /// # Safety
    /// `T` is the type of `column`'s layout.
    #[inline]
    unsafe fn get<T>(&self, column: Column) -> T {
        // SAFETY: the caller's promise, and the row is within the chunk.
        unsafe { column.data.cast::<T>().add(self.row).read() }
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        let column = self.peek().filter(|column| matches!(column.layout, Layout::Text | Layout::Blob));
        let column = column.ok_or_else(|| self.mismatch(self.next, "text"))?;
        self.next += 1;
        // SAFETY: both layouts are `duckdb_string_t`, whose bytes live as long as the chunk.
        unsafe {
            let string = column.data.cast::<ffi::duckdb_string_t>().add(self.row);
            let length = ffi::duckdb_string_t_length(*string) as usize;
            Ok(std::slice::from_raw_parts(ffi::duckdb_string_t_data(string).cast::<u8>(), length).to_vec())
        }
    }

    #[cold]
    fn mismatch(&self, index: usize, wanted: &str) -> anyhow::Error {
        let found = self.columns.get(index).map(|column| column.layout);
        anyhow!("column {} of a query is NULL or not {wanted} (it is {found:?})", index + 1)
    }
}

/// A value that one or more cells can be read as: a scalar, a tuple or a table's row.
pub trait FromRow: Sized {
    fn read(cells: &mut CellReader) -> Result<Self>;
}

impl FromRow for Value {
    fn read(cells: &mut CellReader) -> Result<Self> {
        let Some(column) = cells.peek() else {
            cells.next += 1;
            return Ok(Self::Null);
        };
        // SAFETY: each arm reads the type of its layout.
        let value = unsafe {
            match column.layout {
                Layout::Bool => Self::Bool(cells.get::<u8>(column) != 0),
                Layout::I8 => Self::Integer(cells.get::<i8>(column).into()),
                Layout::I16 => Self::Integer(cells.get::<i16>(column).into()),
                Layout::I32 => Self::Integer(cells.get::<i32>(column).into()),
                Layout::I64 => Self::Integer(cells.get::<i64>(column).into()),
                Layout::U8 => Self::Integer(cells.get::<u8>(column).into()),
                Layout::U16 => Self::Integer(cells.get::<u16>(column).into()),
                Layout::U32 => Self::Integer(cells.get::<u32>(column).into()),
                Layout::U64 => Self::Integer(cells.get::<u64>(column).into()),
                Layout::I128 => {
                    let ffi::duckdb_hugeint { lower, upper } = cells.get(column);
                    Self::Integer(i128::from(upper) << 64 | i128::from(lower))
                }
                Layout::F32 => Self::Real(cells.get::<f32>(column).into()),
                Layout::F64 => Self::Real(cells.get(column)),
                Layout::Text => return String::read(cells).map(Self::Text),
                _ => return Err(cells.mismatch(cells.next, "a number or text")),
            }
        };
        cells.next += 1;
        Ok(value)
    }
}

impl FromRow for i64 {
    #[inline(always)]
    fn read(cells: &mut CellReader) -> Result<Self> {
        if let Some(column @ Column { layout: Layout::I64, .. }) = cells.peek() {
            cells.next += 1;
            // SAFETY: the layout was just checked.
            return Ok(unsafe { cells.get(column) });
        }
        read_other_integer(cells)
    }
}

#[cold]
fn read_other_integer(cells: &mut CellReader) -> Result<i64> {
    match Value::read(cells)? {
        // Only a sum of absurd inputs gets this far out.
        Value::Integer(value) => Ok(value.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
        _ => Err(cells.mismatch(cells.next - 1, "an integer")),
    }
}

impl FromRow for f64 {
    fn read(cells: &mut CellReader) -> Result<Self> {
        match Value::read(cells)? {
            Value::Real(value) => Ok(value),
            Value::Integer(value) => Ok(value as f64),
            _ => Err(cells.mismatch(cells.next - 1, "a number")),
        }
    }
}

impl FromRow for bool {
    #[inline]
    fn read(cells: &mut CellReader) -> Result<Self> {
        let column = cells.peek().filter(|column| column.layout == Layout::Bool);
        let column = column.ok_or_else(|| cells.mismatch(cells.next, "a boolean"))?;
        cells.next += 1;
        // SAFETY: the layout was just checked.
        Ok(unsafe { cells.get::<u8>(column) } != 0)
    }
}

impl FromRow for Vec<u8> {
    fn read(cells: &mut CellReader) -> Result<Self> {
        cells.bytes()
    }
}

impl FromRow for String {
    fn read(cells: &mut CellReader) -> Result<Self> {
        Ok(Self::from_utf8(cells.bytes()?)?)
    }
}

impl<T: FromRow> FromRow for Option<T> {
    #[inline]
    fn read(cells: &mut CellReader) -> Result<Self> {
        if cells.peek().is_some() {
            return T::read(cells).map(Some);
        }
        cells.next += 1;
        Ok(None)
    }
}

/// All the cells that are left.
impl FromRow for Vec<Value> {
    fn read(cells: &mut CellReader) -> Result<Self> {
        (cells.next..cells.columns.len()).map(|_| Value::read(cells)).collect()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: FromRow, $($rest: FromRow),*> FromRow for ($first, $($rest),*) {
            #[inline]
            fn read(cells: &mut CellReader) -> Result<Self> {
                Ok(($first::read(cells)?, $($rest::read(cells)?),*))
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
