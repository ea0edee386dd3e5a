//! The gRPC service and the batch encoding.
