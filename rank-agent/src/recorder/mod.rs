//! Gathers one rank's records and sees them into the run's journal.
//!
//! ```text
//! rings, sampler ─▶ gate ─▶ outbox (memory, then local disk) ─▶ link ─▶ aggregator
//!                                                            └▶ rest ─▶ run folder
//! ```
//!
//! The thread that drains the rings never touches the network or the run folder.

mod delivery;
mod drain;
mod gate;
mod link;
mod outbox;
mod rest;
mod spool;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

pub use delivery::Delivery;
pub use gate::Gate;

pub struct Config {
    pub facts: proto::Agent,
    pub locator: job::Locator,
    /// A local folder for batches that wait for the aggregator.
    pub spool_dir: PathBuf,
    pub max_spool_bytes: u64,
    /// Past this many bytes of batches, only totals and definitions are sent.
    pub max_bytes: u64,
    /// The events to keep, by their time since the agent's start.
    pub window: Range<Duration>,
    pub sampling: sampler::Options,
    /// The launch's key.
    pub key: String,
    /// The process that the agent has started.
    pub pid: u32,
}

/// Works on threads of its own, which take no signals.
pub struct Recorder {
    delivery: Delivery,
    exit: mpsc::Sender<proto::Exit>,
    waiter: ring::Waiter,
}

impl Recorder {
    /// `host` should begin paused unless the window begins at once.
    pub fn start(config: Config, host: ring::Host) -> io::Result<Self> {
        let (delivery, gate) = Delivery::start(&config)?;
        let ((exit, exited), waiter) = (mpsc::channel(), host.waiter());
        proto::host::spawn("drain", move || drain::run(config, host, gate, &exited))?;
        Ok(Self { delivery, exit, waiter })
    }

    /// Gathers and delivers the last records, within `limit`. Returns a warning if the run will lack
    /// something.
    pub fn finish(self, exit: proto::Exit, limit: Duration) -> Option<String> {
        let _ = self.exit.send(exit);
        self.waiter.wake();
        self.delivery.finish(limit)
    }
}
