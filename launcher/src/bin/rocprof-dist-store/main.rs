//! The heavy executable: every command that needs DuckDB. `rocprof-dist` hands over to it.

mod analyze;
mod build;
mod diff;
mod export;
mod import;
mod interrupt;
mod merge;
mod open;
mod output;
mod progress;
mod query;
mod report;
mod top;
mod view;

use std::process::ExitCode;

use anyhow::{Result, bail};
use rocprof_dist::cli::{self, Command, say};

fn main() -> ExitCode {
    output::end_quietly_on_a_closed_pipe();
    run(&cli::parse().command).unwrap_or_else(|error| {
        say(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Analyze(args) => analyze::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Export(args) => export::run(args),
        Command::Import(args) => import::run(args),
        Command::Merge(args) => merge::run(args),
        Command::Query(args) => query::run(args),
        Command::Report(args) => report::run(args),
        Command::Top(args) => top::run(args),
        Command::View(args) => view::run(args),
        _ => bail!("this command belongs to `rocprof-dist`; run that instead"),
    }
}
