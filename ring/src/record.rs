//! What every source produces. Agents and aggregators carry it without looking inside; the merge
//! gives it meaning. Kinds and layouts are part of the journal's format: add, never renumber.
//!
//! The high byte of a kind, of a record or of a blob, says which source owns it.

/// Processes, strings, modules, gaps and diagnostics.
pub const FAMILY_CORE: u16 = 0x0000;
/// MPI calls and communicators.
pub const FAMILY_MPI: u16 = 0x0100;
/// ROCTx ranges and marks.
pub const FAMILY_REGION: u16 = 0x0200;
/// GPU calls, operations and counters, from ROCm and OpenCL alike.
pub const FAMILY_GPU: u16 = 0x0300;
/// What the agent observes from outside: CPU samples, process statistics and telemetry.
pub const FAMILY_SAMPLE: u16 = 0x0400;

/// The family that a kind belongs to.
pub const fn family(kind: u16) -> u16 {
    kind & 0xff00
}

/// One event, one cache line.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub kind: u16,
    pub flags: u16,
    /// A function's number or a string's key, as the kind says.
    pub name: u32,
    /// In a ring, cycle counts or nanoseconds. From the [`Sink`] on, `CLOCK_BOOTTIME` nanoseconds.
    pub start: u64,
    /// Equal to `start` for an instant.
    pub end: u64,
    pub fields: [u64; 5],
}

impl Record {
    #[inline(always)]
    pub fn to_words(&self) -> [u64; 8] {
        let [a, b, c, d, e] = self.fields;
        let identity = u64::from(self.kind) | u64::from(self.flags) << 16 | u64::from(self.name) << 32;
        [identity, self.start, self.end, a, b, c, d, e]
    }

    #[inline(always)]
    pub fn from_words([identity, start, end, fields @ ..]: [u64; 8]) -> Record {
        let (kind, flags, name) = (identity as u16, (identity >> 16) as u16, (identity >> 32) as u32);
        Record { kind, flags, name, start, end, fields }
    }
}

/// Where the agent's sources put what they have gathered.
///
/// `process` numbers the processes of one agent's task from 0.
pub trait Sink {
    /// Events of one thread, in the order in which they were written. These may be dropped, and
    /// counted, past a size cap.
    fn records(&mut self, process: u32, tid: u32, records: &[Record]);

    /// A definition, which is never dropped. A later one replaces an earlier one of the same
    /// process, kind and key. The merge reads all of a process's blobs before any of its records.
    fn blob(&mut self, process: u32, kind: u16, key: u64, bytes: &[u8]);
}
