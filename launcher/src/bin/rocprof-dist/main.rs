//! The light executable, which every rank runs. It never loads DuckDB.

mod aggregator;
mod counters;
mod doctor;
mod manual;
mod record;
mod slurm_task;

use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rocprof_dist::cli::{self, Command, say};
use rocprof_dist::executables;

fn main() -> ExitCode {
    if let Some(command) = slurm_task::command() {
        slurm_task::run(&command);
    }
    let command = cli::parse().command;
    if !matches!(&command, Command::Doctor(_) | Command::Record(cli::record::Args { join: Some(_), .. })) {
        cli::mention_misspelt_variables();
    }
    let outcome = match command {
        Command::Record(args) => {
            let Err(error) = record::run(&args);
            cli::refuse_to_record(&format!("{error:#}"))
        }
        Command::Aggregator(args) => aggregator::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Counters(args) => counters::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Completions(args) => manual::completions(&args).map(|()| ExitCode::SUCCESS),
        Command::Man(args) => manual::man(&args).map(|()| ExitCode::SUCCESS),
        _ => hand_over(),
    };
    outcome.unwrap_or_else(|error| {
        say(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// Becomes the heavy executable, with the same arguments.
fn hand_over() -> Result<ExitCode> {
    let heavy = executables::heavy()?;
    let error = std::process::Command::new(&heavy).args(std::env::args_os().skip(1)).exec();
    Err(error).with_context(|| format!("cannot run {}", heavy.display()))
}
