//! `merge`, alone or as one task of several.

use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;

use ::merge::Part;
use anyhow::{Context, Result, ensure};
use job::{Identity, RunDir, State};
use rocprof_dist::cli::merge::Args;
use rocprof_dist::cli::say;
use schemas::Writer;

use crate::{build, open};

pub fn run(args: &Args) -> Result<ExitCode> {
    let Some(run) = open::folder(&args.run)? else {
        return open::store(&args.run).map(|_| ExitCode::SUCCESS);
    };
    if args.summary {
        crate::report::summarise(&args.run, merge(&run, None)?)?;
    } else {
        take_part(&run, &Identity::from_vars(&job::process_vars))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Sees to it that the run has a store.
pub fn once_ended(run: &RunDir) -> Result<()> {
    take_part(run, &Identity::alone())
}

/// Each task builds a part, and the last to finish joins them, so that none waits for another.
fn take_part(run: &RunDir, task: &Identity) -> Result<()> {
    if run.profile().exists() {
        return Ok(());
    }
    let path = run.path().display();
    ensure!(
        run.state() == State::Ended,
        "{path} is still being recorded; wait for the job, or watch it with `rocprof-dist top {path}`"
    );
    let shards = run.all_rendezvous().len().max(1) as u32;
    let count = task.size.unwrap_or(1).clamp(1, shards);
    if task.rank >= count {
        return Ok(());
    }
    if count == 1 {
        return merge(run, None).map(drop);
    }
    let part_file = |index: u32| run.recording().join(format!("part-{index}-of-{count}.duckdb"));
    if !part_file(task.rank).exists() {
        let mut writer = Writer::create(&part_file(task.rank))?;
        ::merge::load(run, Part { index: task.rank, count }, &mut writer, &|_, _| {})?;
        writer.finish()?;
    }
    let parts: Vec<PathBuf> = (0..count).map(part_file).collect();
    if parts.iter().all(|part| part.exists()) { merge(run, Some(&parts)).map(drop) } else { Ok(()) }
}

/// Returns the run's analysis, if it had to make one.
fn merge(run: &RunDir, parts: Option<&[PathBuf]>) -> Result<Option<analysis::Analysis>> {
    let _turn = wait_for_turn(run)?;
    if run.profile().exists() {
        return Ok(None);
    }
    build::store(&run.profile(), |writer, progress| {
        let progress = |done, total| progress.set(done, total);
        match parts {
            Some(parts) => ::merge::join(run, parts, writer, &progress),
            None => ::merge::load(run, Part::WHOLE, writer, &progress),
        }
    })?;
    if let Err(error) = run.remove_recording() {
        say(&format!("merged, but cannot remove {}: {error}", run.recording().display()));
    }
    Ok(crate::report::add_page(run))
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
