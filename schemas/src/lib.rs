//! The store: its tables and public views, and the only code that opens DuckDB.
//!
//! A [`Writer`] builds a store from typed [`rows`]; a [`Store`] answers queries on one.

mod duck;
mod layout;
pub mod rows;
mod store;
mod user_query;
mod writer;

pub use duck::read::{CellReader, FromRow, Value};
pub use duck::write::{CellWriter, ColumnType, Row, ToCell};
pub use layout::{FORMAT_VERSION, View, views};
pub use store::{Store, quote};
pub use user_query::{UserQuery, json};
pub use writer::{Severity, Writer};
