//! Matches the RCCL and NCCL kernels of different ranks.
//!
//! The members of a group launch its collectives in the same order. So where all have the same sequence,
//! the nth of each is one operation. Where the files name no group, all ranks are taken for one, and
//! that is given up if the matched kernels turn out not to run together.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemas::rows::{Comm, GpuCollective};
use schemas::{Severity, Writer};

use super::{Layout, exported};
use crate::collect::names::UNKNOWN_OPERATION;
use crate::collect::{Group, Source};

/// A kernel: its source, and its place there.
type Place = (usize, usize);

/// The kernels of one group, in order of launch, by process.
pub struct Matching {
    group: Option<usize>,
    members: BTreeMap<usize, Vec<Place>>,
    /// What is known of the order: nothing, that positions agree, or the files' own numbers.
    order: Order,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Unknown,
    Position,
    Sequence,
}

impl Matching {
    fn ordinals<'a>(&'a self, sources: &'a [Source]) -> impl Iterator<Item = (usize, Place, Option<i64>)> {
        self.members.iter().flat_map(move |(&process, places)| {
            places.iter().zip(0..).map(move |(&(source, index), position)| {
                let ordinal = match self.order {
                    Order::Unknown => None,
                    Order::Position => Some(position),
                    Order::Sequence => sources[source].collective_kernels[index].sequence,
                };
                (process, (source, index), ordinal)
            })
        })
    }
}

/// Whether no member can end it before all have started it.
fn synchronises(operation: &str) -> bool {
    ["ncclAllReduce", "ncclAllGather", "ncclReduceScatter", "ncclAllToAll", UNKNOWN_OPERATION]
        .contains(&operation)
}

pub fn is_point_to_point(operation: &str) -> bool {
    ["ncclSend", "ncclRecv", "ncclSendRecv"].contains(&operation)
}

/// `timelines` holds the sources of each process whose events are kept.
pub fn match_kernels(sources: &[Source], timelines: &[Vec<usize>]) -> Vec<Matching> {
    let mut groups: BTreeMap<Option<usize>, BTreeMap<usize, Vec<Place>>> = BTreeMap::new();
    for (process, timeline) in timelines.iter().enumerate() {
        for &source in timeline {
            for (index, kernel) in sources[source].collective_kernels.iter().enumerate() {
                if !is_point_to_point(kernel.operation) && (!kernel.is_early || kernel.sequence.is_some()) {
                    groups.entry(kernel.group).or_default().entry(process).or_default().push((source, index));
                }
            }
        }
    }
    let kernel = |&(source, index): &Place| &sources[source].collective_kernels[index];
    let matchings = groups.into_iter().map(|(group, mut members)| {
        for places in members.values_mut() {
            places.sort_by_key(|place| {
                (sources[place.0].lifetime().0, kernel(place).correlation, kernel(place).start_ns)
            });
        }
        let is_numbered = |places: &Vec<Place>| {
            BTreeSet::from_iter(places.iter().filter_map(|place| kernel(place).sequence)).len()
                == places.len()
        };
        let operations =
            |places: &Vec<Place>| Vec::from_iter(places.iter().map(|place| kernel(place).operation));
        let order = if members.values().all(is_numbered) {
            Order::Sequence
        } else if BTreeSet::from_iter(members.values().map(operations)).len() == 1 {
            Order::Position
        } else {
            Order::Unknown
        };
        Matching { group, members, order }
    });
    matchings.collect()
}

