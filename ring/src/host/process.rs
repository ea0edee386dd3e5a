//! What the agent knows of one process of its task.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::reader::Reader;
use super::timescale::Timescale;
use crate::clock::boot_ns;
use crate::core::{self, InProgress, OpenCall, Total, Totals, Window};
use crate::memory::{CHUNK_RECORDS, Memory, Stream};
use crate::{Record, Sink, mpi};

/// The communicators kept for naming the peer of a call in progress: the first, and the latest.
const MOST_COMMUNICATORS: usize = 256;

pub(super) struct Process {
    /// The probe's number for it.
    pub key: u32,
    /// The sink's number for it. A script's short-lived helpers never get one.
    pub number: Option<u32>,
    /// `None` if it lives in another pid namespace.
    pub pid: Option<u32>,
    pub seen_ns: u64,
    pub threads: Vec<Reader>,
    definitions: Reader,
    /// Definitions that have not been passed on yet.
    unread: Vec<u8>,
    info: core::Process,
    window: Option<Window>,
    names: BTreeMap<u32, String>,
    communicators: BTreeMap<u64, mpi::Communicator>,
    /// What threads that have ended left behind.
    past_totals: BTreeMap<u32, [u64; 4]>,
    past_dropped: u64,
    past_calls: Vec<OpenCall>,
}

impl Process {
    pub fn new(key: u32, pid: Option<u32>, definitions: Reader, seen_ns: u64) -> Process {
        Process {
            key,
            number: None,
            pid,
            seen_ns,
            threads: Vec::new(),
            definitions,
            unread: Vec::new(),
            info: core::Process::default(),
            window: None,
            names: BTreeMap::new(),
            communicators: BTreeMap::new(),
            past_totals: BTreeMap::new(),
            past_dropped: 0,
            past_calls: Vec::new(),
        }
    }

    /// Collects its definitions, and says whether it has done more than introduce itself.
    pub fn gather(&mut self, memory: &Memory) -> bool {
        self.definitions.read(memory, |slots| {
            self.unread.extend(slots.iter().flat_map(|slot| slot.load()).flat_map(u64::to_le_bytes));
        });
        !self.threads.is_empty() || definition(&self.unread).is_some_and(|(.., rest)| !rest.is_empty())
    }

    /// With `last`, also what its threads had not finished.
    pub fn drain(&mut self, memory: &Memory, time: &mut Timescale, last: bool, sink: &mut dyn Sink) {
        let Some(number) = self.number else { return };
        let mut unread = std::mem::take(&mut self.unread);
        let mut left = &unread[..];
        while let Some((kind, key, bytes, rest)) = definition(left) {
            let replacement = self.note(kind, key, bytes, time);
            sink.blob(number, kind, key, replacement.as_deref().unwrap_or(bytes));
            left = rest;
        }
        unread.drain(..unread.len() - left.len());
        self.unread = unread;

        let mut batch = Vec::with_capacity(CHUNK_RECORDS);
        let mut threads = std::mem::take(&mut self.threads);
        threads.retain_mut(|thread| {
            let (Some(stream), tid) = (memory.stream(thread.stream), thread.tid) else { return false };
            let ended = stream.ended.load(Acquire) != 0;
            thread.read(memory, |slots| {
                batch.clear();
                batch.extend(slots.iter().map(|slot| converted(Record::from_words(slot.load()), time)));
                sink.records(number, tid, &batch);
            });
            if ended || last {
                let rest = [&stream.gap, &stream.polls].into_iter().filter_map(|slot| slot.shown());
                rest.for_each(|record| sink.records(number, tid, &[converted(record, time)]));
                self.past_calls.extend(stream.call.shown().map(|call| self.open_call(tid, call, time)));
                self.past_dropped += stream.dropped.load(Relaxed);
                add_totals(&mut self.past_totals, stream);
            }
            if ended {
                thread.release(memory);
            }
            !ended
        });
        self.threads = threads;
    }

    /// Follows the last [`Process::drain`]. Its rings are reused only if it is surely `gone`.
    pub fn retire(&mut self, memory: &Memory, gone: bool, now_ns: u64) {
        let exit_ns = memory.stream(self.definitions.stream).map_or(0, |stream| stream.exit_ns.load(Relaxed));
        self.info.end_ns = Some(if exit_ns == 0 { now_ns } else { exit_ns });
        let threads = std::mem::take(&mut self.threads);
        if gone {
            threads.iter().chain([&self.definitions]).for_each(|reader| reader.release(memory));
        }
        self.communicators.clear();
    }

