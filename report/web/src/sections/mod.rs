//! One module for each section of the page. A section with no data gives `None`.

mod breakdown;
mod efficiency;
mod evidence;
mod findings;
mod heat;
mod iterations;
mod matrix;
mod quality;
mod roofline;
mod spreads;
mod telemetry;

use analysis::{Analysis, units};
use anyhow::Result;
use maud::{Markup, html};
use schemas::Store;

pub use self::findings::opening;
use crate::chart::Ink;
use crate::data::Bins;

pub struct Context<'a> {
    pub store: &'a Store,
    pub analysis: &'a Analysis,
    pub has_timeline: bool,
}

impl Context<'_> {
    fn bins(&self, count: usize) -> Bins {
        Bins { start_ns: self.analysis.window.start_ns, end_ns: self.analysis.window.end_ns, count }
    }
}

pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub body: Markup,
}

type Render = fn(&Context) -> Result<Option<Markup>>;

const DETAILS: [(&str, &str, Render); 11] = [
    ("efficiency", "Efficiency", efficiency::render),
    ("heat", "Ranks over time", heat::render),
    ("breakdown", "Each rank's time", breakdown::render),
    ("iterations", "Iterations", iterations::render),
    ("matrix", "Who sent to whom", matrix::render),
    ("kernels", "GPU kernels", spreads::kernels),
    ("calls", "MPI calls", spreads::calls),
    ("evidence", "Slow against typical", evidence::render),
    ("roofline", "Roofline", roofline::render),
    ("telemetry", "Telemetry", telemetry::render),
    ("quality", "Quality of the data", quality::render),
];

pub fn details(context: &Context) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for (id, title, render) in DETAILS {
        sections.extend(render(context)?.map(|body| Section { id, title, body }));
    }
    Ok(sections)
}

/// A name from the run. Every text and list is cut short, which bounds the page's size.
pub fn text(name: &str) -> String {
    units::printable(&units::shortened(name, 160)).into_owned()
}

/// A sentence that may quote such names.
pub fn prose(sentence: &str) -> String {
    units::printable(&units::shortened(sentence, 1000)).into_owned()
}

/// The `style` of a box that takes this share of its parent's width.
fn width(share: f64) -> String {
    format!("width:{:.2}%", if share.is_finite() { share.clamp(0.0, 1.0) * 100.0 } else { 0.0 })
}

fn bar(ink: Ink, share: f64) -> Markup {
    html! { div.bar { span class=(ink.class()) style=(width(share)) {} } }
}
