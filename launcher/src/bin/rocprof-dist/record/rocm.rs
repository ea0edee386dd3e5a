//! What the ROCm options become, and their check against the host's GPU.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use rocprof_dist::cli::record::Args;
use rocprof_dist::cli::{say, speaks_for_host};
use sdk::Settings;

use crate::counters::UNKNOWN_COUNTER;

/// The input file is read once: it may be a pipe.
static SETTINGS: OnceLock<Settings> = OnceLock::new();

pub fn check(args: &Args) -> Result<()> {
    let (settings, note) = args.rocm.settings()?;
    if !settings.counters.jobs.is_empty() {
        check_counters(&settings)?;
    }
    if let Some(note) = note.filter(|_| args.join.is_none() && speaks_for_host()) {
        say(&note);
    }
    SETTINGS.get_or_init(|| settings);
    Ok(())
}

/// In another process, so that the agent never holds the SDK. Where that finds no GPU, the probe will tell.
fn check_counters(settings: &Settings) -> Result<()> {
    let checked = std::env::current_exe().and_then(|program| {
        let mut command = Command::new(program);
        command.args(["counters", "--check"]).env(Settings::VARIABLE, settings.to_string());
        command.stdin(Stdio::null()).stderr(Stdio::null()).output()
    });
    match checked {
        Ok(output) if output.status.code() == Some(UNKNOWN_COUNTER.into()) => {
            bail!("{}", String::from_utf8_lossy(&output.stdout).trim())
        }
        _ => Ok(()),
    }
}

pub fn variables(rank: u32) -> Vec<(String, OsString)> {
    let settings = Settings { rank: rank.into(), ..SETTINGS.get().cloned().unwrap_or_default() };
    let beta = settings.pc_sampling.map(|_| ("ROCPROFILER_PC_SAMPLING_BETA_ENABLED".into(), "1".into()));
    // Otherwise the SDK warns on every rank's stderr that the probe, being in memory, has no file.
    let levels = ["ROCPROFILER_LOG_LEVEL", "ROCPROFILER_REGISTER_LOG_LEVEL"].into_iter();
    let unset = levels.filter(|name| settings.is_enabled && std::env::var_os(name).is_none());
    let quiet = unset.map(|name| (name.into(), "error".into()));
    [(Settings::VARIABLE.into(), settings.to_string().into())].into_iter().chain(beta).chain(quiet).collect()
}
