//! How many bytes a call sent and received: the data in the caller's buffers, not that on the wire.
//!
//! MPI ignores some arguments at some ranks, where they may hold anything. Those are never read.

use super::comms::Comm;
use super::frame::Arguments;
use super::library::Library;
use super::table::{Action, Arg};

/// The arguments that describe one of a call's two buffers.
#[derive(Clone, Copy)]
pub struct Side([Arg; 5]);

pub const SEND: Side = Side([Arg::sendbuf, Arg::sendcount, Arg::sendcounts, Arg::sendtype, Arg::sendtypes]);
pub const RECEIVE: Side =
    Side([Arg::recvbuf, Arg::recvcount, Arg::recvcounts, Arg::recvtype, Arg::recvtypes]);

#[derive(Clone, Copy)]
pub struct Buffers<'a> {
    pub library: &'a Library,
    pub arguments: Arguments,
}

impl Buffers<'_> {
    /// A buffer with one count and one type. The atomic operations have a type and no count.
    #[inline(always)]
    pub fn single(self, Side([_, elements, _, datatype, _]): Side) -> u64 {
        let Some(datatype) = self.arguments.word(datatype) else { return 0 };
        let wide = |word| if self.arguments.function.is_large { word as i64 } else { (word as i32).into() };
        self.times(self.arguments.word(elements).map_or(1, wide), self.library.handle(datatype))
    }

    #[inline(always)]
    pub fn times(self, count: i64, datatype: usize) -> u64 {
        if count <= 0 { 0 } else { self.library.type_size(datatype).saturating_mul(count as u64) }
    }

    /// The sum of some of a buffer's blocks.
    fn blocks(self, side: Side, indices: impl Iterator<Item = usize>) -> u64 {
        let Side([_, _, counts, datatype, datatypes]) = side;
        let Some(counts) = self.arguments.pointer(counts) else {
            return if self.arguments.has(counts) {
                0
            } else {
                self.single(side).saturating_mul(indices.count() as u64)
            };
        };
        let count =
            |at| if self.arguments.function.is_large { counts.long(at) } else { counts.int(at).into() };
        match self.arguments.pointer(datatypes) {
            Some(types) => {
                let sizes = indices.map(|at| self.times(count(at), self.library.handle_at(types, at)));
                sizes.fold(0, u64::saturating_add)
            }
            None => {
                let datatype = self.library.handle(self.arguments.word(datatype).unwrap_or(0));
                self.times(indices.map(count).fold(0, i64::saturating_add), datatype)
            }
        }
    }

    fn is_in_place(self, Side([buffer, ..]): Side) -> bool {
        self.arguments.word(buffer) == Some(self.library.constants.in_place)
    }

    /// Bytes sent and received. `MPI_IN_PLACE` changes neither.
    pub fn collective(self, comm: &mut Comm) -> (u64, u64) {
        let Buffers { library, arguments } = self;
        let (own, peers) = (comm.rank..comm.rank + 1, 0..comm.remote_size().unwrap_or(comm.size()));
        // In the root's group of an intercommunicator, the root has no block and the rest no part.
        let root = arguments.int(Arg::root).unwrap_or(0);
        let is_inter = comm.remote_size().is_some();
        let is_root = if is_inter { root == library.constants.root } else { root as usize == comm.rank };
        let has_block = root >= 0;
        let when = |condition: bool, bytes: &dyn Fn() -> u64| if condition { bytes() } else { 0 };
        let own_block = |side, other| {
            if self.is_in_place(side) { self.blocks(other, own.clone()) } else { self.single(side) }
        };
        let all = |side| self.blocks(side, peers.clone());
        match arguments.function.action {
            Action::Broadcast => {
                (when(is_root, &|| self.single(SEND)), when(has_block && !is_root, &|| self.single(RECEIVE)))
            }
            Action::Reduce => {
                (when(has_block, &|| self.single(SEND)), when(is_root, &|| self.single(RECEIVE)))
            }

            Action::ReduceScatter => {
                (self.blocks(RECEIVE, 0..comm.size()), self.blocks(RECEIVE, own.clone()))
            }
            Action::Gather => {
                (when(has_block, &|| own_block(SEND, RECEIVE)), when(is_root, &|| all(RECEIVE)))
            }
            Action::Scatter => (when(is_root, &|| all(SEND)), when(has_block, &|| own_block(RECEIVE, SEND))),
            Action::AllGather => (own_block(SEND, RECEIVE), all(RECEIVE)),
            Action::AllToAll => (all(if self.is_in_place(SEND) { RECEIVE } else { SEND }), all(RECEIVE)),
            action @ (Action::NeighbourGather | Action::NeighbourToAll) => {
                let handle = library.handle(arguments.word(Arg::comm).unwrap_or(0));
                let neighbours =
                    comm.neighbours.get_or_insert_with(|| library.neighbours(handle).unwrap_or_default());
                let blocks =
                    |side, present: &[bool]| self.blocks(side, (0..present.len()).filter(|&at| present[at]));
                let sent = match action {
                    Action::NeighbourGather => {
                        when(neighbours.destinations.contains(&true), &|| self.single(SEND))
                    }
                    _ => blocks(SEND, &neighbours.destinations),
                };
                (sent, blocks(RECEIVE, &neighbours.sources))
            }
            _ => (0, 0),
        }
    }
}
