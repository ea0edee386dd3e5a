//! The rows that events refer to, each written when it is first needed.

use anyhow::Result;
use rusqlite::params;
use rustc_hash::{FxHashMap, FxHashSet};
use schemas::rows::{GpuProperty, LaunchShape};
use serde_json::{Map, Value, json};

use crate::source::Source;
use crate::sqlite::Database;
use crate::timeline::{Curve, Span, Timeline};

/// Our names of a GPU's properties, and those of the SDK's agent record.
const AGENT_FIELDS: [(&str, &str); 4] = [
    ("cu_per_gpu", "cu_count"),
    ("max_sclk", "max_engine_clk_fcompute"),
    ("num_xcd", "num_xcc"),
    ("wave_size", "wave_front_size"),
];

/// The row ids of a process and of its node.
#[derive(Clone, Copy)]
pub struct Owner {
    pub nid: i64,
    pub pid: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Agent {
    Cpu,
    Gpu(Option<i64>),
}

/// With the process, names a row.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Thread(i64),
    Agent(Agent),
    Queue(Option<i64>, Option<i64>),
    CodeObject(Option<i64>),
    Symbol(Option<i64>, i64, [Option<i64>; 3]),
    Counter(Option<i64>, i64),
}

pub struct Definitions<'a, 'c> {
    database: &'a Database<'c>,
    source: &'a Source<'a>,
    owners: FxHashMap<i64, Owner>,
    strings: FxHashMap<String, i64>,
    rows: FxHashMap<(i64, Key), i64>,
    properties: FxHashMap<i64, Map<String, Value>>,
}

impl<'a, 'c> Definitions<'a, 'c> {
    pub fn new(database: &'a Database<'c>, timeline: &'a Timeline<'a>) -> Result<Self> {
        let (owners, strings, rows, properties) = Default::default();
        let mut definitions = Self { database, source: timeline.source, owners, strings, rows, properties };
        timeline.source.store.scan(|_, GpuProperty { gpu, name, value }| {
            let value = if value.fract() == 0.0 { json!(value as i64) } else { json!(value) };
            let name =
                AGENT_FIELDS.iter().find(|(ours, _)| *ours == name).map_or(&*name, |(_, theirs)| theirs);
            definitions.properties.entry(gpu).or_default().insert(name.into(), value);
            Ok(())
        })?;
        definitions.add_processes(timeline)?;
        Ok(definitions)
    }

    fn add_processes(&mut self, timeline: &Timeline) -> Result<()> {
        let (mut nodes, mut pids) = (FxHashMap::default(), FxHashSet::default());
        for (&id, process) in &self.source.processes {
            let next = nodes.len() as i64 + 1;
            let nid = *nodes.entry(&process.host).or_insert(next);
            if nid == next {
                let sql =
                    "INSERT INTO rocpd_info_node (id, hash, machine_id, hostname) VALUES (?1, ?1, ?1, ?2)";
                self.database.insert(sql, params![nid, process.host.as_deref().unwrap_or_default()])?;
            }
            // AMD's views know a process by node and pid alone. Linux's pids end at 2^22.
            let pid = process.pid.filter(|&pid| pids.insert((nid, pid))).unwrap_or((1 << 22) + id);
            let time = |ns: i64| timeline.unsigned(ns) as i64;
            let start = time(process.start_ns.unwrap_or(timeline.start_ns));
            let end = time(process.end_ns.unwrap_or(timeline.end_ns));
            let environment = json!({"ROCPROF_DIST_RANK": process.rank.to_string()}).to_string();
            let extdata = json!({"rank": process.rank, "world": process.world}).to_string();
            // Optiq has no other place in which to show the rank.
            let command =
                format!("rank {}: {}", process.rank, process.command.as_deref().unwrap_or_default());
            let row = self.database.insert(
                "INSERT INTO rocpd_info_process (nid, pid, init, start, fini, end, command, environment, extdata)
                VALUES (?1, ?2, ?3, ?3, ?4, ?4, ?5, ?6, ?7)",
                params![nid, pid, start, end, command.trim_end_matches([':', ' ']), environment, extdata],
            )?;
            self.owners.insert(id, Owner { nid, pid: row });
        }
        Ok(())
    }

    pub fn owner(&self, process: i64) -> Owner {
        self.owners[&process]
    }

