//! End-to-end tests: the built command, run as a user would run it.

mod analyze;
mod doctor;
mod export;
mod opencl;
mod sampling;
mod settings;
mod stencil;
mod stream;
mod top;
mod install;
mod merge;
mod pages;
mod query;
