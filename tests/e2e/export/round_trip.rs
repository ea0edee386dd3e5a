//! Real runs: exported, read by others, and imported again.

use schemas::rows::{ApiCall, Comm, GpuCollective, GpuOp};
use serde_json::{Value, json};
use support::{Launch, Run, Scratch};

use super::{SPANS, export, imported, otf2, planted, read, recorded};

const MPI: &str =
    "SELECT rank, name, calls, duration_ns, bytes_sent, bytes_received, peer, tag, root FROM mpi_calls";
const SITES: &str =
    "SELECT rank, name, function, file, line FROM mpi_calls JOIN call_sites s ON s.id = call_site";
const MESSAGES: &str = "SELECT src_rank, dst_rank, tag, bytes, recv_ns - send_ns FROM messages";
const COLLECTIVES: &str = "SELECT name, ranks, root, end_ns - start_ns FROM collectives";
const WAITS: &str = "SELECT rank, kind, wait_ns, late_rank FROM waits";
const HOSTS: &str = "SELECT rank, host FROM ranks";
const COUNTERS: &str = "SELECT rank, kernel, name, value FROM counters";
const TELEMETRY: &str = "SELECT name, value, unit FROM telemetry";
const GPU: &str = "SELECT rank, kind, name, queue, bytes, grid_x, workgroup_x, vgprs, lds_bytes FROM gpu_ops";
const LAUNCHES: &str = "SELECT rank, api, a.name, o.name AS op, o.start_ns - a.start_ns
    FROM api_calls a JOIN gpu_ops o USING (rank, process, correlation)";
const RCCL: &str = "SELECT g.rank, g.name, m.name AS comm, size, members, ordinal, bytes, peer,
        g.end_ns - g.start_ns, a.end_ns - a.start_ns
    FROM gpu_collectives g LEFT JOIN comms m ON m.id = comm
    LEFT JOIN api_calls a ON a.process = g.process AND a.correlation = call_correlation";
const METRICS: &str = "SELECT rank, kernel, metric, value, peak FROM kernel_metrics";

/// Exports and imports `run`. Its spans, and the rows of each query, must stay as they were.
#[track_caller]
fn assert_kept(scratch: &Scratch, run: &Run, format: &str, queries: &[&str]) {
    let (path, again) = (if format == "otf2" { "out" } else { "out.db" }, format!("from-{format}"));
    export(run, format, path, &[]);
    scratch.rocprof_dist(&["import", "-o", &again, path]).succeed();
    let spans =
        format!("SELECT rank, name, start_ns - min(start_ns) OVER (), end_ns - start_ns FROM {SPANS}");
    for sql in queries.iter().chain([&&*spans]) {
        let [before, after] =
            [run, &scratch.run(&again)].map(|run| run.rows(&format!("FROM ({sql}) ORDER BY ALL")));
        let [before, after] = [&before, &after].map(|rows| rows.as_array().unwrap());
        assert!(!before.is_empty(), "{sql}");
        let difference: Option<(&Value, &Value)> = before.iter().zip(after).find(|(a, b)| a != b);
        assert_eq!((after.len(), difference), (before.len(), None), "{format}: {sql}");
    }
}

#[test]
fn the_awkward_run_comes_back() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    assert_kept(&scratch, &run, "rocpd", &[MPI, HOSTS, COUNTERS, TELEMETRY, GPU, LAUNCHES, METRICS]);
    assert_kept(&scratch, &run, "otf2", &[MPI, MESSAGES, HOSTS, COUNTERS, TELEMETRY, GPU, LAUNCHES]);
}

