//! What a call did, from its arguments and results.
//!
//! Before the call, MPI is asked nothing, so a bad argument meets MPI's own error and not ours.

mod completion;
mod handles;

use ring::mpi::{NONE, Operation, Role, STARTED};

use super::bytes::{Buffers, RECEIVE, SEND};
use super::frame::{Arguments, Pointer};
use super::library::{Library, STATUS_WORDS, Status};
use super::requests::Request;
use super::table::{Action, Arg};
use super::tracker::{Tracker, series_of};

const EXCHANGE_DOUBT: &str = "MPI_Isendrecv gives no reliable status, so its receives have the source, tag and \
                              size that were posted, and one with a wildcard is not matched.";

/// What one call keeps while it is inside MPI. A thread reuses it.
#[derive(Default)]
pub struct Scratch {
    /// The handles that the call was given, which MPI overwrites.
    handles: Vec<usize>,
    /// Stands in for `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
    statuses: Vec<u64>,
    horizon: u64,
    /// The kinds and contents of the records that go before the call's own.
    pub parts: Vec<(u16, Operation)>,
}

pub struct Observer<'a> {
    pub library: &'static Library,
    pub arguments: Arguments,
    pub tid: u32,
    pub scratch: &'a mut Scratch,
    pub operation: &'a mut Operation,
}

