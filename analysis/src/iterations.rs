//! Finds what repeats in a run, so that imbalance can be shown over time.

use crate::profile::ratio;
use crate::spans::{Span, clipped, hull, span};
use crate::trace::{Class, Trace};
use crate::window::Frame;
use crate::{Iterations, Step};
use anyhow::Result;
use schemas::Store;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MIN_ITERATIONS: usize = 3;
const MAX_STEPS: usize = 200;

/// The steps of one rank. Each holds one or more iterations, and runs from the first's start to the last's end.
struct Cut {
    member: usize,
    steps: Vec<Span>,
}

fn per_step(count: usize) -> usize {
    count.div_ceil(MAX_STEPS).max(1)
}

fn cut(member: usize, iterations: &[Span]) -> Cut {
    let steps =
        iterations.chunks(per_step(iterations.len())).map(|chunk| (chunk[0].0, chunk[chunk.len() - 1].1));
    Cut { member, steps: steps.collect() }
}

pub(crate) fn find(store: &Store, trace: &Trace, frame: &Frame) -> Result<Option<Iterations>> {
    let members = frame.members.iter().copied();
    let lanes: BTreeMap<usize, usize> =
        members.filter_map(|member| Some((member, lane(trace, member)?))).collect();
    if lanes.len() < 2 {
        return Ok(None);
    }
    let found = by_region(store, frame, &lanes)?.or_else(|| by_collective(trace, frame, &lanes));
    let Some((marker, count, cuts)) = found else { return Ok(None) };
    let useful: Vec<_> = cuts.iter().map(|cut| useful_ns(trace, lanes[&cut.member], &cut.steps)).collect();
    let step = |index: usize| {
        let ranks = cuts.iter().map(|cut| Reverse(trace.processes[cut.member].rank));
        let useful: Vec<_> = useful.iter().map(|steps_ns| steps_ns[index]).zip(ranks).collect();
        let (max_useful_ns, Reverse(slowest_rank)) = *useful.iter().max()?;
        let mean = useful.iter().map(|useful| useful.0 as f64).sum::<f64>() / useful.len() as f64;
        let (start_ns, end_ns) = cuts.iter().map(|cut| cut.steps[index]).reduce(hull)?;
        let first = index * per_step(count);
        let step = Step {
            first: first as i64,
            count: per_step(count).min(count - first) as i64,
            start_ns,
            end_ns,
            mean_useful_ns: mean as i64,
            max_useful_ns,
            slowest_rank,
            load_balance: ratio(mean, max_useful_ns as f64).unwrap_or(1.0),
        };
        let (from_ns, to_ns) = clipped((start_ns, end_ns), frame.cover.span);
        (from_ns < to_ns).then_some(step)
    };
    let steps: Vec<Step> = (0..cuts[0].steps.len()).filter_map(step).collect();
    let count = steps.iter().map(|step| step.count).sum();
    Ok((count > 0).then_some(Iterations { marker, count, steps }))
}

/// The lane on which a process communicates most often.
fn lane(trace: &Trace, member: usize) -> Option<usize> {
    let process = &trace.processes[member];
    process.main_lane.into_iter().chain(process.gpu_lane).max_by_key(|&lane| trace.lanes[lane].nodes.len())
}

/// The time outside a lane's calls in each of some spans, which are in order.
fn useful_ns(trace: &Trace, lane: usize, spans: &[Span]) -> Vec<i64> {
    let mut nodes = trace.lanes[lane].nodes.clone();
    let useful_ns = |&span: &Span| {
        let mut useful_ns = span.1 - span.0;
        for node in nodes.clone().take_while(|&node| trace.start_ns(node) < span.1) {
            let call = clipped((trace.start_ns(node), trace.end_ns(node)), span);
            (useful_ns, nodes.start) = (useful_ns - (call.1 - call.0), node);
        }
        useful_ns.max(0)
    };
    spans.iter().map(useful_ns).collect()
}

/// What marks the iterations, how many there are, and each rank's steps.
type Found = Option<(String, usize, Vec<Cut>)>;

