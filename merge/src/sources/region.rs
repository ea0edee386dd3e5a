//! ROCTx ranges and marks.

use anyhow::Result;
use ring::record::FAMILY_REGION;
use ring::{Record, region};
use rustc_hash::FxHashMap;
use schemas::rows::Region;

use super::Source;
use crate::{Output, Process};

#[derive(Default)]
pub struct Regions;

/// A range of which one record has come. One that closes on another thread may be read first.
pub enum Half {
    Opened { tid: i64, name: u32, start: u64 },
    Closed,
}

impl Source for Regions {
    const FAMILY: u16 = FAMILY_REGION;
    type State = FxHashMap<u64, Half>;

    fn begin(&mut self, _: &Process, _: &mut Output) -> Result<Self::State> {
        Ok(Self::State::default())
    }

    fn record(
        &mut self,
        halves: &mut Self::State,
        process: &Process,
        tid: i64,
        record: &Record,
        out: &mut Output,
    ) -> Result<()> {
        let [number, opener, ..] = record.fields;
        let tid = match record.kind {
            region::MARK => tid,
            region::RANGE => {
                if halves.remove(&number).is_none() && opener as i64 != tid {
                    halves.insert(number, Half::Closed);
                }
                opener as i64
            }
            region::OPENED if halves.remove(&number).is_none() => {
                halves.insert(number, Half::Opened { tid, name: record.name, start: record.start });
                return Ok(());
            }
            _ => return Ok(()),
        };
        let ((start_ns, duration_ns), name) = (process.span_ns(record), out.name(process, record.name)?);
        out.writer.add(&Region {
            process: process.id,
            tid,
            name,
            start_ns,
            duration_ns: Some(duration_ns),
        })?;
        Ok(())
    }

    fn end(&mut self, halves: Self::State, process: &Process, out: &mut Output) -> Result<()> {
        let mut open = Vec::from_iter(halves.into_values().filter_map(|half| match half {
            Half::Opened { tid, name, start } => Some((start, tid, name)),
            Half::Closed => None,
        }));
        open.sort_unstable();
        for (start, tid, name) in open {
            let (start_ns, name) = (process.time_ns(start), out.name(process, name)?);
            out.writer.add(&Region { process: process.id, tid, name, start_ns, duration_ns: None })?;
        }
        Ok(())
    }
}
