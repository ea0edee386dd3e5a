//! The two clocks that stamp records: `CLOCK_BOOTTIME`, and the cheaper cycle counter.

/// Marks a time in a ring as a cycle count, which the agent turns into nanoseconds.
pub const CYCLES: u64 = 1 << 63;

/// `CLOCK_BOOTTIME`.
#[inline]
pub fn boot_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The cycle counter, marked with [`CYCLES`]. Only for machines where [`kernel_trusts_cycles`].
#[inline(always)]
pub fn cycles() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    return unsafe { std::arch::x86_64::_rdtsc() } | CYCLES;
    #[cfg(not(target_arch = "x86_64"))]
    boot_ns()
}

/// The kernel keeps time by the counter only if it is steady and the same on every core.
pub fn kernel_trusts_cycles() -> bool {
    let source = std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    cfg!(target_arch = "x86_64") && source.is_ok_and(|name| name == b"tsc\n")
}
