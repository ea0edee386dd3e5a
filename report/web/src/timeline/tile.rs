//! The events on the screen.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::Store;
use schemas::rows::{CHUNK_ROWS, EVENT_TABLES, EventTable};
use serde::Serialize;

use super::{Timeline, Viewport};

/// A narrower block is drawn from its totals.
const BLOCK_PIXELS: f64 = 4.0;
/// A narrower event only adds to the shading, unless its lane has few.
const EVENT_PIXELS: f64 = 2.0;
const MAX_EVENTS_PER_PIXEL: usize = 2;
/// Reading past this many chunks costs less than another query.
const SKIPPED_CHUNKS: i64 = 128;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub id: i64,
    pub name: i64,
    pub start_ns: i64,
    pub end_ns: i64,
    #[serde(skip)]
    busy_ns: i64,
}

#[derive(Default, Serialize)]
pub struct Strip {
    /// By start, and of two that start together the longer first.
    pub events: Vec<Event>,
    /// For each pixel, the percentage of it that the events left out cover; empty if there are none.
    pub shading: Vec<u8>,
    #[serde(skip)]
    shares: Vec<f32>,
    #[serde(skip)]
    narrow: Vec<Event>,
}

#[derive(Serialize)]
pub struct Tile {
    /// One for each visible lane.
    pub strips: Vec<Strip>,
    names: BTreeMap<i64, String>,
}

impl Strip {
    fn shade(&mut self, viewport: &Viewport, start_ns: i64, end_ns: i64, busy_ns: i64) {
        self.shares.resize(viewport.pixels.count, 0.0);
        viewport.pixels.spread(
            &mut self.shares,
            start_ns,
            end_ns.max(start_ns.saturating_add(1)),
            busy_ns.max(1),
        );
    }

    fn add(&mut self, viewport: &Viewport, event: Event, min_ns: i64) {
        if event.end_ns.saturating_sub(event.start_ns) >= min_ns
            && self.events.len() < MAX_EVENTS_PER_PIXEL * viewport.pixels.count
        {
            self.events.push(event);
        } else if self.shares.is_empty() && self.narrow.len() < viewport.pixels.count / 4 {
            self.narrow.push(event);
        } else {
            self.shade(viewport, event.start_ns, event.end_ns, event.busy_ns);
        }
    }

    fn finish(&mut self, viewport: &Viewport) {
        if self.shares.is_empty() {
            self.events.append(&mut self.narrow);
        }
        for event in std::mem::take(&mut self.narrow) {
            self.shade(viewport, event.start_ns, event.end_ns, event.busy_ns);
        }
        self.events.sort_by_key(|event| (event.start_ns, std::cmp::Reverse(event.end_ns)));
        self.shading = self.shares.iter().map(|share| (share.min(1.0) * 100.0).ceil() as u8).collect();
    }
}

impl Timeline {
    pub fn tile(&self, store: &Store, viewport: &Viewport) -> Result<Tile> {
        let mut strips: Vec<Strip> = self.visible(viewport).map(|_| Strip::default()).collect();
        for source in 0..EVENT_TABLES.len() {
            self.fill(store, viewport, source, &mut strips)?;
        }
        let mut names = BTreeMap::new();
        for (strip, (_, lane)) in strips.iter_mut().zip(self.visible(viewport)) {
            strip.finish(viewport);
            for event in &strip.events {
                names.entry(event.name).or_insert_with(|| self.short_name(event.name, lane.source));
            }
        }
        Ok(Tile { strips, names })
    }

    fn fill(&self, store: &Store, viewport: &Viewport, source: usize, strips: &mut [Strip]) -> Result<()> {
        let pixels = viewport.pixels;
        let is_seen = |start_ns: i64, end_ns: i64| end_ns >= pixels.start_ns && start_ns <= pixels.end_ns;
        let lanes = || {
            self.visible(viewport).map(|(_, lane)| lane).enumerate().filter(|(_, lane)| lane.source == source)
        };
        let blocks = || {
            let all = lanes().flat_map(|(slot, lane)| lane.blocks.iter().map(move |block| (slot, block)));
            all.filter(|(_, block)| is_seen(block.start_ns, block.end_ns))
        };
        // A lane with few blocks is read whole, so that a lone short event can still be clicked.
        let is_small = blocks().count() <= 8 * strips.len();
        let wide_ns = if is_small { 0 } else { (BLOCK_PIXELS * pixels.width_ns()) as i64 };
        let wide = blocks().filter(|(_, block)| block.end_ns.saturating_sub(block.start_ns) >= wide_ns);
        let chunks: BTreeSet<i64> = wide.map(|(_, block)| block.chunk).collect();
        for (slot, block) in blocks().filter(|(_, block)| !chunks.contains(&block.chunk)) {
            strips[slot].shade(viewport, block.start_ns, block.end_ns, block.busy_ns);
        }

        let slots: FxHashMap<(i64, i64), (usize, i64)> =
            lanes().map(|(slot, lane)| ((lane.process, lane.key), (slot, lane.end_ns))).collect();
        let min_ns = (EVENT_PIXELS * pixels.width_ns()) as i64;
        let EventTable { name, lane, end_ns } = &EVENT_TABLES[source];
        let chunks = Vec::from_iter(chunks);
        for near in chunks.chunk_by(|a, b| b - a <= SKIPPED_CHUNKS) {
            let (first_id, end_id) = (near[0] * CHUNK_ROWS, (near[near.len() - 1] + 1) * CHUNK_ROWS);
            let sql = format!(
                "SELECT rowid, process, {lane}, name, start_ns, {end_ns}, duration_ns FROM raw.{name}
                 WHERE rowid >= {first_id} AND rowid < {end_id}"
            );
            let mut wanted = near;
            store.each(&sql, &[], |row: (i64, i64, i64, i64, i64, Option<i64>, Option<i64>)| {
                let (id, process, key, name, start_ns, end_ns, busy_ns) = row;
                while wanted.first().is_some_and(|&chunk| chunk < id / CHUNK_ROWS) {
                    wanted = &wanted[1..];
                }
                if wanted.first() == Some(&(id / CHUNK_ROWS))
                    && let Some(&(slot, last_ns)) = slots.get(&(process, key))
                {
                    let end_ns = end_ns.unwrap_or(last_ns).max(start_ns);
                    if is_seen(start_ns, end_ns) {
                        let busy_ns = busy_ns.unwrap_or(end_ns - start_ns);
                        strips[slot].add(viewport, Event { id, name, start_ns, end_ns, busy_ns }, min_ns);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
