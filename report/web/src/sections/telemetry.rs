//! Sensors and memory over time.

use analysis::units;
use anyhow::Result;
use maud::{Markup, html};
use plotters::prelude::*;

use super::{Context, text};
use crate::chart::{self, Axis, Ink};
use crate::data::telemetry::{Band, Point, band};

const POINTS: usize = 200;
const QUANTITIES: [(&str, &str); 7] = [
    ("gpu_busy", "GPU busy"),
    ("gpu_clock", "GPU clock"),
    ("gpu_power", "GPU power"),
    ("gpu_temperature", "GPU temperature"),
    ("gpu_throttled", "GPU throttled"),
    ("gpu_vram_used", "GPU memory in use"),
    ("memory_rss", "Host memory of a process"),
];

pub fn render(context: &Context) -> Result<Option<Markup>> {
    let mut charts = Vec::new();
    for (name, title) in QUANTITIES {
        if let Some(band) = band(context.store, name, context.bins(POINTS))? {
            charts.push(html! { div { h4 { (title) small { " · " (units::count(band.sources)) " measured" } } (picture(context, &band)?) } });
        }
    }
    Ok((!charts.is_empty()).then(|| html! {
        p.note { "The line is the mean, and the band runs from the lowest to the highest. A wide band means that some differ." }
        div.pair { @for chart in charts { (chart) } }
    }))
}

fn picture(context: &Context, Band { unit, points, .. }: &Band) -> Result<Markup> {
    let window = &context.analysis.window;
    let label = |value: &f64| {
        if unit == "B" {
            units::bytes(*value as i64)
        } else {
            format!("{} {}", (value * 10.0).round() / 10.0, text(unit))
        }
    };
    let x = Axis {
        range: window.start_ns as f64..window.end_ns as f64,
        title: "",
        label: &chart::duration_label,
    };
    let y = Axis {
        range: chart::up_to(points.iter().fold(0.0, |most, point| point.max.max(most))),
        title: "",
        label: &label,
    };
    let line = |value: fn(&Point) -> f64| points.iter().map(move |point| (point.time_ns, value(point)));
    chart::draw(chart::HALF, x, y, |plot| {
        let outline: Vec<_> = line(|point| point.max).chain(line(|point| point.min).rev()).collect();
        plot.draw_series([Polygon::new(outline, Ink::Compute.colour().mix(0.25))])?;
        plot.draw_series(LineSeries::new(line(|point| point.mean), Ink::Compute.colour().stroke_width(2)))?;
        Ok(())
    })
}
