//! A heat stencil on MPI and OpenCL. One band of the plate burns and costs far more than the rest,
//! so the rank that holds it keeps the others waiting, until `--balance` shares out the work.

mod device;
mod plate;

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use lexopt::prelude::*;
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use device::Part;
use plate::WIDTH;

const USAGE: &str = "usage: stencil [--balance] [--steps N] [--timings PREFIX]";

struct Options {
    balance: bool,
    steps: u32,
    /// Each rank writes its kernels' durations, by its own events, to `PREFIX.RANK`.
    timings: Option<String>,
}

fn parse_options() -> Result<Options, lexopt::Error> {
    let mut options = Options { balance: false, steps: 100, timings: None };
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("balance") => options.balance = true,
            Long("steps") => options.steps = parser.value()?.parse()?,
            Long("timings") => options.timings = Some(parser.value()?.string()?),
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(options)
}

fn exchange_halos(world: &SimpleCommunicator, part: &mut Part) -> Result<()> {
    let mut sides = [(world.rank() - 1, 1, 0), (world.rank() + 1, part.rows, part.rows + 1)];
    // Pairs exchange at the same time, and not one after another down the plate.
    if world.rank() % 2 == 0 {
        sides.reverse();
    }
    for (neighbour, edge_row, halo_row) in sides {
        if (0..world.size()).contains(&neighbour) {
            let neighbour = world.process_at_rank(neighbour);
            let mut halo = [0.0; WIDTH];
            send_receive_into(&part.read_row(edge_row)?[..], &neighbour, &mut halo[..], &neighbour);
            part.write_row(halo_row, &halo)?;
        }
    }
    Ok(())
}

fn write_timings(part: &Part, path: &str) -> Result<()> {
    let mut text = String::new();
    for (kernel, event) in part.launches.iter().flatten() {
        writeln!(text, "{kernel} {}", event.profiling_command_end()? - event.profiling_command_start()?)?;
    }
    std::fs::write(path, text).with_context(|| format!("cannot write {path}"))
}

fn simulate(world: &SimpleCommunicator, options: &Options) -> Result<()> {
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let rows = if options.balance { plate::equal_work(rank, ranks) } else { plate::equal_rows(rank, ranks) };
    ensure!(!rows.is_empty(), "the plate is too small for {ranks} ranks");
    let mut part = Part::new(rank, rows, options.timings.is_some())?;

    let (started, mut total_heat) = (mpi::time(), 0.0);
    for _ in 0..options.steps {
        exchange_halos(world, &mut part)?;
        let heat = part.advance()?;
        world.all_reduce_into(&heat, &mut total_heat, SystemOperation::sum());
    }
    if rank == 0 {
        println!("heat {total_heat:.1} after {} steps in {:.2} s", options.steps, mpi::time() - started);
    }
    options.timings.as_ref().map_or(Ok(()), |prefix| write_timings(&part, &format!("{prefix}.{rank}")))
}

fn main() -> ExitCode {
    let Ok(options) = parse_options().inspect_err(|error| eprintln!("stencil: {error}; {USAGE}")) else {
        return ExitCode::from(2);
    };
    let universe = mpi::initialize().expect("MPI is initialised only here");
    if let Err(error) = simulate(&universe.world(), &options) {
        eprintln!("stencil: {error:#}");
        universe.world().abort(1);
    }
    ExitCode::SUCCESS
}
