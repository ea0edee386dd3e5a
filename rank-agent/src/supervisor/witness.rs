//! Tells a signal for this process alone from one that the program has received as well.
//!
//! A terminal or mpirun signals the process group; Slurm signals every process or only the task,
//! depending on the site; `kill` signals one. Passing all of them on would deliver most twice, and a
//! second SIGINT or SIGTERM often means "skip the checkpoint". The signal itself does not say which
//! kind it is. So an idle sibling of the program stands by: whatever reached it reached the program.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use libc::c_int;

use super::signals;

/// For a sender that goes through the processes one by one.
const GRACE: Duration = Duration::from_millis(50);

pub struct Witness {
    pid: libc::pid_t,
    line: UnixStream,
}

impl Witness {
    /// The process must have one thread, with all signals blocked.
    pub fn start() -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        line.set_read_timeout(Some(Duration::from_secs(2)))?;
        // SAFETY: with one thread, the child may do anything that the parent could.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => stand_by(far_end),
            pid => Ok(Self { pid, line }),
        }
    }

    /// Whether the witness has received this signal since it was last asked.
    pub fn saw(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        let asked = self.line.write_all(&[signal as u8]).and_then(|()| self.line.read_exact(&mut answer));
        if asked.is_err() {
            // A late answer would be taken for the next one.
            let _ = self.line.shutdown(std::net::Shutdown::Both);
        }
        answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: the pid is that of our child, which nothing else reaps.
        unsafe {
            libc::kill(self.pid, libc::SIGKILL);
            libc::waitpid(self.pid, std::ptr::null_mut(), 0);
        }
    }
}

fn stand_by(mut line: UnixStream) -> ! {
    rename();
    // Launchers wait for whoever holds a task's descriptors.
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<c_int> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor != line.as_raw_fd()) {
        // SAFETY: this process never returns to the code that owns them.
        unsafe { libc::close(descriptor) };
    }
    let mut question = [0];
    while line.read_exact(&mut question).is_ok() {
        let seen = signals::take(&signals::only(question[0].into()), Some(GRACE)).is_some();
        let _ = line.write_all(&[seen.into()]);
    }
    // SAFETY: nothing of the parent's may be flushed or dropped here.
    unsafe { libc::_exit(0) }
}

/// Under our name it would be found by `pkill rocprof-dist`, which the program is not.
fn rename() -> Option<()> {
    const NAME: &std::ffi::CStr = c"signal-witness";
    // SAFETY: the name is NUL-terminated.
    unsafe { libc::prctl(libc::PR_SET_NAME, NAME.as_ptr()) };
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let mut bounds = stat.rsplit_once(") ")?.1.split(' ').skip(45).map(|field| field.parse::<usize>().ok());
    let (start, end) = (bounds.next()??, bounds.next()??);
    let length = end.checked_sub(start).filter(|&length| start > 0 && length > NAME.count_bytes())?;
    // SAFETY: the kernel says that the arguments lie there, and this process never reads them again.
    let arguments = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, length) };
    arguments.fill(0);
    arguments[..NAME.count_bytes()].copy_from_slice(NAME.to_bytes());
    Some(())
}
