//! The time that the ROCm adapter spends on a record, as the stand-in SDK measures it around our callbacks.

use support::{Launch, Scratch, StandIn, Table, Target, median};

/// Lossless, since a dropped record is cheaper than a kept one. The ROCTx calls come first, so that
/// mapping the rings, which a process does once, is not counted.
fn ns_each(work: &str, times: u64, [total_ns, count]: [&str; 2]) -> f64 {
    median([(); 5].map(|()| {
        let scratch = Scratch::new();
        let program = StandIn::install(&scratch, StandIn::ROCM_7).program("single");
        let mut record = scratch.rocprof_dist(&["-o", "run", "--defer", "--lossless", "--", &program]);
        let finished = record.args(["roctx", work, &times.to_string()]).succeed();
        let [total_ns, count] = [total_ns, count].map(|name| StandIn::statistic(&finished, name));
        assert!(count >= times, "{finished}");
        total_ns as f64 / count as f64
    }))
}

pub fn run(table: &mut Table) {
    let target = Target::AtMost(150.0);
    let buffered_ns = ns_each("launch", 250_000, ["callback_ns", "records"]);
    table.row("ROCm (stand-in): a HIP call's or kernel's record", buffered_ns, "ns", target);
    // Few enough to fit the rings. Each makes two records: the call, and its arguments.
    let rccl_ns = ns_each("reduce", 40_000, ["rccl_ns", "rccl_calls"]) / 2.0;
    table.row("ROCm (stand-in): each of an RCCL call's two records", rccl_ns, "ns", target);
}
