use serde_json::json;
use support::{Launch, Mpi, Scratch};

use super::{matches, record, workload};

const EXCHANGES: &str = "FROM mpi_calls WHERE name = 'MPI_Sendrecv_replace'";

#[test]
fn a_full_ring_drops_and_counts_and_the_rank_goes_on() {
    let scratch = Scratch::new();
    let program = workload(Mpi::OpenMpi, "habits.c");
    record(&scratch, Mpi::OpenMpi, 1, &["--buffer", "256K"], program).arg("flood").succeed();
    let run = scratch.run("run");
    assert_eq!(
        run.rows(
            "SELECT calls, bytes_sent, bytes_received FROM mpi_totals WHERE name = 'MPI_Sendrecv_replace'"
        ),
        json!([[1_000_001, 4_000_004, 4_000_004]])
    );
    let kept = run.integer(&format!("SELECT count(*) {EXCHANGES}"));
    let dropped = run.integer("SELECT count FROM diagnostics WHERE code = 'events_dropped'");
    // An exchange is two events, and the gap may begin or end between them.
    assert!(kept < 500_000 && (2 * kept + dropped - 2_000_002).abs() < 100, "{kept} kept, {dropped} dropped");
    assert_eq!(matches(&run, "m.send_call <> m.recv_call"), json!([0, 0]));
    assert_eq!(matches(&run, &format!("m.recv_call = (SELECT max(id) {EXCHANGES})")), json!([1, 0]));
}

#[test]
fn a_lossless_rank_waits_for_its_agent() {
    let scratch = Scratch::new();
    let program = workload(Mpi::OpenMpi, "habits.c");
    record(&scratch, Mpi::OpenMpi, 1, &["--buffer", "256K", "--lossless"], program)
        .args(["flood", "wake"])
        .succeed();
    assert_eq!(matches(&scratch.run("run"), "true"), json!([20_001, 0]));
}

#[test]
fn a_lossless_rank_gives_up_on_an_agent_that_stands_still() {
    let scratch = Scratch::new();
    let program = workload(Mpi::OpenMpi, "habits.c");
    record(&scratch, Mpi::OpenMpi, 1, &["--buffer", "256K", "--lossless"], program).arg("flood").succeed();
    let sql = "SELECT calls, (SELECT count > 1000000 FROM diagnostics WHERE code = 'events_dropped')
               FROM mpi_totals WHERE name = 'MPI_Sendrecv_replace'";
    assert_eq!(scratch.run("run").rows(sql), json!([[1_000_001, true]]));
}

#[test]
fn a_call_that_never_returned_is_a_row_with_no_end() {
    let scratch = Scratch::new();
    let job = record(&scratch, Mpi::OpenMpi, 2, &[], workload(Mpi::OpenMpi, "habits.c")).arg("hang").finish();
    assert!(!job.status.success());
    let sql = "SELECT rank, c.name, peer, tag, root, k.name AS comm, function FROM mpi_calls c
               JOIN comms k ON k.id = comm JOIN call_sites s ON s.id = call_site WHERE end_ns IS NULL ORDER BY rank";
    assert_eq!(
        scratch.run("run").rows(sql),
        json!([
            [0, "MPI_Wait", 1, 6, null, "MPI_COMM_WORLD", "main"],
            [1, "MPI_Bcast", null, null, 0, "MPI_COMM_WORLD", "main"]
        ])
    );
}

#[test]
fn totals_are_exact_when_no_event_is_kept() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::OpenMpi, 2, &["--totals-only"], workload(Mpi::OpenMpi, "ring.cpp")).succeed();
    let run = scratch.run("run");
    let totals =
        "SELECT name, calls, bytes_sent, bytes_received FROM mpi_totals WHERE rank = 1 ORDER BY name";
    assert_eq!(run.rows(totals), super::ring_totals("MPI_Init"));
    assert_eq!(run.integer("SELECT count(*) FROM mpi_calls"), 0);
}
