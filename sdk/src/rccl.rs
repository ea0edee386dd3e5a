//! Where the arguments of RCCL's calls lie in a callback's payload. The SDK cannot iterate over them.

/// The arguments follow the payload's size.
pub const ARGUMENTS_OFFSET: usize = 8;
pub const UNIQUE_ID_BYTES: usize = 128;

/// Offsets among the arguments of a call that moves data.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Of a count, or with `has_counts` of a pointer to one for each rank.
    pub count: usize,
    pub has_counts: bool,
    pub datatype: usize,
    /// Of the root or the peer.
    pub peer: Option<usize>,
    pub comm: usize,
    pub role: Role,
}

/// The calls of one role on a communicator, with one peer if they have one, pair up in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Collective,
    Send,
    Receive,
}

/// What a call means to us. The first argument of the last four is a communicator, or where to put one.
#[derive(Clone, Copy, Debug)]
pub enum Call {
    Other,
    Transfer(Transfer),
    GroupStart,
    GroupEnd,
    InitRank { nranks: usize, unique_id: usize, rank: usize },
    InitAll { ndev: usize },
    Split { color: usize, newcomm: usize },
    Destroy,
}

impl Call {
    pub fn named(name: &str) -> Call {
        let usual = Transfer {
            count: 16,
            has_counts: false,
            datatype: 24,
            peer: None,
            comm: 32,
            role: Role::Collective,
        };
        let message = Transfer { count: 8, datatype: 16, peer: Some(20), comm: 24, ..usual };
        Call::Transfer(match name {
            "ncclAllGather" | "ncclAllReduce" | "ncclAllToAll" | "ncclReduceScatter" => usual,
            "ncclBroadcast" | "ncclGather" | "ncclScatter" => Transfer { peer: Some(28), ..usual },
            "ncclReduce" => Transfer { peer: Some(32), comm: 40, ..usual },
            "ncclAllToAllv" => Transfer { count: 8, has_counts: true, datatype: 48, comm: 56, ..usual },
            "ncclSend" => Transfer { role: Role::Send, ..message },
            "ncclRecv" => Transfer { role: Role::Receive, ..message },
            "ncclGroupStart" => return Call::GroupStart,
            "ncclGroupEnd" => return Call::GroupEnd,
            "ncclCommInitRank" | "ncclCommInitRankConfig" => {
                return Call::InitRank { nranks: 8, unique_id: 12, rank: 140 };
            }
            "ncclCommInitAll" => return Call::InitAll { ndev: 8 },
            "ncclCommSplit" => return Call::Split { color: 8, newcomm: 16 },
            "ncclCommDestroy" | "ncclCommAbort" => return Call::Destroy,
            _ => return Call::Other,
        })
    }
}

/// The size of an `ncclDataType_t`.
pub fn datatype_bytes(datatype: u32) -> Option<u64> {
    [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1].get(datatype as usize).copied()
}
