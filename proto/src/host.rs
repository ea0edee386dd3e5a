//! This machine's name, clock, addresses and limits.

use std::ffi::CString;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::{Agent, Exit};

/// `CLOCK_BOOTTIME`, in nanoseconds.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place to write to.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The wall clock, in nanoseconds since 1970.
pub fn utc_ns() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i64)
}

pub fn name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length given is within the buffer.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Names the clock that [`now_ns`] reads: one boot of one machine, in one time namespace.
pub fn clock_domain() -> String {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| name());
    // A namespace's inode number is reused once it ends. Its offset is what matters.
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let offset = offsets.lines().find_map(|line| line.strip_prefix("boottime")).unwrap_or("0 0");
    format!("{} {}", boot.trim(), offset.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub fn random_id() -> u64 {
    getrandom::u64().unwrap_or_else(|_| RandomState::new().hash_one((now_ns(), std::process::id())))
}

/// The addresses of the interfaces that are up, IPv4 first. Loopback is left out, and so is
/// link-local IPv6, which means nothing on another host.
pub fn addresses() -> Vec<IpAddr> {
    let mut found = Vec::new();
    let mut list = std::ptr::null_mut();
    // SAFETY: the list is only read, as each entry's family says, between its creation and release.
    unsafe {
        if libc::getifaddrs(&mut list) != 0 {
            return found;
        }
        let mut next = list;
        while let Some(entry) = next.as_ref() {
            next = entry.ifa_next;
            if entry.ifa_addr.is_null() || entry.ifa_flags & libc::IFF_UP as u32 == 0 {
                continue;
            }
            match i32::from((*entry.ifa_addr).sa_family) {
                libc::AF_INET => {
                    let address = entry.ifa_addr.cast::<libc::sockaddr_in>().read_unaligned();
                    found.push(IpAddr::from(Ipv4Addr::from(u32::from_be(address.sin_addr.s_addr))));
                }
                libc::AF_INET6 => {
                    let address = entry.ifa_addr.cast::<libc::sockaddr_in6>().read_unaligned();
                    let address = Ipv6Addr::from(address.sin6_addr.s6_addr);
                    found.extend((!address.is_unicast_link_local()).then_some(IpAddr::from(address)));
                }
                _ => {}
            }
        }
        libc::freeifaddrs(list);
    }
    found.retain(|address| !address.is_loopback());
    found.sort_by_key(IpAddr::is_ipv6);
    found
}

/// Starts a thread that takes no signal. Those sent to the process stay with whoever handles them, and
/// a write past the file size limit fails instead of killing it.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<std::thread::JoinHandle<T>> {
    // SAFETY: zeros are a valid signal set, and each pointer is to one of these two.
    let before = unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        before
    };
    let thread = std::thread::Builder::new().name(name.into()).spawn(work);
    // SAFETY: `before` was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    thread
}

/// Whether less than 256 MB, and less than a quarter, of the file system that holds `path` is free.
pub fn is_nearly_full(path: &Path) -> bool {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return false };
    // SAFETY: zeros are a valid `statvfs`, and the path ends in a NUL.
    let (status, disk) = unsafe {
        let mut disk: libc::statvfs = std::mem::zeroed();
        (libc::statvfs(path.as_ptr(), &mut disk), disk)
    };
    status == 0
        && disk.f_bavail < disk.f_blocks / 4
        && disk.f_bavail.saturating_mul(disk.f_frsize) < 256 << 20
}

/// Allows this process as many open files as it may have. The usual 1,024 are too few for a shard.
pub fn raise_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

impl Agent {
    /// A new agent, in this process, starting now.
    pub fn here() -> Self {
        Self {
            id: random_id(),
            host: name(),
            clock_domain: clock_domain(),
            start_ns: now_ns(),
            start_utc_ns: utc_ns(),
            pid: std::process::id(),
            ..Self::default()
        }
    }
}

impl Exit {
    pub fn now(code: Option<i32>, signal: Option<i32>) -> Self {
        Self { end_ns: now_ns(), code, signal, was_told_to_end: false }
    }
}
