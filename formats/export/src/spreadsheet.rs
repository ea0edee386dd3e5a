//! CSV that a spreadsheet opens without running anything.

use std::io::{self, Write};

use schemas::Value;

/// A text cell.
pub fn text(text: impl Into<String>) -> Value {
    Value::Text(text.into())
}

/// Writes one line. NULL is an empty field, and empty text is `""`.
pub fn write_row(out: &mut (impl Write + ?Sized), row: &[Value]) -> io::Result<()> {
    for (position, value) in row.iter().enumerate() {
        if position > 0 {
            out.write_all(b",")?;
        }
        match value {
            Value::Null => {}
            Value::Bool(value) => write!(out, "{value}")?,
            Value::Integer(value) => write!(out, "{value}")?,
            Value::Real(value) => write!(out, "{value:?}")?,
            Value::Text(text) | Value::Json(text) => write_text(out, text)?,
        }
    }
    out.write_all(b"\n")
}

fn write_text(out: &mut (impl Write + ?Sized), text: &str) -> io::Result<()> {
    // Quotes alone do not stop a formula; an apostrophe does.
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let guard = if is_formula { "'" } else { "" };
    // Some locales split at semicolons, which would let a formula start in mid-text.
    if text.is_empty() || text.contains([',', ';', '\t', '"', '\n', '\r']) {
        write!(out, "\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        write!(out, "{guard}{text}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let row = [text("=1+1"), text("a,\"b\""), text(""), Value::Null, Value::Integer(-3), text("x;=1")];
        let mut line = Vec::new();
        write_row(&mut line, &row).unwrap();
        assert_eq!(String::from_utf8(line).unwrap(), "'=1+1,\"a,\"\"b\"\"\",\"\",,-3,\"x;=1\"\n");
    }
}
