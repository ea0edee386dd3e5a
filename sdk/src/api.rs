//! The SDK's functions, looked up in one copy of it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::ptr::NonNull;

use crate::abi::{
    Agent, AsyncCorrelation, CountedDispatch, CounterInfo, CounterRecord, Header, PcSamplingConfiguration,
    Status, ThreadTraceParameter,
};
use crate::{Library, text};

/// What a function that this SDK lacks returns, as for one that it does not implement.
const NOT_IMPLEMENTED: Status = 17;

type Data = *mut c_void;
pub type OnRecords = unsafe extern "C" fn(u64, u64, *const *const Header, usize, usize, u64);
type OnExternalId = unsafe extern "C" fn(u64, u64, u32, u32, u64, *mut u64, usize) -> c_int;
type OnAgents = unsafe extern "C" fn(u32, *const *const Agent, usize, Data) -> Status;
type OnCounters = unsafe extern "C" fn(u64, *const u64, usize, Data) -> Status;
type OnCountable = unsafe extern "C" fn(CountedDispatch, *mut u64, *mut u64, usize);
type OnCounted = unsafe extern "C" fn(CountedDispatch, *const CounterRecord, usize, u64, usize);
type OnConfigurations = unsafe extern "C" fn(*const PcSamplingConfiguration, usize, Data) -> Status;
type OnTraceable = unsafe extern "C" fn(u64, u64, AsyncCorrelation, u64, u64, usize, *mut u64) -> u32;
type OnTraced = unsafe extern "C" fn(u64, i64, *const u8, usize, u64);

/// A call that the SDK refused.
#[derive(Debug)]
pub struct Error {
    function: &'static str,
    status: Status,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let meaning = match self.status {
            12 => " (another tool uses the same hardware)",
            16 => " (the SDK was configured already)",
            NOT_IMPLEMENTED => " (not in this SDK)",
            28 => " (the driver is too old)",
            38 => " (beyond the hardware's limits)",
            39 => " (the GPU is not supported, or its /dev/dri node cannot be opened)",
            40 => " (permission denied)",
            _ => "",
        };
        write!(f, "rocprofiler_{} gave status {}{meaning}", self.function, self.status)
    }
}

impl std::error::Error for Error {}

fn check(function: &'static str, status: Status) -> Result<(), Error> {
    if status == 0 { Ok(()) } else { Err(Error { function, status }) }
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        /// Each method is `rocprofiler_NAME`. Ids are structs of one word, and so pass as `u64`.
        pub struct Api {
            $($name: Option<unsafe extern "C" fn($($type),*) -> Status>,)*
        }

        impl Api {
            fn find(library: Library) -> Api {
                Api { $($name: {
                    let name = CStr::from_bytes_with_nul(concat!("rocprofiler_", stringify!($name), "\0").as_bytes());
                    let address = name.ok().and_then(|name| library.symbol(name));
                    // SAFETY: the signature is that of AMD's header.
                    address.map(|address| unsafe {
                        std::mem::transmute::<NonNull<c_void>, unsafe extern "C" fn($($type),*) -> Status>(address)
                    })
                },)* }
            }

            $(
                /// # Safety
                /// As AMD's header says of the function.
                #[allow(clippy::too_many_arguments, reason = "AMD's signature")]
                pub unsafe fn $name(&self, $($argument: $type),*) -> Result<(), Error> {
                    // SAFETY: the caller's promise.
                    let status = self.$name.map_or(NOT_IMPLEMENTED, |call| unsafe { call($($argument),*) });
                    check(stringify!($name), status)
                }
            )*
        }
    };
}

functions! {
    force_configure(configure: *const ());
    create_context(context: *mut u64);
    start_context(context: u64);
    create_buffer(context: u64, bytes: usize, watermark: usize, policy: u32, callback: OnRecords, data: usize, buffer: *mut u64);
    flush_buffer(buffer: u64);
    create_callback_thread(thread: *mut u64);
    assign_callback_thread(buffer: u64, thread: u64);
    configure_buffer_tracing_service(context: u64, kind: u32, operations: *const u32, count: usize, buffer: u64);
    configure_callback_tracing_service(context: u64, kind: u32, operations: *const u32, count: usize, callback: *const (), data: usize);
    configure_external_correlation_id_request_service(context: u64, kinds: *const u32, count: usize, callback: OnExternalId, data: usize);
    query_buffer_tracing_kind_operation_name(kind: u32, operation: u32, name: *mut *const c_char, length: *mut u64);
    query_callback_tracing_kind_operation_name(kind: u32, operation: u32, name: *mut *const c_char, length: *mut u64);
    query_available_agents(version: u32, callback: OnAgents, agent_bytes: usize, data: Data);
    get_version(major: *mut u32, minor: *mut u32, patch: *mut u32);
    iterate_agent_supported_counters(agent: u64, callback: OnCounters, data: Data);
    query_counter_info(counter: u64, version: u32, info: *mut CounterInfo);
    query_record_counter_id(instance: u64, counter: *mut u64);
    create_counter_config(agent: u64, counters: *const u64, count: usize, config: *mut u64);
    configure_callback_dispatch_counting_service(context: u64, choose: OnCountable, choose_data: usize, record: OnCounted, record_data: usize);
    query_pc_sampling_agent_configurations(agent: u64, callback: OnConfigurations, data: Data);
    configure_pc_sampling_service(context: u64, agent: u64, method: u32, unit: u32, interval: u64, buffer: u64, flags: c_int);
    configure_dispatch_thread_trace_service(context: u64, agent: u64, parameters: *const ThreadTraceParameter, count: usize, choose: OnTraceable, record: OnTraced, data: usize);
}

/// One copy of the SDK.
pub struct Sdk {
    pub library: Library,
    pub api: Api,
}

impl Sdk {
    pub fn new(library: Library) -> Sdk {
        Sdk { library, api: Api::find(library) }
    }

    /// Zero before ROCm 7, whose SDK is the first with the counter functions that we use.
    pub fn major_version(&self) -> u32 {
        let mut major = 0;
        // SAFETY: three numbers to fill.
        let _ = unsafe { self.api.get_version(&mut major, &mut 0, &mut 0) };
        major
    }

    pub fn new_context(&self) -> Result<u64, Error> {
        let mut context = 0;
        // SAFETY: an id to fill, which starts as zero.
        unsafe { self.api.create_context(&mut context) }.map(|()| context)
    }

    pub fn start(&self, context: u64) -> Result<(), Error> {
        // SAFETY: the SDK checks the id.
        unsafe { self.api.start_context(context) }
    }

    /// The function behind an operation that the SDK has reported, by a buffer or by a callback.
    pub fn operation_name(&self, is_buffered: bool, kind: u32, operation: u32) -> String {
        let query = match is_buffered {
            true => Api::query_buffer_tracing_kind_operation_name,
            false => Api::query_callback_tracing_kind_operation_name,
        };
        let mut name = std::ptr::null();
        // SAFETY: on success the SDK has pointed `name` at a static C string.
        let found = unsafe { query(&self.api, kind, operation, &mut name, &mut 0).map(|()| text(name)) };
        found.unwrap_or_else(|_| format!("operation {operation}"))
    }
}
