//! What each finding rests on, with flame graphs of a slow rank and a typical one.

use analysis::{Finding, units};
use anyhow::Result;
use maud::{Markup, html};

use super::findings::MAX_FINDINGS;
use super::{Context, bar, prose, text, width};
use crate::chart::Ink;
use crate::data::flame::{Node, Stacks};

const FINDINGS_WITH_FLAMES: usize = 3;
/// A function with a smaller share of the graph is left out.
const MIN_SHARE: f64 = 0.01;

pub fn render(context: &Context) -> Result<Option<Markup>> {
    let stacks = Stacks::load(context.store)?;
    let findings = &context.analysis.findings;
    if findings.is_empty() {
        let mut ranks: Vec<_> = context.analysis.ranks.iter().collect();
        ranks.sort_by_key(|rank| rank.useful_ns);
        let Some(busiest) = ranks.pop() else { return Ok(None) };
        let median = ranks.get(ranks.len() / 2).map(|rank| rank.rank);
        return flames(context, &stacks, [("Busiest", Some(busiest.rank)), ("Typical", median)], None);
    }
    Ok(Some(html! {
        @for (number, finding) in (1..).zip(findings.iter().take(MAX_FINDINGS)) {
            article.evidence id={ "evidence-" (number) } {
                h3 { a href={ "#finding-" (number) } { "Finding " (number) } " · " code { (text(&finding.place)) } }
                (measurements(finding))
                @let ranks = [("Slow", finding.evidence.slow_rank), ("Typical", finding.evidence.typical_rank)];
                @if number <= FINDINGS_WITH_FLAMES {
                    (flames(context, &stacks, ranks, finding.function.as_deref())?.unwrap_or_default())
                }
            }
        }
    }))
}

fn measurements(finding: &Finding) -> Markup {
    let evidence = &finding.evidence;
    html! {
        ul {
            @for fact in evidence.facts.iter().take(12) { li { (prose(fact)) } }
            @if let (Some(after), Some(before)) = (&finding.after, &finding.before) {
                li {
                    "The slow stretch lies between " code { (text(&after.describe())) } " and "
                    @if after == before { "its next call" } @else { code { (text(&before.describe())) } } "."
                }
            }
            @if let Some(region) = &finding.region { li { "It is inside the region " code { (text(region)) } "." } }
        }
        @if let (Some(slow_ns), Some(typical_ns)) = (evidence.slow_ns, evidence.typical_ns) {
            table.bars {
                @for (name, time_ns, ink) in [("When slow", slow_ns, Ink::Wait), ("Otherwise", typical_ns, Ink::Compute)] {
                    tr {
                        th { (name) }
                        td.number { (units::duration(time_ns)) }
                        td.wide { (bar(ink, time_ns as f64 / slow_ns.max(typical_ns) as f64)) }
                    }
                }
            }
        }
    }
}

fn flames(
    context: &Context,
    stacks: &Stacks,
    ranks: [(&str, Option<i32>); 2],
    suspect: Option<&str>,
) -> Result<Option<Markup>> {
    let mut trees = Vec::new();
    for (role, rank) in ranks {
        if let Some(rank) = rank {
            trees.push((role, rank, stacks.tree(context.store, rank, &context.analysis.window)?));
        }
    }
    let widest_ns = trees.iter().map(|(_, _, tree)| tree.cpu_ns).max().unwrap_or(0);
    let suspect = suspect.map(units::short_name);
    let flame = Flame { min_ns: (widest_ns as f64 * MIN_SHARE) as i64, suspect: suspect.as_deref() };
    Ok((widest_ns > 0).then(|| html! {
        p.note { "Where the CPU time went, on one scale. Each function sits below its caller." }
        div.pair {
            @for (role, rank, tree) in &trees {
                div {
                    h4 { (role) ": rank " (rank) ", " (units::duration(tree.cpu_ns)) " of CPU time" }
                    div.flame style=(width(tree.cpu_ns as f64 / widest_ns as f64)) { (flame.callees(tree)) }
                }
            }
        }
        (crate::chart::legend(
            [(Ink::Wait, "the function at fault"), (Ink::Transfer, "MPI"), (Ink::Idle, "other functions")]
                .into_iter().skip(usize::from(suspect.is_none()))
        ))
    }))
}

struct Flame<'a> {
    min_ns: i64,
    suspect: Option<&'a str>,
}

impl Flame<'_> {
    fn callees(&self, caller: &Node) -> Markup {
        html! {
            @for (function, node) in caller.callees.iter().filter(|(_, node)| node.cpu_ns > self.min_ns) {
                div style=(width(node.cpu_ns as f64 / caller.cpu_ns as f64)) {
                    span class=(self.ink(function).class()) title={ (text(function)) ": " (units::duration(node.cpu_ns)) } {
                        (units::shortened(&text(function), 40))
                    }
                    div.flame { (self.callees(node)) }
                }
            }
        }
    }

    fn ink(&self, function: &str) -> Ink {
        match function {
            _ if Some(function) == self.suspect => Ink::Wait,
            _ if function.contains("MPI_") || function.starts_with("[libmpi") => Ink::Transfer,
            _ => Ink::Idle,
        }
    }
}
