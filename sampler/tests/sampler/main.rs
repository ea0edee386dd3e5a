//! The sampler on real processes, and on captures of real machines' sysfs.

mod captures;
mod processes;

use std::collections::BTreeMap;

use ring::sample::{self, Metric, Reading};
use ring::{Record, Sink};

/// Keeps all that it is given.
#[derive(Default)]
struct Kept {
    records: Vec<(u32, Record)>,
    blobs: BTreeMap<(u16, u64), Vec<u8>>,
}

impl Sink for Kept {
    fn records(&mut self, _process: u32, tid: u32, records: &[Record]) {
        self.records.extend(records.iter().map(|record| (tid, *record)));
    }

    fn blob(&mut self, _process: u32, kind: u16, key: u64, bytes: &[u8]) {
        self.blobs.insert((kind, key), bytes.into());
    }
}

impl Kept {
    fn of_kind(&self, kind: u16) -> impl Iterator<Item = &(u32, Record)> {
        self.records.iter().filter(move |(_, record)| record.kind == kind)
    }

    fn readings(&self, metric: Metric) -> Vec<Reading> {
        let readings = self.of_kind(sample::READING).filter_map(|(_, record)| Reading::from_record(record));
        readings.filter(|reading| reading.metric == metric).collect()
    }
}
