//! Pairs sends with receives. Two ends are one message only if their ordinals agree, so a lost end
//! leaves its partner unmatched and shifts nothing.

use super::Latencies;
use super::pending::{Channel, End, Pairing};
use crate::Matching;
use crate::trace::{Class, State, Trace};
use anyhow::Result;
use schemas::{Store, Writer, rows};

/// With more ends than this waiting for their partners, the ends are read in several passes.
const MAX_PENDING: usize = 6_000_000;

pub(super) fn link(
    store: &Store,
    trace: &mut Trace,
    counts: &mut Matching,
    latencies: &mut Latencies,
    mut writer: Option<&mut Writer>,
) -> Result<()> {
    let ids = std::mem::take(&mut trace.ids);
    let node_of = ids.nodes();
    let sql = "SELECT count(*) FILTER (is_send), count(*) FILTER (NOT is_send) FROM raw.message_ends";
    let (sends, receives): (i64, i64) = store.one(sql, &[])?;
    let mut pairing = Pairing::new(MAX_PENDING);
    while pairing.next_pass() {
        store.each("SELECT * FROM raw.message_ends", &[], |row: rows::MessageEnd| {
            let pair = describe(trace, &node_of, &row).and_then(|(channel, end)| pairing.meet(channel, end));
            let Some((send, receive @ End { completed: Some(received), .. })) = pair else { return Ok(()) };
            if !join(trace, send, receive, received, latencies) {
                return Ok(());
            }
            counts.messages += 1;
            if let Some(writer) = writer.as_deref_mut() {
                let completed_by = |end: End, node| match node == end.posted {
                    true => i64::from(end.posted_by),
                    false => ids.id(node),
                };
                let (send_call, receive_call) = (i64::from(send.posted_by), completed_by(receive, received));
                writer.add(&rows::Message {
                    send_call,
                    send_completed_after: send.completed.map(|node| completed_by(send, node) - send_call),
                    receive_call,
                    receive_posted_before: receive_call - i64::from(receive.posted_by),
                    comm: row.comm,
                    tag: row.tag,
                    bytes: row.bytes,
                })?;
            }
            Ok(())
        })?;
    }
    (counts.unmatched_sends, counts.unmatched_receives) =
        (sends - counts.messages, receives - counts.messages);
    drop(node_of);
    trace.ids = ids;
    Ok(())
}

#[inline]
fn describe(
    trace: &Trace,
    node_of: &impl Fn(i64) -> Option<u32>,
    row: &rows::MessageEnd,
) -> Option<(Channel, End)> {
    let (own, peer) = (trace.processes.get(row.process as usize)?.rank, row.peer as i32);
    let (source, destination) = if row.is_send { (own, peer) } else { (peer, own) };
    let channel = Channel { comm: row.comm as u32, source, destination, tag: row.tag as i32 };
    let end = End {
        ordinal: row.ordinal?,
        is_send: row.is_send,
        process: row.process as u32,
        posted: node_of(row.posted_by)?,
        completed: row.completed_after.and_then(|after| node_of(row.posted_by.checked_add(after)?)),
        posted_by: row.posted_by as u32,
    };
    Some((channel, end))
}

/// Notes who depended on whom in one message. False if the two cannot belong together.
#[inline]
fn join(trace: &mut Trace, send: End, receive: End, received: u32, latencies: &mut Latencies) -> bool {
    let [from, to] = [send, receive].map(|end| &trace.processes[end.process as usize]);
    if from.world != to.world || from.domain != to.domain || send.process == receive.process {
        return from.world == to.world;
    }
    latencies.observe(from.clock, to.clock, trace.end_ns(received) - trace.start_ns(send.posted));
    trace.depend(received, send.posted, State::LateSender);
    let posted_ns = trace.start_ns(receive.posted);
    // Whoever polls may have been waiting ever since it began the send.
    if let Some(sent) = send.completed
        && posted_ns < trace.end_ns(sent)
        && trace.start_ns(if trace.kind(sent).class == Class::Poll { send.posted } else { sent }) < posted_ns
    {
        trace.depend(sent, receive.posted, State::LateReceiver);
    }
    true
}
