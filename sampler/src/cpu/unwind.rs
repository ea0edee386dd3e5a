//! Turns a sample's registers and stack bytes into frames that outlive the process.

use std::hash::BuildHasher;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Unwinder};
use ring::Sink;
use ring::clock::boot_ns;
use ring::sample::{self, Binary, Frame};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::elf::{Loaded, Mapping, Section};
use super::perf::{self, Sample};
use crate::Target;

const MAX_DEPTH: usize = 128;
/// Past this many, stacks are forgotten and sent again when next seen.
const MAX_REMEMBERED_STACKS: usize = 1 << 16;
/// A just-in-time compiler can make every sample ask for the maps.
const MAPS_INTERVAL_NS: u64 = 20_000_000;

struct Code {
    mapping: Mapping,
    /// Set when the first sample falls in it.
    binary: Option<u32>,
    loaded: Option<Loaded>,
}

/// The code of one process.
pub struct AddressSpace {
    target: Target,
    /// In rising order.
    code: Vec<Code>,
    stale: bool,
    read_ns: u64,
    binaries: u32,
    unwinder: UnwinderX86_64<Section>,
    cache: CacheX86_64,
    sent_stacks: FxHashSet<u64>,
}

impl AddressSpace {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            code: Vec::new(),
            stale: true,
            read_ns: 0,
            binaries: 0,
            unwinder: UnwinderX86_64::new(),
            cache: CacheX86_64::new(),
            sent_stacks: FxHashSet::default(),
        }
    }

    pub fn mark_stale(&mut self) {
        self.stale = true;
    }

    /// Reads the maps if they have changed. The last samples are read after the process has gone,
    /// so this cannot wait until one needs them.
    pub fn refresh(&mut self) {
        let now_ns = boot_ns();
        if !self.stale || now_ns < self.read_ns + MAPS_INTERVAL_NS {
            return;
        }
        (self.stale, self.read_ns) = (false, now_ns);
        let mappings = Mapping::read_all(self.target.pid);
        if mappings.is_empty() {
            return;
        }
        let mut old = std::mem::take(&mut self.code);
        for mapping in mappings {
            let known = old.iter().position(|code| code.mapping == mapping).map(|at| old.swap_remove(at));
            self.code.push(known.unwrap_or(Code { mapping, binary: None, loaded: None }));
        }
        for gone in old.iter().filter(|code| code.loaded.is_some()) {
            self.unwinder.remove_module(gone.mapping.range.start);
        }
    }

    pub fn release_pages(&self) {
        self.code.iter().filter_map(|code| code.loaded.as_ref()).for_each(Loaded::release_pages);
    }

    /// The sample's own frame, and the key of its callers.
    pub fn unwind(&mut self, sample: &Sample, sink: &mut dyn Sink) -> (Frame, u64) {
        let leaf = self.frame(sample.ip, sink).or_else(|| {
            // A thread that is not sampled can have mapped it.
            self.mark_stale();
            self.refresh();
            self.frame(sample.ip, sink)
        });
        let mut registers = UnwindRegsX86_64::new(sample.ip, sample.sp, sample.bp);
        let mut read_stack = |address: u64| {
            address.checked_sub(sample.sp).and_then(|at| perf::word(sample.stack, at as usize)).ok_or(())
        };
        let mut address = FrameAddress::from_instruction_pointer(sample.ip);
        let mut callers = Vec::new();
        while callers.len() < MAX_DEPTH {
            let next = self.unwinder.unwind_frame(address, &mut registers, &mut self.cache, &mut read_stack);
            let Some(caller) = next.ok().flatten().and_then(FrameAddress::from_return_address) else { break };
            let Some(frame) = self.frame(caller.address_for_lookup(), sink) else { break };
            callers.push(frame);
            address = caller;
        }
        (leaf.unwrap_or_default(), self.send_callers(&callers, sink))
    }

    fn send_callers(&mut self, callers: &[Frame], sink: &mut dyn Sink) -> u64 {
        if callers.is_empty() {
            return 0;
        }
        let key = FxBuildHasher.hash_one(callers).max(1);
        if self.sent_stacks.len() == MAX_REMEMBERED_STACKS {
            self.sent_stacks.clear();
        }
        if self.sent_stacks.insert(key) {
            sink.blob(self.target.process, sample::CALLERS, key, &Frame::encode_all(callers));
        }
        key
    }

    /// `None` for an address that is not code.
    fn frame(&mut self, address: u64, sink: &mut dyn Sink) -> Option<Frame> {
        let at = self.code.partition_point(|code| code.mapping.range.end <= address);
        let code = self.code.get_mut(at).filter(|code| code.mapping.range.contains(&address))?;
        if code.mapping.path.is_empty() {
            return Some(Frame::default());
        }
        let binary = *code.binary.get_or_insert_with(|| {
            self.binaries += 1;
            code.loaded = Loaded::new(&code.mapping, self.target.pid);
            let mut binary = Binary { path: code.mapping.path.clone(), build_id: Vec::new() };
            if let Some(loaded) = &code.loaded {
                self.unwinder.add_module(loaded.tables.clone());
                binary.build_id.clone_from(&loaded.build_id);
            }
            sink.blob(self.target.process, sample::BINARY, self.binaries.into(), &binary.encode());
            self.binaries
        });
        Some(Frame {
            binary,
            address: code.loaded.as_ref().map_or(0, |loaded| address.wrapping_sub(loaded.bias)),
        })
    }
}
