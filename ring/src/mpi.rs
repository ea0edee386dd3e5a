//! MPI calls and communicators. A record's `name` is the key of the function's name.
//!
//! A call is one [`CALL`] record. What it did to requests, and the second half of an exchange, come
//! just before it as [`STARTED`] and [`COMPLETED`] records, which are instants at the call's start.

use crate::Record;
use crate::described::described;
use crate::record::FAMILY_MPI;

/// A call, and the [`Operation`] that its own arguments describe.
pub const CALL: u16 = FAMILY_MPI | 0x01;
/// Back-to-back polls that found nothing. The first three fields are those of an [`Operation`];
/// then come [`POLL_COUNT`] and [`POLL_INSIDE`].
pub const POLLS: u16 = FAMILY_MPI | 0x02;
/// An [`Operation`] that the next call began; if it has no request, that call finished it too.
pub const STARTED: u16 = FAMILY_MPI | 0x03;
/// An [`Operation`] that the next call completed. A receive has its true source, tag and size.
pub const COMPLETED: u16 = FAMILY_MPI | 0x04;
/// The ordinal, at last, of a receive that completed with the flag [`DEFERRED`].
pub const RESOLVED: u16 = FAMILY_MPI | 0x05;
/// A [`CALL`] that has begun and will not return.
pub const LAST_CALL: u16 = FAMILY_MPI | 0x06;

/// A [`Communicator`], keyed by its number in the process.
pub const BLOB_COMMUNICATOR: u16 = FAMILY_MPI | 0x80;

/// The field of [`POLLS`] that counts them.
pub const POLL_COUNT: usize = 3;
/// The field of [`POLLS`] with the time inside MPI.
pub const POLL_INSIDE: usize = 4;

/// A flag: the request was cancelled, so there was no message.
pub const CANCELLED: u16 = 0x10;
/// A flag: the receive is over, but its ordinal depends on an earlier wildcard that is not.
pub const DEFERRED: u16 = 0x20;
/// A flag: the request was freed, so its completion will not be seen.
pub const FREED: u16 = 0x40;
/// A flag: it is a collective on a persistent request, a window or a file. Its `site` is the ordinal of
/// the call that made that handle, and its own ordinal counts the handle's collectives.
pub const REPEATED: u16 = 0x80;

/// Stands for no peer, root or tag, and for a wildcard.
pub const NONE: i32 = -1;
/// Stands for an ordinal that is not certain.
pub const NO_ORDINAL: u32 = u32::MAX;

/// What an operation means for matching.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Nothing to match, though it may have a peer and bytes.
    #[default]
    Plain = 0,
    Send = 1,
    Receive = 2,
    Collective = 3,
}

/// What a call did, or a part of that.
///
/// Fields that are read together lie apart: one wide load of two fresh stores stalls the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Operation {
    pub bytes_sent: u64,
    /// The return address of the call.
    pub site: u64,
    pub bytes_received: u64,
    /// Ties its start to its completion; 0 if one call did both.
    pub request: u32,
    /// The key of a [`Communicator`], or 0.
    pub comm: u32,
    /// Collectives have none.
    pub tag: i32,
    /// Its place among the messages with the same envelope, or the communicator's collectives.
    pub ordinal: u32,
    /// The peer or root, as a rank of that communicator (of its remote group, if it has one).
    pub peer: i32,
    pub flags: u16,
    pub role: Role,
}

impl Operation {
    pub const EMPTY: Operation = Operation {
        role: Role::Plain,
        flags: 0,
        site: 0,
        comm: 0,
        peer: NONE,
        tag: NONE,
        request: 0,
        ordinal: NO_ORDINAL,
        bytes_sent: 0,
        bytes_received: 0,
    };

    /// A message has bytes one way only and a collective has no tag, which leaves room for an ordinal.
    #[inline(always)]
    pub fn to_record(&self, kind: u16, name: u32, start: u64, end: u64) -> Record {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let (label, sent, received) = match self.role {
            Role::Plain => (self.tag as u32, self.bytes_sent, self.bytes_received),
            Role::Send => (self.tag as u32, self.bytes_sent, self.ordinal.into()),
            Role::Receive => (self.tag as u32, self.ordinal.into(), self.bytes_received),
            Role::Collective => (self.ordinal, self.bytes_sent, self.bytes_received),
        };
        let fields =
            [self.site, pair(self.comm, self.peer as u32), pair(label, self.request), sent, received];
        Record { kind, flags: self.flags | self.role as u16, name, start, end, fields }
    }

