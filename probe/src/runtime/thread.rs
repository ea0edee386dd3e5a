//! One thread's ring, from its first event to its end.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::c_void;
use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::time::Duration;

use ring::Record;
use ring::memory::{Stream, Writer};
use rustc_hash::FxBuildHasher;

use super::Process;
use crate::{mpi, roctx};

const CACHED_STRINGS: usize = 64;
const LONGEST_CACHED_STRING: usize = 256;
/// How long a new thread waits for an ended one's ring. Without a ring it has no totals either.
const RING_PATIENCE: Duration = Duration::from_millis(100);

thread_local! {
    // A bare pointer, so that it is still there when other thread-local destructors call us.
    static CURRENT: Cell<*const Thread> = const { Cell::new(std::ptr::null()) };
}

static END_KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

pub struct Thread {
    pub process: &'static Process,
    pub tid: u32,
    pub(crate) mpi: mpi::Local,
    pub roctx: roctx::Local,
    writer: OnceCell<Writer<'static>>,
    has_waited: Cell<bool>,
    /// Spares the usual string the process's lock.
    strings: RefCell<[(Vec<u8>, u32); CACHED_STRINGS]>,
}

impl Thread {
    /// `None` if no agent is listening. It is not `Sync`, so it cannot outlive its thread.
    #[inline(always)]
    pub fn current() -> Option<&'static Thread> {
        // SAFETY: it is freed only as its thread ends, when no call of ours is on the stack.
        unsafe { CURRENT.get().as_ref() }.or_else(Thread::create)
    }

    pub(super) fn forget() {
        CURRENT.set(std::ptr::null());
    }

    #[cold]
    fn create() -> Option<&'static Thread> {
        let thread: &Thread = Box::leak(Box::new(Thread {
            process: Process::current()?,
            // SAFETY: it takes no argument and cannot fail.
            tid: unsafe { libc::syscall(libc::SYS_gettid) } as u32,
            mpi: Default::default(),
            roctx: Default::default(),
            writer: OnceCell::new(),
            has_waited: Cell::new(false),
            strings: RefCell::new(std::array::from_fn(|_| (Vec::new(), 0))),
        }));
        CURRENT.set(thread);
        let key = END_KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is valid for writing.
            (unsafe { libc::pthread_key_create(&mut key, Some(at_end)) } == 0).then_some(key)
        });
        if let Some(key) = key {
            // SAFETY: the key exists, and its value is never read.
            unsafe { libc::pthread_setspecific(*key, std::ptr::dangling()) };
        }
        Some(thread)
    }

    /// What lies beside the ring: totals, and the call in progress.
    #[inline(always)]
    pub fn stream(&self) -> Option<&'static Stream> {
        self.writer().map(Writer::stream)
    }

    /// Adds a record, whether or not events are wanted.
    #[inline(always)]
    pub fn push(&self, record: &Record) {
        match self.writer() {
            Some(writer) => writer.push(record),
            None => self.process.memory.count_unrecorded(),
        }
        self.process.catch_up();
    }

    pub fn intern(&self, text: &[u8]) -> u32 {
        let cache = self.strings.try_borrow_mut().ok().filter(|_| text.len() <= LONGEST_CACHED_STRING);
        let Some(mut cache) = cache else { return self.process.intern(text) };
        let (cached, key) = &mut cache[FxBuildHasher.hash_one(text) as usize % CACHED_STRINGS];
        if *key == 0 || cached != text {
            text.clone_into(cached);
            *key = self.process.intern(text);
        }
        *key
    }

    #[inline(always)]
    fn writer(&self) -> Option<&Writer<'static>> {
        self.writer.get().or_else(|| self.open())
    }

    #[cold]
    fn open(&self) -> Option<&Writer<'static>> {
        let patience = if self.process.memory.is_lossless() { Duration::MAX } else { RING_PATIENCE };
        let patience = if self.has_waited.replace(true) { Duration::ZERO } else { patience };
        let writer = self.process.open_ring(self.tid, patience)?;
        Some(self.writer.get_or_init(|| writer))
    }
}

extern "C" fn at_end(_: *mut c_void) {
    let thread = CURRENT.replace(std::ptr::null());
    if !thread.is_null() {
        // SAFETY: it came from `Box::leak`, and nothing else can reach it now.
        let mut thread = unsafe { Box::from_raw(thread.cast_mut()) };
        if let Some(writer) = thread.writer.take() {
            writer.close();
        }
    }
}
