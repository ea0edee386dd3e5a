//! Runs commands with a time limit, so that a hang fails one test instead of stopping them all.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Polls until `is_done`, and fails the test after a minute.
#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed().as_secs() < 60, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Ways to run a [`Command`], in a process group of its own and with its output kept.
pub trait Launch {
    fn start_with_input(&mut self, input: &[u8]) -> Started;

    fn start(&mut self) -> Started {
        self.start_with_input(b"")
    }

    /// Runs it to its end, whatever its status.
    #[track_caller]
    fn finish(&mut self) -> Finished {
        self.start().wait()
    }

    /// Runs it, and fails the test unless it succeeds.
    #[track_caller]
    fn succeed(&mut self) -> Finished {
        let finished = self.finish();
        assert!(finished.status.success(), "{finished}");
        finished
    }

    /// Runs it, and fails the test unless it is refused in one line, which is returned.
    #[track_caller]
    fn refused(&mut self) -> String {
        let finished = self.finish();
        let is_refusal = finished.status.code().is_some_and(|code| code != 0 && code != 101);
        assert!(is_refusal && finished.stderr.lines().count() == 1, "{finished}");
        finished.stderr
    }
}

impl Launch for Command {
    fn start_with_input(&mut self, input: &[u8]) -> Started {
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(input).unwrap();
        stdin.rewind().unwrap();
        self.stdin(stdin).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let started = Instant::now();
        let child = self.process_group(0).spawn().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        Started { command: format!("{self:?}"), child, stdout, stderr, started }
    }
}

/// A running command. Dropping it ends its process group.
pub struct Started {
    command: String,
    child: Child,
    stdout: File,
    stderr: File,
    started: Instant,
}

fn contents(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Started {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the child is not reaped yet, so the pid is still its own.
        unsafe { libc::kill(self.pid(), signal) };
    }

    pub fn signal_group(&self, signal: i32) {
        // SAFETY: as for `signal`.
        unsafe { libc::kill(-self.pid(), signal) };
    }

    #[track_caller]
    pub fn wait(self) -> Finished {
        self.wait_at_most(TIME_LIMIT)
    }

    #[track_caller]
    pub fn wait_at_most(mut self, limit: Duration) -> Finished {
        let Some(status) = self.status_within(limit) else {
            panic!("{} still runs after {limit:?}\n{}\n{}", self.command, self.stdout(), self.stderr());
        };
        let (command, elapsed) = (self.command.clone(), self.started.elapsed());
        Finished { command, status, stdout: self.stdout(), stderr: self.stderr(), elapsed }
    }

    fn status_within(&mut self, limit: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + limit;
        loop {
            let status = self.child.try_wait().unwrap();
            if status.is_some() || Instant::now() > deadline {
                return status;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        // A launcher needs SIGTERM and a moment, to take its ranks with it.
        for signal in [libc::SIGTERM, libc::SIGKILL] {
            if matches!(self.child.try_wait(), Ok(None)) {
                self.signal_group(signal);
                self.status_within(Duration::from_secs(5));
            }
        }
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Finished {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Finished {
    /// Its status as a shell gives it.
    pub fn code(&self) -> i32 {
        self.status.code().unwrap_or_else(|| 128 + self.status.signal().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}\n{}\nstdout:\n{}\nstderr:\n{}", self.command, self.status, self.stdout, self.stderr)
    }
}
