use std::fs;

use serde_json::{Value, json};
use support::{Cluster, Launch, Mpi, Scratch, compile, python, repo, rocprof_dist};

use super::{matches, record, ring_totals, totals, workload};

/// Compares a run of `everything.c` with what it said of itself.
fn check_everything(scratch: &Scratch, has_mpi_4: bool) {
    let run = scratch.run("run");
    for rank in 0..3 {
        let text = fs::read_to_string(scratch.path(&format!("expected.{rank}"))).unwrap();
        let mut lines = Vec::from_iter(text.lines());
        lines.sort();
        let cell = |word: &str| word.parse::<i64>().map_or(json!(word), Value::from);
        let expected = Vec::from_iter(lines.iter().map(|line| Value::from_iter(line.split(' ').map(cell))));
        let found = totals(&run, rank);
        for (found, expected) in found.as_array().unwrap().iter().zip(&expected) {
            assert_eq!(found, expected, "rank {rank}");
        }
        assert!(expected.len() > 90 && found.as_array().unwrap().len() == expected.len());
    }
    // Each rank sends tags 1 to 20 once and 21 four times; one message crosses the intercommunicator.
    assert_eq!(matches(&run, "true"), json!([3 * (24 + 2 * i32::from(has_mpi_4)) + 1, 0]));
    assert_eq!(run.rows("SELECT src_rank, dst_rank FROM messages WHERE tag = 30"), json!([[1, 0]]));
    assert_eq!(
        run.rows(
            "SELECT name, size, members FROM comms WHERE name IN ('copy', 'merged', 'pair') ORDER BY name"
        ),
        json!([["copy", 3, "0-2"], ["merged", 3, "2,0-1"], ["pair", 2, "1-2"]])
    );
    assert_eq!(
        run.rows(
            "SELECT size, list_sort([members, remote_members])::VARCHAR FROM comms WHERE name = 'inter'"
        ),
        json!([[3, "[1, '2,0']"]])
    );
    assert_eq!(
        run.rows("SELECT k.name, ranks FROM collectives c JOIN comms k ON k.id = comm WHERE k.name IN ('merged', 'pair') ORDER BY 1"),
        json!([["merged", 3], ["pair", 2]])
    );
    let sql =
        "SELECT name, count(*) FROM collectives WHERE name IN ('MPI_Win_fence', 'MPI_File_write_at_all')
               GROUP BY 1 ORDER BY 1";
    assert_eq!(run.rows(sql), json!([["MPI_File_write_at_all", 1], ["MPI_Win_fence", 2]]));
    assert_eq!(run.rows("SELECT DISTINCT root FROM mpi_calls WHERE name = 'MPI_Igatherv'"), json!([[1]]));
    assert_eq!(
        run.rows("SELECT peer FROM mpi_calls WHERE name = 'MPI_Put' ORDER BY rank"),
        json!([[1], [2], [0]])
    );
    assert_eq!(
        run.rows(
            "SELECT DISTINCT parse_filename(file) FROM mpi_calls c LEFT JOIN call_sites s ON s.id = call_site"
        ),
        json!([["everything.c"]])
    );
}

#[test]
fn every_kind_of_call_has_its_exact_count_and_bytes() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        record(&scratch, mpi, 3, &[], workload(mpi, "everything.c"))
            .env("LD_PRELOAD", Cluster::mpich_shim())
            .succeed();
        check_everything(&scratch, mpi == Mpi::Mpich);
    }
}

/// MPICH 5, which its makers publish on PyPI, has a library for each ABI.
#[test]
fn the_standard_abi_is_read_too() {
    for compiler in ["mpicc_abi", "mpicc"] {
        let scratch = Scratch::new();
        let compiler = python().with_file_name(compiler);
        let program = compile(compiler.to_str().unwrap(), "tests/workloads/mpi/everything.c", &[]);
        let mut mpiexec = scratch.command(python().with_file_name("mpiexec"));
        mpiexec.args(["-n", "3"]).arg(rocprof_dist()).args(["-o", "run", "--"]).arg(program).succeed();
        check_everything(&scratch, true);
    }
}

