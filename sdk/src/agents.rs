//! The GPUs that the SDK lists.

use std::ffi::c_void;

use ring::gpu::{Device, architecture, pci_and_partition};

use crate::abi::{AGENT_GPU, Agent, Status, array};
use crate::{Error, Sdk, text};

/// A GPU of the host, whether or not this process may use it.
pub struct Gpu {
    /// The SDK's id for it in this process.
    pub agent: u64,
    pub device: Device,
    /// Not hidden by `ROCR_VISIBLE_DEVICES`. Only SDK 1.x tells.
    pub is_visible: bool,
}

impl Gpu {
    pub fn architecture(&self) -> &str {
        self.device.architecture.as_deref().unwrap_or("this GPU")
    }
}

/// # Safety
/// The agent's pointers are the SDK's.
unsafe fn describe(agent: &Agent) -> Gpu {
    // SAFETY: the caller's promise.
    let (name, banks) =
        unsafe { (text(agent.product_name), array(agent.mem_banks, agent.mem_banks_count as usize)) };
    let bank = banks.iter().max_by_key(|bank| bank.size_in_bytes);
    let known = |value: u32| (value > 0).then_some(value);
    let (pci, partition) = pci_and_partition(agent.domain, agent.location_id);
    let device = Device {
        name: Some(name).filter(|name| !name.is_empty()),
        architecture: known(agent.gfx_target_version).map(architecture),
        pci: Some(pci),
        partition: Some(partition),
        kfd_node: Some(agent.node_id),
        compute_units: known(agent.cu_count),
        max_clock_mhz: known(agent.max_engine_clk_fcompute),
        wave_size: known(agent.wave_front_size),
        max_waves_per_cu: known(agent.max_waves_per_cu),
        dies: known(agent.num_xcc),
        shader_engines: known(agent.num_shader_banks),
        memory_bytes: bank.map(|bank| bank.size_in_bytes),
        memory_clock_mhz: bank.and_then(|bank| known(bank.mem_clk_max)),
        memory_width_bits: bank.and_then(|bank| known(bank.width)),
    };
    Gpu { agent: agent.id, device, is_visible: agent.runtime_visibility & 1 != 0 }
}

impl Sdk {
    /// In the order in which ROCm numbers them.
    pub fn gpus(&self) -> Result<Vec<Gpu>, Error> {
        unsafe extern "C" fn collect(
            _: u32,
            agents: *const *const Agent,
            count: usize,
            gpus: *mut c_void,
        ) -> Status {
            // SAFETY: the SDK lends agents at least as long as ours, and `gpus` is the vector below.
            unsafe {
                let agents = array(agents, count).iter().filter_map(|agent| agent.as_ref());
                let found = agents.filter(|agent| agent.r#type == AGENT_GPU).map(|agent| describe(agent));
                (*gpus.cast::<Vec<Gpu>>()).extend(found);
            }
            0
        }
        let mut gpus = Vec::<Gpu>::new();
        // SAFETY: the callback runs before the call returns.
        unsafe { self.api.query_available_agents(1, collect, size_of::<Agent>(), (&raw mut gpus).cast()) }?;
        Ok(gpus)
    }
}
