//! However the records are shared out or ordered, the run is the same.

use std::fs;

use job::RunDir;
use proto::frame::{HEADER_BYTES, Header};
use serde_json::{Value, json};
use support::{Cluster, Launch, Mpi, Run, Scratch, attempts, rocprof_dist};

use super::{Steady, assert_whole, await_agents};

#[test]
fn every_number_of_aggregators_gives_the_same_calls_on_one_clock() {
    let Some(cluster) = Cluster::start(4) else { return };
    for aggregators in [1, 2, 4] {
        attempts(3, || {
            let scratch = Scratch::new();
            let (run, count) = (scratch.run("run"), aggregators.to_string());
            let steady =
                Steady::on(&cluster, &scratch, 4, &["-o", "run", "--defer", "--aggregators", &count]);
            await_agents(&run, 4);
            let (calls, _) = steady.stop();
            assert_eq!(RunDir::new(&run.path).all_rendezvous().len(), aggregators);
            assert_whole(&run, &calls);

            let truth = cluster.offsets_ns();
            let clocks = run.query("SELECT host, offset_ns, error_ns FROM clocks");
            assert_eq!(clocks.len(), 4);
            for clock in clocks {
                let true_ns = truth[clock["host"].as_str().unwrap()] - truth["node1"];
                let error_ns = (clock["offset_ns"].as_i64().unwrap() - true_ns).abs();
                assert!(clock["error_ns"].is_number() && error_ns < 200_000, "{clock} against {true_ns}");
            }
        });
    }
}

/// Takes every frame out of a run's journal.
fn take_frames(run: &RunDir) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    for path in run.files(proto::frame::EXTENSION).unwrap() {
        let mut bytes = &fs::read(&path).unwrap()[..];
        while let Some(header) = Header::parse(bytes) {
            frames.push(bytes.split_off(..HEADER_BYTES + header.body_bytes).unwrap().to_vec());
        }
        fs::remove_file(path).unwrap();
    }
    frames
}

/// A digest of the rows of each public view, and the report. Which number a row gets is up to the merge.
fn contents(run: &Run) -> (Value, Value) {
    let views = run.rows("SHOW TABLES");
    let digest = |view: &Value| {
        let view = view[0].as_str().unwrap();
        let is_number = "regexp_matches(c, '^(id|process|comm|collective|frame|caller)$|call_site$|(^|_)call$|_id$|_process$')";
        let rows = format!("SELECT COLUMNS(lambda c: NOT {is_number}) FROM {view}");
        format!("SELECT '{view}', count(*), sum(hash(line))::TEXT FROM ({rows}) AS line")
    };
    let digests = Vec::from_iter(views.as_array().unwrap().iter().map(digest));
    (run.rows(&format!("{} ORDER BY 1", digests.join(" UNION ALL "))), run.report())
}

#[test]
fn three_shards_give_one_store_whether_merged_alone_in_parallel_or_from_one_jumbled_file() {
    let Some(cluster) = Cluster::start(3) else { return };
    let scratch = Scratch::new();
    let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 3, 1);
    srun.arg(rocprof_dist()).args(["-o", "run", "--defer", "--aggregators", "3", "--"]);
    let job = srun.arg(Mpi::OpenMpi.compile("tests/workloads/stream/straggler.c", &[])).arg("1").start();
    let recording = RunDir::new(scratch.path("run")).recording();
    support::wait_until("some batches", || {
        let journal = aggregator::journal::Journal::open(&recording);
        let has_run =
            |agent: &aggregator::journal::Agent| agent.last_seen_ns - agent.facts.start_ns > 1_500_000_000;
        journal.is_ok_and(|journal| journal.agents.len() == 3 && journal.agents.iter().all(has_run))
    });
    scratch.write("stop", "");
    assert!(job.wait().status.success());

    scratch.command("cp").args(["-r", "run", "parallel"]).succeed();
    cluster.srun(&scratch, Mpi::OpenMpi, 3, 1).arg(rocprof_dist()).args(["merge", "parallel"]).succeed();
    for seed in [1, 2] {
        let copy = RunDir::new(scratch.path(&format!("jumbled{seed}")));
        scratch.command("cp").arg("-r").arg("run").arg(copy.path()).succeed();
        let frames = take_frames(&copy);
        let torn = frames.iter().filter(|_| seed == 2).map(|frame| &frame[..frame.len() / 2]);
        let mut pieces = Vec::from_iter(
            (0..).zip(frames.iter().chain(frames.iter().step_by(3)).map(|f| &f[..]).chain(torn)),
        );
        pieces.sort_by_key(|&(number, _)| ring::core::hash([seed, number]));
        let bytes = Vec::from_iter(pieces.into_iter().flat_map(|(_, piece)| piece).copied());
        fs::write(copy.recording().join("events-0-0.journal"), bytes).unwrap();
    }
    let expected = contents(&scratch.run("run"));
    for name in ["jumbled1", "parallel"] {
        assert_eq!(contents(&scratch.run(name)), expected, "{name}");
    }
    let calls =
        |name| scratch.run(name).rows("SELECT rank, name, start_ns, end_ns FROM mpi_calls ORDER BY ALL");
    assert_eq!(calls("jumbled2"), calls("run"));
    let damage = "SELECT count(*) FROM diagnostics WHERE code LIKE 'journal%'";
    assert_eq!(
        [scratch.run("run").value(damage), scratch.run("jumbled2").value(damage)],
        [json!(0), json!(1)]
    );
}
