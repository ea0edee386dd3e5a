//! The SQL box: a user's query, with limits on its time and on what comes back.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use analysis::units;
use anyhow::{Result, bail};
use schemas::{Store, UserQuery, Value};
use serde::Serialize;

const MAX_ROWS: usize = 500;
const MAX_CELL_CHARS: usize = 2000;
const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    columns: Vec<String>,
    /// As text, since JavaScript would round large integers.
    rows: Vec<Vec<String>>,
    is_cut: bool,
}

pub fn ask(store: &Store, sql: &str) -> Result<Answer> {
    let query = &UserQuery::new(store)?;
    let mut answer = Answer::default();
    let (running, ended) = channel::<()>();
    let (result, is_late) = std::thread::scope(|scope| {
        let watch = scope.spawn(move || {
            (ended.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout))
                .then(|| query.interrupt())
                .is_some()
        });
        let start = |columns| {
            answer.columns = columns;
            Ok(())
        };
        let result = query.run(sql, start, |(), row| {
            answer.is_cut = answer.rows.len() == MAX_ROWS;
            if answer.is_cut {
                bail!("enough rows");
            }
            answer.rows.push(row.iter().map(cell).collect());
            Ok(())
        });
        drop(running);
        (result, watch.join().unwrap_or(false))
    });
    match result {
        Err(_) if is_late => {
            bail!("stopped after {} s; `rocprof-dist query` has no limit", TIME_LIMIT.as_secs())
        }
        Err(error) if !answer.is_cut => Err(error),
        _ => Ok(answer),
    }
}

fn cell(value: &Value) -> String {
    units::printable(&units::shortened(&value.to_string(), MAX_CELL_CHARS)).into_owned()
}
