//! The two functions by which the ICD loader takes the probe as a layer; see `CL/cl_layer.h`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::abi::{self, BELOW, SLOTS, Table, Word};

const LAYER_API_VERSION: u32 = 0x4240;
const LAYER_NAME: u32 = 0x4241;
const LAYER_API_VERSION_100: u32 = 100;

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, room: Word, value: Word, size: Word) -> i32 {
    let bytes: &[u8] = match name {
        LAYER_API_VERSION => &LAYER_API_VERSION_100.to_ne_bytes(),
        LAYER_NAME => b"rocprof-dist\0",
        _ => return abi::INVALID_VALUE,
    };
    // SAFETY: the loader gave these places for the answer.
    unsafe { abi::answer(bytes, room, value, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    slots: u32,
    below: *const usize,
    our_slots: *mut u32,
    ours: *mut &Table,
) -> i32 {
    static HOOKS: Table = abi::empty_table();
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    // We can lie in one chain only, once; a loader goes on without a layer that refuses.
    if (slots as usize) < SLOTS
        || below.is_null()
        || our_slots.is_null()
        || ours.is_null()
        || IS_TAKEN.swap(true, Relaxed)
    {
        return abi::INVALID_VALUE;
    }
    // SAFETY: the loader's table has at least this many entries.
    let below = unsafe { std::slice::from_raw_parts(below, SLOTS) };
    for (slot, &address) in below.iter().enumerate() {
        BELOW[slot].store(address, Relaxed);
        HOOKS[slot].store(address, Relaxed);
    }
    super::exports::fill(&HOOKS);
    abi::pin(below[abi::GET_EVENT_PROFILING_INFO.0]);
    // SAFETY: the loader gave these places for the answer.
    unsafe { (*our_slots, *ours) = (SLOTS as u32, &HOOKS) };
    abi::SUCCESS
}
