//! The calls that enqueue a kernel or a copy.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Once};

use ring::gpu::{self, Direction, Dispatch, Event, Transfer};

use super::abi::{self, Word};
use super::call::Call;
use super::device::Launch;
use super::pending::Command;
use super::queues::{self, Queue};
use crate::runtime::{self, lock};

/// How a call states the size of a copy.
pub enum Size {
    Bytes(Word),
    /// Points to a width in bytes, a height and a depth.
    Region(Word),
    /// An image, and a region in its pixels.
    Pixels(Word, Word),
}

/// Up to three sizes from an array that may be null.
///
/// # Safety
/// The array has `count` entries.
unsafe fn sizes(array: Word, count: usize, absent: usize) -> [usize; 3] {
    std::array::from_fn(|at| {
        // SAFETY: it stays below the count.
        if array != 0 && at < count { unsafe { *(array as *const usize).add(at) } } else { absent }
    })
}

impl Size {
    /// # Safety
    /// The runtime has accepted the arguments.
    unsafe fn bytes(self) -> u64 {
        // SAFETY: a region has three entries, and the image is alive.
        let (unit, region) = unsafe {
            match self {
                Size::Bytes(bytes) => (bytes, [1; 3]),
                Size::Region(region) => (1, sizes(region, 3, 1)),
                Size::Pixels(image, region) => (
                    abi::GET_IMAGE_INFO.get(image, abi::IMAGE_ELEMENT_SIZE).unwrap_or(0),
                    sizes(region, 3, 1),
                ),
            }
        };
        region.into_iter().fold(unit, usize::saturating_mul) as u64
    }
}

pub fn copy(call: Call, direction: Direction, size: Size, blocks: Word) -> Word {
    enqueue(call, blocks as u32 != 0, |queue, correlation| {
        // SAFETY: `enqueue` comes here only after success.
        let bytes = unsafe { size.bytes() };
        let (device, queue) = (queue.device.number, Some(queue.number));
        Event::Transfer(Transfer { device, queue, direction, start_ns: 0, end_ns: 0, correlation, bytes })
    })
}

pub fn kernel(call: Call, handle: Word, dimensions: Word, grid: Word, workgroup: Word) -> Word {
    static DISPATCHES: AtomicU64 = AtomicU64::new(gpu::FIRST_OPENCL_ID);
    enqueue(call, false, |queue, correlation| {
        let dimensions = dimensions as u32 as usize;
        // SAFETY: `enqueue` comes here only after success.
        let (kernel, grid, workgroup) = unsafe {
            (
                kernel_key(handle),
                sizes(grid, dimensions, 1),
                sizes(workgroup, dimensions, usize::from(workgroup != 0)),
            )
        };
        Event::Dispatch(Dispatch {
            device: queue.device.number,
            queue: queue.number,
            kernel,
            correlation,
            dispatch: DISPATCHES.fetch_add(1, Relaxed),
            grid: grid.map(|size| size.try_into().unwrap_or(u32::MAX)),
            workgroup: workgroup.map(|size| size.try_into().unwrap_or(u16::MAX)),
            ..Dispatch::default()
        })
    })
}

/// By name, since handles are reused.
///
/// # Safety
/// `handle` is a live kernel.
unsafe fn kernel_key(handle: Word) -> u32 {
    static KEYS: Mutex<BTreeMap<Option<String>, u32>> = Mutex::new(BTreeMap::new());
    // SAFETY: the caller vouches for the kernel.
    let name = unsafe { abi::GET_KERNEL_INFO.text(handle, abi::KERNEL_FUNCTION_NAME) };
    let mut keys = lock(&KEYS);
    let key = gpu::FIRST_OPENCL_KERNEL + keys.len() as u32;
    *keys.entry(name).or_insert_with_key(|name| {
        let kernel = gpu::Kernel { name: name.clone(), ..Default::default() };
        runtime::blob(gpu::BLOB_KERNEL, key.into(), &kernel.encode());
        key
    })
}

/// Forwards a call whose first argument is its queue and whose last is the place for its event.
fn enqueue(call: Call, blocks: bool, describe: impl FnOnce(&Queue, u64) -> Event) -> Word {
    if !runtime::is_recording() {
        return call.forward();
    }
    call.timed(|call| {
        let [handle, .., place] = call.arguments else { return call.forward() };
        let (handle, mut own_event, is_shared) = (*handle, 0 as Word, *place != 0);
        if !is_shared {
            *place = &raw mut own_event as Word;
        }
        let place = *place as *const Word;
        let status = call.forward();
        let launch = Launch { entered_ns: call.start_ns, returned_ns: runtime::boot_ns() };
        if status as i32 != abi::SUCCESS {
            return status;
        }
        // SAFETY: the call succeeded, so the queue is alive and an event lies in its place.
        let (event, queue) = unsafe {
            if is_shared {
                abi::RETAIN_EVENT.call(&[*place]);
            }
            (*place, queues::known(handle).or_else(|| queues::register(handle, None)))
        };
        match queue.filter(|queue| queue.is_profiled) {
            Some(queue) => {
                let record = describe(&queue, call.correlation).encode();
                queue.add(Command { event, launch, record }, blocks);
            }
            None => {
                // SAFETY: this reference to the event is ours.
                unsafe { abi::RELEASE_EVENT.call(&[event]) };
                report_unprofiled();
            }
        }
        status
    })
}

fn report_unprofiled() {
    static ONCE: Once = Once::new();
    let message = "Profiling could not be turned on for an OpenCL queue, so its kernels and copies are \
                   missing. Create it with CL_QUEUE_PROFILING_ENABLE.";
    ONCE.call_once(|| runtime::diagnose("warning", "opencl_queue_unprofiled", 1, message));
}
