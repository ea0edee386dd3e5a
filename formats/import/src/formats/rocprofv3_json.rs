//! The JSON output of rocprofv3.
//!
//! Records refer to tables of names. rocprofv3 writes those first, but a tool that sorts keys does not:
//! the file is then read a second time.

use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::rows::{ApiCall, Counter, GpuOp, LaunchShape};

use crate::collect::{Collector, Device, Fields, Kernel, Note, names};
use crate::text::input;
use crate::text::json::Json;

/// The fields of any record.
#[derive(Default)]
struct Record {
    kind: Option<i64>,
    operation: Option<i64>,
    tid: Option<i64>,
    start_ns: Option<i64>,
    end_ns: Option<i64>,
    from: Option<i64>,
    to: Option<i64>,
    kernel: Option<i64>,
    op: GpuOp,
    shape: LaunchShape,
    values: Vec<(i64, f64)>,
}

impl Record {
    /// Nested objects are flattened, since versions nest the same fields differently.
    fn read(&mut self, json: &mut Json) -> Result<()> {
        json.object(|json, key| {
            let LaunchShape { grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z, .. } =
                &mut self.shape;
            match key {
                b"kind" => self.kind = json.integer()?,
                b"operation" => self.operation = json.integer()?,
                b"thread_id" => self.tid = json.integer()?,
                b"start_timestamp" => self.start_ns = json.time_ns(0)?,
                b"end_timestamp" => self.end_ns = json.time_ns(0)?,
                b"internal" => self.op.correlation = json.integer()?,
                b"agent_id" => self.op.gpu = json.handle()?,
                b"src_agent_id" => self.from = json.handle()?,
                b"dst_agent_id" => self.to = json.handle()?,
                b"queue_id" => self.op.queue = json.handle()?,
                b"kernel_id" => self.kernel = json.handle()?,
                b"dispatch_id" => self.op.dispatch = json.integer()?,
                b"bytes" => self.op.bytes = json.integer()?,
                b"private_segment_size" => self.shape.scratch_bytes = json.integer()?,
                b"group_segment_size" => self.shape.lds_bytes = json.integer()?,
                b"grid_size" => [*grid_x, *grid_y, *grid_z] = json.dimensions()?,
                b"workgroup_size" => [*workgroup_x, *workgroup_y, *workgroup_z] = json.dimensions()?,
                b"correlation_id" | b"dispatch_data" | b"dispatch_info" => self.read(json)?,
                b"records" => json.array(|json| {
                    let (mut counter, mut value) = (None, None);
                    read_value(json, &mut counter, &mut value)?;
                    self.values.extend(counter.zip(value));
                    Ok(())
                })?,
                _ => json.skip()?,
            }
            Ok(())
        })
    }

    fn interval(&self, json: &Json) -> Result<(i64, i64)> {
        self.start_ns
            .zip(self.end_ns)
            .ok_or_else(|| json.error("the record that ends here has no timestamps"))
    }
}

fn read_value(json: &mut Json, counter: &mut Option<i64>, value: &mut Option<f64>) -> Result<()> {
    json.object(|json, key| match key {
        b"counter_id" => json.handle().map(|found| *counter = found),
        b"value" | b"counter_value" => json.float().map(|found| *value = found),
        b"record_counter" => read_value(json, counter, value),
        _ => json.skip(),
    })
}

/// The tables of one process.
#[derive(Default)]
struct Process {
    source: usize,
    /// The logical number of each GPU, by its handle.
    agents: FxHashMap<i64, i64>,
    /// Names are stored only once they are used: libraries load thousands of kernels.
    symbols: FxHashMap<i64, Symbol>,
    counters: FxHashMap<i64, String>,
    /// By kind: its API and the names of its operations.
    kinds: Vec<(Option<i64>, Vec<String>)>,
    /// By correlation.
    messages: FxHashMap<i64, i64>,
    tables_read: usize,
    /// The sections of records that came before their tables.
    deferred: Vec<Vec<u8>>,
}

struct Symbol {
    name: String,
    kernel: Option<Kernel>,
    registers: [Option<i64>; 3],
}

const TABLES: [&[u8]; 4] = [b"agents", b"counters", b"strings", b"kernel_symbols"];

pub fn read(path: &Path, collector: &mut Collector) -> Result<()> {
    let mut processes = Vec::new();
    each_process(path, |json| {
        let mut process = Process { source: collector.source("rocprofv3", path), ..Process::default() };
        json.object(|json, key| process.section(json, key, collector))?;
        processes.push(if process.deferred.is_empty() { Process::default() } else { process });
        Ok(())
    })?;
    if processes.iter().all(|process| process.deferred.is_empty()) {
        return Ok(());
    }
    let mut processes = processes.into_iter();
    each_process(path, |json| {
        let mut process = processes.next().unwrap_or_default();
        json.object(|json, key| match process.deferred.iter().any(|section| section == key) {
            true => process.records(json, collector),
            false => json.skip(),
        })
    })
}

