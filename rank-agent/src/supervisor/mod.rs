//! Runs a program as our child so that nobody can tell: it gets the signals and the streams that
//! were meant for this process, and this process ends the way it did.

pub mod affinity;
mod signals;
mod witness;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, c_int, pid_t};

pub use self::signals::Signals;
use self::witness::Witness;

/// Whether a signal asks a job to end. Under `nohup`, SIGHUP does not.
pub fn is_ending(signal: c_int) -> bool {
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM].contains(&signal) && !signals::is_ignored(signal)
}

pub struct Supervisor {
    signals: Signals,
    witness: Option<Witness>,
    /// Signals that came before the program was there to receive them.
    early: Vec<c_int>,
    was_told_to_end: bool,
}

/// The running program.
pub struct Child(pid_t);

impl Supervisor {
    /// Call it before starting any thread. From here on, signals wait for the program.
    pub fn start() -> Self {
        let signals = Signals::block();
        Self { signals, witness: Witness::start().ok(), early: Vec::new(), was_told_to_end: false }
    }

    /// Call it on the main thread, whose death the program shares.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        // SIGKILL cannot be passed on, and is meant for the program too.
        end_with_us(command);
        let inherited = self.signals.inherited();
        // SAFETY: the closure makes only system calls, as a forked child must.
        unsafe {
            command.pre_exec(move || {
                inherited.restore();
                Ok(())
            })
        };
        self.early = std::iter::from_fn(|| self.signals.next(Some(Duration::ZERO))).collect();
        let child = Child(command.spawn()?.id() as pid_t);
        release_streams();
        Ok(child)
    }

    /// Leaves this thread as it was before `start`, for an `exec`.
    pub fn resign(self) {
        drop(self.witness);
        self.signals.release();
    }

    /// Passes signals on until the program ends.
    pub fn wait(&mut self, child: Child) -> ExitStatus {
        let (mut was_told_to_stop, mut is_stopped) = (false, false);
        loop {
            while let Some(status) = child.news() {
                if status.code().is_some() || status.signal().is_some() {
                    self.witness = None;
                    return status;
                }
                is_stopped = status.stopped_signal().is_some();
            }
            // A shell takes the terminal back only when it sees its own child stop.
            if is_stopped && std::mem::take(&mut was_told_to_stop) {
                Child(std::process::id() as pid_t).signal(libc::SIGSTOP);
            }
            let early = self.early.pop();
            let Some(signal) = early.or_else(|| self.signals.next(None)).filter(|&signal| signal != SIGCHLD)
            else {
                continue;
            };
            self.was_told_to_end |= is_ending(signal);
            match signal {
                SIGTSTP | SIGTTIN | SIGTTOU => was_told_to_stop = true,
                SIGCONT => was_told_to_stop = false,
                _ => {}
            }
            let reached_all = self.witness.as_mut().is_some_and(|witness| witness.saw(signal));
            if early.is_some() || !(reached_all && child.is_in_our_group()) {
                child.signal(signal);
            }
        }
    }

    /// Whether a signal has asked the job to end.
    pub fn was_told_to_end(&self) -> bool {
        self.was_told_to_end
    }

    /// Sleeps once the program has ended. False if a signal has asked the job to end meanwhile.
    pub fn pause(&mut self, time: Duration) -> bool {
        !self.signals.next(Some(time)).is_some_and(is_ending)
    }

    /// Ends this process with the program's exit code, or by its signal.
    pub fn exit_like(self, status: ExitStatus) -> ! {
        drop(self.witness);
        exit_like(status)
    }

    /// Does the same after `limit`, even if the main thread hangs in a file system by then.
    pub fn exit_within(&self, limit: Duration, status: ExitStatus) {
        let _ = std::thread::Builder::new().name("deadline".into()).stack_size(64 << 10).spawn(move || {
            std::thread::sleep(limit);
            exit_like(status)
        });
    }
}

fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        signals::die_by(signal);
    }
    // SAFETY: the call has no preconditions. Unlike `exit`, it waits for no other thread's lock.
    unsafe { libc::_exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0))) }
}

/// Has the command killed when the thread that starts it ends.
pub fn end_with_us(command: &mut Command) {
    let parent = std::process::id() as pid_t;
    // SAFETY: the closure makes only system calls, as a forked child must.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            if libc::getppid() != parent {
                libc::raise(libc::SIGKILL);
            }
            Ok(())
        })
    };
}

/// Replaces this process with a program, which inherits what this process did.
pub fn exec(command: &mut Command) -> io::Error {
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(|| {
            signals::restore_sigpipe();
            Ok(())
        })
    };
    command.exec()
}

impl Child {
    pub fn pid(&self) -> u32 {
        self.0 as u32
    }

    fn signal(&self, signal: c_int) {
        // SAFETY: the process has not been reaped, so the pid is still its own.
        unsafe { libc::kill(self.0, signal) };
    }

    fn is_in_our_group(&self) -> bool {
        // SAFETY: neither call has preconditions.
        unsafe { libc::getpgid(self.0) == libc::getpgrp() }
    }

    /// Its next change of state, if there has been one.
    fn news(&self) -> Option<ExitStatus> {
        let (mut status, options) = (0, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED);
        // SAFETY: `status` is a valid place for the result.
        (unsafe { libc::waitpid(self.0, &mut status, options) } > 0).then(|| ExitStatus::from_raw(status))
    }
}

/// Lets the other end of a pipe see when the program closes its stdin or stdout.
fn release_streams() {
    if let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") {
        for stream in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
            // SAFETY: both descriptors are open, and stay so.
            unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&null), stream) };
        }
    }
}
