//! `export`, read back by each format's real reader.

mod otf2;
mod perfetto;
pub mod planted;
mod refusals;
mod sqlite;
mod views;

use serde_json::Value;
use support::{Launch, Run, Scratch, python, repo};

const SPANS: &str = "(
    SELECT rank, name, start_ns, end_ns FROM mpi_calls UNION ALL SELECT rank, name, start_ns, end_ns FROM regions
    UNION ALL SELECT rank, name, start_ns, end_ns FROM api_calls
    UNION ALL SELECT rank, name, start_ns, end_ns FROM gpu_ops)";

/// Rank, name, start and duration of the spans that meet a condition, moved later by `shift_ns`.
fn spans(run: &Run, condition: &str, shift_ns: i64) -> Value {
    run.rows(&format!(
        "SELECT rank, name, start_ns + {shift_ns}, end_ns - start_ns FROM {SPANS} WHERE {condition}
        ORDER BY 1, 2, 3, 4"
    ))
}

#[track_caller]
fn export(run: &Run, format: &str, path: &str, options: &[&str]) -> String {
    run.command("export", &["--format", format, "-o", path]).args(options).succeed().stderr
}

/// The rows of each query, from a script in `tests/readers`.
#[track_caller]
fn read(scratch: &Scratch, reader: &str, files: &[&str], queries: &[&str]) -> Value {
    let script = repo(&format!("tests/readers/{reader}_query.py"));
    scratch.command(python()).arg(script).args(files).args(queries).succeed().json()
}
