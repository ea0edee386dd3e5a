//! Making, finding and addressing the memory.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{CHUNK_BYTES, Chunk, Header, MAGIC, Stream};

const FEWEST_CHUNKS: usize = 12;
/// Above the descriptors that scripts name, and below every usual limit.
const LOWEST_FD: i32 = 200;

/// One process's view of the shared memory. All of it is atomics, for which any bits are valid.
pub struct Memory {
    base: *mut u8,
    bytes: usize,
    chunks: u32,
    /// Where chunk 1 begins.
    pool_offset: usize,
    /// The agent's descriptor under `/proc`, if this process could see it at first.
    agent_path: Option<String>,
}

// SAFETY: the mapping is reached only through atomics.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    /// Allocates every page now: a page that cannot be had later would kill the application.
    /// Returns a descriptor that children inherit, and the value of [`VARIABLE`](super::VARIABLE).
    pub(crate) fn create(bytes: u64) -> io::Result<(Memory, File, String)> {
        let bytes = (bytes as usize / CHUNK_BYTES).max(FEWEST_CHUNKS + 1) * CHUNK_BYTES;
        // SAFETY: the name is a C string, and each new descriptor has one owner.
        let file = unsafe {
            let first = check(libc::memfd_create(c"rocprof-dist-ring".as_ptr(), libc::MFD_ALLOW_SEALING))?;
            let first = File::from_raw_fd(first);
            check(libc::fcntl(first.as_raw_fd(), libc::F_DUPFD, LOWEST_FD))
                .map_or(first, |fd| File::from_raw_fd(fd))
        };
        check_file_size_limit(bytes)?;
        // SAFETY: plain calls on a descriptor that is ours.
        unsafe {
            while let Err(error) = check(libc::fallocate(file.as_raw_fd(), 0, 0, bytes as i64)) {
                match error.raw_os_error() {
                    Some(libc::EINTR) => continue,
                    Some(libc::EOPNOTSUPP) => file.set_len(bytes as u64)?,
                    _ => return Err(error),
                }
                break;
            }
            libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK | libc::F_SEAL_GROW);
        }
        let memory = Memory::map(&file, bytes)?;
        memory.touch();
        (1..=memory.chunks).rev().for_each(|index| memory.give_back(index));
        memory.header().magic.store(MAGIC, Relaxed);
        let address = format!("{}:{}:{}", std::process::id(), file.as_raw_fd(), file.metadata()?.ino());
        Ok((memory, file, address))
    }

    /// Maps the inherited descriptor, or the agent's own if something has closed or reused that.
    pub fn attach(address: &str) -> Option<Memory> {
        let mut numbers = address.split(':').map(|number| number.parse::<u64>().ok());
        let (pid, fd, inode) = (numbers.next()??, numbers.next()??, numbers.next()??);
        let path = format!("/proc/{pid}/fd/{fd}");
        let map = |file: &File| {
            let metadata = file.metadata().ok().filter(|file| file.ino() == inode && file.nlink() == 0)?;
            let memory = Memory::map(file, metadata.len() as usize).ok()?;
            (memory.header().magic.load(Relaxed) == MAGIC).then_some(memory)
        };
        // SAFETY: it is never closed, and is mapped only if it proves to be the agent's file.
        let inherited = ManuallyDrop::new(unsafe { File::from_raw_fd(i32::try_from(fd).ok()?) });
        let visible = std::fs::metadata(&path).is_ok_and(|file| file.ino() == inode);
        let reopen = || File::options().read(true).write(true).open(visible.then_some(&path)?).ok();
        let mut memory = map(&inherited).or_else(|| map(&reopen()?))?;
        memory.agent_path = visible.then_some(path);
        Some(memory)
    }

    fn map(file: &File, bytes: usize) -> io::Result<Memory> {
        let table_bytes = size_of::<Header>() + (bytes / CHUNK_BYTES + 1) * size_of::<AtomicU32>();
        let pool_offset = table_bytes.next_multiple_of(CHUNK_BYTES);
        let chunks = (bytes.checked_sub(pool_offset).ok_or(io::ErrorKind::InvalidData)? / CHUNK_BYTES) as u32;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address that the kernel picks.
        let base =
            unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Memory { base: base.cast(), bytes, chunks, pool_offset, agent_path: None })
    }

    /// Takes this process's page faults now, so that no record pays for one.
    pub fn touch(&self) {
        // SAFETY: the range is the mapping, and neither step changes its contents.
        unsafe {
            if libc::madvise(self.base.cast(), self.bytes, libc::MADV_POPULATE_WRITE) != 0 {
                for offset in (0..self.bytes).step_by(4096) {
                    AtomicU32::from_ptr(self.base.add(offset).cast()).fetch_add(0, Relaxed);
                }
            }
        }
    }

    /// False once the agent has gone. From a container it may be out of sight, and is then trusted.
    pub(crate) fn agent_reads(&self) -> bool {
        self.header().closed.load(Relaxed) == 0
            && self.agent_path.as_ref().is_none_or(|path| std::fs::metadata(path).is_ok())
    }

    pub(crate) fn chunks(&self) -> u32 {
        self.chunks
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: the mapping begins with it.
        unsafe { &*self.base.cast() }
    }

    /// What follows a chunk in whichever chain holds it.
    pub(crate) fn link(&self, index: u32) -> Option<&AtomicU32> {
        // SAFETY: the table after the header has an entry for each chunk.
        self.holds(index).then(|| unsafe { &*self.base.add(size_of::<Header>() + 4 * index as usize).cast() })
    }

    pub(crate) fn chunk(&self, index: u32) -> Option<&Chunk> {
        // SAFETY: it lies in the mapping.
        self.chunk_address(index).map(|address| unsafe { &*address.cast() })
    }

    pub(crate) fn stream(&self, index: u32) -> Option<&Stream> {
        // SAFETY: it lies in the mapping, and a stream is no larger than a chunk.
        self.chunk_address(index).map(|address| unsafe { &*address.cast() })
    }

    fn chunk_address(&self, index: u32) -> Option<*mut u8> {
        self.holds(index)
            .then(|| self.base.wrapping_add(self.pool_offset + (index as usize - 1) * CHUNK_BYTES))
    }

    fn holds(&self, index: u32) -> bool {
        (1..=self.chunks).contains(&index)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: everything that points into the mapping borrows `self`.
        unsafe { libc::munmap(self.base.cast(), self.bytes) };
    }
}

/// `ulimit -f` applies to a memfd too, and going past it raises a fatal signal.
fn check_file_size_limit(bytes: usize) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if limit.rlim_cur < bytes as u64 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

fn check(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub(super) fn futex(word: &AtomicU32, operation: i32, value: u32, limit: Option<Duration>) {
    let limit = limit
        .map(|limit| libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() });
    let limit = limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both pointers outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, limit) };
}
