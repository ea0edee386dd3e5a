//! Finds shared libraries and their symbols.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

/// Runtime packages hold only the versioned names.
const SDK_NAMES: [&str; 3] = ["librocprofiler-sdk.so", "librocprofiler-sdk.so.1", "librocprofiler-sdk.so.0"];

/// A loaded library. It is never closed.
#[derive(Clone, Copy)]
pub struct Library(NonNull<c_void>);

// SAFETY: the loader's handles are good on any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    fn open(path: &Path, flags: c_int) -> Option<Library> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the path ends in a NUL. Clearing the error keeps it from the application's `dlerror`.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags);
            libc::dlerror();
            NonNull::new(handle).map(Library)
        }
    }

    /// The library of this name or path, if the process has it already.
    pub fn loaded(name: impl AsRef<Path>) -> Option<Library> {
        Library::open(name.as_ref(), libc::RTLD_NOLOAD)
    }

    /// The file that is mapped at an address.
    pub fn path_at(address: usize) -> Option<PathBuf> {
        // SAFETY: `dladdr` takes any address, and on success names a file that is still mapped.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let is_found =
                libc::dladdr(address as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
            is_found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
        }
    }

    pub fn at(address: usize) -> Option<Library> {
        Library::loaded(Library::path_at(address)?)
    }

    /// Makes the SDK visible to the whole process: the copy that it has, else the one that the user
    /// named, else the first of `near`, the loader's path and `fallback`.
    pub fn load_sdk(near: Option<&Path>, fallback: Option<&Path>) -> Option<Library> {
        let bare = SDK_NAMES.map(PathBuf::from);
        let within = |folder: Option<&Path>| {
            Vec::from_iter(folder.into_iter().flat_map(|f| SDK_NAMES.map(|n| f.join(n))))
        };
        let named = std::env::var_os("ROCPROFILER_REGISTER_LIBRARY").filter(|name| !name.is_empty());
        let paths = named.map(PathBuf::from).into_iter().chain(within(near)).chain(bare.clone());
        let present =
            bare.into_iter().filter_map(|name| Library::open(&name, libc::RTLD_NOLOAD | libc::RTLD_GLOBAL));
        present
            .chain(paths.chain(within(fallback)).filter_map(|path| Library::open(&path, libc::RTLD_GLOBAL)))
            .find(|library| library.symbol(c"rocprofiler_set_api_table").is_some())
    }

    /// A symbol of the library or of those that it needs.
    pub fn symbol(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open, and the name ends in a NUL.
        unsafe {
            let address = libc::dlsym(self.0.as_ptr(), name.as_ptr());
            libc::dlerror();
            NonNull::new(address)
        }
    }

    /// A C++ name as rocprofv3 shows it, by the C++ library that this one uses.
    pub fn demangle(self, name: &str) -> Option<String> {
        type Demangle = unsafe extern "C" fn(*const c_char, usize, usize, *mut c_int) -> *mut c_char;
        let name = CString::new(name).ok().filter(|_| name.starts_with("_Z"))?;
        // SAFETY: the signature is the Itanium ABI's; the result is null or ours to free.
        unsafe {
            let demangle = std::mem::transmute::<NonNull<c_void>, Demangle>(self.symbol(c"__cxa_demangle")?);
            let result = NonNull::new(demangle(name.as_ptr(), 0, 0, &mut 0))?;
            let demangled = text(result.as_ptr());
            libc::free(result.as_ptr().cast());
            Some(demangled)
        }
    }
}

/// A copy of a C string. Null is empty.
///
/// # Safety
/// `pointer` is null or ends in a NUL.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}
