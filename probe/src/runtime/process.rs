//! This process as the agent knows it, and its definitions.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::Duration;

use ring::clock::{boot_ns, cycles};
use ring::core::{self, Pause};
use ring::memory::{Memory, Writer};
use rustc_hash::FxHashMap;

use super::lifecycle::{keeping_errno, memory};
use super::reentry::Lock;
use crate::{mpi, roctx};

/// Past this many waiting lines (4 MB), defining more waits for the agent.
const MOST_WAITING_LINES: usize = 1 << 16;
/// An agent that has let this many (64 MB) pile up is dead, and the application's memory comes first.
const MOST_STUCK_LINES: usize = 1 << 20;
/// Past this many bytes, strings are forgotten, and defined again if they return.
const MOST_REMEMBERED_BYTES: usize = 4 << 20;
const MOST_IDLE_PAUSES: u64 = 1000;
const LONGEST_STRING: usize = 1 << 20;
/// The key of a string that could not be defined.
const UNDEFINED: u32 = u32::MAX;
const LONGEST_COMMAND: usize = 16 << 10;
const EXIT_PATIENCE: Duration = Duration::from_millis(500);
const DELIVERY_PATIENCE: Duration = Duration::from_millis(200);
const ROOM_PATIENCE: Duration = Duration::from_secs(2);

/// Innermost launcher first.
const RANK_VARIABLES: [&str; 8] = [
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMI_ID",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "PMIX_RANK",
    "SLURM_PROCID",
    "RANK",
];

static CURRENT: AtomicPtr<OnceLock<Process>> = AtomicPtr::new(std::ptr::null_mut());

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Process {
    pub(crate) mpi: mpi::Shared,
    pub roctx: roctx::Shared,
    pub(super) memory: &'static Memory,
    number: u32,
    uses_cycles: bool,
    touched: Once,
    /// Set by the application, through ROCTx.
    paused: AtomicBool,
    /// The application's current pause, if the agent was told of it.
    pause: Mutex<Option<u64>>,
    pauses: AtomicU64,
    /// Whether any definition is waiting for room.
    is_behind: AtomicBool,
    info: Mutex<core::Process>,
    strings: Mutex<Strings>,
    definitions: Mutex<Definitions>,
}

#[derive(Default)]
struct Strings {
    keys: FxHashMap<Box<[u8]>, u32>,
    bytes: usize,
    count: u32,
}

#[derive(Default)]
struct Definitions {
    writer: Option<Writer<'static>>,
    waiting: VecDeque<[u8; 64]>,
    is_exiting: bool,
    /// Set when waiting did not help, so that a stuck agent costs one wait and not one a definition.
    is_stuck: bool,
}

