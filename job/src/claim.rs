//! How one process takes a run folder, and how the others find the one that it took.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use crate::{LaunchKey, Lease, Manifest, RunDir, write_atomically};

pub struct Claim {
    pub run: RunDir,
    pub lease: Lease,
    /// The folder that was asked for already held a run.
    pub diverted: bool,
}

impl Claim {
    /// What to tell a user who did not get the folder that they wanted.
    pub fn note(&self, wanted: &Path) -> Option<String> {
        let (wanted, taken) = (wanted.display(), self.run.path().display());
        self.diverted.then(|| format!("{wanted} already holds a run; recording to {taken}"))
    }
}

/// `RUN`, `RUN.KEY`, `RUN.KEY.2` and so on.
fn candidates(wanted: &Path, key: &str) -> impl Iterator<Item = RunDir> {
    // Collecting drops a trailing slash, and `.` has no name to add to.
    let wanted: PathBuf = wanted.components().collect();
    let mut stem = if wanted.file_name().is_some() { wanted.clone() } else { wanted.join("run") };
    if !stem.as_os_str().as_bytes().ends_with(format!("rocprof-dist-{key}").as_bytes()) {
        stem.as_mut_os_string().push(format!(".{key}"));
    }
    let first = if stem == wanted { vec![wanted] } else { vec![wanted, stem.clone()] };
    first
        .into_iter()
        .chain((2u32..).map(move |count| stem.with_added_extension(count.to_string())))
        .map(RunDir::new)
}

fn is_taken(run: &RunDir) -> bool {
    run.path().is_file()
        || [run.manifest_file(), run.profile(), run.recording(), run.report_html()]
            .iter()
            .any(|path| path.exists())
}

fn unwritable(path: &Path, error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("cannot write the run folder {}: {error}; choose another with -o", path.display())
}

/// Makes the folder if need be. Every rank asks this, so that all refuse a bad folder alike.
pub fn ensure_writable(wanted: &Path) -> Result<()> {
    let run = RunDir::new(wanted);
    let folder = match wanted.parent() {
        Some(parent) if wanted.is_dir() && is_taken(&run) => Path::new(".").join(parent),
        _ => wanted.to_owned(),
    };
    fs::create_dir_all(&folder).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => unwritable(wanted, "it is a file"),
        _ => unwritable(wanted, error),
    })?;
    let may_write = |path: &Path| {
        // SAFETY: the string is NUL-terminated and outlives the call.
        CString::new(path.as_os_str().as_bytes())
            .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0)
    };
    // Rank 0 may have claimed `wanted` a moment ago, so its parent is only one way in.
    if may_write(&folder) || may_write(wanted) {
        Ok(())
    } else {
        Err(unwritable(wanted, io::Error::last_os_error()))
    }
}

/// Takes `wanted`, or a folder beside it if that holds a run. Of several callers, one gets each.
pub fn claim(wanted: &Path, manifest: &Manifest) -> Result<Claim> {
    for (index, run) in candidates(wanted, &manifest.key).enumerate().filter(|(_, run)| !is_taken(run)) {
        match fs::create_dir_all(run.path()).and_then(|()| File::create_new(run.manifest_file())) {
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            Err(error) => return Err(unwritable(run.path(), error)),
        }
        let lease = furnish(&run, manifest).map_err(|error| {
            let _ = run.remove_recording();
            let _ = fs::remove_file(run.manifest_file());
            unwritable(run.path(), error)
        })?;
        return Ok(Claim { run, lease, diverted: index > 0 });
    }
    Err(unwritable(wanted, "every name beside it is taken"))
}

/// The manifest comes last, so that whoever can read it finds the rest.
fn furnish(run: &RunDir, manifest: &Manifest) -> Result<Lease> {
    fs::create_dir(run.recording())?;
    run.create_token()?;
    let lease = run.lease("owner")?;
    write_atomically(&run.manifest_file(), &serde_json::to_vec_pretty(manifest)?)?;
    Ok(lease)
}

/// The run that the owner of this launch has claimed, if it has yet.
pub(crate) fn join(wanted: &Path, key: &LaunchKey, rank: u32) -> Option<RunDir> {
    candidates(wanted, &key.name).take_while(is_taken).find(|run| {
        run.manifest().is_ok_and(|manifest| key.made(&manifest))
            && run.token_file().exists()
            // A rank that has been in this run before belongs to a later recording now.
            && (!key.repeatable || run.take_once(&format!("rank-{rank}")))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn key(nonce: &str) -> LaunchKey {
        LaunchKey { name: "7.0".into(), nonce: nonce.into(), repeatable: true }
    }

    fn take(wanted: &Path, nonce: &str) -> Claim {
        claim(wanted, &Manifest::new(&key(nonce), vec!["app".into()]).unwrap()).unwrap()
    }

    #[test]
    fn simultaneous_claims_get_a_folder_each() {
        let folder = tempfile::tempdir().unwrap();
        let wanted = folder.path().join("out/");
        let names: BTreeSet<_> = std::thread::scope(|scope| {
            let threads = [(); 4].map(|()| scope.spawn(|| take(&wanted, "a").run));
            threads.map(|thread| thread.join().unwrap().path().file_name().unwrap().to_owned()).into()
        });
        assert_eq!(Vec::from_iter(names), ["out", "out.7.0", "out.7.0.2", "out.7.0.3"]);
    }

    #[test]
    fn a_rank_joins_its_own_launch_once() {
        let folder = tempfile::tempdir().unwrap();
        let wanted = folder.path().join("out");
        let other = take(&wanted, "other");
        assert_eq!(join(&wanted, &key("ours"), 1), None);
        let first = take(&wanted, "ours");
        assert!(first.diverted && !other.diverted);
        assert_eq!(join(&wanted, &key("ours"), 1), Some(first.run));
        assert_eq!(join(&wanted, &key("ours"), 1), None);
        let second = take(&wanted, "ours");
        assert_eq!(join(&wanted, &key("ours"), 1), Some(second.run));
    }

    #[test]
    fn the_token_is_private_and_new_for_each_run() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = ["a", "b"].map(|name| take(&folder.path().join(name), "n").run);
        assert_eq!(fs::metadata(first.token_file()).unwrap().permissions().mode() & 0o777, 0o600);
        assert_ne!(first.token().unwrap(), second.token().unwrap());
        assert_eq!(first.manifest().unwrap().command, ["app"]);
    }
}