/// Checks a run of `ring.cpp` or a translation, and that each call's site is the line that makes it.
fn check_ring(scratch: &Scratch, init: &str, source: Option<&str>) {
    let run = scratch.run("run");
    assert_eq!(totals(&run, 1), ring_totals(init));
    let waits = "SELECT rank, peer, tag, bytes_received, k.name, count(*)
                 FROM mpi_calls c JOIN comms k ON k.id = comm WHERE c.name = 'MPI_Wait' GROUP BY ALL ORDER BY 1";
    assert_eq!(run.rows(waits), json!([[0, 1, 7, 24, "everyone", 10], [1, 0, 7, 24, "everyone", 10]]));
    let Some(source) = source else { return };
    let text = fs::read_to_string(repo(source)).unwrap();
    for site in run
        .query("SELECT DISTINCT name, file, line FROM mpi_calls LEFT JOIN call_sites s ON s.id = call_site")
    {
        assert_eq!(site["file"], json!(repo(source)), "{site}");
        // gfortran 12 gives calls with no buffer a neighbour's line, as `objdump -dl` shows.
        let has_buffer = ["MPI_Irecv", "MPI_Send", "MPI_Allreduce"].iter().any(|name| site["name"] == *name);
        let line =
            text.lines().position(|line| line.contains(&format!("{}(", site["name"].as_str().unwrap())));
        assert!(site["line"] == line.unwrap() + 1 || source.ends_with("F90") && !has_buffer, "{site}");
    }
}

#[test]
fn cpp_calls_have_demangled_sites() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        record(&scratch, mpi, 2, &[], workload(mpi, "ring.cpp")).succeed();
        check_ring(&scratch, "MPI_Init", Some("tests/workloads/mpi/ring.cpp"));
        let sql = "SELECT DISTINCT function FROM mpi_calls JOIN call_sites s ON s.id = call_site WHERE name = 'MPI_Send'";
        assert!(scratch.run("run").value(sql).as_str().unwrap().starts_with("solver::exchange"));
    }
}

#[test]
fn each_fortran_binding_is_recorded_once_at_its_own_line() {
    let source = "tests/workloads/mpi/ring.F90";
    for mpi in Mpi::BOTH {
        for binding in ["-DINCLUDE", "-DMODULE", "-DF08"] {
            let scratch = Scratch::new();
            record(&scratch, mpi, 2, &[], mpi.compile(source, &[binding])).succeed();
            check_ring(&scratch, "MPI_Init", Some(source));
        }
    }
}

#[test]
fn mpi4py_is_recorded() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::OpenMpi, 2, &[], python()).arg(repo("tests/workloads/mpi/ring.py")).succeed();
    check_ring(&scratch, "MPI_Init_thread", None);
}

#[test]
fn lammps_melt_makes_the_calls_that_other_profilers_count() {
    let scratch = Scratch::new();
    let input = ["-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"];
    scratch
        .rocprof_dist(&["-o", "run", "--", &Mpi::OpenMpi.mpirun(), "-n", "2", "lmp"])
        .args(input)
        .succeed();
    let run = scratch.run("run");
    assert_eq!(
        run.rows("SELECT name, count(*) FROM mpi_calls WHERE name IN ('MPI_Irecv', 'MPI_Sendrecv') GROUP BY rank, name ORDER BY name"),
        json!([["MPI_Irecv", 1017], ["MPI_Irecv", 1017], ["MPI_Sendrecv", 39], ["MPI_Sendrecv", 39]])
    );
    assert_eq!(matches(&run, "true"), json!([2 * (1017 + 39), 0]));
}

#[test]
fn failed_polls_in_a_row_become_one_row() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::Mpich, 1, &[], workload(Mpi::Mpich, "habits.c")).arg("polls").succeed();
    let polls = scratch.run("run").rows(
        "SELECT tag, sum(calls)::BIGINT, count(*) < 1000, bool_and(duration_ns <= end_ns - start_ns)
         FROM mpi_calls WHERE name = 'MPI_Iprobe' GROUP BY tag ORDER BY tag",
    );
    assert_eq!(polls, json!([[3, 100_000, true, true], [4, 1, true, true]]));
}
