//! Debian's LAMMPS and HPCC, unmodified.

use super::{recording, urgent};
use serde_json::{Value, json};
use support::{Cluster, Launch, Mpi, Run, Scratch, attempts, rocprof_dist};

const EXAMPLES: &str = "/usr/share/lammps/examples";

/// Every send that the totals count is in `messages`, and none goes back in time beyond the clocks' error.
fn expect_all_matched(run: &Run) -> Value {
    let report = run.report();
    let matching = &report["matching"];
    for name in ["unmatched_sends", "unmatched_receives", "incomplete_collectives"] {
        assert_eq!(matching[name], 0, "{matching} {}", report["diagnostics"]);
    }
    let sends = "SELECT count(*) FROM mpi_calls WHERE regexp_matches(name, '^MPI_(I?s?send|Send|Ssend|Isend|Issend)') AND peer >= 0";
    assert!(run.integer(sends) > 20);
    assert_eq!(run.integer("SELECT count(DISTINCT send_call) FROM messages"), run.integer(sends));
    let early = "SELECT count(*) FROM messages WHERE send_ns - recv_ns > (SELECT coalesce(max(error_ns), 0) FROM clocks)";
    assert_eq!(run.integer(early), 0);
    report
}

#[test]
fn every_message_of_lammps_is_matched_across_hosts() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 2, 1);
    srun.arg(rocprof_dist()).args(["-o", "run", "--", "lmp", "-log", "none", "-in"]);
    srun.arg(format!("{EXAMPLES}/melt/in.melt")).succeed();
    assert_eq!(expect_all_matched(&scratch.run("run"))["matching"]["messages"], 2 * (1017 + 39));
}

#[test]
fn every_message_of_hpcc_is_matched() {
    let scratch = Scratch::new();
    // Debian's sample input, with N = 256 on a grid of 1 x 2. Minimal images leave /usr/share/doc out.
    let mut lines = vec!["1"; 36];
    for (line, value) in [(3, "HPL.out"), (4, "8"), (6, "256"), (8, "80"), (9, "0"), (12, "2"), (13, "16.0")]
    {
        lines[line - 1] = value;
    }
    for (line, value) in [(17, "4"), (19, "2"), (26, "2"), (27, "64"), (31, "8"), (33, "0"), (35, "0")] {
        lines[line - 1] = value;
    }
    scratch.write("hpccinf.txt", lines.join("\n") + "\n");
    recording(&scratch, 2).arg("hpcc").succeed();
    expect_all_matched(&scratch.run("run"));
}

#[test]
fn unbalanced_lammps_is_put_down_to_the_rank_with_more_atoms() {
    let input = std::fs::read_to_string(format!("{EXAMPLES}/balance/in.balance")).unwrap();
    let is_kept = |line: &&str| {
        !["balance", "comm_style", "thermo_style", "run"].iter().any(|word| line.contains(word))
    };
    let mut input = input.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
    // Rank 0 holds the left half of the box, where the disc of atoms starts, and stays in this short run.
    input += "\nregion left block INF $(lx/2) INF INF INF INF units box\nrun 24\n";
    input += "print \"atoms $(count(all,left)) $(count(all))\"\n";
    attempts(5, || {
        let scratch = Scratch::new();
        scratch.write("in", &input);
        let mut job = recording(&scratch, 2);
        // Steps far longer than a time slice, so that a busy machine does not become the first cause.
        job.args("lmp -log none -in in -var x 1000 -var y 330 -var d 400".split(' '));
        let stdout = urgent(&scratch, &job).succeed().stdout;
        let atoms = stdout.lines().find_map(|line| line.strip_prefix("atoms ")).unwrap().split(' ');
        let atoms: Vec<f64> = atoms.map(|count| count.parse().unwrap()).collect();
        assert!(atoms[0] > 0.8 * atoms[1], "{atoms:?}");
        let report = expect_all_matched(&scratch.run("run"));
        let finding = &report["findings"][0];
        assert_eq!((&finding["cause"], &finding["ranks"]), (&json!("compute"), &json!([0])), "{finding:#}");
        assert!(finding["function"].as_str().unwrap().starts_with("LAMMPS_NS::"), "{finding:#}");
    });
}
