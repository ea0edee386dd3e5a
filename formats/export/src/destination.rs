//! An export is drafted beside its place, and moved there once it is whole.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub struct Destination {
    pub path: PathBuf,
    workspace: TempDir,
}

impl Destination {
    /// A file is replaced. A folder must be new or empty, since it may hold anything.
    pub fn prepare(given: &Path, is_folder: bool) -> Result<Self> {
        let name = given.display();
        ensure!(given != Path::new("-"), "an export cannot go to stdout; give -o a path");
        let path = given.canonicalize().or_else(|_| std::path::absolute(given))?;
        if is_folder {
            let is_free = !path.exists() || path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
            ensure!(is_free, "{name} exists; this format is a folder, so give -o a new or empty one");
        } else {
            let is_free = path.is_file() || !path.exists();
            ensure!(is_free, "{name} is not a plain file; this format is one file, so give -o its name");
        }
        let parent = path.parent().unwrap_or(&path);
        ensure!(parent.is_dir(), "there is no folder {}; create it first", parent.display());
        let workspace = tempfile::Builder::new().prefix(".rocprof-dist-export-").tempdir_in(parent);
        let workspace = workspace.map_err(|error| std::io::Error::from(error.kind()));
        let destination =
            Self { workspace: workspace.with_context(|| format!("cannot write {name}"))?, path };
        if is_folder {
            fs::create_dir(destination.draft())?;
        }
        Ok(destination)
    }

    /// A folder for files that go when the export ends.
    pub fn workspace(&self) -> PathBuf {
        self.workspace.path().to_owned()
    }

    pub fn draft(&self) -> PathBuf {
        self.workspace.path().join("draft")
    }

    pub fn finish(self) -> Result<()> {
        fs::rename(self.draft(), &self.path).with_context(|| format!("cannot create {}", self.path.display()))
    }
}
