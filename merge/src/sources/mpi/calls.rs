//! One process's records into rows of calls.

use anyhow::Result;
use ring::Record;
use ring::core::InProgress;
use ring::mpi::{self, CANCELLED, NONE, Operation, Role};
use rustc_hash::FxHashMap;
use schemas::rows::MpiCall;

use super::comms::Comms;
use super::requests::Requests;
use super::totals::Tally;
use crate::{Output, Process};

#[derive(Default)]
struct Thread {
    /// The kinds and contents of the records that wait for their call, which began at `parts_start`.
    parts: Vec<(u16, Operation)>,
    parts_start: u64,
    latest_start: u64,
}

pub struct Calls {
    threads: FxHashMap<i64, Thread>,
    requests: Requests,
    tally: Tally,
}

impl Calls {
    pub fn new(comms: Comms) -> Calls {
        Calls { threads: FxHashMap::default(), requests: Requests::new(comms), tally: Tally::default() }
    }

    #[inline]
    pub fn add(&mut self, process: &Process, tid: i64, record: &Record, out: &mut Output) -> Result<()> {
        let (thread, operation) = (self.threads.entry(tid).or_default(), Operation::from_record(record));
        if thread.parts_start != record.start {
            // Their call was dropped.
            thread.parts.clear();
        }
        match record.kind {
            mpi::CALL | mpi::POLLS | mpi::LAST_CALL => thread.latest_start = record.start,
            mpi::STARTED | mpi::COMPLETED => {
                thread.parts_start = record.start;
                thread.parts.push((record.kind, operation));
                return Ok(());
            }
            mpi::RESOLVED => return self.requests.resolve(process.id, operation, out.writer),
            _ => return Ok(()),
        }
        let mut row = row(process, tid, record, &operation, &self.requests.comms, out)?;
        if !thread.parts.is_empty() {
            add_parts(&mut row, &thread.parts, &self.requests.comms);
        }
        self.tally.add(record.name, &row);
        let call = out.writer.add(&row)?;
        self.requests.start(process.id, call, operation, out.writer)?;
        thread.parts.drain(..).try_for_each(|(kind, part)| match kind {
            mpi::STARTED => self.requests.start(process.id, call, part, out.writer),
            _ => self.requests.complete(process.id, call, part, out.writer),
        })
    }

    /// Adds what the threads were doing when last heard of, unless later records show that it ended.
    pub fn finish(mut self, process: &Process, open: &InProgress, out: &mut Output) -> Result<Tally> {
        for call in &open.0 {
            let (tid, record) = (call.tid.into(), &call.record);
            if self.threads.get(&tid).is_none_or(|thread| thread.latest_start < record.start) {
                let mut row =
                    row(process, tid, record, &Operation::from_record(record), &self.requests.comms, out)?;
                row.name = out.writer.name(&call.name)?;
                row.duration_ns = row.duration_ns.filter(|_| record.kind == mpi::POLLS);
                self.tally.add(record.name, &row);
                out.writer.add(&row)?;
            }
        }
        self.requests.finish(process.id, out.writer)?;
        Ok(self.tally)
    }
}

#[inline]
fn row(
    process: &Process,
    tid: i64,
    record: &Record,
    operation: &Operation,
    comms: &Comms,
    out: &mut Output,
) -> Result<MpiCall> {
    let (start_ns, span_ns) = process.span_ns(record);
    let (calls, duration_ns) = match (record.kind, record.fields[mpi::POLL_COUNT] as i64) {
        (mpi::POLLS, count @ 2..) => (count, span_ns.min(record.fields[mpi::POLL_INSIDE] as i64)),
        _ => (1, span_ns),
    };
    let (comm, rank) = comms.place(operation);
    let (peer, root) = if operation.role == Role::Collective { (None, rank) } else { (rank, None) };
    Ok(MpiCall {
        process: process.id,
        tid,
        name: out.name(process, record.name)?,
        start_ns,
        duration_ns: (record.kind != mpi::LAST_CALL).then_some(duration_ns),
        between_ns: span_ns.saturating_sub(duration_ns),
        calls,
        bytes_sent: operation.bytes_sent as i64,
        bytes_received: operation.bytes_received as i64,
        peer,
        tag: tag(operation),
        root,
        comm,
        call_site: out.call_site(process, operation.site)?,
    })
}

fn tag(operation: &Operation) -> Option<i64> {
    (operation.tag != NONE).then_some(operation.tag.into())
}

/// A call with no peer of its own shows whatever its parts have in common.
fn add_parts(row: &mut MpiCall, parts: &[(u16, Operation)], comms: &Comms) {
    let mut common = None;
    for (_, part) in parts.iter().filter(|(_, part)| part.flags & CANCELLED == 0) {
        row.bytes_sent = row.bytes_sent.saturating_add(part.bytes_sent as i64);
        row.bytes_received = row.bytes_received.saturating_add(part.bytes_received as i64);
        let (comm, peer) = comms.place(part);
        let own = [comm, peer.filter(|_| part.role != Role::Collective), tag(part)];
        let shared = common.get_or_insert(own);
        *shared = std::array::from_fn(|at| own[at].filter(|_| own[at] == shared[at]));
    }
    if let Some([comm, peer, tag]) = common.filter(|_| row.peer.is_none()) {
        (row.comm, row.peer, row.tag) = (comm, peer, tag);
    }
}
