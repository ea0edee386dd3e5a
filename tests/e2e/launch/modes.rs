//! The ways to launch, on one machine.

use super::{assert_whole, job, made_ns, runs_in, tool};
use serde_json::json;
use std::time::Duration;
use support::{Launch, Mpi, Scratch, Started, attempts, wait_until};

#[test]
fn around_mpirun_keeps_its_options_and_each_program_of_an_mpmd_line() {
    for mpi in Mpi::BOTH {
        let (scratch, job) = (Scratch::new(), job(mpi));
        let export: &[&str] =
            if mpi == Mpi::OpenMpi { &["-x", "WORD=kept"] } else { &["-env", "WORD", "kept"] };
        let script = format!("read line; echo $WORD $line; {job} 5");
        let mut command = scratch.rocprof_dist(&["-o", "my run", "--", &mpi.mpirun()]);
        command.args(export).args(["-n", "1", "sh", "-c", &script, ":", "-wdir", "..", "-n", "2"]);
        command.args(["env", "-C", &super::text(scratch.dir()), &job, "5"]);
        let ended = command.start_with_input(b"typed\n").wait();
        let mut lines = Vec::from_iter(ended.stdout.lines());
        lines.sort_unstable();
        assert_eq!(lines, ["kept typed", "rank 0 of 3", "rank 1 of 3", "rank 2 of 3"], "{ended}");
        assert_whole(&scratch.run("my run"), 0..3, 5);
    }
}

#[test]
fn a_lone_mpi_program_is_one_rank() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        assert_eq!(scratch.rocprof_dist(&["--", &job(mpi), "4"]).succeed().stdout, "rank 0 of 1\n");
        let [name] = &runs_in(&scratch)[..] else { panic!("not one run") };
        assert!(name.starts_with("rocprof-dist-"));
        assert_whole(&scratch.run(name), [0], 4);
    }
}

#[test]
fn launches_into_one_folder_never_mix_in_turn_or_at_once() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        let start = |steps: u32| {
            let mut command = scratch.command(mpi.mpirun());
            // Open MPI's launches race to make a common session folder.
            let session = scratch.write(&format!("session-{steps}/file"), "");
            command.env("OMPI_MCA_orte_tmpdir_base", session.parent().unwrap());
            command.args(["-n", "2", &tool(), "-o", "run", "--", &job(mpi), &steps.to_string()]).start()
        };
        let mut ended = Vec::from([start(10), start(20)].map(Started::wait));
        ended.push(start(30).wait());
        assert!(ended.iter().all(|launch| launch.status.success()), "{ended:?}");
        assert!(ended[2].stderr.contains("run already holds a run; recording to run."), "{}", ended[2]);

        let steps_of = |name: &String| {
            let run = scratch.run(name);
            let steps = run.value("SELECT command FROM run").as_str()?.rsplit(' ').next()?.parse().ok()?;
            assert_whole(&run, 0..2, steps);
            Some(steps)
        };
        let mut steps = Vec::from_iter(runs_in(&scratch).iter().filter_map(steps_of));
        steps.sort_unstable();
        assert_eq!(steps, [10, 20, 30]);
    }
}

/// Flux, PALS and torchrun are not installed: these are the variables that they document.
#[test]
fn ranks_of_other_launchers_find_each_other_even_if_rank_0_is_late() {
    for (rank_variable, shared, name) in [
        ("FLUX_TASK_RANK", "FLUX_JOB_ID=f2a FLUX_JOB_SIZE=2", "f2a"),
        ("PALS_RANKID", "PALS_APID=c0ffee PMI_SIZE=2", "c0ffee"),
        ("RANK", "TORCHELASTIC_RUN_ID=none WORLD_SIZE=2 MASTER_PORT=29500", "torch-29500"),
    ] {
        let scratch = Scratch::new();
        let start = |rank: &str| {
            let mut command = scratch.rocprof_dist(&["--linger", "1m", "--", "echo", "ran"]);
            command
                .envs(shared.split(' ').filter_map(|pair| pair.split_once('=')))
                .env(rank_variable, rank)
                .start()
        };
        let second = start("1");
        wait_until("rank 1 to run with no rank 0", || second.stdout() == "ran\n");
        assert_eq!([start("0"), second].map(|rank| rank.wait().code()), [0, 0]);
        let ranks =
            scratch.run(&format!("rocprof-dist-{name}")).rows("SELECT rank, complete FROM ranks ORDER BY 1");
        assert_eq!(ranks, json!([[0, true], [1, true]]));
    }
}

#[test]
fn a_failing_rank_ends_the_job_as_fast_as_without_us() {
    let boot = || Duration::from_nanos(proto::host::now_ns());
    for (mpi, fate, failing) in [(Mpi::OpenMpi, "exit", 0), (Mpi::Mpich, "crash", 0), (Mpi::Mpich, "exit", 1)]
    {
        let end = |before: &[&str], between: &[&str]| {
            let scratch = Scratch::new();
            let mut command = scratch.command("env");
            command.args(before).args([&mpi.mpirun(), "-n", "2"]).args(between);
            let ended = command.args([&job(mpi), "2", fate, &failing.to_string()]).finish();
            assert_ne!(ended.code(), 0);
            boot() - Duration::from_nanos(*made_ns(&scratch, failing).last().unwrap() as u64)
        };
        // Far below the time that a rank may linger.
        let (agent, limit) =
            ([&*tool(), "--linger", "1m", "--"].map(String::from), Duration::from_millis(1500));
        let agent = agent.each_ref().map(String::as_str);
        attempts(3, || {
            let plain = end(&[], &[]);
            let recorded = if failing == 0 { end(&[], &agent) } else { end(&agent, &[]) };
            assert!(recorded < plain + limit, "{mpi:?}: {recorded:?} against {plain:?}");
        });
    }
}

#[test]
fn a_script_that_calls_mpirun_gives_all_of_its_hosts_ranks() {
    let scratch = Scratch::new();
    let script = format!("{} -n 3 {} 5; true", Mpi::OpenMpi.mpirun(), job(Mpi::OpenMpi));
    scratch.rocprof_dist(&["-o", "run", "--", "sh", "-c", &script]).succeed();
    assert_whole(&scratch.run("run"), 0..3, 5);
    let sql = "SELECT count(*) FROM diagnostics WHERE code IN ('rank_missing', 'launcher_in_script')";
    assert_eq!(scratch.run("run").integer(sql), 0);
}
