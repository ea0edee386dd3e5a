//! The RCCL and NCCL operations that our own export attaches to a kernel or a call. They are matched already.

use anyhow::{Context, Result};
use schemas::rows::{Comm, GpuCollective};

use super::{Collector, Span, names};
use crate::text::json::Json;

/// Their key in rocpd's `extdata`, and their attribute in OTF2.
pub const KEY: &str = "gpu_collectives";

#[derive(Default)]
pub struct Exported {
    /// Its `comm` is the export's number.
    pub row: GpuCollective,
    /// As [`names::operation`] spells it, where that is known.
    pub operation: &'static str,
    /// With a source's first operation on a communicator: that, and the source's places in it.
    pub comm: Option<Box<(Comm, Vec<i64>)>>,
    /// That of its kernels.
    pub span: Span,
}

impl Collector<'_> {
    /// Reads the list of an event that has this correlation.
    pub fn exported(&mut self, source: usize, json: &mut Json, correlation: Option<i64>) -> Result<()> {
        let shifted = |by: Option<i64>| correlation?.checked_add(by?);
        let read = json.array(|json| {
            let (mut row, mut name, mut comm, mut places) =
                (GpuCollective::default(), String::new(), Comm::default(), Vec::new());
            json.object(|json, key| {
                match key {
                    b"name" => name = json.owned_text()?,
                    b"comm" => row.comm = json.integer()?,
                    b"ordinal" => row.ordinal = json.integer()?,
                    b"bytes" => row.bytes = json.integer()?,
                    b"peer" => row.peer = json.integer()?,
                    b"kernel" => row.correlation = shifted(json.integer()?),
                    b"call" => row.call_correlation = shifted(json.integer()?),
                    b"comm_name" => comm.name = Some(json.owned_text()?),
                    b"comm_size" => comm.size = json.integer()?.unwrap_or(0),
                    b"comm_members" => comm.members = Some(json.owned_text()?),
                    b"comm_places" => json.array(|json| json.integer().map(|place| places.extend(place)))?,
                    _ => json.skip()?,
                }
                Ok(())
            })?;
            row.name = self.name(&name)?;
            let operation = names::operation(&name).unwrap_or(names::UNKNOWN_OPERATION);
            let comm = (comm.size > 0).then(|| Box::new((comm, places)));
            self.sources[source].exported.push(Exported { row, operation, comm, span: Span::default() });
            Ok(())
        });
        read.with_context(|| format!("an event's {KEY}"))
    }
}
