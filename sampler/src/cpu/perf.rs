//! The kernel's perf events: opening one, and reading its buffer.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};

use super::PAGE_BYTES;
use crate::procfs;

/// `PERF_REG_X86_BP`, `_SP` and `_IP`, which samples hold in this order.
const REGISTERS: u64 = 0b111 << 6;

pub fn attributes(kind: u32, config: u32) -> perf_event_attr {
    let size = size_of::<perf_event_attr>() as u32;
    let mut attributes = perf_event_attr { type_: kind, size, config: config.into(), ..Default::default() };
    attributes.set_exclude_hv(1);
    attributes
}

/// Opens an event on a thread. Time in the kernel is included where that is allowed.
pub fn open(mut attributes: perf_event_attr, tid: u32) -> io::Result<File> {
    let attempt = |attributes: &mut perf_event_attr| {
        let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: `attributes` is initialised and states its own size.
        let fd = unsafe { perf_event_open_sys::perf_event_open(attributes, tid as i32, -1, -1, flags) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(unsafe { File::from_raw_fd(fd) })
    };
    attempt(&mut attributes).or_else(|_| {
        attributes.set_exclude_kernel(1);
        attempt(&mut attributes)
    })
}

/// Names the setting behind a failure of [`open`] or [`Stream::open`], and the remedy.
pub fn explain(error: &io::Error) -> String {
    let status = procfs::text("/proc/self/status").unwrap_or_default();
    let filtered = procfs::field::<u32>(&status, "Seccomp").is_some_and(|mode| mode != 0);
    explain_with(error, procfs::number("/proc/sys/kernel/perf_event_paranoid"), filtered)
}

fn explain_with(error: &io::Error, paranoid: Option<i32>, filtered: bool) -> String {
    match (error.raw_os_error(), paranoid) {
        (Some(libc::EACCES | libc::EPERM), Some(level @ 3..)) => format!(
            "kernel.perf_event_paranoid is {level}; an administrator can allow samples of one's own \
             processes with `sysctl kernel.perf_event_paranoid=2`"
        ),
        (Some(libc::EACCES | libc::EPERM | libc::ENOSYS), _) if filtered => {
            "a seccomp filter forbids perf_event_open; give the container `--cap-add PERFMON`".into()
        }
        (Some(libc::EACCES | libc::EPERM), _) => {
            "the process is set-uid or not dumpable, or a security module forbids perf_event_open".into()
        }
        (Some(libc::ENOSYS), _) => "the kernel was built without CONFIG_PERF_EVENTS".into(),
        (Some(libc::ENOMEM), _) => {
            "no locked memory is left; raise `ulimit -l` or kernel.perf_event_mlock_kb".into()
        }
        (Some(libc::EMFILE), _) => "too many files are open; raise `ulimit -n`".into(),
        (Some(libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV), _) => {
            "this CPU or virtual machine does not offer the event".into()
        }
        _ => format!("perf_event_open failed: {error}"),
    }
}

/// How much of the stack each sample copies, and how many pages buffer the samples.
#[derive(Clone, Copy)]
pub struct Size {
    pub stack_bytes: u32,
    pub pages: usize,
}

pub enum Event<'a> {
    Sample(Sample<'a>),
    Lost(u64),
    /// The thread mapped code, which may replace other code.
    Mapped,
}

pub struct Sample<'a> {
    /// `CLOCK_BOOTTIME` outside any time namespace.
    pub time_ns: u64,
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
    /// The bytes from `sp` up.
    pub stack: &'a [u8],
}

/// The samples of one thread. The mapping alone keeps the event alive, so it costs no descriptor.
pub struct Stream {
    map: MmapRaw,
}

impl Stream {
    pub fn open(tid: u32, period_ns: u64, size: Size) -> io::Result<Self> {
        let mut attributes = attributes(sys::PERF_TYPE_SOFTWARE, sys::PERF_COUNT_SW_TASK_CLOCK);
        attributes.__bindgen_anon_1.sample_period = period_ns;
        attributes.sample_type =
            (sys::PERF_SAMPLE_TIME | sys::PERF_SAMPLE_REGS_USER | sys::PERF_SAMPLE_STACK_USER).into();
        attributes.sample_regs_user = REGISTERS;
        attributes.sample_stack_user = size.stack_bytes;
        attributes.clockid = libc::CLOCK_BOOTTIME;
        attributes.set_use_clockid(1);
        attributes.set_mmap(1);
        let event = open(attributes, tid)?;
        let map = MmapOptions::new().len((size.pages + 1) * PAGE_BYTES).map_raw(&event);
        // The kernel's EPERM for the limit on locked memory would read as a refusal of perf events.
        Ok(Self { map: map.map_err(|_| io::Error::from_raw_os_error(libc::ENOMEM))? })
    }

    /// Hands over every event so far. `scratch` holds those that wrap around the buffer's end.
    pub fn drain(&mut self, scratch: &mut Vec<u8>, mut each: impl FnMut(Event)) {
        let page = self.map.as_mut_ptr().cast::<perf_event_mmap_page>();
        let capacity = self.map.len() - PAGE_BYTES;
        // SAFETY: the first page is a `perf_event_mmap_page`, whose positions the kernel accesses atomically.
        let (head, tail) = unsafe {
            (AtomicU64::from_ptr(&raw mut (*page).data_head), AtomicU64::from_ptr(&raw mut (*page).data_tail))
        };
        // SAFETY: callers stay inside the data pages and between tail and head, which the kernel leaves alone.
        let bytes = |at: usize, length: usize| unsafe {
            std::slice::from_raw_parts(self.map.as_ptr().add(PAGE_BYTES + at), length)
        };
        let (mut position, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        while position < end {
            let at = position as usize % capacity;
            let header = bytes(at, 8);
            let length = usize::from(u16::from_le_bytes([header[6], header[7]]));
            if length < 8 || length > capacity {
                break;
            }
            let record = if at + length <= capacity {
                bytes(at, length)
            } else {
                scratch.clear();
                scratch.extend_from_slice(bytes(at, capacity - at));
                scratch.extend_from_slice(bytes(0, at + length - capacity));
                scratch.as_slice()
            };
            if let Some(event) = parse(record) {
                each(event);
            }
            position += length as u64;
        }
        tail.store(end, Ordering::Release);
    }
}

/// The little-endian word at a byte offset.
pub fn word(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn parse(record: &[u8]) -> Option<Event<'_>> {
    match word(record, 0)? as u32 {
        sys::PERF_RECORD_MMAP => Some(Event::Mapped),
        sys::PERF_RECORD_LOST => Some(Event::Lost(word(record, 16)?)),
        sys::PERF_RECORD_SAMPLE if word(record, 16)? == u64::from(sys::PERF_SAMPLE_REGS_ABI_64) => {
            let room = word(record, 48)? as usize;
            let copied = if room == 0 { 0 } else { word(record, 56 + room)? as usize };
            Some(Event::Sample(Sample {
                time_ns: word(record, 8)?,
                bp: word(record, 24)?,
                sp: word(record, 32)?,
                ip: word(record, 40)?,
                stack: record.get(56..56 + copied.min(room))?,
            }))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_setting_at_fault() {
        let refused = io::Error::from_raw_os_error(libc::EACCES);
        assert!(explain_with(&refused, Some(4), true).starts_with("kernel.perf_event_paranoid is 4"));
        assert!(explain_with(&refused, Some(2), true).contains("seccomp"));
        assert!(explain_with(&refused, Some(2), false).contains("set-uid"));
    }
}
