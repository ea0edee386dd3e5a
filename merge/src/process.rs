//! What is known of one process before its records are read.

use std::borrow::Cow;
use std::collections::BTreeMap;

use aggregator::clock::Model;

use crate::FileId;

pub(crate) type Blobs = BTreeMap<(u16, u64), Vec<u8>>;

/// Places the readings of one clock on the run's timeline.
#[derive(Clone, Copy)]
pub(crate) struct Timeline<'a> {
    pub clock: &'a Model,
    pub launch_ns: i64,
}

impl Timeline<'_> {
    #[inline]
    pub fn time_ns(self, boot_ns: u64) -> i64 {
        self.clock.to_reference_ns(boot_ns).wrapping_sub(self.launch_ns)
    }
}

/// Where a file was loaded.
pub(crate) struct Mapping {
    pub start: u64,
    pub end: u64,
    pub bias: u64,
    pub file: FileId,
}

pub struct Process<'a> {
    /// The `process` of its rows.
    pub id: i64,
    /// In its MPI world, else as its environment says.
    pub rank: i64,
    pub world: Option<i64>,
    pub host: &'a str,
    /// When it ended or was last heard of, on the run's timeline.
    pub end_ns: i64,
    /// Whether its task ended in order and all that it sent has arrived.
    pub is_complete: bool,
    /// As it described itself.
    pub facts: ring::core::Process,
    pub(crate) timeline: Timeline<'a>,
    pub(crate) blobs: Blobs,
    /// By rising address.
    pub(crate) mappings: Vec<Mapping>,
}

impl Process<'_> {
    /// A time of this process's `CLOCK_BOOTTIME`, on the run's timeline.
    #[inline]
    pub fn time_ns(&self, boot_ns: u64) -> i64 {
        self.timeline.time_ns(boot_ns)
    }

    /// The start and duration of a record, on the run's timeline.
    #[inline]
    pub fn span_ns(&self, record: &ring::Record) -> (i64, i64) {
        let start_ns = self.time_ns(record.start);
        (start_ns, self.time_ns(record.end).saturating_sub(start_ns).max(0))
    }

    pub fn blob(&self, kind: u16, key: u64) -> Option<&[u8]> {
        self.blobs.get(&(kind, key)).map(Vec::as_slice)
    }

    /// One of its strings, unless that was lost.
    pub fn string(&self, key: u32) -> Option<Cow<'_, str>> {
        self.blob(ring::core::BLOB_STRING, key.into()).map(String::from_utf8_lossy)
    }

    /// The file that holds an address, and the address in that file.
    pub(crate) fn locate(&self, address: u64) -> Option<(FileId, u64)> {
        let mapping =
            self.mappings[..self.mappings.partition_point(|mapping| mapping.start <= address)].last()?;
        (address < mapping.end).then(|| (mapping.file, address.wrapping_sub(mapping.bias)))
    }

    /// All blobs of a kind, by rising key.
    pub fn blobs(&self, kind: u16) -> impl Iterator<Item = (u64, &[u8])> {
        self.blobs.range((kind, 0)..=(kind, u64::MAX)).map(|(&(_, key), bytes)| (key, bytes.as_slice()))
    }
}