impl Process {
    /// `None` if no agent is listening.
    #[inline]
    pub fn current() -> Option<&'static Process> {
        Process::existing().or_else(Process::create)
    }

    #[inline]
    pub(super) fn existing() -> Option<&'static Process> {
        // SAFETY: what it points to is never freed.
        unsafe { CURRENT.load(Acquire).as_ref() }?.get()
    }

    pub(super) fn forget() {
        CURRENT.store(std::ptr::null_mut(), Relaxed);
    }

    #[cold]
    fn create() -> Option<&'static Process> {
        keeping_errno(|| {
            let memory = memory()?;
            let fresh = Box::into_raw(Box::default());
            let cell = CURRENT.compare_exchange(std::ptr::null_mut(), fresh, AcqRel, Acquire).err();
            // SAFETY: neither is ever freed.
            Some(unsafe { &*cell.unwrap_or(fresh) }.get_or_init(|| Process::new(memory)))
        })
    }

    fn new(memory: &'static Memory) -> Process {
        let process = Process {
            mpi: Default::default(),
            roctx: Default::default(),
            memory,
            number: memory.new_process(),
            uses_cycles: memory.uses_cycles(),
            touched: Once::new(),
            paused: AtomicBool::new(false),
            pause: Mutex::default(),
            pauses: AtomicU64::new(0),
            is_behind: AtomicBool::new(false),
            info: Mutex::default(),
            strings: Mutex::default(),
            definitions: Mutex::default(),
        };
        process.describe(|info| {
            info.pid = Some(std::process::id());
            info.start_ns = Some(boot_ns());
            info.command = command();
            info.environment_rank = environment_rank();
        });
        process
    }

    /// The cheapest stamp that the agent can turn into `CLOCK_BOOTTIME`.
    #[inline(always)]
    pub fn now(&self) -> u64 {
        if self.uses_cycles { cycles() } else { boot_ns() }
    }

    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.memory.is_recording() && !self.paused.load(Relaxed)
    }

    /// Waits, briefly, until what has been written is in the journal.
    #[cold]
    pub fn await_delivery(&self) {
        Writer::await_delivery(self.memory, DELIVERY_PATIENCE);
    }

    /// The application's own switch for events.
    pub fn set_paused(&self, paused: bool) {
        let mut told = lock(&self.pause);
        if self.paused.swap(paused, Relaxed) == paused {
            return;
        }
        let now_ns = boot_ns();
        // While the agent wants no events, a loop of short pauses must not become endless definitions.
        let is_worth_telling =
            self.memory.is_recording() || self.pauses.fetch_add(1, Relaxed) < MOST_IDLE_PAUSES;
        let start_ns = if paused { is_worth_telling.then(|| *told.insert(now_ns)) } else { told.take() };
        if let Some(key) = start_ns {
            self.define(
                core::BLOB_PAUSE,
                key,
                &Pause { start_ns, end_ns: (!paused).then_some(now_ns) }.encode(),
            );
        }
    }

    /// Changes what the agent knows of the process.
    pub fn describe(&self, change: impl FnOnce(&mut core::Process)) {
        let mut info = lock(&self.info);
        change(&mut info);
        self.define(core::BLOB_PROCESS, 0, &info.encode());
    }

    pub(super) fn intern(&self, text: &[u8]) -> u32 {
        let text = &text[..text.len().min(LONGEST_STRING)];
        Lock::Strings.unless_held(|| self.key_of(text, &mut lock(&self.strings))).unwrap_or(UNDEFINED)
    }

    fn key_of(&self, text: &[u8], strings: &mut Strings) -> u32 {
        if let Some(&key) = strings.keys.get(text) {
            return key;
        }
        if strings.bytes > MOST_REMEMBERED_BYTES {
            strings.keys.clear();
            strings.bytes = 0;
        }
        let key = core::FUNCTIONS.saturating_add(strings.count);
        strings.count = strings.count.saturating_add(1);
        strings.bytes += text.len() + 64;
        strings.keys.insert(text.into(), key);
        self.define(core::BLOB_STRING, key.into(), text);
        key
    }

    /// Definitions are never dropped: one that does not fit waits here until a later call.
    pub fn define(&self, kind: u16, key: u64, bytes: &[u8]) {
        self.with_definitions(|definitions| {
            if definitions.is_stuck && definitions.waiting.len() > MOST_STUCK_LINES {
                return;
            }
            definitions.waiting.extend(Writer::definition_lines(kind, key, bytes));
            let patience = match &*definitions {
                Definitions { is_exiting: true, .. } => EXIT_PATIENCE,
                Definitions { waiting, .. } if waiting.len() > MOST_WAITING_LINES => ROOM_PATIENCE,
                _ => Duration::ZERO,
            };
            self.flush(definitions, patience);
        });
    }

    fn with_definitions<T>(&self, work: impl FnOnce(&mut Definitions) -> T) -> Option<T> {
        Lock::Definitions.unless_held(|| work(&mut lock(&self.definitions)))
    }

    /// Passes on the definitions that had to wait, if there are any.
    #[inline(always)]
    pub(super) fn catch_up(&self) {
        if self.is_behind.load(Relaxed) {
            self.try_flush();
        }
    }

    #[cold]
    fn try_flush(&self) {
        Lock::Definitions.unless_held(|| {
            if let Ok(mut definitions) = self.definitions.try_lock() {
                self.flush(&mut definitions, Duration::ZERO);
            }
        });
    }

    /// A ring for a new thread. Ended threads' rings come back as soon as the agent has read them.
    pub(super) fn open_ring(&self, tid: u32, patience: Duration) -> Option<Writer<'static>> {
        keeping_errno(|| {
            self.touched.call_once(|| self.memory.touch());
            Writer::wait_for(self.memory, patience, || {
                self.catch_up();
                let is_known = self.with_definitions(|definitions| definitions.writer.is_some())?;
                is_known.then(|| Writer::open(self.memory, self.number, tid))?
            })
        })
    }

    pub(super) fn exit(&self) {
        self.with_definitions(|definitions| {
            definitions.is_exiting = true;
            // A helper that recorded nothing has nothing worth waiting for.
            self.flush(definitions, if self.touched.is_completed() { EXIT_PATIENCE } else { Duration::ZERO });
            if let Some(writer) = &definitions.writer {
                writer.stream().exit_ns.store(boot_ns(), Relaxed);
            }
        });
    }

    #[cold]
    fn flush(&self, definitions: &mut Definitions, patience: Duration) {
        let Definitions { writer, waiting, is_stuck, .. } = definitions;
        let patience = if *is_stuck { Duration::ZERO } else { patience };
        let step = || {
            if writer.is_none() {
                *writer = Writer::open(self.memory, self.number, 0);
            }
            let writer = writer.as_ref()?;
            while waiting.pop_front_if(|line| writer.push_line(line)).is_some() {}
            waiting.is_empty().then_some(())
        };
        let is_behind = keeping_errno(|| Writer::wait_for(self.memory, patience, step)).is_none();
        *is_stuck = is_behind && (*is_stuck || !patience.is_zero());
        self.is_behind.store(is_behind, Relaxed);
    }
}

fn command() -> Option<String> {
    let mut bytes = std::fs::read("/proc/self/cmdline").ok()?;
    bytes.truncate(LONGEST_COMMAND);
    Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').replace('\0', " "))
}

fn environment_rank() -> Option<u32> {
    // torchrun's workers inherit the variables of whatever started torchrun.
    let torchrun = std::env::var_os("TORCHELASTIC_RUN_ID").map(|_| "RANK");
    torchrun.into_iter().chain(RANK_VARIABLES).find_map(|name| std::env::var(name).ok()?.trim().parse().ok())
}
