//! The tables of `sql/mpi.sql`. Peers and roots are world ranks.

table! {
    /// A place in the code, shared by all ranks.
    #[derive(Eq, Hash)]
    CallSite in "call_sites" {
        function: Option<String>,
        file: Option<String>,
        line: Option<i64>,
        module: Option<String>,
        address: Option<i64>,
    }
}

table! {
    /// A communicator of MPI or RCCL, stored once for all its members.
    Comm in "comms" {
        world: Option<i64>,
        name: Option<String>,
        size: i64,
        /// World ranks in the communicator's order, as ranges: `0-3,8`.
        members: Option<String>,
        remote_members: Option<String>,
        /// What its members all call it, by which the parts of a parallel merge know it for the same.
        key: Option<i64>,
    }
}

table! {
    /// One call. A thread's calls are added in the order in which it made them.
    MpiCall in "mpi_calls" {
        process: i64,
        tid: i64,
        name: i64,
        start_ns: i64,
        /// `None` if it never returned.
        duration_ns: Option<i64>,
        /// The time outside MPI between merged polls.
        between_ns: i64,
        calls: i64,
        bytes_sent: i64,
        bytes_received: i64,
        peer: Option<i64>,
        tag: Option<i64>,
        root: Option<i64>,
        comm: Option<i64>,
        call_site: Option<i64>,
    }
}

table! {
    /// One process's totals for one function, including calls that were not kept.
    MpiTotal in "mpi_totals" {
        process: i64,
        name: i64,
        calls: i64,
        duration_ns: i64,
        bytes_sent: i64,
        bytes_received: i64,
    }
}

table! {
    /// From the return of `MPI_Init` to the call of `MPI_Finalize`, known even if those were not kept.
    MpiWindow in "mpi_windows" {
        process: i64,
        start_ns: Option<i64>,
        end_ns: Option<i64>,
    }
}

table! {
    /// One end of a point-to-point message. A send and a receive are the same message if their
    /// communicator, source, destination, tag and ordinal agree.
    MessageEnd in "message_ends" {
        process: i64,
        is_send: bool,
        /// The id of the call that began it.
        posted_by: i64,
        /// The id of the call that completed it, minus `posted_by`: 0 for a blocking call, and
        /// `None` if none was seen. A difference takes less room than an id.
        completed_after: Option<i64>,
        comm: i64,
        /// For a receive, the true source.
        peer: i64,
        tag: i64,
        bytes: i64,
        /// Its place, from 0, among the messages of that communicator, source, destination and tag.
        /// `None` if that is uncertain.
        ordinal: Option<i64>,
    }
}

table! {
    /// One member's part in a collective. The function and root are those of the call.
    CollectivePart in "collective_parts" {
        process: i64,
        posted_by: i64,
        /// As for [`MessageEnd`].
        completed_after: Option<i64>,
        comm: i64,
        /// Its place, from 0, among the communicator's collectives, or else an
        /// [`ordinal_on_handle`](CollectivePart::ordinal_on_handle). `None` if that is uncertain.
        ordinal: Option<i64>,
    }
}

impl CollectivePart {
    /// The ordinal of the `nth` collective, from 0, on the persistent request, window or file that `maker` made.
    pub fn ordinal_on_handle(maker: u32, nth: i64) -> i64 {
        (i64::from(maker) + 1) << 32 | nth
    }

    /// The ordinal of the call that made its handle, if it has one.
    pub fn maker(ordinal: i64) -> Option<i64> {
        (ordinal >> 32 != 0).then(|| (ordinal >> 32) - 1)
    }
}
