//! The database of rocmProfileData's tracer, the forerunner of rocpd. It holds one rank.

use std::path::Path;

use anyhow::Result;
use schemas::rows::{ApiCall, GpuOp};

use super::Database;
use crate::collect::Collector;

pub fn read(database: &Database, path: &Path, collector: &mut Collector) -> Result<()> {
    let (source, strings) = (collector.source("rpd", path), database.table("rocpd_string", "id string")?);
    let sql = format!(
        "SELECT a.id, start, \"end\", pid, tid, n.string, m.string FROM {} a
        LEFT JOIN {strings} n ON n.id = apiName_id LEFT JOIN {} m ON m.id = args_id",
        database.table("rocpd_api", "id start! end! pid tid apiName_id args_id")?,
        if database.has("rocpd_ustring", "id") {
            database.table("rocpd_ustring", "id string")?
        } else {
            strings.clone()
        },
    );
    database.each(&sql, |row| {
        let (start_ns, duration_ns) = row.interval("rocpd_api", collector)?;
        collector.sources[source].pid = collector.sources[source].pid.or(row.integer(3));
        let is_marker = row.bytes(5) == b"UserMarker";
        let api = (!is_marker).then(|| collector.name("hip")).transpose()?;
        let (tid, name) =
            (row.integer(4).unwrap_or(0), collector.name(row.bytes(if is_marker { 6 } else { 5 }))?);
        let (duration_ns, correlation) = (Some(duration_ns), row.integer(0));
        collector.call(
            source,
            api,
            ApiCall { tid, name, start_ns, duration_ns, correlation, ..ApiCall::default() },
        )
    })?;
    let sql = format!(
        "SELECT o.id, start, \"end\", gpuId, queueId, api_id, n.string, t.string FROM {} o
        LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM {} GROUP BY op_id) ON op_id = o.id
        LEFT JOIN {strings} n ON n.id = description_id LEFT JOIN {strings} t ON t.id = opType_id",
        database.table("rocpd_op", "id start! end! gpuId queueId description_id opType_id")?,
        database.table("rocpd_api_ops", "id api_id op_id")?,
    );
    database.each(&sql, |row| {
        let (start_ns, duration_ns) = row.interval("rocpd_op", collector)?;
        let (gpu, queue, correlation) = (row.integer(3), row.integer(4), row.integer(5));
        let op = GpuOp { gpu, queue, start_ns, duration_ns, correlation, ..GpuOp::default() };
        match row.text(7).unwrap_or_default() {
            kind if kind.starts_with("Copy") => collector.transfer(source, "copy", &kind, op),
            kind if kind.starts_with("Fill") => collector.transfer(source, "fill", &kind, op),
            _ => {
                let kernel = collector.kernel_name(row.bytes(if row.bytes(6).is_empty() { 7 } else { 6 }))?;
                collector.kernel(source, kernel, op)
            }
        }
    })
}
