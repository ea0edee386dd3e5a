//! What is remembered from call to call. It goes on while nothing is recorded, so that a gap in the
//! events cannot shift the matches after it.

use std::cell::UnsafeCell;
use std::sync::Mutex;

use ring::mpi::{CANCELLED, DEFERRED, FREED, NO_ORDINAL, Operation, REPEATED, Role};
use rustc_hash::{FxHashMap, FxHashSet};

use super::comms::Comms;
use super::library::Status;
use super::order::{Envelope, Ticket};
use super::requests::{Request, Requests};
use crate::runtime::lock;

/// The tracker, behind a lock only if the application may call MPI from several threads at once.
pub struct Guarded {
    tracker: UnsafeCell<Tracker>,
    lock: Option<Mutex<()>>,
}

// SAFETY: without the lock, the application has promised MPI to make one call at a time.
unsafe impl Sync for Guarded {}

impl Guarded {
    pub fn new(is_threaded: bool) -> Guarded {
        let tracker = Tracker { is_threaded, ..Tracker::default() };
        Guarded { tracker: tracker.into(), lock: is_threaded.then(Mutex::default) }
    }

    /// `work` must not reach the application, which could call MPI again.
    #[inline(always)]
    pub fn with<T>(&self, work: impl FnOnce(&mut Tracker) -> T) -> T {
        let _guard = self.lock.as_ref().map(lock);
        // SAFETY: see `Sync`.
        work(unsafe { &mut *self.tracker.get() })
    }
}

/// A send or receive that a thread is posting now.
struct Posting {
    tid: u32,
    operation: Operation,
    has_raced: bool,
}

#[derive(Default)]
pub struct Tracker {
    pub is_threaded: bool,
    pub comms: Comms,
    pub requests: Requests,
    /// Messages that a matching probe has taken.
    pub messages: Requests,
    /// The latest collective on each window and file.
    pub windows: FxHashMap<usize, Operation>,
    pub files: FxHashMap<usize, Operation>,
    pub latest_id: u64,
    pub has_warned_of_exchange: bool,
    /// The request numbers and ordinals of receives that were [`DEFERRED`] until now.
    pub resolved: Vec<(u32, u32)>,
    postings: Vec<Posting>,
}

pub fn envelope(operation: &Operation) -> Envelope {
    Envelope { peer: operation.peer, tag: operation.tag }
}

/// What comes before the first collective on a handle that `maker` made.
pub fn series_of(maker: &Operation) -> Operation {
    let (role, flags) =
        if maker.ordinal == NO_ORDINAL { (Role::Plain, 0) } else { (Role::Collective, REPEATED) };
    Operation { role, flags, site: maker.ordinal.into(), ordinal: NO_ORDINAL, ..*maker }
}

impl Tracker {
    /// Its low half, which is never 0, is the request number in records.
    #[inline(always)]
    pub fn next_id(&mut self) -> u64 {
        self.latest_id += 1 + u64::from(self.latest_id as u32 == u32::MAX);
        self.latest_id
    }

    /// When two threads post the like at the same time, only MPI knows which came first.
    pub fn begin_posting(&mut self, tid: u32, operation: Operation) {
        if !matches!(operation.role, Role::Send | Role::Receive) {
            return;
        }
        let mut has_raced = false;
        for other in self.postings.iter_mut().filter(|other| other.tid != tid) {
            if (other.operation.role, other.operation.comm) == (operation.role, operation.comm)
                && envelope(&other.operation).overlaps(envelope(&operation))
            {
                (other.has_raced, has_raced) = (true, true);
            }
        }
        self.postings.push(Posting { tid, operation, has_raced });
    }

    #[inline(always)]
    pub fn end_posting(&mut self, tid: u32) -> bool {
        self.is_threaded
            && self.postings.extract_if(.., |posting| posting.tid == tid).filter(|own| own.has_raced).count()
                > 0
    }

    /// Gives a send or a collective its ordinal.
    #[inline(always)]
    pub fn number(&mut self, operation: &mut Operation, has_raced: bool) {
        if operation.flags & REPEATED != 0 {
            // It has the ordinal of the last, or none, which comes just before 0.
            operation.ordinal = operation.ordinal.wrapping_add(1);
            return;
        }
        let Some(comm) = self.comms.get(operation.comm) else { return };
        match operation.role {
            Role::Send if comm.is_certain => {
                let ordinal = comm.sends.next(envelope(operation));
                operation.ordinal = if has_raced { NO_ORDINAL } else { ordinal };
            }
            Role::Collective => operation.ordinal = comm.next_collective(),
            _ => {}
        }
    }

