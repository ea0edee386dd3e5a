//! The tables of `sql/run.sql`, whose views describe the columns.

table! {
    /// A string that events refer to by its id.
    Name in "names" {
        text: String,
    }
}

table! {
    /// The run. There is one.
    Run in "run" {
        id: String,
        /// RFC 3339, in UTC.
        started_utc: Option<String>,
        command: Option<String>,
        job: Option<String>,
        source: String,
    }
}

table! {
    /// One task of the launch.
    Rank in "ranks" {
        rank: i64,
        host: Option<String>,
        start_ns: Option<i64>,
        end_ns: Option<i64>,
        exit_code: Option<i64>,
        exit_signal: Option<i64>,
        complete: bool,
    }
}

table! {
    /// An `MPI_COMM_WORLD` of a recorded run. Its id is the `world` of its processes.
    #[derive(Eq, Hash)]
    World in "worlds" {
        /// What its members all call it.
        key: i64,
    }
}

table! {
    /// One process. Its id is the `process` of its events.
    Process in "processes" {
        world: Option<i64>,
        rank: i64,
        host: Option<String>,
        pid: Option<i64>,
        command: Option<String>,
        start_ns: Option<i64>,
        end_ns: Option<i64>,
    }
}

table! {
    /// One host's clock. Without `error_ns`, its times cannot be compared with other hosts'.
    Clock in "clocks" {
        host: Option<String>,
        offset_ns: Option<i64>,
        drift_ppm: Option<f64>,
        error_ns: Option<i64>,
    }
}

table! {
    /// A loss or a doubt. See [`Writer::diagnose`](crate::Writer::diagnose).
    Diagnostic in "diagnostics" {
        severity: String,
        code: String,
        rank: Option<i64>,
        count: Option<i64>,
        message: String,
    }
}

table! {
    /// A stretch in which a process's events were dropped, lost or not recorded.
    Gap in "gaps" {
        process: i64,
        /// `None` if every thread is affected.
        tid: Option<i64>,
        start_ns: i64,
        /// `None` if it lasts to the end.
        end_ns: Option<i64>,
        events: Option<i64>,
    }
}

table! {
    /// A named range; a mark has no length.
    Region in "regions" {
        process: i64,
        tid: i64,
        name: i64,
        start_ns: i64,
        duration_ns: Option<i64>,
    }
}
