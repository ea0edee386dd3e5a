//! The host's GPUs, from the topology that the KFD driver publishes.

use std::path::{Path, PathBuf};

use ring::gpu::{architecture, pci_and_partition};

use crate::procfs;

/// A GPU, or a partition of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The number of its folder, in which CPUs count too.
    pub number: u32,
    pub pci: String,
    pub partition: u32,
    pub architecture: String,
    pub compute_units: u32,
    /// The partitions of a GPU share it.
    pub unique_id: u64,
    pub render_minor: Option<u32>,
    /// What the driver calls it where it lists a process's queues.
    pub gpu_id: Option<u32>,
}

impl Node {
    /// The folder of its sensors.
    pub fn device(&self, sysfs: &Path) -> Option<PathBuf> {
        Some(sysfs.join(format!("class/drm/renderD{}/device", self.render_minor?)))
    }
}

/// The GPUs in the order in which ROCm numbers them. Those that a device cgroup hides cannot be
/// read, and so are left out, as ROCm leaves them out.
pub fn read(sysfs: &Path) -> Vec<Node> {
    let folder = sysfs.join("class/kfd/kfd/topology/nodes");
    let nodes = procfs::numbered(&folder).into_iter();
    nodes.filter_map(|number| read_node(&folder.join(number.to_string()), number)).collect()
}

fn read_node(folder: &Path, number: u32) -> Option<Node> {
    let properties = procfs::text(folder.join("properties"))?;
    let get = |key| procfs::field::<u32>(&properties, key);
    let simds = get("simd_count").filter(|&count| count > 0)?;
    let (pci, partition) = pci_and_partition(get("domain").unwrap_or(0), get("location_id")?);
    Some(Node {
        number,
        pci,
        partition,
        architecture: get("gfx_target_version")
            .filter(|&version| version > 0)
            .map(architecture)
            .unwrap_or_default(),
        compute_units: simds.checked_div(get("simd_per_cu").unwrap_or(0)).unwrap_or(0),
        unique_id: procfs::field(&properties, "unique_id").unwrap_or(0),
        render_minor: get("drm_render_minor"),
        gpu_id: procfs::number(folder.join("gpu_id")),
    })
}

/// The `gpu_id`s on which a process has queues.
pub fn queues(sysfs: &Path, pid: u32) -> Vec<u32> {
    let folder = sysfs.join(format!("class/kfd/kfd/proc/{pid}/queues"));
    let queues = procfs::numbered(&folder).into_iter();
    queues.filter_map(|queue| procfs::number(folder.join(format!("{queue}/gpuid")))).collect()
}
