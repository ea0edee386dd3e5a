//! What a running process has used, as the kernel counts it.

use std::fs;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Of all its threads, and not of its children.
    pub cpu_s: f64,
    /// The most that has been resident.
    pub peak_mb: f64,
    /// How much of what is resident now is shared memory.
    pub shared_mb: f64,
}

impl Usage {
    pub fn of(pid: i32) -> Self {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call gets a valid place to write to.
        let status =
            unsafe { libc::clock_getcpuclockid(pid, &mut clock) | libc::clock_gettime(clock, &mut time) };
        assert_eq!(status, 0, "process {pid} has ended");
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let megabytes = |name| {
            let value = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            value.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6
        };
        let cpu_s = time.tv_sec as f64 + time.tv_nsec as f64 / 1e9;
        Self { cpu_s, peak_mb: megabytes("VmHWM:"), shared_mb: megabytes("RssShmem:") }
    }
}
