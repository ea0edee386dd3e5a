//! An OTF2 archive, laid out as Score-P's: a location for each thread, GPU queue and series of readings.

mod definitions;
mod library;
mod mpi;
mod regions;

use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;

use self::definitions::Definitions;
use self::library::{Archive, Definition, Event, EventWriter, TYPE_INT64, TYPE_STRING, UNDEFINED};
use self::mpi::{Communicators, Link, Role};
use crate::source::{Source, gpu_label};
use crate::timeline::{Kind, Span, Timeline, Tracks, draw};

const PROCESS: u8 = 1;
const ACCELERATOR: u8 = 2;
const CPU_THREAD: u8 = 1;
const ACCELERATOR_STREAM: u8 = 2;
const METRIC: u8 = 3;

/// Where a process lies in the archive.
struct Home {
    node: u32,
    group: u32,
    /// The thread that stands for the process in communicators, with its location until that is written.
    main_tid: Option<i64>,
    main_location: Option<u32>,
}

struct Trace<'a> {
    timeline: &'a Timeline<'a>,
    archive: Archive,
    definitions: Definitions,
    communicators: Communicators,
    homes: FxHashMap<i64, Home>,
    accelerators: FxHashMap<(i64, Option<i64>), u32>,
    regions: FxHashMap<(u8, Option<i64>, i64), u32>,
    metrics: FxHashMap<(u32, u32, bool), u32>,
    attributes: FxHashMap<&'static str, u32>,
}

pub fn write(source: &Source, folder: &Path) -> Result<()> {
    let timeline = &Timeline::new(source, 0)?.with_collectives()?;
    let longest_name: i64 = source.store.one("SELECT coalesce(max(strlen(text)), 0) FROM (FROM raw.names UNION ALL SELECT function FROM call_sites)", &[])?;
    let longest_name = longest_name.max(timeline.longest_collectives()?);
    // A member of a group takes up to 9 bytes.
    let archive = Archive::create(folder, 10 * source.processes.len() as u64 + longest_name as u64 + 1024)?;
    let mut definitions = Definitions::new();
    let homes = define_processes(source, &mut definitions)?;
    let main_threads = homes.iter().filter_map(|(&id, home)| Some((id, home.main_location?))).collect();
    let communicators = Communicators::define(source, &mut definitions, &main_threads)?;
    let (accelerators, regions, metrics, attributes) = Default::default();
    let mut trace = Trace {
        timeline,
        archive,
        definitions,
        communicators,
        homes,
        accelerators,
        regions,
        metrics,
        attributes,
    };
    draw(timeline, &mpi::links(source)?, &mut trace)?;
    trace.write_readings()?;
    for location in Vec::from_iter(trace.homes.values().filter_map(|home| home.main_location)) {
        trace.close(trace.archive.open(location)?)?;
    }

    let launched: Option<i64> = source.store.one("SELECT epoch_ns(min(started_utc)) FROM run", &[])?;
    let realtime = launched.map_or(u64::MAX, |launched| launched.saturating_add(timeline.start_ns) as u64);
    let clock = [timeline.unsigned(timeline.start_ns), timeline.end_ns.abs_diff(timeline.start_ns), realtime];
    trace.archive.finish(clock, trace.definitions.iter())
}

fn define_processes(source: &Source, definitions: &mut Definitions) -> Result<FxHashMap<i64, Home>> {
    let mut main_tids = FxHashMap::default();
    let sql = "SELECT process, arg_min(tid, (kind, start_ns)) FROM (
        SELECT process, tid, start_ns, 0 AS kind FROM calls UNION ALL SELECT process, tid, start_ns, 1 FROM apis
        UNION ALL SELECT process, tid, start_ns, 1 FROM ranges) GROUP BY ALL";
    source.each(sql, |(process, tid): (i64, i64)| {
        main_tids.insert(process, tid);
        Ok(())
    })?;
    let [machine, class] = ["machine", "node"].map(|text| definitions.string(text));
    let parent = definitions.add(Definition::Node { name: machine, class: machine, parent: UNDEFINED });
    let (mut nodes, mut homes) = (FxHashMap::default(), FxHashMap::default());
    let mut processes = Vec::from_iter(&source.processes);
    processes.sort_by_key(|(_, process)| (process.world.is_none(), process.world, process.rank));
    for (&id, process) in processes {
        let node = *nodes.entry(&process.host).or_insert_with(|| {
            let name = definitions.string(process.host.as_deref().unwrap_or("unknown"));
            definitions.add(Definition::Node { name, class, parent })
        });
        let name = definitions.string(&format!("MPI Rank {}", process.rank));
        let group =
            definitions.add(Definition::LocationGroup { name, kind: PROCESS, node, creator: UNDEFINED });
        let name = definitions.string("Master thread");
        let location = definitions.add(Definition::Location { name, kind: CPU_THREAD, events: 0, group });
        homes.insert(
            id,
            Home { node, group, main_tid: main_tids.get(&id).copied(), main_location: Some(location) },
        );
    }
    Ok(homes)
}

