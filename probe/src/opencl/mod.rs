//! OpenCL's kernels, copies and calls.
//!
//! A program that links the ICD loader reaches our exports. One that opens it with `dlopen` does
//! not, so the probe is also a layer of the loader (`OPENCL_LAYERS`), where the loader has layers.
//!
//! Every queue is given profiling and every command an event, both hidden from the program. Events
//! are read once they have completed, inside the program's later calls: we never wait or flush.
//! No lock is held across a call into OpenCL, whose threads can call back into the program.

mod abi;
mod call;
mod commands;
mod device;
mod exports;
mod layer;
mod pending;
mod queues;
