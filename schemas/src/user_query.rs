//! Runs SQL that a user typed: one statement, which only reads, with columns of any type.

use crate::duck::Connection;
use crate::duck::read::{Layout, Rows};
use crate::{FromRow, Store, Value, quote};
use anyhow::{Result, anyhow, bail, ensure};

/// A cell as JSON, which has no infinity or NaN: those become null.
pub fn json(value: Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Bool(value) => value.into(),
        Value::Integer(value) => {
            serde_json::Number::from_i128(value).map_or((value as f64).into(), Into::into)
        }
        Value::Real(value) => value.into(),
        Value::Text(text) => text.into(),
        Value::Json(text) => serde_json::from_str(&text).unwrap_or_else(|_| text.into()),
    }
}

/// One user's query. Another thread can [`interrupt`](Self::interrupt) it.
pub struct UserQuery(Connection);

impl UserQuery {
    pub fn new(store: &Store) -> Result<Self> {
        store.database.connect().map(Self)
    }

    pub fn interrupt(&self) {
        self.0.interrupt();
    }

    /// Gives the columns' names to `start`, then streams the rows to `visit` with what that returned.
    pub fn run<S>(
        &self,
        sql: &str,
        start: impl FnOnce(Vec<String>) -> Result<S>,
        mut visit: impl FnMut(&mut S, Vec<Value>) -> Result<()>,
    ) -> Result<S> {
        let statement = self.0.prepare(sql).map_err(in_one_line)?;
        if !statement.only_reads() {
            // It would first store the values in a type of its own.
            ensure!(
                !sql.to_lowercase().contains("pivot"),
                "PIVOT needs its values listed here, as in ON rank IN (0, 1)"
            );
            bail!("a run cannot be changed, and a query cannot write files; use SELECT, or `export`");
        }
        let mut rows = statement.stream(&[]).map_err(in_one_line)?;
        let (names, layouts): (Vec<String>, Vec<Layout>) = rows.columns().into_iter().unzip();
        let mut has_json = false;
        if layouts.iter().any(|&layout| conversion(layout, false).is_some()) {
            drop(rows);
            // A build of DuckDB may lack `to_json`.
            has_json = self.0.prepare("SELECT to_json(1)").is_ok();
            rows = self.converted(sql, &layouts, has_json)?;
        }
        let mut state = start(names)?;
        rows.for_each(|cells| {
            let mut row = Vec::<Value>::read(cells)?;
            for (value, &layout) in row.iter_mut().zip(&layouts) {
                if let (Value::Text(text), Layout::Nested, true) = (&mut *value, layout, has_json) {
                    *value = Value::Json(std::mem::take(text));
                }
            }
            visit(&mut state, row)
        })?;
        Ok(state)
    }

    /// The same query, with DuckDB converting the columns that we do not read directly.
    fn converted(&self, sql: &str, layouts: &[Layout], has_json: bool) -> Result<Rows> {
        let column = |(position, &layout): (usize, &Layout)| {
            conversion(layout, has_json).unwrap_or("#").replace('#', &format!("#{position}"))
        };
        let columns: Vec<String> = (1..).zip(layouts).map(column).collect();
        self.0.prepare(&format!("SELECT {} FROM query({})", columns.join(", "), quote(sql)))?.stream(&[])
    }
}

/// Leaves out the copy of the query that DuckDB draws under its message.
fn in_one_line(error: anyhow::Error) -> anyhow::Error {
    let message = error.to_string();
    let lines = message.lines().take_while(|line| !line.starts_with("LINE ")).map(str::trim);
    let cause = Vec::from_iter(lines.filter(|line| !line.is_empty())).join(" ");
    anyhow!("{cause} (`SHOW TABLES` lists the views, and `DESCRIBE view` the columns)")
}

fn conversion(layout: Layout, has_json: bool) -> Option<&'static str> {
    match layout {
        Layout::Decimal => Some("CAST(# AS DOUBLE)"),
        Layout::Nested if has_json => Some("CAST(to_json(#) AS VARCHAR)"),
        Layout::Nested | Layout::Blob | Layout::Other => Some("CAST(# AS VARCHAR)"),
        _ => None,
    }
}
