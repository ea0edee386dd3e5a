//! The probe's end of a ring.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use super::{CHUNK_RECORDS, Memory, Slot, Stream, pid_namespace};
use crate::Record;
use crate::core::Gap;

/// How long a lossless writer waits for an agent that does not drain. It may be stopped or broken.
const PATIENCE: Duration = Duration::from_secs(10);
const FUTILE: Duration = Duration::from_millis(500);
/// The agent's core read these lines last; asking early for one hides the wait for it.
const PREFETCH_RECORDS: usize = 6;

/// Writes one thread's records, or one process's definitions.
pub struct Writer<'a> {
    memory: &'a Memory,
    stream: &'a Stream,
    /// The unwritten slots of the last chunk.
    room: Cell<&'a [Slot]>,
    /// Where the next chunk's index goes.
    link: Cell<&'a AtomicU32>,
    written: Cell<u64>,
    gave_up: Cell<bool>,
}

impl<'a> Writer<'a> {
    /// Starts a ring for the thread `tid`, or for definitions if that is 0.
    pub fn open(memory: &'a Memory, process: u32, tid: u32) -> Option<Writer<'a>> {
        let index = memory.take(0)?;
        memory.chunk(index)?.iter().for_each(|slot| slot.store([0; 8]));
        let (stream, link) = (memory.stream(index)?, memory.link(index)?);
        stream.process.store(process, Relaxed);
        stream.tid.store(tid, Relaxed);
        stream.pid.store(std::process::id(), Relaxed);
        if tid == 0 {
            stream.pid_namespace.store(pid_namespace(), Relaxed);
        }
        let _ = memory.header().pool.0.new_streams.fetch_update(AcqRel, Acquire, |head| {
            link.store(head, Relaxed);
            Some(index)
        });
        let (room, link) = (Cell::new(&[][..]), Cell::new(&stream.first_chunk));
        Some(Writer { memory, stream, room, link, written: Cell::new(0), gave_up: Cell::new(false) })
    }

    #[inline(always)]
    pub fn stream(&self) -> &'a Stream {
        self.stream
    }

    /// Adds a record, or counts it as dropped.
    #[inline(always)]
    pub fn push(&self, record: &Record) {
        if !self.room.get().is_empty() || self.make_room(record.start, record.end) {
            self.put(record.to_words());
        }
    }

    /// Adds a line of a definition, unless even the reserve is used up.
    pub fn push_line(&self, line: &[u8; 64]) -> bool {
        let fits = !self.room.get().is_empty() || self.extend(0);
        if fits {
            self.put(std::array::from_fn(|index| u64::from_le_bytes(line.as_chunks().0[index])));
        }
        fits
    }

    /// The lines that carry a definition.
    pub fn definition_lines(kind: u16, key: u64, bytes: &[u8]) -> Vec<[u8; 64]> {
        let head = [u64::from(kind) | (bytes.len() as u64) << 16, key].map(u64::to_le_bytes);
        let mut all = [head.as_flattened(), bytes].concat();
        all.resize(all.len().next_multiple_of(64), 0);
        all.as_chunks().0.to_vec()
    }

    /// Tries `step` until it succeeds, `limit` has passed, or waiting cannot help: the agent has gone or
    /// stands still, or it drains and frees nothing, because live threads hold every chunk.
    pub fn wait_for<T>(memory: &Memory, limit: Duration, mut step: impl FnMut() -> Option<T>) -> Option<T> {
        let (began, pool) = (Instant::now(), &memory.header().pool.0);
        let look = |waited| (pool.free.load(Relaxed), pool.drains.load(Relaxed), waited);
        let mut last_change = look(Duration::ZERO);
        // Counted in pauses, since the clock also runs while the whole job is suspended.
        let (mut drains, mut undrained) = (last_change.1, Duration::ZERO);
        loop {
            let (result, waited) = (step(), began.elapsed());
            let now = look(waited);
            if now.0 != last_change.0 {
                last_change = now;
            }
            let is_futile = now.1.wrapping_sub(last_change.1) > 2 && waited - last_change.2 > FUTILE;
            if std::mem::replace(&mut drains, now.1) != now.1 {
                undrained = Duration::ZERO;
            }
            if undrained > PATIENCE {
                pool.stalled.store(drains.wrapping_add(1), Relaxed);
            }
            let is_stalled = pool.stalled.load(Relaxed) == drains.wrapping_add(1);
            if result.is_some() || waited >= limit || is_futile || is_stalled || !memory.agent_reads() {
                return result;
            }
            let pause = (waited / 16).clamp(Duration::from_micros(100), Duration::from_millis(10));
            std::thread::sleep(pause);
            undrained += pause;
        }
    }

    /// Has the agent deliver everything now, and waits for that for at most `limit`.
    pub fn await_delivery(memory: &Memory, limit: Duration) {
        let urgent = &memory.header().pool.0.urgent;
        urgent.store(1, Release);
        Writer::wait_for(memory, limit, || {
            memory.wake_agent();
            (urgent.load(Relaxed) == 0).then_some(())
        });
    }

    /// Lets the agent reuse the ring once it has read the rest.
    pub fn close(self) {
        self.stream.ended.store(1, Release);
    }

    #[inline(always)]
    fn put(&self, words: [u64; 8]) {
        let Some((slot, rest)) = self.room.get().split_first() else { return };
        prefetch(rest.as_ptr().wrapping_add(PREFETCH_RECORDS.min(rest.len().saturating_sub(1))));
        slot.store(words);
        self.room.set(rest);
        self.written.set(self.written.get() + 1);
        self.stream.written.0.store(self.written.get(), Release);
    }

    #[cold]
    fn make_room(&self, start: u64, end: u64) -> bool {
        let extend = || self.extend(self.memory.reserve()).then_some(());
        let mut extended = extend().is_some();
        if !extended && self.memory.is_lossless() && !self.gave_up.get() {
            // The reserve too: idle threads may hold all the rest, and they free nothing.
            let extend = || self.extend(1).then_some(());
            extended = Writer::wait_for(self.memory, Duration::MAX, extend).is_some();
        }
        self.gave_up.set(!extended);
        let Stream { gap, dropped, .. } = self.stream;
        match (extended, gap.shown()) {
            (true, None) => {}
            (true, Some(record)) => {
                gap.hide();
                self.put(record.to_words());
            }
            (false, None) => gap.show(&Gap { start_ns: start.max(1), end_ns: end, events: 1 }.to_record()),
            (false, Some(record)) => {
                let old = Gap::from_record(&record);
                gap.update(&Gap { end_ns: end, events: old.events + 1, ..old }.to_record());
            }
        }
        dropped.store(dropped.load(Relaxed) + u64::from(!extended), Relaxed);
        extended
    }

    fn extend(&self, leave: u32) -> bool {
        let Some(index) = self.memory.take(leave) else { return false };
        let (Some(chunk), Some(link)) = (self.memory.chunk(index), self.memory.link(index)) else {
            return false;
        };
        chunk[..=PREFETCH_RECORDS].iter().for_each(|slot| prefetch(slot));
        self.link.replace(link).store(index, Relaxed);
        self.room.set(&chunk[..CHUNK_RECORDS]);
        true
    }
}

#[inline(always)]
fn prefetch(_slot: *const Slot) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a hint, which never faults.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _slot, options(nostack, readonly, preserves_flags));
    }
}
