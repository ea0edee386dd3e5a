//! Follows a running job through its aggregators.

mod reading;
#[cfg(test)]
mod tests;
mod view;

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use job::{Manifest, RunDir, State};
use proto::client::{self, Failure};
use proto::{Empty, host};
use tokio::task::JoinSet;

use self::reading::{Reading, Readings};
use crate::Screen;

/// Shares are measured over this many intervals.
const SPAN: usize = 4;
const FETCH_LIMIT: Duration = Duration::from_secs(10);
/// How many intervals a snapshot waits for a job that has only just begun.
const SNAPSHOT_TRIES: usize = 4;

pub struct Monitor {
    run: RunDir,
    manifest: Manifest,
    token: String,
    interval: Duration,
    stuck_after: Duration,
    history: VecDeque<Readings>,
    /// A sentence for each aggregator that did not answer the last time.
    troubles: Vec<String>,
}

impl Monitor {
    /// `None` if the run has ended.
    pub fn start(run: RunDir, interval: Duration, stuck_after: Duration) -> Result<Option<Self>> {
        if has_ended(&run) {
            return Ok(None);
        }
        let token = run.token().context("only the job's owner can watch it")?;
        let (manifest, history, troubles) = (run.manifest()?, VecDeque::new(), Vec::new());
        Ok(Some(Self { run, manifest, token, interval, stuck_after, history, troubles }))
    }

    /// The job over one interval, or `None` if it has ended meanwhile.
    pub fn snapshot(self) -> Result<Option<Screen>> {
        // On a thread that takes no signal, a connection that breaks cannot raise SIGPIPE.
        host::spawn("monitor", || self.measure())?.join().unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn measure(mut self) -> Result<Option<Screen>> {
        for tries in 0..=SNAPSHOT_TRIES {
            if !self.refresh()? {
                return Ok(None);
            }
            if self.history.len() > 1 {
                return Ok(Some(self.screen()));
            }
            std::thread::sleep(if tries < SNAPSHOT_TRIES { self.interval } else { Duration::ZERO });
        }
        match self.troubles.first() {
            Some(trouble) => bail!("{trouble}; try again from a host that can reach it"),
            None => Ok(Some(self.screen())),
        }
    }

    /// The first screen, and one more for each interval until the job ends.
    pub fn follow(mut self) -> Result<(Screen, Receiver<Screen>)> {
        let (first, (updates, screens)) = (self.screen(), mpsc::sync_channel(1));
        host::spawn("monitor", move || {
            loop {
                let started = Instant::now();
                if !self.refresh().unwrap_or(false) || updates.send(self.screen()).is_err() {
                    break;
                }
                std::thread::sleep(self.interval.saturating_sub(started.elapsed()));
            }
        })?;
        Ok((first, screens))
    }

    fn screen(&self) -> Screen {
        let mut screen = view::screen(&self.manifest.command, &self.history, self.stuck_after);
        self.troubles.iter().take(3).for_each(|trouble| screen.warn(analysis::units::capitalised(trouble)));
        screen
    }

    /// Returns whether the job still runs.
    fn refresh(&mut self) -> Result<bool> {
        let shards = self.run.all_rendezvous().into_iter();
        let answers = client::runtime()?.block_on(async {
            let ask = |shard: job::Rendezvous| {
                let (addresses, token) = (client::resolve(&shard.addresses), self.token.clone());
                async move {
                    let answer = tokio::time::timeout(FETCH_LIMIT, fetch(&addresses, &token)).await;
                    let answer = answer.unwrap_or(Err(Failure::Unreachable));
                    answer.map_err(|failure| format!("the aggregator on {} {failure}", shard.host))
                }
            };
            JoinSet::from_iter(shards.map(ask)).join_all().await
        });
        let mut readings = Readings::new();
        self.troubles.clear();
        for answer in answers {
            match answer {
                Ok(shard) => readings.extend(shard.into_iter().map(|reading| (reading.key, reading))),
                Err(trouble) => self.troubles.push(trouble),
            }
        }
        if readings.is_empty() {
            self.history.clear();
            return Ok(!has_ended(&self.run));
        }
        self.history.push_back(readings);
        self.history.drain(..self.history.len().saturating_sub(SPAN + 1));
        Ok(true)
    }
}

fn has_ended(run: &RunDir) -> bool {
    run.profile().exists() || run.state() == State::Ended
}

async fn fetch(addresses: &[std::net::SocketAddr], token: &str) -> Result<Vec<Reading>, Failure> {
    let mut client = client::connect(addresses, token).await?.client;
    let mut agents = client.live(Empty {}).await.map_err(|_| Failure::Unreachable)?.into_inner();
    let mut readings = Vec::new();
    while let Some(agent) = agents.message().await.map_err(|_| Failure::Unreachable)? {
        readings.extend(Reading::of(agent));
    }
    Ok(readings)
}
