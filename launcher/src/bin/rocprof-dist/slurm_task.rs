//! What the SPANK plugin puts before a task. It records the task if it can, and runs it in any case.
//! The names here are those of `slurm/plugin/task.h`.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use job::process_vars;
use rocprof_dist::cli::{self, say};
use rocprof_dist::executables;

use crate::record::{self, program::Program};

/// The site's options and then the user's, which thereby win.
const OPTION_VARIABLES: [&str; 2] = ["SLURM_ROCPROF_DIST_SITE", "SLURM_ROCPROF_DIST_USER"];
const PROGRAM_VARIABLE: &str = "SLURM_ROCPROF_DIST_PROGRAM";

/// The task's own command line, if the plugin started this process. Call it before starting a thread.
pub fn command() -> Option<Vec<OsString>> {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let replaced = std::env::var_os(PROGRAM_VARIABLE).unwrap_or_default();
    if let Some(program) = replaced.as_bytes().strip_prefix(format!("{}:", std::process::id()).as_bytes()) {
        // SAFETY: there is no other thread.
        unsafe { std::env::remove_var(PROGRAM_VARIABLE) };
        return Some([vec![OsStr::from_bytes(program).into()], words].concat());
    }
    words.strip_prefix(&["slurm-task", "--"].map(OsString::from)).map(Vec::from)
}

pub fn run(command: &[OsString]) -> ! {
    if !command.first().is_some_and(|program| Path::new(program).ends_with(executables::LIGHT)) {
        let Err(error) = record(command);
        if cli::speaks_for_host() {
            say(&format!("running without recording: {error:#}"));
        }
    }
    Program::find(command, true).exec()
}

fn record(command: &[OsString]) -> Result<Infallible> {
    let mut options = Vec::new();
    for text in OPTION_VARIABLES.into_iter().filter_map(process_vars) {
        options.extend(shell_words::split(&text).with_context(|| format!("cannot read the options {text}"))?);
    }
    record::run(&cli::parse_record(&options, command)?)
}
