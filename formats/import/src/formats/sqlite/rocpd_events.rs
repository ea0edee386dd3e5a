//! The events of a rocpd database. Every query begins with the row's id, start, end and process.

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use schemas::rows::{ApiCall, Counter, GpuOp, LaunchShape, MpiCall, Reading, Region};

use super::rocpd::Tables;
use crate::collect::{Collector, Fields, exported, names};
use crate::text::json::Json;

/// A dispatch meets its launch through `stack_id`; `correlation_id` is the application's own.
fn correlation(stack_id: Option<i64>) -> Option<i64> {
    stack_id.filter(|&id| id != 0)
}

/// Reads the RCCL operations that our export puts in an event's `extdata`.
fn collectives(
    extdata: &[u8],
    source: usize,
    correlation: Option<i64>,
    collector: &mut Collector,
) -> Result<()> {
    // Other tools' `extdata` need not even be JSON.
    if !extdata.starts_with(b"{") || memchr::memmem::find(extdata, b"\"gpu_collectives\":[").is_none() {
        return Ok(());
    }
    Json::of_bytes(extdata)
        .field(exported::KEY.as_bytes(), |json| collector.exported(source, json, correlation))
}

impl Tables<'_> {
    pub fn events(&self, collector: &mut Collector) -> Result<()> {
        self.regions(collector)?;
        self.kernels(collector)?;
        self.counters(collector)?;
        self.copies(collector)?;
        self.allocations(collector)?;
        self.samples(collector)
    }

    /// Joins `r` to its event `e` and that event's category `c`.
    fn with_event(&self) -> Result<String> {
        let events = self.table("event", "id category_id stack_id extdata")?;
        let strings = match self.is_schema_4() {
            true => format!("(SELECT id, name AS string FROM {})", self.table("info_category", "id name")?),
            false => self.strings()?,
        };
        Ok(format!("LEFT JOIN {events} e ON e.id = r.event_id LEFT JOIN {strings} c ON c.id = e.category_id"))
    }

    fn strings(&self) -> Result<String> {
        self.table("string", "id string")
    }

    fn tid(&self, thread: Option<i64>) -> i64 {
        thread.map_or(0, |id| self.threads.get(&id).copied().unwrap_or(id))
    }

    fn queue(&self, id: Option<i64>) -> Option<i64> {
        self.queues.get(&id?).copied()
    }

    fn regions(&self, collector: &mut Collector) -> Result<()> {
        const TABLE: &str = "rocpd_region";
        let select = format!(
            "SELECT r.id, start, \"end\", pid, tid, n.string, c.string, stack_id, extdata
            FROM {} r {} LEFT JOIN {} n ON n.id = name_id",
            self.events_table("region", "id start! end! pid! tid name_id event_id")?,
            self.with_event()?,
            self.strings()?,
        );
        let (mut category, mut api, mut has_mpi) = (Vec::new(), None, false);
        self.database.each(&select, |row| {
            if row.bytes(6).eq_ignore_ascii_case(b"mpi") {
                has_mpi = true;
                return Ok(());
            }
            if row.bytes(6) != category {
                category = row.bytes(6).to_owned();
                // rocprof-sys gives the program's own functions categories such as `host` and `user`.
                let domain = row.text(6).unwrap_or_default().to_ascii_lowercase();
                api = if domain.contains("_api") { collector.api(&domain)? } else { None };
            }
            let ((start_ns, duration_ns), more) =
                (row.interval(TABLE, collector)?, Fields::parse(row.bytes(8)));
            let message = more.text(&["message"]).filter(|_| api.is_none());
            let call = ApiCall {
                tid: self.tid(row.integer(4)),
                name: collector.name(message.as_ref().map_or(row.bytes(5), String::as_bytes))?,
                start_ns,
                duration_ns: more.text(&["unfinished"]).is_none().then_some(duration_ns),
                correlation: correlation(row.integer(7)),
                ..ApiCall::default()
            };
            let source = self.source(TABLE, &row)?;
            collectives(row.bytes(8), source, call.correlation, collector)?;
            collector.call(source, api, call)
        })?;
        if !has_mpi {
            return Ok(());
        }
        self.database.each(
            &format!("{select} WHERE lower(c.string) = 'mpi' ORDER BY pid, tid, start, r.id"),
            |row| {
                let ((start_ns, duration_ns), more) =
                    (row.interval(TABLE, collector)?, Fields::parse(row.bytes(8)));
                let (function, file) = (more.text(&["function"]), more.text(&["file"]));
                let is_placed = function.is_some() || file.is_some();
                let between_ns = more.integer(&["betweenns"]).unwrap_or(0).clamp(0, duration_ns);
                let call = MpiCall {
                    tid: self.tid(row.integer(4)),
                    start_ns,
                    duration_ns: more.text(&["unfinished"]).is_none().then_some(duration_ns - between_ns),
                    between_ns,
                    calls: more.integer(&["calls"]).unwrap_or(1),
                    bytes_sent: more.integer(&["bytessent"]).unwrap_or(0),
                    bytes_received: more.integer(&["bytesreceived"]).unwrap_or(0),
                    peer: more.integer(&["peer"]),
                    tag: more.integer(&["tag"]),
                    root: more.integer(&["root"]),
                    call_site: is_placed
                        .then(|| collector.call_site(function, file, more.integer(&["line"])))
                        .transpose()?,
                    ..MpiCall::default()
                };
                collector.mpi_call(self.source(TABLE, &row)?, &row.text(5).unwrap_or_default(), call)
            },
        )
    }

    /// The dispatches `r`, joined to their symbols.
    fn dispatches(&self) -> Result<String> {
        let dispatches = self.events_table(
            "kernel_dispatch",
            "id start! end! pid! agent_id kernel_id dispatch_id queue_id event_id grid_size_x grid_size_y grid_size_z \
            workgroup_size_x workgroup_size_y workgroup_size_z group_segment_size private_segment_size",
        )?;
        let symbols = self.table(
            "info_kernel_symbol",
            "id display_name kernel_name arch_vgpr_count accum_vgpr_count sgpr_count",
        )?;
        Ok(format!("{dispatches} r LEFT JOIN {symbols} s ON s.id = r.kernel_id"))
    }

    fn kernels(&self, collector: &mut Collector) -> Result<()> {
        const TABLE: &str = "rocpd_kernel_dispatch";
        let sql = format!(
            "SELECT r.id, start, \"end\", pid, agent_id, dispatch_id, coalesce(nullif(display_name, ''), kernel_name), queue_id,
                stack_id, grid_size_x, grid_size_y, grid_size_z, workgroup_size_x, workgroup_size_y, workgroup_size_z,
                arch_vgpr_count, accum_vgpr_count, sgpr_count, group_segment_size, private_segment_size, extdata
            FROM {} {}",
            self.dispatches()?,
            self.with_event()?,
        );
        self.database.each(&sql, |row| {
            let (start_ns, duration_ns) = row.interval(TABLE, collector)?;
            let size = |at| row.integer(at).filter(|&size| size > 0);
            let shape = collector.shape(&LaunchShape {
                grid_x: size(9),
                grid_y: size(10),
                grid_z: size(11),
                workgroup_x: size(12),
                workgroup_y: size(13),
                workgroup_z: size(14),
                vgprs: row.integer(15),
                accum_vgprs: row.integer(16),
                sgprs: row.integer(17),
                lds_bytes: row.integer(18),
                scratch_bytes: row.integer(19),
            })?;
            let op = GpuOp {
                gpu: self.gpu(row.integer(4)),
                queue: self.queue(row.integer(7)).or(row.integer(7)),
                start_ns,
                duration_ns,
                dispatch: row.integer(5),
                correlation: correlation(row.integer(8)),
                shape,
                ..GpuOp::default()
            };
            let name = Some(row.bytes(6)).filter(|name| !name.is_empty());
            let kernel =
                collector.kernel_name(name.with_context(|| row.problem(TABLE, "names no known kernel"))?)?;
            let source = self.source(TABLE, &row)?;
            collectives(row.bytes(20), source, op.correlation, collector)?;
            collector.kernel(source, kernel, op)
        })
    }

    fn counters(&self, collector: &mut Collector) -> Result<()> {
        const TABLE: &str = "rocpd_kernel_dispatch";
        let sql = format!(
            "SELECT r.id, start, \"end\", pid, agent_id, dispatch_id, coalesce(nullif(display_name, ''), kernel_name), name, total(value)
            FROM {} v CROSS JOIN {} JOIN {} i ON i.id = pmc_id WHERE r.event_id = v.event_id GROUP BY r.id, name",
            self.table("pmc_event", "id event_id pmc_id value")?,
            self.dispatches()?,
            self.table("info_pmc", "id name")?,
        );
        self.database.each(&sql, |row| {
            let counter = Counter {
                gpu: self.gpu(row.integer(4)),
                dispatch: row.integer(5).unwrap_or(0),
                kernel: collector.kernel_name(row.bytes(6))?.name,
                name: collector.name(row.bytes(7))?,
                value: row.float(8).unwrap_or(f64::NAN),
                duration_ns: Some(row.interval(TABLE, collector)?.1),
                ..Counter::default()
            };
            collector.add(self.source(TABLE, &row)?, counter)
        })
    }

    fn copies(&self, collector: &mut Collector) -> Result<()> {
        const TABLE: &str = "rocpd_memory_copy";
        let sql = format!(
            "SELECT r.id, start, \"end\", pid, n.string, c.string, src_agent_id, dst_agent_id, size, queue_id, stack_id
            FROM {} r {} LEFT JOIN {} n ON n.id = name_id",
            self.events_table("memory_copy", "id start! end! pid! name_id src_agent_id dst_agent_id size queue_id event_id")?,
            self.with_event()?,
            self.strings()?,
        );
        self.database.each(&sql, |row| {
            let ((start_ns, duration_ns), name) =
                (row.interval(TABLE, collector)?, row.text(4).unwrap_or_default());
            let op = GpuOp {
                gpu: names::copier(&name, self.gpu(row.integer(6)), self.gpu(row.integer(7))),
                queue: self.queue(row.integer(9)),
                start_ns,
                duration_ns,
                bytes: row.integer(8).filter(|&bytes| bytes > 0),
                correlation: correlation(row.integer(10)),
                ..GpuOp::default()
            };
            collector.transfer(
                self.source(TABLE, &row)?,
                if row.bytes(5) == b"MEMORY_FILL" { "fill" } else { "copy" },
                &name,
                op,
            )
        })
    }

    fn allocations(&self, collector: &mut Collector) -> Result<()> {
        const TABLE: &str = "rocpd_memory_allocate";
        self.database.each(
            &format!(
                "SELECT * FROM {}",
                self.events_table("memory_allocate", "id start! end! pid! tid type")?
            ),
            |row| {
                let ((start_ns, duration_ns), tid) =
                    (row.interval(TABLE, collector)?, self.tid(row.integer(4)));
                let (api, name) = (collector.name("memory")?, collector.name(row.bytes(5))?);
                let call = ApiCall {
                    tid,
                    api,
                    name,
                    start_ns,
                    duration_ns: Some(duration_ns),
                    ..ApiCall::default()
                };
                collector.add(self.source(TABLE, &row)?, call)
            },
        )
    }

    /// A sample with a value is a reading; one without is a mark.
    fn samples(&self, collector: &mut Collector) -> Result<()> {
        const TABLE: &str = "rocpd_sample";
        let sql = format!(
            "SELECT r.id, timestamp, timestamp, pid, tid, n.string, extdata, track_id, pmc_id, value, i.name, units, agent_id
            FROM {} r {} JOIN {} t ON t.id = track_id LEFT JOIN {} n ON n.id = name_id
            LEFT JOIN {} v ON v.event_id = r.event_id LEFT JOIN {} i ON i.id = pmc_id",
            self.events_table("sample", "id track_id timestamp! event_id")?,
            self.with_event()?,
            self.table("track", "id pid tid name_id")?,
            self.strings()?,
            self.table("pmc_event", "id event_id pmc_id value")?,
            self.table("info_pmc", "id name units agent_id")?,
        );
        let mut all = FxHashMap::default();
        self.database.each(&sql, |row| {
            let ((time_ns, _), source) = (row.interval(TABLE, collector)?, self.source(TABLE, &row)?);
            let Some(value) = row.float(9) else {
                let name = collector.name(
                    Fields::parse(row.bytes(6))
                        .text(&["message"])
                        .or_else(|| row.text(5))
                        .unwrap_or_default(),
                )?;
                let tid = self.tid(row.integer(4));
                return collector
                    .add(source, Region { process: 0, tid, name, start_ns: time_ns, duration_ns: Some(0) });
            };
            let series = *all.entry((row.integer(7), row.integer(8))).or_insert_with(|| {
                let [name, unit] = [10, 11].map(|at| row.text(at).unwrap_or_default());
                collector.series(source, self.gpu(row.integer(12)), name, unit)
            });
            collector.add(source, Reading { series, time_ns, value })
        })
    }
}
