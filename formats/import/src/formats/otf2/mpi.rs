//! Numbers one process's messages and collectives.
//!
//! MPI matches them in the order in which they were posted, but OTF2 describes a receive only when it
//! completes. So each waits in a queue until all that were posted before it are known.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use schemas::rows::{CollectivePart, Comm, MessageEnd, MpiCall};

use super::definitions::Definitions;
use super::records::{Event, Message};
use crate::collect::Collector;

/// A request that stays open longer than this many later ones stops holding them up.
const MAX_WAITING: usize = 1 << 16;

/// The ids of the communicators in the store, written when they are first used.
#[derive(Default)]
pub struct CommIds(FxHashMap<(u32, Option<i64>), i64>);

/// Ranges that keep the order: `4-7,0-3`.
fn ranges(ranks: &[i64]) -> String {
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(runs).join(",")
}

/// A communicator, a peer and a tag; a collective has only the first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Channel {
    To(i64, i64, i64),
    From(i64, i64, i64),
    All(i64),
}

#[derive(Default)]
struct Post {
    posted_by: i64,
    start_ns: i64,
    /// The call, and when it returned.
    completed: Option<(i64, i64)>,
    channel: Option<Channel>,
    bytes: i64,
    synchronises: bool,
    is_cancelled: bool,
}

pub struct Matcher<'a> {
    definitions: &'a Definitions,
    comm_ids: &'a mut CommIds,
    source: usize,
    rank: i64,
    queue: VecDeque<Post>,
    /// How many posts have left the queue.
    released: usize,
    /// The number of each open request's post.
    requests: FxHashMap<u64, usize>,
    /// Posts that left the queue before they were known.
    overtaken: FxHashMap<usize, Post>,
    ordinals: FxHashMap<Channel, i64>,
    uncertain: FxHashSet<Channel>,
}

impl<'a> Matcher<'a> {
    pub fn new(definitions: &'a Definitions, comm_ids: &'a mut CommIds, source: usize, rank: i64) -> Self {
        let (queue, requests, overtaken, ordinals, uncertain) = Default::default();
        Self {
            definitions,
            comm_ids,
            source,
            rank,
            queue,
            released: 0,
            requests,
            overtaken,
            ordinals,
            uncertain,
        }
    }

    /// A communicator's id, and the world rank of one of its ranks.
    fn resolve(
        &mut self,
        id: u32,
        rank: u32,
        collector: &mut Collector,
    ) -> Result<Option<(i64, Option<i64>)>> {
        let Some(comm) = self.definitions.comms.get(&id) else { return Ok(None) };
        let members = if comm.members.is_empty() { std::slice::from_ref(&self.rank) } else { &comm.members };
        let key = (id, comm.members.is_empty().then_some(self.rank));
        if let Entry::Vacant(entry) = self.comm_ids.0.entry(key) {
            let row = Comm {
                world: Some(0),
                name: Some(comm.name.clone()).filter(|name| !name.is_empty()),
                size: members.len() as i64,
                members: Some(ranges(members)),
                remote_members: comm.remote.as_deref().map(ranges),
                key: None,
            };
            entry.insert(collector.writer.add(&row)?);
        }
        let peers = comm.remote.as_deref().filter(|_| members.contains(&self.rank)).unwrap_or(members);
        let peer = if comm.is_global {
            i32::try_from(rank).ok().map(i64::from)
        } else {
            peers.get(rank as usize).copied()
        };
        Ok(Some((self.comm_ids.0[&key], peer)))
    }

