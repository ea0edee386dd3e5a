//! The processes of a run, their clocks, and the span of each that counts.

use super::kinds::Numbered;
use super::{Class, Device, Trace};
use crate::spans::{FOREVER_NS, Span, Spans, bounded, hull};
use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use schemas::{Store, rows};

#[derive(Default)]
pub(crate) struct Process {
    pub world: Option<i64>,
    pub rank: i32,
    pub host: Option<String>,
    pub command: Option<String>,
    /// Its rank's data reaches the rank's end.
    pub is_complete: bool,
    /// When it, or its rank, was last heard of.
    pub last_seen_ns: Option<i64>,
    /// Numbers the hosts' clocks.
    pub clock: usize,
    /// Times can be compared only within one domain.
    pub domain: usize,
    /// What was added to its stored times.
    pub shift_ns: i64,
    /// From `MPI_Init` to `MPI_Finalize`, else from its first event to its last.
    pub window: Span,
    /// When the first process of its world and clock domain began.
    pub origin_ns: i64,
    pub has_init: bool,
    pub has_finalize: bool,
    /// The thread that stands for the process.
    pub main_lane: Option<usize>,
    pub gpu_lane: Option<usize>,
    pub device: Device,
    /// Where its events are missing.
    pub gaps: Spans,
    /// Its exact time in MPI, without `MPI_Init` and `MPI_Finalize`.
    pub total_mpi_ns: Option<i64>,
}

impl Process {
    pub fn uses_mpi(&self) -> bool {
        self.main_lane.is_some() || self.total_mpi_ns.is_some()
    }

    pub(super) fn shift(&mut self, by_ns: i64) {
        (self.shift_ns, self.origin_ns) = (by_ns, self.origin_ns + by_ns);
        self.window = (self.window.0 + by_ns, self.window.1 + by_ns);
        self.device.shift(by_ns);
    }
}

pub(super) fn load(store: &Store) -> Result<Vec<Process>> {
    let ranks: FxHashMap<i64, rows::Rank> =
        store.table::<rows::Rank>()?.into_iter().map(|rank| (rank.rank, rank)).collect();
    let clocks = store.table::<rows::Clock>()?.into_iter();
    let unlinked: FxHashSet<_> =
        clocks.filter(|clock| clock.error_ns.is_none()).map(|clock| clock.host).collect();
    let mut clocks = Numbered::default();
    let describe = |row: rows::Process| {
        let rank = ranks.get(&row.rank);
        let host = row.host.or_else(|| rank?.host.clone());
        // Ranks on unnamed hosts need not share a clock.
        let clock = clocks.number(host.clone().ok_or(row.rank)) as usize;
        let is_complete = rank.is_none_or(|rank| rank.complete);
        Process {
            world: row.world,
            rank: row.rank as i32,
            is_complete,
            command: row.command,
            last_seen_ns: row.end_ns.max(rank.and_then(|rank| rank.end_ns)).map(bounded),
            clock,
            domain: if unlinked.contains(&host) { clock + 1 } else { 0 },
            host,
            ..Process::default()
        }
    };
    let mut processes: Vec<Process> = store.table()?.into_iter().map(describe).collect();

    let mut gaps = vec![Vec::new(); processes.len()];
    for gap in store.table::<rows::Gap>()? {
        if let Some(gaps) = gaps.get_mut(gap.process as usize) {
            gaps.push((bounded(gap.start_ns), gap.end_ns.map_or(FOREVER_NS, bounded)));
        }
    }
    processes.iter_mut().zip(gaps).for_each(|(process, gaps)| process.gaps = Spans::from_iter(gaps));
    Ok(processes)
}

pub(super) fn find_windows(store: &Store, trace: &mut Trace) -> Result<()> {
    let mut events: Vec<Option<Span>> = trace.processes.iter().map(|process| process.device.hull).collect();
    let mut include = |process: usize, span: Span| {
        if let Some(known) = events.get_mut(process) {
            *known = Some(known.map_or(span, |known| hull(known, span)));
        }
    };
    let sql =
        "SELECT process, min(start_ns), max(start_ns + coalesce(duration_ns, 0)) FROM raw.regions GROUP BY 1";
    for (process, start_ns, end_ns) in store.all::<(i64, i64, i64)>(sql, &[])? {
        include(process as usize, (bounded(start_ns), bounded(end_ns)));
    }
    let mut marks = vec![(None, None); trace.processes.len()];
    for lane in trace.lanes.iter().filter(|lane| lane.tid.is_some()) {
        include(lane.process, (trace.start_ns(lane.nodes.start), trace.end_ns(lane.nodes.end - 1)));
        // Only enquiries can come before the one or after the other.
        let find = |nodes: &mut dyn Iterator<Item = u32>, class| {
            nodes.take(1000).find(|&node| trace.kind(node).class == class)
        };
        let (init, finalize) = &mut marks[lane.process];
        *init = init.or(find(&mut lane.nodes.clone(), Class::Init).map(|node| trace.end_ns(node)));
        *finalize = finalize
            .or(find(&mut lane.nodes.clone().rev(), Class::Finalize).map(|node| trace.start_ns(node)));
    }
    for row in store.table::<rows::MpiWindow>()? {
        if let Some((init, finalize)) = marks.get_mut(row.process as usize) {
            (*init, *finalize) = (row.start_ns.map(bounded).or(*init), row.end_ns.map(bounded).or(*finalize));
        }
    }
    for total in store.table::<rows::MpiTotal>()? {
        let is_boundary = Class::of(trace.name(total.name as u32)).is_boundary();
        if let Some(process) = trace.processes.get_mut(total.process as usize) {
            *process.total_mpi_ns.get_or_insert(0) +=
                if is_boundary { 0 } else { bounded(total.duration_ns) };
        }
    }
    let mut origins_ns = FxHashMap::default();
    for ((process, events), (init, finalize)) in trace.processes.iter_mut().zip(events).zip(marks) {
        let Some(start_ns) = init.or(process.device.drained_ns()).or(events.map(|span| span.0)) else {
            continue;
        };
        // A rank that was killed between two calls ran on until then.
        let killed_ns = process.last_seen_ns.filter(|_| init.is_some());
        let end_ns = finalize.or(killed_ns.max(events.map(|span| span.1))).unwrap_or(start_ns);
        process.window = (start_ns, end_ns.max(start_ns));
        (process.has_init, process.has_finalize) = (init.is_some(), finalize.is_some());
        let origin_ns = origins_ns.entry((process.world, process.domain)).or_insert(start_ns);
        *origin_ns = start_ns.min(*origin_ns);
    }
    for process in &mut trace.processes {
        process.origin_ns = origins_ns.get(&(process.world, process.domain)).copied().unwrap_or(0);
    }
    Ok(())
}
