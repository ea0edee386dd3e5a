//! An archive's global definitions, resolved into processes, regions and communicators.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::records::Definition;
use crate::collect::{Device, Fields};

const PARADIGM_MPI: u8 = 4;
const SHARED_MEMORY: u8 = 1;
const ACCELERATOR: u8 = 2;
const ACCELERATOR_STREAM: u8 = 2;
const COMM_LOCATIONS: u8 = 4;
const COMM_GROUP: u8 = 5;
const COMM_SELF: u8 = 6;
const GLOBAL_MEMBERS: u32 = 1;

pub struct Location {
    pub id: u64,
    pub name: String,
    pub events: u64,
    pub is_stream: bool,
    /// The id of its location group, if that is an accelerator.
    pub gpu: Option<i64>,
}

#[derive(Default)]
pub struct Process {
    pub rank: Option<i64>,
    pub host: Option<String>,
    pub locations: Vec<Location>,
    pub devices: BTreeMap<i64, Device>,
}

pub struct Region {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<i64>,
    pub is_mpi: bool,
    pub is_transfer: bool,
    /// A function or a range of the program itself, not of a library or of the measurement.
    pub is_own: bool,
    pub api: Option<&'static str>,
}

/// The members are world ranks; the communicator of one process has none.
pub struct Comm {
    pub name: String,
    pub members: Vec<i64>,
    pub remote: Option<Vec<i64>>,
    /// Events give world ranks already.
    pub is_global: bool,
}

pub struct Metric {
    pub name: String,
    pub unit: String,
    pub scale: f64,
}

#[derive(Default)]
pub struct Definitions {
    ticks_per_second: u64,
    first_tick: u64,
    pub epoch_ns: Option<i64>,
    texts: FxHashMap<u32, String>,
    pub processes: Vec<Process>,
    pub regions: FxHashMap<u32, Region>,
    pub comms: FxHashMap<u32, Comm>,
    /// The members of each class and instance.
    pub metric_members: FxHashMap<u32, Vec<u32>>,
    pub metrics: FxHashMap<u32, Metric>,
    /// The ids of the attributes that our own export writes, by name.
    pub attributes: FxHashMap<String, u32>,
}

#[derive(Default)]
struct Node {
    name: String,
    parent: u32,
    is_host: bool,
    properties: Fields,
}

impl Definitions {
    pub fn text(&self, id: u32) -> String {
        self.texts.get(&id).cloned().unwrap_or_default()
    }

    /// The time of the first tick, which relates archives of one host.
    pub fn base_ns(&self) -> i64 {
        self.time_ns(0).saturating_neg()
    }