fn each_process(path: &Path, mut read: impl FnMut(&mut Json) -> Result<()>) -> Result<()> {
    let mut json = Json::new(input::text(path)?);
    json.field(b"rocprofiler-sdk-tool", |json| {
        if json.peek()? == b'[' { json.array(&mut read) } else { read(json) }
    })?;
    json.finish()
}

impl Process {
    fn section(&mut self, json: &mut Json, key: &[u8], collector: &mut Collector) -> Result<()> {
        self.tables_read += usize::from(TABLES.contains(&key));
        match key {
            b"metadata" => self.metadata(json, collector),
            b"agents" => json.array(|json| {
                let fields = Fields::read(json)?;
                let is_gpu = fields.text(&["type"]).is_some_and(|kind| kind == "2" || kind.ends_with("GPU"));
                if let Some((handle, number)) = fields
                    .integer(&["id"])
                    .zip(fields.integer(&["logicalnodeid", "nodeid"]))
                    .filter(|_| is_gpu)
                {
                    self.agents.insert(handle, number);
                    collector.sources[self.source].describe_device(number, &Device::new(&fields));
                }
                Ok(())
            }),
            b"counters" => json.array(|json| {
                Fields::read(json)
                    .map(|fields| self.counters.extend(fields.integer(&["id"]).zip(fields.text(&["name"]))))
            }),
            b"kernel_symbols" => json.array(|json| self.symbol(json)),
            b"strings" => json.object(|json, key| self.strings(json, key, collector)),
            b"buffer_records" | b"callback_records" if self.tables_read >= TABLES.len() => {
                self.records(json, collector)
            }
            b"buffer_records" | b"callback_records" => {
                self.deferred.push(key.to_owned());
                json.skip()
            }
            _ => json.skip(),
        }
    }

    fn metadata(&self, json: &mut Json, collector: &mut Collector) -> Result<()> {
        let source = &mut collector.sources[self.source];
        json.object(|json, key| {
            match key {
                b"pid" => source.pid = json.integer()?,
                b"node" => source.host = Fields::read(json)?.text(&["hostname"]),
                b"command" if json.peek()? == b'[' => {
                    let mut words = Vec::new();
                    json.array(|json| json.owned_text().map(|word| words.push(word)))?;
                    source.command = Some(words.join(" "));
                }
                _ => json.skip()?,
            }
            Ok(())
        })
    }

    fn symbol(&mut self, json: &mut Json) -> Result<()> {
        let (mut id, mut mangled, mut formatted, mut registers) =
            (None, String::new(), String::new(), [None; 3]);
        json.object(|json, key| match key {
            b"kernel_id" => json.handle().map(|found| id = found),
            b"kernel_name" => json.owned_text().map(|found| mangled = found),
            b"formatted_kernel_name" => json.owned_text().map(|found| formatted = found),
            b"arch_vgpr_count" => json.integer().map(|found| registers[0] = found),
            b"accum_vgpr_count" => json.integer().map(|found| registers[1] = found),
            b"sgpr_count" => json.integer().map(|found| registers[2] = found),
            _ => json.skip(),
        })?;
        let name = if formatted.is_empty() { mangled } else { formatted };
        self.symbols.extend(id.map(|id| (id, Symbol { name, kernel: None, registers })));
        Ok(())
    }

    fn strings(&mut self, json: &mut Json, key: &[u8], collector: &mut Collector) -> Result<()> {
        match key {
            b"buffer_records" => json.array(|json| {
                let (mut kind, mut operations) = (String::new(), Vec::new());
                json.object(|json, key| match key {
                    b"kind" => json.owned_text().map(|found| kind = found),
                    b"operations" => json.array(|json| json.owned_text().map(|name| operations.push(name))),
                    _ => json.skip(),
                })?;
                self.kinds.push((collector.api(&kind)?, operations));
                Ok(())
            }),
            b"marker_api" => json.array(|json| {
                let fields = Fields::read(json)?;
                if let Some(correlation) = fields.integer(&["key"]) {
                    self.messages
                        .insert(correlation, collector.name(fields.text(&["value"]).unwrap_or_default())?);
                }
                Ok(())
            }),
            _ => json.skip(),
        }
    }

