//! Finds the store of the run that a user named.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use job::RunDir;
use schemas::Store;

/// Opens a run folder or a store, read-only.
pub fn store(run: &Path) -> Result<Store> {
    Store::open(&path(run)?)
}

/// The store's file. A run that has ended and was never merged is merged first.
pub fn path(run: &Path) -> Result<PathBuf> {
    let run = match folder(run)? {
        Some(run) => run,
        None => return Ok(run.to_owned()),
    };
    crate::merge::once_ended(&run)?;
    Ok(run.profile())
}

/// The run folder that `run` names, or `None` if it names a file.
pub fn folder(run: &Path) -> Result<Option<RunDir>> {
    let parent = RunDir::new(run.parent().unwrap_or(run));
    if !run.exists() && parent.profile() == run && parent.manifest_file().exists() {
        return Ok(Some(parent));
    }
    let found =
        run.metadata().with_context(|| format!("cannot open the run {}; check its path", run.display()))?;
    if !found.is_dir() {
        return Ok(None);
    }
    let folder = RunDir::new(run);
    ensure!(
        folder.profile().exists() || folder.manifest_file().exists(),
        "{} is not a run; give the folder that recording or `import` made",
        run.display()
    );
    Ok(Some(folder))
}
