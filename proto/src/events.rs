//! The encoding of records, which knows nothing of what they mean.
//!
//! A record is written as its difference from the last one with the same kind, flags and name. That
//! *shape* repeats with the application's loops, so LZ4 all but removes it. Times never repeat; they
//! go in a stream of their own, where they cannot break LZ4's matches or cost it time.
//!
//! ```text
//! events = len(times) times pack(shapes)
//! shapes = { process tid count { slot mask [kind flags name] { changed field } } }
//! times  = { (start - previous end) (end - start) }
//! ```

use ring::{Record, Sink};

use crate::Corrupt;
use crate::varint::{self, Cursor};

/// The bit of the mask, above one for each field, that gives a slot a new kind, flags and name.
const NEW_IDENTITY: u8 = 1 << 5;
/// The most records that a decoder hands over at once. They stay in the first-level cache.
const RUN: usize = 256;

#[derive(Clone, Copy, Default)]
struct Slot {
    identity: u64,
    fields: [u64; 5],
}

pub struct Encoder {
    slots: Box<[Slot; 256]>,
    last_end: u64,
    shapes: Vec<u8>,
    times: Vec<u8>,
}

impl Default for Encoder {
    fn default() -> Self {
        Self { slots: Box::new([Slot::default(); 256]), last_end: 0, shapes: Vec::new(), times: Vec::new() }
    }
}

impl Encoder {
    /// The size before compression.
    pub fn raw_bytes(&self) -> usize {
        self.shapes.len() + self.times.len()
    }

    pub fn push(&mut self, process: u32, tid: u32, records: &[Record]) {
        let Self { slots, last_end, shapes, times } = self;
        for value in [process.into(), tid.into(), records.len() as u64] {
            varint::put(shapes, value);
        }
        for record in records {
            let identity = record.kind as u64 | (record.flags as u64) << 16 | (record.name as u64) << 32;
            let index = (identity.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
            let slot = &mut slots[index as usize];
            shapes.extend_from_slice(&[index, 0]);
            let mask_at = shapes.len() - 1;
            let mut mask = 0;
            if slot.identity != identity {
                slot.identity = identity;
                mask = NEW_IDENTITY;
                shapes.extend_from_slice(&identity.to_le_bytes());
            }
            for field in 0..5 {
                if record.fields[field] != slot.fields[field] {
                    mask |= 1 << field;
                    varint::put_delta(shapes, record.fields[field], slot.fields[field]);
                }
            }
            slot.fields = record.fields;
            shapes[mask_at] = mask;
            varint::put_delta(times, record.start, *last_end);
            varint::put(times, record.end.wrapping_sub(record.start));
            *last_end = record.end;
        }
    }

    /// Returns what was pushed and starts afresh: each batch can be read without the others.
    pub fn take(&mut self) -> Vec<u8> {
        if self.shapes.is_empty() {
            return Vec::new();
        }
        let shapes = pack(&self.shapes);
        let mut out = Vec::with_capacity(10 + self.times.len() + shapes.len());
        varint::put(&mut out, self.times.len() as u64);
        out.extend_from_slice(&self.times);
        out.extend_from_slice(&shapes);
        self.slots.fill(Slot::default());
        self.last_end = 0;
        self.shapes.clear();
        self.times.clear();
        out
    }
}

pub fn decode(bytes: &[u8], sink: &mut dyn Sink) -> Result<(), Corrupt> {
    if bytes.is_empty() {
        return Ok(());
    }
    let mut input = Cursor(bytes);
    let times_len = input.narrow()?;
    let mut times = Cursor(input.bytes(times_len)?);
    let shapes = unpack(input.0)?;
    let mut shapes = Cursor(&shapes);
    let mut slots = [Slot::default(); 256];
    let mut run = [Record::default(); RUN];
    let mut end = 0;
    while !shapes.0.is_empty() {
        let (process, tid) = (shapes.narrow()?, shapes.narrow()?);
        let mut left: usize = shapes.narrow()?;
        while left > 0 {
            let run = &mut run[..left.min(RUN)];
            for record in run.iter_mut() {
                let slot = &mut slots[shapes.byte()? as usize];
                let mask = shapes.byte()?;
                if mask & NEW_IDENTITY != 0 {
                    slot.identity = u64::from_le_bytes(shapes.bytes(8)?.try_into().map_err(|_| Corrupt)?);
                }
                for field in 0..5 {
                    if mask & (1 << field) != 0 {
                        slot.fields[field] = shapes.delta(slot.fields[field])?;
                    }
                }
                let start = times.delta(end)?;
                end = start.wrapping_add(times.integer()?);
                let Slot { identity, fields } = *slot;
                let (kind, flags, name) = (identity as u16, (identity >> 16) as u16, (identity >> 32) as u32);
                *record = Record { kind, flags, name, start, end, fields };
            }
            sink.records(process, tid, run);
            left -= run.len();
        }
    }
    Ok(())
}

/// The length, then an LZ4 block.
pub fn pack(raw: &[u8]) -> Vec<u8> {
    lz4_flex::block::compress_prepend_size(raw)
}

pub fn unpack(packed: &[u8]) -> Result<Vec<u8>, Corrupt> {
    let (size, block) = lz4_flex::block::uncompressed_size(packed).map_err(|_| Corrupt)?;
    if size > crate::MAX_UPLOAD_BYTES {
        return Err(Corrupt);
    }
    lz4_flex::block::decompress(block, size).map_err(|_| Corrupt)
}