    /// From the first tick.
    pub fn time_ns(&self, ticks: u64) -> i64 {
        let time_ns = (i128::from(ticks) - i128::from(self.first_tick)) * 1_000_000_000
            / i128::from(self.ticks_per_second);
        time_ns.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    pub fn new(records: Vec<Definition>) -> Result<Self> {
        let mut all = Self::default();
        for record in &records {
            match *record {
                Definition::Text(id, ref text) => drop(all.texts.insert(id, text.clone())),
                Definition::Clock { ticks_per_second, first_tick, epoch_ns } => {
                    (all.ticks_per_second, all.first_tick, all.epoch_ns) =
                        (ticks_per_second, first_tick, epoch_ns.try_into().ok());
                }
                _ => {}
            }
        }
        ensure!(
            all.ticks_per_second > 0,
            "the archive does not define its clock; let the measurement finish"
        );
        let world = all.read_processes(&records);
        let mut groups = FxHashMap::default();
        for record in records {
            match record {
                Definition::Region { id, name, role, paradigm, file, line } => {
                    let file = Some(all.text(file)).filter(|file| !file.is_empty());
                    all.regions.insert(id, Region::new(all.text(name), role, paradigm, file, line));
                }
                Definition::Group {
                    id,
                    kind: COMM_GROUP | COMM_SELF,
                    paradigm: PARADIGM_MPI,
                    flags,
                    members,
                } => {
                    let ranks = members
                        .iter()
                        .map(|&member| world.get(member as usize).copied().unwrap_or(member as i64));
                    groups.insert(id, (Vec::from_iter(ranks), flags & GLOBAL_MEMBERS != 0));
                }
                Definition::Comm { id, name, group, remote } => {
                    let Some((members, is_global)) = groups.get(&group).cloned() else { continue };
                    let remote = remote.and_then(|remote| Some(groups.get(&remote)?.0.clone()));
                    all.comms.insert(id, Comm { name: all.text(name), members, remote, is_global });
                }
                Definition::Attribute { id, name, description }
                    if all.text(description) == otf2::OUR_ATTRIBUTE =>
                {
                    all.attributes.insert(all.text(name), id);
                }
                Definition::MetricMember { id, name, unit, scale } => {
                    all.metrics.insert(id, Metric { name: all.text(name), unit: all.text(unit), scale });
                }
                Definition::MetricClass { id, members } => drop(all.metric_members.insert(id, members)),
                Definition::MetricInstance { id, class } => {
                    all.metric_members
                        .insert(id, all.metric_members.get(&class).cloned().unwrap_or_default());
                }
                _ => {}
            }
        }
        Ok(all)
    }

    /// Returns the world rank of each place in MPI's list of locations.
    fn read_processes(&mut self, records: &[Definition]) -> Vec<i64> {
        let mut nodes: FxHashMap<u32, Node> = FxHashMap::default();
        let mut processes: BTreeMap<u32, Process> = BTreeMap::new();
        // For a group, its process and its GPU; for a location, its process.
        let (mut groups, mut owners, mut world) = (FxHashMap::default(), FxHashMap::default(), &[][..]);
        for record in records {
            match *record {
                Definition::Node { id, name, parent } => {
                    drop(nodes.insert(id, Node { name: self.text(name), parent, ..Node::default() }))
                }
                Definition::NodeDomain { node, domain } => {
                    nodes.entry(node).or_default().is_host |= domain == SHARED_MEMORY
                }
                Definition::NodeProperty { node, name, text: Some(text) } => {
                    let name = self.text(name);
                    let name = if name.contains("architecture name") {
                        "gpu_arch"
                    } else if name == "Device name" {
                        "product_name"
                    } else {
                        continue;
                    };
                    nodes.entry(node).or_default().properties.set(name, self.text(text));
                }
                _ => {}
            }
        }
        for record in records {
            match *record {
                Definition::LocationGroup { id, kind: ACCELERATOR, node, creator, .. }
                    if let Some(&last) = processes.keys().next_back() =>
                {
                    // Not every writer names the process that an accelerator works for.
                    let creator = if processes.contains_key(&creator) { creator } else { last };
                    let device =
                        nodes.get(&node).map(|node| Device::new(&node.properties)).unwrap_or_default();
                    processes.entry(creator).or_default().devices.insert(id.into(), device);
                    groups.insert(id, (creator, Some(i64::from(id))));
                }
                Definition::LocationGroup { id, name, node, .. } => {
                    let ancestors = || {
                        std::iter::successors(nodes.get(&node), |node| nodes.get(&node.parent))
                            .take(nodes.len())
                    };
                    let host = ancestors()
                        .find(|node| node.is_host)
                        .or_else(|| ancestors().next())
                        .map(|node| node.name.clone());
                    let rank =
                        self.text(name).strip_prefix("MPI Rank ").and_then(|rank| rank.parse::<u32>().ok());
                    let host = host.filter(|host| !["", "unknown"].contains(&&**host));
                    processes.insert(id, Process { rank: rank.map(i64::from), host, ..Process::default() });
                    groups.insert(id, (id, None));
                }
                Definition::Location { id, name, kind, events, group } => {
                    let (process, gpu) = groups.get(&group).copied().unwrap_or((group, None));
                    let location = Location {
                        id,
                        name: self.text(name),
                        events,
                        is_stream: kind == ACCELERATOR_STREAM,
                        gpu,
                    };
                    processes.entry(process).or_default().locations.push(location);
                    owners.insert(id, process);
                }
                Definition::Group { kind: COMM_LOCATIONS, paradigm: PARADIGM_MPI, ref members, .. } => {
                    world = members
                }
                _ => {}
            }
        }
        let rank = |(location, place): (&u64, i64)| {
            owners
                .get(location)
                .and_then(|owner| processes.get_mut(owner))
                .map_or(place, |process| *process.rank.get_or_insert(place))
        };
        let world = world.iter().zip(0..).map(rank).collect();
        self.processes = processes.into_values().collect();
        world
    }
}

impl Region {
    fn new(name: String, role: u8, paradigm: u8, file: Option<String>, line: u32) -> Self {
        const DATA_TRANSFER: u8 = 30;
        const ARTIFICIAL: u8 = 31;
        let api = match paradigm {
            5 => Some("cuda"),
            19 => Some("opencl"),
            23 if name.starts_with("hsa_") => Some("hsa"),
            23 if name.starts_with("nccl") => Some("rccl"),
            23 => Some("hip"),
            _ => None,
        };
        Self {
            is_mpi: paradigm == PARADIGM_MPI,
            is_transfer: role == DATA_TRANSFER,
            is_own: paradigm <= 2 && role != ARTIFICIAL,
            line: (line > 0).then_some(line.into()),
            name,
            file,
            api,
        }
    }
}
