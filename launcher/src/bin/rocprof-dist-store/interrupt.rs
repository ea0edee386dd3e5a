//! Cleans up after Ctrl-C, which runs no destructor.

use std::path::Path;

/// Removes `folder` before SIGINT, SIGTERM or SIGHUP ends the process. Call it before any thread starts,
/// since threads inherit the mask.
pub fn remove_when_interrupted(folder: &Path) {
    // SAFETY: all zeroes is a valid set and a valid action, and each call gets pointers to live values.
    let signals = unsafe {
        let (mut signals, mut action): (libc::sigset_t, libc::sigaction) = std::mem::zeroed();
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            // What `nohup` ignores stays ignored.
            if libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_DFL
            {
                libc::sigaddset(&mut signals, signal);
            }
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        signals
    };
    let folder = folder.to_owned();
    std::thread::spawn(move || {
        let mut signal = 0;
        // SAFETY: both pointers are to live values.
        while unsafe { libc::sigwait(&signals, &mut signal) } != 0 {}
        // The other threads may still be adding files.
        let _ = (0..10).any(|_| std::fs::remove_dir_all(&folder).is_ok());
        // SAFETY: the set is live, and the signal's default action ends the process.
        unsafe {
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());
            libc::raise(signal);
        }
    });
}
