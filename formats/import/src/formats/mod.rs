//! The readers, one module for each family of formats.

mod chrome;
mod csv;
mod otf2;
mod rocprofv3_json;
mod sqlite;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::collect::{Collector, Note};
use crate::discover::{Found, natural_order, plain_name};
use crate::text::input;
use crate::text::json::Json;

/// In order of preference, where one run was written in several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Sqlite,
    Rocprofv3Json,
    Csv(csv::Kind),
    RocprofJson,
    Kineto,
    Otf2,
}

#[derive(Clone, Copy)]
pub enum Sniffed {
    Known(Format),
    /// A profiler's file that is of no use to us, and why.
    NoEvents(&'static str),
    Unknown,
}

pub fn sniff(path: &Path) -> Result<Sniffed> {
    let head = input::head(&mut input::text(path)?, 4096)?;
    Ok(match head.trim_ascii_start() {
        [] => bail!("offset 0: the file is empty; let the profiler finish, or leave the file out"),
        _ if head.starts_with(b"SQLite format 3\0") => sqlite::sniff(path)?,
        _ if head.get(2..7) == Some(b"OTF2\0") => Sniffed::Known(Format::Otf2),
        _ if head.get(257..262) == Some(b"ustar") || head.starts_with(b"PK\x03\x04") => {
            bail!("it is an archive of files; unpack it first")
        }
        [b'{', ..] => sniff_json(&mut Json::new(input::text(path)?))?,
        // A table's title can begin with a bracket too.
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            sniff_array(&mut Json::new(input::text(path)?))?
        }
        _ if head.contains(&0) => Sniffed::Unknown,
        _ => csv::sniff(path)?,
    })
}

fn sniff_json(json: &mut Json) -> Result<Sniffed> {
    let mut format = None;
    let searched = json.object(|json, key| {
        match key {
            b"rocprofiler-sdk-tool" => format = Some(Format::Rocprofv3Json),
            // Only rocprof begins with an empty event.
            b"traceEvents" if json.opens_with(b"[{}")? => format = Some(Format::RocprofJson),
            b"traceEvents" => format = Some(Format::Kineto),
            _ => return json.skip(),
        }
        bail!("found")
    });
    format.map_or_else(|| searched.map(|()| Sniffed::Unknown), |format| Ok(Sniffed::Known(format)))
}

/// Chrome's events, with no object around them, are known by the first one's phase.
fn sniff_array(json: &mut Json) -> Result<Sniffed> {
    let mut sniffed = Sniffed::Unknown;
    json.opens_with(b"[")?;
    json.field(b"ph", |json| json.skip().map(|()| sniffed = Sniffed::Known(Format::Kineto)))?;
    Ok(sniffed)
}

/// The files that may lie beside a table and describe its GPUs.
pub fn descriptions(file: &Found) -> Vec<PathBuf> {
    let names = match file.format {
        Format::Csv(csv::Kind::Dispatches) => vec!["sysinfo.csv".into(), "roofline.csv".into()],
        Format::Csv(_) => vec![format!("{}agent_info.csv", prefix(&file.path))],
        _ => Vec::new(),
    };
    names.iter().map(|name| file.path.with_file_name(name)).collect()
}

/// What the names of one process's files share: `17_` of `17_kernel_trace.csv` and `17_results.db`.
fn prefix(path: &Path) -> String {
    const ENDINGS: [&str; 17] = [
        "agent_info",
        "counter_collection",
        "counter_collection_trace",
        "hip_api_trace",
        "hsa_api_trace",
        "kernel_trace",
        "marker_api_trace",
        "memory_allocation_trace",
        "memory_copy_trace",
        "ompt_trace",
        "rccl_api_trace",
        "rccl_trace",
        "regions_trace",
        "results",
        "rocdecode_api_trace",
        "rocjpeg_api_trace",
        "scratch_memory_trace",
    ];
    let name = plain_name(path);
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let lower = stem.to_ascii_lowercase();
    let length = ENDINGS.iter().find_map(|ending| lower.strip_suffix(ending)).map_or(stem.len(), str::len);
    stem[..length].to_owned()
}

/// Runs a reader, and names the file in its errors.
fn reading<T>(
    file: &Found,
    collector: &mut Collector,
    read: impl FnOnce(&mut Collector) -> Result<T>,
) -> Result<T> {
    let result = read(collector).with_context(|| file.path.display().to_string());
    collector.finished(file.bytes);
    result
}

/// Returns how many files were read.
pub fn read_all(files: Vec<Found>, collector: &mut Collector) -> Result<usize> {
    let mut folders: BTreeMap<PathBuf, Vec<Found>> = BTreeMap::new();
    let (mut seen, mut count) = (HashSet::new(), 0);
    for file in files {
        if seen.insert(file.path.with_file_name(plain_name(&file.path))) {
            folders.entry(file.path.with_file_name("")).or_default().push(file);
        } else {
            collector.note(Note::RepeatedFile, &file.path.display().to_string(), 1);
        }
    }
    let mut folders = Vec::from_iter(folders);
    folders.sort_by(|a, b| natural_order(&a.0, &b.0));
    for (_, files) in folders {
        count += files.len();
        read_folder(files, collector)?;
    }
    Ok(count)
}

fn read_folder(mut files: Vec<Found>, collector: &mut Collector) -> Result<()> {
    let machine = csv::read_workload(&mut files, collector)?;
    let mut outputs: BTreeMap<PathBuf, Vec<Found>> = BTreeMap::new();
    for file in files {
        let is_alone = matches!(file.format, Format::Kineto | Format::Otf2);
        let key = if is_alone { file.path.clone() } else { prefix(&file.path).into() };
        outputs.entry(key).or_default().push(file);
    }
    let mut outputs = Vec::from_iter(outputs.into_values());
    outputs.sort_by(|a, b| natural_order(&a[0].path, &b[0].path));
    for mut files in outputs {
        files.sort_by_key(|file| file.format);
        let best = files[0].format;
        let mut output = csv::Output::new(&files[0], &machine);
        for file in &files {
            if matches!(best, Format::Sqlite | Format::Rocprofv3Json) && file.format != best {
                collector.note(Note::RepeatedFile, &file.path.display().to_string(), 1);
                collector.finished(file.bytes);
                continue;
            }
            reading(file, collector, |collector| match file.format {
                Format::Sqlite => sqlite::read(&file.path, collector),
                Format::Rocprofv3Json => rocprofv3_json::read(&file.path, collector),
                Format::Csv(kind) => output.read(&file.path, kind, collector),
                Format::RocprofJson => chrome::rocprof::read(&file.path, output.first_source(), collector),
                Format::Kineto => chrome::kineto::read(&file.path, collector),
                Format::Otf2 => otf2::read(&file.path, collector),
            })?;
        }
        output.finish(collector);
    }
    Ok(())
}
