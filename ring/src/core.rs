//! What every process tells of itself, whatever it goes on to record.
//!
//! [`Process`], [`Window`], [`Totals`] and [`InProgress`] are also the *state* that
//! [`Host::snapshot`](crate::Host::snapshot) gives. Each has the key 0 and can be read with no other
//! blob at hand. Times are `CLOCK_BOOTTIME` nanoseconds.

use crate::Record;
use crate::described::described;
use crate::record::FAMILY_CORE;

/// A [`Gap`].
pub const GAP: u16 = FAMILY_CORE | 0x01;

/// A [`Process`].
pub const BLOB_PROCESS: u16 = FAMILY_CORE | 0x80;
/// A string's bytes, keyed by the number that records use for it. They need not be UTF-8.
pub const BLOB_STRING: u16 = FAMILY_CORE | 0x81;
/// A [`Diagnostic`], keyed by [`Diagnostic::key`].
pub const BLOB_DIAGNOSTIC: u16 = FAMILY_CORE | 0x82;
/// A [`Module`], keyed by its first address.
pub const BLOB_MODULE: u16 = FAMILY_CORE | 0x83;
/// A [`Pause`], keyed by its start.
pub const BLOB_PAUSE: u16 = FAMILY_CORE | 0x84;
/// A [`Window`].
pub const BLOB_WINDOW: u16 = FAMILY_CORE | 0x85;
/// [`Totals`].
pub const BLOB_TOTALS: u16 = FAMILY_CORE | 0x86;
/// [`InProgress`].
pub const BLOB_IN_PROGRESS: u16 = FAMILY_CORE | 0x87;

/// The strings with keys below this are the names of functions that have totals.
pub const FUNCTIONS: u32 = 496;

described! {
    /// One program image: a process that calls `exec` becomes another.
    Process {
        pid: u32,
        command: String,
        start_ns: u64,
        /// Absent while it runs.
        end_ns: u64,
        /// The rank that its own environment gives it.
        environment_rank: u32,
        /// The same in every member of one `MPI_COMM_WORLD`, and different in other worlds.
        world: u64,
        world_rank: u32,
        world_size: u32,
        /// The first line of the MPI library's description of itself.
        mpi_library: String,
    }
}

described! {
    /// A loss or a doubt.
    Diagnostic {
        /// `info`, `warning` or `error`.
        severity: String,
        code: String,
        count: u64,
        message: String,
    }
}

impl Diagnostic {
    /// A later diagnostic with the same code and message replaces an earlier one.
    pub fn key(&self) -> u64 {
        let texts = [&self.code, &self.message].into_iter().flatten();
        hash(texts.flat_map(|text| text.bytes()).map(u64::from))
    }
}

/// A hash that is the same in every process and version.
pub fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0x9e37_79b9_7f4a_7c15, |state, word| {
        let mixed = (state.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb) ^ mixed >> 32
    })
}

described! {
    /// An executable or library that holds a call site.
    Module {
        path: String,
        /// In lower-case hexadecimal.
        build_id: String,
        start: u64,
        end: u64,
        /// An address minus this is the address in the file, as `addr2line` takes it.
        bias: u64,
    }
}

described! {
    /// A stretch in which the process kept only totals, on purpose.
    Pause {
        start_ns: u64,
        /// Absent if it lasted to the end.
        end_ns: u64,
    }
}

described! {
    /// From the return of `MPI_Init` to the call of `MPI_Finalize`.
    Window {
        start_ns: u64,
        end_ns: u64,
    }
}

/// Events that a thread dropped because the rings were full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub start_ns: u64,
    pub end_ns: u64,
    pub events: u64,
}

impl Gap {
    pub fn to_record(self) -> Record {
        let fields = [self.events, 0, 0, 0, 0];
        Record { kind: GAP, start: self.start_ns, end: self.end_ns, fields, ..Record::default() }
    }

    pub fn from_record(record: &Record) -> Gap {
        Gap { start_ns: record.start, end_ns: record.end, events: record.fields[0] }
    }
}

/// What a process's finished calls of one function add up to, whether or not they were kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub name: String,
    pub calls: u64,
    pub duration_ns: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

/// A process's totals so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// When they were read.
    pub time_ns: u64,
    /// The events that it has dropped.
    pub dropped: u64,
    pub functions: Vec<Total>,
}

impl Totals {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put_entry(&mut bytes, "", [self.time_ns, self.dropped]);
        for Total { name, calls, duration_ns, bytes_sent, bytes_received } in &self.functions {
            put_entry(&mut bytes, name, [*calls, *duration_ns, *bytes_sent, *bytes_received]);
        }
        bytes
    }

    /// Stops at the first entry that is cut short.
    pub fn decode(mut bytes: &[u8]) -> Totals {
        let (_, [time_ns, dropped]) = take_entry(&mut bytes).unwrap_or_default();
        let functions = std::iter::from_fn(|| {
            let (name, [calls, duration_ns, bytes_sent, bytes_received]) = take_entry(&mut bytes)?;
            Some(Total { name, calls, duration_ns, bytes_sent, bytes_received })
        });
        Totals { time_ns, dropped, functions: functions.collect() }
    }
}

/// An MPI call that has not returned, or a series of failed polls that has not been broken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenCall {
    pub tid: u32,
    pub name: String,
    /// The peer's world rank, where there is one.
    pub world_peer: Option<u32>,
    /// An [`mpi::CALL`](crate::mpi::CALL) whose end means nothing, or an
    /// [`mpi::POLLS`](crate::mpi::POLLS) that ends with the latest poll.
    pub record: Record,
}

/// What a process's threads are doing. A thread's polls come before its call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InProgress(pub Vec<OpenCall>);

impl InProgress {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for call in &self.0 {
            put_entry(&mut bytes, &call.name, [call.tid.into(), call.world_peer.map_or(u64::MAX, u64::from)]);
            put_entry(&mut bytes, "", call.record.to_words());
        }
        bytes
    }

    /// Stops at the first entry that is cut short.
    pub fn decode(mut bytes: &[u8]) -> InProgress {
        let calls = std::iter::from_fn(|| {
            let (name, [tid, peer]) = take_entry(&mut bytes)?;
            let record = Record::from_words(take_entry(&mut bytes)?.1);
            Some(OpenCall { tid: tid as u32, name, world_peer: peer.try_into().ok(), record })
        });
        InProgress(calls.collect())
    }
}

fn put_entry<const N: usize>(bytes: &mut Vec<u8>, name: &str, words: [u64; N]) {
    bytes.extend(name.bytes().chain([0]).chain(words.into_iter().flat_map(u64::to_le_bytes)));
}

fn take_entry<const N: usize>(bytes: &mut &[u8]) -> Option<(String, [u64; N])> {
    let end = bytes.iter().position(|&byte| byte == 0)?;
    let name = String::from_utf8_lossy(&bytes[..end]).into_owned();
    let (words, rest) = bytes[end + 1..].split_at_checked(8 * N)?;
    *bytes = rest;
    Some((name, std::array::from_fn(|index| u64::from_le_bytes(words.as_chunks().0[index]))))
}
