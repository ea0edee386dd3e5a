//! Compares the slow ranks with a typical one, and names the cause and the code.

use super::observe::{Observation, Observer, Shares};
use super::suspects::{Suspect, instances, usual_ns};
use super::{Case, wording};
use crate::spans::Span;
use crate::trace::{Activity, Class};
use crate::units::{bytes, duration, named_ranks, percent, short_name};
use crate::{Cause, Evidence, Finding, Instance, Pattern};
use anyhow::Result;

/// More ranks give more samples, and cost more queries.
const MAX_OBSERVED: usize = 6;
/// Reading or writing this many bytes a second more than a typical rank counts as I/O.
const IO_RATE: f64 = 20e6;

/// The slow spans beside as many typical ones. With nothing to compare with, all of them is excess.
struct Contrast {
    slow: Observation,
    typical: Observation,
}

impl Contrast {
    fn scale(&self) -> f64 {
        self.slow.count / self.typical.count.max(1.0)
    }

    fn excess(&self, of: impl Fn(&Observation) -> f64) -> f64 {
        of(&self.slow) - self.scale() * of(&self.typical)
    }

    /// How much of the extra time something accounts for.
    fn share(&self, of: impl Fn(&Observation) -> f64) -> f64 {
        self.excess(of) / self.excess(|seen| seen.wall).max(1.0)
    }

    /// Each name's share of the extra time, the largest first.
    fn shares(&self, of: fn(&Observation) -> &Shares) -> Vec<(&String, f64)> {
        let share = |name| self.share(|seen| of(seen).get(name).copied().unwrap_or(0.0));
        let mut shares: Vec<_> = of(&self.slow).keys().map(|name| (name, share(name))).collect();
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        shares
    }
}

pub(super) fn diagnose(observer: &Observer, case: &Case, suspect: &Suspect) -> Result<Finding> {
    let trace = case.trace;
    let mut finding = case.blame(suspect.lanes.iter().map(|&lane| trace.process_of(lane).rank));
    (finding.cost_ns, finding.saving_ns) = (suspect.cost_ns.round() as i64, suspect.saving_ns.round() as i64);
    let contrast = contrast(observer, case, suspect, &mut finding.evidence)?;
    finding.pattern = match suspect.is_moving {
        true => Pattern::Moving,
        false if 2 * finding.evidence.slow_count < finding.evidence.count => Pattern::Occasional,
        false => Pattern::Steady,
    };
    finding.whole_hosts &= !suspect.is_moving;
    if let Activity::Outside(stretch) = suspect.activities[0] {
        finding.after = trace.kinds.stretches.values[stretch as usize].after.map(|place| trace.place(place));
    }
    let (_, place) = suspect.leads_to(case);
    finding.before = Some(trace.place(place));
    let is_on_gpu = trace.lanes[suspect.lanes[0]].tid.is_none();
    finding.cause = match suspect.is_inside_calls() {
        true if trace.kinds.classes[place as usize] == Class::File => Cause::Io,
        true if contrast.slow.queued >= 0.4 * contrast.slow.wall && !is_on_gpu => Cause::CpuContention,
        true => Cause::Transfer,
        false => cause(&contrast, is_on_gpu),
    };
    name_the_code(observer, &contrast, suspect, &mut finding);
    add_facts(observer, case, &contrast, suspect, &mut finding)?;
    wording::describe(&mut finding, suspect.is_inside_calls());
    Ok(finding)
}

fn contrast(
    observer: &Observer,
    case: &Case,
    suspect: &Suspect,
    evidence: &mut Evidence,
) -> Result<Contrast> {
    let [mut slow, mut typical] = [(); 2].map(|()| Observation::default());
    let rank = |lane| case.trace.process_of(lane).rank;
    if let Some(lane) = suspect.typical {
        observer.observe(lane, &instances(case, lane, &suspect.activities), &mut typical)?;
    }
    let peers_ns = suspect.typical.map(|_| typical.wall / typical.count.max(1.0));
    for &lane in suspect.lanes.iter().take(MAX_OBSERVED) {
        let spans = instances(case, lane, &suspect.activities);
        let usual_ns = peers_ns.unwrap_or(if suspect.is_moving { usual_ns(&spans) as f64 } else { 0.0 });
        let excess_ns = |span: &Span| ((span.1 - span.0) as f64 - usual_ns).max(0.0);
        let common_ns = weighted_median(spans.iter().map(excess_ns).collect());
        let (long, short): (Vec<Span>, Vec<Span>) =
            spans.iter().partition(|span| excess_ns(span) > 0.3 * common_ns);
        if lane == suspect.lanes[0] {
            (evidence.slow_count, evidence.count) = (long.len() as u64, spans.len() as u64);
            let shift_ns = case.trace.process_of(lane).shift_ns;
            evidence.worst = spans.iter().max_by_key(|span| span.1 - span.0).map(|span| Instance {
                rank: rank(lane),
                start_ns: span.0 - shift_ns,
                end_ns: span.1 - shift_ns,
            });
        }
        observer.observe(lane, if suspect.is_moving { &long } else { &spans }, &mut slow)?;
        if suspect.is_moving {
            observer.observe(lane, &short, &mut typical)?;
        }
    }
    let mean_ns = |seen: &Observation| (seen.count > 0.0).then(|| (seen.wall / seen.count).round() as i64);
    (evidence.slow_rank, evidence.typical_rank) = (Some(rank(suspect.lanes[0])), suspect.typical.map(rank));
    (evidence.slow_ns, evidence.typical_ns) = (mean_ns(&slow), mean_ns(&typical));
    Ok(Contrast { slow, typical })
}