    pub fn used_mpi(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn snapshot(&self, memory: &Memory, time: &mut Timescale, sink: &mut dyn Sink) {
        let Some(number) = self.number else { return };
        let (mut totals, mut dropped) = (self.past_totals.clone(), self.past_dropped);
        let mut calls = self.past_calls.clone();
        for thread in &self.threads {
            let Some(stream) = memory.stream(thread.stream) else { continue };
            add_totals(&mut totals, stream);
            dropped += stream.dropped.load(Relaxed);
            let open = [&stream.polls, &stream.call].into_iter().filter_map(|slot| slot.shown());
            calls.extend(open.map(|record| self.open_call(thread.tid, record, time)));
        }
        // A name is missing only until the next drain.
        calls.retain(|call| !call.name.is_empty());
        let functions =
            totals.into_iter().filter_map(|(key, [calls, duration, bytes_sent, bytes_received])| {
                let name = self.names.get(&key)?.clone();
                Some(Total {
                    name,
                    calls,
                    duration_ns: time.duration_ns(duration),
                    bytes_sent,
                    bytes_received,
                })
            });
        let time_ns = self.info.end_ns.unwrap_or_else(boot_ns);
        let totals = Totals { time_ns, dropped, functions: functions.collect() };
        sink.blob(number, core::BLOB_PROCESS, 0, &self.info.encode());
        if let Some(window) = &self.window {
            sink.blob(number, core::BLOB_WINDOW, 0, &window.encode());
        }
        sink.blob(number, core::BLOB_TOTALS, 0, &totals.encode());
        sink.blob(number, core::BLOB_IN_PROGRESS, 0, &InProgress(calls).encode());
    }

    /// Keeps what snapshots need. Returns other bytes for a definition that holds cycle counts.
    fn note(&mut self, kind: u16, key: u64, bytes: &[u8], time: &mut Timescale) -> Option<Vec<u8>> {
        match kind {
            core::BLOB_PROCESS => self.info = core::Process::decode(bytes),
            core::BLOB_STRING if key < core::FUNCTIONS.into() => {
                self.names.insert(key as u32, String::from_utf8_lossy(bytes).into_owned());
            }
            core::BLOB_WINDOW => {
                let Window { start_ns, end_ns } = Window::decode(bytes);
                let [start_ns, end_ns] = [start_ns, end_ns].map(|stamp| Some(time.time_ns(stamp?)));
                return Some(self.window.insert(Window { start_ns, end_ns }).encode());
            }
            mpi::BLOB_COMMUNICATOR => {
                self.communicators.insert(key, mpi::Communicator::decode(bytes));
                if self.communicators.len() > MOST_COMMUNICATORS {
                    let middle = *self.communicators.keys().nth(MOST_COMMUNICATORS / 2)?;
                    self.communicators.remove(&middle);
                }
            }
            _ => {}
        }
        None
    }

    fn open_call(&self, tid: u32, record: Record, time: &mut Timescale) -> OpenCall {
        let operation = mpi::Operation::from_record(&record);
        let communicator = self.communicators.get(&operation.comm.into());
        OpenCall {
            tid,
            name: self.names.get(&record.name).cloned().unwrap_or_default(),
            world_peer: communicator
                .filter(|_| operation.role != mpi::Role::Collective)
                .and_then(|communicator| communicator.world_peer(operation.peer)),
            record: converted(record, time),
        }
    }
}

#[inline(always)]
fn converted(mut record: Record, time: &mut Timescale) -> Record {
    record.start = time.time_ns(record.start);
    record.end = time.time_ns(record.end);
    if record.kind == mpi::POLLS {
        let inside = &mut record.fields[mpi::POLL_INSIDE];
        *inside = time.duration_ns(*inside).min(record.end.saturating_sub(record.start));
    }
    record
}

fn add_totals(totals: &mut BTreeMap<u32, [u64; 4]>, stream: &Stream) {
    for (key, cells) in (0..).zip(&stream.totals).filter(|(_, cells)| cells[0].load(Relaxed) != 0) {
        for (sum, cell) in totals.entry(key).or_default().iter_mut().zip(cells) {
            *sum = sum.wrapping_add(cell.load(Relaxed));
        }
    }
}

/// The first definition's kind, key and bytes, and what follows it, if all of it has arrived.
fn definition(lines: &[u8]) -> Option<(u16, u64, &[u8], &[u8])> {
    let [head, key] = lines.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
    let end = 16 + (head >> 16) as usize;
    Some((head as u16, key, lines.get(16..end)?, lines.get(end.next_multiple_of(64)..)?))
}
