//! The part of a run to export.

use metrics::{Options, Ranges, within};

/// The default is all of it. An event that overlaps the time is kept whole.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub ranks: Ranges,
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
}

impl Selection {
    /// The same part, for the analysis of kernels.
    pub fn kernels(&self) -> Options {
        Options { ranks: self.ranks.clone(), from_ns: self.from_ns, to_ns: self.to_ns, ..Options::default() }
    }

    pub(crate) fn has_time(&self) -> bool {
        self.from_ns.or(self.to_ns).is_some()
    }

    /// The SQL condition on a column of ranks.
    pub(crate) fn has_rank(&self, column: &str) -> String {
        within(column, &self.ranks)
    }

    /// The SQL condition on an event's times, of which an unknown one excludes nothing.
    pub(crate) fn overlaps(&self, start: &str, end: &str) -> String {
        let from = self.from_ns.map_or("true".into(), |ns| format!("coalesce({end} >= {ns}, true)"));
        let to = self.to_ns.map_or("true".into(), |ns| format!("coalesce({start} <= {ns}, true)"));
        format!("{from} AND {to}")
    }

    /// A `WITH` clause of the selected events. `measurements` has the counters of each kernel in `ops`.
    pub(crate) fn events(&self) -> String {
        let mut sql =
            format!("WITH chosen AS (SELECT rowid AS id FROM raw.processes WHERE {})", self.has_rank("rank"));
        for (name, table, end) in [
            ("ranges", "regions", "start_ns + duration_ns"),
            ("apis", "api_calls", "start_ns + duration_ns"),
            ("calls", "mpi_calls", "start_ns + duration_ns + between_ns"),
            ("ops", "gpu_ops", "start_ns + duration_ns"),
        ] {
            sql += &format!(
                ", {name} AS NOT MATERIALIZED (SELECT rowid AS id, *, {end} AS end_ns FROM raw.{table}
                    WHERE process IN (FROM chosen) AND {})",
                self.overlaps("start_ns", end)
            );
        }
        sql + ", measurements AS (
            SELECT coalesce(own.id, first.id) AS op, c.name, arg_min(c.value, c.pass) AS value
            FROM raw.counters c
            JOIN (SELECT process, dispatch, name, min(id) AS id FROM ops GROUP BY ALL) first
                ON first.process = c.process AND first.dispatch = c.dispatch AND first.name = c.kernel
            LEFT JOIN (SELECT process, dispatch, name, pass, min(id) AS id FROM ops GROUP BY ALL) own
                ON own.process = c.process AND own.dispatch = c.dispatch AND own.name = c.kernel AND own.pass = c.pass
            GROUP BY ALL)"
    }
}
