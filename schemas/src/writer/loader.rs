//! The threads that hand full chunks to DuckDB, so that compressing them overlaps with making the next.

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

/// These hold about half of the cells, and so get a thread to themselves.
const WIDE_TABLES: [&str; 3] = ["mpi_calls", "api_calls", "messages"];

/// A table always takes the same lane, which keeps its rows in order.
pub(super) struct Loader([Lane; 2]);

impl Loader {
    /// Starts by creating the tables and views.
    pub fn start(database: &Database) -> Result<Self> {
        let [first, second, commenting] = [database.connect()?, database.connect()?, database.connect()?];
        let (created, wait) = sync_channel(1);
        let narrow = Lane::start(move |queue| create_and_load(&first, &commenting, created, queue))?;
        let wide = Lane::start(move |queue| wait.recv().map_or(Ok(()), |()| load(&second, queue)))?;
        Ok(Self([narrow, wide]))
    }

    pub fn append(&mut self, table: &'static str, chunk: Chunk) -> Result<()> {
        let sent = self.0[usize::from(WIDE_TABLES.contains(&table))].send(Job::Append(table, chunk));
        sent.ok_or_else(|| self.failure())
    }

    /// Returns once queries see everything that was appended.
    pub fn commit(&mut self) -> Result<()> {
        let waits = self.0.each_ref().map(|lane| {
            let (done, wait) = sync_channel(1);
            lane.send(Job::Commit(done));
            wait
        });
        waits.iter().try_for_each(Receiver::recv).map_err(|_| self.failure())
    }

    fn failure(&mut self) -> anyhow::Error {
        self.stop().unwrap_or_else(|| anyhow!("an earlier write failed")).context("cannot write the store")
    }

    /// Ends the threads, which let go of the database, and gives an error if they had one.
    pub fn stop(&mut self) -> Option<anyhow::Error> {
        let [narrow, wide] = self.0.each_mut().map(Lane::stop);
        narrow.or(wide)
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Lane {
    jobs: Option<SyncSender<Job>>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Lane {
    fn start(work: impl FnOnce(Receiver<Job>) -> Result<()> + Send + 'static) -> Result<Self> {
        let (jobs, queue) = sync_channel(QUEUED_CHUNKS);
        let thread = std::thread::Builder::new().name("loader".into()).spawn(move || work(queue))?;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    fn send(&self, job: Job) -> Option<()> {
        self.jobs.as_ref()?.send(job).ok()
    }

    fn stop(&mut self) -> Option<anyhow::Error> {
        self.jobs = None;
        self.thread.take()?.join().ok()?.err()
    }
}

fn create_and_load(
    loading: &Connection,
    commenting: &Connection,
    created: SyncSender<()>,
    queue: Receiver<Job>,
) -> Result<()> {
    loading.execute(&format!("BEGIN; {} COMMIT", creation_script()))?;
    let _ = created.send(());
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
