//! The table of `sql/blocks.sql`.

table! {
    /// One thread's or queue's events among [`CHUNK_ROWS`] consecutive rows of an event table.
    Block in "blocks" {
        /// The table's place in [`EVENT_TABLES`].
        source: i64,
        /// The rows' ids divided by [`CHUNK_ROWS`].
        chunk: i64,
        process: i64,
        lane: i64,
        start_ns: i64,
        /// `None` if one of the events never ended.
        end_ns: Option<i64>,
        busy_ns: i64,
    }
}

pub const CHUNK_ROWS: i64 = 128;

/// A table whose rows have a `process`, `name`, `start_ns` and `duration_ns`.
pub struct EventTable {
    /// Also the name of its view.
    pub name: &'static str,
    /// SQL for a row's thread, or its GPU and queue.
    pub lane: &'static str,
    /// SQL for a row's end.
    pub end_ns: &'static str,
}

const END: &str = "start_ns + duration_ns";

/// The order is part of the format.
pub const EVENT_TABLES: [EventTable; 4] = [
    EventTable { name: "regions", lane: "tid", end_ns: END },
    EventTable { name: "mpi_calls", lane: "tid", end_ns: "start_ns + duration_ns + between_ns" },
    EventTable { name: "api_calls", lane: "tid", end_ns: END },
    EventTable {
        name: "gpu_ops",
        lane: "coalesce(gpu, 0) * 4294967296 + (coalesce(queue, 0) & 4294967295)",
        end_ns: END,
    },
];

/// Fills the table, once all events are written.
pub(crate) fn indexing_script() -> String {
    let insert = |(source, EventTable { name, lane, end_ns }): (usize, &EventTable)| {
        format!(
            "INSERT INTO raw.blocks
             SELECT {source}, rowid // {CHUNK_ROWS}, process, {lane}, min(start_ns),
                 CASE WHEN count(duration_ns) = count(*) THEN max({end_ns}) END,
                 least(coalesce(sum(duration_ns), 0), 9e18::BIGINT)
             FROM raw.{name} GROUP BY 2, 3, 4 ORDER BY 2, 3, 4;"
        )
    };
    EVENT_TABLES.iter().enumerate().map(insert).collect()
}
