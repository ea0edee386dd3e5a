//! What `functions.txt` says of each function.

use ring::mpi::Role;

/// What a function does, as far as recording it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Init,
    Finalize,
    Abort,
    /// With no MPI behind it, it answers as a world of one that was never initialised.
    AnswerZero,
    AnswerOne,
    /// Nothing to match, but perhaps a peer and bytes.
    Timed,
    /// The same, and collective over a window or a file.
    Together,

    Send,
    Receive,
    Exchange,
    Probe,
    ReceiveMatched,
    Partitioned,

    Start,
    Complete,
    /// The one poll that has no flag.
    TestSome,
    Cancel,
    FreeRequest,

    Barrier,
    Broadcast,
    Reduce,
    AllReduce,
    ReduceScatter,
    Gather,
    Scatter,
    AllGather,
    AllToAll,
    NeighbourGather,
    NeighbourToAll,

    /// Makes a communicator with its parent's members.
    Duplicate,
    /// Makes communicators by a collective over the parent.
    Derive,
    /// Makes a communicator among members who share no parent that all call on.
    Assemble,
    /// Makes a communicator that may reach another world.
    Connect,
    /// Makes a window or a file.
    Open,
    Rename,
    Free,
}

/// What an argument means. These are the table's own words.
#[derive(Clone, Copy)]
#[allow(non_camel_case_types)]
pub enum Arg {
    comm,
    win,
    file,
    peer,
    root,
    tag,
    /// The receiving half of an exchange.
    source,
    recvtag,
    sendbuf,
    sendcount,
    sendcounts,
    sendtype,
    sendtypes,
    recvbuf,
    recvcount,
    recvcounts,
    recvtype,
    recvtypes,
    op,
    /// Where a new request goes.
    request,
    /// Existing requests: `count` of them, else one.
    requests,
    count,
    index,
    outcount,
    indices,
    flag,
    status,
    statuses,
    message,
    /// Where a new handle goes.
    new,
    newwin,
    newfile,
    /// Where a handle to free is.
    oldcomm,
    oldwin,
    oldfile,
    /// The number, or the `text`, that tells concurrent creations apart.
    label,
    text,
}

const ARGS: usize = Arg::text as usize + 1;
const ABSENT: u8 = u8::MAX;

pub struct Function {
    /// The key of its name, and its place among the totals.
    pub key: u32,
    pub name: &'static str,
    pub action: Action,
    pub role: Role,
    pub arity: u8,
    pub is_persistent: bool,
    /// Whether its counts have 64 bits.
    pub is_large: bool,
    /// Whether it may return having found nothing.
    pub is_poll: bool,
    positions: [u8; ARGS],
}

impl Function {
    pub const fn new(
        key: u32,
        name: &'static str,
        action: Action,
        arity: u8,
        is_persistent: bool,
        is_large: bool,
        mut roles: &[(Arg, u8)],
    ) -> Function {
        use Action::*;
        assert!(key < ring::core::FUNCTIONS);
        let mut positions = [ABSENT; ARGS];
        while let [(role, position), rest @ ..] = roles {
            positions[*role as usize] = *position;
            roles = rest;
        }
        let role = match action {
            Send | Receive if is_persistent => Role::Plain,
            Send | Exchange => Role::Send,
            Receive | ReceiveMatched => Role::Receive,
            Barrier | Broadcast | Reduce | AllReduce | ReduceScatter | Gather | Scatter | AllGather
            | AllToAll | NeighbourGather | NeighbourToAll | Duplicate | Derive | Open => Role::Collective,
            _ => Role::Plain,
        };
        let is_poll = positions[Arg::flag as usize] != ABSENT || matches!(action, TestSome);
        Function { key, name, action, role, arity, is_persistent, is_large, is_poll, positions }
    }

    #[inline(always)]
    pub fn position(&self, argument: Arg) -> Option<usize> {
        let position = self.positions[argument as usize];
        (position != ABSENT).then_some(position.into())
    }
}
