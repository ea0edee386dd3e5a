//! Communicators, with ids that their members agree on without a word.

use ring::core::hash;
use ring::mpi::{BLOB_COMMUNICATOR, Communicator, Members, NO_ORDINAL, NONE};
use rustc_hash::FxHashMap;

use super::library::{Library, Neighbours};
use super::order::{Counters, Receives};
use crate::runtime;

/// Later ones are defined only once events are wanted, so totals stay small whatever a program does.
const ALWAYS_DEFINED: u32 = 1024;

pub struct Comm {
    definition: Communicator,
    is_defined: bool,
    /// Whether every member is sure to have the same id for it, and so the same ordinals.
    pub is_certain: bool,
    pub rank: usize,
    collectives: u64,
    pub sends: Counters,
    pub receives: Receives,
    pub neighbours: Option<Neighbours>,
}

impl Comm {
    pub fn size(&self) -> usize {
        self.definition.members.as_ref().map_or(0, Members::size) as usize
    }

    pub fn remote_size(&self) -> Option<usize> {
        self.definition.remote_members.as_ref().map(|members| members.size() as usize)
    }

    #[inline(always)]
    pub fn next_collective(&mut self) -> u32 {
        self.collectives += 1;
        u32::try_from(self.collectives - 1).ok().filter(|_| self.is_certain).unwrap_or(NO_ORDINAL)
    }

    #[cold]
    fn define(&mut self, key: u32) {
        self.is_defined = key < ALWAYS_DEFINED || runtime::is_recording();
        if self.is_defined {
            runtime::blob(BLOB_COMMUNICATOR, key.into(), &self.definition.encode());
        }
    }
}

/// How a communicator came to be, as far as all its members can know.
pub enum Origin {
    /// From the latest collective on this parent. With `is_copy`, it may not be asked anything yet.
    Parent {
        key: u32,
        is_copy: bool,
    },
    /// From a call that all its members, and only they, made with this label.
    Label(u64),
    Unknown,
}

#[derive(Default)]
pub struct Comms {
    by_key: FxHashMap<u32, Comm>,
    by_handle: FxHashMap<usize, u32>,
    /// The latest handle looked up, and its key.
    latest: (usize, u32),
    count: u32,
    /// How many were made with each label and set of members.
    assembled: FxHashMap<u64, u64>,
    /// Freed, though requests may still be pending on them.
    freed: Vec<u32>,
}

impl Comms {
    /// 0 if it is not known. MPI is not asked, since the handle may be invalid.
    #[inline(always)]
    pub fn key(&mut self, handle: usize) -> u32 {
        if self.latest.0 != handle {
            self.latest = (handle, self.by_handle.get(&handle).copied().unwrap_or(0));
        }
        self.latest.1
    }

    #[inline(always)]
    pub fn get(&mut self, key: u32) -> Option<&mut Comm> {
        let comm = self.by_key.get_mut(&key)?;
        if !comm.is_defined {
            comm.define(key);
        }
        Some(comm)
    }

    /// Takes in one that we did not see being made, once MPI has accepted its handle.
    #[cold]
    pub fn adopt(&mut self, library: &Library, handle: usize) -> Option<u32> {
        let constants = &library.constants;
        let (name, members) = match handle {
            _ if handle == constants.world => ("MPI_COMM_WORLD", 0..library.size(handle)?),
            _ if handle == constants.myself => {
                ("MPI_COMM_SELF", library.rank(constants.world).map(|r| r..r + 1)?)
            }
            _ => return self.create(library, handle, Origin::Unknown),
        };
        let members = Members::from_iter(members.map(|rank| rank as i32));
        let id = Some(hash([name.len() as u64, members.hash()]));
        let definition =
            Communicator { id, name: Some(name.into()), members: Some(members), remote_members: None };
        Some(self.insert(handle, definition, library.rank(handle)? as usize, true))
    }

    /// The id hashes the parent's, the creation's ordinal there, and the members. Members stand for the
    /// colour, which `MPI_Comm_split_type` and `MPI_Cart_sub` do not show.
    pub fn create(&mut self, library: &Library, handle: usize, origin: Origin) -> Option<u32> {
        if handle == library.constants.comm_null {
            return None;
        }
        let (members, remote_members, rank) = match origin {
            Origin::Parent { key, is_copy: true } => {
                let Comm { definition, rank, .. } = self.by_key.get(&key)?;
                (definition.members.clone()?, definition.remote_members.clone(), *rank)
            }
            _ => library
                .groups(handle)
                .zip(library.rank(handle))
                .map(|((a, b), rank)| (a, b, rank as usize))?,
        };
        // The two sides of an intercommunicator see its groups the other way round.
        let colour = members.hash().wrapping_add(remote_members.as_ref().map_or(0, Members::hash));
        let (id, is_certain) = match origin {
            Origin::Parent { key, .. } => {
                let parent = self.by_key.get(&key)?;
                (hash([parent.definition.id?, parent.collectives, colour]), parent.is_certain)
            }
            Origin::Label(label) => {
                let count = self.assembled.entry(hash([label, colour])).or_default();
                *count += 1;
                let is_local = [Some(&members), remote_members.as_ref()]
                    .iter()
                    .flatten()
                    .all(|group| group.iter().all(|rank| rank != NONE));
                (hash([label, *count, colour]), is_local)
            }
            Origin::Unknown => (colour, false),
        };
        let definition = Communicator { id: Some(id), name: None, members: Some(members), remote_members };
        Some(self.insert(handle, definition, rank, is_certain))
    }

    pub fn rename(&mut self, key: u32, name: String) {
        if let Some(comm) = self.by_key.get_mut(&key) {
            comm.definition.name = Some(name);
            comm.define(key);
        }
    }

    /// Forgets the handle, which MPI may give out again at once.
    pub fn free(&mut self, handle: usize, key: u32) {
        if self.by_handle.get(&handle) == Some(&key) {
            self.by_handle.remove(&handle);
            self.freed.push(key);
            self.latest = (0, 0);
        }
    }

    pub fn freed_count(&self) -> usize {
        self.freed.len()
    }

    /// Drops what is kept for freed communicators that are not `in_use`.
    pub fn sweep(&mut self, in_use: impl Fn(u32) -> bool) {
        for key in self.freed.extract_if(.., |key| !in_use(*key)) {
            self.by_key.remove(&key);
        }
    }

    fn insert(&mut self, handle: usize, definition: Communicator, rank: usize, is_certain: bool) -> u32 {
        self.count = self.count.wrapping_add(1).max(1);
        let (sends, receives) = Default::default();
        let mut comm = Comm {
            definition,
            is_defined: false,
            is_certain,
            rank,
            collectives: 0,
            sends,
            receives,
            neighbours: None,
        };
        comm.define(self.count);
        self.by_key.insert(self.count, comm);
        self.freed.extend(self.by_handle.insert(handle, self.count));
        self.latest = (0, 0);
        self.count
    }
}
