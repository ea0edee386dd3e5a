//! The rank-by-time heat maps.

use analysis::units;
use anyhow::Result;
use maud::{Markup, html};

use super::{Context, text};
use crate::data::Bins;
use crate::data::activity::{self, Activity};
use crate::grid::{self, Grid};

const COLUMNS: usize = 240;
const MAX_ROWS: usize = 192;

pub fn render(context: &Context) -> Result<Option<Markup>> {
    // Columns about as long as an iteration would show false stripes, unless each holds whole ones.
    let iterations = context.analysis.iterations.as_ref().map_or(0, |found| found.count as usize);
    let bins = context.bins(if iterations > COLUMNS / 4 {
        iterations / iterations.div_ceil(COLUMNS)
    } else {
        COLUMNS
    });
    let maps = [
        ("Time spent working, outside MPI", activity::outside_mpi(context.store, bins)?),
        ("Time in which the GPU computed", activity::gpu_computing(context.store, bins)?),
    ];
    let ranks_per_row = context.analysis.ranks.len().div_ceil(MAX_ROWS).max(1);
    let drawn = maps.iter().filter(|(_, activity)| !activity.is_empty());
    let drawn: Vec<_> =
        drawn.map(|(title, activity)| (title, map(context, activity, bins, ranks_per_row))).collect();
    Ok((!drawn.is_empty() && !context.analysis.hosts.is_empty()).then(|| html! {
        p.note {
            @if context.analysis.ranks.len() > 1 { "A row that stays bright while the others go dark is the one that they wait for." }
            @if ranks_per_row > 1 { " Each row shows the busiest of " (ranks_per_row) " ranks." }
            @if !context.analysis.run.clocks_linked { " The hosts' clocks are not linked: compare rows only within a host." }
        }
        @for (title, grid) in drawn { h3 { (title) } (grid.render(title)) }
    }))
}

fn map(context: &Context, activity: &Activity, bins: Bins, ranks_per_row: usize) -> Grid {
    let hosts = &context.analysis.hosts;
    let by_host: Vec<(&str, i32)> =
        hosts.iter().flat_map(|host| host.ranks.iter().map(|&rank| (host.host.as_str(), rank))).collect();
    let (mut rows, mut cells, mut groups) = (Vec::new(), Vec::new(), Vec::<(usize, String)>::new());
    for members in by_host.chunks(ranks_per_row) {
        let host = units::shortened(&text(members[0].0), 20);
        if groups.last().is_none_or(|(_, last)| *last != host) {
            groups.push((rows.len(), host));
        }
        let ranks: Vec<i32> = members.iter().map(|&(_, rank)| rank).collect();
        rows.push(units::named_ranks(&ranks));
        let known: Vec<_> = ranks.iter().filter_map(|&rank| activity.get(&rank.into())).collect();
        let busiest = |bin: usize| known.iter().filter_map(|shares| shares[bin]).reduce(f32::max);
        cells.extend((0..bins.count).map(|bin| grid::level(busiest(bin).map(Into::into))));
    }
    let time = |bin| units::duration(bins.start_ns + (bin as f64 * bins.width_ns()) as i64);
    let (columns, levels) =
        ((0..bins.count).map(time).collect(), grid::levels(|share| format!("{:.0} %", share * 100.0)));
    Grid { rows, columns, levels, cells, groups, is_square: false, no_value: "not recorded" }
}
