//! Writes a store in other tools' formats, one module for each.

mod compute;
mod destination;
mod otf2;
mod perfetto;
mod rocpd;
mod selection;
mod source;
pub mod spreadsheet;
mod sqlite;
mod timeline;
mod views;

use std::path::Path;

use anyhow::{Context, Result};
use schemas::Store;

use crate::destination::Destination;
pub use crate::selection::Selection;
use crate::source::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Perfetto,
    Rocpd,
    RocprofCompute,
    Otf2,
    Parquet,
    Csv,
}

/// Is told how much is done, of how much. An error from it ends the export.
pub type Progress<'a> = &'a dyn Fn(u64, u64) -> Result<()>;

/// Writes all of the export or nothing, and returns what the user should know about it.
pub fn write(
    store: &Store,
    format: Format,
    selection: &Selection,
    path: &Path,
    progress: Progress,
) -> Result<Vec<String>> {
    let (write, is_folder): (fn(&Source, &Path) -> Result<()>, _) = match format {
        Format::Perfetto => (perfetto::write, false),
        Format::Rocpd => (rocpd::write, false),
        Format::RocprofCompute => (compute::write, false),
        Format::Otf2 => (otf2::write, true),
        Format::Parquet => (views::write_parquet, true),
        Format::Csv => (views::write_csv, true),
    };
    let destination = Destination::prepare(path, is_folder)?;
    let source = Source::new(store, selection, destination.workspace(), progress)?;
    write(&source, &destination.draft()).with_context(|| format!("cannot write {}", path.display()))?;
    progress(1, 1)?;
    if matches!(format, Format::Rocpd | Format::RocprofCompute) {
        sqlite::remove_logs(&destination.path);
    }
    destination.finish()?;
    Ok(source.into_notes())
}
