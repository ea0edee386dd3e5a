//! The probe travels inside the executable, because `cargo install` installs no libraries.

/// The shared library to preload into the application.
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so"));
