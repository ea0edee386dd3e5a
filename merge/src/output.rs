//! The store being written, and what all sources share in writing it.

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::Writer;
use schemas::rows::Gpu;

use crate::Symbols;

pub struct Output<'a> {
    pub writer: &'a mut Writer,
    pub symbols: Symbols,
    gpus: FxHashMap<(Option<String>, Option<String>, i64), i64>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(writer: &'a mut Writer) -> Self {
        Self { writer, symbols: Symbols::default(), gpus: Default::default() }
    }

    /// The id of a physical GPU, and whether this is its first mention, whose description is kept.
    /// A device with no PCI address is known by its name.
    pub fn gpu(&mut self, gpu: &Gpu) -> Result<(i64, bool)> {
        let place = gpu.pci_address.clone().or_else(|| gpu.name.clone());
        let key = (gpu.host.clone(), place, gpu.partition.unwrap_or(0));
        if let Some(&id) = self.gpus.get(&key) {
            return Ok((id, false));
        }
        let id = self.writer.add(gpu)?;
        self.gpus.insert(key, id);
        Ok((id, true))
    }
}
