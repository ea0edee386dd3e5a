//! Signals are blocked in every thread, and the main thread takes them one at a time.

use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use libc::{SIG_DFL, SIG_IGN, SIGABRT, SIGCHLD, SIGPIPE, c_int, sighandler_t, sigset_t};

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main`, which hides what this process inherited.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(SIGPIPE), Ordering::Relaxed);
    }
    note
};

pub(super) fn is_ignored(signal: c_int) -> bool {
    // SAFETY: the call only fills in `action`, for which zero is valid.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action.sa_sigaction == SIG_IGN
    }
}

pub(super) fn restore_sigpipe() {
    let handler = if SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) { SIG_IGN } else { SIG_DFL };
    // SAFETY: neither value is a function.
    unsafe { libc::signal(SIGPIPE, handler) };
}

/// The signal settings that this process started with.
#[derive(Clone, Copy)]
pub(super) struct Inherited {
    mask: sigset_t,
    handlers: [(c_int, sighandler_t); 2],
}

impl Inherited {
    pub fn restore(&self) {
        restore_sigpipe();
        // SAFETY: these are the values that the same calls returned.
        unsafe {
            for (signal, handler) in self.handlers {
                libc::signal(signal, handler);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &self.mask, null_mut());
        }
    }
}

/// A thread that aborts, as on running out of memory, must not take the program with it.
extern "C" fn park_thread(_: c_int) {
    // SAFETY: these calls are safe in a handler. On return, `abort` ends the process.
    unsafe {
        while libc::gettid() != libc::getpid() {
            libc::pause();
        }
    }
}

pub struct Signals(Inherited);

impl Signals {
    /// Blocks every signal in this thread, and so in those that it goes on to start.
    pub fn block() -> Self {
        // SAFETY: the sets are valid, and the handler makes only calls that a handler may.
        unsafe {
            let mut mask = zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, &all(), &mut mask);
            // With SIGCHLD ignored, the kernel would discard the program's status.
            let handlers =
                [(SIGCHLD, SIG_DFL), (SIGABRT, park_thread as extern "C" fn(c_int) as sighandler_t)];
            let handlers = handlers.map(|(signal, handler)| (signal, libc::signal(signal, handler)));
            Self(Inherited { mask, handlers })
        }
    }

    /// Undoes `block` for this thread, before an `exec`.
    pub fn release(self) {
        self.0.restore();
    }

    pub(super) fn inherited(&self) -> Inherited {
        self.0
    }

    /// The next signal from outside, if one comes in time.
    pub fn next(&self, limit: Option<Duration>) -> Option<c_int> {
        let info = take(&all(), limit)?;
        // SAFETY: a signal with this code has a sender.
        let is_own = info.si_code == libc::SI_USER && unsafe { info.si_pid() == libc::getpid() };
        // SIGPIPE and SIGXFSZ, when our own writes fail.
        (!is_own).then_some(info.si_signo)
    }
}

fn all() -> sigset_t {
    // SAFETY: the call initialises the set.
    unsafe {
        let mut set = zeroed();
        libc::sigfillset(&mut set);
        set
    }
}

pub(super) fn only(signal: c_int) -> sigset_t {
    // SAFETY: a zeroed set is empty, and a bad number is only an error.
    unsafe {
        let mut set = zeroed();
        libc::sigaddset(&mut set, signal);
        set
    }
}

pub(super) fn take(set: &sigset_t, limit: Option<Duration>) -> Option<libc::siginfo_t> {
    let limit =
        limit.map(|time| libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos() as _ });
    // SAFETY: the pointers are valid or null, and zero is a valid `siginfo_t`.
    unsafe {
        let mut info = zeroed();
        (libc::sigtimedwait(set, &mut info, limit.as_ref().map_or(null(), |limit| limit)) > 0).then_some(info)
    }
}

/// Leaves no core file, which would replace the program's.
pub(super) fn die_by(signal: c_int) {
    // SAFETY: these calls change only this process, which they end.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only(signal), null_mut());
        libc::raise(signal);
    }
}
