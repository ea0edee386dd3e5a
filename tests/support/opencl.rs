//! The OpenCL workloads, on PoCL.

use crate::{Launch, compile, repo, target};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// Gives each rank a device of one thread, and keeps compiled kernels from test to test.
pub fn environment() -> [(&'static str, OsString); 2] {
    [("POCL_MAX_PTHREAD_COUNT", "1".into()), ("POCL_CACHE_DIR", target("pocl").into())]
}

/// `tests/workloads/opencl/commands.c`, which links the ICD loader.
pub fn commands() -> PathBuf {
    compile("cc", "tests/workloads/opencl/commands.c", &["-lOpenCL", "-pthread"])
}

/// The example, which opens the ICD loader with `dlopen`.
pub fn stencil() -> PathBuf {
    let mut make = Command::new("make");
    let built = make.current_dir(repo("")).arg("example").start().wait_at_most(Duration::from_secs(900));
    assert!(built.status.success(), "{built}");
    repo("target/debug/stencil")
}
