//! A temporary file of rows that still have their file's times, and a source in place of a process.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use schemas::rows::{ApiCall, CollectivePart, Counter, Gap, GpuOp, MessageEnd, MpiCall, Reading, Region};

const CHUNK_BYTES: usize = 256 << 10;

trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn get(input: &mut &[u8]) -> Option<Self>;
}

impl Field for i64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self as u64;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn get(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first()?;
            value |= i64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

impl Field for bool {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    #[inline]
    fn get(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().map(|&byte| byte != 0)
    }
}

impl Field for f64 {
    fn put(&self, out: &mut Vec<u8>) {
        // The bytes that are zero in round numbers come last.
        (self.to_bits().swap_bytes() as i64).put(out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        i64::get(input).map(|bits| f64::from_bits((bits as u64).swap_bytes()))
    }
}

impl Field for Option<i64> {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    #[inline]
    fn get(input: &mut &[u8]) -> Option<Self> {
        if bool::get(input)? { i64::get(input).map(Some) } else { Some(None) }
    }
}

macro_rules! events {
    ($($tag:literal => $row:ident { $($field:ident)* })*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Event {
            $($row($row),)*
        }

        $(impl From<$row> for Event {
            fn from(row: $row) -> Self {
                Self::$row(row)
            }
        })*

        impl Field for Event {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$row(row) => {
                        out.push($tag);
                        $(row.$field.put(out);)*
                    })*
                }
            }

            #[allow(clippy::needless_update, reason = "most rows have a process, which is set later")]
            fn get(input: &mut &[u8]) -> Option<Self> {
                match input.split_off_first()? {
                    $($tag => Some(Self::$row($row { $($field: Field::get(input)?,)* ..Default::default() })),)*
                    _ => None,
                }
            }
        }
    };
}

events! {
    0 => Region { tid name start_ns duration_ns }
    1 => ApiCall { tid api name start_ns duration_ns correlation }
    2 => GpuOp { gpu queue kind name start_ns duration_ns bytes dispatch correlation shape pass }
    3 => Counter { gpu dispatch pass kernel name value duration_ns }
    4 => MpiCall { tid name start_ns duration_ns between_ns calls bytes_sent bytes_received peer tag root comm call_site }
    5 => MessageEnd { is_send posted_by completed_after comm peer tag bytes ordinal }
    6 => CollectivePart { posted_by completed_after comm ordinal }
    7 => Reading { series time_ns value }
    8 => Gap { tid start_ns end_ns events }
}

impl Event {
    /// Its start and its duration.
    pub fn interval(&self) -> Option<(i64, i64)> {
        match self {
            Self::Region(Region { start_ns, duration_ns, .. })
            | Self::ApiCall(ApiCall { start_ns, duration_ns, .. })
            | Self::MpiCall(MpiCall { start_ns, duration_ns, .. }) => {
                Some((*start_ns, duration_ns.unwrap_or(0)))
            }
            Self::GpuOp(op) => Some((op.start_ns, op.duration_ns)),
            Self::Reading(Reading { time_ns, .. }) | Self::Gap(Gap { start_ns: time_ns, .. }) => {
                Some((*time_ns, 0))
            }
            Self::Counter(_) | Self::MessageEnd(_) | Self::CollectivePart(_) => None,
        }
    }
}

pub struct Spool {
    file: File,
    chunk: Vec<u8>,
    chunk_sizes: Vec<usize>,
}

impl Spool {
    pub fn new(folder: &Path) -> Result<Self> {
        let file =
            tempfile::tempfile_in(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Self { file, chunk: Vec::new(), chunk_sizes: Vec::new() })
    }

    #[inline]
    pub fn push(&mut self, source: usize, event: &Event) -> Result<()> {
        (source as i64).put(&mut self.chunk);
        event.put(&mut self.chunk);
        if self.chunk.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all(&self.chunk).context("cannot write a temporary file beside the run")?;
        self.chunk_sizes.push(self.chunk.len());
        self.chunk.clear();
        Ok(())
    }

    pub fn replay(mut self, mut visit: impl FnMut(usize, Event) -> Result<()>) -> Result<()> {
        self.flush()?;
        self.file.rewind()?;
        for size in self.chunk_sizes {
            self.chunk.resize(size, 0);
            self.file.read_exact(&mut self.chunk)?;
            let mut input = &self.chunk[..];
            while !input.is_empty() {
                let next = i64::get(&mut input).zip(Event::get(&mut input));
                let (source, event) = next.context("a temporary file was damaged; import again")?;
                visit(source as usize, event)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_row_comes_back_unchanged(gpu: Option<i64>, dispatch: i64, value in -1e300..1e300, duration_ns: Option<i64>) {
            let event = Event::from(Counter { gpu, dispatch, value, duration_ns, ..Counter::default() });
            let mut bytes = Vec::new();
            event.put(&mut bytes);
            prop_assert_eq!(Event::get(&mut &bytes[..]), Some(event));
        }
    }
}
