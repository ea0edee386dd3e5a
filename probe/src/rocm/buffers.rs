//! Turns the SDK's batches of records into ours.

use std::sync::{LazyLock, Mutex};

use ring::gpu::{
    Allocation, Api, ApiCall, CollectiveKernel, Direction, Dispatch, Event, NO_DEVICE, Transfer,
};
use rustc_hash::{FxHashMap, FxHashSet};
use sdk::abi::{self, AllocationRecord, ApiRecord, CopyRecord, DispatchRecord, Header, array, sized};
use sdk::{Error, OnRecords};

use super::{Tool, code, emit, tool};
use crate::runtime::{self, lock};

/// The application's threads wait while a batch is delivered, and a batch must fit our ring.
const BUFFER_BYTES: usize = 128 << 10;
const WATERMARK_BYTES: usize = BUFFER_BYTES / 2;

/// A lossless buffer: under the other policy the SDK loses records by the thousand and counts none.
pub fn create_for(tool: &Tool, context: u64, callback: OnRecords, data: usize) -> Result<u64, Error> {
    let (api, mut buffer) = (&tool.sdk.api, 0);
    // SAFETY: the id starts as zero, and the callback has the SDK's signature.
    unsafe {
        api.create_buffer(
            context,
            BUFFER_BYTES,
            WATERMARK_BYTES,
            abi::POLICY_LOSSLESS,
            callback,
            data,
            &mut buffer,
        )
    }?;
    Ok(buffer)
}

/// The trace's buffer has a thread of its own, so that no other tool's callback can hold it up.
pub fn create<const N: usize>(tool: &Tool, context: u64) -> Result<u64, Error> {
    let (buffer, mut thread) = (create_for(tool, context, on_records::<N>, 0)?, 0);
    // SAFETY: an id to fill, and ids that the SDK gave. Without a thread of ours it uses its default one.
    let _ = unsafe {
        tool.sdk
            .api
            .create_callback_thread(&mut thread)
            .and_then(|()| tool.sdk.api.assign_callback_thread(buffer, thread))
    };
    Ok(buffer)
}

/// `dropped` is the SDK's running total.
pub fn report_drops(what: &str, dropped: u64) {
    if dropped > 0 {
        runtime::diagnose(
            "warning",
            "gpu_records_dropped",
            dropped,
            &format!("ROCprofiler-SDK dropped {what}"),
        );
    }
}

/// What has been defined or numbered so far.
#[derive(Default)]
struct Seen {
    /// By kind and operation.
    names: FxHashMap<(u32, u32), u32>,
    kernels: FxHashSet<u64>,
    queues: FxHashMap<u64, u16>,
    too_short: u64,
    dropped: u64,
}

unsafe extern "C" fn on_records<const N: usize>(
    _: u64,
    _: u64,
    headers: *const *const Header,
    count: usize,
    _: usize,
    dropped: u64,
) {
    static SEEN: LazyLock<Mutex<Seen>> = LazyLock::new(Mutex::default);
    let Some(tool) = tool() else { return };
    let mut seen = lock(&SEEN);
    let too_short = seen.too_short;
    // SAFETY: the SDK lends the headers and their payloads until we return.
    unsafe {
        for header in array(headers, count).iter().filter_map(|header| header.as_ref()) {
            if header.category == abi::CATEGORY_TRACING && seen.record::<N>(tool, header).is_none() {
                seen.too_short += 1;
            }
        }
    }
    if std::mem::replace(&mut seen.dropped, dropped) != dropped {
        report_drops("trace records", dropped);
    }
    if seen.too_short != too_short {
        let message = "records of ROCprofiler-SDK were shorter than its version promises, and were left out";
        runtime::diagnose("warning", "gpu_records_unreadable", seen.too_short, message);
    }
}

impl Seen {
    /// # Safety
    /// The header is the SDK's.
    #[inline]
    unsafe fn record<const N: usize>(&mut self, tool: &Tool, header: &Header) -> Option<()> {
        let payload = header.payload;
        // SAFETY: the kind says what the payload is.
        unsafe {
            match header.kind {
                abi::BUFFER_HIP => self.call(tool, Api::Hip, sized::<ApiRecord<N>>(payload)?),
                abi::BUFFER_HSA_CORE | abi::BUFFER_HSA_AMD => {
                    self.call(tool, Api::Hsa, sized::<ApiRecord<N>>(payload)?)
                }
                abi::BUFFER_DISPATCH => self.dispatch(tool, sized(payload)?),
                abi::BUFFER_COPY => copy(tool, sized(payload)?),
                kind if Some(kind) == tool.version.allocation_kind() => {
                    allocation::<N>(tool, sized(payload)?)
                }
                _ => {}
            }
        }
        Some(())
    }

    #[inline]
    fn call<const N: usize>(&mut self, tool: &Tool, api: Api, record: &ApiRecord<N>) {
        let name =
            || runtime::intern(tool.sdk.operation_name(true, record.kind, record.operation).as_bytes());
        emit(Event::ApiCall(ApiCall {
            api,
            name: *self.names.entry((record.kind, record.operation)).or_insert_with(name),
            start_ns: record.start_timestamp,
            end_ns: record.end_timestamp,
            correlation: record.correlation_id[0],
            tid: record.thread_id as u32,
        }));
    }

    #[inline]
    fn dispatch(&mut self, tool: &Tool, record: &DispatchRecord) {
        let (info, [correlation, launch]) = (&record.rest, record.correlation_id);
        if self.kernels.insert(info.kernel_id) {
            code::define_kernel(info.kernel_id);
        }
        let next_queue = self.queues.len() as u16;
        emit(Event::Dispatch(Dispatch {
            device: tool.device(info.agent_id),
            queue: *self.queues.entry(info.queue_id).or_insert(next_queue),
            kernel: info.kernel_id as u32,
            start_ns: record.start_timestamp,
            end_ns: record.end_timestamp,
            correlation,
            dispatch: info.dispatch_id,
            grid: info.grid_size,
            workgroup: info.workgroup_size.map(|size| size as u16),
            lds_bytes: info.group_segment_size,
        }));
        if launch != 0 {
            emit(Event::CollectiveKernel(CollectiveKernel {
                time_ns: record.start_timestamp,
                launch,
                correlation,
            }));
        }
    }
}

fn copy(tool: &Tool, record: &CopyRecord) {
    let source = tool.device(record.rest.src_agent_id);
    emit(Event::Transfer(Transfer {
        device: if source == NO_DEVICE { tool.device(record.rest.dst_agent_id) } else { source },
        queue: None,
        direction: Direction::from_number(if record.operation <= 4 { record.operation.into() } else { 0 }),
        start_ns: record.start_timestamp,
        end_ns: record.end_timestamp,
        correlation: record.correlation_id[0],
        bytes: record.rest.bytes,
    }));
}

fn allocation<const N: usize>(tool: &Tool, record: &AllocationRecord<N>) {
    emit(Event::Allocation(Allocation {
        device: tool.device(record.rest.agent_id),
        free: record.operation >= abi::ALLOCATION_FREE,
        start_ns: record.start_timestamp,
        end_ns: record.end_timestamp,
        correlation: record.correlation_id[0],
        address: record.rest.address,
        bytes: record.rest.allocation_size,
    }));
}
