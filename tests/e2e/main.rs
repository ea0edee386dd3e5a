//! End-to-end tests: the built command, run as a user would run it.

mod doctor;
mod sampling;
mod settings;