    fn records(&mut self, json: &mut Json, collector: &mut Collector) -> Result<()> {
        json.object(|json, key| {
            let add = match key {
                _ if json.peek()? != b'[' => return json.skip(),
                b"kernel_dispatch" | b"counter_collection" => Self::dispatch,
                b"memory_copy" => Self::copy,
                b"memory_allocation" | b"scratch_memory" => Self::allocation,
                _ if key.ends_with(b"_api") => Self::call,
                _ => {
                    let subject = String::from_utf8_lossy(key);
                    return json.array(|json| {
                        json.skip().map(|()| collector.note(Note::SkippedRecords, &subject, 1))
                    });
                }
            };
            json.array(|json| {
                let mut record = Record::default();
                record.op.pass = (key == b"counter_collection").then_some(0);
                record.read(json)?;
                add(self, json, record, collector)
            })
        })
    }

    fn gpu(&self, handle: Option<i64>) -> Option<i64> {
        self.agents.get(&handle?).copied()
    }

    fn dispatch(&mut self, json: &Json, mut record: Record, collector: &mut Collector) -> Result<()> {
        let gpu = self.gpu(record.op.gpu);
        let symbol = record.kernel.and_then(|id| self.symbols.get_mut(&id));
        let symbol = symbol.ok_or_else(|| {
            json.error("the dispatch that ends here names a kernel that `kernel_symbols` lacks")
        })?;
        let kernel = match symbol.kernel {
            Some(kernel) => kernel,
            None => *symbol.kernel.insert(collector.kernel_name(symbol.name.as_bytes())?),
        };
        let [vgprs, accum_vgprs, sgprs] = symbol.registers;
        let mut duration_ns = None;
        // The first versions did not time the dispatches whose counters they read.
        if record.op.pass.is_none() || record.end_ns.is_some_and(|end_ns| end_ns > 0) {
            let (start_ns, end_ns) = record.interval(json)?;
            let shape = collector.shape(&LaunchShape { vgprs, accum_vgprs, sgprs, ..record.shape })?;
            let op = GpuOp {
                gpu,
                start_ns,
                duration_ns: collector.duration_ns(start_ns, end_ns),
                shape,
                ..record.op
            };
            duration_ns = Some(op.duration_ns);
            collector.kernel(self.source, kernel, op)?;
        }
        record.values.sort_by_key(|&(counter, _)| counter);
        for instances in record.values.chunk_by(|a, b| a.0 == b.0) {
            let name = self.counters.get(&instances[0].0);
            let name = collector.name(name.ok_or_else(|| {
                json.error("the record that ends here names a counter that `counters` lacks")
            })?)?;
            let (dispatch, value) =
                (record.op.dispatch.unwrap_or(0), instances.iter().map(|(_, value)| value).sum());
            collector.add(
                self.source,
                Counter {
                    gpu,
                    dispatch,
                    kernel: kernel.name,
                    name,
                    value,
                    duration_ns,
                    ..Counter::default()
                },
            )?;
        }
        Ok(())
    }

    /// The record's API and the name of its operation.
    fn operation(&self, json: &Json, record: &Record) -> Result<(Option<i64>, &str)> {
        let found = || {
            let (api, operations) = self.kinds.get(usize::try_from(record.kind?).ok()?)?;
            Some((
                *api,
                operations.get(usize::try_from(record.operation?).ok()?).map_or("unknown", String::as_str),
            ))
        };
        found().ok_or_else(|| json.error("the record that ends here has a kind that `strings` lacks"))
    }

    fn copy(&mut self, json: &Json, record: Record, collector: &mut Collector) -> Result<()> {
        let ((start_ns, end_ns), (_, name)) = (record.interval(json)?, self.operation(json, &record)?);
        let gpu = names::copier(name, self.gpu(record.from), self.gpu(record.to));
        let op = GpuOp { gpu, start_ns, duration_ns: collector.duration_ns(start_ns, end_ns), ..record.op };
        collector.transfer(self.source, "copy", name, op)
    }

    fn allocation(&mut self, json: &Json, mut record: Record, collector: &mut Collector) -> Result<()> {
        record.op.correlation = None;
        self.call(json, record, collector)
    }

    fn call(&mut self, json: &Json, record: Record, collector: &mut Collector) -> Result<()> {
        let ((start_ns, end_ns), (api, operation)) = (record.interval(json)?, self.operation(json, &record)?);
        let correlation = record.op.correlation;
        let message =
            correlation.and_then(|correlation| self.messages.get(&correlation)).filter(|_| api.is_none());
        let name = message.map_or_else(|| collector.name(operation), |&name| Ok(name))?;
        let (tid, duration_ns) = (record.tid.unwrap_or(0), Some(collector.duration_ns(start_ns, end_ns)));
        collector.call(
            self.source,
            api,
            ApiCall { tid, name, start_ns, duration_ns, correlation, ..ApiCall::default() },
        )
    }
}
