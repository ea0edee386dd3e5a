//! Rows in aligned columns.

use std::io::Write;

use anyhow::Result;
use schemas::Value;
use unicode_width::UnicodeWidthStr;

/// The widths come from the first rows, so that a long result streams.
const MEASURED_ROWS: usize = 1000;

struct Column {
    width: usize,
    is_number: bool,
}

pub struct Table<'a> {
    out: &'a mut dyn Write,
    columns: Vec<Column>,
    /// The header and the first rows, until they are printed.
    held: Vec<Vec<String>>,
}

impl<'a> Table<'a> {
    pub fn new(names: Vec<String>, out: &'a mut dyn Write) -> Self {
        let header: Vec<String> = names.into_iter().map(|name| cell(Value::Text(name))).collect();
        let columns = header.iter().map(|name| Column { width: name.width(), is_number: false }).collect();
        Self { out, columns, held: vec![header] }
    }

    /// Says of each column whether its text stands for a number.
    pub fn align_right(&mut self, columns: impl Iterator<Item = bool>) {
        self.columns.iter_mut().zip(columns).for_each(|(column, is_number)| column.is_number = is_number);
    }

    pub fn push(&mut self, row: Vec<Value>) -> Result<()> {
        for (column, value) in self.columns.iter_mut().zip(&row) {
            column.is_number |= matches!(value, Value::Integer(_) | Value::Real(_));
        }
        let cells: Vec<String> = row.into_iter().map(cell).collect();
        if self.held.is_empty() {
            return self.print(&cells);
        }
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            column.width = column.width.max(cell.width());
        }
        self.held.push(cells);
        if self.held.len() > MEASURED_ROWS { self.finish() } else { Ok(()) }
    }

    /// Prints the rows that are still held.
    pub fn finish(&mut self) -> Result<()> {
        let mut held = std::mem::take(&mut self.held);
        if !held.is_empty() {
            held.insert(1, self.columns.iter().map(|column| "-".repeat(column.width)).collect());
        }
        held.iter().try_for_each(|cells| self.print(cells))
    }

    fn print(&mut self, cells: &[String]) -> Result<()> {
        let padded = self.columns.iter().zip(cells).map(|(column, cell)| {
            let padding = " ".repeat(column.width.saturating_sub(cell.width()));
            if column.is_number { padding + cell } else { format!("{cell}{padding}") }
        });
        Ok(writeln!(self.out, "{}", Vec::from_iter(padded).join("  ").trim_end())?)
    }
}

fn cell(value: Value) -> String {
    analysis::units::printable(&value.to_string()).into_owned()
}
