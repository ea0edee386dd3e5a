//! OTF2 archives, such as Score-P's. Processes are read one by one, each with its threads in step.

mod attributes;
mod definitions;
mod library;
mod mpi;
mod records;
mod track;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::collect::{ClockKind, Collector, Note};
use crate::discover::plain_name;
use crate::text::input;
use definitions::{Definitions, Process};
use library::Archive;
use mpi::{CommIds, Matcher};
use track::Track;

const REMEDY: &str = "copy the archive again, or let the measurement finish";

pub fn read(path: &Path, collector: &mut Collector) -> Result<()> {
    let expanded = input::is_gzipped(path)?.then(|| tempfile::tempdir_in(collector.scratch)).transpose()?;
    let anchor =
        expanded.as_ref().map_or_else(|| Ok(path.to_owned()), |folder| expand(path, folder.path()))?;
    check_end(&anchor)?;
    check_end(&anchor.with_extension("def"))?;
    let archive = Archive::open(&anchor)?;
    let records =
        archive.definitions()?.with_context(|| format!("its definitions are not all there; {REMEDY}"))?;
    let definitions = Definitions::new(records)?;
    archive.select(
        definitions.processes.iter().flat_map(|process| &process.locations).map(|location| location.id),
    )?;
    let mut comm_ids = CommIds::default();
    for (process, place) in definitions.processes.iter().zip(0..) {
        let id = collector.source("otf2", path);
        let source = &mut collector.sources[id];
        // A lone process of no MPI may be one rank's archive, which its name can tell.
        source.rank = process.rank.or((definitions.processes.len() > 1).then_some(place));
        (source.host, source.devices) = (process.host.clone(), process.devices.clone());
        (source.clock, source.base_ns) = (ClockKind::Common, definitions.base_ns());
        source.epoch_ns = definitions.epoch_ns.map(|epoch_ns| epoch_ns.saturating_sub(source.base_ns));
        let matcher = Matcher::new(&definitions, &mut comm_ids, id, source.rank.unwrap_or(0));
        read_process(&archive, &anchor.with_extension(""), (&definitions, process), id, matcher, collector)?;
    }
    Ok(())
}

/// Expands an archive whose files were gzipped one by one. Returns the new anchor.
fn expand(anchor: &Path, to: &Path) -> Result<PathBuf> {
    let (name, from) = (PathBuf::from(plain_name(anchor)), anchor.with_file_name(""));
    let folder = name.with_extension("");
    fs::create_dir(to.join(&folder))?;
    let mut files = vec![name.clone(), name.with_extension("def")];
    for entry in fs::read_dir(from.join(&folder))
        .with_context(|| format!("cannot read its folder {}", folder.display()))?
    {
        files.push(folder.join(plain_name(&entry?.path())));
    }
    for file in files {
        let path = [from.join(&file).with_added_extension("gz"), from.join(&file)]
            .into_iter()
            .find(|path| path.exists());
        input::expand(&path.unwrap_or_default(), &to.join(&file))
            .with_context(|| file.display().to_string())?;
    }
    Ok(to.join(name))
}

/// The library would read past the end of a truncated file, so its closing marks are checked first.
fn check_end(path: &Path) -> Result<()> {
    // In the anchor file, a NUL follows them.
    const END_OF_FILE: [u8; 2] = [2, 1];
    let file = File::open(path)
        .with_context(|| format!("cannot read {}; an archive needs all its files", path.display()))?;
    let (length, mut end) = (file.metadata()?.len(), [0; 3]);
    if file.read_exact_at(&mut end, length.saturating_sub(3)).is_err()
        || !end.windows(2).any(|pair| pair == END_OF_FILE)
    {
        bail!("{}: offset {length}: the file is truncated; {REMEDY}", path.display());
    }
    Ok(())
}

fn read_process(
    archive: &Archive,
    folder: &Path,
    (definitions, process): (&Definitions, &Process),
    source: usize,
    mut matcher: Matcher,
    collector: &mut Collector,
) -> Result<()> {
    let (mut tracks, mut order) = (Vec::new(), BinaryHeap::new());
    for (location, place) in process.locations.iter().zip(0..) {
        let [events, own] = ["evt", "def"].map(|kind| folder.join(format!("{}.{kind}", location.id)));
        if location.events == 0 && !events.exists() {
            continue;
        }
        check_end(&events)?;
        let has_definitions = own.exists();
        if has_definitions {
            check_end(&own)?;
        }
        let reader =
            archive.events(location.id, has_definitions).with_context(|| events.display().to_string())?;
        order.push(Reverse((0, tracks.len())));
        tracks.push(Some((
            reader,
            Track::new(definitions, location, source, place),
            None,
            0,
            events,
            location.events,
        )));
    }
    while let Some(Reverse((_, index))) = order.pop() {
        let Some((reader, track, next, used, path, expected)) = &mut tracks[index] else { continue };
        let until = order.peek().map_or(u64::MAX, |Reverse((ticks, _))| *ticks);
        let mut advance = || -> Result<Option<u64>> {
            while let Some((ticks, event)) =
                next.take().map_or_else(|| reader.next(), |next| Ok(Some(next)))?
            {
                if ticks > until {
                    *next = Some((ticks, event));
                    return Ok(Some(ticks));
                }
                *used += 1;
                track.event(ticks, event, &mut matcher, collector)?;
            }
            ensure!(reader.count >= *expected, "only {} of {expected} events are there", reader.count);
            Ok(None)
        };
        match advance().with_context(|| format!("{}: near event {used}", path.display()))? {
            Some(ticks) => order.push(Reverse((ticks, index))),
            None => {
                collector.note(
                    Note::SkippedRecords,
                    "OTF2 events of threading, I/O, RMA or parameters",
                    reader.count - *used,
                );
                tracks[index]
                    .take()
                    .map_or(Ok(()), |(_, track, ..)| track.finish(&mut matcher, collector))?;
            }
        }
    }
    matcher.release(0, collector)
}
