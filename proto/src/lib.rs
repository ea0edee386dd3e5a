//! The gRPC service and the batch encoding.

pub mod batch;
pub mod client;
pub mod clock_probe;
mod events;
pub mod frame;
pub mod host;
mod varint;

mod generated {
    #![allow(clippy::large_enum_variant)]
    tonic::include_proto!("rocprof_dist.v1");
}

pub use generated::*;
pub use prost::Message;
pub use prost::bytes::Bytes;

/// The request header that holds the run's token.
pub const TOKEN_HEADER: &str = "rocprof-dist-token";

/// An aggregator refuses a larger upload.
pub const MAX_UPLOAD_BYTES: usize = 16 << 20;

/// Bytes that no encoder of ours has written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corrupt;

impl std::fmt::Display for Corrupt {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the batch is corrupt")
    }
}

impl std::error::Error for Corrupt {}
