//! The thread that hands full chunks to DuckDB, so that compressing them overlaps with making the next.

use crate::duck::write::Appender;
use crate::duck::{Chunk, Connection, Database};
use crate::layout::{comment_script, creation_script};
use anyhow::{Result, anyhow};
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

/// Enough to cover the compression of a row group, in some 30 MB.
const QUEUED_CHUNKS: usize = 128;

enum Job {
    Append(&'static str, Chunk),
    Commit(SyncSender<()>),
}

pub(super) struct Loader {
    jobs: Option<SyncSender<Job>>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Loader {
    /// Starts by creating the tables and views.
    pub fn start(database: &Database) -> Result<Self> {
        let connections = [database.connect()?, database.connect()?];
        let (jobs, queue) = sync_channel(QUEUED_CHUNKS);
        let thread = std::thread::Builder::new()
            .name("loader".into())
            .spawn(move || create_and_load(&connections, queue))?;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    pub fn append(&mut self, table: &'static str, chunk: Chunk) -> Result<()> {
        self.send(Job::Append(table, chunk))
    }

    /// Returns once queries see everything that was appended.
    pub fn commit(&mut self) -> Result<()> {
        let (done, wait) = sync_channel(1);
        self.send(Job::Commit(done))?;
        wait.recv().map_err(|_| self.failure())
    }

    fn send(&mut self, job: Job) -> Result<()> {
        match &self.jobs {
            Some(jobs) if jobs.send(job).is_ok() => Ok(()),
            _ => Err(self.failure()),
        }
    }

    fn failure(&mut self) -> anyhow::Error {
        self.stop().unwrap_or_else(|| anyhow!("an earlier write failed")).context("cannot write the store")
    }

    /// Ends the thread, which lets go of the database, and gives its error if it had one.
    pub fn stop(&mut self) -> Option<anyhow::Error> {
        self.jobs = None;
        self.thread.take()?.join().ok()?.err()
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.stop();
    }
}

fn create_and_load([loading, commenting]: &[Connection; 2], queue: Receiver<Job>) -> Result<()> {
    loading.execute(&format!("BEGIN; {} COMMIT", creation_script()))?;
    // The comments take a fifth of a small merge, for which a job is held, and nothing needs them yet.
    std::thread::scope(|scope| {
        let comment = || commenting.execute(&format!("BEGIN; {} COMMIT", comment_script()));
        let comments = std::thread::Builder::new().spawn_scoped(scope, comment)?;
        load(loading, queue)?;
        comments.join().map_err(|_| anyhow!("cannot comment the views"))?
    })
}

fn load(connection: &Connection, queue: Receiver<Job>) -> Result<()> {
    let mut is_in_transaction = false;
    let mut appenders = BTreeMap::new();
    for job in queue {
        match job {
            Job::Append(table, chunk) => {
                // Begun late, so that it sees what statements have added since the last commit.
                if !std::mem::replace(&mut is_in_transaction, true) {
                    connection.execute("BEGIN")?;
                }
                let appender = match appenders.entry(table) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry.insert(Appender::new(connection, table)?),
                };
                appender.append(&chunk).map_err(|error| error.context(table))?;
            }
            Job::Commit(done) => {
                std::mem::take(&mut appenders).values().try_for_each(Appender::flush)?;
                if std::mem::take(&mut is_in_transaction) {
                    connection.execute("COMMIT")?;
                }
                let _ = done.send(());
            }
        }
    }
    Ok(())
}
