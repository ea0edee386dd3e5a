//! The memory that an agent shares with the processes of its task.
//!
//! It is a header, a table of links and a pool of chunks. Each thread's ring is a chain of chunks:
//! the thread adds one when the last is full, and the agent gives each back once it has read it. So
//! one busy thread can use the whole budget, and hundreds of quiet ones fit in it too. Nothing is
//! ever locked, because a process may be killed at any instruction. The agent checks every index
//! that it reads, because the application may write anywhere.

mod mapping;
mod writer;

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

pub use mapping::Memory;
pub use writer::Writer;

use crate::Record;
use crate::core::FUNCTIONS;

/// Tells a process where the memory is: `AGENT_PID:FD:INODE`.
pub const VARIABLE: &str = "ROCPROF_DIST_RING";

pub(crate) const CHUNK_RECORDS: usize = 256;
pub(crate) const CHUNK_BYTES: usize = size_of::<Chunk>();
/// Ends a chain. Chunks are numbered from 1.
pub(crate) const END: u32 = 0;
/// Changes with the layout: the probe and the agent always come from one build, unless jobs nest.
const MAGIC: u64 = u64::from_le_bytes(*b"rpdring1");

pub(crate) type Chunk = [Slot; CHUNK_RECORDS];

/// Gives a value a cache line of its own.
#[repr(C, align(64))]
pub(crate) struct Line<T>(pub T);

#[repr(C)]
pub(crate) struct Header {
    magic: AtomicU64,
    pub uses_cycles: AtomicU32,
    pub lossless: AtomicU32,
    pub recording: AtomicU32,
    /// Set once the agent will read no more.
    pub closed: AtomicU32,
    pub pool: Line<Pool>,
}

#[repr(C)]
pub(crate) struct Pool {
    /// The first free chunk, below a count of changes that keeps a stale exchange from succeeding.
    pub free: AtomicU64,
    pub free_count: AtomicU32,
    /// The chunks taken since the agent last drained.
    pub taken: AtomicU32,
    /// How often the agent has drained.
    pub drains: AtomicU32,
    /// One more than `drains` was when a writer last gave up on an agent that stood still.
    pub stalled: AtomicU32,
    /// Set by a writer that waits until its records have been delivered, and cleared then.
    pub urgent: AtomicU32,
    /// The futex on which the agent sleeps.
    pub wanted: AtomicU32,
    /// The chain of streams that the agent has not seen yet, newest first.
    pub new_streams: AtomicU32,
    next_process: AtomicU32,
    /// Events of threads for which there was no stream.
    pub unrecorded: AtomicU64,
}

/// Room for one record.
#[repr(C, align(64))]
pub struct Slot([AtomicU64; 8]);

impl Slot {
    #[inline(always)]
    pub(crate) fn store(&self, words: [u64; 8]) {
        for (cell, word) in self.0.iter().zip(words) {
            cell.store(word, Relaxed);
        }
    }

    #[inline(always)]
    pub(crate) fn load(&self) -> [u64; 8] {
        let [a, b, c, d, e, f, g, h] = &self.0;
        let load = |cell: &AtomicU64| cell.load(Relaxed);
        [load(a), load(b), load(c), load(d), load(e), load(f), load(g), load(h)]
    }

    /// Shows the agent a record that is not finished. Its start, written last, vouches for the rest.
    #[inline(always)]
    pub fn show(&self, record: &Record) {
        let mut words = record.to_words();
        words[1] = 0;
        fence(Release);
        self.store(words);
        self.0[1].store(record.start, Release);
    }

    /// Changes the end and the fields of what is shown.
    #[inline(always)]
    pub fn update(&self, record: &Record) {
        self.0[2].store(record.end, Relaxed);
        for (cell, word) in self.0[3..].iter().zip(record.fields) {
            cell.store(word, Relaxed);
        }
    }

    #[inline(always)]
    pub fn hide(&self) {
        self.0[1].store(0, Release);
    }

    /// What is shown, unless it changes meanwhile.
    #[inline(always)]
    pub fn shown(&self) -> Option<Record> {
        let start = self.0[1].load(Acquire);
        if start == 0 {
            return None;
        }
        let words = self.load();
        fence(Acquire);
        (words[1] == start && self.0[1].load(Relaxed) == start).then(|| Record::from_words(words))
    }
}

