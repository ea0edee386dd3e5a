//! The findings, and the state of a hung job.

use crate::Detail;
use crate::page::Page;
use analysis::units::{counted, duration, hosts, named_ranks, percent, ranks, short_name};
use analysis::{Analysis, Finding, Stuck};

pub(crate) fn hang(page: &mut Page, analysis: &Analysis, detail: Detail) {
    let Some(hang) = &analysis.hang else { return };
    let describe = |group: &Stuck| {
        let state = match (&group.call, &group.last_call) {
            (Some(call), _) => format!("in {}", call.describe()),
            (None, Some(last)) => format!("outside MPI, after {}", last.describe()),
            (None, None) => "outside MPI".into(),
        };
        let running = group.function.as_deref().map(|name| format!(", running {}", short_name(name)));
        let awaited = (!group.waiting_for.is_empty())
            .then(|| format!(", waiting for {}", named_ranks(&group.waiting_for)));
        let (running, awaited) = (running.unwrap_or_default(), awaited.unwrap_or_default());
        let on = if group.hosts.is_empty() { String::new() } else { format!(" on {}", hosts(&group.hosts)) };
        format!(
            "{}{on}: {} {state}{running}{awaited}",
            named_ranks(&group.ranks),
            duration(group.duration_ns)
        )
    };
    page.gap();
    page.line("When the job ended");
    hang.groups.iter().take(detail.rows(6)).for_each(|group| page.paragraph("  ", &describe(group)));
    let others: Vec<i32> =
        hang.groups.iter().skip(detail.rows(6)).flat_map(|group| group.ranks.clone()).collect();
    if !others.is_empty() {
        page.paragraph("  ", &format!("elsewhere (see --all): {}", ranks(&others)));
    }
}

pub(crate) fn findings(page: &mut Page, analysis: &Analysis, detail: Detail) {
    page.gap();
    let all_ns = (analysis.window.analysed_ns() as f64 * analysis.ranks.len() as f64).max(1.0);
    for (number, finding) in (1..).zip(&analysis.findings).take(detail.rows(3)) {
        let cost = format!(
            "Cost: {} over all ranks ({} of their time). Estimated saving: {}.",
            duration(finding.cost_ns),
            percent(finding.cost_ns as f64 / all_ns),
            duration(finding.saving_ns)
        );
        page.paragraph(&format!("{number}. "), &finding.summary);
        page.paragraph("   ", &cost);
        if number <= detail.rows(1) {
            let facts = finding.evidence.facts.iter().cloned().chain(surroundings(finding));
            page.paragraph("   ", &facts.collect::<Vec<_>>().join(" "));
        }
        page.paragraph("   ", &finding.advice);
    }
    let hidden = analysis.findings.len().saturating_sub(detail.rows(3));
    if hidden > 0 {
        page.line(&format!("--all shows {}.", counted(hidden as i64, "smaller finding")));
    }
}

/// The calls and the region around the slow code, unless the summary has named them.
fn surroundings(finding: &Finding) -> Option<String> {
    let before = finding.before.as_ref()?.describe();
    let region = finding.region.as_ref().filter(|region| !finding.place.ends_with(*region));
    let region = region.map(|region| format!(", in region {region}")).unwrap_or_default();
    match finding.after.as_ref().map(|after| after.describe()) {
        _ if finding.place.contains(&before) => None,
        Some(after) if after != before => Some(format!("It lies between {after} and {before}{region}.")),
        _ => Some(format!("It lies before {before}{region}.")),
    }
}
