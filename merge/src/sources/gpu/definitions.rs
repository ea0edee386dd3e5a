//! The store's ids for a process's devices and kernels.

use anyhow::Result;
use ring::gpu::{BLOB_DEVICE, BLOB_KERNEL, Device, Dispatch, Kernel};
use rustc_hash::{FxHashMap, FxHashSet};
use schemas::rows::{Gpu, GpuProperty, LaunchShape};

use crate::symbols::names::readable;
use crate::{Output, Process};

/// The GPUs whose properties are written.
pub type Described = FxHashSet<i64>;

/// A kernel, its grid, its workgroup and its bytes of LDS.
type ShapeKey = (u32, [u32; 3], [u16; 3], u32);

#[derive(Default)]
pub struct Definitions {
    gpus: FxHashMap<u64, i64>,
    words: FxHashMap<&'static str, i64>,
    kernels: FxHashMap<u32, i64>,
    shapes: FxHashMap<ShapeKey, i64>,
}

fn kernel(process: &Process, key: u32) -> Kernel {
    Kernel::decode(process.blob(BLOB_KERNEL, key.into()).unwrap_or_default())
}

/// Under rocprof-compute's names, which the counter formulas use.
fn properties(device: &Device) -> impl Iterator<Item = (&'static str, f64)> {
    let numbers = [
        ("cu_per_gpu", device.compute_units),
        ("max_sclk", device.max_clock_mhz),
        ("max_mclk", device.memory_clock_mhz),
        ("memory_width_bits", device.memory_width_bits),
        ("wave_size", device.wave_size),
        ("max_waves_per_cu", device.max_waves_per_cu),
        ("num_xcd", device.dies),
        ("se_per_gpu", device.shader_engines),
    ];
    let memory = device.memory_bytes.map(|bytes| ("memory_bytes", bytes as f64));
    numbers.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).chain(memory)
}

impl Definitions {
    pub fn new(process: &Process, described: &mut Described, out: &mut Output) -> Result<Definitions> {
        let mut definitions = Definitions::default();
        for (key, bytes) in process.blobs(BLOB_DEVICE) {
            let device = Device::decode(bytes);
            let (gpu, _) = out.gpu(&Gpu {
                host: Some(process.host.into()),
                pci_address: device.pci.clone(),
                partition: device.partition.map(i64::from),
                architecture: device.architecture.clone(),
                name: device.name.clone(),
            })?;
            if described.insert(gpu) {
                for (name, value) in properties(&device) {
                    out.writer.add(&GpuProperty { gpu, name: name.into(), value })?;
                }
            }
            definitions.gpus.insert(key, gpu);
        }
        Ok(definitions)
    }

    pub fn gpu(&self, device: u16) -> Option<i64> {
        self.gpus.get(&device.into()).copied()
    }

    /// The id of one of our own words, such as an operation's kind.
    pub fn word(&mut self, word: &'static str, out: &mut Output) -> Result<i64> {
        remembered(&mut self.words, word, || out.writer.name(word))
    }

    pub fn kernel_name(&mut self, process: &Process, key: u32, out: &mut Output) -> Result<i64> {
        remembered(&mut self.kernels, key, || {
            let name = kernel(process, key).name.unwrap_or_else(|| "(unknown kernel)".into());
            // Only C++ names: a kernel called `step_` is not Fortran's `step`.
            out.writer.name(&if name.starts_with("_Z") { readable(&name) } else { name })
        })
    }

    pub fn shape(&mut self, process: &Process, dispatch: &Dispatch, out: &mut Output) -> Result<i64> {
        let Dispatch { kernel: key, grid, workgroup, lds_bytes, .. } = *dispatch;
        remembered(&mut self.shapes, (key, grid, workgroup, lds_bytes), || {
            let kernel = kernel(process, key);
            let given = |size: u32| (size > 0).then_some(i64::from(size));
            let [grid_x, grid_y, grid_z] = grid.map(given);
            let [workgroup_x, workgroup_y, workgroup_z] = workgroup.map(|size| given(size.into()));
            out.writer.intern(&LaunchShape {
                grid_x,
                grid_y,
                grid_z,
                workgroup_x,
                workgroup_y,
                workgroup_z,
                vgprs: kernel.vgprs.map(i64::from),
                accum_vgprs: kernel.accum_vgprs.map(i64::from),
                sgprs: kernel.sgprs.map(i64::from),
                // A runtime that does not tell the registers does not tell that the LDS is unused.
                lds_bytes: given(lds_bytes).or(kernel.vgprs.map(|_| 0)),
                scratch_bytes: kernel.scratch_bytes.map(i64::from),
            })
        })
    }
}

pub fn remembered<K: Eq + std::hash::Hash>(
    ids: &mut FxHashMap<K, i64>,
    key: K,
    make: impl FnOnce() -> Result<i64>,
) -> Result<i64> {
    Ok(match ids.entry(key) {
        std::collections::hash_map::Entry::Occupied(entry) => *entry.get(),
        std::collections::hash_map::Entry::Vacant(entry) => *entry.insert(make()?),
    })
}