/// What lies beside a ring, in a chunk of its own.
#[repr(C)]
pub struct Stream {
    /// The process's number from [`Memory::new_process`].
    pub(crate) process: AtomicU32,
    /// 0 for the stream that carries the process's definitions.
    pub(crate) tid: AtomicU32,
    pub(crate) pid: AtomicU32,
    pub(crate) first_chunk: AtomicU32,
    pub(crate) pid_namespace: AtomicU64,
    /// Set when the thread has ended and will not touch the stream again.
    pub(crate) ended: AtomicU32,
    /// When the process began to exit.
    pub exit_ns: AtomicU64,
    pub(crate) dropped: AtomicU64,
    /// How many records have been written.
    pub(crate) written: Line<AtomicU64>,
    /// The gap that is still growing.
    pub(crate) gap: Slot,
    /// The MPI call in progress.
    pub call: Slot,
    /// The series of failed polls that is still growing.
    pub polls: Slot,
    /// For each function: calls, time, bytes sent and bytes received.
    pub totals: [[AtomicU64; 4]; FUNCTIONS as usize],
}

const _: () = assert!(size_of::<Stream>() <= CHUNK_BYTES);

impl Memory {
    /// Whether events are wanted. Totals and definitions always are.
    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.header().recording.load(Relaxed) != 0
    }

    pub fn is_lossless(&self) -> bool {
        self.header().lossless.load(Relaxed) != 0
    }

    pub fn uses_cycles(&self) -> bool {
        self.header().uses_cycles.load(Relaxed) != 0
    }

    /// A number that no other process of the task has.
    pub fn new_process(&self) -> u32 {
        self.header().pool.0.next_process.fetch_add(1, Relaxed)
    }

    /// Counts an event that no stream could take.
    pub fn count_unrecorded(&self) {
        self.header().pool.0.unrecorded.fetch_add(1, Relaxed);
    }

    /// The chunks that events leave free, for new threads and definitions.
    pub(crate) fn reserve(&self) -> u32 {
        (self.chunks() / 16).max(4)
    }

    /// Takes a chunk if more than `leave` are free, and wakes the agent once enough have gone.
    pub(crate) fn take(&self, leave: u32) -> Option<u32> {
        let pool = &self.header().pool.0;
        if pool.free_count.load(Relaxed) <= leave {
            self.wake_agent();
            return None;
        }
        let pop = |head: u64| Some(changed(head, self.link(head as u32)?.load(Relaxed)));
        let index = pool.free.fetch_update(AcqRel, Acquire, pop).ok()? as u32;
        pool.free_count.fetch_sub(1, Relaxed);
        if pool.taken.fetch_add(1, Relaxed) >= self.chunks() / 32 {
            self.wake_agent();
        }
        Some(index)
    }

    pub(crate) fn give_back(&self, index: u32) {
        let pool = &self.header().pool.0;
        let Some(link) = self.link(index) else { return };
        pool.free_count.fetch_add(1, Relaxed);
        let _ = pool.free.fetch_update(AcqRel, Acquire, |head| {
            link.store(head as u32, Relaxed);
            Some(changed(head, index))
        });
    }

    pub(crate) fn wake_agent(&self) {
        let wanted = &self.header().pool.0.wanted;
        if wanted.load(Relaxed) == 0 && wanted.swap(1, Release) == 0 {
            mapping::futex(wanted, libc::FUTEX_WAKE, 1, None);
        }
    }

    pub(crate) fn sleep_until_wanted(&self, limit: std::time::Duration) {
        mapping::futex(&self.header().pool.0.wanted, libc::FUTEX_WAIT, 0, Some(limit));
    }
}

fn changed(head: u64, index: u32) -> u64 {
    ((head >> 32) + 1) << 32 | u64::from(index)
}

/// Identifies this process's pid namespace, outside which its pid means nothing.
pub(crate) fn pid_namespace() -> u64 {
    std::fs::metadata("/proc/self/ns/pid").map_or(0, |file| std::os::unix::fs::MetadataExt::ino(&file))
}