/// Gives each source the matched operations from which its clock can be aligned.
pub fn set_anchors(matchings: &[Matching], sources: &mut [Source]) {
    for source in sources.iter_mut().filter(|source| !source.uses_mpi) {
        source.collective_anchors.0.clear();
    }
    for Source { exported, collective_anchors, .. } in sources.iter_mut() {
        for part in exported.iter().filter(|part| synchronises(part.operation)) {
            if let Some((place, (start_ns, end_ns))) = part.row.comm.zip(part.row.ordinal).zip(part.span.0) {
                collective_anchors.add(("exported", place), Some(start_ns), Some(end_ns));
            }
        }
    }
    for matching in matchings {
        for (_, (source, index), ordinal) in Vec::from_iter(matching.ordinals(sources)) {
            let Source { collective_kernels, collective_anchors, .. } = &mut sources[source];
            let kernel = &collective_kernels[index];
            if ordinal.is_some() && synchronises(kernel.operation) {
                collective_anchors.add(
                    ("gpu", matching.group, ordinal),
                    Some(kernel.start_ns),
                    Some(kernel.end_ns),
                );
            }
        }
    }
}

/// Gives up the matches by position whose members do not run together on the aligned timeline.
/// True if there were any.
pub fn reject_disjoint(
    matchings: &mut [Matching],
    sources: &[Source],
    aligned: impl Fn(usize, i64) -> i64,
) -> bool {
    /// Traces time kernels to a few microseconds.
    const SLACK_NS: i64 = 50_000;
    let mut any = false;
    for matching in matchings.iter_mut().filter(|matching| matching.order == Order::Position) {
        let mut together: BTreeMap<_, (i64, i64)> = BTreeMap::new();
        for (_, (source, index), ordinal) in matching.ordinals(sources) {
            let kernel = &sources[source].collective_kernels[index];
            if synchronises(kernel.operation) {
                let (start_ns, end_ns) = together.entry(ordinal).or_insert((i64::MIN, i64::MAX));
                *start_ns = aligned(source, kernel.start_ns).max(*start_ns);
                *end_ns = aligned(source, kernel.end_ns).min(*end_ns);
            }
        }
        let disjoint =
            together.values().filter(|(start_ns, end_ns)| start_ns.saturating_sub(*end_ns) > SLACK_NS);
        if disjoint.count() * 10 > together.len() {
            (matching.order, any) = (Order::Unknown, true);
        }
    }
    any
}

pub fn write(
    writer: &mut Writer,
    matchings: &[Matching],
    layout: &Layout,
    groups: &BTreeMap<usize, Group>,
) -> Result<()> {
    let Layout { sources, processes, timelines, .. } = layout;
    let (mut comms, mut ordinals) = (BTreeMap::new(), BTreeMap::new());
    let mut unmatched = exported::write(writer, layout)?;
    for matching in matchings {
        let group = matching.group.and_then(|group| groups.get(&group)).cloned().unwrap_or_default();
        if matching.order == Order::Unknown {
            unmatched += matching.members.values().map(Vec::len).sum::<usize>() as i64;
        }
        let seen =
            job::Ranks::from_iter(matching.members.keys().map(|&process| processes[process].rank as u32));
        let size = group.size.unwrap_or_else(|| seen.count_below(u32::MAX).into());
        let members = group.members.or_else(|| Some(seen.to_string()));
        let name = Some(group.name).filter(|name| !name.is_empty());
        comms.insert(matching.group, writer.add(&Comm { name, size, members, ..Comm::default() })?);
        ordinals.extend(matching.ordinals(sources).map(|(_, place, ordinal)| (place, ordinal)));
    }
    for (process, timeline) in (0..).zip(timelines) {
        for &source in timeline {
            for (index, kernel) in sources[source].collective_kernels.iter().enumerate() {
                let row = GpuCollective {
                    process,
                    name: writer.name(kernel.operation)?,
                    correlation: kernel.correlation,
                    comm: comms.get(&kernel.group).copied(),
                    ordinal: ordinals.get(&(source, index)).copied().flatten(),
                    bytes: kernel.bytes,
                    peer: kernel.peer,
                    call_correlation: None,
                };
                writer.add(&row)?;
            }
        }
    }
    if unmatched > 0 {
        let message = format!(
            "{unmatched} RCCL or NCCL kernels were not matched across ranks: the ranks' sequences differ, or the \
             files do not tell their process groups; trace the same steps on every rank"
        );
        writer.diagnose(Severity::Warning, "collectives_unmatched", None, Some(unmatched), &message)?;
    }
    Ok(())
}
