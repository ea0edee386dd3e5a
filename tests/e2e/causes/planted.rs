//! Real MPI runs of `workloads/causes`. The first finding must have the planted cause, ranks and
//! code, and a cost within 15 % of the planted one.

use super::{planted_program, recording, urgent};
use serde_json::{Value, json};
use support::{Cluster, Launch, Mpi, Scratch, attempts, compile, opencl, rocprof_dist, skip};

const STEPS: f64 = 24.0;

struct Outcome {
    report: Value,
    /// What each rank measured of itself, by rank.
    measured_ms: Vec<f64>,
}

impl Outcome {
    fn of(scratch: &Scratch, command: &std::process::Command) -> Self {
        let stdout = urgent(scratch, command).succeed().stdout;
        let mut lines: Vec<&str> = stdout.lines().collect();
        lines.sort_unstable();
        let measured_ms = lines.iter().map(|line| line.split(' ').nth(1).unwrap().parse().unwrap()).collect();
        Self { report: scratch.run("run").report(), measured_ms }
    }

    #[track_caller]
    fn expect(&self, nth: usize, cause: &str, ranks: &[i32], cost_ms: f64) -> &Value {
        let (all, finding) = (&self.report["findings"], &self.report["findings"][nth]);
        assert_eq!((&finding["cause"], &finding["ranks"]), (&json!(cause), &json!(ranks)), "{all:#}");
        let found_ms = finding["cost_ns"].as_f64().unwrap() / 1e6;
        assert!((found_ms / cost_ms - 1.0).abs() <= 0.15, "planted {cost_ms} ms: {all:#}");
        finding
    }

    fn efficiency(&self, name: &str) -> f64 {
        self.report["efficiency"][name].as_f64().unwrap()
    }

    /// The function that samples name; where they are forbidden, the caller of MPI stands in.
    #[track_caller]
    fn expect_function(&self, nth: usize, function: &str) {
        let is_refused = self.report["diagnostics"].to_string().contains("perf_event");
        assert_eq!(self.report["findings"][nth]["function"], if is_refused { "main" } else { function });
    }
}

fn check(scenario: &str, ranks: usize, judge: impl Fn(&Outcome)) {
    attempts(5, || {
        let scratch = Scratch::new();
        judge(&Outcome::of(&scratch, recording(&scratch, ranks).arg(planted_program()).arg(scenario)));
    });
}

#[test]
fn one_slow_rank_before_an_allreduce() {
    check("slow", 4, |outcome| {
        let finding = outcome.expect(0, "compute", &[2], 3.0 * 20.0 * STEPS);
        outcome.expect_function(0, "assemble");
        assert!(finding["file"].as_str().unwrap().ends_with("planted.c"));
        assert_eq!((&finding["region"], &finding["pattern"]), (&json!("step"), &json!("steady")));
        assert_eq!(finding["before"]["name"], "MPI_Allreduce");
        assert!((finding["saving_ns"].as_f64().unwrap() / (20e6 * STEPS) - 1.0).abs() < 0.15);
        assert!((outcome.efficiency("load_balance") - 15.0 / 30.0).abs() <= 0.03);
        assert_eq!(outcome.report["iterations"]["count"].as_f64(), Some(STEPS));
    });
}

#[test]
fn a_delay_at_the_head_of_a_pipeline() {
    // Each follower waits 20 of every 30 ms, and the pipeline takes 10, 20 and 30 ms more to fill.
    check("pipeline", 4, |outcome| {
        outcome.expect(0, "compute", &[0], 3.0 * 20.0 * STEPS + 60.0);
        outcome.expect_function(0, "assemble");
        let caused = |rank: usize| outcome.report["ranks"][rank]["caused_ns"].as_i64().unwrap();
        assert!(caused(1) + caused(2) < caused(0) / 8, "ranks that only passed the delay on are blamed");
    });
}

#[test]
fn imbalance_that_moves_from_rank_to_rank() {
    check("moving", 4, |outcome| {
        assert_eq!(outcome.expect(0, "compute", &[0, 1, 2, 3], 3.0 * 20.0 * STEPS)["pattern"], "moving");
        outcome.expect_function(0, "assemble");
        assert!(outcome.efficiency("load_balance") > 0.93 && outcome.efficiency("serialisation") < 0.6);
    });
}

