//! Runs one rank, drains its rings and streams the records to the aggregator.

pub mod recorder;
pub mod supervisor;
