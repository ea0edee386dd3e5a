//! The probe as a file that the loader can open. It lives in memory: `/tmp` may be `noexec` or full,
//! and nothing is left behind by a SIGKILL.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

const NAME: &CStr = c"rocprof-dist-probe";
const RARE_DESCRIPTOR: libc::c_int = 983;

pub struct Preload(File);

/// The path may travel to another host in `LD_PRELOAD`. There, a low number could be the pipe of a
/// process with our pid, which the loader would read from.
fn renumbered(file: File) -> File {
    // SAFETY: the descriptor is open.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, RARE_DESCRIPTOR) } {
        -1 => file,
        // SAFETY: a new descriptor has no other owner.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    }
}

impl Preload {
    pub fn create() -> Result<Self> {
        // SAFETY: the name is NUL-terminated, and a new descriptor has no other owner.
        let file = match unsafe { libc::memfd_create(NAME.as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
        };
        let filled = file.and_then(|mut file| {
            file.write_all(rocprof_dist::probe::LIBRARY).map(|()| Self(renumbered(file)))
        });
        filled.context("cannot put the probe in memory")
    }

    /// Valid while this process lives, whichever descriptors the program closes.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd()).into()
    }

    /// The list of libraries in this variable, with the probe in place of any outer recording's.
    pub fn added_to(&self, variable: &str) -> OsString {
        let is_probe = |entry: &[u8]| {
            let target = std::fs::read_link(std::ffi::OsStr::from_bytes(entry)).unwrap_or_default();
            target.as_os_str().as_bytes().starts_with(&[b"/memfd:", NAME.to_bytes()].concat())
        };
        let (list, probe) = (std::env::var_os(variable).unwrap_or_default(), self.path());
        let mut entries: Vec<&[u8]> = list.as_bytes().split(|&byte| byte == b':').collect();
        entries.retain(|entry| !entry.is_empty() && !is_probe(entry));
        // Before other MPI tools, to see the program's own calls; a sanitiser insists on being first.
        let is_sanitiser =
            |entry: &&&[u8]| entry.windows(6).any(|part| part == b"san.so" || part == b"_rt.as");
        entries.insert(entries.iter().take_while(is_sanitiser).count(), probe.as_os_str().as_bytes());
        std::ffi::OsStr::from_bytes(&entries.join(&b':')).into()
    }
}
