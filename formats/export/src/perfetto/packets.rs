//! Writes the packets of one sequence, in which each string is spelled out once.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use prost::Message;
use rustc_hash::FxHashMap;

use super::wire::*;

/// Each has its own numbers.
#[derive(Clone, Copy)]
pub enum Strings {
    Categories,
    Names,
    ArgumentNames,
    ArgumentValues,
}

pub struct Packets {
    file: BufWriter<File>,
    buffer: Vec<u8>,
    known: [FxHashMap<String, u64>; 4],
    /// The strings that the next packet introduces.
    fresh: Option<InternedData>,
    tracks: u64,
}

impl Packets {
    pub fn create(path: &Path) -> Result<Self> {
        let (buffer, known, fresh, tracks) = Default::default();
        let mut packets = Self {
            file: BufWriter::with_capacity(1 << 20, File::create(path)?),
            buffer,
            known,
            fresh,
            tracks,
        };
        packets.write(TracePacket { sequence_flags: INCREMENTAL_STATE_CLEARED, ..Default::default() })?;
        Ok(packets)
    }

    pub fn intern(&mut self, strings: Strings, text: &str) -> u64 {
        let known = &mut self.known[strings as usize];
        if let Some(&iid) = known.get(text) {
            return iid;
        }
        let iid = known.len() as u64 + 1;
        known.insert(text.into(), iid);
        let fresh = self.fresh.get_or_insert_default();
        let list = match strings {
            Strings::Categories => &mut fresh.event_categories,
            Strings::Names => &mut fresh.event_names,
            Strings::ArgumentNames => &mut fresh.debug_annotation_names,
            Strings::ArgumentValues => &mut fresh.debug_annotation_string_values,
        };
        list.push(Interned { iid, text: text.into() });
        iid
    }

    /// The uuid that the next track will get.
    pub fn next_track(&self) -> u64 {
        self.tracks + 1
    }

    pub fn track(&mut self, descriptor: TrackDescriptor) -> Result<u64> {
        self.tracks += 1;
        let track_descriptor = Some(Box::new(TrackDescriptor { uuid: self.tracks, ..descriptor }));
        self.write(TracePacket { track_descriptor, ..Default::default() })?;
        Ok(self.tracks)
    }

    pub fn event(&mut self, time_ns: u64, event: TrackEvent) -> Result<()> {
        let (timestamp, track_event, interned_data) = (Some(time_ns), Some(event), self.fresh.take());
        let sequence_flags = NEEDS_INCREMENTAL_STATE;
        self.write(TracePacket {
            timestamp,
            track_event,
            interned_data,
            sequence_flags,
            ..Default::default()
        })
    }

    fn write(&mut self, mut packet: TracePacket) -> Result<()> {
        // Without a sequence, Perfetto drops every event.
        packet.trusted_packet_sequence_id = 1;
        self.buffer.clear();
        Trace { packet }.encode(&mut self.buffer)?;
        Ok(self.file.write_all(&self.buffer)?)
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.file.flush()?)
    }
}
