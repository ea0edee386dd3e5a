//! Finds the undamaged frames of one file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use proto::frame::{HEADER_BYTES, Header, MAGIC, VERSION};

const READ_BYTES: usize = 1 << 20;

/// A view of a file that only moves forward.
struct Window {
    file: File,
    bytes: Vec<u8>,
    /// Where in `bytes`, and in the file, the view begins.
    start: usize,
    offset: u64,
}

impl Window {
    /// At least `count` bytes, unless the file ends first.
    fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.bytes.len() - self.start < count {
            self.bytes.drain(..std::mem::take(&mut self.start));
            (&self.file).take(count.max(READ_BYTES) as u64).read_to_end(&mut self.bytes)?;
        }
        Ok(&self.bytes[self.start..])
    }

    fn advance(&mut self, count: usize) {
        self.start += count;
        self.offset += count as u64;
    }
}

/// Calls `visit` with each frame's header, body and the body's offset. Returns how many bytes
/// belong to no frame.
pub fn frames(path: &Path, mut visit: impl FnMut(&Header, &[u8], u64)) -> io::Result<u64> {
    let mut window = Window { file: File::open(path)?, bytes: Vec::new(), start: 0, offset: 0 };
    let mut damaged_bytes = 0;
    loop {
        if let Some(header) = Header::parse(window.peek(HEADER_BYTES)?) {
            if header.version > VERSION {
                return Err(io::Error::other(format!(
                    "it has journal format {}, and this rocprof-dist reads up to {VERSION}; use a newer one",
                    header.version
                )));
            }
            let (end, body_offset) = (HEADER_BYTES + header.body_bytes, window.offset + HEADER_BYTES as u64);
            if let Some(body) = window.peek(end)?.get(HEADER_BYTES..end).filter(|body| header.matches(body)) {
                visit(&header, body, body_offset);
                window.advance(end);
                continue;
            }
        }
        let Some((_, rest)) = window.peek(1)?.split_first() else { return Ok(damaged_bytes) };
        let skipped = 1 + rest.iter().position(|&byte| byte == MAGIC[0]).unwrap_or(rest.len());
        damaged_bytes += skipped as u64;
        window.advance(skipped);
    }
}
