//! The names of a GPU, on which the SDK's agents and the driver's topology must agree.

/// The driver puts a partition's number in the place of the PCI function, or in the top four bits.
pub fn pci_and_partition(domain: u32, location: u32) -> (String, u32) {
    let (bus, device) = (location >> 8 & 0xff, location >> 3 & 0x1f);
    let (function, partition) = match location >> 28 {
        0 => (0, location & 7),
        partition => (location & 7, partition),
    };
    (format!("{domain:04x}:{bus:02x}:{device:02x}.{function}"), partition)
}

/// The name of a `gfx_target_version`: 90010 is `gfx90a`.
pub fn architecture(version: u32) -> String {
    format!("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100)
}
