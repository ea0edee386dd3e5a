//! However a job ends, its run holds everything up to the last second, and nothing of ours stays.

use super::{job, let_it_run, made_ns, our_processes, tool};
use serde_json::json;
use support::{Cluster, Launch, Mpi, Scratch, Started, attempts, wait_until};

const NODES: [&str; 2] = ["node1", "node2"];
/// These take more than 1.5 s, so the last second is not all there is.
const STEPS: &str = "75";

struct Job<'a> {
    cluster: &'a Cluster,
    scratch: Scratch,
    srun: Option<Started>,
}

impl<'a> Job<'a> {
    fn start(cluster: &'a Cluster, mpi: Mpi, srun_options: &[&str], fate: &[&str]) -> Self {
        let scratch = Scratch::new();
        let mut command = cluster.srun(&scratch, mpi, 2, 1);
        command.args(srun_options).args([&tool(), "-o", "run", "--", &job(mpi)]).args(fate);
        Self { cluster, srun: Some(command.start()), scratch }
    }

    fn busy(cluster: &'a Cluster, srun_options: &[&str]) -> Self {
        let job = Self::start(cluster, Mpi::OpenMpi, srun_options, &["0", "wait"]);
        let_it_run(&job.scratch, 2, 1500);
        job
    }

    fn slurm(&self, script: &str) {
        let script = format!("job=$(squeue --noheader --states=running --format=%i); {script}");
        self.cluster.command(&self.scratch, "sh").args(["-c", &script]).succeed();
    }

    /// Waits for the end, and compares the calls that the ranks made with those stored.
    fn assert_survives(&mut self) {
        let ended = self.srun.take().unwrap().wait();
        assert_ne!(ended.code(), 0, "{ended}");
        wait_until("our processes to go", || {
            NODES.iter().all(|node| our_processes(self.cluster, node).is_empty())
        });
        let run = self.scratch.run("run");
        for rank in 0..2 {
            let made = made_ns(&self.scratch, rank);
            let due = made.iter().filter(|&end_ns| made.last().unwrap() - end_ns > 1_000_000_000).count();
            let sql =
                format!("SELECT count(end_ns) FROM mpi_calls WHERE name = 'MPI_Allreduce' AND rank = {rank}");
            let stored = run.integer(&sql) as usize;
            assert!(
                due > 0 && (due..=made.len() + 1).contains(&stored),
                "{stored} of {}, {due} due",
                made.len()
            );
        }
        assert!(run.report()["efficiency"]["load_balance"].is_number());
    }

    fn assert_all_incomplete(&self) {
        let sql = "SELECT rank, complete, exit_code,
                       EXISTS (FROM diagnostics d WHERE code = 'rank_incomplete' AND d.rank = r.rank)
                   FROM ranks r ORDER BY rank";
        let rows = self.scratch.run("run").rows(sql);
        assert_eq!(rows, json!([[0, false, null, true], [1, false, null, true]]));
    }
}

#[test]
fn a_crash_of_any_rank() {
    let Some(cluster) = Cluster::start(2) else { return };
    for (mpi, rank) in [(Mpi::OpenMpi, "0"), (Mpi::Mpich, "1")] {
        attempts(3, || {
            // Without this option the other node would wait for ever, with us or without.
            let mut job = Job::start(&cluster, mpi, &["--kill-on-bad-exit"], &[STEPS, "crash", rank]);
            job.assert_survives();
            let sql = format!("SELECT exit_signal FROM ranks WHERE rank = {rank}");
            assert_eq!(job.scratch.run("run").integer(&sql), i64::from(libc::SIGSEGV));
        });
    }
}

#[test]
fn mpi_abort() {
    let Some(cluster) = Cluster::start(2) else { return };
    for mpi in Mpi::BOTH {
        attempts(3, || Job::start(&cluster, mpi, &[], &[STEPS, "abort", "1"]).assert_survives());
    }
}

#[test]
fn scancel_of_the_job_or_the_step() {
    let Some(cluster) = Cluster::start(2) else { return };
    attempts(3, || {
        let mut job = Job::busy(&cluster, &[]);
        job.slurm("scancel $job");
        job.assert_survives();
    });
    attempts(3, || {
        let mut job = Job::busy(&cluster, &[]);
        job.slurm("scancel $job.0");
        job.assert_survives();
        job.assert_all_incomplete();
    });
}

#[test]
#[ignore = "Slurm's shortest time limit is a minute"]
fn the_time_limit() {
    let Some(cluster) = Cluster::start(2) else { return };
    let mut job = Job::busy(&cluster, &["--time=1"]);
    let srun = job.srun.as_ref().unwrap();
    std::thread::sleep(std::time::Duration::from_secs(50));
    wait_until("the limit", || srun.stderr().contains("DUE TO TIME LIMIT"));
    job.assert_survives();
}

