//! The SDK's constants, and as much of each struct as we read, under AMD's names.
//!
//! `N` is the number of words in a correlation id: 2 in SDK 0.x, and 3 from 1.0, which moved the
//! fields behind it. `tests/e2e/rocm/layouts.rs` checks the offsets against AMD's headers.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;

/// An SDK whose layouts are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    /// From the number that `rocprofiler_configure` is given. 0.4 to 0.6 are ROCm 6.2 to 6.4.
    pub fn known(number: u32) -> Option<Version> {
        let (major, minor) = (number / 10000, number / 100 % 100);
        matches!((major, minor), (0, 4..=6) | (1, _)).then_some(Version { major, minor })
    }

    // Asking for a kind that the SDK does not have aborts the process.
    pub fn has_rccl(self) -> bool {
        self >= Version { major: 0, minor: 5 }
    }

    pub fn allocation_kind(self) -> Option<u32> {
        match (self.major, self.minor) {
            (0, 6) => Some(17),
            (0, _) => None,
            _ => Some(16),
        }
    }
}

pub const CATEGORY_TRACING: u32 = 1;
pub const CATEGORY_PC_SAMPLING: u32 = 2;
pub const POLICY_LOSSLESS: u32 = 2;
pub const PHASE_ENTER: u32 = 1;
pub const PHASE_EXIT: u32 = 2;
pub const AGENT_GPU: u32 = 2;

pub const BUFFER_HSA_CORE: u32 = 1;
pub const BUFFER_HSA_AMD: u32 = 2;
pub const BUFFER_HIP: u32 = 5;
pub const BUFFER_COPY: u32 = 10;
pub const BUFFER_DISPATCH: u32 = 11;

pub const CALLBACK_MARKER: u32 = 7;
pub const CALLBACK_MARKER_CONTROL: u32 = 8;
pub const CALLBACK_CODE_OBJECT: u32 = 10;
pub const CALLBACK_RCCL: u32 = 14;

pub const CODE_OBJECT_LOAD: u32 = 1;
pub const CODE_OBJECT_KERNEL: u32 = 2;
pub const STORAGE_MEMORY: u32 = 2;
/// Operations from this one on give memory back.
pub const ALLOCATION_FREE: u32 = 3;
pub const EXTERNAL_ID_OF_DISPATCH: u32 = 11;
pub const SAMPLE_HOST_TRAP: u32 = 2;
pub const SAMPLE_STOCHASTIC: u32 = 3;

#[repr(C)]
pub struct ConfigureResult {
    pub size: usize,
    pub initialize: unsafe extern "C" fn(*const c_void, usize) -> c_int,
    pub finalize: unsafe extern "C" fn(usize),
    pub tool_data: usize,
}

#[repr(C)]
pub struct Header {
    pub category: u32,
    pub kind: u32,
    pub payload: *const c_void,
}

#[repr(C)]
pub struct CallbackRecord<const N: usize> {
    pub context_id: u64,
    pub thread_id: u64,
    pub correlation_id: [u64; N],
    pub kind: u32,
    pub operation: u32,
    pub phase: u32,
    pub payload: *const c_void,
}

#[repr(C)]
pub struct ApiRecord<const N: usize> {
    pub size: u64,
    pub kind: u32,
    pub operation: u32,
    pub correlation_id: [u64; N],
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub thread_id: u64,
}

/// How the records of what a GPU does begin. Only allocations have a correlation id of three words.
#[repr(C)]
pub struct OperationRecord<const N: usize, T> {
    pub size: u64,
    pub kind: u32,
    pub operation: u32,
    pub correlation_id: [u64; N],
    pub thread_id: u64,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub rest: T,
}

pub type DispatchRecord = OperationRecord<2, DispatchInfo>;
pub type CopyRecord = OperationRecord<2, Copy>;
pub type AllocationRecord<const N: usize> = OperationRecord<N, Allocation>;

#[repr(C)]
pub struct DispatchInfo {
    pub size: u64,
    pub agent_id: u64,
    pub queue_id: u64,
    pub kernel_id: u64,
    pub dispatch_id: u64,
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub workgroup_size: [u32; 3],
    pub grid_size: [u32; 3],
}

#[repr(C)]
pub struct Copy {
    pub dst_agent_id: u64,
    pub src_agent_id: u64,
    pub bytes: u64,
}

#[repr(C)]
pub struct Allocation {
    pub agent_id: u64,
    pub address: u64,
    pub allocation_size: u64,
}

