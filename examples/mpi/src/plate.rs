//! The problem, and the two ways to share it among the ranks.

use std::ops::Range;

pub const WIDTH: usize = 512;
pub const ROWS: usize = 512;
/// Among 2, 3, 4 or 8 ranks with equal numbers of rows, one gets all of it.
const FLAME: Range<usize> = 256..320;

/// What a row costs.
pub fn substeps(row: usize) -> u32 {
    if FLAME.contains(&row) { 200 } else { 10 }
}

pub fn initial_heat(row: usize) -> f32 {
    if FLAME.contains(&row) { 0.5 } else { 0.0 }
}

/// The same number of rows for every rank, whatever they cost.
pub fn equal_rows(rank: usize, ranks: usize) -> Range<usize> {
    ROWS * rank / ranks..ROWS * (rank + 1) / ranks
}

/// The same number of substeps for every rank.
pub fn equal_work(rank: usize, ranks: usize) -> Range<usize> {
    let work_before = |row| (0..row).map(|row| substeps(row) as usize).sum::<usize>();
    let total = work_before(ROWS);
    let first_row = |rank| (0..ROWS).find(|&row| work_before(row) * ranks >= total * rank).unwrap_or(ROWS);
    first_row(rank)..first_row(rank + 1)
}
