//! What the readers of all formats write to.

pub mod device;
pub mod exported;
pub mod names;
mod source;
mod spool;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use schemas::Writer;
use schemas::rows::{ApiCall, CallSite, GpuOp, LaunchShape, MpiCall, Region, Series};

pub use device::{Device, Fields};
pub use source::{Anchor, ClockKind, CollectiveKernel, Group, Source, Span};
pub use spool::{Event, Spool};

use crate::text::input;

/// 126 years: sums and differences of such times cannot overflow.
const MAX_TIME_NS: i64 = 4_000_000_000_000_000_000;
const MAX_NOTE_SUBJECTS: usize = 64;

/// Something that was left out or is in doubt.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    UnknownFile,
    RepeatedFile,
    SkippedRecords,
    RoundedTimes,
    ReversedTimes,
    UnbalancedRegions,
    UnclosedTrace,
}

/// A kernel's name.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Kernel {
    pub name: i64,
    /// Its operation, if it is one of RCCL or NCCL.
    pub operation: Option<&'static str>,
}

/// A function, its file and its line.
type Place = (Option<String>, Option<String>, Option<i64>);

pub struct Collector<'a> {
    pub writer: &'a mut Writer,
    pub scratch: &'a Path,
    pub sources: Vec<Source>,
    pub spool: Spool,
    pub groups: FxHashMap<Group, usize>,
    /// Each series of readings, with its source.
    pub series: Vec<(usize, Series)>,
    pub notes: BTreeMap<Note, BTreeMap<String, u64>>,
    pub events: u64,
    /// The id that the next MPI call will get.
    pub next_mpi_call: i64,
    kernel_kind: i64,
    names: FxHashMap<Box<[u8]>, i64>,
    kernels: FxHashMap<Box<[u8]>, Kernel>,
    call_sites: FxHashMap<Place, i64>,
    progress: &'a dyn Fn(u64),
    done_bytes: u64,
}

impl<'a> Collector<'a> {
    pub fn new(writer: &'a mut Writer, scratch: &'a Path, progress: &'a dyn Fn(u64)) -> Result<Self> {
        Ok(Self {
            kernel_kind: writer.name("kernel")?,
            writer,
            scratch,
            sources: Vec::new(),
            spool: Spool::new(scratch)?,
            groups: FxHashMap::default(),
            series: Vec::new(),
            notes: BTreeMap::new(),
            events: 0,
            next_mpi_call: 0,
            names: FxHashMap::default(),
            kernels: FxHashMap::default(),
            call_sites: FxHashMap::default(),
            progress,
            done_bytes: 0,
        })
    }

    /// Begins a source, as a task of its own.
    pub fn source(&mut self, format: &'static str, path: &Path) -> usize {
        let task = self.sources.len();
        self.sources.push(Source { format, path: path.to_owned(), task, ..Source::default() });
        task
    }

    pub fn finished(&mut self, bytes: u64) {
        self.done_bytes += bytes;
        (self.progress)(self.done_bytes);
    }

    pub fn note(&mut self, note: Note, subject: &str, count: u64) {
        if count > 0 {
            let subjects = self.notes.entry(note).or_default();
            let has_room = subjects.len() < MAX_NOTE_SUBJECTS || subjects.contains_key(subject);
            *subjects.entry(if has_room { subject } else { "others" }.to_owned()).or_default() += count;
        }
    }

    #[inline]
    pub fn name(&mut self, text: impl AsRef<[u8]>) -> Result<i64> {
        let text = text.as_ref();
        if let Some(&id) = self.names.get(text) {
            return Ok(id);
        }
        let id = self.writer.name(&String::from_utf8_lossy(text))?;
        self.names.insert(text.into(), id);
        Ok(id)
    }

    pub fn kernel_name(&mut self, text: &[u8]) -> Result<Kernel> {
        if let Some(&kernel) = self.kernels.get(text) {
            return Ok(kernel);
        }
        let name = names::kernel(&String::from_utf8_lossy(text));
        let kernel = Kernel { name: self.writer.name(&name)?, operation: names::collective_kernel(&name) };
        self.kernels.insert(text.into(), kernel);
        Ok(kernel)
    }

    pub fn shape(&mut self, shape: &LaunchShape) -> Result<Option<i64>> {
        (*shape != LaunchShape::default()).then(|| self.writer.intern(shape)).transpose()
    }

    pub fn group(&mut self, group: Group) -> usize {
        let next = self.groups.len();
        *self.groups.entry(group).or_insert(next)
    }

    /// A duration, which is 0 where the end lies before the start.
    #[inline]
    pub fn duration_ns(&mut self, start_ns: i64, end_ns: i64) -> i64 {
        if end_ns < start_ns {
            self.note(Note::ReversedTimes, "events", 1);
        }
        end_ns.saturating_sub(start_ns).max(0)
    }

