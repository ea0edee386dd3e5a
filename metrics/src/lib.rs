//! Turns hardware counters into speed-of-light metrics and rooflines, for each kernel and rank.
//!
//! The formulas are the files in `formulas/`. [`derive`] stores each rank's metrics, and
//! [`analyse`] describes the kernels of a finished store.

mod analyse;
mod catalog;
mod derive;
mod device;
mod doubts;
mod expression;
mod fleet;
mod formula;
mod model;
mod options;
mod roofline;
mod scan;
mod spread;
mod tally;

pub use analyse::analyse;
pub use derive::derive;
pub use model::*;
pub use options::{Options, Ranges, within};
