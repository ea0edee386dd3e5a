//! The aggregators after the first, each hosted by an agent on one of the hosts that it serves.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use aggregator::{Config, Server};
use job::{Identity, Lease, Locator, RunDir};
use rocprof_dist::cli::record::Args;
use rocprof_dist::cli::say;

use super::closing::{Closing, LAST_STEPS};

const RANKS_PER_AGGREGATOR: u32 = 2048;

/// How many aggregators the launch has. Every task comes to the same answer.
pub fn count(args: &Args, identity: &Identity) -> u32 {
    if args.aggregator.is_some() {
        return 1;
    }
    let by_size = identity.size.unwrap_or(1).div_ceil(RANKS_PER_AGGREGATOR);
    args.aggregators.unwrap_or(by_size).min(identity.nodes.unwrap_or(u32::MAX)).max(1)
}

/// Starts an aggregator in this process. Without one, agents leave their records in the run folder.
pub fn serve(run: &RunDir, shard: u32) -> Option<Server> {
    let started = Server::start(Config { run: run.clone(), shard, listen: None });
    started.inspect_err(|error| say(&format!("aggregator {shard} did not start: {error:#}"))).ok()
}

pub struct Shard {
    searching: Sender<()>,
    hosting: JoinHandle<Option<(Server, Lease)>>,
}

impl Shard {
    /// One task of each host offers, and the first to find the run gets the work.
    pub fn volunteer(args: &Args, identity: &Identity, shard: u32, locator: &Locator) -> Option<Self> {
        let offers = identity.local_rank.unwrap_or(0) == 0 || args.ranks.is_some();
        if shard == 0 || !offers {
            return None;
        }
        let (locator, (searching, given_up)) = (locator.clone(), mpsc::channel());
        let hosting = std::thread::Builder::new().name("shard".into()).spawn(move || {
            let mut pause = Duration::from_millis(5);
            while locator.run().is_none() && given_up.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = (pause * 2).min(Duration::from_millis(500));
            }
            let name = format!("aggregator-{shard}");
            let run = locator.run().filter(|run| run.take_once(&name))?;
            let lease = run.lease(&name).ok()?;
            Some((serve(&run, shard)?, lease))
        });
        Some(Self { searching, hosting: hosting.ok()? })
    }

    pub fn close(self, closing: &mut Closing) {
        drop(self.searching);
        if let Ok(Some((server, _lease))) = self.hosting.join() {
            closing.wait_until(|| {
                let progress = server.progress();
                progress.finished >= progress.seen
            });
            server.stop(closing.time_to_flush().max(LAST_STEPS / 2));
        }
    }
}
