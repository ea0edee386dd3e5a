//! OTF2's records, as far as we use them. Names and units are the ids of texts.

pub enum Definition {
    Clock { ticks_per_second: u64, first_tick: u64, epoch_ns: u64 },
    Text(u32, String),
    Node { id: u32, name: u32, parent: u32 },
    NodeDomain { node: u32, domain: u8 },
    NodeProperty { node: u32, name: u32, text: Option<u32> },
    LocationGroup { id: u32, name: u32, kind: u8, node: u32, creator: u32 },
    Location { id: u64, name: u32, kind: u8, events: u64, group: u32 },
    Region { id: u32, name: u32, role: u8, paradigm: u8, file: u32, line: u32 },
    Group { id: u32, kind: u8, paradigm: u8, flags: u32, members: Vec<u64> },
    Comm { id: u32, name: u32, group: u32, remote: Option<u32> },
    Attribute { id: u32, name: u32, description: u32 },
    MetricMember { id: u32, name: u32, unit: u32, scale: f64 },
    MetricClass { id: u32, members: Vec<u32> },
    MetricInstance { id: u32, class: u32 },
}

/// The peer is a rank of the communicator.
pub struct Message {
    pub peer: u32,
    pub comm: u32,
    pub tag: u32,
    pub bytes: u64,
}

pub struct Operation {
    pub kind: u8,
    pub comm: u32,
    pub root: u32,
    pub sent: u64,
    pub received: u64,
}

impl Operation {
    /// Whether every member needs something of every other: a barrier, or an `All` function with data.
    pub fn synchronises(&self) -> bool {
        const BARRIER: u8 = 0;
        const ALLGATHER: u8 = 6;
        const ALLTOALL: u8 = 8;
        const ALLREDUCE: u8 = 11;
        self.kind == BARRIER || [ALLGATHER, ALLTOALL, ALLREDUCE].contains(&self.kind) && self.received > 0
    }
}

/// The numbers are requests, which a blocking call has none of.
pub enum Event {
    /// A region, with the id and the bits of each attribute.
    Enter(u32, Vec<(u32, u64)>),
    Leave(u32),
    Send(Message, Option<u64>),
    SendComplete(u64),
    /// Of a receive or a collective, which is described only when it completes.
    Request(u64),
    Receive(Message, Option<u64>),
    Collective(Operation, Option<u64>),
    Cancelled(u64),
    Metric(u32, Vec<f64>),
    Measuring(bool),
    /// The program and its arguments.
    Begin(Vec<u32>),
    End(i64),
    Nothing,
}
