//! `merge`.

use std::fs::File;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use job::{RunDir, State};
use rocprof_dist::cli::merge::Args;
use rocprof_dist::cli::say;

use crate::{build, open};

pub fn run(args: &Args) -> Result<ExitCode> {
    let Some(run) = open::folder(&args.run)? else {
        return open::store(&args.run).map(|_| ExitCode::SUCCESS);
    };
    if args.summary {
        merge(&run)?;
    } else {
        once_ended(&run)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Sees to it that the run has a store.
pub fn once_ended(run: &RunDir) -> Result<()> {
    if run.profile().exists() {
        return Ok(());
    }
    let path = run.path().display();
    ensure!(
        run.state() == State::Ended,
        "{path} is still being recorded; wait for the job, or watch it with `rocprof-dist top {path}`"
    );
    merge(run)
}

fn merge(run: &RunDir) -> Result<()> {
    let _turn = wait_for_turn(run)?;
    if run.profile().exists() {
        return Ok(());
    }
    build::store(&run.profile(), |writer, progress| {
        ::merge::load(run, ::merge::Part::WHOLE, writer, &|done, total| progress.set(done, total))
    })?;
    if let Err(error) = run.remove_recording() {
        say(&format!("merged, but cannot remove {}: {error}", run.recording().display()));
    }
    Ok(())
}

/// The lock goes with its process, so a killed merge leaves none behind.
fn wait_for_turn(run: &RunDir) -> Result<File> {
    // Locks over NFS need a file that is open for writing.
    let file = File::options().append(true).open(run.manifest_file()).with_context(|| {
        format!("cannot merge {}; ask its owner to, or merge a copy", run.path().display())
    })?;
    // Where the file system has no locks, a later merge makes the earlier one fail, with nothing lost.
    let _ = file.lock();
    Ok(file)
}
