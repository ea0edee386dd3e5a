//! The light executable, which every rank runs. It never loads DuckDB.

use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};
use rocprof_dist::cli::{self, say};
use rocprof_dist::executables;

fn main() {
    cli::parse();
    if let Err(error) = hand_over() {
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
