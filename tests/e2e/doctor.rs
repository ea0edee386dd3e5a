//! `doctor`, on machines that are sound and on ones with planted faults.

use serde_json::{Value, json};
use std::process::Command;
use support::{Cluster, Launch, Mpi, Scratch, compile, rocprof_dist, wait_until};

const DOCTOR: [&str; 3] = ["doctor", "--format", "json"];

/// A check's status, message and remedy in one text. The exit status must agree with the results.
fn verdict(command: &mut Command, check: &str) -> String {
    let finished = command.finish();
    let results = finished.json().as_array().unwrap().clone();
    assert_eq!(finished.code(), i32::from(results.iter().any(|it| it["status"] == "failure")), "{finished}");
    let result = results.iter().find(|result| result["check"] == check).unwrap();
    ["status", "message", "remedy"].map(|key| result[key].as_str().unwrap_or_default()).join(": ")
}

#[track_caller]
fn expect(command: &mut Command, check: &str, status: &str, words: &str) {
    let verdict = verdict(command, check);
    assert!(verdict.starts_with(status) && verdict.contains(words), "{verdict}");
}

#[test]
fn this_machine_passes_and_is_left_as_it_was() {
    let scratch = Scratch::new();
    let text = scratch.rocprof_dist(&["doctor"]).succeed().stdout;
    for check in ["installation", "settings", "mpi", "shared memory", "folders", "network"] {
        assert!(text.contains(&format!("\nok       {check} ")), "{text}");
    }
    assert_eq!(std::fs::read_dir(scratch.dir()).unwrap().count(), 0);
}

#[test]
fn planted_faults_are_found_with_their_remedies() {
    let scratch = Scratch::new();
    let doctor = || scratch.rocprof_dist(&DOCTOR);
    expect(doctor().env("PATH", "/nowhere"), "mpi", "warning", "load the MPI module");
    expect(doctor().env("TMPDIR", "/nowhere"), "folders", "warning", "--spool-dir");
    expect(
        doctor().env("ROCPROF_DIST_QUERY_FORMAT", "xml"),
        "settings",
        "failure",
        "ROCPROF_DIST_QUERY_FORMAT",
    );

    let mut forbidden = scratch.command(compile("cc", "tests/workloads/sampling/forbid.c", &[]));
    expect(forbidden.arg(rocprof_dist()).args(DOCTOR), "perf events", "warning", "call sites");
    let mut limited = scratch.command("prlimit");
    expect(
        limited.arg("--fsize=1000000").arg(rocprof_dist()).args(DOCTOR),
        "shared memory",
        "failure",
        "ulimit -f",
    );
    std::fs::hard_link(rocprof_dist(), scratch.path("alone")).unwrap();
    expect(scratch.command(scratch.path("alone")).args(DOCTOR), "installation", "failure", "is missing");

    let rocm = |status, words| expect(doctor().env("ROCM_PATH", scratch.path("rocm")), "rocm", status, words);
    rocm("note", "set ROCM_PATH");
    scratch.write("rocm/.info/version", "6.1.2-119\n");
    rocm("warning", "6.2 or later");
    scratch.write("rocm/.info/version", "7.0.1-42\n");
    rocm("warning", "`rocprofiler-sdk`");
    scratch.write("rocm/lib/librocprofiler-sdk.so.1", "");
    rocm("ok", "ROCm 7.0.1");
    expect(doctor().env_remove("ROCM_PATH").env("LD_LIBRARY_PATH", "rocm/lib"), "rocm", "ok", "ROCm 7.0.1");
}

#[test]
fn a_program_that_cannot_be_traced_is_told_from_one_that_can() {
    let scratch = Scratch::new();
    for (flags, status, words) in [
        (&[][..], "ok", "line tables"),
        (&["-s"], "note", "with -g"),
        (&["-static"], "failure", "statically"),
    ] {
        let program = compile("cc", "tests/workloads/sampling/phases.c", flags);
        expect(scratch.rocprof_dist(&DOCTOR).arg(program), "program", status, words);
    }
    expect(scratch.rocprof_dist(&DOCTOR).arg("./absent"), "program", "failure", "No such file");
}

#[test]
fn gpus_are_counted_as_the_variables_leave_them() {
    let scratch = Scratch::new();
    let Some(()) = crate::sampling::gpu_node(&scratch) else { return };
    let with = |list| {
        verdict(
            scratch.rocprof_dist(&DOCTOR).args(["--sysfs", "sys"]).env("ROCR_VISIBLE_DEVICES", list),
            "gpus",
        )
    };
    assert!(with("1,3").contains("2 of 8 visible (gfx90a)"));
    assert!(with("9").starts_with("warning: 0 of 8 visible (gfx90a): correct or unset"));
}

#[test]
fn under_srun_there_is_one_report_and_a_host_apart_is_named() {
    let Some(cluster) = Cluster::start(3) else { return };
    let scratch = Scratch::new();
    let srun = |prelude: &str, timeout: &str| {
        let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 3, 2);
        let script = format!(r#"[ "$SLURM_NODEID" != 2 ] || {prelude}; exec "$@""#);
        srun.args(["sh", "-c", &script, "sh"]).arg(rocprof_dist()).args(["doctor", "--timeout", timeout]);
        srun
    };
    let results = srun("export TMPDIR=/nowhere", "60").args(&DOCTOR[1..]).succeed().json();
    let of = |check: &str| -> Value {
        let matching = results.as_array().unwrap().iter().filter(|result| result["check"] == check);
        matching.map(|result| json!([result["status"], result["hosts"]])).collect()
    };
    assert_eq!(of("network"), json!([["ok", ["node1", "node2", "node3"]]]));
    assert_eq!(of("folders"), json!([["ok", ["node1", "node2"]], ["warning", ["node3"]]]));

    // Each host has its own /tmp.
    let apart = srun("cd /tmp", "3").finish();
    let says = |words| apart.stdout.contains(words);
    assert!(apart.code() == 1 && says("tasks did not reach rank 0") && says("Checked node3\n"), "{apart}");
    assert!(says("folder cannot be seen from here"), "{apart}");
    assert_eq!(std::fs::read_dir(scratch.dir()).unwrap().count(), 0);
}

#[test]
fn a_host_that_cannot_reach_rank_0_says_so() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    // Slurm could not start a task on an unplugged host, so they get a launcher's variables by hand.
    cluster.cut("node2");
    let task = |host, rank| {
        let mut command = cluster.on(&scratch, host, rocprof_dist());
        command.envs([("FLUX_JOB_ID", "1"), ("FLUX_JOB_SIZE", "2"), ("FLUX_TASK_RANK", rank)]).args(DOCTOR);
        command
    };
    let _first = task("node1", "0").start();
    let published = scratch.path(".rocprof-dist-doctor-1/recording/0.address");
    wait_until("rank 0 to listen", || published.exists());
    expect(task("node2", "1").args(["--timeout", "1"]), "network", "failure", "on node1 cannot be reached");
}
