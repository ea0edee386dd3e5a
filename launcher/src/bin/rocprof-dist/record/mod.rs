//! `record`: as one task of a launch, or around the launcher that starts the tasks.

mod around;
mod closing;
mod environment;
mod owner;
mod preload;
pub mod program;
mod rocm;
mod shard;
mod task;

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};
use job::{LaunchKey, Locator, Manifest, RunDir, Target};
use rocprof_dist::cli::record::Args;
use rocprof_dist::launch_line::LaunchLine;

/// Ends as the program does. It returns only to refuse, with nothing started.
pub fn run(args: &Args) -> Result<Infallible> {
    environment::check(args)?;
    match LaunchLine::parse(&args.command).filter(|_| args.join.is_none()) {
        None => task::run(args),
        Some(Ok(line)) => around::run(args, &line),
        Some(Err(reason)) => {
            let launcher = args.command[0].display();
            bail!(
                "cannot tell where the program begins in this {launcher} line, as {reason}; \
                 put rocprof-dist before the program instead: {launcher} OPTIONS rocprof-dist -o RUN -- PROGRAM"
            )
        }
    }
}

/// The folder to record into, unless it is taken.
fn wanted_folder(args: &Args, key: &LaunchKey) -> PathBuf {
    args.output.clone().unwrap_or_else(|| format!("rocprof-dist-{}", key.name).into())
}

/// The aggregator that the user has started separately, if any.
fn separate_aggregator(args: &Args) -> Result<Option<Locator>> {
    let (Some(address), Some(token_file)) = (&args.aggregator, &args.token_file) else { return Ok(None) };
    let target = Target { addresses: vec![address.clone()], token: job::read_token(token_file)? };
    Ok(Some(Locator::fixed(target, RunDir::of_token_file(token_file))))
}

/// Lets the report say what was left out on request.
fn note_selection(args: &Args, manifest: &mut Manifest) {
    manifest.recorded_ranks = args.ranks.as_ref().map(ToString::to_string);
    let options = [
        ("--totals-only", args.totals_only),
        ("--delay", args.delay.is_some()),
        ("--duration", args.duration.is_some()),
    ];
    let given: Vec<_> = options.into_iter().filter_map(|(name, is_given)| is_given.then_some(name)).collect();
    manifest.thinned_by = (!given.is_empty()).then(|| given.join(", "));
}

fn texts(words: &[OsString]) -> Vec<String> {
    words.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}
