//! The files of a journal, as aggregators and agents write them: frames, each of which can be
//! checked and understood alone, so that damage costs only the frames that it touches.
//!
//! ```text
//! magic[4] version[1] kind[1] zero[2] length[4] agent[8] body_crc[4] header_crc[4] body[length]
//! ```
//!
//! Integers are little-endian, and the body is the message that the kind names.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use prost::Message;

pub const MAGIC: [u8; 4] = *b"\xd5RDJ";
pub const VERSION: u8 = 1;
pub const HEADER_BYTES: usize = 28;
pub const EXTENSION: &str = "journal";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Shard = 1,
    Agent = 2,
    Batch = 3,
    State = 4,
    ClockSample = 5,
    /// Says that an agent's last batch has been journaled.
    Exit = 6,
}

/// What a file is for. It lets a reader skip files; their frames alone give them meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An aggregator's batches.
    Events,
    /// The agents that came and went.
    Agents,
    Clocks,
    /// The latest state of each running agent.
    States,
    /// What a running agent could not deliver because its aggregator had died.
    Spool,
    /// The same, once it has ended.
    Rest,
}

impl Role {
    const ALL: [Self; 6] = [Self::Events, Self::Agents, Self::Clocks, Self::States, Self::Spool, Self::Rest];

    fn prefix(self) -> &'static str {
        ["events", "agents", "clocks", "states", "spool", "rest"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileName {
    pub role: Role,
    pub shard: u32,
    /// The id of the aggregator or agent that writes it.
    pub writer: u64,
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        let (prefix, rest) = name.strip_suffix(EXTENSION)?.strip_suffix('.')?.split_once('-')?;
        let (shard, writer) = rest.split_once('-')?;
        let role = Role::ALL.into_iter().find(|role| role.prefix() == prefix)?;
        Some(Self { role, shard: shard.parse().ok()?, writer: u64::from_str_radix(writer, 16).ok()? })
    }
}

impl std::fmt::Display for FileName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}-{}-{:016x}.{EXTENSION}", self.role.prefix(), self.shard, self.writer)
    }
}

/// Appends one frame to `out`.
pub fn put(out: &mut Vec<u8>, kind: Kind, agent: u64, body: &impl Message) {
    let start = out.len();
    out.reserve(HEADER_BYTES + body.encoded_len());
    out.resize(start + HEADER_BYTES, 0);
    // A vector always has room.
    let _ = body.encode(out);
    let (header, body) = out[start..].split_at_mut(HEADER_BYTES);
    header[..4].copy_from_slice(&MAGIC);
    header[4] = VERSION;
    header[5] = kind as u8;
    header[8..12].copy_from_slice(&(body.len() as u32).to_le_bytes());
    header[12..20].copy_from_slice(&agent.to_le_bytes());
    header[20..24].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    let header_crc = crc32fast::hash(&header[..24]);
    header[24..].copy_from_slice(&header_crc.to_le_bytes());
}

/// A new journal file, which grows by whole frames or not at all.
pub struct Appender {
    file: File,
    bytes: u64,
}

impl Appender {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::create_new(path)?, bytes: 0 })
    }

    pub fn append(&mut self, frames: &[u8]) -> io::Result<()> {
        self.file.write_all_at(frames, self.bytes).inspect_err(|_| drop(self.file.set_len(self.bytes)))?;
        self.bytes += frames.len() as u64;
        Ok(())
    }

    /// Lets other hosts see what has been appended: NFS sends it when any descriptor is closed.
    pub fn share(&self) {
        drop(self.file.try_clone());
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub version: u8,
    /// `None` for a kind that a later release has added.
    pub kind: Option<Kind>,
    pub body_bytes: usize,
    pub agent: u64,
    body_crc: u32,
}

impl Header {
    /// The header at the start of `bytes`, if an undamaged one is there.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; HEADER_BYTES] = bytes.first_chunk()?;
        let word = |at: usize| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
        let body_bytes = word(8) as usize;
        if bytes[..4] != MAGIC
            || word(24) != crc32fast::hash(&bytes[..24])
            || body_bytes > crate::MAX_UPLOAD_BYTES
        {
            return None;
        }
        let kinds = [Kind::Shard, Kind::Agent, Kind::Batch, Kind::State, Kind::ClockSample, Kind::Exit];
        Some(Self {
            version: bytes[4],
            kind: kinds.into_iter().find(|&kind| kind as u8 == bytes[5]),
            body_bytes,
            agent: u64::from(word(12)) | u64::from(word(16)) << 32,
            body_crc: word(20),
        })
    }

    pub fn matches(&self, body: &[u8]) -> bool {
        body.len() == self.body_bytes && crc32fast::hash(body) == self.body_crc
    }
}
