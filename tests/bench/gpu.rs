//! The time that the ROCm adapter spends on a record, as the stand-in SDK measures it around our callbacks.

use support::{Launch, Scratch, StandIn, Table, Target, median};

const LAUNCHES: u64 = 250_000;
const COLLECTIVES: u64 = 200_000;

pub fn run(table: &mut Table) {
    let runs = [(); 5].map(|()| {
        let scratch = Scratch::new();
        let program = StandIn::install(&scratch, StandIn::ROCM_7).program("single");
        // A dropped record would be cheaper than a kept one, and a wait for room dearer.
        let options = ["-o", "run", "--defer", "--lossless", "--buffer", "1G", "--", &program];
        let work = ["launch", &LAUNCHES.to_string(), "reduce", &COLLECTIVES.to_string()];
        let finished = scratch.rocprof_dist(&options).args(work).succeed();
        let figure = |name| StandIn::statistic(&finished, name) as f64;
        assert!(figure("records") >= 4.0 * LAUNCHES as f64, "{finished}");
        // An RCCL call makes two records: the call, and its arguments.
        (figure("callback_ns") / figure("records"), figure("rccl_ns") / figure("rccl_calls") / 2.0)
    });
    let target = Target::AtMost(150.0);
    table.row(
        "ROCm (stand-in): a HIP call's or kernel's record",
        median(runs.map(|run| run.0)),
        "ns",
        target,
    );
    table.row(
        "ROCm (stand-in): each of an RCCL call's two records",
        median(runs.map(|run| run.1)),
        "ns",
        target,
    );
}
