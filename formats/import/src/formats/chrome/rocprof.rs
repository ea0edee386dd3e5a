//! The JSON trace of the first rocprof. Each of its "processes" is a track, which an event names first.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use schemas::rows::{ApiCall, GpuOp};

use super::Event;
use crate::collect::Collector;
use crate::text::input;
use crate::text::json::Json;

/// `table` is the source of the same run's CSV file, whose kernels are the better described.
pub fn read(path: &Path, table: Option<usize>, collector: &mut Collector) -> Result<()> {
    let source = table.unwrap_or_else(|| collector.source("rocprof", path));
    let has_kernels = collector.sources[source].lifetime().0.is_some();
    let (mut event, mut tracks) = (Event::default(), HashMap::new());
    let mut read_event = |json: &mut Json| {
        let (mut begin_ns, mut end_ns, mut gpu, mut queue, mut pid, mut track) = Default::default();
        event.read(json, |json, key| match key {
            b"BeginNs" => json.time_ns(0).map(|found| begin_ns = found),
            b"EndNs" => json.time_ns(0).map(|found| end_ns = found),
            b"dev-id" | b"gpu-id" => json.integer().map(|found| gpu = found),
            b"queue-id" => json.integer().map(|found| queue = found),
            b"pid" => json.integer().map(|found| pid = found),
            b"name" => json.owned_text().map(|found| track = found),
            _ => json.skip(),
        })?;
        if event.phase == b'M' && event.name == b"process_name" {
            tracks.insert(event.pid, track);
        }
        if event.phase != b'X' {
            return Ok(());
        }
        let (start_ns, end_ns) = begin_ns.zip(end_ns).map_or_else(|| event.interval(json), Ok)?;
        let duration_ns = collector.duration_ns(start_ns, end_ns);
        collector.sources[source].pid = collector.sources[source].pid.or(pid);
        let op = GpuOp { gpu, queue, start_ns, duration_ns, ..GpuOp::default() };
        let name = String::from_utf8_lossy(&event.name);
        let api = match tracks.get(&event.pid).map_or("", String::as_str) {
            "CPU HIP API" => Some(collector.name("hip")?),
            "CPU HSA API" => Some(collector.name("hsa")?),
            track if name.starts_with("FillBuffer") && !track.starts_with("Markers") => {
                return collector.transfer(source, "fill", &name, op);
            }
            "COPY" => return collector.transfer(source, "copy", &name, op),
            track if track.starts_with("GPU") => {
                let kernel = collector.kernel_name(&event.name)?;
                return if has_kernels { Ok(()) } else { collector.kernel(source, kernel, op) };
            }
            _ => None,
        };
        let (tid, name) = (event.tid.unwrap_or(0), collector.name(&event.name)?);
        collector.call(
            source,
            api,
            ApiCall { tid, name, start_ns, duration_ns: Some(duration_ns), ..ApiCall::default() },
        )
    };
    let mut json = Json::new(input::text(path)?);
    json.field(b"traceEvents", |json| json.array(&mut read_event))?;
    json.finish()
}
