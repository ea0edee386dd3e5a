//! What the threads of a recorder share. Nobody holds its lock across the network or the run folder.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use proto::client::Failure;
use proto::{Ack, Batch, State, Upload};

use super::spool::Spool;

/// Whether more events can be taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Enough,
    SpoolFull,
    JournalFull,
}

pub struct Contents {
    spool: Spool,
    state: Option<State>,
    is_journal_full: bool,
    /// The last batch has been posted.
    pub is_closed: bool,
    /// When a batch was last delivered, or the last one posted.
    pub progressed: Instant,
    /// Why the last attempt to deliver failed.
    pub failure: Option<Failure>,
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        self.spool.is_empty()
    }

    pub fn is_delivered(&self) -> bool {
        self.is_closed && self.is_empty()
    }
}

pub struct Outbox {
    contents: Mutex<Contents>,
    changed: Condvar,
    pub posted: tokio::sync::Notify,
}

/// How far one reader has come.
#[derive(Default)]
pub struct Cursor {
    pub next_sequence: u64,
    state_ns: u64,
}

impl Outbox {
    pub fn new(spool: Spool) -> Self {
        let contents = Contents {
            spool,
            state: None,
            is_journal_full: false,
            is_closed: false,
            progressed: Instant::now(),
            failure: None,
        };
        Self { contents: Mutex::new(contents), changed: Condvar::new(), posted: Default::default() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn post(&self, batch: Option<Batch>, state: Option<State>) -> Room {
        let mut contents = self.lock();
        contents.state = state.or(contents.state.take());
        if let Some(batch) = batch {
            if batch.exit.is_some() {
                (contents.is_closed, contents.progressed) = (true, Instant::now());
                self.changed.notify_all();
            }
            contents.spool.push(batch);
        }
        self.posted.notify_one();
        match (contents.is_journal_full, contents.spool.has_room()) {
            (true, _) => Room::JournalFull,
            (false, true) => Room::Enough,
            (false, false) => Room::SpoolFull,
        }
    }

    /// The next batch, and the state if it is new. The last batch always has the last state with it.
    pub fn next(&self, cursor: &mut Cursor) -> Option<Upload> {
        loop {
            let (entry, state) = {
                let contents = self.lock();
                (contents.spool.first_from(cursor.next_sequence), contents.state.clone())
            };
            let had_entry = entry.is_some();
            let batch = entry.and_then(|entry| {
                cursor.next_sequence = entry.sequence + 1;
                entry.load()
            });
            if had_entry && batch.is_none() {
                continue;
            }
            let is_last = batch.as_ref().is_some_and(|batch| batch.exit.is_some());
            let state = state.filter(|state| is_last || state.time_ns > cursor.state_ns);
            cursor.state_ns = state.as_ref().map_or(cursor.state_ns, |state| state.time_ns);
            return (batch.is_some() || state.is_some()).then_some(Upload { agent: None, batch, state });
        }
    }

    pub fn acknowledge(&self, ack: &Ack) {
        let mut contents = self.lock();
        (contents.is_journal_full, contents.failure) = (ack.totals_only, None);
        drop(contents);
        self.release(ack.next_sequence);
    }

    /// The batches below this number are in the journal.
    pub fn release(&self, next_sequence: u64) {
        let mut contents = self.lock();
        contents.spool.release(next_sequence);
        contents.progressed = Instant::now();
        self.changed.notify_all();
    }

    pub fn fail(&self, failure: Failure) {
        self.lock().failure = Some(failure);
        self.changed.notify_all();
    }

    /// Waits until `is_ready`, for at most `limit`.
    pub fn wait(&self, limit: Duration, is_ready: impl Fn(&Contents) -> bool) -> MutexGuard<'_, Contents> {
        let waited = self.changed.wait_timeout_while(self.lock(), limit, |contents| !is_ready(contents));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
