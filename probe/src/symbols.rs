//! What is loaded in the process: the real definitions behind our exports, and the files of code.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use ring::core::Module;

const NT_GNU_BUILD_ID: u32 = 3;

/// The definition of `name` that the application would have reached without us.
///
/// A library that came in with an `RTLD_LOCAL` plug-in, as under Python, is not in the global scope.
pub fn next(name: &CStr) -> Option<NonNull<c_void>> {
    next_for(name, 0)
}

/// The same, preferring what the code at `caller` was linked with: a process may hold two libraries.
pub fn next_for(name: &CStr, caller: usize) -> Option<NonNull<c_void>> {
    find(libc::RTLD_NEXT, name).or_else(|| beside(caller, name)).or_else(|| {
        let mut paths = Vec::new();
        each_object(|object| paths.push(path_of(object).to_owned()));
        paths.iter().find_map(|path| in_library(path, name))
    })
}

/// The definition of `name` in the library that holds `address`, or in its dependencies.
pub fn beside(address: usize, name: &CStr) -> Option<NonNull<c_void>> {
    in_library(&object_at(address)?.0, name)
}

/// The first definition in the global scope, which for data may be the executable's own copy.
pub fn global(name: &CStr) -> Option<NonNull<c_void>> {
    find(libc::RTLD_DEFAULT, name)
}

/// Remembers [`next`]. While there is none, it looks again whenever a library has been loaded.
pub struct Next {
    found: AtomicPtr<c_void>,
    /// The count of [`loads`] at the last search, which was in vain.
    searched_at: AtomicU64,
    misses: AtomicU32,
}

impl Next {
    pub const fn new() -> Next {
        let found = AtomicPtr::new(std::ptr::null_mut());
        Next { found, searched_at: AtomicU64::new(0), misses: AtomicU32::new(0) }
    }

    #[inline(always)]
    pub fn found(&self) -> Option<NonNull<c_void>> {
        NonNull::new(self.found.load(Relaxed))
    }

    #[inline(always)]
    pub fn get(&self, name: &CStr, caller: usize) -> Option<NonNull<c_void>> {
        self.found().or_else(|| self.look(name, caller))
    }

    /// For a function that is often absent and that the program can do without: it asks the loader
    /// ever more rarely, so it may find a new library late.
    #[inline(always)]
    pub fn get_eventually(&self, name: &CStr) -> Option<NonNull<c_void>> {
        self.found().or_else(|| {
            let misses = self.misses.load(Relaxed);
            self.misses.store(misses.wrapping_add(1), Relaxed);
            let is_due = misses < 16 || misses.is_power_of_two() || misses.is_multiple_of(1 << 16);
            is_due.then(|| self.look(name, 0))?
        })
    }

    #[cold]
    fn look(&self, name: &CStr, caller: usize) -> Option<NonNull<c_void>> {
        let loads = loads();
        if self.searched_at.load(Relaxed) == loads {
            return None;
        }
        let found = next_for(name, caller);
        match found {
            Some(address) => self.found.store(address.as_ptr(), Relaxed),
            None => self.searched_at.store(loads, Relaxed),
        }
        found
    }
}

/// How many objects the loader has ever loaded.
fn loads() -> u64 {
    let mut loads = 0;
    each_object(|object| loads = object.dlpi_adds);
    loads
}

impl Default for Next {
    fn default() -> Next {
        Next::new()
    }
}

/// The executable or library that holds `address`.
pub fn module_at(address: u64) -> Option<Module> {
    let mut found = None;
    each_object(|object| {
        // SAFETY: the loader describes the object's program headers.
        let headers = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let bias = object.dlpi_addr;
        let segments = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let start = segments(libc::PT_LOAD).map(|load| bias.wrapping_add(load.p_vaddr)).min();
        let end = segments(libc::PT_LOAD).map(|load| bias.wrapping_add(load.p_vaddr + load.p_memsz)).max();
        if !(start.unwrap_or(0)..end.unwrap_or(0)).contains(&address) {
            return;
        }
        let build_id = segments(libc::PT_NOTE).find_map(|notes| {
            let at = bias.wrapping_add(notes.p_vaddr);
            let is_loaded = start <= Some(at) && Some(at + notes.p_memsz) <= end;
            // SAFETY: the notes lie in a loaded segment.
            let bytes = is_loaded.then(|| unsafe { std::slice::from_raw_parts(at as _, notes.p_memsz as _) });
            build_id(bytes?, notes.p_align.clamp(4, 8) as usize)
        });
        found = Some(Module { path: None, build_id, start, end, bias: Some(bias) });
    });
    found.map(|module| Module { path: mapped_path(address), ..module })
}

