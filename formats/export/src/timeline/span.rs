//! Anything that takes time on a thread or a GPU queue.

use anyhow::Result;
use schemas::{CellReader, FromRow};

use crate::source::{Source, gpu_label};

/// The numbers are those of the column `kind` in SQL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Region = 0,
    ApiCall = 1,
    MpiCall = 2,
    GpuOp = 3,
}

const DETAILS: [&str; 10] = [
    "calls",
    "between_ns",
    "bytes_sent",
    "bytes_received",
    "peer",
    "tag",
    "root",
    "comm",
    "bytes",
    "dispatch",
];

pub const SQL: &str = "SELECT kind, id, process, gpu, tid, name, family, start_ns, end_ns, correlation, call_site,
        shape, calls, between_ns, bytes_sent, bytes_received, peer, tag, root, comm, bytes, dispatch
    FROM (
        SELECT 0 AS kind, id, process, tid, name, start_ns, end_ns FROM ranges
        UNION ALL BY NAME
        SELECT 1 AS kind, id, process, tid, name, api AS family, start_ns, end_ns, correlation FROM apis
        UNION ALL BY NAME
        SELECT 2 AS kind, id, process, tid, name, start_ns, end_ns, call_site, peer, tag, root, comm,
            nullif(calls, 1) AS calls, nullif(between_ns, 0) AS between_ns,
            nullif(bytes_sent, 0) AS bytes_sent, nullif(bytes_received, 0) AS bytes_received FROM calls
        UNION ALL BY NAME
        SELECT 3 AS kind, id, process, gpu, queue AS tid, name, ops.kind AS family, start_ns, end_ns, correlation,
            shape, bytes, dispatch FROM ops)";

#[derive(Default)]
pub struct Span {
    pub kind: Kind,
    pub id: i64,
    pub process: i64,
    pub gpu: Option<i64>,
    /// The thread, or the GPU's queue.
    pub tid: Option<i64>,
    pub name: i64,
    /// The name of a call's API, or of an operation's kind.
    pub family: Option<i64>,
    pub start_ns: i64,
    pub end_ns: Option<i64>,
    pub correlation: Option<i64>,
    pub call_site: Option<i64>,
    pub shape: Option<i64>,
    pub details: [Option<i64>; DETAILS.len()],
    /// The RCCL or NCCL operations that it carries out, each as JSON.
    pub collectives: Vec<String>,
}

impl FromRow for Span {
    fn read(cells: &mut CellReader) -> Result<Self> {
        let (kind, id, process, gpu, tid, name): (i64, _, _, _, _, _) = FromRow::read(cells)?;
        let (family, start_ns, end_ns, correlation, call_site, shape): (_, i64, Option<i64>, _, _, _) =
            FromRow::read(cells)?;
        let mut details = [None; DETAILS.len()];
        for detail in &mut details {
            *detail = FromRow::read(cells)?;
        }
        let kind = [Kind::Region, Kind::ApiCall, Kind::MpiCall, Kind::GpuOp][kind as usize];
        let end_ns = end_ns.map(|end_ns| end_ns.max(start_ns));
        Ok(Self {
            kind,
            id,
            process,
            gpu,
            tid,
            name,
            family,
            start_ns,
            end_ns,
            correlation,
            call_site,
            shape,
            details,
            collectives: Vec::new(),
        })
    }
}

impl Span {
    /// What the spans of one thread or queue share.
    pub fn track(&self) -> (i64, bool, Option<i64>, Option<i64>) {
        (self.process, self.kind == Kind::GpuOp, self.gpu, self.tid)
    }

    /// Such as `thread 4711` or `GPU 0 queue 2`.
    pub fn track_name(&self) -> String {
        let place = if self.kind == Kind::GpuOp { gpu_label(self.gpu) + " queue" } else { "thread".into() };
        self.tid.map_or(place.clone(), |tid| format!("{place} {tid}"))
    }

    /// `region`, `mpi`, an API such as `hip`, or `kernel`, `copy` or `fill`.
    pub fn category<'a>(&self, source: &'a Source) -> &'a str {
        match self.family {
            Some(family) => source.name(family),
            None if self.kind == Kind::MpiCall => "mpi",
            None => "region",
        }
    }

    /// Its other numbers that say something, by name.
    pub fn details(&self) -> impl Iterator<Item = (&'static str, i64)> {
        DETAILS.into_iter().zip(self.details).filter_map(|(name, value)| Some((name, value?)))
    }

    /// What is known of a kernel's grid and resources, by the names in `gpu_ops`.
    pub fn launch(&self, source: &Source) -> impl Iterator<Item = (&'static str, i64)> {
        let numbers = source.shape(self.shape).into_iter().flat_map(|shape| {
            [
                ("grid_x", shape.grid_x),
                ("grid_y", shape.grid_y),
                ("grid_z", shape.grid_z),
                ("workgroup_x", shape.workgroup_x),
                ("workgroup_y", shape.workgroup_y),
                ("workgroup_z", shape.workgroup_z),
                ("vgprs", shape.vgprs),
                ("accum_vgprs", shape.accum_vgprs),
                ("sgprs", shape.sgprs),
                ("lds_bytes", shape.lds_bytes),
                ("scratch_bytes", shape.scratch_bytes),
            ]
        });
        numbers.filter_map(|(name, value)| Some((name, value?)))
    }

    /// Its collectives as a JSON list, if it has any.
    pub fn collectives(&self) -> Option<String> {
        (!self.collectives.is_empty()).then(|| format!("[{}]", self.collectives.join(",")))
    }

    pub fn detail(&self, wanted: &str) -> Option<i64> {
        self.details().find_map(|(name, value)| (name == wanted).then_some(value))
    }
}
