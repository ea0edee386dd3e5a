//! Writes a store in other tools' formats.

pub mod spreadsheet;
