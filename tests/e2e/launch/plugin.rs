//! The SPANK plugin, loaded by a real Slurm.

use super::{assert_whole, job, runs_in, text, tool};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;
use support::{Cluster, Launch, Mpi, Scratch, repo};

/// A cluster that has the plugin, and the folder that it was built in.
fn site(arguments: &str) -> Option<(Cluster, Scratch)> {
    let (cluster, built) = (Cluster::start(2)?, Scratch::new());
    let folder = text(built.dir());
    let mut make = built.command("make");
    make.arg("-C")
        .arg(repo("slurm"))
        .args([&format!("OUT={folder}"), "CFLAGS=-Wall -Wextra -Werror"])
        .succeed();
    cluster.set_plugstack(&format!("required {folder}/rocprof-dist.so path={} {arguments}\n", tool()));
    Some((cluster, built))
}

fn script(scratch: &Scratch, name: &str, lines: &str) -> String {
    let path = scratch.write(name, format!("#!/bin/bash\nset -e\n{lines}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    text(&path)
}

/// Runs a batch job to its end. `sbatch --wait` would look only every few seconds.
fn sbatch(cluster: &Cluster, scratch: &Scratch, arguments: &[&str]) {
    let mut command = cluster.command(scratch, "sbatch");
    command.env("LD_PRELOAD", Cluster::mpich_shim()).args(arguments).succeed();
    support::wait_until("the job", || {
        cluster.command(scratch, "squeue").arg("-h").succeed().stdout.is_empty()
    });
}

#[test]
fn srun_records_on_request_with_the_sites_and_the_users_options() {
    let Some((cluster, _built)) = site("--defer --ranks=1") else { return };
    let scratch = Scratch::new();
    let srun = |mpi, options: &[&str]| {
        cluster.srun(&scratch, mpi, 2, 1).args(options).args([&job(mpi), "3"]).succeed()
    };
    srun(Mpi::OpenMpi, &["--rocprof-dist"]);
    srun(Mpi::Mpich, &["--rocprof-dist=-o 'my run' --ranks 0,1"]);
    srun(Mpi::Mpich, &[]);
    assert_eq!(runs_in(&scratch), ["my run", "rocprof-dist-1.0"]);
    assert!(!scratch.path("my run/profile.duckdb").exists());
    assert_whole(&scratch.run("rocprof-dist-1.0"), [1], 3);
    assert_whole(&scratch.run("my run"), 0..2, 3);
}

#[test]
fn a_task_keeps_its_user_limits_prolog_and_arguments() {
    let Some((cluster, _built)) = site("--quiet --defer") else { return };
    let scratch = Scratch::new();
    let prolog = script(&scratch, "prolog", "echo export FROM_PROLOG=yes");
    script(
        &scratch,
        "show",
        r#"echo "$(id -u) $(ulimit -Sn) $(ulimit -Ss) $FROM_PROLOG $# $2 ${LD_PRELOAD:+probed}""#,
    );
    let line = format!("ulimit -Sn 321 -Ss 4321; srun --rocprof-dist --task-prolog={prolog} show a 'b c'");
    let ended = cluster.command(&scratch, "bash").args(["-c", &line]).succeed();
    assert_eq!((&*ended.stdout, &*ended.stderr), ("0 321 4321 yes 2 b c probed\n", ""));
}

#[test]
fn nothing_is_done_as_root_for_another_user() {
    let Some((cluster, built)) = site("") else { return };
    // The checkout may lie where only root can look.
    let scratch = Scratch::new();
    let install = format!(
        "mkdir -m 777 /tmp/site; cp {} {}/rocprof-dist.so /tmp/site; chmod a+rx /tmp/site/*",
        tool(),
        text(built.dir())
    );
    for host in ["head", "node1"] {
        cluster.on(&scratch, host, "sh").args(["-ec", &install]).succeed();
    }
    cluster.set_plugstack("required /tmp/site/rocprof-dist.so path=/tmp/site/rocprof-dist --defer\n");
    let mut srun = cluster.command(&scratch, "srun");
    srun.args([
        "--uid=nobody",
        "--chdir=/tmp/site",
        "--nodelist=node1",
        "--rocprof-dist=-o run",
        "id",
        "-un",
    ]);
    assert_eq!(srun.succeed().stdout, "nobody\n");
    let owners = cluster.on(&scratch, "node1", "find").args(["/tmp/site/run", "-printf", "%u\n"]).succeed();
    assert!(
        owners.stdout.lines().count() > 3 && owners.stdout.lines().all(|user| user == "nobody"),
        "{owners}"
    );
}

#[test]
fn whatever_is_wrong_the_job_runs_and_no_node_is_drained() {
    let Some((cluster, built)) = site("") else { return };
    let scratch = Scratch::new();
    let runs_anyway = |option: &str, cause: &str| {
        let ended =
            cluster.command(&scratch, "srun").args(["-N2", option, "sh", "-c", "echo ran; exit 4"]).finish();
        assert_eq!((ended.code(), &*ended.stdout), (4, "ran\nran\n"), "{ended}");
        assert!(
            ended.stderr.contains("running without recording") && ended.stderr.contains(cause),
            "{ended}"
        );
    };
    runs_anyway("--rocprof-dist=--novel", "--novel");
    runs_anyway("--rocprof-dist=defer", "are not options");
    runs_anyway("--rocprof-dist=-o 'open", "closing quote");
    runs_anyway("--rocprof-dist=-o /proc/run", "cannot write");
    runs_anyway(&format!("--rocprof-dist={}", "-q ".repeat(3000)), "too long");
    scratch.write("programs", "* echo ran\n");
    let ended =
        cluster.command(&scratch, "srun").args(["--rocprof-dist", "--multi-prog", "programs"]).succeed();
    assert!(ended.stdout == "ran\n" && ended.stderr.contains("with --multi-prog"), "{ended}");
    cluster.set_plugstack(&format!("required {}/rocprof-dist.so path=/no/such\n", text(built.dir())));
    runs_anyway("--rocprof-dist", "plugstack.conf");
    assert!(runs_in(&scratch).is_empty());
    let states = cluster.command(&scratch, "sinfo").args(["--noheader", "--format=%E %D"]).succeed();
    assert_eq!(states.stdout, "none 2\n");
}

#[test]
fn sbatch_records_each_step_and_mpiruns_ranks_but_no_script_or_daemon() {
    let Some((cluster, _built)) = site("--defer") else { return };
    let (scratch, [open_mpi, mpich]) = (Scratch::new(), Mpi::BOTH.map(job));
    let lines = format!(
        "srun --overlap --mpi=pmi2 {mpich} 1 & srun --overlap --mpi=pmi2 {mpich} 2; wait
         mpirun.openmpi {open_mpi} 3
         mpirun.mpich {mpich} 4
         srun --mpi=pmi2 {} -o own -- {mpich} 5
         srun --rocprof-dist=off --mpi=pmi2 {mpich} 6
         touch done",
        tool()
    );
    sbatch(&cluster, &scratch, &["--rocprof-dist", "-N2", "-n2", &script(&scratch, "job.sh", &lines)]);
    assert!(scratch.path("done").exists());
    let steps_of = |name: &String| {
        let run = scratch.run(name);
        let steps = run.integer("SELECT calls FROM mpi_totals WHERE name = 'MPI_Allreduce' AND rank = 0");
        assert_whole(&run, 0..2, steps as u32);
        steps
    };
    let mut steps = Vec::from_iter(runs_in(&scratch).iter().map(steps_of));
    steps.sort_unstable();
    assert_eq!(steps, [1, 2, 3, 4, 5]);
}

#[test]
fn salloc_records_mpiruns_ranks() {
    let Some((cluster, _built)) = site("") else { return };
    let scratch = Scratch::new();
    let mut command = cluster.command(&scratch, "salloc");
    command
        .args(["--rocprof-dist=-o run", "-N2", "-n2", "mpirun.openmpi", &job(Mpi::OpenMpi), "3"])
        .succeed();
    assert_eq!(runs_in(&scratch), ["run"]);
    assert_whole(&scratch.run("run"), 0..2, 3);
}

#[test]
fn an_arrays_jobs_stay_apart() {
    assert_examples_work(&[("array", 2)]);
}

#[test]
#[ignore = "slow, and the other tests cover what they use"]
fn the_other_example_scripts_work() {
    assert_examples_work(&[("wrapper", 1), ("plugin", 1)]);
}

fn assert_examples_work(examples: &[(&str, usize)]) {
    let Some((cluster, _built)) = site("") else { return };
    for &(example, runs) in examples {
        let (scratch, example) = (Scratch::new(), text(&repo(&format!("slurm/examples/{example}.sbatch"))));
        let path = format!("{}:/usr/bin:/bin", text(support::rocprof_dist().parent().unwrap()));
        let export = format!("--export=ALL,PATH={path},SLURM_MPI_TYPE=pmi2");
        let mut arguments = vec![&*export, "--nodes=2", "--ntasks-per-node=1"];
        arguments.extend((runs > 1).then_some("--array=1-2"));
        sbatch(&cluster, &scratch, &[&arguments[..], &[&example, &job(Mpi::Mpich), "3"]].concat());
        let names = runs_in(&scratch);
        assert_eq!(names.len(), runs, "{example}");
        for name in names {
            let totals = scratch.run(&name).rows("SELECT calls FROM mpi_totals WHERE name = 'MPI_Allreduce'");
            assert_eq!(totals, json!([[3], [3]]));
        }
    }
}
