//! The RCCL and NCCL operations of our own exports, which need no matching.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use schemas::Writer;
use schemas::rows::{CommMember, GpuCollective};

use super::Layout;
use super::collectives::is_point_to_point;
use crate::collect::{Source, Span};

/// Takes the kernels that the export describes away from those that are matched by their names.
pub fn claim_kernels(source: &mut Source) {
    let mut spans: HashMap<i64, Span> =
        source.exported.iter().filter_map(|part| Some((part.row.correlation?, Span::default()))).collect();
    source.collective_kernels.retain(|kernel| {
        let span = kernel.correlation.and_then(|correlation| spans.get_mut(&correlation));
        span.map(|span| span.cover(kernel.start_ns, kernel.end_ns)).is_none()
    });
    for part in &mut source.exported {
        part.span =
            part.row.correlation.and_then(|correlation| spans.get(&correlation).copied()).unwrap_or_default();
    }
}

/// Returns how many collectives are of communicators on which none was matched.
pub fn write(writer: &mut Writer, layout: &Layout) -> Result<i64> {
    let parts = || {
        let sources = layout.timelines.iter().flatten();
        sources
            .flat_map(|&id| layout.sources[id].exported.iter().map(move |part| (layout.process_of[id], part)))
    };
    let (mut comms, mut members) = (HashMap::new(), BTreeSet::new());
    for (process, part) in parts() {
        let Some((number, (row, places))) = part.row.comm.zip(part.comm.as_deref()) else { continue };
        let comm = comms.get(&number).map_or_else(|| writer.add(row), |&comm| Ok(comm))?;
        comms.insert(number, comm);
        members.extend(places.iter().map(|&member| (comm, member, layout.processes[process].rank)));
    }
    for (comm, member, rank) in members {
        writer.add(&CommMember { comm, member, rank })?;
    }
    for (process, part) in parts() {
        let comm = part.row.comm.and_then(|number| comms.get(&number).copied());
        writer.add(&GpuCollective { process: process as i64, comm, ..part.row })?;
    }
    let collectives =
        || parts().filter(|(_, part)| !is_point_to_point(part.operation)).map(|(_, part)| &part.row);
    let matched: HashSet<_> = collectives().filter(|row| row.ordinal.is_some()).map(|row| row.comm).collect();
    Ok(collectives().filter(|row| !matched.contains(&row.comm)).count() as i64)
}
