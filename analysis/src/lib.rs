//! Matching, waits, causes and efficiency. Returns plain data.

mod model;
pub mod units;

pub use model::*;
