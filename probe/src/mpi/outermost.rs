//! Whether a thread is inside MPI. A flag would stay set when an error handler throws or jumps out of
//! it, so the stack is asked instead.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use super::frame::Frame;

#[derive(Default)]
pub struct Outermost {
    /// The depth of the call, else 0.
    depth: Cell<usize>,
    return_address: Cell<usize>,
    /// The thread's own, which unlike a coroutine's can be read for as long as it lives.
    stack: OnceCell<Range<usize>>,
}

impl Outermost {
    #[inline(always)]
    pub fn enter(&self, frame: Frame) {
        self.return_address.set(frame.return_address());
        self.depth.set(frame.depth());
    }

    #[inline(always)]
    pub fn leave(&self) {
        self.depth.set(0);
    }

    #[inline(always)]
    pub fn encloses(&self, frame: Frame) -> bool {
        frame.depth() < self.depth.get() && !self.was_left()
    }

    /// It allocates, so it cannot wait for a nested call, which may be a signal handler's.
    pub fn find_stack(&self) {
        self.stack.get_or_init(|| {
            // SAFETY: the attributes are read and destroyed only once they have been filled in.
            unsafe {
                let (mut attributes, mut start, mut bytes) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
                if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
                    libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
                    libc::pthread_attr_destroy(&mut attributes);
                }
                start.addr()..start.addr() + bytes
            }
        });
    }

    #[cold]
    fn was_left(&self) -> bool {
        let depth = self.depth.get();
        self.stack.get().is_some_and(|stack| stack.contains(&depth))
            // SAFETY: a frame lay there, in this thread's stack.
            && unsafe { Frame::at(depth) }.return_address() != self.return_address.get()
    }
}
