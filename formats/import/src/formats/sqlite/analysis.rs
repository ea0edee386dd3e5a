//! The analysis database of rocprof-compute. It holds dispatches and finished metrics, but no counters.

use std::path::Path;

use anyhow::Result;
use schemas::rows::GpuOp;

use super::Database;
use crate::collect::{ClockKind, Collector, Fields, Note};
use crate::formats::csv::Machine;

pub fn read(database: &Database, path: &Path, collector: &mut Collector) -> Result<()> {
    let workloads =
        database.table("compute_workload", "workload_id sys_info_extdata roofline_bench_extdata")?;
    database.each(&format!("SELECT * FROM {workloads}"), |workload| {
        let source = collector.source("rocprof-compute", path);
        let sql = format!(
            "SELECT dispatch_uuid, start_timestamp, end_timestamp, dispatch_id, gpu_id, kernel_name
            FROM {} JOIN {} USING (kernel_uuid) WHERE workload_id = {}",
            database.table(
                "compute_dispatch",
                "kernel_uuid dispatch_uuid start_timestamp! end_timestamp! dispatch_id gpu_id"
            )?,
            database.table("compute_kernel", "kernel_uuid workload_id kernel_name!")?,
            workload.integer(0).unwrap_or(0),
        );
        database.each(&sql, |row| {
            let ((start_ns, duration_ns), kernel) =
                (row.interval("compute_dispatch", collector)?, collector.kernel_name(row.bytes(5))?);
            let (dispatch, gpu) = (row.integer(3), row.integer(4));
            collector.kernel(
                source,
                kernel,
                GpuOp { gpu, start_ns, duration_ns, dispatch, ..GpuOp::default() },
            )
        })?;
        let source = &mut collector.sources[source];
        Machine { system: Fields::parse(workload.bytes(1)), roofline: Fields::parse(workload.bytes(2)) }
            .describe(source);
        source.clock = ClockKind::Replayed;
        Ok(())
    })?;
    database.each(
        &format!("SELECT count(*) FROM {}", database.table("compute_kernel_metric_value", "value")?),
        |row| {
            let subject = "metric values with no counters (import the workload's folder for metrics)";
            collector.note(Note::SkippedRecords, subject, row.integer(0).unwrap_or(0) as u64);
            Ok(())
        },
    )
}
