//! One call of the program's, on its way to the real function.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use ring::gpu::{Api, ApiCall, Event, FIRST_OPENCL_ID};

use super::abi::{self, Function, SLOTS, Word};
use crate::runtime;

pub struct Call<'a> {
    function: Function,
    address: usize,
    pub arguments: &'a mut [Word],
    pub start_ns: u64,
    pub correlation: u64,
}

/// False in the child of a process that had used OpenCL: the runtime's threads stayed behind, and
/// so may the holders of our locks.
pub fn is_first_user() -> bool {
    static OWNER: AtomicU32 = AtomicU32::new(u32::MAX);
    let forks = runtime::forks();
    if OWNER.load(Relaxed) == u32::MAX {
        OWNER.store(forks, Relaxed);
    }
    OWNER.load(Relaxed) == forks
}

impl<'a> Call<'a> {
    /// # Safety
    /// `address` is the real `function`, and the arguments are those that the program gave it.
    #[inline]
    pub unsafe fn new(function: Function, address: usize, arguments: &'a mut [Word]) -> Self {
        Self { function, address, arguments, start_ns: 0, correlation: 0 }
    }

    #[inline]
    pub fn forward(&self) -> Word {
        // SAFETY: `new` was promised this, and hooks put only valid arguments in the place of others.
        unsafe { abi::invoke(self.address, self.arguments) }
    }

    /// Forwards a call in a process that is not [the first user](is_first_user).
    #[cold]
    pub fn forward_in_child(&self) -> Word {
        static REPORTED: AtomicU32 = AtomicU32::new(u32::MAX);
        let forks = runtime::forks();
        if self.function.1.to_bytes().starts_with(b"clEnqueue") && REPORTED.swap(forks, Relaxed) != forks {
            let message =
                "A process was forked from one that had used OpenCL; its OpenCL work is not recorded.";
            runtime::diagnose("warning", "opencl_after_fork", 0, message);
        }
        self.forward()
    }

    /// Records the call. `work` forwards it; our own time in there counts as the call's.
    #[inline]
    pub fn timed(mut self, work: impl FnOnce(&mut Self) -> Word) -> Word {
        static CORRELATIONS: AtomicU64 = AtomicU64::new(FIRST_OPENCL_ID);
        self.correlation = CORRELATIONS.fetch_add(1, Relaxed);
        let name = self.name();
        self.start_ns = runtime::boot_ns();
        let result = work(&mut self);
        let (start_ns, end_ns, correlation) = (self.start_ns, runtime::boot_ns(), self.correlation);
        let call = ApiCall { api: Api::OpenCl, name, start_ns, end_ns, correlation, tid: 0 };
        runtime::emit(&Event::ApiCall(call).encode());
        result
    }

    fn name(&self) -> u32 {
        static KEYS: [AtomicU32; SLOTS] = [const { AtomicU32::new(u32::MAX) }; SLOTS];
        let Function(slot, name) = self.function;
        if KEYS[slot].load(Relaxed) == u32::MAX {
            KEYS[slot].store(runtime::intern(name.to_bytes()), Relaxed);
        }
        KEYS[slot].load(Relaxed)
    }
}

/// The hook of a function that is only timed.
pub fn timed(call: Call) -> Word {
    call.timed(|call| call.forward())
}
