//! Accepts the agents' streams, keeps the journal and the live totals, and fits the clocks.

pub mod clock;
pub mod journal;
mod server;

pub use server::{Config, Progress, Server};

/// The label in which an agent says how many tasks of its launch record, which `--ranks` limits.
pub const RECORDED_TASKS_LABEL: &str = "recorded_tasks";
/// An agent's label that names its launch, where it was given the aggregator's address.
pub const LAUNCH_LABEL: &str = "launch";
