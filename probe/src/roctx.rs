//! ROCTx: ranges, marks, and pause and resume.
//!
//! The probe defines the functions itself, so they work with no ROCm, and forwards to the real ones
//! if there are any. ROCm then reports the same call back to the tool, which asks [`is_forwarding`].

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ring::{Record, region};
use rustc_hash::FxHashMap;

use crate::runtime::{Thread, lock};
use crate::symbols::Next;

const LONGEST_NAME: usize = 4096;
/// A program that never closes its ranges must not grow by our doing.
const MOST_OPEN: usize = 1 << 16;

#[derive(Default)]
pub struct Shared {
    started: Mutex<FxHashMap<u64, Open>>,
}

#[derive(Default)]
pub struct Local {
    stack: RefCell<Vec<Open>>,
    /// Counts ranges past [`MOST_OPEN`] too.
    depth: Cell<usize>,
    /// The numbers that this thread may still give to ranges.
    numbers: Cell<(u64, u64)>,
    is_forwarding: Cell<bool>,
}

struct Open {
    name: Name,
    number: u64,
    start: u64,
    tid: u32,
}

enum Name {
    Recorded(u32),
    /// It opened during a pause, and is defined only if it closes after it.
    Unrecorded(Box<[u8]>),
}

/// Whether this thread is inside one of our exports, which has recorded the call already.
pub fn is_forwarding() -> bool {
    Thread::current().is_some_and(|thread| thread.roctx.is_forwarding.get())
}

/// # Safety
/// `message` is null or a C string.
pub unsafe fn mark(message: *const c_char) {
    if let Some(thread) = Thread::current().filter(|thread| thread.process.is_recording()) {
        // SAFETY: the caller's promise.
        let (name, now) = (thread.intern(unsafe { text(message) }), thread.process.now());
        thread.push(&Record { kind: region::MARK, name, start: now, end: now, ..Record::default() });
    }
}

/// Returns the range's depth, from 0.
///
/// # Safety
/// As for [`mark`].
pub unsafe fn push(message: *const c_char) -> c_int {
    let Some(thread) = Thread::current() else { return 0 };
    let depth = thread.roctx.depth.replace(thread.roctx.depth.get() + 1);
    // SAFETY: the caller's promise.
    let range = open(thread, unsafe { text(message) });
    if let Some(mut stack) = thread.roctx.stack.try_borrow_mut().ok().filter(|_| depth < MOST_OPEN) {
        stack.push(range);
    }
    depth as c_int
}

/// Returns the range's depth, or -1 if none is open.
pub fn pop() -> c_int {
    let Some(thread) = Thread::current() else { return 0 };
    let Some(depth) = thread.roctx.depth.get().checked_sub(1) else { return -1 };
    thread.roctx.depth.set(depth);
    let stack = thread.roctx.stack.try_borrow_mut().ok().filter(|_| depth < MOST_OPEN);
    if let Some(range) = stack.and_then(|mut stack| stack.pop()) {
        close(thread, range);
    }
    depth as c_int
}

/// # Safety
/// As for [`mark`].
pub unsafe fn start(id: u64, message: *const c_char) {
    let Some(thread) = Thread::current() else { return };
    // SAFETY: the caller's promise.
    let range = open(thread, unsafe { text(message) });
    let mut started = lock(&thread.process.roctx.started);
    if started.len() < MOST_OPEN {
        started.insert(id, range);
    }
}

pub fn stop(id: u64) {
    let Some(thread) = Thread::current() else { return };
    let range = lock(&thread.process.roctx.started).remove(&id);
    if let Some(range) = range {
        close(thread, range);
    }
}

/// Pauses the whole process, whichever thread the caller names, as rocprofv3 does.
pub fn pause() {
    Thread::current().inspect(|thread| thread.process.set_paused(true));
}

pub fn resume() {
    Thread::current().inspect(|thread| thread.process.set_paused(false));
}

unsafe fn text<'a>(message: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    let bytes = if message.is_null() { &[] } else { unsafe { CStr::from_ptr(message) }.to_bytes() };
    &bytes[..bytes.len().min(LONGEST_NAME)]
}

