//! Charts as inline SVG. Their colours are stand-ins that `page.css` replaces for each theme.

use std::ops::Range;

use anyhow::Result;
use maud::{Markup, PreEscaped, html};
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

/// A colour of the page's palette.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ink {
    Text = 1,
    Rule,
    Compute,
    Gpu,
    Wait,
    Transfer,
    Idle,
    Copy,
}

impl Ink {
    pub fn colour(self) -> RGBColor {
        RGBColor(0, 0, self as u8)
    }

    pub fn class(self) -> &'static str {
        ["text", "rule", "compute", "gpu", "wait", "transfer", "idle", "copy"][self as usize - 1]
    }
}

pub fn legend<'a>(keys: impl IntoIterator<Item = (Ink, &'a str)>) -> Markup {
    html! { p.legend { @for (ink, name) in keys { span.key.(ink.class()) {} (name) } } }
}

pub struct Axis<'a, R> {
    pub range: R,
    pub title: &'a str,
    pub label: &'a dyn Fn(&f64) -> String,
}

/// From 0 to a little over `max`.
pub fn up_to(max: f64) -> Range<f64> {
    0.0..if max > 0.0 && max.is_finite() { max * 1.05 } else { 1.0 }
}

pub fn duration_label(ns: &f64) -> String {
    analysis::units::duration(*ns as i64)
}

pub type Plot<'a, 'svg, X, Y> = ChartContext<'a, SVGBackend<'svg>, Cartesian2d<X, Y>>;

pub const WIDE: (u32, u32) = (1040, 280);
pub const HALF: (u32, u32) = (510, 220);

pub fn draw<X, Y>(
    size: (u32, u32),
    x: Axis<X>,
    y: Axis<Y>,
    fill: impl FnOnce(&mut Plot<X::CoordDescType, Y::CoordDescType>) -> Result<()>,
) -> Result<Markup>
where
    X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
{
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let font = ("sans-serif", 15).into_font().color(&Ink::Text.colour());
        let mut plot = ChartBuilder::on(&area)
            .margin(8)
            .margin_right(30)
            .x_label_area_size(if x.title.is_empty() { 24 } else { 42 })
            .y_label_area_size(if y.title.is_empty() { 66 } else { 80 })
            .build_cartesian_2d(x.range, y.range)?;
        plot.configure_mesh()
            .max_light_lines(0)
            .bold_line_style(Ink::Rule.colour())
            .axis_style(Ink::Rule.colour())
            .label_style(font)
            .x_labels(size.0 as usize / 90)
            .y_labels(size.1 as usize / 40)
            .x_desc(x.title)
            .y_desc(y.title)
            .x_label_formatter(x.label)
            .y_label_formatter(y.label)
            .draw()?;
        fill(&mut plot)?;
        area.present()?;
    }
    Ok(html! { div.chart { (PreEscaped(svg)) } })
}
