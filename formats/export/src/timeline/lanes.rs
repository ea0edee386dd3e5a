//! Splits a track into lanes on which spans nest.
//!
//! Perfetto and OTF2 pair each end with the latest begin, so two spans that overlap without nesting
//! would silently swap their ends. The later one moves to the next lane:
//!
//! ```text
//! lane 0   [ a  [ b ]     ]   [ d ]
//! lane 1              [ c       ]
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use schemas::FromRow;

use super::{Kind, Span, Timeline};

/// Only so many lanes are searched for a span to nest in. Each further one holds a span at a time.
const NESTING_LANES: usize = 4;

/// A format that writes begins and ends.
pub trait Tracks {
    type Link: FromRow;
    type Lane;

    /// Starts the lane of this number on the track of `first`.
    fn open(&mut self, first: &Span, number: usize) -> Result<Self::Lane>;
    fn begin(&mut self, lane: &mut Self::Lane, span: &Span, links: &[Self::Link]) -> Result<()>;
    /// Not called for a span that never ended.
    fn end(&mut self, lane: &mut Self::Lane, span: &Span, end_ns: i64, links: &[Self::Link]) -> Result<()>;
    fn close(&mut self, lane: Self::Lane) -> Result<()>;
}

struct Lane<T: Tracks> {
    lane: T::Lane,
    open: Vec<(Span, Vec<T::Link>)>,
}

impl<T: Tracks> Lane<T> {
    fn end_until(&mut self, tracks: &mut T, time_ns: i64) -> Result<()> {
        while let Some((span, links)) = self.open.pop_if(|(span, _)| reach_ns(span) <= time_ns) {
            if let Some(end_ns) = span.end_ns {
                tracks.end(&mut self.lane, &span, end_ns, &links)?;
            }
        }
        Ok(())
    }

    /// One kernel inside another would look like a call.
    fn takes(&self, span: &Span) -> bool {
        self.open
            .last()
            .is_none_or(|(outer, _)| span.kind != Kind::GpuOp && reach_ns(span) <= reach_ns(outer))
    }
}

fn reach_ns(span: &Span) -> i64 {
    span.end_ns.unwrap_or(i64::MAX)
}

/// The lanes of the current track.
struct Lanes<T: Tracks> {
    all: Vec<Lane<T>>,
    /// The lanes past [`NESTING_LANES`], by when they fall free.
    further: BinaryHeap<Reverse<(i64, usize)>>,
}

impl<T: Tracks> Lanes<T> {
    fn add(&mut self, tracks: &mut T, span: Span, links: Vec<T::Link>) -> Result<()> {
        let number = self.choose(tracks, &span)?;
        if number == self.all.len() {
            self.all.push(Lane { lane: tracks.open(&span, number)?, open: Vec::new() });
        }
        if number >= NESTING_LANES {
            self.further.push(Reverse((reach_ns(&span), number)));
        }
        let lane = &mut self.all[number];
        lane.end_until(tracks, span.start_ns)?;
        tracks.begin(&mut lane.lane, &span, &links)?;
        lane.open.push((span, links));
        Ok(())
    }

    fn choose(&mut self, tracks: &mut T, span: &Span) -> Result<usize> {
        for (number, lane) in self.all.iter_mut().take(NESTING_LANES).enumerate() {
            lane.end_until(tracks, span.start_ns)?;
            if lane.takes(span) {
                return Ok(number);
            }
        }
        Ok(match self.further.peek() {
            Some(&Reverse((free_ns, number))) if free_ns <= span.start_ns => {
                self.further.pop();
                number
            }
            _ => self.all.len(),
        })
    }

    fn close(&mut self, tracks: &mut T) -> Result<()> {
        self.further.clear();
        self.all.drain(..).try_for_each(|mut lane| {
            lane.end_until(tracks, i64::MAX)?;
            tracks.close(lane.lane)
        })
    }
}

/// Gives `tracks` every span, with its `links` as in [`Timeline::each_span`].
pub fn draw<T: Tracks>(timeline: &Timeline, links: &str, tracks: &mut T) -> Result<()> {
    let (mut lanes, mut track) = (Lanes { all: Vec::new(), further: BinaryHeap::new() }, None);
    timeline.each_span(links, |span, links| {
        if track.replace(span.track()) != Some(span.track()) {
            lanes.close(tracks)?;
        }
        lanes.add(tracks, span, links)
    })?;
    lanes.close(tracks)
}
