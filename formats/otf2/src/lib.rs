//! Loads the OTF2 library, version 3, at run time, so that only those who use the format need it.

use std::cell::RefCell;
use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};

/// Names the library's file where the dynamic loader would not find it.
pub const LIBRARY_VARIABLE: &str = "ROCPROF_DIST_OTF2_LIBRARY";

/// The description of the attributes that our export gives an ENTER, by which our import knows them.
pub const OUR_ATTRIBUTE: &str = "from rocprof-dist";

/// Upstream's names, then Debian's.
const FILE_NAMES: [&str; 5] = [
    "libotf2.so.10",
    "libotf2.so.11",
    "libopen-trace-format2.so.10",
    "libotf2.so",
    "libopen-trace-format2.so",
];

/// Declares a struct of the library's functions, and its `bind`.
#[macro_export]
macro_rules! functions {
    ($vis:vis struct $api:ident { $(fn $name:ident($($arg:ident: $ty:ty),* $(,)?) $(-> $ret:ty)?;)* }) => {
        #[allow(non_snake_case)]
        $vis struct $api {
            $(pub $name: unsafe extern "C" fn($($arg: $ty),*) $(-> $ret)?,)*
        }

        impl $api {
            pub fn bind(library: &'static $crate::Library) -> ::anyhow::Result<Self> {
                // SAFETY: each type is a function pointer, and the caller of one answers for its signature.
                unsafe { Ok(Self { $($name: library.function(stringify!($name))?,)* }) }
            }
        }
    };
}

type ErrorCallback =
    extern "C" fn(*mut c_void, *const c_char, u64, *const c_char, c_int, *const c_char, *mut c_void) -> c_int;

unsafe extern "C" {
    // A `va_list` argument is one pointer on every 64-bit Linux.
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut c_void) -> c_int;
}

thread_local! {
    /// The library's first complaint since the last `check`: later ones only repeat it from higher up.
    static COMPLAINT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The loaded library. It prints nothing: its complaints come back from [`Library::check`].
pub struct Library(libloading::Library);

impl Library {
    pub fn load() -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Library, String>> = OnceLock::new();
        let loaded = LOADED.get_or_init(|| Self::open().map_err(|error| format!("{error:#}")));
        loaded.as_ref().map_err(|message| anyhow!("{message}"))
    }

    fn open() -> Result<Self> {
        let chosen = std::env::var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty());
        let names = chosen.map_or_else(|| FILE_NAMES.map(OsString::from).to_vec(), |name| vec![name]);
        let library = names
            .iter()
            // SAFETY: the OTF2 library has no initialisers with preconditions.
            .filter_map(|name| unsafe { libloading::Library::new(name) }.ok())
            .map(Self)
            .find(|found| {
                // SAFETY: the function is not called. It is new in version 3, whose signatures we use.
                unsafe { found.function::<extern "C" fn()>("OTF2_GlobalDefWriter_WriteInterComm") }.is_ok()
            })
            .with_context(|| {
                format!(
                    "the OTF2 library, version 3, was not found as {}; install it (Debian: \
                     libopen-trace-format2-10), load Score-P's module, or set {LIBRARY_VARIABLE} to its file",
                    names[0].display()
                )
            })?;
        // SAFETY: this is the signature in OTF2_ErrorCodes.h, and the callback needs no data.
        unsafe {
            let register: unsafe extern "C" fn(ErrorCallback, *mut c_void) -> *mut c_void =
                library.function("OTF2_Error_RegisterCallback")?;
            register(keep_complaint, std::ptr::null_mut());
        }
        Ok(library)
    }

    /// # Safety
    /// `F` must be a function pointer type, and the function's own if it is called.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and a loaded library is never unloaded.
        let symbol = unsafe { self.0.get::<F>(name) };
        Ok(*symbol.with_context(|| format!("the OTF2 library lacks {name}; use version 3.0 or later"))?)
    }

    /// Turns an `OTF2_ErrorCode` into an error in the library's own words.
    pub fn check(&self, code: c_int) -> Result<()> {
        let complaint = COMPLAINT.take();
        if code != 0 {
            bail!("{}", complaint.unwrap_or_else(|| format!("error {code} of the OTF2 library")));
        }
        Ok(())
    }

    /// As [`Library::check`], for the functions that return null when they fail.
    pub fn non_null<T>(&self, handle: *mut T) -> Result<*mut T> {
        self.check(c_int::from(handle.is_null())).map(|()| handle)
    }
}

extern "C" fn keep_complaint(
    _data: *mut c_void,
    _file: *const c_char,
    _line: u64,
    _function: *const c_char,
    code: c_int,
    format: *const c_char,
    arguments: *mut c_void,
) -> c_int {
    // Codes below zero are warnings.
    if code > 0 && !format.is_null() {
        let mut buffer = [0u8; 1024];
        // SAFETY: the library passes a format with its arguments, and the size is the buffer's.
        unsafe { vsnprintf(buffer.as_mut_ptr().cast(), buffer.len(), format, arguments) };
        let text = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy();
        COMPLAINT.with_borrow_mut(|first| {
            first.get_or_insert_with(|| text.trim().to_owned());
        });
    }
    code
}
