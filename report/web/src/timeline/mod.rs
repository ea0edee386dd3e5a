//! Answers the timeline's questions at the resolution of a screen, however large the run.
//!
//! The store's blocks are kept in memory. One that is a few pixels wide is drawn from its totals,
//! and only wider ones are read row by row, so a view costs at most some 30 rows a pixel in each lane.

mod lookup;
mod overlay;
mod tile;

use std::collections::BTreeMap;
use std::ops::Range;

use analysis::units;
use anyhow::Result;
use schemas::Store;
use schemas::rows::{Block, EVENT_TABLES, Process};
use serde::Serialize;

use crate::data::Bins;
use crate::sections::text;

/// Places in [`EVENT_TABLES`].
const MPI: usize = 1;
const GPU: usize = 3;

#[derive(Clone, Copy)]
struct Summary {
    chunk: i64,
    start_ns: i64,
    end_ns: i64,
    busy_ns: i64,
}

/// One row of the timeline: a thread's events of one kind, or a GPU queue's.
#[derive(Serialize)]
struct Lane {
    rank: i64,
    host: String,
    label: String,
    source: usize,
    #[serde(skip)]
    process: i64,
    #[serde(skip)]
    key: i64,
    /// Where its unfinished events are drawn to.
    #[serde(skip)]
    end_ns: i64,
    #[serde(skip)]
    blocks: Vec<Summary>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    start_ns: i64,
    end_ns: i64,
    lanes: Vec<Lane>,
    #[serde(skip)]
    names: Vec<String>,
}

/// What is on the screen, with a bin for each pixel.
pub struct Viewport {
    pub pixels: Bins,
    pub lanes: Range<usize>,
}

impl Timeline {
    pub fn load(store: &Store) -> Result<Self> {
        let processes: Vec<Process> = store.table()?;
        let sql =
            "SELECT coalesce(min(start_ns), 0), coalesce(max(coalesce(end_ns, start_ns)), 0) FROM raw.blocks";
        let (start_ns, last_ns): (i64, i64) = store.one(sql, &[])?;
        let mut lanes = BTreeMap::new();
        let mut end_ns = last_ns.max(start_ns.saturating_add(1));
        store.each("FROM raw.blocks", &[], |block: Block| {
            let source = block.source as usize;
            let Some(process) = processes.get(block.process as usize).filter(|_| source < EVENT_TABLES.len())
            else {
                return Ok(());
            };
            let lane =
                lanes.entry((process.rank, block.process, source, block.lane)).or_insert_with(|| Lane {
                    rank: process.rank,
                    host: text(process.host.as_deref().unwrap_or_default()),
                    label: ["regions", "MPI", "runtime", "GPU"][source].into(),
                    source,
                    process: block.process,
                    key: block.lane,
                    end_ns: process.end_ns.unwrap_or(last_ns),
                    blocks: Vec::new(),
                });
            let Block { chunk, start_ns, busy_ns, .. } = block;
            let summary = Summary {
                chunk,
                start_ns,
                end_ns: block.end_ns.unwrap_or(lane.end_ns.max(last_ns)),
                busy_ns,
            };
            end_ns = end_ns.max(summary.end_ns);
            lane.blocks.push(summary);
            Ok(())
        })?;
        let mut lanes: Vec<Lane> = lanes.into_values().collect();
        for alike in lanes
            .chunk_by_mut(|a, b| (a.rank, a.source) == (b.rank, b.source))
            .filter(|alike| alike.len() > 1)
        {
            (1..).zip(alike).for_each(|(number, lane)| lane.label += &format!(" {number}"));
        }
        Ok(Self { start_ns, end_ns, lanes, names: store.names()? })
    }

    fn visible(&self, viewport: &Viewport) -> impl Iterator<Item = (usize, &Lane)> {
        self.lanes.iter().enumerate().take(viewport.lanes.end).skip(viewport.lanes.start)
    }

    fn short_name(&self, id: i64, source: usize) -> String {
        let name = self.names.get(id as usize).map_or("", String::as_str);
        text(&if source == GPU { units::short_name(name) } else { name.into() })
    }
}