/// On two hosts, kernels whose name tells nothing carry out an all-to-all, a group of a send and a
/// receive, and an all-reduce. Rank 64 starts each 300 ns late. No kernel is known of a last broadcast.
fn rccl(scratch: &Scratch) -> Run<'_> {
    let mut writer = planted::start(scratch, &[0, 64]);
    let [kind, kernel, api] =
        ["kernel", "ncclDevKernel_SendRecv", "rccl"].map(|text| writer.name(text).unwrap());
    let [first, second] = [("all \"of\" them", "0,64"), ("turned", "64,0")].map(|(name, members)| {
        let (name, members) = (Some(name.into()), Some(members.into()));
        writer.add(&Comm { name, size: 2, members, ..Default::default() }).ok()
    });
    for (process, other) in [(0, Some(64)), (1, Some(0))] {
        let calls = [
            ("ncclAllToAll", Some(1), first, 4, None),
            ("ncclSend", Some(2), first, 0, other),
            ("ncclRecv", Some(2), first, 0, other),
            ("ncclAllReduce", Some(3), second, 9, None),
            ("ncclBroadcast", None, second, 10, Some(64)),
        ];
        for (call, (name, correlation, comm, ordinal, peer)) in (11..).zip(calls) {
            let (name, call_correlation) = (writer.name(name).unwrap(), Some(call));
            let row = ApiCall { process, tid: 7, api, name, start_ns: 20 * call, ..Default::default() };
            writer.add(&ApiCall { duration_ns: Some(call), correlation: call_correlation, ..row }).unwrap();
            let (ordinal, bytes) = (Some(ordinal), Some(4096));
            let row =
                GpuCollective { process, name, correlation, comm, ordinal, bytes, peer, call_correlation };
            writer.add(&row).unwrap();
        }
        for number in 1..=3 {
            let (start_ns, duration_ns) = (1000 * number + 300 * process, 500 + number - 300 * process);
            let op = GpuOp { process, kind, name: kernel, start_ns, duration_ns, ..Default::default() };
            writer.add(&GpuOp { gpu: Some(process), correlation: Some(number), ..op }).unwrap();
        }
    }
    planted::finish(scratch, writer)
}

#[test]
fn gpu_collectives_come_back_matched() {
    let scratch = Scratch::new();
    let run = rccl(&scratch);
    for format in ["rocpd", "otf2"] {
        assert_kept(&scratch, &run, format, &[RCCL]);
        let again = scratch.run(&format!("from-{format}"));
        let matched = again.rows("SELECT name, ranks FROM collectives ORDER BY start_ns");
        assert_eq!(matched, json!([["ncclAllToAll", 2], ["ncclAllReduce", 2]]), "{format}");
        let waits = again.rows("SELECT rank, late_rank, count(*), sum(wait_ns) FROM waits GROUP BY ALL");
        assert_eq!(waits, json!([[0, 64, 3, 900]]), "{format}");
    }
}

#[test]
fn a_recorded_run_comes_back() {
    let scratch = Scratch::new();
    let run = recorded(&scratch, &[]);
    assert_kept(&scratch, &run, "rocpd", &[MPI, SITES]);
    assert_kept(&scratch, &run, "otf2", &[MPI, SITES, MESSAGES, COLLECTIVES]);
    let listing = otf2::listing(&scratch);
    let count = |event: &str| listing.lines().filter(|line| line.split(' ').next() == Some(event)).count();
    assert_eq!(["MPI_ISEND", "MPI_IRECV", "MPI_SEND", "MPI_RECV"].map(count), [80, 80, 40, 40]);

    export(&run, "perfetto", "trace", &[]);
    let calls = "SELECT count(*) AS calls, sum(dur) AS ns FROM slice WHERE category = 'mpi'";
    let arrows =
        "SELECT count(*) AS arrows FROM flow JOIN slice ON slice.id = slice_out WHERE name GLOB 'MPI_*end*'";
    let stored = run.rows("SELECT count(*), sum(end_ns - start_ns) FROM mpi_calls");
    assert_eq!(read(&scratch, "perfetto", &["trace"], &[calls, arrows]), json!([stored, [[120]]]));
}

#[test]
fn published_traces_come_back() {
    for (set, format, queries) in [
        ("otf2/stencil4d-32", "otf2", &[MPI, MESSAGES, COLLECTIVES, WAITS][..]),
        ("kineto/dlrm-8-ranks", "rocpd", &[RCCL, COLLECTIVES, WAITS]),
        ("kineto/dlrm-8-ranks", "otf2", &[RCCL, COLLECTIVES, WAITS]),
        ("rocpd/mi300x-bmm", "rocpd", &[GPU, LAUNCHES]),
        ("rocprof-compute/vcopy-mi200", "rocpd", &[COUNTERS, METRICS]),
    ] {
        let scratch = Scratch::new();
        let Some(run) = imported(&scratch, set) else { return };
        assert_kept(&scratch, &run, format, queries);
    }
}
