//! Where a command's result goes.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Rust ignores SIGPIPE, which would turn `| head` into an error message.
pub fn end_quietly_on_a_closed_pipe() {
    // SAFETY: sets a disposition, not a handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// For a server, whose clients may leave at any time.
pub fn outlive_closed_pipes() {
    // SAFETY: sets a disposition, not a handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Lets `produce` write to stdout, or to a file that is replaced only once all went well.
pub fn write(path: Option<&Path>, produce: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        return fill(io::stdout().lock(), produce);
    };
    let cannot = || format!("cannot write {}", path.display());
    // Links, devices and pipes are written through, not replaced.
    let existing = fs::symlink_metadata(path).ok();
    ensure!(!is_store(path), "{} holds a run; choose another file to write", path.display());
    if existing.is_some_and(|existing| !existing.is_file()) {
        return fill(File::create(path).with_context(cannot)?, produce);
    }
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    fill(File::create(&partial).with_context(cannot)?, produce)
        .and_then(|()| fs::rename(&partial, path).with_context(cannot))
        .inspect_err(|_| drop(fs::remove_file(&partial)))
}

fn fill(target: impl Write, produce: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut buffered = BufWriter::with_capacity(64 << 10, target);
    produce(&mut buffered)?;
    buffered.flush().context("cannot write the result")
}

pub fn is_store(path: &Path) -> bool {
    let mut header = [0; 12];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header.ends_with(b"DUCK")
}
