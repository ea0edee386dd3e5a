//! The costliest kernels under their GPU's roofs.

use std::collections::BTreeSet;

use analysis::units;
use anyhow::Result;
use maud::{Markup, html};
use metrics::{Kernel, Profile, Roof, RoofKind};
use plotters::prelude::*;

use super::{Context, text};
use crate::chart::{self, Axis, Ink};

const MAX_KERNELS: usize = 10;

pub fn render(context: &Context) -> Result<Option<Markup>> {
    if context.store.one::<i64>("SELECT count(*) FROM raw.counters", &[])? == 0 {
        return Ok(None);
    }
    let scope = &context.analysis.scope;
    let options = metrics::Options {
        top: Some(MAX_KERNELS),
        from_ns: scope.from_ns,
        to_ns: scope.to_ns,
        ..Default::default()
    };
    // A narrowed report may hold no kernel at all.
    let Ok(measured) = metrics::analyse(context.store, &options) else { return Ok(None) };
    let kernels = measured.kernels.iter().filter_map(|kernel| Some((kernel, kernel.profiles.first()?)));
    let mut kernels: Vec<(&Kernel, &Profile)> =
        kernels.filter(|(_, profile)| profile.roofline.limit.is_some()).collect();
    let Some(&(_, first)) = kernels.first() else { return Ok(None) };
    kernels.retain(|(_, profile)| profile.gpu == first.gpu);
    let notes = BTreeSet::from_iter(kernels.iter().filter_map(|(_, profile)| profile.roofline.note.as_ref()));
    let warnings = kernels.iter().map(|(_, profile)| &profile.warnings).find(|warnings| !warnings.is_empty());
    Ok(Some(html! {
        p.note {
            "On " (text(first.gpu.name.as_deref().or(first.gpu.architecture.as_deref()).unwrap_or("the GPU"))) ". "
            "A kernel close under the slope is held back by memory, and one close under a flat roof by arithmetic. "
            "Kernels with no floating-point work are in the table only. " code { "rocprof-dist analyze" } " has every metric."
        }
        @for note in notes { p.note { "The rate " (text(note)) "." } }
        @for warning in warnings.into_iter().flatten() { p { strong { "Warning: " } (text(warning)) "." } }
        (picture(&kernels, &first.roofline.roofs)?.unwrap_or_default())
        div.scroll { table {
            tr { th {} th { "Kernel" } th.number { "Time" } th.number { "GFLOP/s" } th.number { "FLOP/byte of HBM" } th { "Nearest limit" } }
            @for (number, (kernel, profile)) in (1..).zip(&kernels) {
                tr {
                    td.number { (number) }
                    td.name title=(text(&kernel.name)) { code { (text(&units::short_name(&kernel.name))) } }
                    td.number { (kernel.total_ns.map_or("–".into(), units::duration)) }
                    @let place = point(profile);
                    td.number { (place.map_or("–".into(), |(_, gflops)| label(&gflops))) }
                    td.number { (place.map_or("–".into(), |(intensity, _)| label(&intensity))) }
                    td { @if let Some(limit) = &profile.roofline.limit {
                        (limit.resource) ", at " (units::percent(limit.percent / 100.0))
                        @if limit.far_below { small { " so latency is the likelier limit" } }
                    } }
                }
            }
        } }
    }))
}

fn hbm(roofs: &[Roof]) -> Option<&Roof> {
    roofs.iter().find(|roof| roof.resource == "HBM")
}

fn point(profile: &Profile) -> Option<(f64, f64)> {
    let point = (hbm(&profile.roofline.roofs)?.intensity?, profile.roofline.gflops?);
    (point.0.is_normal() && point.1.is_normal() && point.0 > 0.0 && point.1 > 0.0).then_some(point)
}

fn label(value: &f64) -> String {
    match *value {
        large if large >= 99.5 => units::count(large.round() as i64),
        small if small < 0.001 => format!("{small:.0e}"),
        value => format!("{value:.3}").trim_end_matches('0').trim_end_matches('.').into(),
    }
}

fn picture(kernels: &[(&Kernel, &Profile)], roofs: &[Roof]) -> Result<Option<Markup>> {
    let points: Vec<(usize, (f64, f64))> =
        (1..).zip(kernels).filter_map(|(number, (_, profile))| Some((number, point(profile)?))).collect();
    let is_used = |name: &str| {
        let all = kernels.iter().flat_map(|(_, profile)| &profile.roofline.roofs);
        all.filter(|roof| roof.name == name).any(|roof| roof.achieved.is_some_and(|rate| rate > 0.0))
    };
    let ceiling = |roof: &Roof| roof.ceiling.filter(|ceiling| ceiling.is_normal() && *ceiling > 0.0);
    let flat = roofs.iter().filter(|roof| roof.kind == RoofKind::Compute && is_used(roof.name));
    let mut flat: Vec<(String, f64)> =
        flat.filter_map(|roof| Some((roof.name.into(), ceiling(roof)?))).collect();
    flat.sort_by(|a, b| b.1.total_cmp(&a.1));
    // Roofs that nearly coincide share a line, so that their names stay readable.
    flat.dedup_by(|lower, upper| {
        (lower.1 * 1.5 > upper.1).then(|| upper.0 += &format!(", {}", lower.0)).is_some()
    });
    let (Some(bandwidth), Some(&(_, peak)), false) =
        (hbm(roofs).and_then(ceiling), flat.first(), points.is_empty())
    else {
        return Ok(None);
    };

    let (xs, ys) = (points.iter().map(|(_, (x, _))| *x), points.iter().map(|(_, (_, y))| *y));
    let (left, right) = (xs.clone().fold(0.1, f64::min) / 2.0, xs.fold(peak / bandwidth, f64::max) * 10.0);
    let (bottom, top) = (ys.clone().fold(left * bandwidth, f64::min) / 2.0, ys.fold(peak, f64::max) * 3.0);
    let x = Axis { range: (left..right).log_scale(), title: "FLOP per byte of HBM traffic", label: &label };
    let y = Axis { range: (bottom..top).log_scale(), title: "GFLOP/s", label: &label };
    let font = ("sans-serif", 15).into_font().color(&Ink::Text.colour());
    let roof = Ink::Compute.colour().stroke_width(2);
    chart::draw((chart::WIDE.0, 380), x, y, |plot| {
        plot.draw_series(LineSeries::new([(left, left * bandwidth), (peak / bandwidth, peak)], roof))?;
        let slope_name = format!("HBM, {} GB/s", label(&bandwidth));
        plot.draw_series([EmptyElement::at((left * 2.0, left * 2.0 * bandwidth))
            + Text::new(slope_name, (10, 6), font.clone())])?;
        for (name, ceiling) in &flat {
            plot.draw_series(LineSeries::new([(ceiling / bandwidth, *ceiling), (right, *ceiling)], roof))?;
            let offset = (-7 * name.len() as i32, -15);
            plot.draw_series([
                EmptyElement::at((right, *ceiling)) + Text::new(name.clone(), offset, font.clone())
            ])?;
        }
        plot.draw_series(points.iter().map(|&(number, place)| {
            EmptyElement::at(place)
                + Circle::new((0, 0), 5, Ink::Wait.colour().filled())
                + Text::new(number.to_string(), (8, -5), font.clone())
        }))?;
        Ok(())
    })
    .map(Some)
}
