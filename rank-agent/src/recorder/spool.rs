//! The batches that have not been acknowledged: the first few in memory, the others on local disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use proto::{Batch, Bytes, Message};

const MEMORY_BYTES: u64 = 2 << 20;
/// The disk's share is cut into this many files, each of which is freed once it has been delivered.
const SEGMENTS: u64 = 16;

#[derive(Clone)]
enum Place {
    Memory(Box<Batch>),
    Disk { segment: Arc<File>, offset: u64 },
}

/// A batch that is waiting.
#[derive(Clone)]
pub struct Entry {
    pub sequence: u64,
    bytes: u64,
    place: Place,
}

impl Entry {
    /// `None` if the disk has lost it. The merge counts the gap.
    pub fn load(self) -> Option<Batch> {
        match self.place {
            Place::Memory(batch) => Some(*batch),
            Place::Disk { segment, offset } => {
                let mut bytes = vec![0; self.bytes as usize];
                segment.read_exact_at(&mut bytes, offset).ok()?;
                Batch::decode(Bytes::from(bytes)).ok().filter(Batch::is_intact)
            }
        }
    }
}

pub struct Spool {
    dir: PathBuf,
    max_disk_bytes: u64,
    entries: VecDeque<Entry>,
    memory_bytes: u64,
    disk_bytes: u64,
    /// The file that is being filled, and its length.
    segment: Option<(Arc<File>, u64)>,
    has_disk_failed: bool,
}

impl Spool {
    pub fn new(dir: PathBuf, max_disk_bytes: u64) -> Self {
        let entries = VecDeque::new();
        Self {
            dir,
            max_disk_bytes,
            entries,
            memory_bytes: 0,
            disk_bytes: 0,
            segment: None,
            has_disk_failed: false,
        }
    }

    fn has_disk_room(&self) -> bool {
        !self.has_disk_failed && self.disk_bytes < self.max_disk_bytes
    }

    pub fn has_room(&self) -> bool {
        self.memory_bytes < MEMORY_BYTES || self.has_disk_room()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Keeps the batch even without room, since it may hold definitions.
    pub fn push(&mut self, batch: Batch) {
        let (sequence, bytes) = (batch.sequence, batch.encoded_len() as u64);
        if self.memory_bytes >= MEMORY_BYTES && self.has_disk_room() {
            match self.write(&batch.encode_to_vec()) {
                Ok(place) => {
                    self.disk_bytes += bytes;
                    return self.entries.push_back(Entry { sequence, bytes, place });
                }
                Err(_) => self.has_disk_failed = true,
            }
        }
        self.memory_bytes += bytes;
        self.entries.push_back(Entry { sequence, bytes, place: Place::Memory(Box::new(batch)) });
    }

    /// The files have no name, so nothing stays behind when the agent is killed.
    fn write(&mut self, bytes: &[u8]) -> io::Result<Place> {
        if proto::host::is_nearly_full(&self.dir) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let (segment, offset) = match self.segment.take() {
            Some((segment, length)) if length < self.max_disk_bytes / SEGMENTS => (segment, length),
            _ => (Arc::new(tempfile::tempfile_in(&self.dir)?), 0),
        };
        segment.write_all_at(bytes, offset)?;
        self.segment = Some((segment.clone(), offset + bytes.len() as u64));
        Ok(Place::Disk { segment, offset })
    }

    /// The first batch with this number or a later one.
    pub fn first_from(&self, sequence: u64) -> Option<Entry> {
        self.entries.get(self.entries.partition_point(|entry| entry.sequence < sequence)).cloned()
    }

    /// Forgets the batches below this number.
    pub fn release(&mut self, next_sequence: u64) {
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.sequence < next_sequence) {
            match entry.place {
                Place::Memory(_) => self.memory_bytes -= entry.bytes,
                Place::Disk { .. } => self.disk_bytes -= entry.bytes,
            }
            self.has_disk_failed = false;
        }
        self.segment.take_if(|_| self.disk_bytes == 0);
    }
}