#[repr(C)]
pub struct MarkerData {
    pub size: u64,
    /// A message, or a range's id.
    pub args: [usize; 2],
    pub retval: u64,
}

#[repr(C)]
pub struct CodeObjectData {
    pub size: u64,
    pub code_object_id: u64,
    pub rocp_agent: u64,
    pub hsa_agent: u64,
    pub uri: *const c_char,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i64,
    pub storage_type: u32,
    pub memory_base: *const u8,
    pub memory_size: usize,
}

#[repr(C)]
pub struct KernelData {
    pub size: u64,
    pub kernel_id: u64,
    pub code_object_id: u64,
    pub kernel_name: *const c_char,
    pub kernel_object: u64,
    pub kernarg_segment: [u32; 2],
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub sgpr_count: u32,
    pub arch_vgpr_count: u32,
    pub accum_vgpr_count: u32,
}

#[repr(C)]
pub struct Agent {
    pub size: u64,
    pub id: u64,
    pub r#type: u32,
    _cores: [u32; 2],
    pub mem_banks_count: u32,
    _counts: [u32; 8],
    pub wave_front_size: u32,
    pub num_xcc: u32,
    pub cu_count: u32,
    _array_count: u32,
    pub num_shader_banks: u32,
    _arrays: [u32; 4],
    pub gfx_target_version: u32,
    _product: u32,
    pub location_id: u32,
    pub domain: u32,
    _engines: [u32; 6],
    pub max_engine_clk_fcompute: u32,
    _firmware: [u32; 4],
    pub max_waves_per_cu: u32,
    _limits: [u32; 3],
    _sizes: [u64; 6],
    pub mem_banks: *const MemoryBank,
    _links: [usize; 4],
    pub product_name: *const c_char,
    _model_name: usize,
    pub node_id: u32,
    _logical_ids: [i32; 2],
    /// Zero before ROCm 6.4. Bit 0 is set if HSA can use the agent.
    pub runtime_visibility: u32,
}

#[repr(C)]
pub struct MemoryBank {
    pub heap_type: u32,
    pub flags: u32,
    pub width: u32,
    pub mem_clk_max: u32,
    pub size_in_bytes: u64,
}

#[repr(C)]
pub struct CounterInfo {
    pub id: u64,
    pub name: *const c_char,
    pub description: *const c_char,
    pub block: *const c_char,
    pub expression: *const c_char,
    /// Bit 0 marks a constant, such as the number of CUs.
    pub flags: u8,
}

/// Passed by value, so it is whole.
#[repr(C)]
pub struct CountedDispatch {
    pub size: u64,
    pub correlation_id: [u64; 2],
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub dispatch_info: DispatchInfo,
    _reserved: [u8; 56],
}

#[repr(C)]
pub struct CounterRecord {
    pub id: u64,
    pub counter_value: f64,
    _rest: [u64; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PcSamplingConfiguration {
    pub size: u64,
    pub method: u32,
    pub unit: u32,
    pub min_interval: u64,
    pub max_interval: u64,
    pub flags: u64,
}

/// A host-trap sample with `HEAD` 1 and `MIDDLE` 0, and a stochastic one with 2 and 2.
#[repr(C)]
pub struct PcSample<const HEAD: usize, const MIDDLE: usize> {
    pub size: u64,
    _head: [u64; HEAD],
    /// The code object's id, and the offset in it.
    pub pc: [u64; 2],
    pub exec_mask: u64,
    _middle: [u64; MIDDLE],
    pub timestamp: u64,
    pub dispatch_id: u64,
}

#[repr(C)]
pub struct ThreadTraceParameter {
    pub r#type: u32,
    pub value: [u64; 2],
}

#[repr(C)]
pub struct AsyncCorrelation(pub u64, pub u64);

/// A struct that starts with its size, or `None` if the SDK's is shorter than `T`.
///
/// # Safety
/// `payload` is null, or points to such a struct for as long as the result is used.
#[inline]
pub unsafe fn sized<'a, T>(payload: *const c_void) -> Option<&'a T> {
    // SAFETY: the caller's promise; the size is read before the rest is referred to.
    unsafe { (*payload.cast::<u64>().as_ref()? >= size_of::<T>() as u64).then(|| &*payload.cast()) }
}

/// An array that the SDK lends. It may be null when it is empty.
///
/// # Safety
/// `first` is null, or points to `count` values for as long as the result is used.
pub unsafe fn array<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}
