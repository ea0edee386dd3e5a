//! Which cores the agent runs on. Each call affects the calling thread, and those that it starts.

/// Enough for 8,192 cores.
type Cores = [u64; 128];

fn get() -> Cores {
    let mut cores = [0; _];
    // SAFETY: the size is that of the buffer.
    unsafe { libc::sched_getaffinity(0, size_of::<Cores>(), cores.as_mut_ptr().cast()) };
    cores
}

/// The kernel keeps to the cpuset, and changes nothing if none of these cores is in it.
fn set(cores: Cores) {
    // SAFETY: the size is that of the buffer.
    unsafe { libc::sched_setaffinity(0, size_of::<Cores>(), cores.as_ptr().cast()) };
}

/// Moves off the cores that the rank was bound to, if the step has others.
pub fn leave_the_rank() {
    set(get().map(|word| !word));
}

/// Takes every core of the step.
pub fn widen() {
    set([u64::MAX; _]);
}
