//! The tables of `sql/analysis.sql`. They refer to calls instead of repeating their times, which
//! keeps a store small.

table! {
    /// A matched message.
    Message in "messages" {
        send_call: i64,
        /// The id of the call that completed the send, minus `send_call`.
        send_completed_after: Option<i64>,
        /// The call that completed the receive.
        receive_call: i64,
        /// `receive_call` minus the id of the call that posted the receive.
        receive_posted_before: i64,
        comm: i64,
        tag: i64,
        bytes: i64,
    }
}

table! {
    /// A collective that was found on all its members.
    Collective in "collectives" {
        comm: i64,
        ordinal: i64,
        name: i64,
        on_gpu: bool,
        ranks: i64,
        root: Option<i64>,
        late_process: Option<i64>,
        start_ns: Option<i64>,
        /// From the first arrival to the last.
        skew_ns: Option<i64>,
        duration_ns: Option<i64>,
    }
}

table! {
    /// The waiting at the start of an MPI call.
    Wait in "waits" {
        call: i64,
        kind: i64,
        wait_ns: i64,
        late_call: i64,
    }
}

table! {
    /// A runtime call that waited for its GPU, or a collective kernel that waited for another rank's.
    GpuWait in "gpu_waits" {
        process: i64,
        kind: i64,
        start_ns: i64,
        wait_ns: i64,
        api_call: Option<i64>,
        gpu_op: Option<i64>,
        late_process: i64,
        late_gpu_op: i64,
    }
}

table! {
    /// A row of the view `gpu_time`.
    GpuTime in "gpu_time" {
        rank: i64,
        compute_ns: i64,
        comm_ns: i64,
        exposed_comm_ns: i64,
        exposed_copy_ns: i64,
        idle_ns: i64,
    }
}

table! {
    /// A piece of the critical path. The last in time is added first.
    PathPiece in "critical_path" {
        process: i64,
        start_ns: i64,
        duration_ns: i64,
        gpu_op: Option<i64>,
    }
}

table! {
    /// A row of the view `clock_corrections`.
    ClockCorrection in "clock_corrections" {
        host: Option<String>,
        shift_ns: i64,
    }
}

table! {
    /// The analysis of the whole run, kept so that a report need not repeat it.
    SavedAnalysis in "analyses" {
        /// A build whose analysis has another revision works it out afresh.
        revision: i64,
        json: String,
    }
}
