//! The time that recording adds to an OpenCL launch on PoCL, in the launching thread. It includes
//! what the runtime itself spends on the event and the profiling that we ask for.

use std::process::Command;
use support::{Launch, Scratch, Table, Target, median, opencl};

pub fn run(table: &mut Table) {
    let scratch = Scratch::new();
    let cost_ns = |command: &mut Command| -> f64 {
        command.arg("cost").envs(opencl::environment()).succeed().stdout.trim().parse().unwrap()
    };
    let pair = |_| {
        let alone_ns = cost_ns(&mut scratch.command(opencl::commands()));
        let recorded_ns =
            cost_ns(scratch.rocprof_dist(&["--defer", "--lossless", "--"]).arg(opencl::commands()));
        (alone_ns, recorded_ns - alone_ns)
    };
    let (alone_ns, added_ns): (Vec<f64>, Vec<f64>) = (0..5).map(pair).unzip();
    table.row("OpenCL launch on PoCL, alone", median(alone_ns), "ns", Target::None);
    table.row("OpenCL launch on PoCL, added", median(added_ns), "ns", Target::None);
}
