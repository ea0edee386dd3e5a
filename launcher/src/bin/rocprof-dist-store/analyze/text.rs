//! The analysis for a terminal.

use std::io::Write;

use analysis::units::{counted, distinct_names, duration, named_ranks, printable, shortened};
use anyhow::Result;
use export::spreadsheet::text;
use metrics::{Analysis, Kernel, Limit, Profile, Roofline, Spread};

use crate::query::table::Table;

const NAME_WIDTH: usize = 200;

pub fn write(out: &mut dyn Write, analysis: &Analysis, with_counters: bool) -> Result<()> {
    if analysis.kernel_count == 0 {
        return line(out, "The run holds no GPU kernels.");
    }
    top_kernels(out, analysis)?;
    for (number, kernel) in (1..).zip(&analysis.kernels) {
        for profile in &kernel.profiles {
            line(out, "")?;
            line(out, &format!("Kernel {number}: {}", shortened(&kernel.name, NAME_WIDTH)))?;
            describe(out, profile, with_counters)?;
        }
    }
    if analysis.all_kernels.is_empty() {
        line(out, "")?;
        line(out, "These kernels have no counters. For speed of light and a roofline, record with --pmc.")?;
    }
    Ok(())
}

fn line(out: &mut dyn Write, text: &str) -> Result<()> {
    Ok(writeln!(out, "{}", printable(text))?)
}

/// A column whose name starts with `>` is aligned to the right. One with no value is left out.
fn table(out: &mut dyn Write, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let rows = Vec::from_iter(rows);
    let used = Vec::from_iter((0..header.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())));
    if used.is_empty() {
        return Ok(());
    }
    line(out, "")?;
    let mut table =
        Table::new(used.iter().map(|&at| header[at].trim_start_matches('>').into()).collect(), out);
    table.align_right(used.iter().map(|&at| header[at].starts_with('>')));
    rows.iter().try_for_each(|row| table.push(used.iter().map(|&at| text(&row[at])).collect()))?;
    table.finish()
}

/// With rocprof-compute's two decimals, unless they would show nothing of it.
fn number(value: impl Into<Option<f64>>) -> String {
    match value.into() {
        None => String::new(),
        Some(value) if value != 0.0 && value.abs() < 0.005 => format!("{value:.1e}"),
        Some(value) => format!("{value:.2}"),
    }
}

fn time(ns: impl Into<Option<f64>>) -> String {
    ns.into().map_or_else(String::new, |ns| duration(ns.round() as i64))
}

/// The cells of the columns `over ranks` and `outliers`.
fn spread(spread: Option<&Spread>, show: fn(f64) -> String) -> [String; 2] {
    let Some(spread) = spread else { return Default::default() };
    let outliers = Vec::from_iter(spread.outliers.iter().map(|outlier| outlier.rank as i32));
    let outliers = if outliers.is_empty() { String::new() } else { named_ranks(&outliers) };
    [format!("{} to {}", show(spread.min.value), show(spread.max.value)), outliers]
}

fn top_kernels(out: &mut dyn Write, analysis: &Analysis) -> Result<()> {
    let Analysis { kernel_count, dispatches, total_ns, kernels, .. } = analysis;
    let mut title = format!("{}, {}", counted(*kernel_count as i64, "kernel"), launches(*dispatches));
    if *total_ns > 0 {
        title += &format!(", {} on GPUs", duration(*total_ns));
    }
    if (kernels.len() as u64) < *kernel_count {
        title += &format!("; the first {} follow (see --top)", kernels.len());
    }
    line(out, &title)?;
    let names = distinct_names(kernels.iter().map(|kernel| &kernel.name), 60);
    let row = |(place, kernel): (usize, &Kernel)| {
        let [range, outliers] = spread(kernel.time_spread.as_ref(), time);
        let limit = kernel.profiles.first().and_then(|profile| profile.roofline.limit.as_ref());
        let limit = limit.map(|limit| if limit.far_below { "latency?" } else { limit.resource });
        let (total, count) = (time(kernel.total_ns.map(|ns| ns as f64)), kernel.dispatches.to_string());
        let (name, limit) = (names[place - 1].clone(), limit.unwrap_or_default().into());
        vec![
            place.to_string(),
            name,
            number(kernel.percent),
            total,
            count,
            time(kernel.mean_ns),
            limit,
            range,
            outliers,
        ]
    };
    let header =
        [">#", "kernel", ">%", ">total", ">calls", ">mean", "limit", ">total over ranks", "outliers"];
    table(out, &header, (1..).zip(kernels).map(row))
}

