//! The bytes that each rank sent to each other.

use anyhow::Result;
use schemas::Store;

const MAX_SIDE: i64 = 128;

pub struct Matrix {
    pub ranks: i64,
    /// How many consecutive ranks share a row or column.
    pub ranks_per_cell: i64,
    pub side: usize,
    /// By sender, then receiver; `None` where no message went.
    pub bytes: Vec<Option<f64>>,
}

pub fn matrix(store: &Store) -> Result<Option<Matrix>> {
    let ranks: i64 = store.one("SELECT coalesce(max(rank), 0) + 1 FROM raw.processes", &[])?;
    let ranks_per_cell = (ranks - 1) / MAX_SIDE + 1;
    let side = (ranks - 1) / ranks_per_cell + 1;
    let sql = "SELECT p.rank // $1, m.peer // $1, sum(m.bytes)
               FROM (SELECT process, peer, sum(bytes)::DOUBLE AS bytes FROM raw.message_ends WHERE is_send GROUP BY ALL) m
               JOIN raw.processes p ON p.rowid = m.process
               WHERE p.rank >= 0 AND m.peer BETWEEN 0 AND $2 - 1 GROUP BY ALL";
    let cells: Vec<(i64, i64, f64)> = store.all(sql, &[ranks_per_cell.into(), ranks.into()])?;
    let mut bytes = vec![None; (side * side) as usize];
    for &(sender, receiver, sent) in &cells {
        bytes[(sender * side + receiver) as usize] = Some(sent);
    }
    Ok((!cells.is_empty()).then_some(Matrix { ranks, ranks_per_cell, side: side as usize, bytes }))
}
