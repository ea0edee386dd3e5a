//! Regions, dispatches, copies and readings.

use anyhow::Result;
use rusqlite::params;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::definitions::{Agent, Definitions, Owner};
use crate::sqlite::Database;
use crate::timeline::{Kind, Span, Timeline};

/// Of a GPU operation: its counters, and with a name of -1 the thread that launched it.
const LINKS: &str = "
    SELECT 3 AS kind, op AS id, name, value, NULL AS tid FROM measurements
    UNION ALL SELECT 3, o.id, -1, 0, min(a.tid) FROM ops o JOIN apis a USING (process, correlation) GROUP BY o.id";

type Link = (i64, f64, Option<i64>);

const ADD_VALUE: &str = "INSERT INTO rocpd_pmc_event (event_id, pmc_id, value) VALUES (?, ?, ?)";

pub struct Events<'a, 'c> {
    database: &'a Database<'c>,
    timeline: &'a Timeline<'a>,
    definitions: Definitions<'a, 'c>,
    /// Added to each process's correlations: Optiq joins launch and kernel on that number alone.
    offsets: FxHashMap<i64, i64>,
}

/// The categories are rocprofv3's, and rocprof-sys's for MPI.
fn category(span: &Span, ours: &str) -> String {
    match (span.kind, ours) {
        (Kind::Region, _) => "MARKER_CORE_RANGE_API".into(),
        (Kind::MpiCall, _) => "MPI".into(),
        (Kind::GpuOp, "kernel") => "KERNEL_DISPATCH".into(),
        (Kind::GpuOp, kind) => format!("MEMORY_{}", kind.to_uppercase()),
        (Kind::ApiCall, "hip") => "HIP_RUNTIME_API_EXT".into(),
        (Kind::ApiCall, "hsa") => "HSA_CORE_API".into(),
        (Kind::ApiCall, api) => format!("{}_API", api.to_uppercase()),
    }
}

/// Whether a copy of this name comes from the host, and whether it goes there.
fn host_ends(name: &str) -> [bool; 2] {
    let name = name.to_lowercase().replace(['_', ' ', '-'], "");
    [["hostto", "htod", "htoh", "write"], ["tohost", "dtoh", "htoh", "read"]]
        .map(|words| words.iter().any(|word| name.contains(word)))
}

impl<'a, 'c> Events<'a, 'c> {
    pub fn write(database: &'a Database<'c>, timeline: &'a Timeline<'a>) -> Result<()> {
        let (mut offsets, mut next) = (FxHashMap::default(), 1i64);
        let sql = "SELECT process, min(correlation), max(correlation)
            FROM (SELECT process, correlation FROM apis UNION ALL SELECT process, correlation FROM ops)
            WHERE correlation IS NOT NULL GROUP BY ALL ORDER BY ALL";
        timeline.source.each(sql, |(process, least, most): (i64, i64, i64)| {
            let offset = next.max(least).wrapping_sub(least);
            offsets.insert(process, offset);
            next = most.wrapping_add(offset).wrapping_add(1);
            Ok(())
        })?;
        let mut events =
            Self { database, timeline, definitions: Definitions::new(database, timeline)?, offsets };
        timeline.each_span(LINKS, |span, links| events.add(&span, &links))?;
        events.add_readings()
    }

    fn time(&self, time_ns: i64) -> i64 {
        self.timeline.unsigned(time_ns) as i64
    }

    fn event(&mut self, category: &str, stack_id: i64, extdata: Map<String, Value>) -> Result<i64> {
        let sql = "INSERT INTO rocpd_event (category_id, stack_id, extdata) VALUES (?, ?, ?)";
        let extdata = Value::Object(extdata).to_string();
        self.database.insert(sql, params![self.definitions.string(category)?, stack_id, extdata])
    }

    fn extdata(&self, span: &Span) -> Result<Map<String, Value>> {
        let source = self.timeline.source;
        let mut extdata = Map::new();
        if span.kind == Kind::Region {
            extdata.insert("message".into(), source.name(span.name).into());
        } else if span.kind == Kind::MpiCall {
            extdata.extend(span.details().map(|(name, value)| (name.into(), value.into())));
        }
        if let Some(site) = source.call_site(span.call_site) {
            let place = [
                ("function", site.function.clone().into()),
                ("file", site.file.clone().into()),
                ("line", site.line.into()),
            ];
            let known = place.into_iter().filter(|(_, value): &(_, Value)| !value.is_null());
            extdata.extend(known.map(|(name, value)| (name.into(), value)));
        }
        if span.end_ns.is_none() {
            extdata.insert("unfinished".into(), true.into());
        }
        if let Some(text) = span.collectives() {
            extdata.insert("gpu_collectives".into(), serde_json::from_str(&text)?);
        }
        Ok(extdata)
    }

