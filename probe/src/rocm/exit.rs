//! Flushing the SDK's buffers, which it never does unasked, and getting forked children out of `exit`.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Mutex, Once};
use std::time::Duration;

use super::{Tool, tool};
use crate::runtime::lock;

/// The most that a killed rank loses, and that `top` lags.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// Locked during a flush, and emptied by the last.
static BUFFERS: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static EXIT_STATUS: AtomicI32 = AtomicI32::new(0);

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, usize), data: usize) -> c_int;
}

/// The SDK has registered its exit handlers by now, so ours runs just before them.
pub fn prepare(tool: &'static Tool, buffers: Vec<u64>, is_counting: bool) {
    *lock(&BUFFERS) = buffers;
    IS_COUNTING.store(is_counting, Relaxed);
    // SAFETY: the handlers are in a library that is never unloaded.
    unsafe {
        libc::pthread_atfork(Some(before_fork), None, None);
        libc::atexit(before_sdk_exits);
    }
    // With no GPU there are only calls that fail, and the last flush gets those.
    if !tool.gpus.is_empty() {
        spawn(move || {
            loop {
                std::thread::sleep(FLUSH_INTERVAL);
                let buffers = lock(&BUFFERS);
                if buffers.is_empty() {
                    return;
                }
                flush(tool, &buffers);
            }
        });
    }
}

fn flush(tool: &Tool, buffers: &[u64]) {
    for &buffer in buffers {
        // SAFETY: the SDK gave the id, and this is not its callback's thread.
        let _ = unsafe { tool.sdk.api.flush_buffer(buffer) };
    }
}

pub extern "C" fn finalize(_: usize) {
    if let Some(tool) = tool() {
        let mut buffers = lock(&BUFFERS);
        flush(tool, &std::mem::take(&mut *buffers));
    }
}

/// A thread that takes none of the application's signals.
fn spawn(work: impl FnOnce() + Send + 'static) {
    // SAFETY: the sets are filled before they are read, and the caller's mask is put back.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let _ = std::thread::Builder::new().name("rocprof-dist".into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
    }
}

/// Registered this late, the handler runs before every library's destructor, the SDK's included.
extern "C" fn before_fork() {
    extern "C" fn note_status(status: c_int, _: usize) {
        EXIT_STATUS.store(status, Relaxed);
    }
    static ONCE: Once = Once::new();
    if tool().is_some() {
        // SAFETY: as in `prepare`.
        ONCE.call_once(|| _ = unsafe { on_exit(note_status, 0) });
    }
}

/// In a forked child the SDK waits for threads and locks that stayed in the parent: now and then
/// when tracing, and always when counting. The child then leaves without it, with its own status.
extern "C" fn before_sdk_exits() {
    if !super::is_in_forked_child() {
        return;
    }
    let patience = Duration::from_millis(if IS_COUNTING.load(Relaxed) { 200 } else { 2000 });
    // SAFETY: null means every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    spawn(move || {
        std::thread::sleep(patience);
        // SAFETY: `_exit` takes no lock.
        unsafe { libc::_exit(EXIT_STATUS.load(Relaxed)) }
    });
}
