//! The ROCTx calls that reach the SDK without passing our own definitions, as through `dlsym` or ctypes.

use std::ffi::c_char;

use sdk::abi::{self, CallbackRecord, MarkerData, PHASE_ENTER, PHASE_EXIT, sized};

use super::tool;
use crate::roctx;

const MARK: u32 = 0;
const PUSH: u32 = 1;
const POP: u32 = 2;
const START: u32 = 3;
const STOP: u32 = 4;
const PAUSE: u32 = 0;
const RESUME: u32 = 1;

pub unsafe extern "C" fn on_call<const N: usize>(record: CallbackRecord<N>, _: *mut u64, _: usize) {
    if tool().is_none() || roctx::is_forwarding() {
        return;
    }
    // SAFETY: the payload is the call's, and its message is null or a C string.
    unsafe {
        let Some(data) = sized::<MarkerData>(record.payload) else { return };
        let message = data.args[0] as *const c_char;
        match (record.kind, record.operation, record.phase) {
            (abi::CALLBACK_MARKER, MARK, PHASE_ENTER) => roctx::mark(message),
            (abi::CALLBACK_MARKER, PUSH, PHASE_ENTER) => drop(roctx::push(message)),
            (abi::CALLBACK_MARKER, POP, PHASE_ENTER) => drop(roctx::pop()),
            (abi::CALLBACK_MARKER, START, PHASE_EXIT) => roctx::start(data.retval, message),
            (abi::CALLBACK_MARKER, STOP, PHASE_ENTER) => roctx::stop(data.args[0] as u64),
            (abi::CALLBACK_MARKER_CONTROL, PAUSE, PHASE_ENTER) => roctx::pause(),
            (abi::CALLBACK_MARKER_CONTROL, RESUME, PHASE_ENTER) => roctx::resume(),
            _ => {}
        }
    }
}