/// The kernel's name for the file is absolute, whatever the loader was given.
fn mapped_path(address: u64) -> Option<String> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let (from, to) = line.split_once(' ')?.0.split_once('-')?;
        let range = u64::from_str_radix(from, 16).ok()?..u64::from_str_radix(to, 16).ok()?;
        let path = range.contains(&address).then_some(&line[line.find('/')?..])?;
        Some(path.trim_end_matches(" (deleted)").to_owned())
    })
}

fn build_id(mut notes: &[u8], align: usize) -> Option<String> {
    loop {
        let [name_size, size, kind] = notes.as_chunks().0.first_chunk()?.map(u32::from_ne_bytes);
        let start = (12 + name_size as usize).next_multiple_of(align);
        let end = start + size as usize;
        if kind == NT_GNU_BUILD_ID && notes.get(12..16)? == b"GNU\0" {
            return Some(notes.get(start..end)?.iter().map(|byte| format!("{byte:02x}")).collect());
        }
        notes = notes.get(end.next_multiple_of(align)..)?;
    }
}

fn in_library(path: &CStr, name: &CStr) -> Option<NonNull<c_void>> {
    // The executable's own definitions come before ours, so one of them may be our caller.
    if path.is_empty() {
        return None;
    }
    // SAFETY: `RTLD_NOLOAD` loads nothing and runs no code.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let base = |address| object_at(address).map(|(_, base)| base);
    let is_new = |found: &NonNull<c_void>| {
        let first = global(name).filter(|first| first == found);
        base(found.addr().get()) != base(in_library as *const () as usize)
            && (first.is_none() || !is_exported(name))
    };
    let found = NonNull::new(handle).and_then(|handle| find(handle.as_ptr(), name)).filter(is_new);
    // A library that we will call stays open, so that it cannot be unloaded under us.
    // SAFETY: the handle is ours; `dlerror` only clears a failure that is not the application's.
    unsafe {
        if found.is_none() && !handle.is_null() {
            libc::dlclose(handle);
        }
        libc::dlerror();
    }
    found
}

/// Whether the probe defines `name` too, so that a global definition of it lies before ours.
fn is_exported(name: &CStr) -> bool {
    let Some((path, base)) = object_at(is_exported as *const () as usize) else { return false };
    // SAFETY: `RTLD_NOLOAD` loads nothing, and a preloaded library is never unloaded.
    let handle = NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) });
    let ours = handle.and_then(|handle| object_at(find(handle.as_ptr(), name)?.addr().get()));
    ours.is_some_and(|(_, found)| found == base)
}

fn find(handle: *mut c_void, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the handle is valid and the name a C string. The application must not see our failure.
    unsafe {
        let found = NonNull::new(libc::dlsym(handle, name.as_ptr()));
        libc::dlerror();
        found
    }
}

/// The loader's name for the library at `address`, and its base.
fn object_at(address: usize) -> Option<(CString, usize)> {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` does not read at the address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as _, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| (CStr::from_ptr(info.dli_fname).to_owned(), info.dli_fbase as usize))
    }
}

fn path_of(object: &libc::dl_phdr_info) -> &CStr {
    // SAFETY: the loader's name is null or a C string that lives as long as the object.
    if object.dlpi_name.is_null() { c"" } else { unsafe { CStr::from_ptr(object.dlpi_name) } }
}

/// The loader's lock is held meanwhile, so `visit` must not call the loader.
fn each_object<F: FnMut(&libc::dl_phdr_info)>(mut visit: F) {
    extern "C" fn call<F: FnMut(&libc::dl_phdr_info)>(
        object: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the closure below, and the loader gives a valid object.
        unsafe { (*visit.cast::<F>())(&*object) };
        0
    }
    // SAFETY: the closure outlives the iteration.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}
