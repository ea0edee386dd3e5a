//! What our own export attaches to an ENTER, since OTF2's records have no field for it.

use anyhow::Result;
use schemas::rows::{GpuOp, LaunchShape, MpiCall};

use super::definitions::Definitions;
use crate::collect::{Collector, exported};
use crate::text::json::Json;

pub struct Attributes<'a> {
    pub definitions: &'a Definitions,
    pub values: Vec<(u32, u64)>,
}

impl Attributes<'_> {
    pub fn number(&self, name: &str) -> Option<i64> {
        let wanted = self.definitions.attributes.get(name)?;
        self.values.iter().find(|(id, _)| id == wanted).map(|&(_, bits)| bits as i64)
    }

    /// Replaces what the call's messages suggested.
    pub fn describe_call(&self, call: &mut MpiCall, collector: &mut Collector) -> Result<()> {
        let Some(calls) = self.number("calls") else { return Ok(()) };
        let amount = |name| self.number(name).unwrap_or(0).max(0);
        call.between_ns = amount("between_ns").min(call.duration_ns.unwrap_or(0));
        call.duration_ns = call.duration_ns.map(|span_ns| span_ns - call.between_ns);
        (call.calls, call.bytes_sent, call.bytes_received) =
            (calls.max(1), amount("bytes_sent"), amount("bytes_received"));
        [call.peer, call.tag, call.root] = ["peer", "tag", "root"].map(|name| self.number(name));
        let [function, file] =
            ["function", "file"].map(|name| Some(self.definitions.text(self.number(name)? as u32)));
        let is_placed = function.is_some() || file.is_some();
        call.call_site =
            is_placed.then(|| collector.call_site(function, file, self.number("line"))).transpose()?;
        Ok(())
    }

    pub fn add_collectives(&self, source: usize, collector: &mut Collector) -> Result<()> {
        let Some(id) = self.number(exported::KEY) else { return Ok(()) };
        let mut json = Json::of_bytes(self.definitions.text(id as u32).as_bytes());
        collector.exported(source, &mut json, self.number("correlation"))
    }

    /// An operation with these attributes and nothing else.
    pub fn operation(&self, collector: &mut Collector) -> Result<GpuOp> {
        let shape = collector.shape(&LaunchShape {
            grid_x: self.number("grid_x"),
            grid_y: self.number("grid_y"),
            grid_z: self.number("grid_z"),
            workgroup_x: self.number("workgroup_x"),
            workgroup_y: self.number("workgroup_y"),
            workgroup_z: self.number("workgroup_z"),
            vgprs: self.number("vgprs"),
            accum_vgprs: self.number("accum_vgprs"),
            sgprs: self.number("sgprs"),
            lds_bytes: self.number("lds_bytes"),
            scratch_bytes: self.number("scratch_bytes"),
        })?;
        let [bytes, dispatch, correlation] =
            ["bytes", "dispatch", "correlation"].map(|name| self.number(name));
        Ok(GpuOp { bytes, dispatch, correlation, shape, ..GpuOp::default() })
    }
}
