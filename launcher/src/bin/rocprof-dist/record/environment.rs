//! What the options become in a rank's environment.

use std::ffi::OsString;

use anyhow::Result;
use job::Identity;
use rocprof_dist::cli::record::Args;

use super::preload::Preload;

/// Refuses a mistake in the options, before anything starts.
pub fn check(args: &Args) -> Result<()> {
    if let Some(folder) = &args.spool_dir {
        anyhow::ensure!(!folder.is_file(), "--spool-dir {} is a file; name a folder", folder.display());
    }
    super::rocm::check(args)
}

/// The variables to set for one rank, beside those that lead to its rings.
pub fn for_rank(_args: &Args, identity: &Identity, probe: &Preload) -> Result<Vec<(String, OsString)>> {
    let variables = ["LD_PRELOAD", "OPENCL_LAYERS"].map(|name| (name.into(), probe.added_to(name)));
    Ok([variables.into(), vec![sanitiser_options()], super::rocm::variables(identity.rank)].concat())
}

/// A program that is linked with AddressSanitizer's library otherwise refuses to start behind any
/// preloaded one. The probe defines nothing that the sanitiser intercepts.
fn sanitiser_options() -> (String, OsString) {
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.push(std::env::var_os("ASAN_OPTIONS").unwrap_or_default());
    ("ASAN_OPTIONS".into(), options)
}
