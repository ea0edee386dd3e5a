//! The shared memory between the probe and its agent, and the records that pass through it.

pub mod clock;
pub mod core;
mod described;
pub mod gpu;
mod host;
pub mod memory;
pub mod mpi;
pub mod record;
pub mod region;
pub mod sample;

pub use host::{Attached, Host, Options, Waiter};
pub use record::{Record, Sink};
