//! `report` and `diff`: do they name the cause that was planted, or that another source shows?

mod applications;
mod commands;
mod hangs;
mod planted;

use std::process::Command;
use support::{Mpi, Scratch};

fn planted_program() -> std::path::PathBuf {
    Mpi::OpenMpi.compile("tests/workloads/causes/planted.c", &["-ldl", "-pthread"])
}

/// Goes ahead of the machine's other work where that is allowed, so that only what was planted delays a rank.
fn urgent(scratch: &Scratch, command: &Command) -> Command {
    let mut urgent = scratch.command("nice");
    urgent.args(["-n", "-20"]).arg(command.get_program()).args(command.get_args());
    urgent.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    urgent
}

/// Records to `run`; the program and its arguments follow.
fn recording(scratch: &Scratch, ranks: usize) -> Command {
    let mut command = scratch.rocprof_dist(&["-o", "run", "--lossless", "--", &Mpi::OpenMpi.mpirun()]);
    // A rank that yields while it waits hands its core to the machine's other work, and two that
    // spin unbound can end up on one core.
    if ranks <= std::thread::available_parallelism().unwrap().get() {
        command.env("OMPI_MCA_mpi_yield_when_idle", "0");
        command.args(["--use-hwthread-cpus", "--bind-to", "hwthread"]);
    } else {
        command.args(["--bind-to", "none"]);
    }
    command.args(["-n", &ranks.to_string()]);
    command
}