    #[inline]
    pub fn add(&mut self, source: usize, event: impl Into<Event>) -> Result<()> {
        let event = event.into();
        let of = &mut self.sources[source];
        if let Some((start_ns, duration_ns)) = event.interval() {
            let end_ns = start_ns.saturating_add(duration_ns);
            if start_ns < -MAX_TIME_NS / 8 || end_ns > MAX_TIME_NS {
                bail!("the event from {start_ns} to {end_ns} ns is out of range; the file is damaged");
            }
            match &event {
                Event::GpuOp(GpuOp { pass: Some(_), .. }) => of.counted_span.cover(start_ns, end_ns),
                _ => of.span.cover(start_ns, end_ns),
            }
        }
        let gpu = match &event {
            Event::GpuOp(op) => op.gpu,
            Event::Counter(counter) => {
                of.counters.insert(counter.name);
                of.passes = of.passes.max(counter.pass + 1);
                counter.gpu
            }
            Event::MpiCall(_) => {
                of.uses_mpi = true;
                self.next_mpi_call += 1;
                None
            }
            _ => None,
        };
        if let Some(gpu) = gpu {
            of.devices.entry(gpu).or_default().is_used = true;
        }
        self.events += 1;
        if self.events.is_multiple_of(1 << 14) {
            (self.progress)(self.done_bytes + input::position());
        }
        self.spool.push(source, &event)
    }

    /// Adds a dispatch. With a `pass`, it is known only from its counters and gives way to a trace.
    pub fn kernel(&mut self, source: usize, kernel: Kernel, op: GpuOp) -> Result<()> {
        let GpuOp { start_ns, duration_ns, correlation, pass, .. } = op;
        self.add(source, GpuOp { kind: self.kernel_kind, name: kernel.name, ..op })?;
        let of = &mut self.sources[source];
        of.dispatches += 1;
        of.has_kernel_trace |= pass.is_none();
        if let Some(operation) = kernel.operation.filter(|_| pass.is_none()) {
            let end_ns = start_ns + duration_ns;
            of.collective_kernels.push(CollectiveKernel {
                operation,
                correlation,
                start_ns,
                end_ns,
                ..Default::default()
            });
        }
        Ok(())
    }

    /// Adds a `copy` or a `fill`.
    pub fn transfer(&mut self, source: usize, kind: &str, name: &str, op: GpuOp) -> Result<()> {
        let op = GpuOp { kind: self.name(kind)?, name: self.name(names::direction(name))?, ..op };
        self.add(source, op)
    }

    /// Adds a call of `api`, or with none a region.
    pub fn call(&mut self, source: usize, api: Option<i64>, call: ApiCall) -> Result<()> {
        let ApiCall { tid, name, start_ns, duration_ns, .. } = call;
        match api {
            Some(api) => self.add(source, ApiCall { api, ..call }),
            None => self.add(source, Region { process: 0, tid, name, start_ns, duration_ns }),
        }
    }

    /// Adds a call of the MPI function `name`.
    pub fn mpi_call(&mut self, source: usize, name: &str, call: MpiCall) -> Result<()> {
        let of = &mut self.sources[source];
        match name {
            "MPI_Init" | "MPI_Init_thread" => {
                of.init_end_ns = call.duration_ns.map(|ns| call.start_ns.saturating_add(ns))
            }
            "MPI_Finalize" => of.finalize_start_ns = Some(call.start_ns),
            _ => {}
        }
        let name = self.name(name)?;
        self.add(source, MpiCall { name, ..call })
    }

    /// The id of a new series of readings.
    pub fn series(&mut self, source: usize, gpu: Option<i64>, name: String, unit: String) -> i64 {
        if let Some(gpu) = gpu {
            self.sources[source].devices.entry(gpu).or_default().is_used = true;
        }
        self.series.push((source, Series { gpu, name, unit, ..Series::default() }));
        self.series.len() as i64 - 1
    }

    pub fn call_site(
        &mut self,
        function: Option<String>,
        file: Option<String>,
        line: Option<i64>,
    ) -> Result<i64> {
        let key = (function, file, line);
        if let Some(&id) = self.call_sites.get(&key) {
            return Ok(id);
        }
        let id = self.writer.add(&CallSite {
            function: key.0.clone(),
            file: key.1.clone(),
            line,
            ..CallSite::default()
        })?;
        Ok(*self.call_sites.entry(key).or_insert(id))
    }

    /// The API of one of ROCm's domains, for [`Self::call`].
    pub fn api(&mut self, domain: &str) -> Result<Option<i64>> {
        names::api(domain).map(|api| self.name(api)).transpose()
    }
}
