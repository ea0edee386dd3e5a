//! The command line, shared by the light and the heavy executable.

pub mod cli;
pub mod executables;
pub mod launch_line;
pub mod probe;
pub mod settings;