    /// Takes the events of a call that is about to be added, and fills in what they tell of it.
    pub fn call(
        &mut self,
        call: &mut MpiCall,
        events: impl Iterator<Item = Event>,
        collector: &mut Collector,
    ) -> Result<()> {
        let (posted_by, start_ns) = (collector.next_mpi_call, call.start_ns);
        let completed = call.duration_ns.map(|duration_ns| (posted_by, start_ns.saturating_add(duration_ns)));
        let size = |bytes: u64| i64::try_from(bytes).unwrap_or(0);
        for event in events {
            let mut post = Post { posted_by, start_ns, completed, ..Post::default() };
            match event {
                Event::Send(Message { peer, comm, tag, bytes }, request)
                | Event::Receive(Message { peer, comm, tag, bytes }, request) => {
                    let (is_send, tag) = (matches!(event, Event::Send(..)), i64::from(tag as i32));
                    post.bytes = size(bytes);
                    let total = if is_send { &mut call.bytes_sent } else { &mut call.bytes_received };
                    *total = total.saturating_add(post.bytes);
                    if let Some((comm, Some(peer))) = self.resolve(comm, peer, collector)? {
                        post.channel =
                            Some(if is_send { Channel::To } else { Channel::From }(comm, peer, tag));
                        if call.peer.is_none() && (is_send || request.is_none()) {
                            (call.comm, call.peer, call.tag) = (Some(comm), Some(peer), Some(tag));
                        }
                    }
                    match request {
                        Some(request) if is_send => self.open(request, post),
                        _ => self.complete(request, post, collector)?,
                    }
                }
                Event::Collective(operation, request) => {
                    call.bytes_sent = call.bytes_sent.saturating_add(size(operation.sent));
                    call.bytes_received = call.bytes_received.saturating_add(size(operation.received));
                    if let Some((comm, root)) = self.resolve(operation.comm, operation.root, collector)? {
                        let is_intra = self.definitions.comms[&operation.comm].remote.is_none();
                        (post.channel, post.synchronises) =
                            (Some(Channel::All(comm)), operation.synchronises() && is_intra);
                        if request.is_none() {
                            (call.comm, call.root) = (Some(comm), root);
                        }
                    }
                    self.complete(request, post, collector)?;
                }
                Event::Request(request) => self.open(request, post),
                Event::SendComplete(request) | Event::Cancelled(request) => {
                    let number =
                        self.requests.remove(&request).and_then(|number| number.checked_sub(self.released));
                    if let Some(open) = number.and_then(|at| self.queue.get_mut(at)) {
                        (open.completed, open.is_cancelled) =
                            (completed, matches!(event, Event::Cancelled(_)));
                    }
                }
                _ => {}
            }
        }
        self.release(MAX_WAITING, collector)
    }

    fn open(&mut self, request: u64, post: Post) {
        self.requests.insert(request, self.released + self.queue.len());
        self.queue.push_back(Post { completed: None, ..post });
    }

    fn complete(&mut self, request: Option<u64>, post: Post, collector: &mut Collector) -> Result<()> {
        let Some(number) = request.and_then(|request| self.requests.remove(&request)) else {
            self.queue.push_back(post);
            return Ok(());
        };
        if let Some(open) = number.checked_sub(self.released).and_then(|at| self.queue.get_mut(at)) {
            *open = Post { posted_by: open.posted_by, start_ns: open.start_ns, ..post };
        } else if let Some(open) = self.overtaken.remove(&number) {
            self.uncertain.extend(post.channel);
            self.add(Post { posted_by: open.posted_by, start_ns: open.start_ns, ..post }, collector)?;
        }
        Ok(())
    }

    /// Adds the posts whose turn has come, and those that would leave more than `most` waiting.
    pub fn release(&mut self, most: usize, collector: &mut Collector) -> Result<()> {
        loop {
            let is_full = self.queue.len() > most;
            let Some(post) = self.queue.pop_front_if(|post| post.completed.is_some() || is_full) else {
                return Ok(());
            };
            if post.channel.is_none() && post.completed.is_none() {
                self.overtaken.insert(self.released, post);
            } else {
                self.add(post, collector)?;
            }
            self.released += 1;
        }
    }

    fn add(&mut self, post: Post, collector: &mut Collector) -> Result<()> {
        let Some(channel) = post.channel.filter(|_| !post.is_cancelled) else { return Ok(()) };
        let next = self.ordinals.entry(channel).or_default();
        let ordinal = Some(std::mem::replace(next, *next + 1)).filter(|_| !self.uncertain.contains(&channel));
        let Post { posted_by, start_ns, bytes, .. } = post;
        let (completed_after, end_ns) =
            post.completed.map(|(call, end_ns)| (call - posted_by, end_ns)).unzip();
        let source = &mut collector.sources[self.source];
        match channel {
            Channel::All(comm) => {
                if post.synchronises && ordinal.is_some() {
                    source.collective_anchors.add((comm, ordinal), Some(start_ns), end_ns);
                }
                collector.add(
                    self.source,
                    CollectivePart { process: 0, posted_by, completed_after, comm, ordinal },
                )
            }
            Channel::To(comm, peer, tag) | Channel::From(comm, peer, tag) => {
                let is_send = matches!(channel, Channel::To(..));
                if ordinal.is_some() && is_send {
                    source.message_anchors.add((comm, self.rank, peer, tag, ordinal), Some(start_ns), None);
                } else if ordinal.is_some() {
                    source.message_anchors.add((comm, peer, self.rank, tag, ordinal), None, end_ns);
                }
                let end = MessageEnd {
                    process: 0,
                    is_send,
                    posted_by,
                    completed_after,
                    comm,
                    peer,
                    tag,
                    bytes,
                    ordinal,
                };
                collector.add(self.source, end)
            }
        }
    }
}
