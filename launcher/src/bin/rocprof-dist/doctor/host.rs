//! Checks of the kernel's services and of the file systems.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::path::Path;

use memmap2::MmapOptions;
use sampler::cpu::{self, Counter};

use super::{Status, Verdict};

/// The default of `--buffer`.
const BUFFER_BYTES: u64 = 16 << 20;

/// The sampler's reasons give the cause, and then the remedy if there is one.
fn refusal(status: Status, loss: &str, reason: &str) -> Verdict {
    match reason.split_once("; ") {
        Some((cause, remedy)) => status.because(format!("{loss}: {cause}")).mend(remedy),
        None => status.because(format!("{loss}: {reason}")),
    }
}

pub fn perf_events() -> Verdict {
    match cpu::check_samples() {
        Ok(()) => Status::Ok.because("CPU samples can be taken"),
        Err(reason) => refusal(Status::Warning, "findings will name call sites, not functions", &reason),
    }
}

pub fn cpu_counters() -> Verdict {
    match cpu::check_counter(Counter::Cycles) {
        Ok(()) => Status::Ok.because("cycles can be counted"),
        Err(reason) => refusal(Status::Note, "--cpu-counters cannot count cycles", &reason),
    }
}

fn allocate_rings() -> io::Result<File> {
    // SAFETY: the name ends in a NUL.
    let fd = unsafe { libc::memfd_create(c"rocprof-dist-doctor".as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut memory = unsafe { File::from_raw_fd(fd) };
    io::copy(&mut io::Read::take(io::repeat(0), BUFFER_BYTES), &mut memory)?;
    Ok(memory)
}

pub fn shared_memory() -> Verdict {
    // Past `ulimit -f`, a write has to fail instead of killing us.
    // SAFETY: sets a disposition, not a handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let memory = match allocate_rings() {
        Ok(memory) => memory,
        Err(error) => {
            let remedy = match error.raw_os_error() {
                Some(libc::EFBIG) => "raise `ulimit -f`, or record with a smaller --buffer",
                Some(libc::ENOMEM | libc::ENOSPC) => "ask for more memory, or record with a smaller --buffer",
                _ => "allow memfd_create in the container's seccomp profile and in vm.memfd_noexec",
            };
            return Status::Failure.because(format!("16 MB cannot be allocated: {error}")).mend(remedy);
        }
    };
    // SAFETY: the file is this function's alone, and the mapping is never read.
    match unsafe { MmapOptions::new().map_exec(&memory) } {
        Ok(_) => Status::Ok.because("rings can be allocated, and the probe loaded from memory"),
        Err(error) => Status::Failure
            .because(format!("the probe cannot be loaded from memory: {error}"))
            .mend("have the security policy (SELinux, AppArmor) allow code in a memfd"),
    }
}

fn try_writing(folder: &Path) -> io::Result<()> {
    let path = folder.join(format!(".rocprof-dist-doctor.{}.{}", job::hostname(), std::process::id()));
    let written = File::create_new(&path)?.write_all(b"doctor\n");
    fs::remove_file(&path).and(written)
}

pub fn folders() -> Verdict {
    let spool = std::env::temp_dir();
    if let Err(error) = try_writing(Path::new(".")) {
        let found = Status::Warning.because(format!("a run cannot be written in this folder: {error}"));
        found.mend("record with -o FOLDER, on a file system that all hosts share")
    } else if let Err(error) = try_writing(&spool) {
        let found =
            Status::Warning.because(format!("records cannot be spooled in {}: {error}", spool.display()));
        found.mend("set TMPDIR or --spool-dir to a local folder")
    } else {
        Status::Ok.because("this folder and the spool folder can be written")
    }
}
