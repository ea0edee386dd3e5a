//! The library that is preloaded into the application.
//!
//! It runs inside other people's jobs, so it prints nothing, starts no thread for MPI, handles no
//! signal and must not panic: it is built to abort rather than unwind into C. Without an agent it
//! only forwards.

mod mpi;
mod opencl;
mod rocm;
pub mod roctx;
pub mod runtime;
pub mod symbols;
