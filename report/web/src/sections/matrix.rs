//! The communication matrix.

use analysis::units;
use anyhow::Result;
use maud::{Markup, html};

use super::Context;
use crate::data::matrix::{Matrix, matrix};
use crate::grid::{self, Grid};

pub fn render(context: &Context) -> Result<Option<Markup>> {
    let Some(Matrix { ranks, ranks_per_cell, side, bytes }) = matrix(context.store)? else { return Ok(None) };
    let most = bytes.iter().flatten().fold(2.0, |most: f64, &sent| most.max(sent));
    let least = bytes.iter().flatten().fold(most / 2.0, |least: f64, &sent| least.min(sent)).max(1.0);
    let members = |cell: i64| {
        let (first, last) = (cell * ranks_per_cell, ranks.min((cell + 1) * ranks_per_cell) - 1);
        if first == last { first.to_string() } else { format!("{first}-{last}") }
    };
    let grid = Grid {
        rows: (0..side as i64).map(|cell| format!("from {}", members(cell))).collect(),
        columns: (0..side as i64).map(|cell| format!("to {}", members(cell))).collect(),
        levels: grid::levels(|share| {
            format!("~{}", units::bytes((least * (most / least).powf(share)).round() as i64))
        }),
        cells: bytes
            .iter()
            .map(|sent| grid::level(sent.map(|sent| (sent.max(1.0) / least).log(most / least))))
            .collect(),
        groups: Vec::new(),
        is_square: true,
        no_value: "no message",
    };
    Ok(Some(html! {
        p.note { "Point-to-point bytes over the whole run, from the rank of the row to that of the column. The scale is logarithmic." }
        (grid.render("Bytes sent between ranks"))
    }))
}
