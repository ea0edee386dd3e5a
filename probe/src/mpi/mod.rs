//! MPI, for any library: the probe links none, and passes every argument on as a machine word.
//!
//! A call comes in through [`exports`], and [`call`] times and records it. If the [`library`] is one
//! that we can read, [`observe`] says what it did, with what the [`tracker`] remembers. We never
//! send a message of our own, so ranks that are not profiled cannot be left waiting for one.

mod bytes;
mod call;
mod comms;
mod exports;
mod frame;
mod library;
mod observe;
mod order;
mod outermost;
mod requests;
mod table;
mod tracker;
mod world;

pub use call::{Local, Shared};
