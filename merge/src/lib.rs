//! Turns a run's journal into the rows of its store: aligned times, shared ids, names for addresses.

mod core;
mod output;
mod process;
mod run;
pub mod sources;
mod symbols;
mod task;

use std::path::PathBuf;

use aggregator::journal::Journal;
use anyhow::Result;
use job::{Manifest, RunDir};
use schemas::Writer;

pub use self::output::Output;
pub use self::process::Process;
pub use self::symbols::{FileId, Symbols};

/// The shards whose number is `index` modulo `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub index: u32,
    pub count: u32,
}

impl Part {
    pub const WHOLE: Self = Self { index: 0, count: 1 };
}

/// Writes what [`load`] put into these stores, one for each part of the run.
pub fn join(run: &RunDir, parts: &[PathBuf], writer: &mut Writer, progress: &dyn Fn(u64, u64)) -> Result<()> {
    writer.absorb(parts, progress)?;
    settle(&run.manifest()?, writer)
}

/// Writes all that was recorded. `progress` hears how many events are done, and of how many.
pub fn load(run: &RunDir, part: Part, writer: &mut Writer, progress: &dyn Fn(u64, u64)) -> Result<()> {
    let manifest = run.manifest()?;
    let mut journal = Journal::open_part(&run.recording(), part.index, part.count)?;
    run::keep_first_launch(&mut journal, writer)?;
    run::describe(&manifest, &journal, part, writer)?;

    let mut out = Output::new(writer, run);
    let mut sources = sources::all();
    let total = journal.agents.iter().map(|agent| agent.events).sum();
    let mut done = 0;
    for agent in &journal.agents {
        task::load(&journal, agent, &mut sources, &mut out, &mut |events| {
            done += events;
            progress(done, total);
        })?;
    }
    sources.iter_mut().try_for_each(|source| source.finish(&mut out))?;
    out.symbols.finish(writer)?;
    if part == Part::WHOLE { settle(&manifest, writer) } else { Ok(()) }
}

fn settle(manifest: &Manifest, writer: &mut Writer) -> Result<()> {
    sources::all().iter().try_for_each(|source| source.settle(writer))?;
    run::note_missing_ranks(manifest, writer)
}
