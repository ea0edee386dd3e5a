//! The one process of a launch that claims the run folder, hosts the first aggregator and merges.

use std::path::Path;
use std::process::{Command, Stdio};

use aggregator::Server;
use aggregator::journal::Census;
use anyhow::{Context, Result, ensure};
use job::{Claim, Manifest, RunDir};
use rank_agent::supervisor;
use rocprof_dist::cli::record::Args;
use rocprof_dist::cli::say;
use rocprof_dist::executables;

use super::closing::{Closing, LAST_STEPS};

/// No merge is faster, so one that needs more time at this rate is not begun.
const MERGE_BYTES_PER_SECOND: f64 = 50e6;

pub struct Owner {
    claim: Claim,
    made_folder: bool,
    server: Option<Server>,
}

impl Owner {
    /// `is_new` says that `wanted` did not exist before this launch.
    pub fn claim(wanted: &Path, manifest: &Manifest, is_new: bool) -> Result<Self> {
        let claim = job::claim(wanted, manifest)?;
        if let Some(note) = claim.note(wanted) {
            say(&note);
        }
        Ok(Self { made_folder: is_new || claim.diverted, claim, server: None })
    }

    pub fn run(&self) -> &RunDir {
        &self.claim.run
    }

    pub fn serve(&mut self) {
        self.server = super::shard::serve(self.run(), 0);
    }

    /// Whether that many tasks, or else all that have been heard of, have delivered everything.
    pub fn has_heard_all(&self, tasks: Option<u32>) -> bool {
        Census::take(&self.run().recording())
            .is_ok_and(|census| census.finished >= census.started.max(tasks.unwrap_or(1) as usize))
    }

    /// Removes a run that holds nothing.
    pub fn discard(self) {
        drop(self.server);
        let _ = self.claim.run.remove_recording();
        let _ = std::fs::remove_file(self.claim.run.manifest_file());
        if self.made_folder {
            let _ = std::fs::remove_dir(self.claim.run.path());
        }
    }

    pub fn close(mut self, args: &Args, closing: &mut Closing, all_are_in: bool) {
        if let Some(server) = self.server.take() {
            server.stop(closing.time_to_flush().max(LAST_STEPS / 2));
        }
        if all_are_in && Census::take(&self.run().recording()).is_ok_and(|census| census.started == 0) {
            say("no rank was recorded, so there is no run");
            return self.discard();
        }
        let Claim { run, lease, .. } = self.claim;
        drop(lease);
        // The other aggregators hold a lease until they have closed their journals.
        let is_quiet = || run.files("alive").is_ok_and(|leases| leases.is_empty());
        let is_due = all_are_in && !args.defer && fits(&run, closing) && closing.wait_until(is_quiet);
        let outcome = if is_due { merge(&run, args.quiet, closing) } else { Ok(false) };
        let path = run.path().to_string_lossy();
        let next = format!("`rocprof-dist report {}` merges and shows it", shell_words::quote(&path));
        match outcome {
            Err(error) => say(&format!("{error:#}; the recording is kept, and {next}")),
            Ok(false) if !args.quiet => say(&format!("recorded {path}; {next}")),
            Ok(_) => {}
        }
    }
}

fn fits(run: &RunDir, closing: &Closing) -> bool {
    let journal = run.files(proto::frame::EXTENSION).unwrap_or_default();
    let bytes: u64 = journal.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    (bytes as f64) < closing.time_to_spare().as_secs_f64() * MERGE_BYTES_PER_SECOND
}

/// False if it was cut short.
fn merge(run: &RunDir, quiet: bool, closing: &mut Closing) -> Result<bool> {
    supervisor::affinity::widen();
    let mut command = Command::new(executables::heavy()?);
    command.args(["merge", "--summary", "--"]).arg(run.path()).env_remove("LD_PRELOAD");
    command.stderr(if quiet { Stdio::null() } else { Stdio::inherit() });
    supervisor::end_with_us(&mut command);
    let mut merge = command.spawn().context("cannot start the merge")?;
    if !closing.wait_until(|| !matches!(merge.try_wait(), Ok(None))) {
        merge.kill()?;
        merge.wait()?;
        return Ok(run.profile().exists());
    }
    ensure!(merge.wait()?.success(), "the merge failed");
    Ok(true)
}
