//! Opens a file as a stream of bytes, gzipped or not.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

/// Real traces expand 10 to 100 times; deflate's utmost is about 1,000.
const MAX_EXPANSION: u64 = 500;
/// Small files may expand as they like.
const FREE_EXPANSION_BYTES: u64 = 64 << 20;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

thread_local! {
    static POSITION: Cell<u64> = const { Cell::new(0) };
}

/// How much has been read of the file that was opened last.
pub fn position() -> u64 {
    POSITION.get()
}

struct Tracked(File);

impl Read for Tracked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| POSITION.set(position() + count as u64))
    }
}

pub fn is_gzipped(path: &Path) -> io::Result<bool> {
    Ok(head(&mut File::open(path)?, 2)? == GZIP_MAGIC)
}

/// Writes out the file's content, for a library that reads only plain files.
pub fn expand(path: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut bytes(path)?, &mut File::create(to)?).map(drop)
}

/// The file's content, after gzip.
pub fn bytes(path: &Path) -> io::Result<Box<dyn Read>> {
    POSITION.set(0);
    let mut file = BufReader::with_capacity(64 << 10, Tracked(File::open(path)?));
    Ok(if file.fill_buf()?.starts_with(GZIP_MAGIC) { Box::new(Gunzip::new(file)) } else { Box::new(file) })
}

/// The file's content as UTF-8 with no byte order mark.
pub fn text(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes(path)?)))
}

/// Up to `limit` bytes from the start.
pub fn head(input: &mut dyn Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(limit).read_to_end(&mut head)?;
    Ok(head)
}

struct Gunzip<R> {
    /// `Take` counts the compressed bytes used.
    decoder: MultiGzDecoder<Take<R>>,
    expanded: u64,
}

impl<R: BufRead> Gunzip<R> {
    fn new(input: R) -> Self {
        Self { decoder: MultiGzDecoder::new(input.take(u64::MAX)), expanded: 0 }
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.decoder.read(buffer);
        let offset = u64::MAX - self.decoder.get_ref().limit();
        let count = result.map_err(|error| {
            io::Error::other(format!(
                "offset {offset}: the gzip data is cut short or damaged ({error}); copy the file again"
            ))
        })?;
        self.expanded += count as u64;
        if self.expanded > FREE_EXPANSION_BYTES && self.expanded / MAX_EXPANSION > offset {
            return Err(io::Error::other(format!(
                "offset {offset}: the gzip data expands past the limit of {MAX_EXPANSION} times its size; \
                 if the file is sound, gunzip it first"
            )));
        }
        Ok(count)
    }
}
