//! A signal handler may call MPI, or `exit`, while its thread is inside one of our locks. It must
//! then do without the lock, which it would wait for in vain.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

/// In the order in which a thread may take them.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Lock {
    Strings,
    Definitions,
}

thread_local! {
    static HELD: Cell<Option<Lock>> = const { Cell::new(None) };
}

impl Lock {
    /// Runs `work`, which takes this lock, unless the thread holds it or a later one already.
    pub(super) fn unless_held<T>(self, work: impl FnOnce() -> T) -> Option<T> {
        let held = HELD.get();
        if held >= Some(self) {
            return None;
        }
        HELD.set(Some(self));
        compiler_fence(SeqCst);
        let result = work();
        compiler_fence(SeqCst);
        HELD.set(held);
        Some(result)
    }
}
