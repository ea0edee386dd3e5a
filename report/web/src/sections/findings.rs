//! What the page opens with: who hung, and who made the others wait.

use analysis::{Cause, Finding, Hang, units};
use maud::{Markup, html};

use super::{Context, prose, text};

pub const MAX_FINDINGS: usize = 10;
const MAX_STUCK_GROUPS: usize = 20;

pub fn opening(context: &Context) -> Markup {
    let analysis = context.analysis;
    let doubts = analysis.diagnostics.iter().filter(|diagnostic| diagnostic.severity != "info").count();
    html! {
        @if let Some(hang) = &analysis.hang { (stuck(hang)) }
        @if !analysis.findings.is_empty() {
            section #findings {
                @for (number, finding) in (1..).zip(analysis.findings.iter().take(MAX_FINDINGS)) {
                    (card(number, finding, context.has_timeline))
                }
                @if analysis.findings.len() > MAX_FINDINGS {
                    p.note { "The smaller findings are in " code { "report --format json" } "." }
                }
            }
        }
        @if doubts > 0 {
            p.caution { a href="#quality" { (units::counted(doubts as i64, "warning")) } " about the data." }
        }
    }
}

fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Compute => "More work",
        Cause::Gpu => "Slower GPU work",
        Cause::GpuThrottled => "Throttled GPU",
        Cause::CpuContention => "Shared core",
        Cause::Io => "File I/O",
        Cause::Blocked => "Blocked",
        Cause::Transfer => "Data transfer",
        Cause::Unknown => "Delay",
    }
}

fn card(number: usize, finding: &Finding, has_timeline: bool) -> Markup {
    html! {
        article.finding id={ "finding-" (number) } {
            div {
                h3 { (number) ". " (cause(finding.cause)) " · " code { (text(&finding.place)) } }
                p { (prose(&finding.summary)) }
                p { (prose(&finding.advice)) }
                p.links {
                    a href={ "#evidence-" (number) } { "See the evidence" }
                    @if let Some(worst) = finding.evidence.worst.filter(|_| has_timeline) {
                        a href="#timeline" data-rank=(worst.rank) data-from=(worst.start_ns) data-to=(worst.end_ns) {
                            "Show the worst case in the timeline"
                        }
                    }
                }
            }
            div.figure { b { (units::duration(finding.cost_ns)) } "lost, summed over ranks" }
            div.figure { b { (units::duration(finding.saving_ns)) } "to save, estimated" }
        }
    }
}

fn stuck(hang: &Hang) -> Markup {
    html! {
        section #hang {
            h2 { "Where the ranks were at the end" }
            div.scroll { table {
                tr { th { "Ranks" } th { "Hosts" } th { "Doing" } th.number { "For" } th { "Waiting for" } }
                @for group in hang.groups.iter().take(MAX_STUCK_GROUPS) {
                    tr {
                        td { (units::ranks(&group.ranks)) }
                        td { (text(&units::hosts(&group.hosts))) }
                        td {
                            @if let Some(call) = &group.call { (text(&call.describe())) } @else {
                                "outside MPI"
                                @if let Some(function) = &group.function { ", in " (text(function)) }
                                @if let Some(call) = &group.last_call { ", after " (text(&call.describe())) }
                            }
                        }
                        td.number { (units::duration(group.duration_ns)) }
                        td { (units::ranks(&group.waiting_for)) }
                    }
                }
            } }
        }
    }
}
