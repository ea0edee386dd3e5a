//! The shared memory between the probe and its agent, and the records that pass through it.

pub mod gpu;
pub mod record;
pub mod sample;

pub use record::{Record, Sink};
