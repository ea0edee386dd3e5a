//! Imbalance from one iteration to the next.

use analysis::{Step, units};
use anyhow::Result;
use maud::{Markup, html};
use plotters::prelude::*;

use super::{Context, text};
use crate::chart::{self, Axis, Ink};

pub fn render(context: &Context) -> Result<Option<Markup>> {
    let Some(iterations) = context.analysis.iterations.as_ref().filter(|found| found.steps.len() > 1) else {
        return Ok(None);
    };
    let steps = &iterations.steps;
    let whole = |value: &f64| if value.fract() == 0.0 { units::count(*value as i64) } else { String::new() };
    let range = steps[0].first as f64..steps[steps.len() - 1].first as f64;
    let x = || Axis { range: range.clone(), title: "iteration", label: &whole };
    let point = |step: &Step, time_ns: i64| (step.first as f64, time_ns as f64 / step.count.max(1) as f64);
    let busiest: Vec<_> = steps.iter().map(|step| point(step, step.max_useful_ns)).collect();
    let average: Vec<_> = steps.iter().map(|step| point(step, step.mean_useful_ns)).collect();

    let longest_ns = busiest.iter().fold(0.0, |longest: f64, &(_, time_ns)| longest.max(time_ns));
    let y = Axis { range: chart::up_to(longest_ns), title: "work", label: &chart::duration_label };
    let work = chart::draw(chart::HALF, x(), y, |plot| {
        let between: Vec<_> = busiest.iter().chain(average.iter().rev()).copied().collect();
        plot.draw_series([Polygon::new(between, Ink::Wait.colour().mix(0.2))])?;
        for (line, ink) in [(&busiest, Ink::Wait), (&average, Ink::Compute)] {
            plot.draw_series(LineSeries::new(line.iter().copied(), ink.colour().stroke_width(2)))?;
        }
        Ok(())
    })?;

    let last_rank = f64::from(context.analysis.ranks.last().map_or(0, |rank| rank.rank));
    let y = Axis {
        range: -0.5 - last_rank / 40.0..last_rank * 1.025 + 0.5,
        title: "busiest rank",
        label: &whole,
    };
    let who = chart::draw(chart::HALF, x(), y, |plot| {
        let dot = |step: &Step| {
            Circle::new((step.first as f64, step.slowest_rank.into()), 3, Ink::Wait.colour().filled())
        };
        Ok(plot.draw_series(steps.iter().map(dot)).map(drop)?)
    })?;
    Ok(Some(html! {
        p.note {
            (units::counted(iterations.count, "iteration")) ", marked by " code { (text(&iterations.marker)) } ". "
            "The gap between the lines is lost to imbalance. Dots in a row are a steady straggler; scattered ones, a moving one."
        }
        div.pair { div { (work) (chart::legend([(Ink::Wait, "busiest rank"), (Ink::Compute, "average rank")])) } (who) }
    }))
}
