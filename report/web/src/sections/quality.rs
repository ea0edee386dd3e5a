//! How far the figures can be trusted.

use analysis::units;
use anyhow::Result;
use maud::{Markup, html};

use super::{Context, prose, text};

const MAX_DIAGNOSTICS: usize = 40;

pub fn render(context: &Context) -> Result<Option<Markup>> {
    let analysis = context.analysis;
    let complete = analysis.ranks.iter().filter(|rank| rank.complete).count();
    Ok(Some(html! {
        ul {
            li { (units::count(complete as i64)) " of " (units::counted(analysis.ranks.len() as i64, "rank")) " recorded to the end." }
            li {
                @match analysis.run.clock_error_ns {
                    _ if !analysis.run.clocks_linked => "Nothing links the hosts' clocks, so nothing is said of who waited for whom.",
                    Some(error_ns) if error_ns > 0 => { "The hosts' clocks are aligned to within " (units::duration(error_ns)) "." }
                    _ => "All ranks read the same clock.",
                }
            }
            @if let Some(matching) = analysis.matching {
                li {
                    (units::counted(matching.messages, "message")) " and " (units::counted(matching.collectives, "collective")) " were matched"
                    @if matching.unmatched_sends + matching.unmatched_receives + matching.incomplete_collectives == 0 {
                        ", which is all of them."
                    } @else {
                        "; " (units::counted(matching.unmatched_sends, "send")) ", "
                        (units::counted(matching.unmatched_receives, "receive")) " and "
                        (units::counted(matching.incomplete_collectives, "collective")) " were not."
                    }
                }
                @if matching.clock_violations > 0 {
                    li {
                        (units::counted(matching.clock_violations, "message")) " seemed to arrive up to "
                        (units::duration(matching.worst_violation_ns)) " before being sent; "
                        (units::count(matching.remaining_violations)) " still do after correction."
                    }
                }
            }
        }
        @if !analysis.diagnostics.is_empty() {
            div.scroll { table {
                tr { th { "Severity" } th { "Ranks" } th.number { "Count" } th { "What happened" } }
                @for diagnostic in analysis.diagnostics.iter().take(MAX_DIAGNOSTICS) {
                    tr {
                        td { (text(&diagnostic.severity)) }
                        td { (units::ranks(&diagnostic.ranks)) }
                        td.number { (diagnostic.count.map(units::count).unwrap_or_default()) }
                        td { (prose(&diagnostic.message)) " " small { (text(&diagnostic.code)) } }
                    }
                }
            } }
            @if analysis.diagnostics.len() > MAX_DIAGNOSTICS { p.note { "The rest are in the view " code { "diagnostics" } "." } }
        }
    }))
}
