//! Findings that need no late rank: time that all ranks lose in transfers or in MPI-IO, and
//! imbalance that only the totals show.

use super::observe::Observer;
use super::{Case, MIN_COST_NS, wording};
use crate::trace::{Class, OpClass};
use crate::units::{bytes, capitalised, counted, duration, named_ranks, percent};
use crate::{Cause, Finding};
use anyhow::Result;
use std::collections::BTreeMap;

/// Every job moves some data. It is a finding from this share of all ranks' time.
const MIN_SHARE: f64 = 0.15;
/// Below this many bytes a call, the number of calls matters more than their size.
const SMALL_BYTES: i64 = 16_384;
const MAX_LOAD_BALANCE: f64 = 0.9;

/// Time by place, and by process.
#[derive(Default)]
struct Loss(BTreeMap<u32, i64>, BTreeMap<usize, i64>);

impl Loss {
    fn add(&mut self, place: u32, process: usize, ns: i64) {
        *self.0.entry(place).or_default() += ns;
        *self.1.entry(process).or_default() += ns;
    }
}

pub(super) fn findings(observer: &Observer, case: &Case) -> Result<Vec<Finding>> {
    let trace = case.trace;
    let [mut messages, mut files, mut kernels] = [(); 3].map(|()| Loss::default());
    for &member in &case.frame.members {
        let process = &trace.processes[member];
        for (place, sum) in process.main_lane.iter().flat_map(|&lane| case.profiles[lane].transfers()) {
            match trace.kinds.classes[place as usize] {
                Class::File => files.add(place, member, sum.ns),
                class if class.is_boundary() || !case.is_linked => {}
                _ => messages.add(place, member, sum.ns),
            }
        }
        if let Some(lane) = process.gpu_lane.filter(|_| case.is_linked) {
            let computing = process.device.busy(OpClass::Compute);
            for node in trace.lanes[lane].nodes.clone() {
                let moving = (trace.released_ns(node), trace.end_ns(node));
                let exposed_ns = case.frame.cover.within_ns(member, moving) - computing.within_ns(moving);
                kernels.add(trace.kind(node).place, member, exposed_ns.max(0));
            }
        }
    }
    let mut findings = Vec::new();
    findings.extend(describe(case, &files, Cause::Io, "reading and writing files"));
    findings.extend(describe(
        case,
        &kernels,
        Cause::Transfer,
        "moving data between GPUs with no compute beside it",
    ));
    if let Some(mut finding) = describe(case, &messages, Cause::Transfer, "moving data") {
        if let Some(transfer) = case.efficiency.transfer {
            finding.saving_ns = ((1.0 - transfer) * case.frame.window.elapsed_ns as f64).round() as i64;
        }
        suspect_contention(observer, case, &messages, &mut finding)?;
        findings.push(finding);
    }
    Ok(findings)
}

/// The calls made at a place, and the bytes that they sent or received.
fn traffic(case: &Case, is_counted: impl Fn(u32) -> bool) -> (i64, i64) {
    let usage = case.trace.usage.iter().filter(|usage| is_counted(usage.place));
    usage.fold((0, 0), |sum, usage| (sum.0.saturating_add(usage.calls), sum.1.saturating_add(usage.bytes)))
}