/// The longest region that every rank enters equally often, if it covers half the run.
/// PyTorch numbers its steps' names.
fn by_region(store: &Store, frame: &Frame, lanes: &BTreeMap<usize, usize>) -> Result<Found> {
    let regions = "SELECT r.process, r.start_ns, r.duration_ns, n.text FROM raw.regions r JOIN
        (SELECT rowid AS id, regexp_replace(text, '[ #_]+[0-9]+$', '') AS text FROM raw.names) n ON n.id = r.name
        WHERE r.duration_ns > 0";
    let sql = format!(
        "SELECT text, min(times) FROM
           (SELECT text, count(*) AS times, sum(duration_ns) AS ns FROM ({regions}) GROUP BY text, process)
         GROUP BY text HAVING count(*) = ? AND min(times) = max(times) AND min(times) >= ? AND max(ns) >= ?
         ORDER BY sum(ns) DESC, text LIMIT 1"
    );
    let least = [lanes.len() as i64, MIN_ITERATIONS as i64, (frame.run.1 - frame.run.0) / 2];
    let Some((name, count)) = store.all::<(String, i64)>(&sql, &least.map(Into::into))?.pop() else {
        return Ok(None);
    };
    let mut iterations: BTreeMap<usize, Vec<Span>> = BTreeMap::new();
    let sql = format!("SELECT process, start_ns, duration_ns FROM ({regions}) WHERE text = ?");
    store.each(&sql, &[name.as_str().into()], |(process, start_ns, duration_ns): (i64, i64, i64)| {
        iterations.entry(process as usize).or_default().push(span(start_ns, duration_ns));
        Ok(())
    })?;
    for spans in iterations.values_mut() {
        spans.sort_unstable();
        // What lies between two regions is a part of the next iteration.
        (1..spans.len()).for_each(|at| spans[at].0 = spans[at].0.min(spans[at - 1].1));
    }
    let cuts = iterations.iter().map(|(&member, spans)| cut(member, spans));
    Ok(iterations.keys().eq(lanes.keys()).then(|| (name, count as usize, cuts.collect())))
}

/// The collective that every rank calls equally often and that spans most of the run; of those that
/// span it about equally, the most frequent. Its longest pause does not count, or a call that reads the
/// input before the main loop and once after it would win.
fn by_collective(trace: &Trace, frame: &Frame, lanes: &BTreeMap<usize, usize>) -> Found {
    let &first_lane = lanes.values().next()?;
    let mut places: BTreeMap<u32, (usize, Span, i64)> = BTreeMap::new();
    for node in trace.lanes[first_lane].nodes.clone() {
        let kind = trace.kind(node);
        if matches!(kind.class, Class::Barrier | Class::AllToAll | Class::OneToAll | Class::AllToOne) {
            let start_ns = trace.start_ns(node);
            let (count, span, pause_ns) = places.entry(kind.place).or_insert((0, (start_ns, start_ns), 0));
            *pause_ns = (start_ns - span.1).max(*pause_ns);
            (*count, span.1) = (*count + 1, trace.end_ns(node));
        }
    }
    let mut places: Vec<_> = places.into_iter().filter(|(_, (count, ..))| *count >= MIN_ITERATIONS).collect();
    let tenth_ns = ((frame.run.1 - frame.run.0) / 10).max(1);
    places.sort_by_key(|&(_, (count, span, pause_ns))| {
        (Reverse(((span.1 - span.0 - pause_ns) / tenth_ns).min(6)), Reverse(count), span)
    });
    places.into_iter().take(8).find_map(|(place, (count, ..))| {
        let cut_lane = |(&member, &lane): (&usize, &usize)| {
            let mut start_ns = trace.processes[member].window.0;
            let ends = trace.lanes[lane].nodes.clone().filter(|&node| trace.kind(node).place == place);
            let iterations: Vec<Span> =
                ends.map(|node| (std::mem::replace(&mut start_ns, trace.end_ns(node)), start_ns)).collect();
            (iterations.len() == count).then(|| cut(member, &iterations))
        };
        let cuts = lanes.iter().map(cut_lane).collect::<Option<_>>()?;
        Some((trace.place(place).describe(), count, cuts))
    })
}