impl Observer<'_> {
    /// Fills in what a call that hangs would want known.
    #[inline(always)]
    pub fn before(&mut self, tracker: &mut Tracker) {
        let Observer { library, arguments, .. } = *self;
        let function = arguments.function;
        self.operation.comm = match arguments.word(Arg::comm) {
            Some(handle) => tracker.comms.key(library.handle(handle)),
            None => self.other_comm(tracker),
        };
        if let Some(peer) = arguments.int(Arg::peer) {
            *self.operation = self.addressed(function.role, peer, arguments.int(Arg::tag));
        } else if function.role == Role::Collective {
            self.operation.role = Role::Collective;
            self.operation.peer = arguments.int(Arg::root).unwrap_or(NONE).max(NONE);
        }
        if arguments.has(Arg::status) {
            self.want_statuses(Arg::status, 1);
        }
        if arguments.has(Arg::requests) || function.action == Action::ReceiveMatched {
            self.note_requests(tracker);
        }
        if tracker.is_threaded {
            self.begin_posting(tracker);
        }
    }

    /// Says what a call that succeeded did. A poll that found nothing does not come here.
    #[inline(always)]
    pub fn after(&mut self, tracker: &mut Tracker) {
        let has_raced = tracker.end_posting(self.tid);
        if self.operation.comm == 0
            && let Some(handle) = self.arguments.word(Arg::comm)
        {
            self.operation.comm = tracker.comms.adopt(self.library, self.library.handle(handle)).unwrap_or(0);
        }
        let function = self.arguments.function;
        match function.action {
            Action::Send => {
                self.operation.bytes_sent = self.bytes_to_peer();
                self.begin(tracker, has_raced);
            }
            Action::Receive => match self.status() {
                Some(status) if self.operation.role == Role::Receive => {
                    *self.operation = tracker.receive_at_once(self.operation, status, has_raced);
                }
                _ => self.begin(tracker, has_raced),
            },
            Action::Complete | Action::TestSome => self.complete(tracker),
            Action::AllReduce => {
                let bytes = self.buffers().single(SEND);
                (self.operation.bytes_sent, self.operation.bytes_received) = (bytes, bytes);
                self.begin(tracker, false);
            }
            _ => self.after_rarer(tracker, has_raced),
        }
    }

    fn after_rarer(&mut self, tracker: &mut Tracker, has_raced: bool) {
        match self.arguments.function.action {
            Action::Exchange => self.exchange(tracker, has_raced),
            Action::Probe => self.probe(tracker, has_raced),
            Action::ReceiveMatched => self.receive_matched(tracker),
            Action::Start => self.start(tracker, has_raced),
            Action::Cancel => self.scratch.handles.iter().for_each(|&handle| tracker.begin_cancel(handle)),
            Action::FreeRequest => self.abandon_requests(tracker),
            Action::Timed | Action::Together | Action::Abort | Action::Partitioned => {
                self.measure_transfer();
                self.begin(tracker, false);
            }
            action => {
                let buffers = self.buffers();
                if let Some(comm) = tracker.comms.get(self.operation.comm) {
                    (self.operation.bytes_sent, self.operation.bytes_received) = buffers.collective(comm);
                }
                self.begin(tracker, false);
                self.change_handles(tracker, action);
            }
        }
    }

    /// A receive that fails, by truncation say, may still have taken a message.
    #[cold]
    pub fn after_failure(&mut self, tracker: &mut Tracker) {
        tracker.end_posting(self.tid);
        match self.arguments.function.action {
            Action::Complete | Action::TestSome => self.abandon_requests(tracker),
            Action::Receive | Action::Exchange if !self.arguments.has(Arg::request) => {
                if let Some(comm) = tracker.comms.get(self.operation.comm) {
                    comm.receives.doubt();
                    comm.sends.doubt(super::tracker::envelope(self.operation));
                }
            }
            _ => {}
        }
        self.operation.role = Role::Plain;
    }

    fn buffers(&self) -> Buffers<'static> {
        Buffers { library: self.library, arguments: self.arguments }
    }

    /// `MPI_PROC_NULL` makes no message.
    #[inline(always)]
    fn addressed(&self, role: Role, peer: i32, tag: Option<i32>) -> Operation {
        let role = if peer == self.library.constants.proc_null { Role::Plain } else { role };
        let (peer, tag) = (peer.max(NONE), tag.unwrap_or(NONE).max(NONE));
        Operation {
            role,
            peer,
            tag,
            site: self.operation.site,
            comm: self.operation.comm,
            ..Operation::EMPTY
        }
    }

    #[inline(always)]
    fn has_peer(&self) -> bool {
        self.arguments.int(Arg::peer) != Some(self.library.constants.proc_null)
    }

    #[inline(always)]
    fn bytes_to_peer(&self) -> u64 {
        if self.has_peer() { self.buffers().single(SEND) } else { 0 }
    }

    fn second_half(&self) -> Option<Operation> {
        let half =
            self.addressed(Role::Receive, self.arguments.int(Arg::source)?, self.arguments.int(Arg::recvtag));
        (half.role == Role::Receive).then_some(Operation { site: 0, ..half })
    }

    #[inline(always)]
    fn want_statuses(&mut self, argument: Arg, count: usize) {
        if self.arguments.word(argument) == Some(self.library.constants.status_ignore) {
            let statuses = &mut self.scratch.statuses;
            if statuses.len() <= count * STATUS_WORDS {
                statuses.resize((count + 1) * STATUS_WORDS, 0);
            }
            self.arguments.replace(argument, statuses.as_mut_ptr() as usize);
        }
    }

    #[inline(always)]
    fn status(&self) -> Option<Status> {
        Some(self.library.status(self.arguments.pointer(Arg::status)?))
    }

    fn begin_posting(&mut self, tracker: &mut Tracker) {
        match self.arguments.function.action {
            Action::Send | Action::Receive | Action::Exchange => {
                for half in [Some(*self.operation), self.second_half()].into_iter().flatten() {
                    tracker.begin_posting(self.tid, half);
                }
            }
            Action::Probe if self.arguments.has(Arg::message) && self.has_peer() => {
                tracker.begin_posting(self.tid, Operation { role: Role::Receive, ..*self.operation });
            }
            Action::Start => {
                for &handle in &self.scratch.handles {
                    if let Some(&mut Request { operation, .. }) = tracker.requests.get(handle) {
                        tracker.begin_posting(self.tid, operation);
                    }
                }
            }
            _ => {}
        }
    }

    /// Numbers the call's own operation, and remembers it if it has a request.
    #[inline(always)]
    fn begin(&mut self, tracker: &mut Tracker, has_raced: bool) {
        let function = self.arguments.function;
        match self.arguments.pointer(Arg::request) {
            Some(place) if function.is_persistent || function.action == Action::Partitioned => {
                self.prepare(tracker, place);
            }
            Some(place) => {
                let request = tracker.post(self.operation, has_raced);
                self.remember(tracker, place, request);
            }
            None if self.operation.role == Role::Plain => {}
            None => tracker.number(self.operation, has_raced),
        }
    }

    #[inline(always)]
    fn remember(&self, tracker: &mut Tracker, place: Pointer, request: Request) {
        tracker
            .requests
            .insert(self.library.handle_at(place, 0), Request { address: place.address(), ..request });
    }

    /// A persistent request moves its bytes each time that it is started. Persistent collectives are made
    /// in the same order everywhere, but may be started in any, so each counts its own starts.
    fn prepare(&mut self, tracker: &mut Tracker, place: Pointer) {
        let role = match self.arguments.function.action {
            Action::Send if self.has_peer() => Role::Send,
            Action::Receive if self.has_peer() => Role::Receive,
            _ => Role::Plain,
        };
        let peer = if self.arguments.has(Arg::peer) { self.operation.peer } else { NONE };
        tracker.number(self.operation, false);
        let operation = match self.operation.role {
            Role::Collective => Operation { peer, ..series_of(self.operation) },
            _ => Operation { role, peer, site: 0, ..*self.operation },
        };
        let request = Request::new(0, operation);
        let posted = tracker.next_id();
        self.remember(tracker, place, Request { posted, is_persistent: true, ..request });
        (self.operation.bytes_sent, self.operation.bytes_received) = (0, 0);
    }

    fn exchange(&mut self, tracker: &mut Tracker, has_raced: bool) {
        self.operation.bytes_sent = self.bytes_to_peer();
        let Some(mut half) = self.second_half() else { return self.begin(tracker, has_raced) };
        if let Some(status) = self.status() {
            tracker.number(self.operation, has_raced);
            half = tracker.receive_at_once(&half, status, has_raced);
        } else if let Some(place) = self.arguments.pointer(Arg::request) {
            tracker.post(self.operation, has_raced);
            let mut request = tracker.post(&mut half, has_raced);
            request.partner = Some(self.operation.request);
            if !std::mem::replace(&mut tracker.has_warned_of_exchange, true) {
                crate::runtime::diagnose("info", "receive_size_assumed", 0, EXCHANGE_DOUBT);
            }
            request.operation.bytes_received = self.buffers().single(RECEIVE);
            self.remember(tracker, place, request);
        }
        self.scratch.parts.push((STARTED, half));
    }

    /// A matching probe takes the message, so it is the one that holds the receive's place in the order.
    fn probe(&mut self, tracker: &mut Tracker, has_raced: bool) {
        let Some(status) = self.status().filter(|_| self.has_peer()) else { return };
        (self.operation.peer, self.operation.tag) = (status.source, status.tag);
        if let Some(message) = self.arguments.pointer(Arg::message) {
            let request = tracker.post(&mut Operation { role: Role::Receive, ..*self.operation }, has_raced);
            tracker.messages.insert(self.library.handle_at(message, 0), request);
        }
    }

    fn receive_matched(&mut self, tracker: &mut Tracker) {
        let Scratch { handles, horizon, .. } = &self.scratch;
        let Some(request) = handles.first().and_then(|&handle| tracker.messages.take(handle, 0, *horizon))
        else {
            return;
        };
        let mut operation = request.operation;
        if let Some(status) = self.status() {
            operation = tracker.receive_whole(&request, status);
        } else if let Some(place) = self.arguments.pointer(Arg::request) {
            let posted = tracker.next_id();
            self.remember(tracker, place, Request { posted, ..request });
        }
        *self.operation = Operation { site: self.operation.site, ..operation };
    }

    /// One-sided, partitioned and file transfers.
    fn measure_transfer(&mut self) {
        let (Observer { library, arguments, .. }, buffers) = (&*self, self.buffers());
        if !self.has_peer() {
            return;
        }
        let (sent, received) = if let Some(partitions) = arguments.int(Arg::count) {
            let size = |elements, datatype| {
                let count = arguments
                    .word(elements)
                    .map_or(0, |count| (count as i64).saturating_mul(partitions.into()));
                buffers.times(count, library.handle(arguments.word(datatype).unwrap_or(0)))
            };
            (size(Arg::sendcount, Arg::sendtype), size(Arg::recvcount, Arg::recvtype))
        } else {
            let only_reads =
                arguments.word(Arg::op).is_some_and(|op| library.handle(op) == library.constants.no_op);
            // A read may meet the end of its file.
            let read = self.status().map_or(u64::MAX, |status| status.bytes);
            (if only_reads { 0 } else { buffers.single(SEND) }, buffers.single(RECEIVE).min(read))
        };
        (self.operation.bytes_sent, self.operation.bytes_received) = (sent, received);
    }
}
