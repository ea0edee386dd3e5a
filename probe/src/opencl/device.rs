//! A device: what it is, and how its clock relates to the host's.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ring::gpu;

use super::abi::{self, GET_DEVICE_INFO, Word};
use crate::runtime::{self, lock};

pub struct Device {
    pub number: u16,
    pub clock: Clock,
}

impl Device {
    /// # Safety
    /// `handle` is a live device.
    pub unsafe fn of(handle: Word) -> Arc<Self> {
        static DEVICES: Mutex<BTreeMap<Word, Arc<Device>>> = Mutex::new(BTreeMap::new());
        let mut devices = lock(&DEVICES);
        if let Some(device) = devices.get(&handle) {
            return device.clone();
        }
        let number = gpu::FIRST_OPENCL_DEVICE + devices.len().min(0x7ffe) as u16;
        let device = Arc::new(Self { number, clock: Clock::default() });
        devices.insert(handle, device.clone());
        drop(devices);
        // SAFETY: the caller vouches for the device.
        runtime::blob(gpu::BLOB_DEVICE, number.into(), &unsafe { describe(handle) }.encode());
        device
    }
}

/// # Safety
/// `handle` is a live device.
unsafe fn describe(handle: Word) -> gpu::Device {
    // SAFETY: the device is alive, and each value has the type that `CL/cl.h` or `CL/cl_ext.h` gives it.
    unsafe {
        let extensions = GET_DEVICE_INFO.text(handle, abi::DEVICE_EXTENSIONS).unwrap_or_default();
        let mut device = gpu::Device {
            name: GET_DEVICE_INFO.text(handle, abi::DEVICE_NAME),
            compute_units: GET_DEVICE_INFO.get(handle, abi::DEVICE_MAX_COMPUTE_UNITS),
            max_clock_mhz: GET_DEVICE_INFO.get(handle, abi::DEVICE_MAX_CLOCK_FREQUENCY),
            memory_bytes: GET_DEVICE_INFO.get(handle, abi::DEVICE_GLOBAL_MEM_SIZE),
            ..Default::default()
        };
        let mut address: Option<[u32; 4]> = None;
        if extensions.contains("cl_khr_pci_bus_info") {
            address = GET_DEVICE_INFO.get(handle, abi::DEVICE_PCI_BUS_INFO_KHR);
        }
        if extensions.contains("cl_amd_device_attribute_query") {
            // ROCm names a device like `gfx90a:sramecc+:xnack-`.
            device.architecture =
                device.name.as_ref().and_then(|name| name.split(':').next()).map(Into::into);
            let board = GET_DEVICE_INFO.text(handle, abi::DEVICE_BOARD_NAME_AMD);
            device.name = board.filter(|name| !name.is_empty()).or(device.name);
            address = address.or_else(|| amd_address(GET_DEVICE_INFO.get(handle, abi::DEVICE_TOPOLOGY_AMD)?));
            // The driver puts a partition's number in the place of the function.
            device.partition = address.as_mut().map(|[.., function]| std::mem::take(function));
        }
        device.pci = address
            .map(|[domain, bus, slot, function]| format!("{domain:04x}:{bus:02x}:{slot:02x}.{function}"));
        device
    }
}

/// `cl_device_topology_amd` lacks the PCI domain, so the address is known only if one domain fits.
fn amd_address(topology: [u8; 24]) -> Option<[u32; 4]> {
    let [1, .., bus, slot, function] = topology else { return None };
    let ending = format!(":{bus:02x}:{slot:02x}.0");
    let entries = std::fs::read_dir("/sys/bus/pci/drivers/amdgpu").ok()?.flatten();
    let mut domains = entries
        .filter_map(|entry| u32::from_str_radix(entry.file_name().to_str()?.strip_suffix(&ending)?, 16).ok());
    let domain = domains.next().filter(|_| domains.next().is_none())?;
    Some([domain, bus.into(), slot.into(), function.into()])
}

/// The call that enqueued a command, on the host's clock.
#[derive(Clone, Copy)]
pub struct Launch {
    pub entered_ns: u64,
    pub returned_ns: u64,
}

/// A command, on the device's clock.
pub struct Times {
    pub queued_ns: Option<u64>,
    pub start_ns: u64,
    pub end_ns: u64,
}

/// The host's clock minus the device's. `clGetDeviceAndHostTimer` is optional, and its host clock
/// is unspecified, so each command narrows the offset instead: it was queued during its launch, and
/// had ended when we saw its times. That follows drift too.
#[derive(Default)]
pub struct Clock(Mutex<Option<i64>>);

impl Clock {
    /// A command's start and end on the host's clock, as far apart as on the device's.
    pub fn place(&self, times: Times, launch: Launch, seen_ns: u64) -> (u64, u64) {
        let Times { queued_ns, start_ns, end_ns } = times;
        let queued_ns = queued_ns.filter(|&ns| ns != 0 && ns <= start_ns);
        let offset = |host_ns: u64, device_ns: u64| host_ns.wrapping_sub(device_ns) as i64;
        let least = offset(launch.entered_ns, queued_ns.unwrap_or(start_ns));
        let most =
            offset(seen_ns, end_ns).min(queued_ns.map_or(i64::MAX, |ns| offset(launch.returned_ns, ns)));
        let mut known = lock(&self.0);
        let offset_ns = known.unwrap_or(least).min(most).max(least);
        *known = Some(offset_ns);
        (start_ns.wrapping_add_signed(offset_ns), end_ns.wrapping_add_signed(offset_ns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drifting_device_stays_between_launch_and_wait() {
        for drift_ppm in [-100, 0, 100] {
            let clock = Clock::default();
            let device_ns = |host_ns: u64| {
                (7 << 50) + host_ns.wrapping_add_signed(host_ns as i64 * drift_ppm / 1_000_000)
            };
            for entered_ns in (1..1000).map(|step| step * 1_000_000_000) {
                let [queued, start, end] = [1_000, 20_000, 520_000].map(|ns| device_ns(entered_ns + ns));
                let times = Times { queued_ns: Some(queued), start_ns: start, end_ns: end };
                let launch = Launch { entered_ns, returned_ns: entered_ns + 3_000 };
                let (start_ns, end_ns) = clock.place(times, launch, entered_ns + 600_000);
                assert_eq!(end_ns - start_ns, end - start);
                assert!(start_ns.abs_diff(entered_ns + 20_000) <= 2_010, "{drift_ppm} ppm at {entered_ns}");
            }
        }
    }
}
