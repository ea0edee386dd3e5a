//! CSV as people save it: any of four delimiters, title rows, empty rows, any order and case of columns.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::{self, Cursor, Read};

use anyhow::{Error, Result, anyhow};
use csv::{ByteRecord, ReaderBuilder};

use super::input;
use super::number::{AMBIGUOUS, Fraction, Notation, is_numeric, scaled};

const MAX_ROW_BYTES: usize = 16 << 20;
/// The header lies within this many bytes and lines of the start.
const HEAD_BYTES: u64 = 1 << 20;
const HEAD_LINES: usize = 100;

/// A column's name without its case and punctuation: `Kernel_Name` and `KernelName` are `kernelname`.
pub fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn is_missing(text: &str) -> bool {
    ["", "nan", "-nan", "na", "n/a", "#n/a", "none", "null"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word))
}

pub struct Header {
    pub names: Vec<String>,
    pub keys: Vec<String>,
}

impl Header {
    fn parse(line: &[u8], delimiter: u8) -> Self {
        let mut record = ByteRecord::new();
        // Reading one record from memory cannot fail.
        let _ = reader(delimiter).from_reader(line).read_byte_record(&mut record);
        let mut names: Vec<_> =
            record.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        Self { keys: names.iter().map(|name| key(name)).collect(), names }
    }

    /// The first of these columns that the table has.
    pub fn find(&self, keys: &[&str]) -> Option<usize> {
        keys.iter().find_map(|wanted| self.keys.iter().position(|key| key == wanted))
    }

    pub fn has(&self, key: &str) -> bool {
        self.find(&[key]).is_some()
    }
}

