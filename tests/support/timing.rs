//! For checks that rest on planted timings.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs an experiment up to `times` times, until it passes. On a shared machine a neighbour can take
/// a core away for long enough to bury a planted delay; a real fault fails every attempt.
pub fn attempts<T>(times: usize, mut experiment: impl FnMut() -> T) -> T {
    for attempt in 1..times {
        match catch_unwind(AssertUnwindSafe(&mut experiment)) {
            Ok(result) => return result,
            Err(_) => eprintln!("attempt {attempt} of {times} failed"),
        }
    }
    experiment()
}
