//! Which hardware counters to measure, in which groups, and on which dispatch.
//!
//! A GPU measures only a few counters at once, and an MPI job cannot be replayed. So a [`Request`]
//! becomes a [`Plan`] of groups that fit, and a [`Rotation`] hands them out over ranks and dispatches.
//! The probe links this crate; `counters/files` holds the file readers that it does not need.

mod catalogue;
mod filter;
mod plan;
mod presets;
mod request;
mod rotation;

pub use catalogue::{Catalogue, Counter};
pub use filter::{Filter, Iterations, Pattern};
pub use plan::{Group, Plan, block_limit};
pub use presets::Preset;
pub use request::{Job, Request};
pub use rotation::Rotation;

/// The start of a user's text, fit for a one-line message.
pub fn excerpt(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
