//! A heat map, which `assets/grid.js` paints.

use maud::{Markup, html};
use serde::Serialize;

/// The cells' values run from 0 to this.
pub const LEVELS: u8 = 100;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Grid {
    /// What the pointer shows for each row, column and level.
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    pub levels: Vec<String>,
    /// Row after row; -1 where there is no value.
    pub cells: Vec<i8>,
    /// The first row of each host, and its name.
    pub groups: Vec<(usize, String)>,
    pub is_square: bool,
    pub no_value: &'static str,
}

pub fn level(share: Option<f64>) -> i8 {
    share.map_or(-1, |share| (share.clamp(0.0, 1.0) * f64::from(LEVELS)).round() as i8)
}

/// The text of each level, from its share.
pub fn levels(text: impl Fn(f64) -> String) -> Vec<String> {
    (0..=LEVELS).map(|level| text(f64::from(level) / f64::from(LEVELS))).collect()
}

impl Grid {
    pub fn render(&self, description: &str) -> Markup {
        html! {
            heat-grid role="img" aria-label=(description) data-grid=(serde_json::to_string(self).unwrap_or_default()) {}
            p.legend {
                (self.levels[0]) span.ramp {} (self.levels[usize::from(LEVELS)])
                @if self.cells.contains(&-1) { span.key.empty {} (self.no_value) }
            }
        }
    }
}