fn describe(case: &Case, loss: &Loss, cause: Cause, doing: &str) -> Option<Finding> {
    let cost_ns = loss.1.values().fold(0i64, |sum, &ns| sum.saturating_add(ns));
    let share = cost_ns as f64 / case.frame.traced_ns;
    // Calls that were kept inside a gap can add up to more than the time that has none.
    let is_in_gaps = share > 1.0 && case.frame.window.traced_ns.is_some();
    if share < MIN_SHARE || is_in_gaps || (cost_ns as f64) < MIN_COST_NS {
        return None;
    }
    let (&place, &place_ns) = loss.0.iter().max_by_key(|(_, ns)| **ns)?;
    let most_ns = loss.1.values().max()?;
    let involved = loss.1.iter().filter(|&(_, &ns)| ns >= most_ns / 4);
    let mut finding = case.blame(involved.map(|(&process, _)| case.trace.processes[process].rank));
    (finding.cause, finding.cost_ns, finding.before) = (cause, cost_ns, Some(case.trace.place(place)));
    finding.saving_ns = cost_ns / case.frame.members.len() as i64;
    wording::locate(&mut finding, true);
    let is_polling = case.trace.kinds.classes[place as usize] == Class::Poll;
    let doing = if is_polling { "polling" } else { doing };
    finding.summary =
        format!("{} of the recorded time goes to {doing}, most of all in {}.", percent(share), finding.place);
    let (calls, moved) = traffic(case, |place| loss.0.contains_key(&place));
    let facts = &mut finding.evidence.facts;
    facts.push(match (case.frame.members.len(), duration(place_ns)) {
        (1, time) => format!("That call takes {time}, including any wait for ranks that were not recorded."),
        (_, time) => format!("That call takes {time} over all ranks, not counting any wait for a late rank."),
    });
    if calls > 0 {
        let rate = bytes((moved as f64 * 1e9 / cost_ns as f64) as i64);
        facts.push(format!(
            "{} sent and received {}, at {rate}/s on each rank.",
            counted(calls, "call"),
            bytes(moved)
        ));
    }
    finding.advice = match cause {
        Cause::Io => "Write less often or in larger collective calls, and check the file's striping.",
        _ if is_polling => "Poll less often, or wait in a blocking call.",
        _ if calls > 0 && moved / calls < SMALL_BYTES => {
            "The messages are small: send fewer and larger ones."
        }
        _ => "Send less data, or overlap the transfers with computing.",
    }
    .into();
    Some(finding)
}

/// A rank that has no core while it is inside MPI looks just like a slow network.
fn suspect_contention(observer: &Observer, case: &Case, loss: &Loss, finding: &mut Finding) -> Result<()> {
    let mut processes: Vec<_> =
        loss.1.iter().map(|(&process, &ns)| (-ns, case.trace.processes[process].rank, process)).collect();
    processes.sort_unstable();
    processes.truncate(4);
    let queued_ns = processes.iter().map(|used| observer.queued_ns(used.2)).sum::<Result<f64>>()?;
    let queued =
        queued_ns / (processes.len() as f64 * (case.frame.cover.span.1 - case.frame.cover.span.0) as f64);
    if queued < 0.25 {
        return Ok(());
    }
    finding
        .evidence
        .facts
        .push(format!("These ranks were ready to run but had no core {} of the time.", percent(queued)));
    let (calls, moved) = traffic(case, |place| loss.0.contains_key(&place));
    // Any network needs less than this for a call and for a byte.
    let plausible_ns = 20e3 * calls as f64 + 10.0 * moved as f64;
    if finding.cost_ns as f64 > plausible_ns {
        finding.cause = Cause::CpuContention;
        wording::describe(finding, true);
    }
    Ok(())
}

/// Without matched messages, the ranks that spent least time in MPI are those that the others waited for.
pub(crate) fn from_totals(case: &Case) -> Option<Finding> {
    let balance = case.efficiency.load_balance.filter(|&balance| balance < MAX_LOAD_BALANCE)?;
    let ranks = || case.ranks.iter().filter(|times| times.mpi_ns.is_some());
    let max_ns = ranks().map(|times| times.useful_ns).max()?;
    let mean_ns = (balance * max_ns as f64) as i64;
    let cost_ns = ranks().map(|times| (max_ns - times.useful_ns).min(times.mpi_ns.unwrap_or(0))).sum::<i64>();
    if case.is_linked && case.is_traced || !case.frame.clocks_linked || (cost_ns as f64) < MIN_COST_NS {
        return None;
    }
    let busiest = ranks().filter(|times| times.useful_ns > mean_ns.midpoint(max_ns));
    let mut finding = case.blame(busiest.map(|times| times.rank));
    (finding.cost_ns, finding.saving_ns, finding.place) = (cost_ns, max_ns - mean_ns, "outside MPI".into());
    finding.summary =
        format!("{} spent the most time outside MPI.", capitalised(&named_ranks(&finding.ranks)));
    finding.evidence.facts = vec![
        format!("The most is {}, against a mean of {}.", duration(max_ns), duration(mean_ns)),
        "Too few calls were recorded or matched to follow the waits, so this rests on totals.".into(),
    ];
    finding.advice =
        "Record all ranks' calls for a part of the run (--delay, --duration) to find the code.".into();
    Some(finding)
}
