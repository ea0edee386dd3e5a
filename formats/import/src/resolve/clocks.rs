//! Sorts the sources into clock domains, and links each domain to the first.

use std::collections::HashMap;

use rustc_hash::FxHashMap;

use super::fit::{Clue, Line, fit};
use super::ranks::Process;
use crate::collect::{Anchor, ClockKind, Source, Span};

pub struct Domain {
    pub host: Option<String>,
    /// Its lowest rank.
    pub rank: i64,
    pub kind: ClockKind,
    pub span: Span,
    pub line: Line,
    /// `None` if nothing links it to the first domain.
    pub error_ns: Option<i64>,
    anchors: FxHashMap<u64, Anchor>,
}

pub struct Clocks {
    pub domains: Vec<Domain>,
    /// The domain of each process.
    pub of_process: Vec<usize>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    All,
    Host(&'a str, ClockKind),
    Rank(i64, ClockKind),
}

/// `spans` is the time that each process has on the timeline.
pub fn align(sources: &[Source], processes: &[Process], spans: &[Span], same_clock: bool) -> Clocks {
    let (mut domains, mut of_process, mut known) = (Vec::new(), Vec::new(), HashMap::new());
    for (process, &span) in processes.iter().zip(spans) {
        let Source { host, clock: kind, .. } = &sources[process.sources[0]];
        let key = match (host, kind) {
            _ if same_clock => Key::All,
            (None, ClockKind::Common) | (_, ClockKind::Aligned) => Key::All,
            (None, _) | (_, ClockKind::Replayed) => Key::Rank(process.rank, *kind),
            (Some(host), _) => Key::Host(host, *kind),
        };
        let index = *known.entry(key).or_insert_with(|| {
            let (span, line, anchors) = Default::default();
            domains.push(Domain {
                host: host.clone(),
                rank: process.rank,
                kind: *kind,
                span,
                line,
                error_ns: None,
                anchors,
            });
            domains.len() - 1
        });
        of_process.push(index);
        let domain = &mut domains[index];
        domain.span = domain.span.join(span);
        for source in process.sources.iter().map(|&source| &sources[source]) {
            for (&key, anchor) in source.collective_anchors.0.iter().chain(&source.message_anchors.0) {
                let anchor = anchor.map(|time_ns| time_ns.saturating_add(source.base_ns));
                domain
                    .anchors
                    .entry(key)
                    .and_modify(|known| *known = known.tightened(anchor))
                    .or_insert(anchor);
            }
        }
    }
    link(&mut domains);
    Clocks { domains, of_process }
}

impl Anchor {
    fn map(self, change: impl Fn(i64) -> i64) -> Self {
        Self { start_ns: self.start_ns.map(&change), end_ns: self.end_ns.map(&change) }
    }

    /// The last start and the first end of two sides on one clock.
    fn tightened(self, other: Self) -> Self {
        Self {
            start_ns: self.start_ns.max(other.start_ns),
            end_ns: self.end_ns.into_iter().chain(other.end_ns).min(),
        }
    }
}

/// A domain is fitted to those that were linked before it, and inherits their error.
fn link(domains: &mut [Domain]) {
    let mut linked: FxHashMap<u64, (Anchor, i64)> = FxHashMap::default();
    let mut is_first = true;
    loop {
        let mut progressed = false;
        for domain in domains.iter_mut().filter(|domain| domain.error_ns.is_none()) {
            let shared = domain.anchors.iter().filter_map(|(key, ours)| Some((*ours, *linked.get(key)?)));
            let (mut clues, inherited): (Vec<_>, Vec<_>) =
                shared.map(|(ours, (theirs, error_ns))| (Clue::new(ours, theirs), error_ns)).unzip();
            let fitted = match std::mem::take(&mut is_first) {
                true => Some((Line::default(), 0)),
                false => fit(&mut clues, domain.kind == ClockKind::Common),
            };
            let Some((line, error_ns)) = fitted else { continue };
            let error_ns = error_ns.saturating_add(inherited.into_iter().max().unwrap_or(0));
            (domain.line, domain.error_ns, progressed) = (line, Some(error_ns), true);
            for (key, anchor) in domain.anchors.drain() {
                linked.entry(key).or_insert((anchor.map(|time_ns| line.align(time_ns)), error_ns));
            }
        }
        if !progressed {
            break;
        }
    }
    // Clocks that count from their hosts' boots are days apart: show them side by side instead.
    let Some((first, others)) = domains.split_first_mut() else { return };
    for domain in others.iter_mut().filter(|domain| domain.error_ns.is_none()) {
        let is_comparable =
            domain.kind == first.kind && matches!(domain.kind, ClockKind::Wall | ClockKind::Common);
        if let Some((ours, theirs)) = domain.span.0.zip(first.span.0).filter(|_| !is_comparable) {
            domain.line.offset_ns = ours.0.saturating_sub(theirs.0);
        }
    }
}