/// Half of the sum lies in values above it. Neither many tiny values nor one outlier moves it.
fn weighted_median(mut values: Vec<f64>) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let mut left = values.iter().sum::<f64>() / 2.0;
    let is_halfway = |value: &f64| {
        left -= value;
        left <= 0.0
    };
    values.into_iter().find(is_halfway).unwrap_or(0.0)
}

/// Whether the rank would be about on time with a core to itself. One that has more to do also
/// queues for longer on a crowded node, but that is not why it is late.
fn lacks_a_core(contrast: &Contrast) -> bool {
    let queued = contrast.share(|seen| seen.queued);
    let running = |seen: &Observation| seen.wall - seen.queued;
    match contrast.typical.count > 0.0 {
        true => {
            queued >= 0.9
                || queued >= 0.4
                    && running(&contrast.slow) < 1.3 * contrast.scale() * running(&contrast.typical)
        }
        false => queued >= 0.7,
    }
}

fn cause(contrast: &Contrast, is_on_gpu: bool) -> Cause {
    let can_compare = is_on_gpu || contrast.typical.count > 0.0;
    let busy = if can_compare { contrast.share(|seen| seen.gpu_busy) } else { 0.0 };
    let gpu = if is_on_gpu { busy } else { busy.max(contrast.share(|seen| seen.gpu_wait)) };
    // The other shares are judged against the extra time that was not spent queueing for a core.
    let rest = 1.0 - contrast.share(|seen| seen.queued).max(0.0);
    let off_cpu = rest - contrast.share(|seen| seen.cpu) - gpu.max(0.0);
    let moves_bytes = contrast.share(|seen| seen.io_bytes) * 1e9 >= IO_RATE * rest;
    let in_kernel = contrast.share(|seen| seen.cpu - seen.sampled + seen.sampled_io);
    if contrast.share(|seen| seen.missing + seen.unborn) >= 0.5 {
        Cause::Unknown
    } else if gpu >= 0.5 {
        Cause::Gpu
    } else if !contrast.slow.knows_cpu {
        Cause::Compute
    } else if lacks_a_core(contrast) {
        Cause::CpuContention
    } else if contrast.share(|seen| seen.io_wait) >= 0.3 * rest
        || moves_bytes && off_cpu + in_kernel >= 0.5 * rest
    {
        Cause::Io
    } else if off_cpu > 0.6 * rest {
        Cause::Blocked
    } else {
        Cause::Compute
    }
}

fn name_the_code(observer: &Observer, contrast: &Contrast, suspect: &Suspect, finding: &mut Finding) {
    if finding.cause == Cause::Unknown {
        return;
    }
    let regions = contrast.shares(|seen| &seen.regions);
    // Of the regions that hold most of the extra time, the shortest is the innermost.
    let enclosing = regions.iter().filter(|region| region.1 >= (0.7 * regions[0].1).max(0.3));
    let length = |name: &String| contrast.slow.region_lengths[name];
    finding.region = enclosing.map(|region| region.0).min_by(|a, b| length(a).total_cmp(&length(b))).cloned();
    if finding.cause == Cause::Gpu {
        finding.kernel = contrast.shares(|seen| &seen.kernels).first().map(|kernel| kernel.0.clone());
    }
    let functions = &contrast.slow.functions;
    let function = match finding.cause {
        _ if suspect.is_inside_calls() => None,
        Cause::Compute | Cause::Io => {
            contrast.shares(|seen| &seen.functions).first().map(|function| function.0)
        }
        Cause::CpuContention => functions.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|function| function.0),
        _ => None,
    };
    let frames =
        contrast.slow.frames.iter().filter_map(|(&frame, &ns)| Some((observer.stack(frame).next()?, ns)));
    let hottest =
        frames.filter(|((_, site), _)| site.function.as_ref() == function).max_by(|a, b| a.1.total_cmp(&b.1));
    if let Some(((frame, site), _)) = hottest {
        (finding.function, finding.file) = (site.function.clone(), site.file.clone());
        finding.line = site.line.map(|line| line as i32);
        finding.callers =
            observer.stack(frame).skip(1).filter_map(|(_, site)| site.function.clone()).take(8).collect();
    }
}

