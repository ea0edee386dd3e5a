//! Bindings to AMD's ROCprofiler-SDK, which is loaded at run time, for the probe and the `counters` command.

pub mod abi;
mod agents;
mod api;
mod counting;
mod library;
pub mod rccl;
mod settings;

pub use agents::Gpu;
pub use api::{Api, Error, OnRecords, Sdk};
pub use library::{Library, text};
pub use settings::{PcSampling, Settings, ThreadTrace, Traces};
