//! The functions that we intercept: every one that can take time or tell of a command's end, and those
//! that would give away the profiling that we turned on.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use ring::gpu::Direction::{DeviceToDevice, DeviceToHost, Fill, HostToDevice, Unknown};

use super::abi::{self, Function, Table, Word};
use super::call::{Call, is_first_user, timed};
use super::commands::Size::{Bytes, Pixels, Region};
use super::commands::{copy, kernel};
use super::{pending, queues};
use crate::runtime;

/// What a function returns, which says how it fails when no OpenCL library is loaded.
enum Returns {
    Status,
    /// With the status behind its last argument.
    Object,
    Pointer,
}

#[cold]
fn absent(returns: Returns, arguments: &[Word]) -> Word {
    match (returns, arguments) {
        (Returns::Status, _) => return abi::INVALID_OPERATION as Word,
        // SAFETY: the program gave this place for the status.
        (Returns::Object, &[.., status @ 1..=Word::MAX]) => unsafe {
            *(status as *mut i32) = abi::INVALID_OPERATION
        },
        _ => {}
    }
    0
}

const fn function(slot: usize, name: &'static str) -> Function {
    Function(slot, if let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) { name } else { c"" })
}

/// Each line gives the slot in `cl_icd_dispatch`, the function and its hook.
macro_rules! functions {
    ($($slot:literal $returns:ident $name:ident($($argument:ident)*) => $hook:expr;)*) => {
        $(
            #[allow(non_snake_case, clippy::too_many_arguments, reason = "OpenCL's names and signatures")]
            mod $name {
                use super::*;

                const FUNCTION: Function = function($slot, concat!(stringify!($name), "\0"));

                #[inline]
                unsafe fn enter(address: Option<usize>, is_ours: bool, $($argument: Word),*) -> Word {
                    let arguments = &mut [$($argument),*];
                    let Some(address) = address else { return absent(Returns::$returns, arguments) };
                    // SAFETY: both callers pass the real function and the program's arguments.
                    let call = unsafe { Call::new(FUNCTION, address, arguments) };
                    let hook: &dyn Fn(Call) -> Word = &$hook;
                    match is_ours && runtime::is_active() {
                        true if is_first_user() => hook(call),
                        true => call.forward_in_child(),
                        false => call.forward(),
                    }
                }

                #[unsafe(no_mangle)]
                unsafe extern "C" fn $name($($argument: Word),*) -> Word {
                    // SAFETY: passes the call on. If we are a layer too, it comes by there.
                    unsafe { enter(FUNCTION.next(), FUNCTION.below().is_none(), $($argument),*) }
                }

                pub unsafe extern "C" fn layered($($argument: Word),*) -> Word {
                    // SAFETY: passes the call on.
                    unsafe { enter(FUNCTION.below(), true, $($argument),*) }
                }
            }
        )*

        /// Puts the hooks into the table that the loader calls.
        pub fn fill(table: &Table) {
            $(table[$slot].store($name::layered as *const () as usize, Relaxed);)*
        }
    };
}

