//! The agent's end of a ring.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::memory::{CHUNK_RECORDS, END, Memory, Slot};

pub(super) struct Reader {
    /// The chunk that holds the [`Stream`](crate::memory::Stream).
    pub stream: u32,
    pub tid: u32,
    chunk: u32,
    read: u64,
}

impl Reader {
    pub fn new(stream: u32, tid: u32) -> Reader {
        Reader { stream, tid, chunk: END, read: 0 }
    }

    /// Hands over what had been written when it was called, a chunk at most at a time.
    pub fn read(&mut self, memory: &Memory, mut each: impl FnMut(&[Slot])) -> Option<()> {
        let stream = memory.stream(self.stream)?;
        let most = u64::from(memory.chunks()) * CHUNK_RECORDS as u64;
        let written = stream.written.0.load(Acquire);
        let mut left = written.checked_sub(self.read).filter(|&left| left <= most)? as usize;
        while left > 0 {
            let offset = self.read as usize % CHUNK_RECORDS;
            if offset == 0 {
                let next = memory.link(self.chunk).unwrap_or(&stream.first_chunk).load(Relaxed);
                memory.give_back(std::mem::replace(&mut self.chunk, next));
            }
            let count = left.min(CHUNK_RECORDS - offset);
            each(&memory.chunk(self.chunk)?[offset..offset + count]);
            self.read += count as u64;
            left -= count;
        }
        Some(())
    }

    /// Only for a ring that nothing writes to any more.
    pub fn release(&self, memory: &Memory) {
        memory.give_back(self.chunk);
        memory.give_back(self.stream);
    }
}
