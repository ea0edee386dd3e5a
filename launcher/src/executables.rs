//! The two executables, which are installed side by side.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// The executable that users and ranks run.
pub const LIGHT: &str = "rocprof-dist";
/// The executable that holds DuckDB and every command that needs it.
pub const HEAVY: &str = "rocprof-dist-store";

pub fn this() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find this executable; is /proc mounted?")
}

pub fn heavy() -> Result<PathBuf> {
    let path = this()?.with_file_name(HEAVY);
    ensure!(path.exists(), "{} is missing; install it beside rocprof-dist", path.display());
    Ok(path)
}
