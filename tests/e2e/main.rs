//! End-to-end tests: the built command, run as a user would run it.

mod analyze;
mod causes;
mod doctor;
mod export;
mod formats;
mod import;
mod install;
mod launch;
mod merge;
mod mpi;
mod opencl;
mod pages;
mod query;
mod rocm;
mod sampling;
mod settings;
mod stencil;
mod stream;
mod top;