#[test]
fn all_ranks_of_one_node_slow() {
    let Some(cluster) = Cluster::start(2) else { return };
    attempts(5, || {
        let scratch = Scratch::new();
        let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 2, 2);
        srun.args(["nice", "-n", "-20"])
            .arg(rocprof_dist())
            .args(["-o", "run", "--"])
            .arg(planted_program())
            .arg("node");
        let outcome = Outcome::of(&scratch, &srun);
        let finding = outcome.expect(0, "compute", &[2, 3], 2.0 * 60.0 * STEPS);
        assert_eq!((&finding["hosts"], &finding["whole_hosts"]), (&json!(["node2"]), &json!(true)));
        outcome.expect_function(0, "assemble");
    });
}

#[test]
fn a_competing_process_on_the_core_of_one_rank() {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return skip("it needs two cores");
    }
    check("contention", 2, |outcome| {
        outcome.expect(0, "cpu_contention", &[1], outcome.measured_ms[1] - outcome.measured_ms[0]);
        outcome.expect_function(0, "solve");
    });
}

#[test]
fn one_slow_opencl_kernel() {
    let program = Mpi::OpenMpi.compile("tests/workloads/causes/slow_kernel.c", &["-lOpenCL"]);
    attempts(5, || {
        let scratch = Scratch::new();
        let outcome = Outcome::of(&scratch, recording(&scratch, 2).arg(&program).envs(opencl::environment()));
        assert_eq!(
            outcome.expect(0, "gpu", &[1], outcome.measured_ms[1] - outcome.measured_ms[0])["kernel"],
            "react"
        );
        assert!(
            outcome.report["critical_path"]["gpu_ns"].as_f64().unwrap() > 0.85e6 * outcome.measured_ms[1]
        );
    });
}

#[test]
fn a_slow_rank_inside_one_sub_communicator() {
    check("subcommunicator", 4, |outcome| {
        outcome.expect(0, "compute", &[3], 20.0 * STEPS);
        outcome.expect_function(0, "assemble");
    });
}

#[test]
fn large_messages_with_no_imbalance() {
    check("transfer", 2, |outcome| {
        let finding = outcome.expect(0, "transfer", &[0, 1], outcome.measured_ms.iter().sum());
        assert_eq!(finding["before"]["name"], "MPI_Sendrecv");
    });
}

#[test]
fn two_causes_at_once() {
    check("two", 4, |outcome| {
        outcome.expect(0, "compute", &[2], 3.0 * 20.0 * STEPS);
        assert_eq!(outcome.report["findings"][1]["ranks"], json!([1]));
        outcome.expect_function(0, "assemble");
        outcome.expect_function(1, "refine");
    });
}

#[test]
fn a_culprit_that_sleeps_is_blocked() {
    check("sleep", 4, |outcome| _ = outcome.expect(0, "blocked", &[1], 3.0 * 20.0 * STEPS));
}

#[test]
fn a_culprit_that_works_on_another_thread() {
    check("thread", 2, |outcome| {
        outcome.expect(0, "compute", &[1], 20.0 * STEPS);
        outcome.expect_function(0, "assemble");
    });
}

#[test]
fn a_rank_that_waits_by_polling() {
    check("polling", 2, |outcome| {
        // The time between its polls counts as its own work.
        let finding = &outcome.report["findings"][0];
        assert_eq!((&finding["cause"], &finding["ranks"]), (&json!("compute"), &json!([1])), "{finding:#}");
        outcome.expect_function(0, "assemble");
    });
}

#[test]
fn a_culprit_that_writes_a_file() {
    check("io", 2, |outcome| _ = outcome.expect(0, "io", &[1], 20.0 * STEPS));
}

#[test]
fn a_balanced_job_gets_no_finding() {
    check("balanced", 2, |outcome| assert_eq!(outcome.report["findings"], json!([])));
}

#[test]
fn without_samples_the_call_sites_name_the_code() {
    attempts(5, || {
        let scratch = Scratch::new();
        let mut forbidden = scratch.command(compile("cc", "tests/workloads/sampling/forbid.c", &[]));
        forbidden
            .arg(rocprof_dist())
            .args(recording(&scratch, 3).get_args())
            .arg(planted_program())
            .arg("slow");
        let outcome = Outcome::of(&scratch, &forbidden);
        let finding = outcome.expect(0, "compute", &[2], 2.0 * 20.0 * STEPS);
        assert_eq!((&finding["function"], &finding["line"]), (&json!("main"), &finding["before"]["line"]));
    });
}
