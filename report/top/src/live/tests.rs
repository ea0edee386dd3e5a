use std::time::Duration;

use proto::batch::Blobs;
use proto::{Agent, LiveAgent, State};
use ring::core::{self, InProgress, OpenCall, Total, Totals, Window};
use ring::{Record, Sink, mpi};

use super::reading::{Reading, Readings};

const MS: u64 = 1_000_000;

/// A rank at `now_ms`, with `mpi_ms` in finished calls, and in `MPI_Recv` since `open_ms`.
fn agent(rank: u32, now_ms: u64, mpi_ms: u64, open_ms: Option<u64>) -> LiveAgent {
    let functions = vec![Total { name: "MPI_Send".into(), duration_ns: mpi_ms * MS, ..Total::default() }];
    let open = open_ms.map(|start_ms| OpenCall {
        tid: 1,
        name: "MPI_Recv".into(),
        world_peer: Some(0),
        record: Record { kind: mpi::CALL, start: start_ms * MS, ..Record::default() },
    });
    let mut blobs = Blobs::default();
    blobs.blob(0, core::BLOB_WINDOW, 0, &Window { start_ns: Some(1), end_ns: None }.encode());
    blobs.blob(0, core::BLOB_TOTALS, 0, &Totals { time_ns: now_ms * MS, dropped: 0, functions }.encode());
    blobs.blob(0, core::BLOB_IN_PROGRESS, 0, &InProgress(Vec::from_iter(open)).encode());
    let gpu_busy_ns = Some(now_ms * MS / 4);
    LiveAgent {
        agent: Some(Agent {
            id: rank.into(),
            rank: Some(rank),
            host: format!("node{}", rank / 2),
            ..Agent::default()
        }),
        state: Some(State { time_ns: now_ms * MS, blobs: blobs.take(), gpu_busy_ns, dropped: None }),
        ..LiveAgent::default()
    }
}

fn shown(old: impl IntoIterator<Item = LiveAgent>, new: impl IntoIterator<Item = LiveAgent>) -> String {
    fn readings(agents: impl IntoIterator<Item = LiveAgent>) -> Readings {
        agents.into_iter().flat_map(Reading::of).map(|reading| (reading.key, reading)).collect()
    }
    super::view::screen(&[], &[readings(old), readings(new)].into(), Duration::from_secs(5)).to_string()
}

#[test]
fn shares_cover_the_last_moments_and_not_the_whole_run() {
    let old = (0..2000).map(|rank| agent(rank, 50_000, 100, None));
    let text =
        shown(old, (0..2000).map(|rank| agent(rank, 51_000, if rank == 1234 { 200 } else { 650 }, None)));
    assert!(text.contains("Efficiency now 45 % = load balance 50 % × communication 90 %"), "{text}");
    assert!(
        text.contains("Straggler: rank 1234 on node617, computing 90 % of the time against a median of 45 %")
    );
    assert!(text.contains("  1234  node617  90 % █████████·  10 %  25 %  straggler"), "{text}");
    assert!(text.contains("and 1,984 more") && text.lines().count() < 50);
}

#[test]
fn a_balanced_job_has_no_straggler() {
    let text = shown(
        (0..4).map(|rank| agent(rank, 1000, 0, None)),
        (0..4).map(|rank| agent(rank, 2000, 300 + 20 * u64::from(rank), None)),
    );
    assert!(text.contains("Efficiency now 67 %") && !text.contains("traggler"), "{text}");
}

#[test]
fn a_call_that_does_not_return_counts_as_mpi_time_and_silence_is_not_computing() {
    let job = |now_ms| (0..4).map(move |rank| agent(rank, now_ms, 0, (1..3).contains(&rank).then_some(1000)));
    let mut new = Vec::from_iter(job(9000));
    new[3].silent_ns = 4000 * MS;
    let text = shown(job(8000), new);
    assert!(text.contains("Efficiency now 33 %") && text.contains("Silent: rank 3 on node1"), "{text}");
    assert!(text.contains("Stuck in MPI_Recv for 8.00 s: ranks 1-2 on node[0-1]"), "{text}");
    assert!(
        text.contains("stuck 8.00 s in MPI_Recv with 0") && text.contains("Straggler: rank 0 "),
        "{text}"
    );
}
