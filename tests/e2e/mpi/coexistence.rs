//! The probe beside other tools, other libraries and other processes.

use serde_json::json;
use support::{Launch, Mpi, Scratch, compile, python};

use super::{plain, record, ring_totals, totals, workload};

#[test]
fn a_second_pmpi_tool_sees_every_call_too() {
    for mpi in Mpi::BOTH {
        let tool = mpi.compile("tests/workloads/mpi/tool.c", &["-shared", "-fPIC"]);
        let scratch = Scratch::new();
        let job = record(&scratch, mpi, 2, &[], "sh")
            .args(["-c", "LD_PRELOAD=$LD_PRELOAD:$0 exec $1"])
            .args([tool, workload(mpi, "ring.cpp")])
            .succeed();
        assert_eq!(job.stdout, "the tool saw 20 sends\n".repeat(2));
        assert_eq!(totals(&scratch.run("run"), 0), ring_totals("MPI_Init"));
    }
}

#[test]
fn a_program_built_with_address_sanitizer_runs_with_its_own_options() {
    let scratch = Scratch::new();
    let program = compile("cc", "tests/workloads/mpi/weak.c", &["-fPIC", "-fsanitize=address"]);
    let mut command = scratch.rocprof_dist(&["-o", "run", "--defer", "--"]);
    let job = command.arg(program).env("ASAN_OPTIONS", "detect_leaks=0:atexit=1").succeed();
    assert!(job.stderr.contains("AddressSanitizer exit stats"), "{}", job.stderr);
}

#[test]
fn a_pmpi_tool_in_the_executable_hides_no_call() {
    let (scratch, tool) = (Scratch::new(), support::repo("tests/workloads/mpi/tool.c"));
    let program = Mpi::OpenMpi.compile("tests/workloads/mpi/ring.cpp", &[tool.to_str().unwrap()]);
    assert_eq!(
        record(&scratch, Mpi::OpenMpi, 2, &[], program).succeed().stdout,
        "the tool saw 20 sends\n".repeat(2)
    );
    assert_eq!(
        scratch.run("run").rows("SELECT calls FROM mpi_totals WHERE name = 'MPI_Send'"),
        json!([[10], [10]])
    );
}

#[test]
fn weak_symbols_with_no_library_behind_them_do_no_harm() {
    let scratch = Scratch::new();
    let job = scratch.rocprof_dist(&["-o", "run", "--"]).arg(plain("weak.c")).succeed();
    assert_eq!(job.stdout, "initialised 0, failed 1, rank 0\n");
    assert_eq!(scratch.run("run").integer("SELECT count(*) FROM mpi_calls"), 0);
}

#[test]
fn a_library_that_is_loaded_late_answers_from_then_on() {
    let job = Scratch::new().rocprof_dist(&["-o", "run", "--defer", "--"]).arg(plain("late.c")).succeed();
    assert_eq!(job.stdout, "before 0, after 1\n");
}

#[test]
fn an_unknown_library_gets_timings_and_its_own_arguments() {
    let (scratch, source) = (Scratch::new(), "tests/workloads/mpi/serial.c");
    let library = compile("cc", source, &["-shared", "-fPIC"]);
    let program = compile("cc", source, &["-DMAIN", library.to_str().unwrap()]);
    scratch.rocprof_dist(&["-o", "run", "--"]).arg(program).succeed();
    let run = scratch.run("run");
    assert_eq!(
        totals(&run, 0),
        json!([["MPI_Finalize", 1, 0, 0], ["MPI_Init", 1, 0, 0], ["MPI_Wait", 1, 0, 0]])
    );
    assert_eq!(run.integer("SELECT count(*) FROM diagnostics WHERE code = 'mpi_library_unknown'"), 1);
}

#[test]
fn a_program_of_sessions_alone_gets_timings_and_is_told_so() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::Mpich, 1, &[], workload(Mpi::Mpich, "habits.c")).arg("session").succeed();
    let run = scratch.run("run");
    assert_eq!(totals(&run, 0), json!([["MPI_Session_finalize", 1, 0, 0], ["MPI_Session_init", 1, 0, 0]]));
    assert_eq!(run.integer("SELECT count(*) FROM diagnostics WHERE code = 'mpi_sessions_only'"), 1);
}

#[test]
fn calls_through_dlsym_are_reported_as_missed() {
    let scratch = Scratch::new();
    let script = "import ctypes; m = ctypes.CDLL('libmpich.so.12'); m.MPI_Init(None, None); m.MPI_Finalize()";
    record(&scratch, Mpi::Mpich, 2, &[], python()).args(["-c", script]).succeed();
    let run = scratch.run("run");
    let missed = "SELECT rank FROM diagnostics WHERE code = 'mpi_not_intercepted' ORDER BY rank";
    assert_eq!(run.rows(missed), json!([[0], [1]]));
    assert_eq!(run.report()["efficiency"]["parallel"], json!(null));
}

#[test]
fn the_probe_handles_no_signal_and_starts_no_thread() {
    let (scratch, status) = (Scratch::new(), ["-E", "^(SigCgt|Threads)", "/proc/self/status"]);
    let alone = scratch.command("grep").args(status).succeed().stdout;
    assert_eq!(scratch.rocprof_dist(&["-o", "run", "--", "grep"]).args(status).succeed().stdout, alone);
}

#[test]
fn a_signal_handler_may_exit_from_inside_the_probe() {
    for _ in 0..8 {
        let scratch = Scratch::new();
        let job = scratch.rocprof_dist(&["-o", "run", "--defer", "--"]).arg(plain("interrupted.c")).finish();
        assert_eq!(job.code(), 7);
    }
}

#[test]
fn forked_children_and_helpers_leave_the_rank_alone() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::OpenMpi, 1, &[], workload(Mpi::OpenMpi, "habits.c")).arg("forks").succeed();
    let run = scratch.run("run");
    assert_eq!(totals(&run, 0)[0], json!(["MPI_Barrier", 2, 0, 0]));
    let marks = "SELECT name, count(*), tid = pid, world IS NULL FROM regions JOIN processes USING (process)
                 GROUP BY ALL ORDER BY name";
    assert_eq!(run.rows(marks), json!([["child", 1000, true, true], ["parent", 1000, true, false]]));
}

#[test]
fn a_program_is_found_behind_a_script_that_closed_our_descriptor() {
    let scratch = Scratch::new();
    let script = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1], close_fds=True))";
    record(&scratch, Mpi::OpenMpi, 2, &[], python())
        .args(["-c", script])
        .arg(workload(Mpi::OpenMpi, "ring.cpp"))
        .succeed();
    assert_eq!(totals(&scratch.run("run"), 1), ring_totals("MPI_Init"));
}

#[test]
fn errors_reach_the_program_and_a_handler_may_jump_out() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        record(&scratch, mpi, 1, &[], workload(mpi, "habits.c")).arg("errors").succeed();
        assert_eq!(
            totals(&scratch.run("run"), 0),
            json!([
                ["MPI_Barrier", 1, 0, 0],
                ["MPI_Finalize", 1, 0, 0],
                ["MPI_Init", 1, 0, 0],
                ["MPI_Send", 1, 0, 0]
            ])
        );
    }
}
