//! `rocprof-dist import`.

use std::path::Path;
use std::process::ExitCode;

use ::import::{Options, RankRule};
use analysis::units::counted;
use anyhow::{Context, Result, bail};
use job::RunDir;
use rocprof_dist::cli::import::Args;
use rocprof_dist::cli::say;

use crate::{build, interrupt};

pub fn run(args: &Args) -> Result<ExitCode> {
    let ranks = match (args.rank, &args.rank_pattern) {
        (Some(rank), _) => RankRule::All(rank),
        (_, Some(pattern)) => RankRule::pattern(pattern)?,
        _ if args.ranks_in_order => RankRule::InOrder,
        _ => RankRule::Detect,
    };
    let options = Options { ranks, same_clock: args.same_clock };
    let run = &args.output;
    let taken = || format!("{} already exists; choose another name with -o, or remove it", run.display());
    let is_empty_folder = run.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if run.symlink_metadata().is_ok() && !is_empty_folder {
        bail!(taken());
    }

    // The run gets its name only once it is whole.
    let nearest = run.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().prefix(".rocprof-dist-import-").tempdir_in(nearest);
    let draft = draft.with_context(|| format!("cannot write in {}", nearest.display()))?;
    interrupt::remove_when_interrupted(draft.path());
    let built = RunDir::new(draft.path()).profile();
    let (mut summary, mut warnings) = (None, Vec::new());
    build::store(&built, |writer, progress| {
        let progress = |done, total| progress.set(done, total);
        summary = Some(::import::import(&args.paths, &options, writer, draft.path(), &progress)?);
        warnings = writer.store()?.all::<String>(
            "SELECT message FROM diagnostics WHERE severity <> 'info' OR code = 'files_skipped'",
            &[],
        )?;
        Ok(())
    })?;
    std::fs::create_dir_all(run).with_context(|| format!("cannot create {}", run.display()))?;
    let placed = tempfile::TempPath::try_from_path(built)?.persist_noclobber(RunDir::new(run).profile());
    placed.with_context(taken)?;
    crate::report::add_page(&RunDir::new(run));

    warnings.iter().for_each(|warning| say(warning));
    if let Some(summary) = summary {
        say(&format!(
            "imported {} of {} from {} ({}); next: rocprof-dist report {}",
            counted(summary.events as i64, "event"),
            counted(summary.ranks as i64, "rank"),
            counted(summary.files as i64, "file"),
            summary.formats,
            shell_words::quote(&run.to_string_lossy()),
        ));
    }
    Ok(ExitCode::SUCCESS)
}