impl Trace<'_> {
    fn open_location(&mut self, name: &str, kind: u8, group: u32) -> Result<EventWriter> {
        let name = self.definitions.string(name);
        self.archive.open(self.definitions.add(Definition::Location { name, kind, events: 0, group }))
    }

    fn accelerator(&mut self, process: i64, gpu: Option<i64>) -> u32 {
        *self.accelerators.entry((process, gpu)).or_insert_with(|| {
            let (name, Home { node, group, .. }) =
                (self.definitions.string(&gpu_label(gpu)), &self.homes[&process]);
            self.definitions.add(Definition::LocationGroup {
                name,
                kind: ACCELERATOR,
                node: *node,
                creator: *group,
            })
        })
    }

    fn region(&mut self, span: &Span) -> u32 {
        *self.regions.entry((span.kind as u8, span.family, span.name)).or_insert_with(|| {
            let source = self.timeline.source;
            let name = source.name(span.name);
            let (role, paradigm) = regions::role_and_paradigm(span.kind, span.category(source), name);
            let name = self.definitions.string(name);
            self.definitions.add(Definition::Region { name, role, paradigm })
        })
    }

    fn metric(&mut self, name: &str, unit: &str, is_sampled: bool) -> u32 {
        let [name, unit] = [name, unit].map(|text| self.definitions.string(text));
        let define = || self.definitions.add(Definition::Metric { name, unit, is_sampled });
        *self.metrics.entry((name, unit, is_sampled)).or_insert_with(define)
    }

    fn attach(&mut self, name: &'static str, kind: u8, value: u64) -> Result<()> {
        let attribute = *self.attributes.entry(name).or_insert_with(|| {
            let [name, description] = [name, ::otf2::OUR_ATTRIBUTE].map(|text| self.definitions.string(text));
            self.definitions.add(Definition::Attribute { name, description, kind })
        });
        self.archive.attach(attribute, kind, value)
    }

    /// Attaches what OTF2's records have no field for. Every MPI call has `calls`.
    fn describe(&mut self, span: &Span) -> Result<()> {
        let source = self.timeline.source;
        let site = source.call_site(span.call_site);
        let calls = (span.kind == Kind::MpiCall).then(|| span.detail("calls").unwrap_or(1));
        let more =
            [("calls", calls), ("correlation", span.correlation), ("line", site.and_then(|site| site.line))];
        let details = span.details().filter(|(name, _)| !["calls", "comm"].contains(name));
        let more = more.into_iter().filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in details.chain(span.launch(source)).chain(more) {
            self.attach(name, TYPE_INT64, value as u64)?;
        }
        let place = site.iter().flat_map(|site| [("function", &site.function), ("file", &site.file)]);
        for (name, text) in place.chain([("gpu_collectives", &span.collectives())]) {
            if let Some(text) = text.as_ref().map(|text| self.definitions.string(text)) {
                self.attach(name, TYPE_STRING, text.into())?;
            }
        }
        Ok(())
    }

    fn write_readings(&mut self) -> Result<()> {
        let mut current: Option<(EventWriter, u32)> = None;
        self.timeline.each_reading(|curve, time_ns, value| {
            if let Some(curve) = curve {
                current.take().map_or(Ok(()), |(writer, _)| self.close(writer))?;
                let own = self.homes[&curve.process].group;
                let group =
                    if curve.gpu.is_some() { self.accelerator(curve.process, curve.gpu) } else { own };
                let metric = self.metric(&curve.name, &curve.unit, true);
                current = Some((self.open_location(&curve.label(), METRIC, group)?, metric));
            }
            let Some((writer, metric)) = &mut current else { return Ok(()) };
            self.archive.write(writer, self.timeline.unsigned(time_ns), Event::Metric(*metric, value))
        })?;
        current.map_or(Ok(()), |(writer, _)| self.close(writer))
    }

    fn communicate(&self, writer: &mut EventWriter, time: u64, links: &[Link], is_last: bool) -> Result<()> {
        let mut links = Vec::from_iter(links.iter().filter(|link| link.is_last == is_last));
        links.sort_by_key(|link| link.request);
        let mut events = links.iter().filter_map(|link| self.communicators.event(self.timeline.source, link));
        events.try_for_each(|event| self.archive.write(writer, time, event))
    }
}

impl Tracks for Trace<'_> {
    type Link = Link;
    type Lane = EventWriter;

    fn open(&mut self, first: &Span, number: usize) -> Result<EventWriter> {
        let name =
            first.track_name() + &if number == 0 { String::new() } else { format!(" ({})", number + 1) };
        if first.kind == Kind::GpuOp {
            let group = self.accelerator(first.process, first.gpu);
            return self.open_location(&name, ACCELERATOR_STREAM, group);
        }
        let home = self.homes.get_mut(&first.process).filter(|home| home.main_tid == first.tid);
        match home.and_then(|home| home.main_location.take()) {
            Some(location) => self.archive.open(location),
            None => self.open_location(&name, CPU_THREAD, self.homes[&first.process].group),
        }
    }

    fn begin(&mut self, writer: &mut EventWriter, span: &Span, links: &[Link]) -> Result<()> {
        let time = self.timeline.unsigned(span.start_ns);
        // A synchronous metric stands right before its ENTER.
        for counter in links.iter().filter(|link| link.role == Role::Counter) {
            let metric = self.metric(self.timeline.source.name(counter.name), "", false);
            self.archive.write(writer, time, Event::Metric(metric, counter.value))?;
        }
        self.describe(span)?;
        let region = self.region(span);
        self.archive.write(writer, time, Event::Enter(region))?;
        self.communicate(writer, time, links, false)
    }

    fn end(&mut self, writer: &mut EventWriter, span: &Span, end_ns: i64, links: &[Link]) -> Result<()> {
        let (time, region) = (self.timeline.unsigned(end_ns), self.region(span));
        self.communicate(writer, time, links, true)?;
        self.archive.write(writer, time, Event::Leave(region))
    }

    fn close(&mut self, writer: EventWriter) -> Result<()> {
        self.definitions.count_events(writer.location, writer.events);
        self.archive.close(writer)
    }
}
