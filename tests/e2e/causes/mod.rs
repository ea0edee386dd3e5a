//! `report` and `diff`: do they name the cause that was planted, or that another source shows?

mod applications;
mod commands;
mod hangs;
mod planted;

use std::process::Command;
use support::{Mpi, Scratch};

fn planted_program() -> std::path::PathBuf {
    Mpi::OpenMpi.compile("tests/workloads/causes/planted.c", &["-ldl"])
}

/// Records to `run`; the program and its arguments follow.
fn recording(scratch: &Scratch, ranks: usize) -> Command {
    scratch.rocprof_dist(&["-o", "run", "--", &Mpi::OpenMpi.mpirun(), "--bind-to", "none", "-n", &ranks.to_string()])
}
