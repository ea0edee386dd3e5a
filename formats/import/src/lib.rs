//! Reads other profilers' files into a store.
//!
//! `discover` finds the files and knows each by its content. The readers in `formats` stream them into
//! `collect`, which spools their events to disk. Only then are ranks, passes and clocks known:
//! `resolve` settles them, and replays the spool into the store.

mod collect;
mod discover;
mod formats;
mod resolve;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemas::Writer;

use collect::Collector;
pub use resolve::ranks::RankRule;

#[derive(Default)]
pub struct Options {
    pub ranks: RankRule,
    /// The user knows that all the files were timed by one clock.
    pub same_clock: bool,
}

/// What was imported.
pub struct Summary {
    pub files: usize,
    pub formats: String,
    pub ranks: usize,
    pub events: u64,
}

/// Imports files and folders as one run. Temporary files go in `scratch`, and `progress` is told how
/// many bytes of how many have been read.
pub fn import(
    paths: &[PathBuf],
    options: &Options,
    writer: &mut Writer,
    scratch: &Path,
    progress: &dyn Fn(u64, u64),
) -> Result<Summary> {
    let discovery = discover::discover(paths)?;
    let total_bytes = discovery.files.iter().map(|file| file.bytes).sum();
    let progress = |done_bytes: u64| progress(done_bytes.min(total_bytes), total_bytes);
    let mut collector = Collector::new(writer, scratch, &progress)?;
    for path in &discovery.unknown {
        collector.note(collect::Note::UnknownFile, &path.display().to_string(), 1);
    }
    let files = formats::read_all(discovery.files, &mut collector)?;
    let formats = BTreeSet::from_iter(collector.sources.iter().map(|source| source.format));
    let formats = Vec::from_iter(formats).join(", ");
    let events = collector.events;
    let ranks = resolve::commit(collector, options, &formats, paths)?;
    Ok(Summary { files, formats, ranks, events })
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 128, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}
