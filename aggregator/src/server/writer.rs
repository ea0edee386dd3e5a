//! Appends to the journal, on a thread of its own. Whatever has queued up goes out in one write.
//!
//! We share the disk with the application's own output. So events stop while it is nearly full, and
//! for good once a write has found no room; a ballast file is then given up to make room for the totals.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use proto::frame::{self, Appender, FileName, Kind, Role};
use proto::{Agent, Batch, ClockSample, Shard, State, host};
use tokio::sync::oneshot;

use super::lock;
use super::roster::Roster;

/// How often the states are saved and the disk's room is checked.
const BEAT: Duration = Duration::from_millis(400);
/// Lets a busy shard's entries gather, which saves system calls and wake-ups.
const GATHER: Duration = Duration::from_millis(1);
const MAX_ENTRIES_A_WRITE: usize = 128;
const BALLAST_BYTES: usize = 1 << 20;

pub enum Entry {
    Agent(Box<Agent>),
    /// With the agent's last batch comes its last state.
    Batch(u64, Box<(Batch, Option<State>)>),
    Clock(Box<ClockSample>),
}

/// An entry and whom to tell once it is written; `None` closes the journal.
type Order = Option<(Entry, oneshot::Sender<()>)>;

pub struct Writer {
    orders: mpsc::Sender<Order>,
    is_short_of_room: Arc<AtomicBool>,
}

impl Writer {
    /// The receiver disconnects when the journal has been closed.
    pub fn start(
        dir: PathBuf,
        shard: &Shard,
        roster: Arc<Mutex<Roster>>,
    ) -> io::Result<(Self, mpsc::Receiver<()>)> {
        let (orders, queue) = mpsc::channel();
        let (started, outcome) = mpsc::channel();
        let (alive, closed) = mpsc::channel::<()>();
        let is_short_of_room = Arc::<AtomicBool>::default();
        let (shard, flag) = (shard.clone(), is_short_of_room.clone());
        host::spawn("journal", move || {
            let _alive = alive;
            match Files::create(dir, &shard, flag) {
                Ok(files) => {
                    let _ = started.send(Ok(()));
                    files.serve(&queue, &roster);
                }
                Err(error) => drop(started.send(Err(error))),
            }
        })?;
        outcome.recv().map_err(io::Error::other)??;
        Ok((Self { orders, is_short_of_room }, closed))
    }

    /// Returns once the entry is in the file, or `None` if it could not be written.
    pub async fn write(&self, entry: Entry) -> Option<()> {
        let (done, written) = oneshot::channel();
        self.orders.send(Some((entry, done))).ok()?;
        written.await.ok()
    }

    pub fn is_short_of_room(&self) -> bool {
        self.is_short_of_room.load(Ordering::Relaxed)
    }

    pub fn close(&self) {
        let _ = self.orders.send(None);
    }
}

struct Files {
    dir: PathBuf,
    events: Appender,
    agents: Appender,
    clocks: Appender,
    states: PathBuf,
    /// `None` once a write has found no room.
    ballast: Option<PathBuf>,
    is_short_of_room: Arc<AtomicBool>,
    buffer: Vec<u8>,
}

impl Files {
    fn create(dir: PathBuf, shard: &Shard, is_short_of_room: Arc<AtomicBool>) -> io::Result<Self> {
        // A restarted aggregator has files of its own, so it never writes after a torn frame.
        let writer = host::random_id();
        let path = |role| dir.join(FileName { role, shard: shard.index, writer }.to_string());
        let mut buffer = Vec::new();
        frame::put(&mut buffer, Kind::Shard, 0, shard);
        let create = |role| {
            let mut file = Appender::create(&path(role))?;
            file.append(&buffer).map(|()| file)
        };
        let (events, agents, clocks) = (create(Role::Events)?, create(Role::Agents)?, create(Role::Clocks)?);
        let ballast = dir.join(format!("{}.ballast", shard.index));
        let _ = fs::write(&ballast, vec![0xff; BALLAST_BYTES]);
        let states = path(Role::States);
        Ok(Self { dir, events, agents, clocks, states, ballast: Some(ballast), is_short_of_room, buffer })
    }

    fn serve(mut self, queue: &mpsc::Receiver<Order>, roster: &Mutex<Roster>) {
        let (mut next_beat, mut is_open) = (Instant::now(), true);
        while is_open {
            let first = queue.recv_timeout(next_beat.saturating_duration_since(Instant::now()));
            is_open = !matches!(first, Err(mpsc::RecvTimeoutError::Disconnected));
            let orders = first.into_iter().chain(queue.try_iter()).take(MAX_ENTRIES_A_WRITE);
            let (mut entries, waiting): (Vec<_>, Vec<_>) =
                orders.inspect(|order| is_open &= order.is_some()).flatten().unzip();
            if self.making_room(|files| files.write(&mut entries)).is_ok() {
                waiting.into_iter().for_each(|done| done.send(()).unwrap_or(()));
            }
            if Instant::now() >= next_beat || !is_open {
                next_beat = Instant::now() + BEAT;
                let states = lock(roster).take_new_states();
                self.beat(states);
            }
            if is_open && (1..MAX_ENTRIES_A_WRITE).contains(&entries.len()) {
                std::thread::sleep(GATHER);
            }
        }
        self.drop_ballast();
    }

    /// An agent is named before its batches, and its exit is announced after them.
    fn write(&mut self, entries: &mut [Entry]) -> io::Result<()> {
        let is_short_of_room = self.is_short_of_room.load(Ordering::Relaxed);
        let (events, mut agents, mut clocks) = (&mut self.buffer, Vec::new(), Vec::new());
        let mut has_exit = false;
        events.clear();
        for entry in entries {
            match entry {
                Entry::Agent(facts) => frame::put(&mut agents, Kind::Agent, facts.id, &**facts),
                Entry::Clock(sample) => frame::put(&mut clocks, Kind::ClockSample, 0, &**sample),
                Entry::Batch(agent, upload) => {
                    let (batch, state) = &mut **upload;
                    if is_short_of_room {
                        batch.strip_events();
                    }
                    state.iter().for_each(|state| frame::put(events, Kind::State, *agent, state));
                    frame::put(events, Kind::Batch, *agent, batch);
                    batch.exit.iter().for_each(|exit| frame::put(&mut agents, Kind::Exit, *agent, exit));
                    has_exit |= batch.exit.is_some();
                }
            }
        }
        self.events.append(events)?;
        self.clocks.append(&clocks)?;
        if has_exit {
            self.events.share();
            self.clocks.share();
        }
        self.agents.append(&agents)?;
        if has_exit {
            self.agents.share();
        }
        Ok(())
    }

    fn making_room(&mut self, mut write: impl FnMut(&mut Self) -> io::Result<()>) -> io::Result<()> {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match write(self) {
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) => {
                self.drop_ballast();
                write(self)
            }
            outcome => outcome,
        }
    }

    fn drop_ballast(&mut self) {
        self.is_short_of_room.store(true, Ordering::Relaxed);
        if let Some(ballast) = self.ballast.take() {
            let _ = fs::remove_file(ballast);
        }
    }

    fn beat(&mut self, states: Option<Vec<(u64, State)>>) {
        if let Some(states) = states {
            self.buffer.clear();
            states.iter().for_each(|(agent, state)| frame::put(&mut self.buffer, Kind::State, *agent, state));
            let _ = self.making_room(|files| job::write_atomically(&files.states, &files.buffer));
        }
        self.agents.share();
        let is_short = self.ballast.is_none() || host::is_nearly_full(&self.dir);
        self.is_short_of_room.store(is_short, Ordering::Relaxed);
    }
}