    /// Begins an operation that something else will complete.
    #[inline(always)]
    pub fn post(&mut self, operation: &mut Operation, has_raced: bool) -> Request {
        let (id, mut ticket) = (self.next_id(), Ticket::Numbered(NO_ORDINAL));
        match operation.role {
            Role::Plain => return Request::new(id, *operation),
            Role::Receive => {
                if let Some(comm) = self.comms.get(operation.comm).filter(|comm| comm.is_certain) {
                    ticket = comm.receives.post(id, envelope(operation));
                }
            }
            _ => self.number(operation, has_raced),
        }
        operation.request = id as u32;
        Request { ticket, has_raced, ..Request::new(id, *operation) }
    }

    /// What a receive turned out to be.
    #[inline(always)]
    pub fn receive(&mut self, request: &Request, status: Status) -> Operation {
        let Status { source: peer, tag, bytes: bytes_received } = status;
        let mut operation = Operation { peer, tag, bytes_received, ..request.operation };
        let Some(comm) = self.comms.get(operation.comm) else { return operation };
        if peer < 0 || tag < 0 || !envelope(&operation).overlaps(envelope(&request.operation)) {
            comm.receives.doubt();
            return request.operation;
        }
        match comm.receives.complete(request.id, request.ticket, envelope(&operation)) {
            _ if request.has_raced => {}
            Some(ordinal) => operation.ordinal = ordinal,
            None => operation.flags |= DEFERRED,
        }
        if !comm.receives.resolved.is_empty() {
            self.collect_resolved(operation.comm);
        }
        operation
    }

    /// A receive that one call both posts and completes. It has no request unless it is deferred.
    #[inline(always)]
    pub fn receive_at_once(&mut self, posted: &Operation, status: Status, has_raced: bool) -> Operation {
        let request =
            self.post(&mut Operation { peer: status.source, tag: status.tag, ..*posted }, has_raced);
        self.receive_whole(&request, status)
    }

    #[inline(always)]
    pub fn receive_whole(&mut self, request: &Request, status: Status) -> Operation {
        let operation = self.receive(request, status);
        Operation {
            request: if operation.flags & DEFERRED == 0 { 0 } else { operation.request },
            ..operation
        }
    }

    pub fn begin_cancel(&mut self, handle: usize) {
        let Some(request) = self.requests.get(handle).filter(|request| request.id != 0) else { return };
        if !std::mem::replace(&mut request.is_cancelling, true)
            && request.operation.role == Role::Receive
            && let Some(comm) = self.comms.get(request.operation.comm)
        {
            comm.receives.begin_cancel(request.id, envelope(&request.operation));
        }
    }

    pub fn cancel(&mut self, request: &Request) -> Operation {
        let operation = request.operation;
        match (self.comms.get(operation.comm), operation.role) {
            (Some(comm), Role::Receive) => {
                comm.receives.cancel(request.id, request.ticket, envelope(&operation))
            }
            (Some(comm), Role::Send) => comm.sends.doubt(envelope(&operation)),
            _ => {}
        }
        self.collect_resolved(operation.comm);
        Operation { flags: CANCELLED, ..operation }
    }

    /// A request that was freed or has failed, so that we never learn what became of it.
    pub fn abandon(&mut self, request: &Request) -> Operation {
        let operation = request.operation;
        let is_unknown = request.is_cancelling || request.ticket == Ticket::Queued;
        match (self.comms.get(operation.comm), operation.role) {
            (Some(comm), Role::Receive) if is_unknown => comm.receives.doubt(),
            (Some(comm), Role::Send) if request.is_cancelling => comm.sends.doubt(envelope(&operation)),
            _ => {}
        }
        Operation { flags: FREED, ..operation }
    }

    pub fn free_comm(&mut self, handle: usize, key: u32) {
        self.comms.free(handle, key);
        if self.comms.freed_count() > 16 + 2 * (self.requests.count() + self.messages.count()) {
            let in_use = FxHashSet::from_iter(self.requests.comms().chain(self.messages.comms()));
            self.comms.sweep(|key| in_use.contains(&key));
        }
    }

    #[cold]
    fn collect_resolved(&mut self, key: u32) {
        if let Some(comm) = self.comms.get(key) {
            self.resolved.extend(comm.receives.resolved.drain(..).map(|(id, ordinal)| (id as u32, ordinal)));
        }
    }
}
