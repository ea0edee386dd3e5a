//! Where each rank's time went, and each GPU's.

use std::collections::HashMap;

use analysis::units;
use anyhow::Result;
use maud::{Markup, html};
use plotters::prelude::*;

use super::{Context, text, width};
use crate::chart::{self, Axis, Ink};

/// More ranks than this are drawn as columns with no labels of their own.
const MAX_BARS: usize = 24;
const MAX_COLUMNS: usize = 256;

const HOST_PARTS: [(Ink, &str); 4] = [
    (Ink::Compute, "computing"),
    (Ink::Gpu, "waiting for its GPU"),
    (Ink::Wait, "waiting for other ranks"),
    (Ink::Transfer, "transferring in MPI"),
];
const GPU_PARTS: [(Ink, &str); 4] = [
    (Ink::Gpu, "computing"),
    (Ink::Copy, "only copying"),
    (Ink::Wait, "only communicating"),
    (Ink::Idle, "idle"),
];

/// A rank and the nanoseconds of each part.
type Split = (i32, [i64; 4]);

pub fn render(context: &Context) -> Result<Option<Markup>> {
    let analysis = context.analysis;
    let hosts = analysis.ranks.iter().filter(|rank| rank.mpi_ns.is_some());
    let hosts: Vec<Split> =
        hosts.map(|r| (r.rank, [r.compute_ns, r.gpu_wait_ns, r.wait_ns, r.transfer_ns])).collect();
    let mut host_parts = HOST_PARTS;
    if !analysis.waits_are_known() {
        host_parts[3].1 = "in MPI, waiting or transferring";
    }
    let gpus = analysis.gpu.iter().flat_map(|gpu| &gpu.ranks);
    let gpus: Vec<Split> =
        gpus.map(|g| (g.rank, [g.compute_ns, g.exposed_copy_ns, g.exposed_comm_ns, g.idle_ns])).collect();
    let hidden = analysis.gpu.as_ref().and_then(|gpu| gpu.hidden_communication);
    if hosts.is_empty() && gpus.is_empty() {
        return Ok(None);
    }
    Ok(Some(html! {
        @if !hosts.is_empty() {
            p.note { "The rank with the least waiting sets the pace for the others." }
            (stacked(context, &hosts, host_parts)?)
        }
        @if !gpus.is_empty() {
            h3 { "On each rank's GPU" }
            @if let Some(hidden) = hidden { p.note { (units::percent(hidden)) " of the GPUs' communication was hidden behind computing." } }
            (stacked(context, &gpus, GPU_PARTS)?)
        }
    }))
}

fn stacked(context: &Context, splits: &[Split], parts: [(Ink, &str); 4]) -> Result<Markup> {
    let longest_ns = splits.iter().map(|(_, times)| times.iter().sum::<i64>()).max().unwrap_or(0) as f64;
    let used = (0..parts.len()).filter(|&part| splits.iter().any(|(_, times)| times[part] > 0));
    let legend = chart::legend(used.map(|part| parts[part]));
    if splits.len() > MAX_BARS {
        return Ok(html! { (columns(splits, parts.map(|(ink, _)| ink), longest_ns)?) (legend) });
    }
    let hosts: HashMap<i32, &str> =
        context.analysis.ranks.iter().map(|rank| (rank.rank, rank.host.as_str())).collect();
    Ok(html! {
        table.bars {
            @for (rank, times) in splits {
                tr {
                    th { "rank " (rank) }
                    td.note { (units::shortened(&text(hosts.get(rank).unwrap_or(&"")), 24)) }
                    td.wide { div.bar.tall {
                        @for (&time_ns, (ink, name)) in times.iter().zip(parts) {
                            @let share = time_ns as f64 / longest_ns;
                            span class=(ink.class()) style=(width(share)) title={ (name) ": " (units::duration(time_ns)) } {
                                @if share > 0.08 { (units::duration(time_ns)) }
                            }
                        }
                    } }
                }
            }
        }
        (legend)
    })
}

fn columns(splits: &[Split], inks: [Ink; 4], longest_ns: f64) -> Result<Markup> {
    let per_column = splits.len().div_ceil(MAX_COLUMNS);
    let title = if per_column > 1 {
        format!("rank (each column shows the busiest of {per_column})")
    } else {
        "rank".into()
    };
    let rank_at =
        |place: &f64| splits.get(*place as usize).map_or(String::new(), |(rank, _)| rank.to_string());
    let x = Axis { range: 0.0..splits.len() as f64, title: &title, label: &rank_at };
    let y = Axis { range: chart::up_to(longest_ns), title: "", label: &chart::duration_label };
    chart::draw(chart::WIDE, x, y, |plot| {
        for (left, group) in (0..).step_by(per_column).zip(splits.chunks(per_column)) {
            let Some((_, times)) = group.iter().max_by_key(|(_, times)| times[0] + times[1]) else {
                continue;
            };
            let (left, right, mut base) = (left as f64, (left + group.len()) as f64, 0.0);
            plot.draw_series(times.iter().zip(inks).map(|(&time_ns, ink)| {
                base += time_ns as f64;
                Rectangle::new([(left, base - time_ns as f64), (right, base)], ink.colour().filled())
            }))?;
        }
        Ok(())
    })
}
