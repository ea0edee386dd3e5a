//! Gathers one rank's records and sees them into the run's journal.
//!
//! ```text
//! rings, sampler ─▶ gate ─▶ outbox (memory, then local disk) ─▶ link ─▶ aggregator
//!                                                            └▶ rest ─▶ run folder
//! ```
//!
//! The thread that drains the rings never touches the network or the run folder.

mod delivery;
mod gate;
mod link;
mod outbox;
mod rest;
mod spool;

use std::ops::Range;
use std::path::PathBuf;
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
}
