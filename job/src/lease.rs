//! Whether anyone is still recording into a run.
//!
//! Jobs end by SIGKILL, so nobody can be relied on to write "ended". Instead, whoever records holds
//! a locked file and keeps rewriting it. The lock answers at once on the same host, and wherever the
//! file system shares locks; many parallel ones do not, and there a reader watches for a change.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::RunDir;
use crate::machine::boot_id;

const BEAT: Duration = Duration::from_millis(500);
const WATCH: Duration = Duration::from_secs(3);
/// Far more than the wall clocks of a cluster differ.
const SURELY_DEAD: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Recording,
    Ended,
}

/// Keeps a run in [`State::Recording`] until it is dropped or its process dies.
pub struct Lease {
    path: PathBuf,
    _stop: Sender<()>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl RunDir {
    pub fn lease(&self, name: &str) -> io::Result<Lease> {
        let path = self.recording().join(format!("{name}.alive"));
        let file = File::create(&path)?;
        // Readers trust a free lock only if it names their host, so the name follows the lock.
        let holder = if file.try_lock().is_ok() { boot_id() } else { "unlocked".into() };
        let beat = move |count: u64| {
            file.write_all_at(format!("{holder} {count:020}\n").as_bytes(), 0).map(|()| {
                // Clients of NFS otherwise keep the write to themselves.
                (count > 0).then(|| file.sync_data());
            })
        };
        let (stop, stopped) = mpsc::channel();
        let lease = Lease { path, _stop: stop };
        beat(0)?;
        thread::Builder::new().name("lease".into()).stack_size(128 << 10).spawn(move || {
            for count in (1..).take_while(|_| stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout)) {
                let _ = beat(count);
            }
        })?;
        Ok(lease)
    }

    /// Takes 3 s for a run that was killed on another host in the last minutes.
    pub fn state(&self) -> State {
        let mut doubtful = Vec::new();
        for path in self.files("alive").unwrap_or_default() {
            match judge(&path) {
                Some(State::Recording) => return State::Recording,
                Some(State::Ended) => {}
                None => doubtful.extend(fs::read(&path).ok().map(|beat| (path, beat))),
            }
        }
        let deadline = Instant::now() + WATCH;
        while !doubtful.is_empty() && Instant::now() < deadline {
            thread::sleep(BEAT / 5);
            doubtful.retain(|(path, _)| path.exists());
            if doubtful.iter().any(|(path, before)| fs::read(path).is_ok_and(|now| now != *before)) {
                return State::Recording;
            }
        }
        State::Ended
    }
}

fn judge(path: &Path) -> Option<State> {
    let file = File::open(path).ok()?;
    let held_here = io::read_to_string(&file).ok()?.starts_with(&boot_id());
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => Some(State::Recording),
        Ok(()) if held_here => Some(State::Ended),
        _ => (file.metadata().ok()?.modified().ok()?.elapsed().ok()? > SURELY_DEAD).then_some(State::Ended),
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn run() -> (tempfile::TempDir, RunDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let run = RunDir::new(folder.path());
        fs::create_dir(run.recording()).unwrap();
        let lease_file = run.recording().join("other.alive");
        (folder, run, lease_file)
    }

    #[test]
    fn a_run_is_recording_while_a_lease_is_held() {
        let (_folder, run, _) = run();
        let lease = run.lease("owner").unwrap();
        assert_eq!(run.state(), State::Recording);
        drop(lease);
        assert_eq!(run.state(), State::Ended);
    }

    #[test]
    fn a_dead_holder_is_known_by_its_host_or_its_age() {
        let (_folder, _, path) = run();
        fs::write(&path, format!("{} 7", boot_id())).unwrap();
        assert_eq!(judge(&path), Some(State::Ended));
        fs::write(&path, "elsewhere 7").unwrap();
        assert_eq!(judge(&path), None);
        File::open(&path).unwrap().set_modified(SystemTime::now() - 2 * SURELY_DEAD).unwrap();
        assert_eq!(judge(&path), Some(State::Ended));
    }

    #[test]
    fn without_shared_locks_the_heartbeat_decides() {
        let (_folder, run, path) = run();
        fs::write(&path, "elsewhere").unwrap();
        thread::scope(|scope| {
            let reader = scope.spawn(|| run.state());
            for count in (0..).take_while(|_| !reader.is_finished()) {
                fs::write(&path, format!("elsewhere {count}")).unwrap();
                thread::sleep(BEAT / 10);
            }
            assert_eq!(reader.join().unwrap(), State::Recording);
        });
        assert_eq!(run.state(), State::Ended);
    }
}
