//! The CPU time that the ROCm adapter spends on a record, under the stand-in SDK.

use support::{Launch, Scratch, StandIn, Table, Target, median};

const RECORDS: u64 = 1_000_000;

/// Lossless, since a dropped record is cheaper than a kept one.
fn ns_a_record(option: &str, work: &str, times: u64, statistic: &str) -> f64 {
    median([(); 5].map(|()| {
        let scratch = Scratch::new();
        let program = StandIn::install(&scratch, StandIn::ROCM_7).program("single");
        let mut record =
            scratch.rocprof_dist(&["-o", "run", "--defer", "--lossless", option, "--", &program]);
        let finished = record.args(["roctx", work, &times.to_string()]).succeed();
        StandIn::statistic(&finished, statistic) as f64 / RECORDS as f64
    }))
}

pub fn run(table: &mut Table) {
    let target = Target::AtMost(150.0);
    // Each round is two calls and their two kernels, timed around our buffer callback.
    let buffered_ns = ns_a_record("--kernel-trace", "launch", RECORDS / 4, "callback_ns");
    table.row("ROCm (stand-in): a HIP call's or kernel's record", buffered_ns, "ns", target);
    // These are made on the caller's thread, two for each call: the call, and its arguments.
    let [with, without] = ["--rccl-trace", "--rccl-trace=no"]
        .map(|option| ns_a_record(option, "reduce", RECORDS / 2, "main_thread_ns"));
    table.row("ROCm (stand-in): each of an RCCL call's two records", with - without, "ns", target);
}
