//! Loading, forking and exiting.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ring::memory::{Memory, VARIABLE};

use super::{Process, Thread};

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Changes in a forked child, which is a new process: no key of its parent's means anything in it.
pub fn forks() -> u32 {
    FORKS.load(Relaxed)
}

/// The agent's memory. Another library's constructor may need it before ours has run.
pub(super) fn memory() -> Option<&'static Memory> {
    static MEMORY: OnceLock<Option<Memory>> = OnceLock::new();
    let attach = || {
        let memory = Memory::attach(&std::env::var(VARIABLE).ok()?)?;
        // SAFETY: the handler only resets pointers, which is safe in any child.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        Some(memory)
    };
    MEMORY.get_or_init(attach).as_ref()
}

/// Runs `work` without changing what the application finds in `errno`.
pub(super) fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's, and lives as long as it does.
    unsafe {
        let errno = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = errno;
        result
    }
}

/// The agent samples a process from its start, whether or not it ever calls us.
extern "C" fn at_load() {
    Process::current();
}

extern "C" fn at_exit() {
    if let Some(process) = Process::existing() {
        process.exit();
    }
}

/// The parent's rings are still the parent's, and its locks may be held by threads that are gone.
extern "C" fn in_child() {
    FORKS.fetch_add(1, Relaxed);
    Process::forget();
    Thread::forget();
}
