//! The clock models of the test cluster's nodes against their true offsets.

use support::{Cluster, Launch, Mpi, Scratch, Table, Target, median, rocprof_dist};

const RUNS: usize = 5;

pub fn run(table: &mut Table) {
    let Some(cluster) = Cluster::start(4) else { return };
    let truth = cluster.offsets_ns();
    for aggregators in ["1", "2"] {
        let (mut errors_us, mut bounds_us) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            let scratch = Scratch::new();
            let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 4, 1);
            srun.arg(rocprof_dist()).args([
                "-o",
                "run",
                "--aggregators",
                aggregators,
                "--",
                "lmp",
                "-log",
                "none",
            ]);
            srun.args(["-in", "/usr/share/lammps/examples/melt/in.melt"]).succeed();
            for clock in scratch.run("run").query("FROM clocks WHERE host <> 'node1'") {
                let true_ns = truth[clock["host"].as_str().unwrap()] - truth["node1"];
                errors_us.push((clock["offset_ns"].as_i64().unwrap() - true_ns).abs() as f64 / 1e3);
                bounds_us.push(clock["error_ns"].as_f64().unwrap() / 1e3);
            }
        }
        let measure = |what| format!("clock error, LAMMPS on 4 nodes, --aggregators {aggregators}: {what}");
        let worst_us = errors_us.iter().copied().fold(0.0, f64::max);
        table.row(&measure("median"), median(errors_us), "µs", Target::None);
        table.row(&measure("worst"), worst_us, "µs", Target::AtMost(5.0));
        table.row(&measure("stated bound"), median(bounds_us), "µs", Target::None);
    }
}
