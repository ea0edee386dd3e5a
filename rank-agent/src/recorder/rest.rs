//! Puts what no aggregator has taken into the run folder, where the merge reads it with the journal.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use job::{Lease, Locator};
use proto::Agent;
use proto::frame::{self, Appender, FileName, Kind, Role};

use super::outbox::{Cursor, Outbox};

pub struct Rest {
    facts: Agent,
    locator: Locator,
    outbox: Arc<Outbox>,
    file: Mutex<Option<(Appender, Cursor)>>,
    /// Keeps a merge away while the file grows. The aggregator's own lease has died with it.
    lease: Mutex<Option<Lease>>,
}

impl Rest {
    pub fn new(facts: Agent, locator: Locator, outbox: Arc<Outbox>) -> Self {
        Self { facts, locator, outbox, file: Mutex::default(), lease: Mutex::default() }
    }

    /// For when the file stops growing.
    pub fn drop_lease(&self) {
        self.lease.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// Moves the waiting batches there. Returns whether the run folder is known. It may block for long.
    pub fn save(&self) -> io::Result<bool> {
        let Some(run) = self.locator.run() else { return Ok(false) };
        let mut lease = self.lease.lock().unwrap_or_else(PoisonError::into_inner);
        if lease.is_none() && !self.outbox.lock().is_closed {
            *lease = run.lease(&format!("agent-{:016x}", self.facts.id)).ok();
        }
        drop(lease);
        self.save_in(&run.recording()).map(|_| true)
    }

    /// Returns the name that the file has once it holds the last batch.
    pub fn save_in(&self, dir: &Path) -> io::Result<PathBuf> {
        let Agent { id, shard, .. } = self.facts;
        let [growing, whole] =
            [Role::Spool, Role::Rest].map(|role| dir.join(FileName { role, shard, writer: id }.to_string()));
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut frames = Vec::new();
        let (mut appender, mut cursor) = match file.take() {
            Some(open) => open,
            None if self.outbox.lock().is_delivered() => return Ok(whole),
            None => {
                let mut appender = Appender::create(&growing)?;
                frame::put(&mut frames, Kind::Agent, id, &self.facts);
                appender.append(&frames).inspect_err(|_| drop(fs::remove_file(&growing)))?;
                (appender, Cursor::default())
            }
        };
        while let Some(upload) = self.outbox.next(&mut cursor) {
            let is_last = upload.batch.as_ref().is_some_and(|batch| batch.exit.is_some());
            let is_short_of_room = proto::host::is_nearly_full(dir);
            frames.clear();
            upload.state.iter().for_each(|state| frame::put(&mut frames, Kind::State, id, state));
            if let Some(mut batch) = upload.batch {
                if is_short_of_room {
                    batch.strip_events();
                }
                frame::put(&mut frames, Kind::Batch, id, &batch);
            }
            if let Err(error) = appender.append(&frames) {
                *file = Some((appender, Cursor::default()));
                return Err(error);
            }
            if is_last {
                appender.share();
                fs::rename(&growing, &whole)?;
                self.drop_lease();
            }
            self.outbox.release(cursor.next_sequence);
        }
        *file = Some((appender, cursor));
        Ok(whole)
    }
}
