//! Joins the start of each operation to its completion. Another thread may have completed it, whose
//! records may come first.

use anyhow::Result;
use ring::mpi::{CANCELLED, DEFERRED, FREED, NO_ORDINAL, NONE, Operation, REPEATED, Role};
use rustc_hash::FxHashMap;
use schemas::Writer;
use schemas::rows::{CollectivePart, MessageEnd};

use super::comms::Comms;

/// An operation as one call knew it, and that call's row.
type Mention = (i64, Operation);

#[derive(Default)]
struct Request {
    start: Option<Mention>,
    completion: Option<Mention>,
    late_ordinal: Option<u32>,
}

pub struct Requests {
    pub comms: Comms,
    pending: FxHashMap<u32, Request>,
}

impl Requests {
    pub fn new(comms: Comms) -> Requests {
        Requests { comms, pending: FxHashMap::default() }
    }

    #[inline]
    pub fn start(
        &mut self,
        process: i64,
        call: i64,
        operation: Operation,
        writer: &mut Writer,
    ) -> Result<()> {
        let mention = Some((call, operation));
        match operation {
            Operation { role: Role::Plain, .. } => Ok(()),
            Operation { request: 0, .. } => self.write(
                process,
                &Request { start: mention, completion: mention, late_ordinal: None },
                writer,
            ),
            _ => self.update(process, operation.request, writer, |request| {
                request.start = mention;
                // Only a receive that is over can be deferred.
                request.completion =
                    request.completion.or(mention.filter(|_| operation.flags & DEFERRED != 0));
            }),
        }
    }

    #[inline]
    pub fn complete(
        &mut self,
        process: i64,
        call: i64,
        operation: Operation,
        writer: &mut Writer,
    ) -> Result<()> {
        self.update(process, operation.request, writer, |request| {
            request.completion = Some((call, operation))
        })
    }

    pub fn resolve(&mut self, process: i64, operation: Operation, writer: &mut Writer) -> Result<()> {
        self.update(process, operation.request, writer, |request| {
            request.late_ordinal = Some(operation.ordinal)
        })
    }

    /// Writes what was never completed, or whose other records fell in a gap.
    pub fn finish(&mut self, process: i64, writer: &mut Writer) -> Result<()> {
        let mut pending = Vec::from_iter(std::mem::take(&mut self.pending));
        pending.sort_unstable_by_key(|(number, _)| *number);
        pending.iter().try_for_each(|(_, request)| self.write(process, request, writer))
    }

    #[inline]
    fn update(
        &mut self,
        process: i64,
        number: u32,
        writer: &mut Writer,
        change: impl FnOnce(&mut Request),
    ) -> Result<()> {
        let mut request = self.pending.remove(&number).unwrap_or_default();
        change(&mut request);
        match (request.start, request.completion) {
            (Some(_), Some((_, end))) if end.flags & DEFERRED == 0 || request.late_ordinal.is_some() => {
                self.write(process, &request, writer)
            }
            _ => {
                self.pending.insert(number, request);
                Ok(())
            }
        }
    }

    #[inline]
    fn write(&self, process: i64, request: &Request, writer: &mut Writer) -> Result<()> {
        let Some((posted_by, posted)) = request.start else { return Ok(()) };
        let completion = request.completion.filter(|(_, end)| end.flags & FREED == 0);
        let completed_after = completion.map(|(call, _)| call - posted_by);
        let operation = match completion {
            Some((_, end)) if end.flags & CANCELLED != 0 => return Ok(()),
            Some((_, end)) if posted.role == Role::Receive => end,
            _ => posted,
        };
        let ordinal =
            request.late_ordinal.filter(|_| operation.flags & DEFERRED != 0).unwrap_or(operation.ordinal);
        let ordinal = (ordinal != NO_ORDINAL).then_some(ordinal.into());
        match (self.comms.place(&operation), posted.role) {
            ((Some(comm), _), Role::Collective) => {
                let ordinal = match posted.flags & REPEATED {
                    0 => ordinal,
                    _ => ordinal.map(|nth| CollectivePart::ordinal_on_handle(posted.site as u32, nth)),
                };
                writer.add(&CollectivePart { process, posted_by, completed_after, comm, ordinal }).map(drop)
            }
            ((Some(comm), Some(peer)), role) if operation.tag != NONE => {
                let (is_send, tag) = (role == Role::Send, operation.tag.into());
                let bytes = if is_send { operation.bytes_sent } else { operation.bytes_received } as i64;
                let end = MessageEnd {
                    process,
                    is_send,
                    posted_by,
                    completed_after,
                    comm,
                    peer,
                    tag,
                    bytes,
                    ordinal,
                };
                writer.add(&end).map(drop)
            }
            _ => Ok(()),
        }
    }
}
