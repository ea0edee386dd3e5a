//! A run in memory, at 24 bytes a call.
//!
//! A *node* is an MPI call or a collective kernel. A *lane* holds, in order, the nodes of one
//! thread or the collective kernels of one process. Matching links each node to the one that it
//! depended on most: its *partner*. If the partner began later, the node waited for it.
//!
//! Lanes are in order of world, rank and thread, so that nothing depends on the order of arrival.

mod calls;
mod gpu;
mod kinds;
mod processes;
mod threads;

pub(crate) use calls::{CallIds, Usage};
pub(crate) use gpu::{Device, GpuEnd, GpuPart, Op, OpClass};
pub(crate) use kinds::{Activity, Class, Kind, Kinds, Tally};
pub(crate) use processes::Process;

use crate::CallSite;
use crate::spans::{Cover, Span};
use anyhow::Result;
use schemas::{Store, rows};
use std::ops::Range;

const NO_PARTNER: u32 = u32::MAX;
/// Marks a length that is an index into [`Trace::long_ns`].
const LONG: u32 = 1 << 31;
const STATE_BITS: u32 = 3;

/// Why a node depends on its partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    LateReceiver,
    LateSender,
    Barrier,
    AllToAll,
    LateBroadcast,
    EarlyReduce,
    OtherCollective,
    Finalize,
}

/// The kind of wait of a host that waits for its own GPU.
pub(crate) const GPU_WAIT: &str = "gpu_wait";

impl State {
    pub const ALL: [Self; 8] = [
        Self::LateReceiver,
        Self::LateSender,
        Self::Barrier,
        Self::AllToAll,
        Self::LateBroadcast,
        Self::EarlyReduce,
        Self::OtherCollective,
        Self::Finalize,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::LateReceiver => "late_receiver",
            Self::LateSender => "late_sender",
            Self::Barrier => "wait_at_barrier",
            Self::AllToAll => "wait_at_nxn",
            Self::LateBroadcast => "late_broadcast",
            Self::EarlyReduce => "early_reduce",
            Self::OtherCollective => "wait_at_collective",
            Self::Finalize => "wait_at_finalize",
        }
    }
}

#[derive(Clone, Copy)]
struct Node {
    start_ns: i64,
    duration: u32,
    wait: u32,
    kind_and_state: u32,
    partner: u32,
}

pub(crate) struct Lane {
    pub process: usize,
    /// `None` for collective kernels.
    pub tid: Option<i64>,
    pub nodes: Range<u32>,
    /// A thread that does nothing but sit in MPI, beside one that works. Its waiting costs nothing.
    pub is_listener: bool,
}

#[derive(Default)]
pub(crate) struct Trace {
    nodes: Vec<Node>,
    /// Lengths that do not fit in a node.
    long_ns: Vec<i64>,
    pub lanes: Vec<Lane>,
    pub processes: Vec<Process>,
    pub kinds: Kinds,
    pub ids: CallIds,
    pub usage: Vec<Usage>,
    pub gpu_parts: Vec<GpuPart>,
    pub gpu_ends: Vec<GpuEnd>,
    pub names: Vec<String>,
    pub sites: Vec<rows::CallSite>,
    pub comms: Vec<rows::Comm>,
}