fn launches(count: u64) -> String {
    format!("{} dispatch{}", analysis::units::count(count as i64), if count == 1 { "" } else { "es" })
}

fn describe(out: &mut dyn Write, profile: &Profile, with_counters: bool) -> Result<()> {
    let gpu = Vec::from_iter([&profile.gpu.name, &profile.gpu.architecture].into_iter().flatten().cloned());
    let gpu = if gpu.is_empty() { "an unknown GPU".into() } else { gpu.join(", ") };
    line(out, &format!("Counters of {} on {gpu}", launches(profile.dispatches)))?;
    speed_of_light(out, profile)?;
    roofline(out, &profile.roofline)?;
    profile.warnings.iter().try_for_each(|warning| line(out, &format!("Warning: {warning}.")))?;
    let counters = profile.counters.iter().filter(|_| with_counters);
    let rows = counters.map(|each| vec![each.name.clone(), number(each.mean), each.dispatches.to_string()]);
    table(out, &["counter", ">mean", ">dispatches"], rows)
}

fn speed_of_light(out: &mut dyn Write, profile: &Profile) -> Result<()> {
    let available = || profile.metrics.iter().filter(|metric| metric.value.is_some());
    let rows = available().map(|metric| {
        let name = format!("{}{}", metric.name, if metric.combined { " *" } else { "" });
        let [range, outliers] = spread(metric.spread.as_ref(), number);
        let [value, peak, percent] = [metric.value, metric.peak, metric.percent_of_peak].map(number);
        vec![name, value, metric.unit.into(), peak, percent, range, outliers]
    });
    table(
        out,
        &["speed of light", ">value", "unit", ">peak", ">% of peak", ">over ranks", "outliers"],
        rows,
    )?;
    if available().any(|metric| metric.combined) {
        line(out, "* combines counters that were measured on different dispatches")?;
    }
    for (name, note) in available().filter_map(|metric| Some((metric.name, metric.note?))) {
        line(out, &format!("{name}: {note}"))?;
    }
    table(out, &["unavailable", "reason"], unavailable(profile).into_iter())
}

/// Metrics that are missing for one reason share a row.
fn unavailable(profile: &Profile) -> Vec<Vec<String>> {
    let mut groups: Vec<(&str, &str, usize)> = Vec::new();
    for (name, why) in
        profile.metrics.iter().filter_map(|metric| Some((metric.name, metric.reason.as_ref()?)))
    {
        match groups.iter_mut().find(|group| group.1 == why) {
            Some(group) => group.2 += 1,
            None => groups.push((name, why, 0)),
        }
    }
    let row = |(name, why, others): (&str, &str, usize)| {
        vec![if others == 0 { name.into() } else { format!("{name} and {others} more") }, shortened(why, 100)]
    };
    groups.into_iter().map(row).collect()
}

fn roofline(out: &mut dyn Write, roofline: &Roofline) -> Result<()> {
    let used = roofline.roofs.iter().filter(|roof| roof.achieved.is_some_and(|rate| rate > 0.0));
    let rows = used.map(|roof| {
        let [achieved, ceiling, percent, intensity] =
            [roof.achieved, roof.ceiling, roof.percent, roof.intensity].map(number);
        let source = roof.ceiling.map_or("", |_| if roof.measured { "benchmark" } else { "specification" });
        vec![roof.name.into(), achieved, roof.kind.unit().into(), ceiling, source.into(), percent, intensity]
    });
    table(out, &["roofline", ">achieved", "unit", ">ceiling", "from", ">% of ceiling", ">FLOP/byte"], rows)?;
    line(out, "")?;
    match &roofline.reason {
        Some(reason) => line(out, &format!("FLOP rate unavailable: {}", shortened(reason, 100)))?,
        None => line(out, &format!("FLOP rate: {} GFLOP/s", number(roofline.gflops)))?,
    }
    if let Some(note) = &roofline.note {
        line(out, &format!("That rate, and FLOP/byte with it, {note}"))?;
    }
    line(
        out,
        &roofline
            .limit
            .as_ref()
            .map_or("Limit unavailable: no roof has both a rate and a ceiling.".into(), verdict),
    )
}

fn verdict(limit: &Limit) -> String {
    let Limit { resource, percent, .. } = limit;
    let mut verdict = if limit.far_below {
        format!(
            "Limit: probably latency or a small launch. The nearest roof is {resource}, at {percent:.0} %."
        )
    } else {
        format!("Limit: {resource}, at {percent:.0} % of its ceiling.")
    };
    if !limit.unmeasured.is_empty() {
        verdict += &format!(" Not measured in full: {}.", limit.unmeasured.join(", "));
    }
    verdict
}
