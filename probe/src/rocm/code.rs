//! Kernels and code objects, as the runtime loads them.

use std::sync::{LazyLock, Mutex};

use ring::gpu::{BLOB_CODE_OBJECT, BLOB_KERNEL, CodeObject, Kernel};
use rustc_hash::FxHashMap;
use sdk::abi::{self, CallbackRecord, CodeObjectData, KernelData, sized};
use sdk::text;

use super::{Tool, thread_trace, tool};
use crate::runtime::{self, lock};

/// Libraries load kernels by the ten thousand, so only those that run are defined.
static KERNELS: LazyLock<Mutex<FxHashMap<u64, Kernel>>> = LazyLock::new(Mutex::default);

pub unsafe extern "C" fn on_load<const N: usize>(record: CallbackRecord<N>, _: *mut u64, _: usize) {
    let Some(tool) = tool().filter(|_| record.phase == abi::PHASE_ENTER) else { return };
    // SAFETY: the operation says what the payload is, and the SDK lends it until we return.
    unsafe {
        match record.operation {
            abi::CODE_OBJECT_KERNEL => sized(record.payload).map(|data| remember_kernel(data)),
            abi::CODE_OBJECT_LOAD => sized(record.payload).map(|data| define_code_object(tool, data)),
            _ => None,
        }
    };
}

/// # Safety
/// The data is the SDK's.
unsafe fn remember_kernel(data: &KernelData) {
    // SAFETY: the caller's promise.
    let symbol = unsafe { text(data.kernel_name) };
    let kernel = Kernel {
        name: Some(symbol.strip_suffix(".kd").unwrap_or(&symbol).into()),
        vgprs: Some(data.arch_vgpr_count),
        accum_vgprs: Some(data.accum_vgpr_count),
        sgprs: Some(data.sgpr_count),
        scratch_bytes: Some(data.private_segment_size),
        code_object: Some(data.code_object_id),
    };
    lock(&KERNELS).insert(data.kernel_id, kernel);
}

/// # Safety
/// The data is the SDK's.
unsafe fn define_code_object(tool: &Tool, data: &CodeObjectData) {
    if tool.settings.pc_sampling.is_none() && tool.settings.thread_trace.is_none() {
        return;
    }
    // SAFETY: the caller's promise. A code object in memory is there while it is being loaded.
    let (uri, in_memory) = unsafe {
        let is_in_memory = data.storage_type == abi::STORAGE_MEMORY;
        (text(data.uri), is_in_memory.then(|| abi::array(data.memory_base, data.memory_size)))
    };
    if tool.settings.thread_trace.is_some() {
        thread_trace::hold_code_object(data.code_object_id, &uri, in_memory);
    }
    let code =
        CodeObject { uri: Some(uri), load_base: Some(data.load_base), load_bytes: Some(data.load_size) };
    runtime::blob(BLOB_CODE_OBJECT, data.code_object_id, &code.encode());
}

pub fn kernel(id: u64) -> Kernel {
    lock(&KERNELS).get(&id).cloned().unwrap_or_default()
}

#[cold]
pub fn define_kernel(id: u64) {
    runtime::blob(BLOB_KERNEL, (id as u32).into(), &kernel(id).encode());
}

/// The name that rocprofv3's filters see.
pub fn demangled_name(tool: &Tool, id: u64) -> String {
    let name = kernel(id).name.unwrap_or_default();
    tool.sdk.library.demangle(&name).unwrap_or(name)
}
