//! Paragraphs and tables. All text passes through here, so that none can steer the terminal.

use analysis::units::printable;
use unicode_width::UnicodeWidthStr;

const WIDTH: usize = 100;

#[derive(Default)]
pub(crate) struct Page {
    text: String,
    wants_gap: bool,
}

impl Page {
    /// Puts a blank line before whatever comes next, if anything does.
    pub fn gap(&mut self) {
        self.wants_gap = !self.text.is_empty();
    }

    fn push(&mut self, line: &str) {
        if std::mem::take(&mut self.wants_gap) {
            self.text.push('\n');
        }
        self.text += line.trim_end();
        self.text.push('\n');
    }

    pub fn line(&mut self, text: &str) {
        self.paragraph("", text);
    }

    /// Wraps `text`, with `lead` before its first line and as much space before the others.
    pub fn paragraph(&mut self, lead: &str, text: &str) {
        let mut line = lead.to_owned();
        for (index, word) in printable(text).split(' ').enumerate() {
            // A number stays with its unit.
            let is_unit = ["%", "s", "ms", "µs", "ns"].contains(&word.trim_end_matches([',', '.', ';', ')']));
            if index > 0 && !is_unit && line.width() + word.width() > WIDTH - 4 {
                self.push(&line);
                line = " ".repeat(lead.width());
            }
            line += word;
            line.push(' ');
        }
        self.push(&line);
    }

    /// The first `texts` columns are aligned left, and the others right. No rows, no table.
    pub fn table(&mut self, header: &[&str], texts: usize, rows: impl IntoIterator<Item = Vec<String>>) {
        let rows = std::iter::once(header.iter().map(|name| name.to_string()).collect()).chain(rows);
        let rows: Vec<Vec<String>> =
            rows.map(|row| row.iter().map(|cell| printable(cell).into_owned()).collect()).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..header.len()).map(width).collect();
        let is_used = |column: &usize| rows[1..].iter().any(|row| !row[*column].is_empty());
        let used: Vec<usize> = (0..header.len()).filter(is_used).collect();
        for row in rows.iter().filter(|_| !used.is_empty()) {
            let cell = |&column: &usize| {
                let (cell, padding) = (&row[column], " ".repeat(widths[column] - row[column].width()));
                if column < texts { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
            };
            self.push(&used.iter().map(cell).collect::<Vec<_>>().join("  "));
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// An efficiency, or a dash where there is none.
pub(crate) fn figure(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.2}"))
}