fn reader(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// Bounds a row's length, ends every line with one line feed, and notices an end inside quotes.
struct Guard {
    input: Box<dyn Read>,
    row_bytes: usize,
    quotes: usize,
    last_byte: u8,
}

impl Read for Guard {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.input.read(buffer)?;
            if count == 0 && self.quotes % 2 == 1 && !b"\r\n".contains(&self.last_byte) {
                return Err(io::Error::other(
                    "the file ends inside a quoted value; it is truncated, so copy it again",
                ));
            }
            self.row_bytes += count;
            if self.row_bytes > MAX_ROW_BYTES {
                let limit = MAX_ROW_BYTES >> 20;
                return Err(io::Error::other(format!(
                    "the row is longer than the limit of {limit} MiB; is a quote unclosed?"
                )));
            }
            let Some(&last_byte) = buffer[..count].last() else { return Ok(0) };
            let mut previous = std::mem::replace(&mut self.last_byte, last_byte);
            self.quotes += memchr::memchr_iter(b'"', &buffer[..count]).count();
            if previous != b'\r' && memchr::memchr(b'\r', &buffer[..count]).is_none() {
                return Ok(count);
            }
            // The CSV library numbers lines wrongly unless they end in a bare line feed.
            let mut kept = 0;
            for at in 0..count {
                let byte = buffer[at];
                if (previous, byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                previous = byte;
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

/// A table and its current row. Columns are `Option`s: one that is absent reads as empty.
pub struct Table {
    pub header: Header,
    reader: csv::Reader<Guard>,
    row: ByteRecord,
    title_lines: u64,
    line: u64,
    notation: RefCell<Notation>,
    rounded_times: Cell<u64>,
}

impl Table {
    /// Looks for a header line that `recognise` knows.
    pub fn open<K>(
        mut input: Box<dyn Read>,
        recognise: impl Fn(&Header) -> Option<K>,
    ) -> Result<Option<(K, Self)>> {
        let head = input::head(&mut input, HEAD_BYTES)?;
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut offset = 0;
        for (title_lines, line) in head.split_inclusive(|&byte| byte == line_end).take(HEAD_LINES).enumerate()
        {
            for delimiter in b",;\t|".iter().copied().filter(|delimiter| line.contains(delimiter)) {
                let header = Header::parse(line, delimiter);
                let Some(kind) = recognise(&header) else { continue };
                let input = Box::new(Cursor::new(head[offset..].to_vec()).chain(input));
                let table = Self {
                    header,
                    reader: reader(delimiter).from_reader(Guard {
                        input,
                        row_bytes: 0,
                        quotes: 0,
                        last_byte: 0,
                    }),
                    row: ByteRecord::new(),
                    title_lines: title_lines as u64,
                    line: 0,
                    notation: RefCell::new(Notation::new(delimiter)),
                    rounded_times: Cell::new(0),
                };
                return Ok(Some((kind, table)));
            }
            offset += line.len();
        }
        Ok(None)
    }

    /// Moves to the next row of data. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.reader.get_mut().row_bytes = 0;
            self.line = self.title_lines + self.reader.position().line();
            match self.reader.read_byte_record(&mut self.row) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => return Err(self.error(error)),
            }
            // The library passes empty lines unseen, so count back from the row's end where it has one.
            let breaks = memchr::memchr_iter(b'\n', self.row.as_slice()).count() as u64;
            self.line =
                self.line.max((self.title_lines + self.reader.position().line()).saturating_sub(breaks + 1));
            let columns = self.header.names.len();
            let filled =
                (0..self.row.len()).rfind(|&at| !self.bytes(Some(at)).is_empty()).map_or(0, |at| at + 1);
            let comment = self.row.len() < columns && self.row.as_slice().starts_with(b"#");
            let names = self.header.names.iter().enumerate();
            if filled == 0 || comment || { names }.all(|(at, name)| self.bytes(Some(at)) == name.as_bytes()) {
                continue;
            }
            if self.row.len() < columns || filled > columns {
                return Err(self.error(format_args!(
                    "the row has {} values but the header has {columns}; the file is truncated or was edited",
                    self.row.len()
                )));
            }
            return Ok(true);
        }
    }

    /// An error in the current row.
    pub fn error(&self, problem: impl Display) -> Error {
        anyhow!("line {}: {problem}", self.line)
    }

    fn bad_value(&self, column: Option<usize>, problem: &str) -> Error {
        let name = column.map_or("", |at| &self.header.names[at]);
        let value: String = self.text(column).chars().take(40).collect();
        self.error(format_args!(
            "{name} {value:?} {problem}; use the file as the profiler wrote it, or correct the value"
        ))
    }

    /// A column that the format cannot do without.
    pub fn require(&self, name: &str, keys: &[&str]) -> Result<Option<usize>> {
        let line = self.title_lines + 1;
        let at =
            self.header.find(keys).ok_or_else(|| anyhow!("line {line}: the header has no column {name}"))?;
        if self.header.keys[at + 1..].contains(&self.header.keys[at]) {
            return Err(anyhow!("line {line}: the header has the column {name} twice; remove one"));
        }
        Ok(Some(at))
    }

    pub fn bytes(&self, column: Option<usize>) -> &[u8] {
        column.and_then(|at| self.row.get(at)).unwrap_or_default().trim_ascii()
    }

    pub fn text(&self, column: Option<usize>) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(column))
    }

    /// A number's text in plain notation. `None` for an empty value.
    fn plain(&self, column: Option<usize>, whole: bool) -> Result<Option<Cow<'_, str>>> {
        let text = self.text(column);
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok((!text.is_empty()).then_some(text));
        }
        if is_missing(&text) {
            return Ok(None);
        }
        let plain = self.notation.borrow_mut().plain(&text, whole);
        plain.map(|text| Some(text.into())).map_err(|problem| self.bad_value(column, problem))
    }

    fn truncated(&self, column: Option<usize>, text: &str) -> Result<i64> {
        scaled(text.as_bytes(), 0, Fraction::Truncate)
            .ok_or_else(|| self.bad_value(column, "is not a number in range"))
    }

    pub fn integer(&self, column: Option<usize>) -> Result<Option<i64>> {
        self.plain(column, true)?.map(|text| self.truncated(column, &text)).transpose()
    }

    pub fn float(&self, column: Option<usize>) -> Result<Option<f64>> {
        let Some(text) = self.plain(column, false)? else { return Ok(None) };
        let value: f64 = text.parse().map_err(|_| self.bad_value(column, "is not a number"))?;
        Ok(value.is_finite().then_some(value))
    }

    /// Whether the value is not even meant as a number.
    pub fn is_text(&self, column: Option<usize>) -> bool {
        let text = self.text(column);
        !is_missing(&text) && !is_numeric(&text)
    }

    /// As [`Self::float`], in a column that may hold something else, such as a version.
    pub fn float_if_any(&self, column: Option<usize>) -> Result<Option<f64>> {
        match self.notation.borrow_mut().plain(&self.text(column), false) {
            Err(AMBIGUOUS) => Err(self.bad_value(column, AMBIGUOUS)),
            plain => Ok(plain.ok().and_then(|text| text.parse().ok())),
        }
    }

    fn time_ns(&self, column: Option<usize>) -> Result<Option<i64>> {
        let Some(text) = self.plain(column, true)? else { return Ok(None) };
        let time_ns = self.truncated(column, &text)?;
        if let Some((mantissa, _)) = text.split_once(['e', 'E'])
            && mantissa.bytes().filter(u8::is_ascii_digit).count()
                <= time_ns.checked_ilog10().unwrap_or(0) as usize
        {
            self.rounded_times.update(|count| count + 1);
        }
        Ok(Some(time_ns))
    }

    /// A value that the format cannot do without.
    pub fn present<T>(&self, column: Option<usize>, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.bad_value(column, "is missing, as in a truncated file"))
    }

    /// A name. A row with none is no event, but perhaps a spreadsheet's sums.
    pub fn name(&self, column: Option<usize>) -> Result<&[u8]> {
        let name = Some(self.bytes(column)).filter(|name| !name.is_empty());
        name.ok_or_else(|| self.error("the row names no event; remove any row of totals"))
    }

    /// A start and an end. `None` if the table or the row has neither.
    pub fn interval(&self, [start, end]: [Option<usize>; 2]) -> Result<Option<(i64, i64)>> {
        let (start_ns, end_ns) = match (self.time_ns(start)?, self.time_ns(end)?) {
            (None, None) => return Ok(None),
            (start_ns, end_ns) => (self.present(start, start_ns)?, self.present(end, end_ns)?),
        };
        // A last line may lack its line feed, so only the lost digits tell that it was cut.
        if (1..start_ns / 5).contains(&end_ns) {
            return Err(self.bad_value(end, "has fewer digits than the start, as in a truncated file"));
        }
        Ok(Some((start_ns, end_ns)))
    }

    /// How many times were written with too few digits, as `8.1097E+14` is.
    pub fn rounded_times(&self) -> u64 {
        self.rounded_times.get()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn rows(text: &str) -> Result<Vec<(String, f64)>> {
        let input = Box::new(Cursor::new(text.as_bytes().to_vec()));
        let Some(((), mut table)) = Table::open(input, |header| header.has("countervalue").then_some(()))?
        else {
            return Ok(Vec::new());
        };
        let (name, value) = (table.header.find(&["kernelname"]), table.header.find(&["countervalue"]));
        let mut rows = Vec::new();
        while table.advance()? {
            rows.push((table.text(name).into_owned(), table.float(value)?.unwrap_or(f64::NAN)));
        }
        Ok(rows)
    }

    #[test]
    fn errors_name_the_line_that_an_editor_shows() {
        for end in ["\n", "\r\n", "\r"] {
            let text = ["title", "Kernel_Name,Counter_Value", "a,1", "", "b,x", "c,2", ""].join(end);
            let message = rows(&text).unwrap_err().to_string();
            assert!(message.starts_with("line 5: Counter_Value \"x\""), "{end:?}: {message}");
        }
        let message = rows("Kernel_Name,Counter_Value\n\"a\",\"1").unwrap_err().to_string();
        assert!(message.starts_with("line 2: the file ends inside"), "{message}");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_way_of_saving_gives_the_same_rows(
            planted in prop::collection::vec(("[a-z][a-z,;\" <>\t]{0,9}[a-z]", 0..1u32 << 30), 1..8),
            delimiter in prop::sample::select(vec![",", ";", "\t", "|"]),
            end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            title: bool, swapped: bool, gaps: bool,
        ) {
            let planted: Vec<_> = planted.into_iter().map(|(name, value)| (name, f64::from(value) / 16.0)).collect();
            let mut lines = vec![["KERNEL NAME".to_owned(), "counter_value".to_owned()]];
            for (name, value) in &planted {
                let value = format!("{value:.6}").replace('.', if delimiter == ";" { "," } else { "." });
                lines.push([format!("\"{}\"", name.replace('"', "\"\"")), value]);
                lines.extend(gaps.then(Default::default));
            }
            lines.iter_mut().filter(|_| swapped).for_each(|line| line.reverse());
            let body: Vec<_> = lines.iter().map(|line| line.join(delimiter)).collect();
            let title = if title { format!("Run 3, \"fast{end}{end}") } else { String::new() };
            prop_assert_eq!(rows(&(title + &body.join(end))).unwrap(), planted);
        }
    }
}
