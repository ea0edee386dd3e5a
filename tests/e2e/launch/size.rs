//! The options that keep a long job's run small.

use super::{assert_whole, job, tool};
use serde_json::json;
use support::{Launch, Mpi, Scratch};

const TOTAL: &str = "SELECT calls FROM mpi_totals WHERE name = 'MPI_Allreduce'";

#[test]
fn defer_leaves_the_merge_to_the_first_reader() {
    let scratch = Scratch::new();
    let ended = scratch.rocprof_dist(&["-o", "run", "--defer", "--", &job(Mpi::Mpich), "3"]).succeed();
    assert!(ended.stderr.contains("rocprof-dist report run") && !scratch.path("run/profile.duckdb").exists());
    assert_whole(&scratch.run("run"), [0], 3);
    assert!(scratch.path("run/profile.duckdb").exists());
}

#[test]
fn ranks_records_those_alone_even_without_rank_0() {
    let (mpirun, tool) = (Mpi::Mpich.mpirun(), tool());
    let (launcher, ours) =
        ([&*mpirun, "-n", "4"], [&*tool, "-o", "run", "--linger=1m", "--ranks", "1,3-9", "--"]);
    for words in [[&launcher[..], &ours].concat(), [&ours[..], &launcher].concat()] {
        let scratch = Scratch::new();
        let ended = scratch.command(words[0]).args(&words[1..]).args([&job(Mpi::Mpich), "5"]).succeed();
        assert_eq!(ended.stdout.lines().count(), 4);
        assert!(scratch.path("run/profile.duckdb").exists(), "it waited for an unrecorded rank: {ended}");
        assert_whole(&scratch.run("run"), [1, 3], 5);
    }
}

#[test]
fn totals_only_keeps_exact_totals_and_no_events() {
    let scratch = Scratch::new();
    scratch.rocprof_dist(&["-o", "run", "--totals-only", "--", &job(Mpi::Mpich), "40"]).succeed();
    let run = scratch.run("run");
    assert_eq!(run.rows(&format!("SELECT ({TOTAL}), count(*) FROM mpi_calls")), json!([[40, 0]]));
    // Totals cannot tell waiting from transfer.
    let report = run.command("report", &[]).succeed().stdout;
    assert!(report.contains("in MPI") && !report.contains("MPI wait"), "{report}");
    assert!(report.contains("left out on request (--totals-only)"), "{report}");
}

#[test]
fn delay_and_duration_keep_a_window_of_events_and_all_totals() {
    support::attempts(3, || {
        let scratch = Scratch::new();
        let window = ["-o", "run", "--delay", "600ms", "--duration", "400ms"];
        scratch.rocprof_dist(&window).args(["--", &job(Mpi::Mpich), "600"]).succeed();
        let run = scratch.run("run");
        let span = run.rows(&format!(
            "SELECT ({TOTAL}), min(start_ns) / 1e6, max(start_ns) / 1e6 FROM mpi_calls WHERE name = 'MPI_Allreduce'"
        ));
        let [total, first_ms, last_ms] = [0, 1, 2].map(|column| span[0][column].as_f64().unwrap());
        assert!(
            total == 600.0 && (550.0..750.0).contains(&first_ms) && (850.0..1150.0).contains(&last_ms),
            "{span}"
        );
    });
}
