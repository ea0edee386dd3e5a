//! Delivery through faults, over real networks and to several aggregators.

mod faults;
mod networks;
mod shards;

use std::path::PathBuf;
use std::process::Command;

use aggregator::journal::{Census, Journal};
use job::RunDir;
use serde_json::{Value, json};
use support::{Cluster, Finished, Launch, Mpi, Run, Scratch, Started, attempts, rocprof_dist, wait_until};

/// 10,000 calls a second at most.
const PACE: i64 = 100;

/// A running `steady.c`, which knows how many calls it has made.
struct Steady<'a> {
    scratch: &'a Scratch,
    ranks: usize,
    job: Started,
}

impl<'a> Steady<'a> {
    fn program() -> PathBuf {
        Mpi::OpenMpi.compile("tests/workloads/stream/steady.c", &[])
    }

    /// Adds the program to `command`, and returns once every rank is making calls.
    fn start(scratch: &'a Scratch, ranks: usize, command: &mut Command) -> Self {
        let steady = Self { scratch, ranks, job: command.arg(Self::program()).arg(PACE.to_string()).start() };
        steady.run_for(1);
        steady
    }

    /// With one rank on each of the cluster's first nodes.
    fn on(cluster: &Cluster, scratch: &'a Scratch, nodes: u32, options: &[&str]) -> Self {
        let mut srun = cluster.srun(scratch, Mpi::OpenMpi, nodes, 1);
        Self::start(scratch, nodes as usize, srun.arg(rocprof_dist()).args(options).arg("--"))
    }

    fn calls(&self) -> Vec<i64> {
        let read = |rank| std::fs::read(self.scratch.path(&format!("calls.{rank}"))).unwrap_or_default();
        (0..self.ranks).map(|rank| read(rank).try_into().map_or(0, i64::from_ne_bytes)).collect()
    }

    /// Waits for every rank to make this many more steps, of at least 10 ms each.
    fn run_for(&self, steps: i64) {
        let goals = Vec::from_iter(self.calls().iter().map(|calls| calls + steps * PACE));
        wait_until(&format!("the calls of the job\n{}", self.job.stderr()), || {
            self.calls().iter().zip(&goals).all(|(calls, goal)| calls >= goal)
        });
    }

    /// Ends the job, which must succeed, and returns the calls that each rank made.
    fn stop(self) -> (Vec<i64>, Finished) {
        self.scratch.write("stop", "");
        let Self { scratch, ranks, job } = self;
        let finished = job.wait();
        assert!(finished.status.success(), "{finished}");
        std::fs::remove_file(scratch.path("stop")).unwrap();
        let take = |rank| {
            let path = scratch.path(&format!("calls.{rank}"));
            let calls = i64::from_ne_bytes(std::fs::read(&path).unwrap().try_into().unwrap());
            std::fs::remove_file(path).unwrap();
            calls
        };
        ((0..ranks).map(take).collect(), finished)
    }
}

fn await_agents(run: &Run, agents: usize) {
    let recording = RunDir::new(&run.path).recording();
    wait_until("the agents", || Census::take(&recording).is_ok_and(|census| census.started == agents));
}

/// Every call is stored once and in its place, and nothing is reported lost.
#[track_caller]
fn assert_whole(run: &Run, calls: &[i64]) {
    let stored = run.rows(
        "SELECT rank, count(*), count(*) FILTER (bytes_sent <> (place - 1) % 251), bool_and(complete)
         FROM (SELECT rank, bytes_sent, row_number() OVER (PARTITION BY rank ORDER BY start_ns) AS place
               FROM mpi_calls WHERE name = 'MPI_Sendrecv')
         JOIN ranks USING (rank) GROUP BY rank ORDER BY rank",
    );
    assert_eq!(
        stored,
        Value::from_iter(calls.iter().enumerate().map(|(rank, calls)| json!([rank, calls, 0, true])))
    );
    let losses = "SELECT code, message FROM diagnostics WHERE regexp_matches(code, 'drop|lost|incomplete|journal|cap|spool|unaligned')";
    assert_eq!(run.rows(losses), json!([]));
}

/// The totals are exact, and the calls that are missing are reported.
#[track_caller]
fn assert_counted_loss(run: &Run, calls: &[i64]) {
    let totals = run.rows("SELECT list(calls ORDER BY rank) FROM mpi_totals WHERE name = 'MPI_Sendrecv'");
    assert_eq!(totals[0][0], json!(calls));
    let missing =
        calls.iter().sum::<i64>() - run.integer("SELECT count(*) FROM mpi_calls WHERE name = 'MPI_Sendrecv'");
    let reported = run.integer("SELECT sum(count)::BIGINT FROM diagnostics WHERE code = 'size_cap_reached'");
    // A call is two events, and there are some samples and readings besides.
    assert!(
        missing > 0 && (missing..3 * missing).contains(&reported),
        "{missing} missing, {reported} reported"
    );
}

/// `rocprof-dist aggregator` on the login host, for the run `run`. Agents that are given the copy
/// `token` cannot see the run folder, so everything must come over the network.
fn external(cluster: &Cluster, scratch: &Scratch) -> Started {
    let run = RunDir::new(scratch.path("run"));
    let mut command = cluster.command(scratch, rocprof_dist());
    let server = command.args(["aggregator", "-o", "run", "--defer", "--listen", "7070"]).start();
    wait_until("the aggregator", || run.rendezvous(0).is_some());
    scratch.write("token", format!("\u{feff}{}\r\n", run.token().unwrap()));
    server
}

#[test]
fn a_record_is_in_the_journal_within_half_a_second() {
    attempts(3, || {
        let scratch = Scratch::new();
        let steady = Steady::start(&scratch, 1, &mut scratch.rocprof_dist(&["-o", "run", "--defer", "--"]));
        await_agents(&scratch.run("run"), 1);
        for _ in 0..3 {
            let made = steady.calls()[0];
            std::thread::sleep(std::time::Duration::from_millis(500));
            let journal = Journal::open(&RunDir::new(scratch.path("run")).recording()).unwrap();
            let mut stored = Calls(0);
            journal.read_records(&journal.agents[0], &mut stored).unwrap();
            assert!(stored.0 >= made, "{} of {made}", stored.0);
        }
        steady.stop();
    });
}

struct Calls(i64);

impl ring::Sink for Calls {
    fn records(&mut self, _: u32, _: u32, records: &[ring::Record]) {
        self.0 += records.iter().filter(|record| record.kind == ring::mpi::CALL).count() as i64;
    }

    fn blob(&mut self, _: u32, _: u16, _: u64, _: &[u8]) {}
}

#[test]
fn past_the_size_cap_only_totals_are_kept() {
    let scratch = Scratch::new();
    let steady =
        Steady::start(&scratch, 1, &mut scratch.rocprof_dist(&["-o", "run", "--max-size", "8K", "--"]));
    steady.run_for(70);
    assert_counted_loss(&scratch.run("run"), &steady.stop().0);
}
