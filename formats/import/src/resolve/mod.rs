//! Settles what no single file can tell: ranks, passes, matches and clocks. Then writes the run.

mod clocks;
mod collectives;
mod describe;
mod exported;
mod fit;
mod passes;
pub mod ranks;
mod replay;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::collect::{Collector, Source, Span};
use crate::{Options, RankRule};
use clocks::Clocks;
use ranks::Process;

/// Where each source belongs in the run.
pub struct Layout {
    sources: Vec<Source>,
    processes: Vec<Process>,
    process_of: Vec<usize>,
    /// For each process, the sources whose events are kept. Other passes give only their counters.
    timelines: Vec<Vec<usize>>,
    /// For each process, its time on the timeline by its own clock.
    spans: Vec<Span>,
    clocks: Clocks,
    /// The first event, by the reference clock.
    origin_ns: i64,
}

impl Layout {
    fn has_kernel_trace(&self, process: usize) -> bool {
        self.timelines[process].iter().any(|&source| self.sources[source].has_kernel_trace)
    }

    /// A time of a process's clock, on the run's timeline.
    fn aligned(&self, process: usize, time_ns: i64) -> i64 {
        self.clocks.domains[self.clocks.of_process[process]]
            .line
            .align(time_ns)
            .saturating_sub(self.origin_ns)
    }

    /// A time as a source gave it, on the run's timeline.
    fn time(&self, source: usize, time_ns: i64) -> i64 {
        self.aligned(self.process_of[source], time_ns.saturating_add(self.sources[source].base_ns))
    }

    fn span(&self, process: usize) -> Span {
        Span(
            self.spans[process]
                .0
                .map(|(start, end)| (self.aligned(process, start), self.aligned(process, end))),
        )
    }
}

/// The pieces of a process's trace, and one counter pass if they have no kernels.
fn timeline(sources: &[Source], process: &Process) -> Vec<usize> {
    let (mut kept, passes): (Vec<_>, Vec<_>) =
        process.sources.iter().partition(|&&source| sources[source].counters.is_empty());
    if !kept.iter().any(|&source: &usize| sources[source].has_kernel_trace) {
        kept.extend(passes.iter().find(|&&source| sources[source].has_kernel_trace).or(passes.first()));
    }
    kept
}

/// Returns the number of ranks.
pub fn commit(collector: Collector, options: &Options, formats: &str, paths: &[PathBuf]) -> Result<usize> {
    let Collector { writer, mut sources, spool, groups, series, notes, events, .. } = collector;
    if events == 0 {
        let paths = Vec::from_iter(paths.iter().take(3).map(|path| path.display().to_string())).join(", ");
        bail!(
            "{paths}: there is no kernel, call, region or counter to import; check what the profiler was asked to trace"
        );
    }
    let ranks = ranks::assign(&sources, &options.ranks)?;
    let processes = ranks::processes(&sources, &ranks, !matches!(options.ranks, RankRule::Detect))?;
    let mut process_of = vec![0; sources.len()];
    for (index, process) in processes.iter().enumerate() {
        process.sources.iter().for_each(|&source| process_of[source] = index);
    }
    let timelines = Vec::from_iter(processes.iter().map(|process| timeline(&sources, process)));
    for source in sources.iter_mut().filter(|source| source.has_kernel_trace) {
        source.counted_span = Span::default();
    }
    let lifetime = |timeline: &Vec<usize>| {
        timeline.iter().map(|&source| sources[source].lifetime()).fold(Span::default(), Span::join)
    };
    let spans = Vec::from_iter(timelines.iter().map(lifetime));

    sources.iter_mut().for_each(exported::claim_kernels);
    let mut matchings = collectives::match_kernels(&sources, &timelines);
    let clocks = loop {
        collectives::set_anchors(&matchings, &mut sources);
        let clocks = clocks::align(&sources, &processes, &spans, options.same_clock);
        let aligned = |source: usize, time_ns: i64| {
            clocks.domains[clocks.of_process[process_of[source]]]
                .line
                .align(time_ns.saturating_add(sources[source].base_ns))
        };
        if !collectives::reject_disjoint(&mut matchings, &sources, aligned) {
            break clocks;
        }
    };
    let starts = clocks.domains.iter().filter_map(|domain| Some(domain.line.align(domain.span.0?.0)));
    let origin_ns = starts.min().unwrap_or(0);
    let layout = Layout { sources, processes, process_of, timelines, spans, clocks, origin_ns };

    let groups = BTreeMap::from_iter(groups.into_iter().map(|(group, index)| (index, group)));
    collectives::write(writer, &matchings, &layout, &groups)?;
    let hosts = describe::clocks(writer, &layout)?;
    let rank_count = describe::run(writer, &layout, &hosts, formats)?;
    describe::notes(writer, &notes)?;
    replay::replay(writer, &layout, &hosts, &series, spool)?;
    Ok(rank_count)
}
