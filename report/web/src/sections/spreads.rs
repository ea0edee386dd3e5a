//! Tables of kernels and MPI calls, each with its spread over ranks.

use analysis::{CallTimes, Spread, units};
use anyhow::Result;
use maud::{Markup, html};

use super::{Context, bar, text};
use crate::chart::Ink;

const MAX_ROWS: usize = 12;

struct Row {
    name: String,
    full_name: String,
    count: i64,
    time: Spread,
}

pub fn kernels(context: &Context) -> Result<Option<Markup>> {
    let kernels = context.analysis.gpu.iter().flat_map(|gpu| &gpu.kernels);
    let names = units::distinct_names(kernels.clone().map(|k| &k.name), 60);
    Ok(table(
        context,
        "Kernel",
        kernels.zip(names).map(|(k, name)| Row {
            name,
            full_name: k.name.clone(),
            count: k.calls,
            time: k.time,
        }),
    ))
}

pub fn calls(context: &Context) -> Result<Option<Markup>> {
    let analysis = context.analysis;
    let row = |call: &CallTimes| Row {
        name: call.site.describe(),
        full_name: format!("{}, {}", call.site.describe(), units::bytes(call.bytes)),
        count: call.calls,
        time: call.time,
    };
    let waits = analysis.waits.iter().map(|wait| Row {
        name: wait.kind.replace('_', " "),
        full_name: wait.kind.clone(),
        count: wait.count,
        time: wait.time,
    });
    let sites = analysis.call_sites.iter().filter(|call| call.site.location().is_some());
    let tables = [table(context, "Call site", sites.map(row)), table(context, "Kind of waiting", waits)];
    Ok(table(context, "Function", analysis.calls.iter().map(row)).map(|functions| html! {
        p.note { "Times are per rank. Where a rank spends far less time in a call than the others, they are waiting for it." }
        (functions)
        @for table in tables.into_iter().flatten() { (table) }
    }))
}

fn table(context: &Context, heading: &str, rows: impl Iterator<Item = Row>) -> Option<Markup> {
    let rows: Vec<Row> = rows.take(MAX_ROWS).collect();
    let longest_ns = rows.iter().map(|row| row.time.max_ns).max()?.max(1);
    let percent = |time_ns: i64| time_ns as f64 / longest_ns as f64 * 100.0;
    let is_alone = context.analysis.ranks.len() == 1;
    Some(html! {
        div.scroll { table.spread {
            tr {
                th.name { (heading) } th.number { "Count" }
                @if is_alone { th.number { "Time" } th.gauge {} } @else {
                    th.number.extreme { "Least" } th.number { "Mean" } th.number.extreme { "Most" } th.gauge { "Spread" }
                }
            }
            @for Row { name, full_name, count, time } in &rows {
                tr {
                    td.name title=(text(full_name)) { code { (text(name)) } }
                    td.number { (units::count(*count)) }
                    @if is_alone {
                        td.number { (units::duration(time.max_ns)) }
                        td.gauge { (bar(Ink::Compute, percent(time.max_ns) / 100.0)) }
                    } @else {
                        td.number { (units::duration(time.min_ns)) small { " rank " (time.min_rank) } }
                        td.number { (units::duration(time.mean_ns)) }
                        td.number { (units::duration(time.max_ns)) small { " rank " (time.max_rank) } }
                        @let (left, width) = (percent(time.min_ns), percent(time.max_ns - time.min_ns));
                        td.gauge { div.range {
                            span style=(format!("left:{left:.1}%;width:{width:.1}%")) {}
                            i style=(format!("left:{:.1}%", percent(time.mean_ns))) {}
                        } }
                    }
                }
            }
        } }
    })
}
