//! What all parts of a launch agree on: identities, host lists and the run folder.

mod claim;
pub mod hostlist;
mod identity;
mod key;
mod lease;
mod locator;
mod machine;
mod ranks;
mod run_dir;

pub use claim::{Claim, claim, ensure_writable};
pub use identity::{Identity, Launcher, Vars, process_vars};
pub use key::{LaunchKey, ancestors, job_id};
pub use lease::{Lease, State};
pub use locator::{Locator, Target};
pub use machine::{hostname, signal_name, uuid};
pub use ranks::Ranks;
pub use run_dir::{MANIFEST_FORMAT, Manifest, Rendezvous, RunDir, read_token, write_atomically};
