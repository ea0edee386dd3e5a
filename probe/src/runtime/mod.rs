//! What every source uses: the clock, this thread's ring and the process's definitions.
//!
//! Nothing is torn down at exit, because other threads and other libraries' destructors still record.

mod lifecycle;
mod process;
mod reentry;
mod thread;

use ring::Record;
pub use ring::clock::boot_ns;
use ring::core::{self, Diagnostic};

pub use lifecycle::forks;
pub(crate) use process::{Process, lock};
pub use thread::Thread;

/// Whether an agent is listening.
pub fn is_active() -> bool {
    Process::current().is_some()
}

/// Whether events are wanted now. Definitions always are.
#[inline]
pub fn is_recording() -> bool {
    Process::current().is_some_and(Process::is_recording)
}

/// Adds a record to this thread's ring, if events are wanted.
#[inline]
pub fn emit(record: &Record) {
    if let Some(thread) = Thread::current().filter(|thread| thread.process.is_recording()) {
        thread.push(record);
    }
}

/// The key of a string, which is defined on first use. Never 0 while an agent is listening.
pub fn intern(text: &[u8]) -> u32 {
    Thread::current().map_or(0, |thread| thread.intern(text))
}

/// Adds a definition. It waits for the agent only if megabytes of them are already waiting.
pub fn blob(kind: u16, key: u64, bytes: &[u8]) {
    if let Some(process) = Process::current() {
        process.define(kind, key, bytes);
    }
}

/// Tells the user of a loss or a doubt. Saying the same again replaces the count; 0 is no count.
pub fn diagnose(severity: &str, code: &str, count: u64, message: &str) {
    let diagnostic = Diagnostic {
        severity: Some(severity.into()),
        code: Some(code.into()),
        count: (count > 0).then_some(count),
        message: Some(message.into()),
    };
    blob(core::BLOB_DIAGNOSTIC, diagnostic.key(), &diagnostic.encode());
}
