//! The traces of PyTorch's profiler, Kineto.

use std::path::Path;

use anyhow::Result;
use regex_lite::Regex;
use schemas::rows::{ApiCall, GpuOp, LaunchShape};

use super::Event;
use super::comms::{Comms, Details};
use crate::collect::{ClockKind, Collector, Device, Fields, Note, names};
use crate::discover::plain_name;
use crate::text::input;
use crate::text::json::Json;

/// A time past this, in 1973, counts from 1970 and not from `baseTimeNanoseconds`.
const EPOCH_TIMES_NS: i64 = 100_000_000_000_000_000;

#[derive(Default)]
struct Arguments {
    correlation: Option<i64>,
    device: Option<i64>,
    stream: Option<i64>,
    bytes: Option<i64>,
    blocks: [Option<i64>; 3],
    block: [Option<i64>; 3],
    registers: Option<i64>,
    shared_bytes: Option<i64>,
    comm: Details,
}

impl Arguments {
    fn read(&mut self, json: &mut Json, key: &[u8]) -> Result<()> {
        match key {
            b"correlation" => self.correlation = json.integer()?,
            b"device" => self.device = json.integer()?,
            b"stream" => self.stream = json.integer()?,
            b"bytes" => self.bytes = json.integer()?,
            b"grid" => self.blocks = json.dimensions()?,
            b"block" => self.block = json.dimensions()?,
            b"registers per thread" => self.registers = json.integer()?,
            b"shared memory" => self.shared_bytes = json.integer()?,
            _ => self.comm.read(json, key)?,
        }
        Ok(())
    }

    fn shape(&self) -> LaunchShape {
        let [grid_x, grid_y, grid_z] =
            [0, 1, 2].map(|axis| self.blocks[axis]?.checked_mul(self.block[axis]?));
        let [workgroup_x, workgroup_y, workgroup_z] = self.block;
        let (vgprs, lds_bytes) = (self.registers, self.shared_bytes);
        LaunchShape {
            grid_x,
            grid_y,
            grid_z,
            workgroup_x,
            workgroup_y,
            workgroup_z,
            vgprs,
            lds_bytes,
            ..Default::default()
        }
    }
}

struct Reader<'a, 'b> {
    collector: &'a mut Collector<'b>,
    source: usize,
    event: Event,
    comms: Comms,
    first_correlation: Option<i64>,
}

pub fn read(path: &Path, collector: &mut Collector) -> Result<()> {
    let source = collector.source("kineto", path);
    let mut reader = Reader {
        collector,
        source,
        event: Event::default(),
        comms: Comms::default(),
        first_correlation: None,
    };
    let (mut devices, mut base_ns) = (Vec::new(), 0);
    let mut json = Json::new(input::text(path)?);
    if json.peek()? == b'[' {
        let is_closed = json.open_array(|json| reader.event(json))?;
        reader.collector.note(Note::UnclosedTrace, &path.display().to_string(), (!is_closed).into());
    } else {
        json.object(|json, key| match key {
            b"traceEvents" => json.array(|json| reader.event(json)),
            b"deviceProperties" => json.array(|json| Fields::read(json).map(|device| devices.push(device))),
            b"distributedInfo" => json.object(|json, key| reader.distribution(json, key)),
            b"baseTimeNanoseconds" => json.time_ns(0).map(|time_ns| base_ns = time_ns.unwrap_or(0)),
            b"host_name" => json.owned_text().map(|host| {
                reader.collector.sources[source].host = Some(host).filter(|host| !host.is_empty())
            }),
            _ => json.skip(),
        })?;
    }
    json.finish()?;
    reader.comms.finish(source, reader.first_correlation, reader.collector);

    let source = &mut collector.sources[source];
    (source.clock, source.epoch_ns) = (ClockKind::Wall, Some(0));
    if source.span.0.is_some_and(|(start_ns, _)| start_ns < EPOCH_TIMES_NS) {
        (source.base_ns, source.epoch_ns) = (base_ns, (base_ns > 0).then_some(0));
    }
    // TensorBoard's handler names a trace `HOST_PID.TIME.pt.trace.json`.
    if let Some(found) = Regex::new(r"^(.+)_([0-9]+)\.[0-9]+\.pt\.trace\.json$")?.captures(&plain_name(path))
        && found[2].parse().ok() == source.pid
    {
        source.host.get_or_insert_with(|| found[1].to_owned());
    }
    for number in Vec::from_iter(source.devices.keys().copied()) {
        // On ROCm the events count the CPUs' nodes too, so the numbers need not meet.
        if let Some(device) =
            devices.iter().find(|device| device.integer(&["id"]) == Some(number)).or(devices.first())
        {
            source.describe_device(number, &Device::new(device));
        }
    }
    Ok(())
}

