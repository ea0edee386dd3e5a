//! Sees an agent's batches into the journal, one way or another, in bounded time.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use proto::client::Failure;
use proto::host;

use super::Config;
use super::gate::Gate;
use super::link::Link;
use super::outbox::{Contents, Outbox};
use super::rest::Rest;
use super::spool::Spool;

/// How long a finished agent waits for a silent aggregator before it turns to the run folder.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Delivery {
    outbox: Arc<Outbox>,
    rest: Arc<Rest>,
    spool_dir: PathBuf,
    rank: u32,
}

impl Delivery {
    /// What goes into the gate is delivered.
    pub fn start(config: &Config) -> io::Result<(Self, Gate)> {
        let Config { facts, locator, spool_dir, .. } = config;
        let outbox = Arc::new(Outbox::new(Spool::new(spool_dir.clone(), config.max_spool_bytes)));
        let rest = Arc::new(Rest::new(facts.clone(), locator.clone(), outbox.clone()));
        let link = Link {
            facts: facts.clone(),
            locator: locator.clone(),
            outbox: outbox.clone(),
            rest: rest.clone(),
        };
        host::spawn("link", move || link.run())?;

        let gate = Gate::new(outbox.clone(), config.max_bytes);
        Ok((Self { outbox, rest, spool_dir: spool_dir.clone(), rank: facts.rank.unwrap_or(0) }, gate))
    }

    /// Waits for the last batch and its delivery. Returns a warning if the run will lack something.
    pub fn finish(self, limit: Duration) -> Option<String> {
        let (started, rank) = (Instant::now(), self.rank);
        if !self.outbox.wait(limit, |contents| contents.is_closed).is_closed {
            return Some(format!("rank {rank}: the last records could not be gathered in time"));
        }
        if self.await_aggregator(started + limit / 2) {
            return None;
        }
        let (done, outcome) = mpsc::channel();
        let outbox = self.outbox.clone();
        let spawned = host::spawn("rest", move || done.send(self.save(started + limit.mul_f64(0.8))));
        let cause = match spawned.map(|_| outcome.recv_timeout(limit.saturating_sub(started.elapsed()))) {
            Ok(Ok(Ok(None))) => return None,
            Ok(Ok(Ok(Some(path)))) => {
                let failure = outbox.lock().failure.map_or("was not found".into(), |why| why.to_string());
                return Some(format!(
                    "rank {rank}: the aggregator {failure}; move {} on {} into the run's recording folder before the merge",
                    path.display(),
                    host::name()
                ));
            }
            Ok(Ok(Err(error))) | Err(error) => error.to_string(),
            Ok(Err(_)) => "the file system is too slow; allow more time with --linger".into(),
        };
        let is_lost = !outbox.lock().is_delivered();
        is_lost.then(|| format!("rank {rank}: the last records could not be saved: {cause}"))
    }

    /// Returns whether everything was delivered before the aggregator fell silent or proved dead.
    fn await_aggregator(&self, deadline: Instant) -> bool {
        let is_settled = |contents: &Contents| {
            contents.is_delivered() || matches!(contents.failure, Some(Failure::Gone | Failure::WrongToken))
        };
        let mut contents = self.outbox.lock();
        loop {
            let left = deadline.min(contents.progressed + PATIENCE).saturating_duration_since(Instant::now());
            if is_settled(&contents) || left.is_zero() {
                return contents.is_delivered();
            }
            drop(contents);
            contents = self.outbox.wait(left, is_settled);
        }
    }

    /// Returns where the rest lies, unless the merge will find it.
    fn save(&self, deadline: Instant) -> io::Result<Option<PathBuf>> {
        if self.rest.save()? {
            return Ok(None);
        }
        // With no run folder in sight, all hope lies in the aggregator's return.
        let is_settled = |now: &Contents| now.is_delivered() || now.failure == Some(Failure::WrongToken);
        let is_delivered =
            self.outbox.wait(deadline.saturating_duration_since(Instant::now()), is_settled).is_delivered();
        if is_delivered || self.rest.save()? {
            return Ok(None);
        }
        self.rest.save_in(&self.spool_dir).map(Some)
    }
}