    fn add(&mut self, span: &Span, links: &[Link]) -> Result<()> {
        let source = self.timeline.source;
        let stack_id = span.correlation.map_or(0, |number| number.wrapping_add(self.offsets[&span.process]));
        let event = self.event(&category(span, span.category(source)), stack_id, self.extdata(span)?)?;
        // A region must have an end.
        let last_seen_ns = source.processes[&span.process].end_ns.unwrap_or(self.timeline.end_ns);
        let end_ns = span.end_ns.unwrap_or(last_seen_ns.max(span.start_ns));
        let (start, end) = (self.time(span.start_ns), self.time(end_ns));

        let (database, definitions) = (self.database, &mut self.definitions);
        let Owner { nid, pid } = definitions.owner(span.process);
        let name = source.name(span.name);
        if span.kind != Kind::GpuOp {
            let (tid, name) = (definitions.thread(span.process, span.tid)?, definitions.string(name)?);
            let sql = "INSERT INTO rocpd_region (nid, pid, tid, start, end, name_id, event_id) VALUES (?, ?, ?, ?, ?, ?, ?)";
            return database.insert(sql, [nid, pid, tid, start, end, name, event]).map(drop);
        }

        let tid = definitions.thread(span.process, links.iter().find_map(|&(.., tid)| tid))?;
        let (queue, no_region) = (definitions.queue(span)?, definitions.string("")?);
        let gpu = definitions.agent(span.process, Agent::Gpu(span.gpu))?;
        if span.category(source) != "kernel" {
            let [from, to] = host_ends(name)
                .map(|is_host| if is_host { definitions.agent(span.process, Agent::Cpu) } else { Ok(gpu) });
            let (name, size) = (definitions.string(name)?, span.detail("bytes").unwrap_or(0));
            let sql = "INSERT INTO rocpd_memory_copy (nid, pid, tid, start, end, name_id, src_agent_id, dst_agent_id,
                size, queue_id, stream_id, region_name_id, event_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
            let row = [nid, pid, tid, start, end, name, from?, to?, size, queue, queue, no_region, event];
            return database.insert(sql, row).map(drop);
        }

        let shape = source.shape(span.shape).cloned().unwrap_or_default();
        let (symbol, dispatch) =
            (definitions.symbol(span, &shape)?, span.detail("dispatch").unwrap_or(span.id));
        let known = [nid, pid, tid, gpu, symbol, dispatch, queue, queue, start, end, no_region, event];
        let sizes = [
            shape.workgroup_x,
            shape.workgroup_y,
            shape.workgroup_z,
            shape.grid_x,
            shape.grid_y,
            shape.grid_z,
        ];
        let row = known.into_iter().chain(sizes.map(|size| size.unwrap_or(0))).map(Some);
        database.insert(
            "INSERT INTO rocpd_kernel_dispatch (nid, pid, tid, agent_id, kernel_id, dispatch_id, queue_id, stream_id,
                start, end, region_name_id, event_id, workgroup_size_x, workgroup_size_y, workgroup_size_z,
                grid_size_x, grid_size_y, grid_size_z, private_segment_size, group_segment_size)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            rusqlite::params_from_iter(row.chain([shape.scratch_bytes, shape.lds_bytes])),
        )?;
        for &(name, value, _) in links.iter().filter(|(name, ..)| *name >= 0) {
            database.insert(ADD_VALUE, params![event, definitions.counter(span, name)?, value])?;
        }
        Ok(())
    }

    /// As rocprof-sys stores what it samples.
    fn add_readings(&mut self) -> Result<()> {
        let (database, mut quantity, mut track) = (self.database, 0, 0);
        self.timeline.each_reading(|curve, time_ns, value| {
            if let Some(curve) = curve {
                let definitions = &mut self.definitions;
                quantity =
                    definitions.quantity(&curve, curve.gpu.map_or(Agent::Cpu, |_| Agent::Gpu(curve.gpu)))?;
                let Owner { nid, pid } = definitions.owner(curve.process);
                let (tid, name) =
                    (definitions.thread(curve.process, None)?, definitions.string(&curve.label())?);
                let sql = "INSERT INTO rocpd_track (nid, pid, tid, name_id) VALUES (?, ?, ?, ?)";
                track = database.insert(sql, [nid, pid, tid, name])?;
            }
            let event = self.event("TELEMETRY", 0, Map::new())?;
            let sql = "INSERT INTO rocpd_sample (track_id, timestamp, event_id) VALUES (?, ?, ?)";
            database.insert(sql, [track, self.time(time_ns), event])?;
            database.insert(ADD_VALUE, params![event, quantity, value]).map(drop)
        })
    }
}
