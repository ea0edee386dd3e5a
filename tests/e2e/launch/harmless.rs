//! Whatever fails on our side, the program runs, keeps its status and is not held for long.

use super::{job, text, tool};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;
use support::{Cluster, Launch, Mpi, Scratch, attempts, wait_until};

/// The light executable, with a script or nothing in the place of the heavy one.
fn installed_with(scratch: &Scratch, store: Option<&str>) -> String {
    std::fs::hard_link(tool(), scratch.path("rocprof-dist")).unwrap();
    if let Some(store) = store {
        let script = scratch.write("rocprof-dist-store", format!("#!/bin/sh\n{store}\n"));
        std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    }
    text(&scratch.path("rocprof-dist"))
}

#[test]
fn a_merge_that_is_missing_fails_or_is_slow_is_left_for_later() {
    for (store, words) in
        [(None, "is missing"), (Some("exit 1"), "failed"), (Some("exec sleep 100"), "recorded")]
    {
        let scratch = Scratch::new();
        let mut command = scratch.command(installed_with(&scratch, store));
        let ended = command.args(["-o", "run", "--linger", "2", "--", "true"]).succeed();
        assert!(ended.stderr.contains(words) && ended.elapsed.as_secs() < 30, "{ended}");
        assert_eq!(scratch.run("run").rows("SELECT exit_code, complete FROM ranks"), json!([[0, true]]));
    }
}

#[test]
fn a_finished_job_is_held_no_longer_than_linger_or_slurms_wait() {
    for (name, value) in [("ROCPROF_DIST_LINGER", "1s"), ("SLURM_WAIT", "2")] {
        attempts(3, || {
            let scratch = Scratch::new();
            // Rank 1 never comes.
            let mut command = scratch.rocprof_dist(&["-o", "run", "--run-id", "x", "--", "true"]);
            let ended = command.envs([("PMI_RANK", "0"), ("PMI_SIZE", "2"), (name, value)]).succeed();
            assert!((700..2000).contains(&ended.elapsed.as_millis()), "{:?}", ended.elapsed);
            assert!(ended.stderr.contains("rocprof-dist report run"), "{ended}");
        });
    }
}

#[test]
fn limits_that_leave_no_room_for_us_cost_only_the_recording() {
    let scratch = Scratch::new();
    for limit in ["-f 1", "-n 6", "-n 8", "-n 12"] {
        let script = format!(r#"ulimit {limit}; exec "$0" --linger 1 -- sh -c 'echo ran; exit 5'"#);
        let ended = scratch.command("bash").args(["-c", &script, &tool()]).finish();
        assert_eq!((ended.code(), &*ended.stdout), (5, "ran\n"), "{ended}");
    }
}

#[test]
fn a_rank_needs_no_heavy_executable_and_no_usable_tmp() {
    let Some(cluster) = Cluster::start(1) else { return };
    let scratch = Scratch::new();
    let script = "mount -o remount,ro,noexec /tmp && mount -o remount,ro,noexec /dev/shm && exec \"$@\"";
    let mut command = cluster.on(&scratch, "node1", "sh");
    command.args(["-c", script, "sh", &installed_with(&scratch, None), "-o", "run", "--defer", "--"]);
    let maps = command.args(["sh", "-c", "cat /proc/self/maps /proc/$PPID/maps"]).succeed();
    assert!(maps.stdout.contains("rocprof-dist-probe") && !maps.stdout.contains("duckdb"), "{maps}");
    assert_eq!(scratch.run("run").rows("SELECT host, complete FROM ranks"), json!([["node1", true]]));
}

#[test]
fn the_token_is_on_no_command_line_and_the_environment_is_not_stored() {
    const SECRET: &str = "planted-secret-71c3";
    let scratch = Scratch::new();
    let mut command = scratch.rocprof_dist(&["-o", "run", "--defer", "--", &Mpi::Mpich.mpirun(), "-n", "2"]);
    let started = command.args([&job(Mpi::Mpich), "0", "wait"]).env("MY_PASSWORD", SECRET).start();
    super::let_it_run(&scratch, 2, 0);
    let token = job::read_token(&scratch.path("run/recording/token")).unwrap();
    let commands = scratch.command("ps").args(["-eww", "-o", "args="]).succeed().stdout;
    assert!(commands.contains(&text(&scratch.path("run"))) && !commands.contains(&token));
    scratch.write("stop", "");
    assert_eq!(started.wait().code(), 0);
    let run = scratch.run("run");
    let texts = "SELECT text FROM raw.names UNION ALL SELECT command FROM processes UNION ALL SELECT command FROM run";
    let found = |word: &str| scratch.command("grep").args(["-rq", word, "run"]).finish().code() == 0;
    assert!(found("mpirun") && !found(SECRET));
    let stored = run.rows(texts).to_string();
    assert!(stored.contains("MPI_Allreduce") && !stored.contains(SECRET) && !stored.contains(&token));
}

#[test]
fn an_aggregator_under_nohup_outlives_its_terminal() {
    let scratch = Scratch::new();
    let aggregator =
        scratch.command("nohup").args([&tool(), "aggregator", "-o", "run", "--listen=127.0.0.1:0"]).start();
    wait_until("its address", || aggregator.stderr().ends_with("token\n"));
    aggregator.signal(libc::SIGHUP);
    let said = aggregator.stderr();
    let options = Vec::from_iter(said.trim().split(' ').skip_while(|word| *word != "--aggregator"));
    scratch.rocprof_dist(&options).args(["--", "true"]).succeed();
    assert_eq!(aggregator.wait().code(), 0);
    assert!(scratch.path("run/profile.duckdb").exists());
}

#[test]
fn a_second_launch_at_one_aggregator_is_left_out() {
    let scratch = Scratch::new();
    let aggregator = scratch.rocprof_dist(&["aggregator", "-o", "run", "--listen=127.0.0.1:0"]).start();
    wait_until("its address", || aggregator.stderr().ends_with("token\n"));
    let said = aggregator.stderr();
    let options = Vec::from_iter(said.trim().split(' ').skip_while(|word| *word != "--aggregator"));
    let launch = |arguments: &[&str]| {
        let mut command = scratch.rocprof_dist(&options);
        command.args(["--", &Mpi::OpenMpi.mpirun(), "-n", "2", &job(Mpi::OpenMpi)]).args(arguments).start()
    };
    let first = launch(&["0", "wait"]);
    super::let_it_run(&scratch, 2, 0);
    assert_eq!(launch(&["3"]).wait().code(), 0);
    scratch.write("stop", "");
    assert_eq!((first.wait().code(), aggregator.wait().code()), (0, 0));
    let run = scratch.run("run");
    assert_eq!(
        run.rows("SELECT rank, command LIKE '% wait' FROM processes ORDER BY 1"),
        json!([[0, true], [1, true]])
    );
    assert_eq!(run.integer("SELECT count(*) FROM diagnostics WHERE code = 'launch_left_out'"), 1);
}
