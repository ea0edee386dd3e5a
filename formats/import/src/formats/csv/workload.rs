//! A workload folder of rocprof-compute: the machine, and the tables of many passes over one program.

use anyhow::Result;

use super::dispatches::{self, Supplement};
use super::{Kind, Output, fields, open};
use crate::collect::{ClockKind, Collector, Device, Fields, Note, Source};
use crate::discover::{Found, plain_name};
use crate::formats::{Format, reading};

/// What `sysinfo.csv` and `roofline.csv` say.
#[derive(Default)]
pub struct Machine {
    pub system: Fields,
    /// Of the first device, as rocprof-compute takes it: its tables number the GPUs in another way.
    pub roofline: Fields,
}

impl Machine {
    pub fn describe(&self, source: &mut Source) {
        let mut device = Device::new(&self.system);
        device.properties.extend(self.roofline.ceilings());
        for number in Vec::from_iter(source.devices.keys().copied()) {
            source.describe_device(number, &device);
        }
        source.host = self.system.text(&["hostname"]).or(source.host.take());
        source.command = self.system.text(&["command"]);
    }
}

/// What part a table has, in the order of reading. All have the same kind of content, so only the names
/// that rocprof-compute gives them can tell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Joined,
    Timestamps,
    Pass,
    Level,
}

fn part(file: &Found) -> Option<Part> {
    let name = plain_name(&file.path).to_ascii_lowercase();
    match name.trim_start_matches("results_") {
        _ if file.format != Format::Csv(Kind::Dispatches) => None,
        "pmc_perf.csv" => Some(Part::Joined),
        "timestamps.csv" => Some(Part::Timestamps),
        name if name.starts_with("pmc_perf_") => Some(Part::Pass),
        name => name.starts_with("sq_").then_some(Part::Level),
    }
}

/// Reads, and removes from `files`, those of one folder that belong to a workload.
pub fn read_workload(files: &mut Vec<Found>, collector: &mut Collector) -> Result<Machine> {
    let mut machine = Machine::default();
    for (kind, row) in [(Kind::System, &mut machine.system), (Kind::Roofline, &mut machine.roofline)] {
        for file in files.extract_if(.., |file| file.format == Format::Csv(kind)) {
            *row = reading(&file, collector, |_| {
                let mut table = open(&file.path)?;
                if !table.advance()? {
                    return Err(table.error("the table has no row; the file is truncated, so copy it again"));
                }
                fields(&table)
            })?;
        }
    }
    let mut tables = Vec::from_iter(files.extract_if(.., |file| part(file).is_some()));
    tables.sort_by_key(part);
    let is_joined = tables.first().and_then(part) == Some(Part::Joined);
    let (first_source, mut supplement) = (collector.sources.len(), Supplement::default());
    for file in &tables {
        let before = collector.sources.len();
        let mut output = Output::new(file, &machine);
        output.format = "rocprof-compute";
        reading(file, collector, |collector| {
            let mut table = open(&file.path)?;
            dispatches::read(&mut table, &mut output, collector, &supplement)?;
            collector.note(Note::RoundedTimes, &file.path.display().to_string(), table.rounded_times());
            Ok(())
        })?;
        output.finish(collector);
        for source in &mut collector.sources[before..] {
            (source.task, source.clock) = (first_source, ClockKind::Replayed);
            supplement.counters.extend(&source.counters);
        }
        // The joined table's durations are the ones that rocprof-compute's metrics use.
        (supplement.omits_dispatches, supplement.omits_durations) =
            (collector.sources.len() > first_source, is_joined);
    }
    Ok(machine)
}