fn add_facts(
    observer: &Observer,
    case: &Case,
    contrast: &Contrast,
    suspect: &Suspect,
    finding: &mut Finding,
) -> Result<()> {
    let (slow, lane) = (&contrast.slow, suspect.lanes[0]);
    let of_wall = |ns: f64| percent((ns / slow.wall.max(1.0)).min(1.0));
    let mut facts = vec![wording::timing(finding)];
    match finding.cause {
        Cause::Gpu => {
            let reading =
                |lane: Option<usize>, name| lane.map_or(Ok(None), |lane| observer.gpu_reading(lane, name));
            let both = |name| anyhow::Ok((reading(Some(lane), name)?, reading(suspect.typical, name)?));
            let (throttled, clock) = (both("gpu_throttled")?, both("gpu_clock")?);
            if let Some(share) = throttled.0.filter(|&share| share >= throttled.1.unwrap_or(0.0) + 20.0) {
                finding.cause = Cause::GpuThrottled;
                facts.push(format!("Its GPU was throttled {} of the time.", percent(share / 100.0)));
            }
            if let (Some(own), Some(other)) = clock
                && own < 0.9 * other
            {
                finding.cause = Cause::GpuThrottled;
                facts.push(format!("Its GPU ran at {own:.0} MHz, against {other:.0} MHz."));
            }
            facts.extend(finding.kernel.iter().map(|kernel| kernel_fact(contrast, kernel)));
        }
        Cause::CpuContention => {
            facts.push(format!(
                "It was ready to run but had no core for {} of that time.",
                of_wall(slow.queued)
            ));
            facts.extend(observer.core_sharers(lane)?.map(|(core, ranks)| match ranks.len() {
                1 => format!("It is bound to core {core}, which no other rank is bound to."),
                _ => format!("Core {core} is the only core of {}.", named_ranks(&ranks)),
            }));
        }
        Cause::Io if !suspect.is_inside_calls() => facts.push(format!(
            "It read and wrote {} there, and waited for a disk {} of the time.",
            bytes(slow.io_bytes as i64),
            of_wall(slow.io_wait)
        )),
        Cause::Blocked => facts.push(format!("It used a core for only {} of that time.", of_wall(slow.cpu))),
        Cause::Unknown if slow.unborn > slow.missing => facts.push(format!(
            "Its first event comes {} after the run's first.",
            duration((slow.unborn / slow.count) as i64)
        )),
        Cause::Unknown => {
            facts.push(format!("Its events are missing for {} of that time.", of_wall(slow.missing)))
        }
        Cause::Compute => facts.push(match &finding.function {
            Some(function) => format!(
                "{} of its CPU samples there fell in {}.",
                percent(slow.functions[function] / slow.sampled.max(1.0)),
                short_name(function)
            ),
            None if slow.knows_cpu => {
                format!("It was on a core {} of that time; no sample names the function.", of_wall(slow.cpu))
            }
            None => "The run has no CPU samples, so computing cannot be told from sleeping.".into(),
        }),
        _ => {}
    }
    if finding.cause == Cause::Compute && slow.helped > 0.5 * slow.sampled {
        facts.push("That was on other threads, while the one that calls MPI was off its core.".into());
    }
    if finding.cause != Cause::CpuContention && slow.queued >= 0.2 * slow.wall {
        facts.push(format!("It also had no core for {} of that time.", of_wall(slow.queued)));
    }
    if let Some(lane) = suspect.runner_up {
        let mean_ns = case.profiles[lane].get(suspect.activities[0]).unwrap_or_default().mean_ns();
        let rank = case.trace.process_of(lane).rank;
        facts.push(format!(
            "Rank {rank} is slow there too ({}), which limits the saving.",
            duration(mean_ns as i64)
        ));
    }
    if suspect.activities.len() > 1 {
        facts.push(format!("The delay is spread over {} stretches of code.", suspect.activities.len()));
    }
    finding.evidence.facts = facts;
    Ok(())
}

/// Tells a kernel that is slower from one that is launched more often.
fn kernel_fact(contrast: &Contrast, kernel: &String) -> String {
    let figures = |seen: &Observation| {
        let launches = *seen.launches.get(kernel)?;
        Some((duration((seen.kernels[kernel] / launches) as i64), launches / seen.count))
    };
    let name = short_name(kernel);
    match (figures(&contrast.slow).unwrap_or_default(), figures(&contrast.typical)) {
        (own, Some(other)) if own.1 > 1.2 * other.1 => {
            format!(
                "{name} is launched {:.1} times as often, and takes {} against {}.",
                own.1 / other.1,
                own.0,
                other.0
            )
        }
        (own, Some(other)) => format!("{name} takes {} a launch, against {}.", own.0, other.0),
        (own, None) => format!("{name} takes {} a launch.", own.0),
    }
}
