//! OTF2 archives with a known answer.

use serde_json::json;
use support::{Launch, Scratch, python, repo};

use super::{import, refused};

fn planted() -> Scratch {
    let scratch = Scratch::new();
    scratch.command(python()).arg(repo("tests/workloads/import/write_otf2.py")).arg("in").succeed();
    scratch
}

#[test]
fn messages_match_in_the_order_of_posting_across_threads_and_skewed_hosts() {
    let scratch = planted();
    let run = import(&scratch, &["in"]);
    assert_eq!(
        run.rows("SELECT host, offset_ns, error_ns FROM clocks"),
        json!([["host0", 0, 0], ["host1", 1_000_000_000, 2000]])
    );
    let sql = "SELECT src_rank, dst_rank, tag, bytes, send_ns, recv_ns FROM messages ORDER BY send_ns";
    assert_eq!(run.rows(sql), json!([[0, 1, 5, 10, 200_000, 531_000], [0, 1, 5, 20, 500_000, 520_000]]));
    assert_eq!(run.rows("SELECT name, members FROM comms"), json!([["reverse", "1,0"]]));
    refused(&scratch, &["--rank", "0", "in"], &["ranks cannot be changed"]);
    scratch.command("cp").args(["-r", "in", "again"]).succeed();
    refused(&scratch, &["in", "again"], &["both rank 0", "same events"]);
}

#[test]
fn a_missing_library_or_file_is_named() {
    let scratch = planted();
    let line = scratch
        .rocprof_dist(&["import", "-o", "run", "in"])
        .env("ROCPROF_DIST_OTF2_LIBRARY", "absent.so")
        .refused();
    assert!(line.contains("absent.so") && line.contains("install it"), "{line}");
    std::fs::remove_file(scratch.path("in/traces/1.evt")).unwrap();
    refused(&scratch, &["in"], &["traces/1.evt", "needs all its files"]);
}
