//! What is drawn over the events: waits, messages and the critical path.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::Store;
use serde::Serialize;

use super::tile::Event;
use super::{GPU, MPI, Timeline, Viewport};

/// More arrows than this would hide the events.
const MAX_ARROWS: usize = 400;
const IDS: &str = "(SELECT unnest(string_split($1, ','))::BIGINT)";

/// A lane and a time.
type Place = (usize, i64);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overlay {
    /// A lane, a start and an end.
    waits: Vec<(usize, i64, i64)>,
    path: Vec<(usize, i64, i64)>,
    arrows: Vec<(Place, Place)>,
    hides_arrows: bool,
}

impl Timeline {
    pub fn overlay(&self, store: &Store, viewport: &Viewport) -> Result<Overlay> {
        let mut overlay = Overlay { path: self.path(store, viewport)?, ..Overlay::default() };
        let tile = self.tile(store, viewport)?;
        let mut calls: FxHashMap<i64, (usize, Event)> = FxHashMap::default();
        for ((index, _), strip) in
            self.visible(viewport).zip(&tile.strips).filter(|((_, lane), _)| lane.source == MPI)
        {
            overlay.hides_arrows |= !strip.shading.is_empty();
            calls.extend(strip.events.iter().map(|&call| (call.id, (index, call))));
        }
        if calls.is_empty() {
            return Ok(overlay);
        }
        let ids = [Vec::from_iter(calls.keys().map(i64::to_string)).join(",").as_str().into()];
        store.each(
            &format!("SELECT call, wait_ns FROM raw.waits WHERE call IN {IDS}"),
            &ids,
            |(id, wait_ns): (i64, i64)| {
                overlay.waits.extend(
                    calls.get(&id).map(|&(lane, call)| (lane, call.start_ns, call.start_ns + wait_ns)),
                );
                Ok(())
            },
        )?;
        if !overlay.hides_arrows {
            let sql = format!(
                "SELECT send_call, receive_call FROM raw.messages WHERE send_call IN {IDS} AND receive_call IN {IDS}"
            );
            store.each(&sql, &ids, |(send, receive): (i64, i64)| {
                if let (Some((from, send)), Some((to, receive))) = (calls.get(&send), calls.get(&receive)) {
                    overlay.arrows.push(((*from, send.start_ns), (*to, receive.end_ns)));
                }
                Ok(())
            })?;
        }
        if overlay.arrows.len() > MAX_ARROWS {
            (overlay.arrows, overlay.hides_arrows) = (Vec::new(), true);
        }
        Ok(overlay)
    }

    /// The pixels of which the path spends much in each lane, joined into spans.
    fn path(&self, store: &Store, viewport: &Viewport) -> Result<Vec<(usize, i64, i64)>> {
        let pixels = viewport.pixels;
        let mut lanes: FxHashMap<(i64, bool), usize> = FxHashMap::default();
        for (index, lane) in self.visible(viewport) {
            let known = lanes.entry((lane.process, lane.source == GPU)).or_insert(index);
            if lane.source == MPI && self.lanes[*known].source != MPI {
                *known = index;
            }
        }
        let mut shares: BTreeMap<usize, Vec<f32>> = BTreeMap::new();
        let sql = "SELECT process, gpu_op IS NOT NULL, start_ns, duration_ns FROM raw.critical_path
                   WHERE start_ns <= ? AND start_ns + duration_ns >= ?";
        store.each(
            sql,
            &[pixels.end_ns.into(), pixels.start_ns.into()],
            |piece: (i64, bool, i64, i64)| {
                let (process, is_gpu, start_ns, duration_ns) = piece;
                if let Some(&lane) = lanes.get(&(process, is_gpu)) {
                    let shares = shares.entry(lane).or_insert_with(|| vec![0.0; pixels.count]);
                    pixels.spread(shares, start_ns, start_ns + duration_ns, duration_ns);
                }
                Ok(())
            },
        )?;
        let time_ns = |pixel: usize| pixels.start_ns + (pixel as f64 * pixels.width_ns()) as i64;
        let mut spans = Vec::new();
        for (lane, shares) in shares {
            let held = Vec::from_iter((0..pixels.count).filter(|&pixel| shares[pixel] > 0.3));
            let runs = held.chunk_by(|a, b| a + 1 == *b);
            spans.extend(runs.map(|run| (lane, time_ns(run[0]), time_ns(run[run.len() - 1] + 1))));
        }
        Ok(spans)
    }
}
