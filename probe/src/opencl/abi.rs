//! OpenCL's constants, from `CL/cl.h`, and how its functions are found and called.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Any argument or result: all are integers or pointers. Above a 32-bit one lies garbage.
pub type Word = usize;

pub const SUCCESS: i32 = 0;
pub const COMPLETE: i32 = 0;
pub const PROFILING_INFO_NOT_AVAILABLE: i32 = -7;
pub const INVALID_VALUE: i32 = -30;
pub const INVALID_OPERATION: i32 = -59;

pub const QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: Word = 1;
pub const QUEUE_PROFILING_ENABLE: Word = 2;
pub const QUEUE_ON_DEVICE: Word = 4;

pub const DEVICE_MAX_COMPUTE_UNITS: u32 = 0x1002;
pub const DEVICE_MAX_CLOCK_FREQUENCY: u32 = 0x100C;
pub const DEVICE_GLOBAL_MEM_SIZE: u32 = 0x101F;
pub const DEVICE_NAME: u32 = 0x102B;
pub const DEVICE_EXTENSIONS: u32 = 0x1030;
pub const DEVICE_TOPOLOGY_AMD: u32 = 0x4037;
pub const DEVICE_BOARD_NAME_AMD: u32 = 0x4038;
pub const DEVICE_PCI_BUS_INFO_KHR: u32 = 0x410F;
pub const QUEUE_DEVICE: u32 = 0x1091;
pub const QUEUE_PROPERTIES: u32 = 0x1093;
pub const QUEUE_PROPERTIES_ARRAY: u32 = 0x1098;
pub const IMAGE_ELEMENT_SIZE: u32 = 0x1111;
pub const KERNEL_FUNCTION_NAME: u32 = 0x1190;
pub const EVENT_COMMAND_QUEUE: u32 = 0x11D0;
pub const EVENT_COMMAND_EXECUTION_STATUS: u32 = 0x11D3;
pub const PROFILING_COMMAND_QUEUED: u32 = 0x1280;
pub const PROFILING_COMMAND_START: u32 = 0x1282;
pub const PROFILING_COMMAND_END: u32 = 0x1283;

/// The entries of `cl_icd_dispatch` in OpenCL 3.0.
pub const SLOTS: usize = 149;
pub type Table = [AtomicUsize; SLOTS];

pub const fn empty_table() -> Table {
    [const { AtomicUsize::new(0) }; SLOTS]
}

/// The definitions that come after our exports.
static NEXT: Table = empty_table();
/// What lies below us in the loader, once we are its layer.
pub static BELOW: Table = empty_table();

/// A function, and its place in `cl_icd_dispatch`.
#[derive(Clone, Copy)]
pub struct Function(pub usize, pub &'static CStr);

pub const GET_DEVICE_INFO: Function = Function(3, c"clGetDeviceInfo");
pub const GET_COMMAND_QUEUE_INFO: Function = Function(12, c"clGetCommandQueueInfo");
pub const GET_IMAGE_INFO: Function = Function(21, c"clGetImageInfo");
pub const GET_KERNEL_INFO: Function = Function(39, c"clGetKernelInfo");
pub const GET_EVENT_INFO: Function = Function(42, c"clGetEventInfo");
pub const RETAIN_EVENT: Function = Function(43, c"clRetainEvent");
pub const RELEASE_EVENT: Function = Function(44, c"clReleaseEvent");
pub const GET_EVENT_PROFILING_INFO: Function = Function(45, c"clGetEventProfilingInfo");

impl Function {
    pub fn below(self) -> Option<usize> {
        Some(BELOW[self.0].load(Relaxed)).filter(|&address| address != 0)
    }

    pub fn next(self) -> Option<usize> {
        let known = Some(NEXT[self.0].load(Relaxed)).filter(|&address| address != 0);
        known.or_else(|| {
            let address = crate::symbols::next(self.1)?.as_ptr() as usize;
            NEXT[self.0].store(address, Relaxed);
            Some(address)
        })
    }

    /// Where our own calls go, unrecorded.
    pub fn real(self) -> Option<usize> {
        self.below().or_else(|| self.next())
    }

    /// # Safety
    /// The arguments are those that OpenCL asks for, and their objects are alive.
    #[inline]
    pub unsafe fn call(self, arguments: &[Word]) -> i32 {
        // SAFETY: the address is this function's, and the caller vouches for the rest.
        self.real().map_or(INVALID_OPERATION, |address| unsafe { invoke(address, arguments) } as i32)
    }

    /// Asks a `clGet*Info` function for a value, which must be plain numbers.
    ///
    /// # Safety
    /// The object is alive, and of the kind that the function takes.
    #[inline]
    pub unsafe fn get<T: Default>(self, object: Word, name: u32) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the size is that of the place given.
        let status = unsafe { self.call(&[object, name as Word, size_of::<T>(), &raw mut value as Word, 0]) };
        (status == SUCCESS).then_some(value)
    }

    /// The same for a text.
    ///
    /// # Safety
    /// As for [`get`](Self::get).
    pub unsafe fn text(self, object: Word, name: u32) -> Option<String> {
        let mut size = 0usize;
        // SAFETY: it writes only the size.
        unsafe { self.call(&[object, name as Word, 0, 0, &raw mut size as Word]) };
        let mut bytes = vec![0u8; size.clamp(1, 1 << 20)];
        // SAFETY: the size is that of the place given.
        let status =
            unsafe { self.call(&[object, name as Word, bytes.len(), bytes.as_mut_ptr() as Word, 0]) };
        bytes.truncate(bytes.iter().position(|&byte| byte == 0).filter(|_| status == SUCCESS)?);
        String::from_utf8(bytes).ok()
    }
}

/// # Safety
/// `address` is a C function that takes these arguments.
#[inline]
pub unsafe fn invoke(address: usize, arguments: &[Word]) -> Word {
    macro_rules! by_count {
        (@type $word:ident) => { Word };
        ($([$($word:ident)*])*) => {
            match *arguments {
                // SAFETY: the caller vouches for the signature.
                $([$($word),*] => unsafe {
                    std::mem::transmute::<usize, unsafe extern "C" fn($(by_count!(@type $word)),*) -> Word>(address)($($word),*)
                },)*
                _ => INVALID_OPERATION as Word,
            }
        };
    }
    by_count! {
        [a] [a b] [a b c] [a b c d] [a b c d e] [a b c d e f] [a b c d e f g] [a b c d e f g h]
        [a b c d e f g h i] [a b c d e f g h i j] [a b c d e f g h i j k] [a b c d e f g h i j k l]
        [a b c d e f g h i j k l m] [a b c d e f g h i j k l m n]
    }
}

/// Answers as a `clGet*Info` function does.
///
/// # Safety
/// `value` is null or has room for `room` bytes; `size` is null or points to a `size_t`.
pub unsafe fn answer(bytes: &[u8], room: Word, value: Word, size: Word) -> i32 {
    if value != 0 && room < bytes.len() {
        return INVALID_VALUE;
    }
    // SAFETY: both were checked for null, and the room for its size.
    unsafe {
        if value != 0 {
            (value as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        if size != 0 {
            (size as *mut usize).write_unaligned(bytes.len());
        }
    }
    SUCCESS
}

/// Keeps the library that holds `address` loaded, since we may call it after the program closed it.
pub fn pin(address: usize) {
    // SAFETY: zeros are a valid `Dl_info`, its name is the loader's own, and nothing new is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const _, &mut found) != 0 && !found.dli_fname.is_null() {
            libc::dlopen(found.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}
