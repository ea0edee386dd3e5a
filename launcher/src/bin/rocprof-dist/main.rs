//! The light executable, which every rank runs. It never loads DuckDB.

mod aggregator;
mod record;
mod slurm_task;

use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};
use rocprof_dist::cli::{self, Command, say};
use rocprof_dist::executables;

fn main() {
    if let Some(command) = slurm_task::command() {
        slurm_task::run(&command);
    }
    let outcome = match cli::parse().command {
        Command::Record(args) => {
            let Err(error) = record::run(&args);
            cli::refuse_to_record(&format!("{error:#}"))
        }
        Command::Aggregator(args) => aggregator::run(&args),
        _ => hand_over(),
    };
    if let Err(error) = outcome {
        say(&format!("{error:#}"));
        std::process::exit(1);
    }
}

/// Becomes the heavy executable, with the same arguments.
fn hand_over() -> Result<()> {
    let heavy = executables::heavy()?;
    let error = std::process::Command::new(&heavy).args(std::env::args_os().skip(1)).exec();
    Err(error).with_context(|| format!("cannot run {}", heavy.display()))
}
