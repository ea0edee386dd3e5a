//! Calls on existing requests: starting, waiting, testing and freeing.

use ring::mpi::{COMPLETED, NO_ORDINAL, NONE, Operation, Role, STARTED};

use super::Observer;
use crate::mpi::frame::Pointer;
use crate::mpi::library::Status;
use crate::mpi::requests::Request;
use crate::mpi::table::{Action, Arg};
use crate::mpi::tracker::Tracker;

impl Observer<'_> {
    #[inline(always)]
    pub(super) fn note_requests(&mut self, tracker: &mut Tracker) {
        let Observer { library, arguments, .. } = *self;
        let count = arguments.int(Arg::count).unwrap_or(1).max(0) as usize;
        let (handles, is_message) = (&mut self.scratch.handles, arguments.has(Arg::message));
        handles.clear();
        if let Some(array) = arguments.pointer(if is_message { Arg::message } else { Arg::requests }) {
            handles.extend((0..count).map(|index| library.handle_at(array, index)));
        }
        self.scratch.horizon = tracker.latest_id;
        if let [handle] = handles[..]
            && !arguments.function.is_poll
            && let Some(request) =
                if is_message { &mut tracker.messages } else { &mut tracker.requests }.get(handle)
            && request.operation.role == Role::Receive
        {
            let Operation { comm, peer, tag, .. } = request.operation;
            (self.operation.comm, self.operation.peer, self.operation.tag) = (comm, peer, tag);
        }
        if arguments.has(Arg::statuses) {
            self.want_statuses(Arg::statuses, count);
        }
    }

    pub(super) fn start(&mut self, tracker: &mut Tracker, has_raced: bool) {
        for &handle in &self.scratch.handles {
            let Some(&mut inactive) = tracker.requests.get(handle) else { continue };
            let mut operation = inactive.operation;
            if operation.role != Role::Collective {
                operation.ordinal = NO_ORDINAL;
            }
            let request = tracker.post(&mut operation, has_raced);
            if let Some(slot) = tracker.requests.get(handle) {
                *slot = Request { is_persistent: true, address: inactive.address, ..request };
            }
            self.scratch.parts.push((STARTED, operation));
        }
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, tracker: &mut Tracker) {
        let arguments = self.arguments;
        (self.operation.comm, self.operation.peer, self.operation.tag) = (0, NONE, NONE);
        // An index or a count is negative (`MPI_UNDEFINED`) if no request was active.
        let result = |argument| arguments.pointer(argument).map(|result| result.int(0));
        if let Some(status) = arguments.pointer(Arg::status) {
            return self.complete_one(tracker, result(Arg::index).unwrap_or(0) as usize, status);
        }
        let Some(statuses) = arguments.pointer(Arg::statuses) else { return };
        let count = self.scratch.handles.len();
        for at in 0..result(Arg::outcount).map_or(count, |done| count.min(done.max(0) as usize)) {
            let index = arguments.pointer(Arg::indices).map_or(at, |indices| indices.int(at) as usize);
            self.complete_one(tracker, index, statuses.offset(at * self.library.constants.status_bytes));
        }
    }

    #[inline(always)]
    fn take(&self, tracker: &mut Tracker, index: usize) -> Option<Request> {
        let address =
            self.arguments.word(Arg::requests)?.wrapping_add(index.wrapping_mul(self.library.handle_bytes()));
        let handle = *self.scratch.handles.get(index)?;
        let request = tracker.requests.take(handle, address, self.scratch.horizon)?;
        if request.is_persistent && self.arguments.function.action != Action::FreeRequest {
            tracker.requests.insert(handle, Request { id: 0, is_cancelling: false, ..request });
        }
        (request.id != 0 && request.operation.role != Role::Plain).then_some(request)
    }

    fn complete_one(&mut self, tracker: &mut Tracker, index: usize, status: Pointer) {
        let Some(request) = self.take(tracker, index) else { return };
        let posted = request.operation;
        let operation = if request.is_cancelling && self.library.was_cancelled(status) {
            tracker.cancel(&request)
        } else if posted.role != Role::Receive {
            Operation { bytes_sent: 0, bytes_received: 0, ..posted }
        } else if request.partner.is_some() {
            // MPICH 4.0 and 5.0 leave rubbish in the status of a non-blocking exchange, so what was posted must do.
            let status = Status { source: posted.peer, tag: posted.tag, bytes: posted.bytes_received };
            tracker.receive(&request, status)
        } else {
            tracker.receive(&request, self.library.status(status))
        };
        if let Some(partner @ 1..) = request.partner {
            let send =
                Operation { role: Role::Send, comm: posted.comm, request: partner, ..Operation::EMPTY };
            self.scratch.parts.push((COMPLETED, send));
        }
        self.scratch.parts.push((COMPLETED, Operation { site: 0, ..operation }));
    }

    /// The requests that MPI has done with, though it has not said what became of them.
    pub(super) fn abandon_requests(&mut self, tracker: &mut Tracker) {
        let Some(array) = self.arguments.pointer(Arg::requests) else { return };
        for index in 0..self.scratch.handles.len() {
            if self.library.handle_at(array, index) != self.scratch.handles[index]
                && let Some(request) = self.take(tracker, index)
            {
                let operation =
                    Operation { site: 0, bytes_sent: 0, bytes_received: 0, ..tracker.abandon(&request) };
                self.scratch.parts.push((COMPLETED, operation));
            }
        }
    }
}
