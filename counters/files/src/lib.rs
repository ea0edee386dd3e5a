//! Reads rocprofv3's input files, and the SDK's file of counter definitions.

mod definitions;
mod input;
mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

pub use definitions::read_definitions;
pub use input::{Input, read_input};

/// A file's text, from UTF-8 or from UTF-16 with a byte-order mark, with Unix line ends.
fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    let (file, limit) = (File::open(path)?, max_mib << 20);
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut bytes = Vec::new();
    decoder.utf8_passthru(true).strip_bom(true).build(file).take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is larger than {max_mib} MiB");
    ensure!(!bytes.contains(&0), "it is not text; save it as UTF-8");
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}
