//! The merge, as a step of its own.

use std::fs;
use std::path::Path;

use serde_json::json;
use support::{Launch, Mpi, Scratch, wait_until};

const SOURCE: &str = "tests/workloads/pages/awkward.c";
const SENDS: &str = "SELECT s.function, parse_filename(s.file), s.line, count(*)
                     FROM mpi_calls c JOIN call_sites s ON s.id = c.call_site WHERE c.name = 'MPI_Send' GROUP BY ALL";

fn record_unmerged(scratch: &Scratch, program: &Path) {
    fs::copy(program, scratch.path("app")).unwrap();
    scratch
        .rocprof_dist(&["-o", "run", "--defer", "--", &Mpi::OpenMpi.mpirun(), "-n", "2", "./app"])
        .succeed();
    assert!(!scratch.path("run/profile.duckdb").exists());
}

fn files(folder: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()),
    );
    names.sort();
    names
}

fn send_line() -> usize {
    fs::read_to_string(support::repo(SOURCE))
        .unwrap()
        .lines()
        .position(|line| line.contains("MPI_Send("))
        .unwrap()
        + 1
}

#[test]
fn a_killed_merge_is_run_again_and_commands_at_once_do_not_collide() {
    let scratch = Scratch::new();
    record_unmerged(&scratch, &Mpi::OpenMpi.compile(SOURCE, &[]));
    let run = scratch.run("run");
    let merge = run.command("merge", &[]).start();
    wait_until("the merge to begin", || files(&run.path).iter().any(|name| name.starts_with("profile.")));
    merge.signal(libc::SIGKILL);
    merge.wait();

    let queries = [(); 4].map(|()| run.command("query", &[SENDS, "--format", "csv"]).start());
    for query in queries {
        let ended = query.wait();
        assert!(ended.stdout.ends_with(&format!("main,awkward.c,{},20\n", send_line())), "{ended}");
    }
    assert_eq!(files(&run.path), ["profile.duckdb", "report.html", "run.json"]);
}

#[test]
fn a_program_rebuilt_before_the_merge_gets_no_wrong_names() {
    let scratch = Scratch::new();
    record_unmerged(&scratch, &Mpi::OpenMpi.compile(SOURCE, &[]));
    fs::copy(Mpi::OpenMpi.compile(SOURCE, &["-O0"]), scratch.path("app")).unwrap();
    let run = scratch.run("run");
    assert_eq!(run.rows(SENDS), json!([[null, null, null, 20]]));
    assert_eq!(
        run.integer(
            "SELECT count(*) FROM diagnostics WHERE code = 'binary_changed' AND message LIKE '%/app %'"
        ),
        1
    );
}

#[test]
fn a_separate_debug_file_is_found() {
    let scratch = Scratch::new();
    let program = Mpi::OpenMpi.compile(SOURCE, &[]);
    scratch.command("objcopy").arg("--only-keep-debug").arg(&program).arg("app.debug").succeed();
    scratch
        .command("objcopy")
        .args(["--strip-all", "--add-gnu-debuglink=app.debug"])
        .arg(&program)
        .arg("stripped")
        .succeed();
    record_unmerged(&scratch, &scratch.path("stripped"));
    assert_eq!(scratch.run("run").rows(SENDS), json!([["main", "awkward.c", send_line(), 20]]));
}

#[test]
fn a_running_job_is_not_merged() {
    let scratch = Scratch::new();
    let job = scratch.rocprof_dist(&["-o", "run", "--", "sh", "-c", "echo up; sleep 60"]).start();
    wait_until("the job", || job.stdout().contains("up") && scratch.path("run/run.json").exists());
    assert!(scratch.run("run").command("report", &[]).refused().contains("still being recorded"));
}

#[test]
fn each_rank_inside_one_task_gets_a_row() {
    let scratch = Scratch::new();
    let script = format!("{} -n 2 \"$0\"; true", Mpi::OpenMpi.mpirun());
    scratch
        .rocprof_dist(&["-o", "run", "--", "sh", "-c", &script])
        .arg(Mpi::OpenMpi.compile(SOURCE, &[]))
        .succeed();
    assert_eq!(
        scratch.run("run").rows("SELECT rank, complete FROM ranks ORDER BY rank"),
        json!([[0, true], [1, true]])
    );
}
