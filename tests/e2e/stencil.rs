//! The example, live: MPI and OpenCL on hosts with different clocks, with nothing faked.

use serde_json::{Value, json};
use support::{Cluster, Launch, Mpi, Scratch, attempts, opencl, rocprof_dist};

const STEPS: usize = 40;

#[test]
fn across_the_cluster_every_kernel_is_exact_and_the_slow_rank_is_named() {
    let Some(cluster) = Cluster::start(4) else { return };
    let stencil = opencl::stencil();
    // A kernel's first launch compiles it, which would be an imbalance of its own.
    let warm_up = Scratch::new();
    warm_up.command(&stencil).args(["--steps", "1"]).envs(opencl::environment()).succeed();
    attempts(3, || {
        let scratch = Scratch::new();
        let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 4, 1);
        srun.arg(rocprof_dist()).args(["-o", "run", "--"]).arg(&stencil);
        srun.args(["--steps", &STEPS.to_string(), "--timings", "own"]).envs(opencl::environment()).succeed();
        let run = scratch.run("run");

        for rank in 0..4 {
            let own = std::fs::read_to_string(scratch.path(&format!("own.{rank}"))).unwrap();
            let own = Vec::from_iter(own.lines());
            assert_eq!(own.len(), 2 * STEPS);
            let sql = format!(
                "SELECT list(name || ' ' || (end_ns - start_ns) ORDER BY dispatch)::VARCHAR
                 FROM gpu_ops WHERE kind = 'kernel' AND rank = {rank}"
            );
            assert_eq!(run.value(&sql), format!("[{}]", own.join(", ")));
        }
        let between_launch_and_wait = "SELECT count(*) FROM gpu_ops k
            JOIN api_calls launch USING (process, correlation)
            ASOF JOIN (FROM api_calls WHERE name = 'clFinish') wait
              ON wait.process = k.process AND wait.start_ns >= launch.end_ns
            WHERE k.kind = 'kernel' AND launch.start_ns <= k.start_ns AND k.end_ns <= wait.end_ns";
        assert_eq!(run.integer(between_launch_and_wait), 4 * 2 * STEPS as i64);
        // No rank leaves a step's allreduce before every other host's kernels of that step have ended.
        let in_step = "WITH
            k AS (SELECT row_number() OVER (PARTITION BY rank ORDER BY dispatch) AS step, end_ns
                  FROM gpu_ops WHERE name = 'sum_rows'),
            a AS (SELECT row_number() OVER (PARTITION BY rank ORDER BY start_ns) AS step, end_ns
                  FROM mpi_calls WHERE name = 'MPI_Allreduce')
            SELECT count(*) FROM k JOIN a USING (step)
            WHERE k.end_ns <= a.end_ns + 2 * (SELECT max(error_ns) FROM clocks)
              AND a.end_ns - k.end_ns < 1e9";
        assert_eq!(run.integer(in_step), 4 * 4 * STEPS as i64);
        assert_eq!(run.integer("SELECT count(DISTINCT host) FROM gpus"), 4);
        assert_eq!(run.integer("SELECT arg_max(rank, compute_ns) FROM gpu_time"), 2);

        let finding = run.report()["findings"][0].clone();
        let named: Value = ["cause", "ranks", "hosts", "kernel"].map(|key| finding[key].clone()).into();
        assert_eq!(named, json!(["gpu", [2], ["node3"], "advance"]), "{finding}");
    });
}

#[test]
fn balancing_shares_out_the_kernel_and_keeps_the_answer() {
    let (scratch, stencil) = (Scratch::new(), opencl::stencil());
    let simulate = |run: &str, switches: &[&str]| {
        let mut command = scratch.rocprof_dist(&["-o", run, "--", &Mpi::OpenMpi.mpirun(), "-n", "4"]);
        command.arg(&stencil).args(["--steps", "5"]).args(switches).envs(opencl::environment());
        let heat = command.succeed().stdout.split(" in ").next().unwrap().to_owned();
        let rows = "SELECT DISTINCT rank, grid_y FROM gpu_ops WHERE name = 'advance' ORDER BY rank";
        (heat, scratch.run(run).rows(rows))
    };
    let (even, balanced) = (simulate("even", &[]), simulate("balanced", &["--balance"]));
    assert_eq!(even.0, balanced.0);
    assert_eq!(even.1, json!([[0, 128], [1, 128], [2, 128], [3, 128]]));
    // Of 17,280 substeps in a column, a quarter is 256 cold rows and 8.8 that burn.
    assert_eq!(balanced.1, json!([[0, 265], [1, 22], [2, 21], [3, 204]]));
}
