//! `export`.

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use export::Selection;
use job::{Ranks, RunDir};
use rocprof_dist::cli::export::{Args, Format, Part};
use rocprof_dist::cli::say;
use schemas::Store;

use crate::progress::Progress;
use crate::{open, output};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn run(args: &Args) -> Result<ExitCode> {
    let selection = selection(&args.part)?;
    let store = Store::open_for_export(&open::path(&args.run)?)?;
    ensure!(!is_part_of_a_run(args), "{} belongs to a run; choose another path", args.output.display());
    let format = match args.format {
        Format::Perfetto => export::Format::Perfetto,
        Format::Rocpd => export::Format::Rocpd,
        Format::RocprofCompute => export::Format::RocprofCompute,
        Format::Otf2 => export::Format::Otf2,
        Format::Parquet => export::Format::Parquet,
        Format::Csv => export::Format::Csv,
    };
    catch_first_interrupt();
    let progress = Progress::new("exporting");
    let notes = export::write(&store, format, &selection, &args.output, &|done, total| {
        progress.set(done, total);
        ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted; nothing was written");
        Ok(())
    })?;
    drop(progress);
    notes.iter().for_each(|note| say(note));
    Ok(ExitCode::SUCCESS)
}

pub fn ranges(list: &Option<Ranks>) -> metrics::Ranges {
    list.iter().flat_map(Ranks::ranges).copied().collect()
}

pub fn selection(part: &Part) -> Result<Selection> {
    ensure!(part.to.is_none() || part.from <= part.to, "--from is later than --to; swap them");
    let ns = |time: Duration| time.as_nanos() as i64;
    Ok(Selection { ranks: ranges(&part.ranks), from_ns: part.from.map(ns), to_ns: part.to.map(ns) })
}

fn is_part_of_a_run(args: &Args) -> bool {
    let Ok(path) = args.output.canonicalize() else { return false };
    let owns = |run: RunDir| {
        let manifest = run.manifest_file();
        manifest.exists() && (path == manifest || path.starts_with(run.recording()))
    };
    output::is_store(&path) || path.ancestors().map(RunDir::new).any(owns)
}

/// Gives the export the chance to remove its unfinished files. A second signal ends it at once.
fn catch_first_interrupt() {
    extern "C" fn note(signal: i32) {
        INTERRUPTED.store(true, Ordering::Relaxed);
        // SAFETY: `signal` may be called from a handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler does only what is safe in one.
        unsafe { libc::signal(signal, note as extern "C" fn(i32) as libc::sighandler_t) };
    }
}
