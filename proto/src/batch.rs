//! Records and blobs into numbered batches, and back.

use ring::{Record, Sink};

use crate::events::{self, pack, unpack};
use crate::varint::{self, Cursor};
use crate::{Batch, Bytes, Corrupt};

/// A larger blob would not fit an upload beside a full batch and a state.
pub const MAX_BLOB_BYTES: usize = 6 << 20;
/// The size before compression at which a batch is worth sending at once.
const FULL_BYTES: usize = 256 << 10;

/// Gathers blobs, for a batch or a state. It ignores records.
#[derive(Default)]
pub struct Blobs(Vec<u8>);

impl Blobs {
    pub fn take(&mut self) -> Bytes {
        let raw = std::mem::take(&mut self.0);
        if raw.is_empty() { Bytes::new() } else { pack(&raw).into() }
    }
}

impl Sink for Blobs {
    fn records(&mut self, _: u32, _: u32, _: &[Record]) {}

    fn blob(&mut self, process: u32, kind: u16, key: u64, bytes: &[u8]) {
        for value in [process.into(), kind.into(), key, bytes.len() as u64] {
            varint::put(&mut self.0, value);
        }
        self.0.extend_from_slice(bytes);
    }
}

/// Hands `sink` the blobs of a [`Batch`] or a [`crate::State`].
pub fn decode_blobs(packed: &[u8], sink: &mut dyn Sink) -> Result<(), Corrupt> {
    if packed.is_empty() {
        return Ok(());
    }
    let raw = unpack(packed)?;
    let mut input = Cursor(&raw);
    while !input.0.is_empty() {
        let (process, kind, key, len) = (input.narrow()?, input.narrow()?, input.integer()?, input.narrow()?);
        sink.blob(process, kind, key, input.bytes(len)?);
    }
    Ok(())
}

/// Makes one agent's batches.
#[derive(Default)]
pub struct Builder {
    events: events::Encoder,
    blobs: Blobs,
    sequence: u64,
    event_count: u64,
    events_before: u64,
}

impl Builder {
    pub fn is_empty(&self) -> bool {
        self.event_count == 0 && self.blobs.0.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.events.raw_bytes() + self.blobs.0.len() >= FULL_BYTES
    }

    /// Closes the batch and starts the next.
    pub fn seal(&mut self, time_ns: u64) -> Batch {
        let mut batch = Batch {
            sequence: self.sequence,
            blobs: self.blobs.take(),
            events: self.events.take().into(),
            event_count: self.event_count,
            events_before: self.events_before,
            time_ns,
            ..Batch::default()
        };
        batch.checksum = batch.computed_checksum();
        self.sequence += 1;
        self.events_before += std::mem::take(&mut self.event_count);
        batch
    }
}

impl Sink for Builder {
    fn records(&mut self, process: u32, tid: u32, records: &[Record]) {
        if !records.is_empty() {
            self.events.push(process, tid, records);
            self.event_count += records.len() as u64;
        }
    }

    fn blob(&mut self, process: u32, kind: u16, key: u64, bytes: &[u8]) {
        self.blobs.blob(process, kind, key, bytes);
    }
}

impl Batch {
    fn computed_checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.blobs);
        hasher.update(&self.events);
        hasher.finalize()
    }

    pub fn is_intact(&self) -> bool {
        self.checksum == self.computed_checksum()
    }

    /// Leaves out the events. Their count stays, so that a reader sees what is missing.
    pub fn strip_events(&mut self) {
        self.events = Bytes::new();
        self.checksum = self.computed_checksum();
    }

    /// Hands `sink` the records, in the order in which they were added.
    pub fn decode_events(&self, sink: &mut dyn Sink) -> Result<(), Corrupt> {
        events::decode(&self.events, sink)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Debug, Default, PartialEq)]
    struct Kept {
        records: Vec<(u32, u32, Record)>,
        blobs: Vec<(u32, u16, u64, Vec<u8>)>,
    }

    impl Sink for Kept {
        fn records(&mut self, process: u32, tid: u32, records: &[Record]) {
            self.records.extend(records.iter().map(|record| (process, tid, *record)));
        }

        fn blob(&mut self, process: u32, kind: u16, key: u64, bytes: &[u8]) {
            self.blobs.push((process, kind, key, bytes.to_vec()));
        }
    }

    fn record() -> impl Strategy<Value = Record> {
        let word = || prop_oneof![0..3u64, any::<u64>(), Just(u64::MAX)];
        (word(), word(), word(), [word(), word(), word(), word(), word()]).prop_map(
            |(id, start, end, fields)| Record {
                kind: id as u16,
                flags: (id >> 16) as u16,
                name: (id >> 32) as u32,
                start,
                end,
                fields,
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_batch_decodes_to_what_went_in(
            batches in vec((any::<(u32, u32, u16, u64)>(), vec(record(), 0..300), vec(any::<u8>(), 0..40)), 1..4),
        ) {
            let mut builder = Builder::default();
            for ((process, tid, kind, key), records, blob) in batches {
                let (mut expected, mut found) = (Kept::default(), Kept::default());
                for sink in [&mut builder as &mut dyn Sink, &mut expected] {
                    sink.records(process, tid, &records);
                    sink.blob(process, kind, key, &blob);
                    sink.records(0, 1, &records[..records.len() / 2]);
                }
                let batch = builder.seal(0);
                batch.decode_events(&mut found).unwrap();
                decode_blobs(&batch.blobs, &mut found).unwrap();
                prop_assert_eq!(batch.event_count, expected.records.len() as u64);
                prop_assert_eq!(found, expected);
            }
        }

        #[test]
        fn damage_fails_the_checksum_and_never_panics(
            records in vec(record(), 1..30), at in any::<usize>(), flip in 1..=255u8,
        ) {
            let mut builder = Builder::default();
            builder.records(0, 0, &records);
            let mut batch = builder.seal(0);
            let mut events = batch.events.to_vec();
            events[at % batch.events.len()] ^= flip;
            batch.events = events.into();
            prop_assert!(!batch.is_intact());
            let _ = batch.decode_events(&mut Kept::default());
            let _ = decode_blobs(&batch.events, &mut Kept::default());
        }
    }

    #[test]
    fn a_loop_of_calls_costs_little_more_than_its_times() {
        let records: Vec<_> = (0..10_000u64)
            .map(|i| Record {
                kind: 0x100,
                name: (i % 3) as u32,
                start: 1_000_000_000_000 + i * 5000,
                end: 1_000_000_000_000 + i * 5000 + 200 + i * i % 997,
                fields: [0x7f00_1234_5678, 4096, i % 2, 0xdead_beef_dead_beef, i],
                flags: 0,
            })
            .collect();
        let mut builder = Builder::default();
        builder.records(0, 1, &records);
        assert!(builder.seal(0).events.len() < 5 * records.len());
    }
}
