//! Puts a finding into words.

use crate::units::{capitalised, counted, duration, hosts, location, named_ranks, short_name};
use crate::{CallSite, Cause, Finding, Pattern};

/// How long the slow code takes, beside how long it should.
pub(super) fn timing(finding: &Finding) -> String {
    let evidence = &finding.evidence;
    let (rank, slow) = (evidence.slow_rank.unwrap_or_default(), duration(evidence.slow_ns.unwrap_or(0)));
    let times = format!("{} of {}", evidence.slow_count, counted(evidence.count as i64, "time"));
    match (evidence.typical_rank, evidence.typical_ns.map(duration)) {
        (Some(other), Some(typical)) => {
            format!(
                "Rank {rank} takes {slow} there on average, against {typical} on rank {other}; it was slow {times}."
            )
        }
        (None, Some(typical)) => {
            format!("It takes {slow} when slow, against {typical}; rank {rank} was slow {times}.")
        }
        _ => format!("Rank {rank} takes {slow} there on average; the ranks that wait are in other code."),
    }
}

/// Sets `place`, and falls back to the call site for `function`. Returns the words that lead to it.
pub(super) fn locate(finding: &mut Finding, is_inside_calls: bool) -> &'static str {
    let sampled = location(finding.function.as_deref(), finding.file.as_deref(), finding.line);
    let before = finding.before.clone().unwrap_or_default();
    let lead;
    (lead, finding.place) = match (&finding.kernel, sampled, &finding.region) {
        (Some(kernel), ..) => ("in the kernel ", short_name(kernel)),
        _ if is_inside_calls => ("in ", before.describe()),
        (None, Some(function), _) => ("in ", function),
        (None, None, Some(region)) => ("in ", format!("region {region}")),
        (None, None, None) => match &finding.after {
            Some(after) if *after != before => {
                ("", format!("between {} and {}", after.describe(), before.describe()))
            }
            _ => ("", format!("before {}", before.describe())),
        },
    };
    if finding.function.is_none() {
        CallSite { function: finding.function, file: finding.file, line: finding.line, .. } = before;
    }
    lead
}

/// Sets `place`, `summary` and `advice`.
pub(super) fn describe(finding: &mut Finding, is_inside_calls: bool) {
    let lead = locate(finding, is_inside_calls);
    let (ranks, on) = (named_ranks(&finding.ranks), hosts(&finding.hosts));
    let (who, is_one) = match finding.pattern {
        Pattern::Moving => (format!("a different rank each time (among {ranks})"), true),
        _ if finding.whole_hosts => (format!("every rank of {on} ({ranks})"), true),
        _ if finding.hosts.is_empty() => (ranks, finding.ranks.len() == 1),
        _ => (format!("{ranks} on {on}"), finding.ranks.len() == 1),
    };
    let (one, several) = match finding.cause {
        Cause::Compute => ("computes longer than the others", "compute longer than the others"),
        Cause::Gpu => ("is held up by GPU work", "are held up by GPU work"),
        Cause::GpuThrottled => ("has a throttled GPU, and is late", "have throttled GPUs, and are late"),
        Cause::CpuContention => ("has to share a core, and is late", "have to share cores, and are late"),
        Cause::Io => ("is held up by I/O", "are held up by I/O"),
        Cause::Blocked => ("sleeps or is blocked", "sleep or are blocked"),
        Cause::Transfer => ("is slow to move data", "are slow to move data"),
        Cause::Unknown => ("is late for an unknown reason", "are late for an unknown reason"),
    };
    let when = if finding.pattern == Pattern::Occasional { ", now and then" } else { "" };
    let verb = if is_one { one } else { several };
    finding.summary = format!("{} {verb} {lead}{}{when}.", capitalised(&who), finding.place);
    finding.advice = advice(finding).into();
}

fn advice(finding: &Finding) -> &'static str {
    match (finding.cause, finding.pattern) {
        (Cause::Compute | Cause::Gpu | Cause::Blocked, _) if finding.whole_hosts => {
            "Suspect the node before the code: run again without it (srun --exclude). If the same ranks \
             stay slow, they have more work."
        }
        (Cause::Compute | Cause::Gpu, Pattern::Moving) => {
            "Totals are even but single steps are not: balance the work within each step, or synchronise \
             less often so that the delays average out."
        }
        (Cause::Compute, Pattern::Occasional) => {
            "Look at what the slow steps do that the others do not, and share that work or overlap it."
        }
        (Cause::Compute, _) => "Move some of this work to other ranks, or make this code faster.",
        (Cause::Gpu, _) => {
            "Compare this kernel's problem size between ranks and even it out; if it is equal, check \
             whether the GPU is shared."
        }
        (Cause::GpuThrottled, _) => {
            "Check that GPU's cooling and power cap (amd-smi metric), or avoid the node."
        }
        (Cause::CpuContention, _) => {
            "Give each rank its own core (srun --cpu-bind=cores, mpirun --bind-to core), and look for \
             other processes on the node."
        }
        (Cause::Io, _) => "Read or write less often, spread the I/O over ranks, or do it in the background.",
        (Cause::Blocked, _) => "Look there for a sleep, a lock, another thread or a slow file system.",
        (Cause::Transfer, _) => {
            "Check whether these ranks move more data than the others, or have a slower link."
        }
        (Cause::Unknown, _) => {
            "Record that time too: begin earlier, or if events were dropped, raise --buffer."
        }
    }
}
