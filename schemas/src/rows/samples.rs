//! The tables of `sql/samples.sql`.

table! {
    /// A node of the call tree that all ranks share. A caller is added before what it calls.
    #[derive(Eq, Hash)]
    Frame in "frames" {
        caller: Option<i64>,
        call_site: i64,
    }
}

table! {
    /// One CPU sample.
    Sample in "samples" {
        process: i64,
        tid: i64,
        time_ns: i64,
        weight_ns: i64,
        /// The innermost [`Frame`].
        frame: i64,
    }
}

table! {
    /// A quantity that is read again and again, of a process or of a GPU.
    #[derive(Eq, Hash)]
    Series in "series" {
        host: Option<String>,
        rank: Option<i64>,
        process: Option<i64>,
        gpu: Option<i64>,
        name: String,
        unit: String,
    }
}

table! {
    /// One value of a [`Series`].
    Reading in "readings" {
        series: i64,
        time_ns: i64,
        value: f64,
    }
}

table! {
    /// A GPU that a process could use, or had queues on.
    ProcessGpu in "process_gpus" {
        process: i64,
        gpu: i64,
        device: Option<i64>,
        has_queues: bool,
    }
}
