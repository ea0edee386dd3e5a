//! The ROCm adapter, against the stand-in in `tests/workloads/rocm`. Expected values are what that plants.

mod counters;
mod experimental;
mod layouts;
mod tracing;
mod traps;

use std::process::Command;

use support::{Mpi, Run, Scratch, StandIn};

/// A folder with the stand-in, in which `run` is recorded.
struct Site {
    scratch: Scratch,
    rocm: StandIn,
}

impl Site {
    fn new(version: u32) -> Self {
        let scratch = Scratch::new();
        Self { rocm: StandIn::install(&scratch, version), scratch }
    }

    fn rocprof_dist(&self, arguments: &[&str]) -> Command {
        let mut command = self.scratch.rocprof_dist(arguments);
        command.env("ROCM_PATH", &self.rocm.root);
        command
    }

    fn record(&self, options: &[&str]) -> Command {
        self.rocprof_dist(
            &[&["-o", "run", "--sample-rate", "0", "--no-telemetry"], options, &["--"]].concat(),
        )
    }

    /// Records `job.c`.
    fn job(&self, options: &[&str], ranks: u32) -> Command {
        let mut command = self.record(options);
        command.args([&Mpi::OpenMpi.mpirun(), "-n", &ranks.to_string(), &self.rocm.program("job")]);
        command
    }

    /// Records `single.c`.
    fn single(&self, options: &[&str], work: &str) -> Command {
        let mut command = self.record(options);
        command.arg(self.rocm.program("single")).args(work.split(' '));
        command
    }

    fn run(&self) -> Run<'_> {
        self.scratch.run("run")
    }

    /// The codes of what the adapter had to say.
    fn diagnostics(&self) -> serde_json::Value {
        self.run().value(
            "SELECT coalesce(string_agg(DISTINCT code, ' ' ORDER BY code), '') FROM diagnostics
             WHERE regexp_matches(code, '^(rocm|no_gpu|gpu_records|counter|pc_samp|thread_trace|events_dropped)')",
        )
    }
}