// `n list event` are the number of events to wait for, their list, and the command's own event.
functions! {
    4 Object clCreateContext(properties count devices notify data status) => timed;
    7 Status clReleaseContext(context) => pending::wait;
    9 Object clCreateCommandQueue(context device flags status) => queues::create;
    11 Status clReleaseCommandQueue(queue) => |call| pending::finish(call, queue);
    12 Status clGetCommandQueueInfo(queue name room value size) => queues::describe;
    14 Object clCreateBuffer(context flags bytes host status) => timed;
    18 Status clReleaseMemObject(memory) => timed;
    26 Object clCreateProgramWithSource(context count texts lengths status) => timed;
    27 Object clCreateProgramWithBinary(context count devices lengths binaries statuses status) => timed;
    30 Status clBuildProgram(program count devices options notify data) => timed;
    34 Object clCreateKernel(program name status) => timed;
    38 Status clSetKernelArg(handle index bytes value) => timed;
    41 Status clWaitForEvents(n list) => |call| pending::wait_for_events(call, n, list);
    42 Status clGetEventInfo(event name room value size) => |call| pending::poll(call, event, name, value);
    45 Status clGetEventProfilingInfo(event name room value size) => |call| queues::profile(call, event);
    46 Status clFlush(queue) => timed;
    47 Status clFinish(queue) => |call| pending::finish(call, queue);
    48 Status clEnqueueReadBuffer(queue buffer blocks at bytes host n list event)
        => |call| copy(call, DeviceToHost, Bytes(bytes), blocks);
    49 Status clEnqueueWriteBuffer(queue buffer blocks at bytes host n list event)
        => |call| copy(call, HostToDevice, Bytes(bytes), blocks);
    50 Status clEnqueueCopyBuffer(queue from to from_at to_at bytes n list event)
        => |call| copy(call, DeviceToDevice, Bytes(bytes), 0);
    51 Status clEnqueueReadImage(queue image blocks at region row slice host n list event)
        => |call| copy(call, DeviceToHost, Pixels(image, region), blocks);
    52 Status clEnqueueWriteImage(queue image blocks at region row slice host n list event)
        => |call| copy(call, HostToDevice, Pixels(image, region), blocks);
    53 Status clEnqueueCopyImage(queue from to from_at to_at region n list event)
        => |call| copy(call, DeviceToDevice, Pixels(from, region), 0);
    54 Status clEnqueueCopyImageToBuffer(queue from to from_at region to_at n list event)
        => |call| copy(call, DeviceToDevice, Pixels(from, region), 0);
    55 Status clEnqueueCopyBufferToImage(queue from to from_at to_at region n list event)
        => |call| copy(call, DeviceToDevice, Pixels(to, region), 0);
    56 Object clEnqueueMapBuffer(queue buffer blocks flags at bytes n list event status) => pending::wait;
    57 Object clEnqueueMapImage(queue image blocks flags at region row slice n list event status) => pending::wait;
    58 Status clEnqueueUnmapMemObject(queue memory host n list event) => timed;
    59 Status clEnqueueNDRangeKernel(queue handle dimensions at grid workgroup n list event)
        => |call| kernel(call, handle, dimensions, grid, workgroup);
    60 Status clEnqueueTask(queue handle n list event) => |call| kernel(call, handle, 0, 0, 0);
    61 Status clEnqueueNativeKernel(queue code data bytes count buffers places n list event) => timed;
    86 Status clEnqueueReadBufferRect(queue buffer blocks at host_at region row slice host_row host_slice host n list event)
        => |call| copy(call, DeviceToHost, Region(region), blocks);
    87 Status clEnqueueWriteBufferRect(queue buffer blocks at host_at region row slice host_row host_slice host n list event)
        => |call| copy(call, HostToDevice, Region(region), blocks);
    88 Status clEnqueueCopyBufferRect(queue from to from_at to_at region row slice to_row to_slice n list event)
        => |call| copy(call, DeviceToDevice, Region(region), 0);
    96 Object clCreateImage(context flags format shape host status) => timed;
    98 Status clCompileProgram(program count devices options header_count headers names notify data) => timed;
    99 Object clLinkProgram(context count devices options part_count parts notify data status) => timed;
    102 Status clEnqueueFillBuffer(queue buffer pattern pattern_bytes at bytes n list event)
        => |call| copy(call, Fill, Bytes(bytes), 0);
    103 Status clEnqueueFillImage(queue image colour at region n list event)
        => |call| copy(call, Fill, Pixels(image, region), 0);
    104 Status clEnqueueMigrateMemObjects(queue count objects flags n list event) => timed;
    105 Status clEnqueueMarkerWithWaitList(queue n list event) => timed;
    106 Status clEnqueueBarrierWithWaitList(queue n list event) => timed;
    123 Object clCreateCommandQueueWithProperties(context device properties status) => queues::create_with_list;
    126 Pointer clSVMAlloc(context flags bytes alignment) => timed;
    127 Pointer clSVMFree(context memory) => timed;
    129 Status clEnqueueSVMMemcpy(queue blocks to from bytes n list event)
        => |call| copy(call, Unknown, Bytes(bytes), blocks);
    130 Status clEnqueueSVMMemFill(queue memory pattern pattern_bytes bytes n list event)
        => |call| copy(call, Fill, Bytes(bytes), 0);
    131 Status clEnqueueSVMMap(queue blocks flags memory bytes n list event) => pending::wait;
    132 Status clEnqueueSVMUnmap(queue memory n list event) => timed;
    134 Status clSetKernelArgSVMPointer(handle index memory) => timed;
    138 Object clCreateProgramWithIL(context code bytes status) => timed;
    146 Object clCreateBufferWithProperties(context properties flags bytes host status) => timed;
}
