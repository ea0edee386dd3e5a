//! What `top` shows, apart from how: a few lines of summary, and tables.

use std::fmt;

use analysis::units;
use unicode_width::UnicodeWidthStr;

/// A printed table stops here, so that a snapshot of thousands of ranks can still be read.
const PRINTED_ROWS: usize = 16;
const BAR_WIDTH: usize = 10;

#[derive(Default)]
pub struct Screen {
    pub(crate) title: String,
    pub(crate) summary: Vec<Note>,
    pub(crate) tables: Vec<Table>,
}

pub(crate) struct Note {
    pub text: String,
    pub is_alarming: bool,
}

pub(crate) struct Table {
    pub title: &'static str,
    pub columns: &'static [&'static str],
    /// The most telling first.
    pub rows: Vec<Row>,
}

#[derive(Default)]
pub(crate) struct Row {
    pub cells: Vec<Cell>,
    pub is_alarming: bool,
    /// Shown while the row is selected.
    pub details: Vec<String>,
}

pub(crate) struct Cell {
    pub text: String,
    /// Where the cell is a quantity: what it sorts by, lowest first.
    pub order: Option<f64>,
}

impl Screen {
    pub(crate) fn say(&mut self, text: impl AsRef<str>) {
        self.summary.push(Note { text: units::printable(text.as_ref()).into(), is_alarming: false });
    }

    pub(crate) fn warn(&mut self, text: impl AsRef<str>) {
        self.summary.push(Note { text: units::printable(text.as_ref()).into(), is_alarming: true });
    }

    /// An empty table is left out.
    pub(crate) fn add(&mut self, title: &'static str, columns: &'static [&'static str], rows: Vec<Row>) {
        self.tables.extend((!rows.is_empty()).then_some(Table { title, columns, rows }));
    }
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self { text: units::printable(text.as_ref()).into(), order: None }
    }

    pub fn rank(rank: i32) -> Self {
        Self { text: rank.to_string(), order: Some(rank.into()) }
    }

    fn largest_first(value: Option<f64>, text: impl FnOnce(f64) -> String) -> Self {
        Self {
            text: value.map_or("-".into(), text),
            order: Some(value.map_or(f64::INFINITY, |value| -value)),
        }
    }

    pub fn count(count: i64) -> Self {
        Self::largest_first(Some(count as f64), |_| units::count(count))
    }

    pub fn duration(ns: impl Into<Option<i64>>) -> Self {
        Self::largest_first(ns.into().map(|ns| ns as f64), |ns| units::duration(ns as i64))
    }

    pub fn share(share: Option<f64>) -> Self {
        Self::largest_first(share, units::percent)
    }

    /// A share, with a bar beside it.
    pub fn bar(share: Option<f64>) -> Self {
        Self::largest_first(share, |share| {
            let filled = (share.clamp(0.0, 1.0) * BAR_WIDTH as f64).round() as usize;
            format!("{} {:·<BAR_WIDTH$}", units::percent(share), "█".repeat(filled))
        })
    }
}

impl Table {
    /// The heading, then these rows, in aligned columns.
    pub fn lines(&self, rows: &[&Row]) -> Vec<String> {
        let heading = self.columns.to_vec();
        let texts = rows.iter().map(|row| Vec::from_iter(row.cells.iter().map(|cell| cell.text.as_str())));
        let texts = Vec::from_iter([heading].into_iter().chain(texts));
        let mut lines = vec![String::new(); texts.len()];
        for column in 0..self.columns.len() {
            let width = texts.iter().map(|cells| cells[column].width()).max().unwrap_or(0);
            let is_quantity = rows.iter().any(|row| row.cells[column].order.is_some());
            for (line, cells) in lines.iter_mut().zip(&texts) {
                let padding = " ".repeat(width - cells[column].width());
                line.extend(if is_quantity {
                    [&padding, cells[column], "  "]
                } else {
                    [cells[column], &padding, "  "]
                });
            }
        }
        lines.iter().map(|line| line.trim_end().into()).collect()
    }
}

impl fmt::Display for Screen {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", units::printable(&self.title))?;
        self.summary.iter().try_for_each(|note| writeln!(out, "{}", note.text))?;
        for table in &self.tables {
            writeln!(out, "\n{}", table.title)?;
            let rows = Vec::from_iter(table.rows.iter().take(PRINTED_ROWS));
            table.lines(&rows).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
            if table.rows.len() > rows.len() {
                writeln!(out, "  and {} more", units::count((table.rows.len() - rows.len()) as i64))?;
            }
        }
        Ok(())
    }
}