impl Trace {
    /// Loads the whole run. `cover` limits only what is counted in `usage`.
    pub fn load(store: &Store, cover: &Cover) -> Result<Self> {
        let (names, sites, comms) = (store.names()?, store.table()?, store.table()?);
        let mut trace = Self { names, sites, comms, processes: processes::load(store)?, ..Self::default() };
        calls::load(store, cover, &mut trace)?;
        threads::choose_main(&mut trace);
        gpu::load(store, &mut trace)?;
        processes::find_windows(store, &mut trace)?;
        Ok(trace)
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    fn pack(&mut self, ns: i64) -> u32 {
        if ns < i64::from(LONG) {
            return ns as u32;
        }
        self.long_ns.push(ns);
        LONG | (self.long_ns.len() as u32 - 1)
    }

    #[inline]
    fn unpack(&self, length: u32) -> i64 {
        if length < LONG { length.into() } else { self.long_ns[(length - LONG) as usize] }
    }

    fn new_node(&mut self, span: Span, kind: u32) -> Node {
        let duration = self.pack(span.1 - span.0);
        Node { start_ns: span.0, duration, wait: 0, kind_and_state: kind << STATE_BITS, partner: NO_PARTNER }
    }

    #[inline]
    pub fn start_ns(&self, node: u32) -> i64 {
        self.nodes[node as usize].start_ns
    }

    #[inline]
    pub fn end_ns(&self, node: u32) -> i64 {
        self.start_ns(node) + self.unpack(self.nodes[node as usize].duration)
    }

    #[inline]
    pub fn wait_ns(&self, node: u32) -> i64 {
        self.unpack(self.nodes[node as usize].wait)
    }

    /// When its waiting ended.
    #[inline]
    pub fn released_ns(&self, node: u32) -> i64 {
        self.start_ns(node) + self.wait_ns(node)
    }

    #[inline]
    pub fn kind(&self, node: u32) -> &Kind {
        &self.kinds.kinds[(self.nodes[node as usize].kind_and_state >> STATE_BITS) as usize]
    }

    #[inline]
    pub fn partner(&self, node: u32) -> Option<u32> {
        Some(self.nodes[node as usize].partner).filter(|&partner| partner != NO_PARTNER)
    }

    /// The partner, if the node had to wait for it.
    #[inline]
    pub fn waited_for(&self, node: u32) -> Option<u32> {
        let node = &self.nodes[node as usize];
        (node.wait != 0).then_some(node.partner)
    }

    #[inline]
    pub fn state(&self, node: u32) -> State {
        State::ALL[(self.nodes[node as usize].kind_and_state % (1 << STATE_BITS)) as usize]
    }

    /// The communicator of a matched, blocking collective that nobody leaves before all have come.
    #[inline]
    pub fn synchronises(&self, node: u32) -> Option<u32> {
        self.partner(node).filter(|_| matches!(self.state(node), State::Barrier | State::AllToAll))?;
        let kind = self.kind(node);
        kind.comm.filter(|_| matches!(kind.class, Class::Barrier | Class::AllToAll))
    }

    #[inline]
    pub fn lane_of(&self, node: u32) -> usize {
        self.lanes.partition_point(|lane| lane.nodes.end <= node)
    }

    pub fn process_of(&self, lane: usize) -> &Process {
        &self.processes[self.lanes[lane].process]
    }

    /// The first node of a lane that begins at or after a time.
    pub fn first_from(&self, lane: usize, time_ns: i64) -> u32 {
        let Range { start, end } = self.lanes[lane].nodes;
        start
            + self.nodes[start as usize..end as usize].partition_point(|node| node.start_ns < time_ns) as u32
    }

    /// The first of the fruitless polls with which a lane ends, else the lane's end.
    pub fn polling_from(&self, lane: usize) -> u32 {
        let nodes = &self.lanes[lane].nodes;
        let is_fruitless = |&node: &u32| self.kind(node).class == Class::Poll && self.partner(node).is_none();
        nodes.clone().rev().take_while(is_fruitless).last().unwrap_or(nodes.end)
    }

    /// The stretch that ends at a node.
    #[inline]
    pub fn before(&self, lane: usize, node: u32) -> Span {
        let is_first = node == self.lanes[lane].nodes.start;
        let from_ns = if is_first { self.process_of(lane).origin_ns } else { self.end_ns(node - 1) };
        (from_ns.min(self.start_ns(node)), self.start_ns(node))
    }

    /// Makes `partner` the node's partner, unless it has one that began later.
    #[inline]
    pub fn depend(&mut self, node: u32, partner: u32, state: State) {
        let key = |partner, state| (self.start_ns(partner), partner, state);
        if self.partner(node).is_some_and(|known| key(known, self.state(node)) >= key(partner, state)) {
            return;
        }
        let wait = self.pack((self.start_ns(partner).min(self.end_ns(node)) - self.start_ns(node)).max(0));
        let node = &mut self.nodes[node as usize];
        (node.partner, node.wait) = (partner, wait);
        node.kind_and_state = node.kind_and_state >> STATE_BITS << STATE_BITS | state as u32;
    }

    /// Moves each host's calls and GPU operations in time, and forgets all partners.
    pub fn shift_hosts(&mut self, shifts_ns: &[i64]) {
        for lane in &self.lanes {
            let shift_ns = shifts_ns[self.processes[lane.process].clock];
            for node in &mut self.nodes[lane.nodes.start as usize..lane.nodes.end as usize] {
                (node.start_ns, node.partner, node.wait) = (node.start_ns + shift_ns, NO_PARTNER, 0);
            }
        }
        self.processes.iter_mut().for_each(|process| process.shift(shifts_ns[process.clock]));
    }

    pub fn name(&self, name: u32) -> &str {
        self.names.get(name as usize).map_or("?", String::as_str)
    }

    pub fn call_site(&self, name: u32, site: Option<u32>) -> CallSite {
        let site = site.and_then(|site| self.sites.get(site as usize)).cloned().unwrap_or_default();
        let line = site.line.map(|line| line as i32);
        CallSite { name: self.name(name).into(), function: site.function, file: site.file, line }
    }

    pub fn place(&self, place: u32) -> CallSite {
        let place = self.kinds.places.values[place as usize];
        self.call_site(place.name, place.site)
    }
}
