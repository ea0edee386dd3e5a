//! Pending requests, by handle.
//!
//! A handle does not name one request. Both MPIs give every send that is over at once the same one;
//! and a thread may be given a handle again before the thread that completed it has told us.

use std::collections::VecDeque;

use ring::mpi::{Operation, Role};
use rustc_hash::FxHashMap;

use super::order::Ticket;

const MOST_PER_HANDLE: usize = 1 << 16;
/// How far from either end of those with one handle to look for the one with the right address.
const SEARCH: usize = 16;

#[derive(Clone, Copy)]
pub struct Request {
    /// Rises with each request that is posted or started; 0 while a persistent one is inactive.
    pub id: u64,
    /// The latest id when it got its handle, which for a matched message is later.
    pub posted: u64,
    /// As it was posted.
    pub operation: Operation,
    pub ticket: Ticket,
    /// Where the application was given the handle.
    pub address: usize,
    /// For the receive of a non-blocking exchange, the request number of its send, or 0 for none.
    pub partner: Option<u32>,
    pub is_persistent: bool,
    pub is_cancelling: bool,
    /// Whether another thread was posting the like at the same time.
    pub has_raced: bool,
}

impl Request {
    pub fn new(id: u64, operation: Operation) -> Request {
        let (is_persistent, is_cancelling, has_raced) = (false, false, false);
        Request {
            id,
            posted: id,
            operation,
            ticket: Ticket::Queued,
            address: 0,
            partner: None,
            is_persistent,
            is_cancelling,
            has_raced,
        }
    }

    fn may_share_its_handle(&self) -> bool {
        !self.is_persistent && self.operation.role != Role::Receive
    }
}

#[derive(Default)]
pub struct Requests {
    newest: FxHashMap<usize, Request>,
    older: FxHashMap<usize, VecDeque<Request>>,
    /// An emptied queue, kept so that the next needs no allocation.
    spare: VecDeque<Request>,
}

impl Requests {
    #[inline(always)]
    pub fn insert(&mut self, handle: usize, request: Request) {
        if let Some(old) = self.newest.insert(handle, request) {
            let older = self.older.entry(handle).or_insert_with(|| std::mem::take(&mut self.spare));
            if older.len() == MOST_PER_HANDLE {
                older.pop_front();
            }
            older.push_back(old);
        }
    }

    #[inline(always)]
    pub fn get(&mut self, handle: usize) -> Option<&mut Request> {
        self.newest.get_mut(&handle)
    }

    /// Removes the request that a call completed. It cannot be one with an id past `horizon`, which
    /// was the latest when that call began.
    #[inline(always)]
    pub fn take(&mut self, handle: usize, address: usize, horizon: u64) -> Option<Request> {
        let newest = self.newest.remove(&handle)?;
        if self.older.is_empty() && newest.posted <= horizon {
            return Some(newest);
        }
        self.choose(handle, newest, address, horizon)
    }

    pub fn count(&self) -> usize {
        self.newest.len()
    }

    pub fn comms(&self) -> impl Iterator<Item = u32> {
        self.newest.values().chain(self.older.values().flatten()).map(|request| request.operation.comm)
    }

    fn choose(&mut self, handle: usize, newest: Request, address: usize, horizon: u64) -> Option<Request> {
        let mut all = self.older.remove(&handle).unwrap_or_else(|| std::mem::take(&mut self.spare));
        all.push_back(newest);
        let chosen = all.iter().rposition(|request| request.posted <= horizon).map(|last| {
            let mut near = (0..last.min(SEARCH)).chain(last.saturating_sub(SEARCH)..=last);
            let mut shared = near.clone().filter(|&at| all[at].may_share_its_handle());
            match all[last].may_share_its_handle() {
                true => near
                    .find(|&at| all[at].address == address && all[at].may_share_its_handle())
                    .or(shared.next()),
                false => None,
            }
            .unwrap_or(last)
        });
        let request = chosen.and_then(|at| all.remove(at));
        self.newest.extend(all.pop_back().map(|request| (handle, request)));
        if all.is_empty() {
            self.spare = all;
        } else {
            self.older.insert(handle, all);
        }
        request
    }
}
