//! What the end-to-end tests and the benchmarks share.

mod cluster;
mod command;
mod kineto;
pub mod opencl;
mod paths;
mod rocm;
mod run;
pub mod synthetic;
mod table;
mod timing;
mod usage;
mod viewer;
mod workload;

pub use cluster::Cluster;
pub use command::{Finished, Launch, Started, wait_until};
pub use kineto::Kineto;
pub use paths::{python, repo, rocprof_dist, shared_data, skip, target};
pub use rocm::StandIn;
pub use run::{Run, Scratch};
pub use table::{Table, Target, median};
pub use timing::attempts;
pub use usage::Usage;
pub use viewer::Viewer;
pub use workload::{Mpi, compile};
