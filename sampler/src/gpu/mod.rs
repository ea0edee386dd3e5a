//! AMD GPUs through sysfs alone: which of them each process has, and their sensors.

pub mod metrics_table;
mod sensors;
pub mod topology;
pub mod visible;

use std::hash::BuildHasher;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};

use ring::Sink;
use ring::clock::boot_ns;
use ring::sample::{self, HostGpu, Reading};
use rustc_hash::FxBuildHasher;

pub use sensors::Sensors;
pub use topology::Node;

use crate::{Target, procfs};

/// Each reading is a message to the GPU's firmware.
const FLOOR_NS: u64 = 200_000_000;

/// The GPUs of an agent's host.
pub(crate) struct Gpus {
    sysfs: PathBuf,
    launch: u64,
    nodes: Vec<Node>,
    users: Vec<User>,
    claims: Vec<Claim>,
    started_ns: u64,
    next_ns: u64,
}

/// A process, and what each node is to it.
struct User {
    target: Target,
    gpus: Vec<HostGpu>,
    announced: bool,
}

/// A physical GPU that this agent reads for the whole launch.
struct Claim {
    /// The index of its first partition, which has the sensors.
    index: usize,
    sensors: Sensors,
    /// An abstract socket name has one holder on a host, needs no file, and ends with its holder.
    _name: UnixDatagram,
}

impl Gpus {
    pub fn find(sysfs: &Path, launch_key: &str) -> Option<Self> {
        let nodes = topology::read(sysfs);
        (!nodes.is_empty()).then(|| Self {
            sysfs: sysfs.into(),
            launch: FxBuildHasher.hash_one(launch_key),
            nodes,
            users: Vec::new(),
            claims: Vec::new(),
            started_ns: boot_ns(),
            next_ns: 0,
        })
    }

    pub fn attach(&mut self, target: Target) {
        let environment =
            procfs::text(format!("/proc/{}/environ", target.pid)).filter(|text| !text.is_empty());
        let devices = visible::devices(&self.nodes, |name| match &environment {
            Some(text) => {
                text.split('\0').find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.into()))
            }
            None => std::env::var(name).ok(),
        });
        let describe = |node: &Node| HostGpu {
            pci: node.pci.clone(),
            partition: node.partition,
            architecture: node.architecture.clone(),
            compute_units: node.compute_units,
            device: devices.iter().position(|device| device.number == node.number).map(|at| at as u32),
            has_queues: false,
        };
        self.users.retain(|user| user.target.pid != target.pid);
        self.users.push(User { target, gpus: self.nodes.iter().map(describe).collect(), announced: false });
    }

    pub fn poll(&mut self, sink: &mut dyn Sink) {
        let time_ns = boot_ns();
        if time_ns < self.next_ns && self.users.iter().all(|user| user.announced) {
            return;
        }
        self.next_ns = time_ns + crate::interval_ns(time_ns - self.started_ns, FLOOR_NS);
        self.users.retain(|user| !user.announced || procfs::thread_count(user.target.pid).is_some());
        for user in &mut self.users {
            user.announce(&self.nodes, &self.sysfs, sink);
        }
        let Some(Target { process, pid }) = self.users.first().map(|user| user.target) else { return };
        self.claim_one();
        let mut readings = Vec::new();
        for claim in &mut self.claims {
            let gpu = Some(self.nodes[claim.index].number);
            let values = claim.sensors.read().into_iter();
            readings.extend(values.map(|(metric, value)| Reading { time_ns, metric, value, gpu }));
        }
        crate::emit(sink, process, pid, readings);
    }

    /// One at a time, so that agents that see the same GPUs share them out.
    fn claim_one(&mut self) {
        let is_ours = |at: &usize| {
            self.users.iter().any(|user| user.gpus[*at].device.is_some() || user.gpus[*at].has_queues)
        };
        let claim = (0..self.nodes.len()).filter(is_ours).find_map(|at| {
            let index = self.nodes.iter().position(|node| node.pci == self.nodes[at].pci)?;
            let node = &self.nodes[index];
            let device = node.device(&self.sysfs)?;
            let name = SocketAddr::from_abstract_name(format!("rocprof-dist/{:x}/{}", self.launch, node.pci));
            let name = UnixDatagram::bind_addr(&name.ok()?).ok()?;
            Some(Claim { index, sensors: Sensors::new(&device), _name: name })
        });
        self.claims.extend(claim);
    }
}

impl User {
    fn announce(&mut self, nodes: &[Node], sysfs: &Path, sink: &mut dyn Sink) {
        let queues = topology::queues(sysfs, self.target.pid);
        for (node, gpu) in nodes.iter().zip(&mut self.gpus) {
            let first_queue = !gpu.has_queues && node.gpu_id.is_some_and(|id| queues.contains(&id));
            gpu.has_queues |= first_queue;
            if first_queue || !self.announced {
                sink.blob(self.target.process, sample::HOST_GPU, node.number.into(), &gpu.encode());
            }
        }
        self.announced = true;
    }
}
