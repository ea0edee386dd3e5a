//! The application's arguments. All reading of its memory, and all calling on, happens here.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;

use super::table::{Arg, Function};

const REGISTERS: usize = 6;

/// An array or a result that the application passed to MPI, which MPI's own rules make readable.
#[derive(Clone, Copy)]
pub struct Pointer(NonNull<u8>);

impl Pointer {
    /// # Safety
    /// Whatever is read through it must be there.
    pub unsafe fn new(address: usize) -> Option<Pointer> {
        NonNull::new(address as *mut u8).map(Pointer)
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline(always)]
    pub fn offset(self, bytes: usize) -> Pointer {
        // SAFETY: callers stay within the array.
        Pointer(unsafe { self.0.add(bytes) })
    }

    #[inline(always)]
    pub fn int(self, index: usize) -> i32 {
        // SAFETY: see the type.
        unsafe { self.offset(4 * index).0.cast().read_unaligned() }
    }

    #[inline(always)]
    pub fn long(self, index: usize) -> i64 {
        // SAFETY: see the type.
        unsafe { self.offset(8 * index).0.cast().read_unaligned() }
    }

    pub fn set_int(self, value: i32) {
        // SAFETY: only results are written.
        unsafe { self.0.cast().write_unaligned(value) }
    }

    pub fn text(self) -> String {
        // SAFETY: only C strings are read as text.
        unsafe { CStr::from_ptr(self.0.cast().as_ptr()) }.to_string_lossy().into_owned()
    }
}

/// The stack as an export leaves it: the argument registers, the return address, the other arguments.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame(*mut usize);

impl Frame {
    /// # Safety
    /// It is the [`depth`](Self::depth) of a frame whose memory can still be read.
    pub unsafe fn at(depth: usize) -> Frame {
        Frame(depth as *mut usize)
    }

    /// Lower for a call made inside this one.
    pub fn depth(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub fn return_address(self) -> usize {
        // SAFETY: see the type.
        unsafe { self.0.add(REGISTERS).read() }
    }

    #[inline(always)]
    fn slot(self, position: usize) -> *mut usize {
        self.0.wrapping_add(position + usize::from(position >= REGISTERS))
    }

    #[inline(always)]
    fn word(self, position: usize) -> usize {
        // SAFETY: a position past the last argument lies in the callers' frames, and is not used.
        unsafe { self.slot(position).read_volatile() }
    }

    /// Calls the real function. Every argument of MPI's is an integer or a pointer, and a function
    /// ignores any that it does not expect. Sixteen words hold Fortran's hidden lengths too.
    #[inline(always)]
    pub fn forward(self, real: NonNull<c_void>, arity: usize) -> c_int {
        macro_rules! call {
            ($($position:literal)*) => {
                // SAFETY: `real` is the function that the caller meant, and these are its arguments.
                unsafe {
                    std::mem::transmute::<NonNull<c_void>, unsafe extern "C" fn($(word!($position)),*) -> c_int>(real)(
                        $(self.word($position)),*
                    )
                }
            };
        }
        macro_rules! word {
            ($position:literal) => {
                usize
            };
        }
        match arity {
            ..=6 => call!(0 1 2 3 4 5),
            7..=8 => call!(0 1 2 3 4 5 6 7),
            _ => call!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
        }
    }
}

/// A call's arguments by their meanings. One that the function does not have is `None`.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub function: &'static Function,
    pub frame: Frame,
}

impl Arguments {
    #[inline(always)]
    pub fn has(self, argument: Arg) -> bool {
        self.function.position(argument).is_some()
    }

    #[inline(always)]
    pub fn word(self, argument: Arg) -> Option<usize> {
        Some(self.frame.word(self.function.position(argument)?))
    }

    #[inline(always)]
    pub fn int(self, argument: Arg) -> Option<i32> {
        self.word(argument).map(|word| word as i32)
    }

    /// `None` for a null pointer too, which MPI will refuse in its own way.
    #[inline(always)]
    pub fn pointer(self, argument: Arg) -> Option<Pointer> {
        // SAFETY: the table marks it as a pointer, and the standard says what lies there.
        unsafe { Pointer::new(self.word(argument)?) }
    }

    /// Changes what MPI will be given. The callee owns its arguments, so the caller never knows.
    #[inline(always)]
    pub fn replace(self, argument: Arg, word: usize) {
        if let Some(position) = self.function.position(argument) {
            // SAFETY: it is one of this call's arguments.
            unsafe { self.frame.slot(position).write(word) }
        }
    }
}
