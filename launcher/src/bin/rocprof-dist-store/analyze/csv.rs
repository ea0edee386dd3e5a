//! The analysis as one table, with a row for each figure of each kernel.

use std::io::Write;

use anyhow::Result;
use export::spreadsheet::{text, write_row};
use metrics::{Analysis, GpuModel, Kernel, Profile, RoofKind, Spread};
use schemas::Value;

const HEADER: &str = "kernel,metric,value,unit,peak,percent_of_peak,reason,note,architecture,gpu,\
                      rank_min,rank_median,rank_max,outlier_ranks";

#[derive(Default)]
struct Figure<'a> {
    metric: String,
    value: Option<f64>,
    unit: &'a str,
    peak: Option<f64>,
    reason: Option<&'a str>,
    note: Option<&'a str>,
    spread: Option<&'a Spread>,
}

fn figure<'a>(metric: impl Into<String>, value: Option<f64>, unit: &'a str) -> Figure<'a> {
    Figure { metric: metric.into(), value, unit, ..Figure::default() }
}

pub fn write(out: &mut dyn Write, analysis: &Analysis, with_counters: bool) -> Result<()> {
    writeln!(out, "{HEADER}")?;
    for kernel in &analysis.kernels {
        write_figures(out, kernel, &GpuModel::default(), times(kernel))?;
        for profile in &kernel.profiles {
            write_figures(out, kernel, &profile.gpu, metrics(profile, with_counters))?;
        }
    }
    Ok(())
}

fn times(kernel: &Kernel) -> Vec<Figure<'_>> {
    let total_ns = kernel.total_ns.map(|ns| ns as f64);
    vec![
        figure("dispatches", Some(kernel.dispatches as f64), ""),
        Figure { spread: kernel.time_spread.as_ref(), ..figure("total_time", total_ns, "ns") },
        figure("mean_time", kernel.mean_ns, "ns"),
        figure("median_time", kernel.median_ns, "ns"),
        figure("share_of_time", kernel.percent, "%"),
    ]
}

fn metrics(profile: &Profile, with_counters: bool) -> Vec<Figure<'_>> {
    let mut figures = Vec::from_iter(profile.metrics.iter().map(|metric| Figure {
        peak: metric.peak,
        reason: metric.reason.as_deref(),
        note: metric.note.or(metric.combined.then_some("combines counters of different dispatches")),
        spread: metric.spread.as_ref(),
        ..figure(metric.metric, metric.value, metric.unit)
    }));
    let (roofline, note) = (&profile.roofline, profile.roofline.note.as_deref());
    let flops = figure("roofline_flops", roofline.gflops, "GFLOP/s");
    figures.push(Figure { reason: roofline.reason.as_deref(), note, ..flops });
    for roof in &roofline.roofs {
        let name = format!("roofline_{}", roof.name.to_lowercase().replace(' ', "_"));
        let rate = figure(&name, roof.achieved, roof.kind.unit());
        figures.push(Figure { peak: roof.ceiling, reason: roof.reason.as_deref(), note: roof.note, ..rate });
        if roof.kind == RoofKind::Memory && roof.intensity.is_some() {
            figures.push(Figure { note, ..figure(name + "_intensity", roof.intensity, "FLOP/byte") });
        }
    }
    if let Some(limit) = &roofline.limit {
        figures.push(Figure {
            note: Some(limit.resource),
            ..figure("roofline_limit", Some(limit.percent), "%")
        });
    }
    figures.extend(
        profile.warnings.iter().map(|text| Figure { note: Some(text), ..figure("warning", None, "") }),
    );
    let counters = profile.counters.iter().filter(|_| with_counters);
    figures.extend(counters.map(|counter| figure(&counter.name, Some(counter.mean), "")));
    figures
}

fn write_figures(out: &mut dyn Write, kernel: &Kernel, gpu: &GpuModel, figures: Vec<Figure>) -> Result<()> {
    for Figure { metric, value, unit, peak, reason, note, spread } in figures {
        let outliers = spread.iter().flat_map(|spread| &spread.outliers);
        let outliers = Vec::from_iter(outliers.map(|outlier| outlier.rank.to_string())).join(" ");
        let word = |word: &str| if word.is_empty() { Value::Null } else { text(word) };
        let row = [
            text(&kernel.name),
            text(metric),
            value.into(),
            word(unit),
            peak.into(),
            value.zip(peak).map(|(value, peak)| 100.0 * value / peak).into(),
            reason.into(),
            note.into(),
            gpu.architecture.as_deref().into(),
            gpu.name.as_deref().into(),
            spread.map(|spread| spread.min.value).into(),
            spread.map(|spread| spread.median).into(),
            spread.map(|spread| spread.max.value).into(),
            word(&outliers),
        ];
        write_row(out, &row)?;
    }
    Ok(())
}
