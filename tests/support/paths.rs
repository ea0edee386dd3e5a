//! Where things are.

use std::io::Write;
use std::path::{Path, PathBuf};

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The folder of the profile that this test was built in, such as `target/debug`.
fn profile_folder() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// A path in cargo's target folder.
pub fn target(path: &str) -> PathBuf {
    profile_folder().parent().unwrap().join(path)
}

/// The command under test.
pub fn rocprof_dist() -> PathBuf {
    let path = profile_folder().join("rocprof-dist");
    assert!(path.exists(), "{} is not built; use `make test`", path.display());
    path
}

/// The Python that `scripts/setup` gave the other tools' readers.
pub fn python() -> PathBuf {
    repo("target/venv/bin/python")
}

/// Says that the current test is skipped, past the harness's capture of output.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "skipped {}: {reason}", thread.name().unwrap_or("a test"));
}

/// A path among the published traces, which lie outside the repository. Without them, says that the
/// test is skipped.
pub fn shared_data(path: &str) -> Option<PathBuf> {
    let Ok(folder) = repo("../shared/data").canonicalize() else {
        skip("../shared/data is absent");
        return None;
    };
    Some(folder.join(path))
}
