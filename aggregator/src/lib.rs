//! Accepts the agents' streams, keeps the journal and the live totals, and fits the clocks.

pub mod clock;
pub mod journal;
mod server;

pub use server::{Config, Progress, Server};