    #[inline]
    pub fn from_record(record: &Record) -> Operation {
        let [site, address, label, sent, received] = record.fields;
        let (role, tag, ordinal, bytes_sent, bytes_received) = match record.flags & 0xf {
            _ if record.kind == POLLS => (Role::Plain, label as i32, NO_ORDINAL, 0, 0),
            1 => (Role::Send, label as i32, received as u32, sent, 0),
            2 => (Role::Receive, label as i32, sent as u32, 0, received),
            3 => (Role::Collective, NONE, label as u32, sent, received),
            _ => (Role::Plain, label as i32, NO_ORDINAL, sent, received),
        };
        let (comm, peer, request) = (address as u32, (address >> 32) as i32, (label >> 32) as u32);
        let flags = record.flags & !0xf;
        Operation { role, flags, site, comm, peer, tag, request, ordinal, bytes_sent, bytes_received }
    }
}

described! {
    /// A communicator as one of its members sees it.
    Communicator {
        /// The same in all its members.
        id: u64,
        name: String,
        members: Members,
        remote_members: Members,
    }
}

/// The world ranks of a group in its own order, with [`NONE`] for a process of another world.
/// Kept and written as arithmetic runs (`first:count:step,...`): most groups are one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Members(Vec<Run>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    first: i32,
    step: i32,
    /// The group ranks that it covers.
    from: u32,
    to: u32,
}

impl Run {
    fn at(&self, rank: u32) -> i32 {
        self.first.wrapping_add(self.step.wrapping_mul((rank - self.from) as i32))
    }
}

impl Members {
    /// More than any machine has.
    const MOST: u32 = 1 << 26;

    pub fn size(&self) -> u32 {
        self.0.last().map_or(0, |run| run.to)
    }

    #[inline]
    pub fn world_rank(&self, rank: i32) -> Option<u32> {
        let rank = u32::try_from(rank).ok()?;
        self.0.get(self.0.partition_point(|run| run.to <= rank))?.at(rank).try_into().ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = i32> {
        self.0.iter().flat_map(|run| (run.from..run.to).map(|rank| run.at(rank)))
    }

    pub fn hash(&self) -> u64 {
        crate::core::hash(self.0.iter().flat_map(|run| [run.first as u64, run.step as u64, run.to.into()]))
    }
}

impl FromIterator<i32> for Members {
    fn from_iter<T: IntoIterator<Item = i32>>(ranks: T) -> Members {
        let mut runs: Vec<Run> = Vec::new();
        for (from, rank) in (0..).zip(ranks) {
            match runs.last_mut() {
                Some(run) if run.to - run.from == 1 => (run.step, run.to) = (rank - run.first, from + 1),
                Some(run) if run.at(from) == rank => run.to += 1,
                _ => runs.push(Run { first: rank, step: 1, from, to: from + 1 }),
            }
        }
        Members(runs)
    }
}

impl std::fmt::Display for Members {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.iter().try_for_each(|run| write!(f, "{}:{}:{},", run.first, run.to - run.from, run.step))
    }
}

impl std::str::FromStr for Members {
    type Err = ();

    fn from_str(text: &str) -> Result<Members, ()> {
        let mut to = 0u32;
        let runs = text.split_terminator(',').map(|run| {
            let mut numbers = run.split(':').map(|number| number.parse::<i32>().ok());
            let (first, count, step) = (numbers.next()??, numbers.next()??, numbers.next()??);
            let from = to;
            to = to.checked_add(count.try_into().ok()?).filter(|&to| to <= Members::MOST)?;
            Some(Run { first, step, from, to })
        });
        runs.collect::<Option<_>>().map(Members).ok_or(())
    }
}

impl Communicator {
    /// The world rank of a peer or root.
    #[inline]
    pub fn world_peer(&self, peer: i32) -> Option<u32> {
        self.remote_members.as_ref().or(self.members.as_ref())?.world_rank(peer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_survive_their_text() {
        let ranks = [0, 2, 4, 6, 5, 4, NONE, NONE, 9];
        let members: Members = Members::from_iter(ranks).to_string().parse().unwrap();
        assert_eq!(Vec::from_iter(members.iter()), ranks);
        assert_eq!([3, 6, 8, 9].map(|rank| members.world_rank(rank)), [Some(6), None, Some(9), None]);
        assert_eq!(Members::from_iter((0..9000).step_by(3)).to_string(), "0:3000:3,");
        assert!("0:2000000000:1,".parse::<Members>().is_err());
    }

    #[test]
    fn every_role_keeps_what_it_has() {
        let common = Operation { site: 1 << 46, comm: 3, peer: 7, request: 9, ..Operation::EMPTY };
        for operation in [
            Operation { bytes_sent: 1 << 40, bytes_received: 5, tag: 2, ..common },
            Operation { role: Role::Send, bytes_sent: 8, tag: 2, ordinal: 4, ..common },
            Operation { role: Role::Receive, bytes_received: 8, flags: DEFERRED, ..common },
            Operation { role: Role::Collective, bytes_sent: 1, bytes_received: 2, ordinal: 6, ..common },
        ] {
            assert_eq!(Operation::from_record(&operation.to_record(CALL, 1, 2, 3)), operation);
        }
    }
}