fn open(thread: &Thread, text: &[u8]) -> Open {
    const BLOCK: u64 = 1 << 20;
    static BLOCKS: AtomicU64 = AtomicU64::new(0);
    let (mut number, mut end) = thread.roctx.numbers.get();
    if number == end {
        number = BLOCKS.fetch_add(BLOCK, Relaxed);
        end = number + BLOCK;
    }
    thread.roctx.numbers.set((number + 1, end));
    let is_recording = thread.process.is_recording();
    let name = if is_recording { Name::Recorded(thread.intern(text)) } else { Name::Unrecorded(text.into()) };
    let start = thread.process.now();
    if let Name::Recorded(name) = name {
        let fields = [number, 0, 0, 0, 0];
        thread.push(&Record { kind: region::OPENED, flags: 0, name, start, end: start, fields });
    }
    Open { name, number, start, tid: thread.tid }
}

fn close(thread: &Thread, Open { name, number, start, tid }: Open) {
    let end = thread.process.now();
    let name = match name {
        Name::Recorded(key) => key,
        Name::Unrecorded(text) if thread.process.is_recording() => thread.intern(&text),
        Name::Unrecorded(_) => return,
    };
    let fields = [number, tid.into(), 0, 0, 0];
    thread.push(&Record { kind: region::RANGE, flags: 0, name, start, end, fields });
}

/// Defines an export. Its body runs only for the outermost call, and sees the real function's result.
macro_rules! export {
    ($symbol:literal: fn $name:ident($($argument:ident: $type:ty)?) -> $result:ty, |$real:pat_param| $body:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type)?) -> $result {
            static NEXT: Next = Next::new();
            let flag = Thread::current().map(|thread| &thread.roctx.is_forwarding);
            let is_nested = is_forwarding();
            flag.inspect(|flag| flag.set(true));
            // SAFETY: the real function has this signature, and gets the caller's argument.
            let real = NEXT.get_eventually($symbol).filter(|_| !crate::rocm::is_in_forked_child()).map(|next| unsafe {
                std::mem::transmute::<std::ptr::NonNull<_>, unsafe extern "C" fn($($type)?) -> $result>(next)($($argument)?)
            });
            flag.inspect(|flag| flag.set(is_nested));
            if is_nested {
                return real.unwrap_or_default();
            }
            let $real = real;
            // SAFETY: ROCTx's messages are null or C strings.
            #[allow(unused_unsafe)]
            unsafe { $body }
        }
    };
}

export!(c"roctxMarkA": fn roctxMarkA(message: *const c_char) -> (), |_| mark(message));
export!(c"roctxRangePushA": fn roctxRangePushA(message: *const c_char) -> c_int, |real| real.unwrap_or(push(message)));
export!(c"roctxRangePop": fn roctxRangePop() -> c_int, |real| real.unwrap_or(pop()));
export!(c"roctxRangeStartA": fn roctxRangeStartA(message: *const c_char) -> u64, |real| {
    // Far above the ids of a real library that may yet be loaded.
    static IDS: AtomicU64 = AtomicU64::new(1 << 30);
    let id = real.unwrap_or_else(|| IDS.fetch_add(1, Relaxed));
    start(id, message);
    id
});
export!(c"roctxRangeStop": fn roctxRangeStop(id: u64) -> (), |_| stop(id));
export!(c"roctxProfilerPause": fn roctxProfilerPause(tid: u64) -> c_int, |real| {
    pause();
    real.unwrap_or(0)
});
export!(c"roctxProfilerResume": fn roctxProfilerResume(tid: u64) -> c_int, |real| {
    resume();
    real.unwrap_or(0)
});
export!(c"roctxGetThreadId": fn roctxGetThreadId(tid: *mut u64) -> c_int, |real| real.unwrap_or_else(|| {
    tid.as_mut().map(|tid| *tid = libc::syscall(libc::SYS_gettid) as u64).map_or(-1, |()| 0)
}));
