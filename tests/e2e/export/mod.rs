//! `export`, read back by each format's real reader.

mod otf2;
mod perfetto;
pub mod planted;
mod refusals;
mod round_trip;
mod spark;
mod sqlite;
mod views;

use serde_json::Value;
use support::{Launch, Mpi, Run, Scratch, python, repo, shared_data};

pub use self::sqlite::sample;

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
pub fn read(scratch: &Scratch, reader: &str, files: &[&str], queries: &[&str]) -> Value {
    let script = repo(&format!("tests/readers/{reader}_query.py"));
    scratch.command(python()).arg(script).args(files).args(queries).succeed().json()
}

/// A published set, imported as `run`.
#[track_caller]
pub fn imported<'a>(scratch: &'a Scratch, set: &str) -> Option<Run<'a>> {
    scratch.rocprof_dist(&["import", "-o", "run"]).arg(shared_data(set)?).succeed();
    Some(scratch.run("run"))
}

/// `exchange.c` on four ranks, recorded as `run`.
#[track_caller]
fn recorded<'a>(scratch: &'a Scratch, options: &[&str]) -> Run<'a> {
    let app = Mpi::OpenMpi.compile("tests/workloads/export/exchange.c", &[]);
    let mut command = scratch.rocprof_dist(&["-o", "run"]);
    command.args(options).args(["--", &Mpi::OpenMpi.mpirun(), "-n", "4"]).arg(app).succeed();
    scratch.run("run")
}
