//! The store being written, and what all sources share in writing it.

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::Writer;
use schemas::rows::Gpu;

use crate::{Process, Symbols};

pub struct Output<'a> {
    pub writer: &'a mut Writer,
    pub symbols: Symbols,
    /// Where the files go that the store refers to.
    pub run: &'a job::RunDir,
    gpus: FxHashMap<(Option<String>, Option<String>, i64), i64>,
    /// By process, for the present task only.
    names: FxHashMap<(i64, u32), i64>,
    sites: FxHashMap<(i64, u64), Option<i64>>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(writer: &'a mut Writer, run: &'a job::RunDir) -> Self {
        let (symbols, gpus, names, sites) = Default::default();
        Self { writer, run, symbols, gpus, names, sites }
    }

    pub(crate) fn end_task(&mut self) {
        self.names.clear();
        self.sites.clear();
    }

    /// The store's id for one of a process's strings.
    #[inline]
    pub fn name(&mut self, process: &Process, key: u32) -> Result<i64> {
        if let Some(&id) = self.names.get(&(process.id, key)) {
            return Ok(id);
        }
        let id = self.writer.name(process.string(key).as_deref().unwrap_or("(unknown)"))?;
        self.names.insert((process.id, key), id);
        Ok(id)
    }

    /// The call site of the call that returns to this address of the process.
    #[inline]
    pub fn call_site(&mut self, process: &Process, return_address: u64) -> Result<Option<i64>> {
        if let Some(&id) = self.sites.get(&(process.id, return_address)) {
            return Ok(id);
        }
        // What follows a call may belong to the next line.
        let place = return_address.checked_sub(1).and_then(|address| process.locate(address));
        let id = place.map(|(file, address)| self.symbols.site(file, address, self.writer)).transpose()?;
        self.sites.insert((process.id, return_address), id);
        Ok(id)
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
