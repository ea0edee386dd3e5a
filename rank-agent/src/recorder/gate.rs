//! Decides which records are sent, counts the others, and cuts what passes into batches.

use std::sync::Arc;
use std::time::Duration;

use proto::batch::{Builder, MAX_BLOB_BYTES};
use proto::{Bytes, Dropped, Exit, Hole, Message, State, host};
use ring::{Record, Sink};

use super::outbox::{Contents, Outbox, Room};

/// Records are added this many at a time, so that a batch never grows far past full.
const STRIDE: usize = 2048;

pub struct Gate {
    outbox: Arc<Outbox>,
    builder: Builder,
    bytes_left: u64,
    room: Room,
    dropped: Dropped,
    /// Whether a record has passed since the last one was left out.
    has_passed: bool,
    gpu: GpuBusy,
}

impl Gate {
    pub fn new(outbox: Arc<Outbox>, max_bytes: u64) -> Self {
        Self {
            outbox,
            builder: Builder::default(),
            bytes_left: max_bytes,
            room: Room::Enough,
            dropped: Dropped::default(),
            has_passed: false,
            gpu: GpuBusy::default(),
        }
    }

    /// Sends what has gathered, with these blobs as the agent's state. An exit makes it the last batch.
    pub fn flush(&mut self, blobs: Bytes, exit: Option<Exit>) {
        let (time_ns, dropped, gpu_busy_ns) = (host::now_ns(), Some(self.dropped), self.gpu.busy_ns);
        self.send(Some(State { time_ns, blobs, dropped, gpu_busy_ns }), exit);
    }

    /// Waits until all that was sent is in the journal, for at most `limit`.
    pub fn await_delivery(&self, limit: Duration) {
        drop(self.outbox.wait(limit, Contents::is_empty));
    }

    fn send(&mut self, state: Option<State>, exit: Option<Exit>) {
        let batch = (exit.is_some() || !self.builder.is_empty()).then(|| {
            let mut batch = self.builder.seal(host::now_ns());
            (batch.exit, batch.dropped) = (exit, Some(self.dropped).filter(|all| *all != Dropped::default()));
            self.bytes_left = self.bytes_left.saturating_sub(batch.encoded_len() as u64);
            self.dropped.hole.take_if(|_| self.has_passed);
            batch
        });
        self.room = self.outbox.post(batch, state);
    }

    fn admit(&mut self, process: u32, tid: u32, records: &[Record]) {
        let count = match self.room {
            Room::Enough if self.bytes_left > 0 => {
                self.has_passed = true;
                self.builder.records(process, tid, records);
                return self.send_if_full();
            }
            Room::Enough | Room::JournalFull => &mut self.dropped.events_over_cap,
            Room::SpoolFull => &mut self.dropped.events_spool_full,
        };
        *count += records.len() as u64;
        self.widen_hole(records);
    }

    fn widen_hole(&mut self, records: &[Record]) {
        if self.has_passed && self.dropped.hole.is_some() {
            self.send(None, None);
        }
        self.has_passed = false;
        for record in records {
            let hole = self.dropped.hole.get_or_insert(Hole { start_ns: record.start, end_ns: record.end });
            (hole.start_ns, hole.end_ns) = (hole.start_ns.min(record.start), hole.end_ns.max(record.end));
        }
    }

    fn send_if_full(&mut self) {
        if self.builder.is_full() {
            self.send(None, None);
        }
    }
}

impl Sink for Gate {
    fn records(&mut self, process: u32, tid: u32, records: &[Record]) {
        self.gpu.add(records);
        records.chunks(STRIDE).for_each(|stride| self.admit(process, tid, stride));
    }

    fn blob(&mut self, process: u32, kind: u16, key: u64, bytes: &[u8]) {
        if bytes.len() > MAX_BLOB_BYTES {
            self.dropped.oversized_blobs += 1;
        } else {
            self.builder.blob(process, kind, key, bytes);
            self.send_if_full();
        }
    }
}

/// The time covered by kernels, for the live view. One that is reported after a later one has ended
/// adds nothing, so this is a lower bound.
#[derive(Default)]
struct GpuBusy {
    busy_ns: Option<u64>,
    until_ns: u64,
}

impl GpuBusy {
    fn add(&mut self, records: &[Record]) {
        for kernel in records.iter().filter(|record| record.kind == ring::gpu::DISPATCH) {
            *self.busy_ns.get_or_insert(0) += kernel.end.saturating_sub(kernel.start.max(self.until_ns));
            self.until_ns = self.until_ns.max(kernel.end);
        }
    }
}
