//! The time between the program's end and ours, during which we hold somebody's job.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rank_agent::supervisor::Supervisor;

/// The launcher learns of a failure only when we exit.
const AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Kept back for closing the journal and saying what happened.
pub const LAST_STEPS: Duration = Duration::from_millis(250);

pub struct Closing {
    supervisor: Supervisor,
    status: ExitStatus,
    deadline: Instant,
    may_linger: bool,
}

impl Closing {
    pub fn begin(supervisor: Supervisor, status: ExitStatus, linger: Duration) -> Self {
        let may_linger = status.success() && !supervisor.was_told_to_end();
        let limit = if may_linger { under_slurms_wait(linger).max(AFTER_FAILURE) } else { AFTER_FAILURE };
        supervisor.exit_within(limit, status);
        Self { supervisor, status, deadline: Instant::now() + limit - LAST_STEPS, may_linger }
    }

    pub fn time_to_flush(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The time left for work that could as well be done later: none in a job that is failing.
    pub fn time_to_spare(&self) -> Duration {
        if self.may_linger { self.time_to_flush() } else { Duration::ZERO }
    }

    /// False if the time to spare runs out first, or a signal ends the job.
    pub fn wait_until(&mut self, mut is_done: impl FnMut() -> bool) -> bool {
        let started = Instant::now();
        while !is_done() {
            let left = self.time_to_spare();
            if left.is_zero() {
                return false;
            }
            let pause = Duration::from_millis(2) + started.elapsed() / 16;
            self.may_linger = self.supervisor.pause(pause.min(left));
        }
        true
    }

    pub fn exit(self) -> ! {
        self.supervisor.exit_like(self.status)
    }
}

/// With `--wait`, srun kills a step that many seconds after its first task has exited.
fn under_slurms_wait(linger: Duration) -> Duration {
    let seconds = job::process_vars("SLURM_WAIT").and_then(|text| text.parse::<u64>().ok());
    seconds
        .filter(|&seconds| seconds > 0)
        .map_or(linger, |seconds| linger.min(Duration::from_secs(seconds - 1)))
}
