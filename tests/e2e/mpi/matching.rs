use serde_json::json;
use support::{Cluster, Launch, Mpi, Scratch, attempts};

use super::{matches, record, totals, workload};

#[test]
fn wildcards_cancellations_and_pauses_shift_no_match() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        record(&scratch, mpi, 2, &[], workload(mpi, "order.c")).succeed();
        let run = scratch.run("run");
        assert_eq!(matches(&run, "true"), json!([14, 0]));
        assert_eq!(
            run.rows("SELECT ordinal, ranks FROM collectives WHERE name = 'MPI_Allreduce'"),
            json!([[1, 2]])
        );
        assert_eq!(run.integer("SELECT calls FROM mpi_totals WHERE name = 'MPI_Recv'"), 14);
        assert_eq!(
            run.rows("SELECT tag FROM mpi_calls WHERE rank = 1 AND name = 'MPI_Wait' ORDER BY id"),
            json!([[5], [4]])
        );
    }
}

/// Open MPI 4.1 has them under other names only.
#[test]
fn persistent_collectives_are_matched_in_whatever_order_they_are_started() {
    attempts(3, || {
        let scratch = Scratch::new();
        record(&scratch, Mpi::Mpich, 3, &[], workload(Mpi::Mpich, "persistent.c")).succeed();
        let run = scratch.run("run");
        assert_eq!(
            run.rows("SELECT name, root, ranks, count(*) FROM collectives GROUP BY ALL ORDER BY 1"),
            json!([
                ["MPI_Allreduce", null, 3, 5],
                ["MPI_Allreduce_init", null, 3, 1],
                ["MPI_Barrier", null, 3, 5],
                ["MPI_Bcast", 1, 3, 5],
                ["MPI_Bcast_init", null, 3, 1]
            ])
        );
        let waits = "SELECT w.rank, kind, late_rank, count(*) FROM waits w JOIN mpi_calls c ON c.id = call
                     WHERE name = 'MPI_Waitall' AND wait_ns > 50e6 GROUP BY ALL ORDER BY 1";
        assert_eq!(run.rows(waits), json!([[0, "wait_at_nxn", 2, 5], [1, "wait_at_nxn", 2, 5]]));
        assert_eq!(run.report()["findings"][0]["ranks"], json!([2]));
    });
}

/// The 42 threads need nearly three times the rings that the buffer holds at once.
#[test]
fn threads_are_recorded_once_each_and_their_rings_are_reused() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        record(&scratch, mpi, 2, &["--buffer", "512K", "--lossless"], workload(mpi, "threads.c"))
            .env("LD_PRELOAD", Cluster::mpich_shim())
            .succeed();
        let run = scratch.run("run");
        let expected = json!([
            ["MPI_Finalize", 1, 0, 0],
            ["MPI_Init_thread", 1, 0, 0],
            ["MPI_Irecv", 400, 0, 0],
            ["MPI_Recv", 100, 0, 4950],
            ["MPI_Send", 400, 40 * 55, 0],
            ["MPI_Wait", 400, 0, 40 * 55],
        ]);
        assert_eq!(totals(&run, 0), expected);
        assert_eq!(matches(&run, "m.tag < 9"), json!([800, 0]));
        // Of the messages that raced, any may be left unmatched, but none matched wrongly.
        assert_eq!(matches(&run, "m.tag = 9")[1], 0);
    }
}

#[test]
fn ranks_that_are_not_profiled_are_not_waited_for() {
    let (scratch, mpi) = (Scratch::new(), Mpi::OpenMpi);
    let program = workload(mpi, "everything.c");
    record(&scratch, mpi, 1, &["--linger", "1s"], &program).args([":", "-n", "2"]).arg(&program).succeed();
    assert_eq!(scratch.run("run").rows("SELECT DISTINCT rank FROM mpi_calls"), json!([[0]]));
}

#[test]
fn two_launches_in_one_task_are_two_worlds() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        let launch = format!("{} -n 2 \"$0\"", mpi.mpirun());
        let script = scratch.write("twice.sh", format!("{launch} && {launch}").replace("$0", "$1"));
        scratch.rocprof_dist(&["-o", "run", "--", "sh"]).arg(script).arg(workload(mpi, "ring.cpp")).succeed();
        let sql = "SELECT s.world, r.world, count(*) FROM messages m JOIN processes s USING (process)
                   JOIN processes r ON r.process = m.dst_process GROUP BY ALL ORDER BY 1";
        assert_eq!(scratch.run("run").rows(sql), json!([[0, 0, 20], [1, 1, 20]]));
    }
}

#[test]
fn the_wrong_mpirun_is_pointed_out() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::Mpich, 2, &[], workload(Mpi::OpenMpi, "callcost.c")).arg("empty").succeed();
    let run = scratch.run("run");
    assert_eq!(run.rows("SELECT rank, complete FROM ranks ORDER BY 1"), json!([[0, true], [1, true]]));
    let sql = "SELECT rank, code FROM diagnostics WHERE code LIKE 'rank%' ORDER BY 1";
    assert_eq!(run.rows(sql), json!([[0, "ranks_alone"], [1, "ranks_alone"]]));
}

#[test]
fn a_peer_in_a_spawned_world_has_no_rank_in_this_one() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::OpenMpi, 1, &[], workload(Mpi::OpenMpi, "habits.c")).arg("spawn").succeed();
    let run = scratch.run("run");
    let sql =
        "SELECT DISTINCT peer, bytes_sent, bytes_received FROM mpi_calls WHERE name = 'MPI_Sendrecv_replace'";
    assert_eq!(run.rows(sql), json!([[null, 4, 4]]));
    assert_eq!(matches(&run, "true"), json!([0, 0]));
}