impl Reader<'_, '_> {
    fn distribution(&mut self, json: &mut Json, key: &[u8]) -> Result<()> {
        let source = &mut self.collector.sources[self.source];
        match key {
            b"rank" => source.rank = json.integer()?.filter(|&rank| rank >= 0),
            b"world_size" => source.world_size = json.integer()?,
            b"pg_config" if json.peek()? == b'[' => json.array(|json| {
                let mut group = Details::default();
                json.object(|json, key| group.read(json, key))?;
                self.comms.groups.push(group);
                Ok(())
            })?,
            _ => json.skip()?,
        }
        Ok(())
    }

    fn event(&mut self, json: &mut Json) -> Result<()> {
        let mut arguments = Arguments::default();
        self.event.read(json, |json, key| arguments.read(json, key))?;
        self.event.category.make_ascii_lowercase();
        if self.event.phase != b'X' {
            return Ok(());
        }
        match &self.event.category[..] {
            b"kernel" => self.operation(json, "kernel", arguments),
            b"gpu_memcpy" | b"memcpy" => self.operation(json, "copy", arguments),
            b"gpu_memset" | b"memset" => self.operation(json, "fill", arguments),
            b"cuda_runtime" | b"cuda_driver" | b"runtime" | b"hip_runtime" => {
                let is_hip = self.event.name.starts_with(b"hip") || self.event.name.starts_with(b"__hip");
                self.call(json, Some(if is_hip { "hip" } else { "cuda" }), arguments)
            }
            b"cpu_op" | b"operator" => self.call(json, Some("torch"), arguments),
            b"python_function" => self.call(json, Some("python"), arguments),
            b"user_annotation" => self.call(json, None, arguments),
            // These repeat other events, or describe the profiler itself.
            b"gpu_user_annotation" | b"cuda_sync" | b"trace" | b"overhead" => Ok(()),
            other => {
                self.collector.note(
                    Note::SkippedRecords,
                    &format!("events of the category `{}`", other.escape_ascii()),
                    1,
                );
                Ok(())
            }
        }
    }

    fn operation(&mut self, json: &Json, kind: &str, arguments: Arguments) -> Result<()> {
        let Self { collector, event, .. } = self;
        let (start_ns, end_ns) = event.interval(json)?;
        let op = GpuOp {
            gpu: arguments.device.or(event.pid),
            queue: arguments.stream.or(event.tid),
            start_ns,
            duration_ns: collector.duration_ns(start_ns, end_ns),
            bytes: arguments.bytes,
            correlation: arguments.correlation,
            ..GpuOp::default()
        };
        if kind != "kernel" {
            return collector.transfer(self.source, kind, &String::from_utf8_lossy(&event.name), op);
        }
        let (kernel, shape) = (collector.kernel_name(&event.name)?, collector.shape(&arguments.shape())?);
        self.comms.kernels.extend(kernel.operation.map(|_| arguments.comm));
        collector.kernel(self.source, kernel, GpuOp { shape, ..op })
    }

    fn call(&mut self, json: &Json, api: Option<&str>, mut arguments: Arguments) -> Result<()> {
        let Self { collector, event, .. } = self;
        let ((start_ns, end_ns), tid) = (event.interval(json)?, event.tid.unwrap_or(0));
        let correlation = arguments.correlation.filter(|_| matches!(api, Some("hip" | "cuda")));
        if let Some(correlation) = correlation {
            self.first_correlation =
                Some(self.first_correlation.map_or(correlation, |first| first.min(correlation)));
            self.comms.launch(tid, start_ns, correlation);
        } else if let Some(name) = event.name.strip_prefix(b"nccl:") {
            arguments.comm.operation = names::operation(&String::from_utf8_lossy(name));
        }
        if arguments.comm.operation.is_some() {
            self.comms.annotate(tid, (start_ns, end_ns), arguments.comm);
        }
        let pid = &mut collector.sources[self.source].pid;
        *pid = pid.or(event.pid.filter(|&pid| pid > 0));
        let (api, name) = (api.map(|api| collector.name(api)).transpose()?, collector.name(&event.name)?);
        let duration_ns = Some(collector.duration_ns(start_ns, end_ns));
        collector.call(
            self.source,
            api,
            ApiCall { tid, name, start_ns, duration_ns, correlation, ..ApiCall::default() },
        )
    }
}
