//! MPI calls and regions: exact counts, bytes and matches for programs with known answers.

mod coexistence;
mod counts;
mod losses;
mod matching;
mod regions;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use support::{Mpi, Run, Scratch, compile, rocprof_dist};

fn workload(mpi: Mpi, name: &str) -> PathBuf {
    mpi.compile(&format!("tests/workloads/mpi/{name}"), &["-pthread"])
}

/// A program that is linked with no MPI. Its weak symbols are looked up when it is loaded.
fn plain(name: &str) -> PathBuf {
    compile("cc", &format!("tests/workloads/mpi/{name}"), &["-pthread", "-fPIC"])
}

/// Records `program` to the run `run`. Its arguments can follow.
fn record(scratch: &Scratch, mpi: Mpi, ranks: u32, options: &[&str], program: impl AsRef<OsStr>) -> Command {
    let mut command = scratch.command(mpi.mpirun());
    command.args(["-n", &ranks.to_string()]).arg(rocprof_dist()).args(["-o", "run"]).args(options);
    command.arg("--").arg(program);
    command
}

/// One rank's totals, once they are seen to be the sums of its rows.
#[track_caller]
fn totals(run: &Run, rank: u32) -> Value {
    let sums = |view| {
        let sums = ["calls", "bytes_sent", "bytes_received"].map(|column| format!("sum({column})::BIGINT"));
        run.rows(&format!(
            "SELECT name, {} FROM {view} WHERE rank = {rank} GROUP BY name ORDER BY name",
            sums.join(", ")
        ))
    };
    let totals = sums("mpi_totals");
    assert_eq!(totals, sums("mpi_calls"));
    totals
}

/// The calls of `ring.cpp` and its translations, on each rank.
fn ring_totals(init: &str) -> Value {
    json!([
        ["MPI_Allreduce", 10, 80, 80],
        ["MPI_Barrier", 1, 0, 0],
        ["MPI_Comm_set_name", 1, 0, 0],
        ["MPI_Finalize", 1, 0, 0],
        [init, 1, 0, 0],
        ["MPI_Irecv", 10, 0, 0],
        ["MPI_Send", 10, 240, 0],
        ["MPI_Wait", 10, 0, 240],
    ])
}

/// How many messages were matched, and how many of those join a send to a receive of another size.
fn matches(run: &Run, condition: &str) -> Value {
    run.rows(&format!(
        "SELECT count(*), count(*) FILTER (m.bytes <> r.bytes_received)
         FROM messages m JOIN mpi_calls r ON r.id = m.recv_call WHERE {condition}"
    ))[0]
        .clone()
}