#[test]
fn sigkill_of_every_process() {
    let Some(cluster) = Cluster::start(2) else { return };
    attempts(3, || {
        let mut job = Job::busy(&cluster, &[]);
        let pids =
            NODES.map(|node| Vec::from_iter(our_processes(&cluster, node).into_iter().map(|(pid, _)| pid)));
        // Stopped first, so that none sees another die.
        for signal in ["STOP", "KILL"] {
            NODES.iter().zip(&pids).for_each(|(node, pids)| cluster.signal(node, signal, pids.clone()));
        }
        job.assert_survives();
        job.assert_all_incomplete();
    });
}

#[test]
fn a_hung_job_shows_each_ranks_call_and_whom_they_wait_for() {
    let Some(cluster) = Cluster::start(2) else { return };
    attempts(3, || {
        let mut job = Job::start(&cluster, Mpi::OpenMpi, &[], &[STEPS, "hang", "1"]);
        wait_until("the hang", || made_ns(&job.scratch, 1).len().to_string() == STEPS);
        // The second that a record may take.
        std::thread::sleep(std::time::Duration::from_millis(1500));
        job.slurm("scancel $job.0");
        job.assert_survives();
        let run = job.scratch.run("run");
        let calls = run.rows("SELECT rank, name, peer FROM mpi_calls WHERE end_ns IS NULL ORDER BY rank");
        assert_eq!(calls, json!([[0, "MPI_Allreduce", null], [1, "MPI_Recv", 0]]));
        let report = run.command("report", &[]).succeed().stdout;
        let tells = |call, whom| report.lines().any(|line| line.contains(call) && line.contains(whom));
        assert!(tells("MPI_Allreduce", "rank 1") && tells("MPI_Recv", "rank 0"), "{report}");
    });
}

#[test]
fn the_report_names_the_rank_that_failed_and_how() {
    let fates = [
        ("crash", "crashed with SIGSEGV, last seen leaving MPI_Allreduce"),
        ("abort", "called MPI_Abort in "),
        ("exit", "exited with status 7 before MPI_Finalize"),
        ("exit-1", "exited with status 255 before MPI_Finalize"),
    ];
    for (mpi, (fate, how)) in Mpi::BOTH.into_iter().flat_map(|mpi| fates.map(|fate| (mpi, fate))) {
        attempts(3, || {
            let scratch = Scratch::new();
            let mut command = scratch.rocprof_dist(&["-o", "run", "--", &mpi.mpirun(), "-n", "3"]);
            command.args([&job(mpi), "3", fate, "1"]).finish();
            let report = scratch.run("run").report();
            let verdict = report["verdict"].as_str().unwrap();
            assert!(verdict.starts_with("The job failed: rank 1 on ") && verdict.contains(how), "{verdict}");
            assert!(!report["window"]["basis"].as_str().unwrap().contains("worlds"), "{}", report["window"]);
            let mut notes = report["diagnostics"].as_array().unwrap().iter();
            let crashed = notes.find(|note| note["message"] == "The rank was ended by SIGSEGV.");
            assert_eq!(crashed.map(|note| &note["ranks"]), (fate == "crash").then_some(&json!([1])));
        });
    }
}

#[test]
fn a_job_that_gave_up_early_does_not_pass_as_a_speed_up() {
    let (scratch, job) = (Scratch::new(), job(Mpi::Mpich));
    scratch.rocprof_dist(&["-o", "whole", "--", &job, "100"]).succeed();
    assert_eq!(scratch.rocprof_dist(&["-o", "cut", "--", &job, "1", "exit", "0"]).finish().code(), 7);
    let ended = scratch.rocprof_dist(&["diff", "whole", "cut", "--fail-above", "100000"]).finish();
    assert_eq!(ended.code(), 3, "{ended}");
}

#[test]
fn nor_does_one_that_failed_at_its_end_or_obeyed_a_signal() {
    let (scratch, job) = (Scratch::new(), job(Mpi::Mpich));
    scratch.rocprof_dist(&["-o", "whole", "--", &job, "3"]).succeed();
    let endings =
        [("failed", "exit 3"), ("obeyed", "trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.05; done")];
    for (name, ending) in endings {
        scratch.rocprof_dist(&["-o", name, "--", "sh", "-c", &format!("{job} 3; {ending}")]).finish();
        let ended = scratch.rocprof_dist(&["diff", "whole", name, "--fail-above", "100000"]).finish();
        assert_eq!(ended.code(), 3, "{ended}");
    }
    assert!(scratch.run("failed").report()["failure"].as_str().unwrap().contains("exited with status 3,"));
    assert_eq!(scratch.run("obeyed").report()["failure"], json!(null));
}