    pub fn string(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.database.insert("INSERT INTO rocpd_string (string) VALUES (?)", [text])?;
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    fn row(
        &mut self,
        process: i64,
        key: Key,
        add: impl FnOnce(&mut Self, Owner) -> Result<i64>,
    ) -> Result<i64> {
        let key = (process, key);
        if let Some(&id) = self.rows.get(&key) {
            return Ok(id);
        }
        let id = add(self, self.owner(process))?;
        self.rows.insert(key, id);
        Ok(id)
    }

    /// The main thread stands for one that is unknown.
    pub fn thread(&mut self, process: i64, tid: Option<i64>) -> Result<i64> {
        let tid = tid.or(self.source.processes[&process].pid).unwrap_or(0);
        self.row(process, Key::Thread(tid), |this, Owner { nid, pid }| {
            let sql = "INSERT INTO rocpd_info_thread (nid, pid, tid, name) VALUES (?, ?, ?, ?)";
            this.database.insert(sql, params![nid, pid, tid, format!("thread {tid}")])
        })
    }

    pub fn agent(&mut self, process: i64, agent: Agent) -> Result<i64> {
        self.row(process, Key::Agent(agent), |this, Owner { nid, pid }| {
            let (kind, id) = if let Agent::Gpu(id) = agent { ("GPU", id) } else { ("CPU", None) };
            let gpu = this.source.gpu(id).cloned().unwrap_or_default();
            let mut extdata = id.and_then(|id| this.properties.get(&id)).cloned().unwrap_or_default();
            extdata.extend(gpu.pci_address.map(|address| ("pci_address".into(), address.into())));
            extdata.extend(gpu.partition.map(|partition| ("partition".into(), partition.into())));
            let (index, extdata) = (id.unwrap_or(0), Value::Object(extdata).to_string());
            let absolute = index + i64::from(agent != Agent::Cpu);
            let product = gpu.name.or(gpu.architecture.clone()).unwrap_or_default();
let name = gpu.architecture.unwrap_or_default();
            this.database.insert(
                "INSERT INTO rocpd_info_agent (nid, pid, type, absolute_index, logical_index, uuid, type_index,
                    name, model_name, vendor_name, product_name, user_name, extdata)
                VALUES (?1, ?2, ?3, ?4, ?4, ?4, ?5, ?6, '', '', ?7, ?7, ?8)",
                params![nid, pid, kind, absolute, index, name, product, extdata],
            )
        })
    }

    /// The id of both the queue and the stream of an operation, since the store has one number for them.
    pub fn queue(&mut self, span: &Span) -> Result<i64> {
        self.row(span.process, Key::Queue(span.gpu, span.tid), |this, Owner { nid, pid }| {
            let number = span.tid.unwrap_or(0);
            let sql = "INSERT INTO rocpd_info_queue (nid, pid, name) VALUES (?, ?, ?)";
            let id = this.database.insert(sql, params![nid, pid, format!("Queue {number}")])?;
            let sql = "INSERT INTO rocpd_info_stream (id, nid, pid, name) VALUES (?, ?, ?, ?)";
            this.database.insert(sql, params![id, nid, pid, format!("Stream {number}")])
        })
    }

    pub fn symbol(&mut self, span: &Span, shape: &LaunchShape) -> Result<i64> {
        let registers @ [sgprs, vgprs, accum_vgprs] = [shape.sgprs, shape.vgprs, shape.accum_vgprs];
        self.row(span.process, Key::Symbol(span.gpu, span.name, registers), |this, Owner { nid, pid }| {
            let code = this.row(span.process, Key::CodeObject(span.gpu), |this, _| {
                let agent = this.agent(span.process, Agent::Gpu(span.gpu))?;
                let sql = "INSERT INTO rocpd_info_code_object (nid, pid, agent_id) VALUES (?, ?, ?)";
                this.database.insert(sql, [nid, pid, agent])
            })?;
            this.database.insert(
                "INSERT INTO rocpd_info_kernel_symbol (nid, pid, code_object_id, kernel_name, display_name,
                    sgpr_count, arch_vgpr_count, accum_vgpr_count) VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, ?7)",
                params![nid, pid, code, this.source.name(span.name), sgprs, vgprs, accum_vgprs],
            )
        })
    }

    /// A hardware counter of the GPU of `span`.
    pub fn counter(&mut self, span: &Span, name: i64) -> Result<i64> {
        self.row(span.process, Key::Counter(span.gpu, name), |this, _| {
            let (name, unit) = (this.source.name(name).into(), String::new());
            this.quantity(&Curve { process: span.process, gpu: span.gpu, name, unit }, Agent::Gpu(span.gpu))
        })
    }

    pub fn quantity(&mut self, curve: &Curve, agent: Agent) -> Result<i64> {
        let (Owner { nid, pid }, kind) =
            (self.owner(curve.process), if agent == Agent::Cpu { "CPU" } else { "GPU" });
        self.database.insert(
            "INSERT INTO rocpd_info_pmc (nid, pid, agent_id, target_arch, name, symbol, units)
            VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6)",
            params![nid, pid, self.agent(curve.process, agent)?, kind, curve.name, curve.unit],
        )
    }
}
