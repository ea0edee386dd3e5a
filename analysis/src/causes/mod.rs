//! From waits to findings: `charge` says which work made ranks late, `suspects` groups that into
//! problems, `observe` measures what the slow ranks did there, and `diagnose` names the cause.

mod charge;
mod diagnose;
mod observe;
mod suspects;
mod wording;
mod worldwide;

pub(crate) use charge::charge;
pub(crate) use worldwide::from_totals;

use crate::path::Path;
use crate::profile::Profile;
use crate::trace::Trace;
use crate::window::Frame;
use crate::{Cause, Efficiency, Finding, RankTimes};
use anyhow::Result;
use observe::Observer;
use schemas::Store;
use std::cmp::Reverse;

const MAX_FINDINGS: usize = 10;
/// Less waiting than this is never worth a finding.
const MIN_COST_NS: f64 = 1e6;

/// What is known of a run when its findings are sought.
pub(crate) struct Case<'a> {
    pub trace: &'a Trace,
    pub frame: &'a Frame,
    pub profiles: &'a [Profile],
    pub ranks: &'a [RankTimes],
    pub efficiency: &'a Efficiency,
    pub path: Option<&'a Path>,
    /// Enough was matched to tell waiting from transfer.
    pub is_linked: bool,
    /// Nearly all the time in MPI is in calls that were kept.
    pub is_traced: bool,
}

impl Case<'_> {
    /// A finding with its ranks and hosts filled in.
    fn blame(&self, ranks: impl Iterator<Item = i32>) -> Finding {
        let mut ranks: Vec<i32> = ranks.collect();
        ranks.sort_unstable();
        ranks.dedup();
        let is_blamed = |times: &&RankTimes| ranks.binary_search(&times.rank).is_ok();
        let mut hosts: Vec<String> =
            self.ranks.iter().filter(is_blamed).map(|times| times.host.clone()).collect();
        hosts.retain(|host| !host.is_empty());
        hosts.sort_unstable();
        hosts.dedup();
        let on_hosts = self.ranks.iter().filter(|times| hosts.binary_search(&times.host).is_ok()).count();
        // With one rank on each host, a slow host cannot be told from a slow rank.
        let whole_hosts = on_hosts == ranks.len() && on_hosts > hosts.len() && on_hosts < self.ranks.len();
        Finding { ranks, hosts, whole_hosts, ..Finding::default() }
    }
}

pub(crate) fn findings(store: &Store, case: &Case, charges: &charge::Charges) -> Result<Vec<Finding>> {
    let observer = Observer::new(store, case)?;
    let mut findings = worldwide::findings(&observer, case)?;
    let worldwide = findings.len();
    for suspect in suspects::find(case, charges).iter().take(2 * MAX_FINDINGS) {
        let finding = diagnose::diagnose(&observer, case, suspect)?;
        let is_same = |(index, known): &(usize, &mut Finding)| {
            let is_same_code = (&known.function, &known.kernel, &known.region)
                == (&finding.function, &finding.kernel, &finding.region);
            let is_of_the_rank = matches!(known.cause, Cause::CpuContention | Cause::GpuThrottled);
            match *index < worldwide {
                // All the time inside calls is one problem, unless it is I/O.
                true => {
                    suspect.is_inside_calls() && (known.cause == Cause::Io) == (finding.cause == Cause::Io)
                }
                false => {
                    (known.cause, &known.ranks) == (finding.cause, &finding.ranks)
                        && (is_same_code || is_of_the_rank)
                }
            }
        };
        match findings.iter_mut().enumerate().find(is_same) {
            Some((index, known)) => {
                known.cost_ns += finding.cost_ns;
                known.saving_ns += if index < worldwide { 0 } else { finding.saving_ns };
            }
            None => findings.push(finding),
        }
    }
    findings
        .iter_mut()
        .for_each(|finding| finding.saving_ns = finding.saving_ns.min(case.frame.window.analysed_ns()));
    findings.sort_by_cached_key(|finding| (Reverse(finding.cost_ns), finding.ranks.clone()));
    findings.truncate(MAX_FINDINGS);
    Ok(findings)
}
