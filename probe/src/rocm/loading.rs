//! Keeps rocprofiler-register from aborting the application on our account.
//!
//! ROCm's runtimes announce themselves to it. If it sees a `rocprofiler_configure`, as it does ours,
//! it loads `librocprofiler-sdk.so` or aborts. Runtime packages lack that unversioned name, and
//! Python wheels often the whole SDK. So the announcement passes through here first.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::NonNull;

use sdk::{Library, Sdk};

use super::{say_no_gpu, settings};
use crate::{runtime, symbols};

/// What the register answers when nobody is profiling.
const NO_TOOLS: c_int = 1;

type Announce =
    unsafe extern "C" fn(*const c_char, *const c_void, u32, *mut c_void, u64, *mut c_void) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_register_library_api_table(
    name: *const c_char,
    runtime_function: *const c_void,
    version: u32,
    tables: *mut c_void,
    table_count: u64,
    id: *mut c_void,
) -> c_int {
    let Some(real) = symbols::next_for(c"rocprofiler_register_library_api_table", runtime_function.addr())
    else {
        return NO_TOOLS;
    };
    if !has_other_tool() && settings().is_none() {
        return NO_TOOLS;
    }
    let register = Library::path_at(real.addr().get());
    if let Some(library) = Library::load_sdk(register.as_deref().and_then(Path::parent), None) {
        // The SDK looks for tools behind the first in their files, and the probe has none.
        if is_shadowed() && settings().is_some() {
            // SAFETY: the function has the signature of `rocprofiler_configure`. A second call is refused.
            let _ = unsafe { Sdk::new(library).api.force_configure(super::configure as _) };
        }
    } else {
        // SAFETY: the runtime names itself with a C string.
        if settings().is_some() && !name.is_null() && unsafe { CStr::from_ptr(name) } != c"roctx" {
            say_sdk_is_missing();
        }
        if !has_other_tool() {
            return NO_TOOLS;
        }
    }
    // SAFETY: the real function has this signature, and gets the caller's arguments.
    unsafe {
        std::mem::transmute::<NonNull<c_void>, Announce>(real)(
            name,
            runtime_function,
            version,
            tables,
            table_count,
            id,
        )
    }
}

/// Whether another tool comes before us in the global scope.
fn is_shadowed() -> bool {
    let first =
        symbols::global(c"rocprofiler_configure").and_then(|found| Library::path_at(found.addr().get()));
    first != Library::path_at(is_shadowed as *const () as usize)
}

/// Whether the register would load the SDK without us too.
fn has_other_tool() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    ["ROCP_TOOL_LIBRARIES", "ROCPROFILER_REGISTER_LIBRARY", "ROCPROFILER_REGISTER_FORCE_LOAD"].into_iter().any(is_set)
        || is_shadowed()
        // SAFETY: the name is a C string, and `dlerror` only clears our own failure.
        || unsafe { (libc::dlsym(libc::RTLD_NEXT, c"rocprofiler_configure".as_ptr()), libc::dlerror()) }.0.addr() != 0
}

fn say_sdk_is_missing() {
    if !Path::new("/dev/kfd").exists() {
        return say_no_gpu();
    }
    let message = "librocprofiler-sdk.so was not found, so there is no GPU trace; install rocprofiler-sdk, or \
                   add its folder to LD_LIBRARY_PATH";
    runtime::diagnose("warning", "rocm_sdk_missing", 0, message);
}
