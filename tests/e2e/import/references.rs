//! What is derived from imported traces, against other tools' results for the same files.

use std::fs;
use std::path::Path;

use serde_json::Value;
use support::{Scratch, shared_data};

use super::import;

/// The cells of a CSV file that has no quotes.
fn cells(path: &Path) -> Vec<Vec<String>> {
    fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| line.split(',').map(str::to_owned).collect())
        .collect()
}

#[track_caller]
fn assert_close(row: &Value, column: &str, expected: f64) {
    assert!(
        (row[column].as_f64().unwrap() - expected).abs() <= expected.abs() * 0.01,
        "{column} is not {expected}: {row}"
    );
}

#[test]
fn gpu_time_agrees_with_tracelens() {
    for set in ["kineto/mi300-bert-small", "kineto/mi300-qwen"] {
        let Some(folder) = shared_data(set) else { return };
        let scratch = Scratch::new();
        let ours = &import(&scratch, &[&folder]).query("FROM gpu_time")[0];
        let theirs = cells(&folder.join("expected/gpu_timeline.csv"));
        for (column, name) in [
            ("compute_ns", "computation_time"),
            ("comm_ns", "total_comm_time"),
            ("exposed_comm_ns", "exposed_comm_time"),
            ("exposed_copy_ns", "exposed_memcpy_time"),
            ("idle_ns", "idle_time"),
        ] {
            let milliseconds: f64 = theirs.iter().find(|row| row[0] == name).unwrap()[1].parse().unwrap();
            assert_close(ours, column, milliseconds * 1e6);
        }
    }
}

#[test]
fn gpu_time_agrees_with_hta_and_rank_7_is_late() {
    let Some(folder) = shared_data("kineto/dlrm-8-ranks") else { return };
    let scratch = Scratch::new();
    let run = import(&scratch, &[&folder]);
    let ours = run.query(
        "SELECT idle_ns, compute_ns, exposed_comm_ns + exposed_copy_ns AS other_ns,
        round(100 * (1 - exposed_comm_ns / comm_ns), 2) AS overlap FROM gpu_time ORDER BY rank",
    );
    let theirs = cells(&folder.join("expected_hta_0.5.0.csv"));
    assert_eq!((ours.len(), theirs.len()), (8, 9));
    for (ours, theirs) in ours.iter().zip(&theirs[1..]) {
        for (column, at, scale) in
            [("idle_ns", 1, 1e3), ("compute_ns", 2, 1e3), ("other_ns", 3, 1e3), ("overlap", 8, 1.0)]
        {
            assert_close(ours, column, theirs[at].parse::<f64>().unwrap() * scale);
        }
    }
    let report = run.report();
    assert!(report["findings"][0]["ranks"].as_array().unwrap().contains(&7.into()), "{report}");
}

#[test]
fn score_p_traces_get_a_wait_state_report() {
    for (set, messages, collectives) in
        [("ping-pong", 16, 0), ("ping-pong-papi", 16, 0), ("stencil4d-32", 512, 3)]
    {
        let Some(folder) = shared_data(&format!("otf2/{set}")) else { return };
        let scratch = Scratch::new();
        let run = import(&scratch, &[folder]);
        let sql = "SELECT count(*) FILTER (send_ns <= recv_ns), (SELECT count(*) FROM collectives),
            (SELECT count(*) > 0 FROM waits WHERE kind = 'late_sender'),
            (SELECT count(*) > 0 FROM waits WHERE kind = 'wait_at_barrier') FROM messages";
        assert_eq!(
            run.rows(sql),
            serde_json::json!([[messages, collectives, true, collectives > 0]]),
            "{set}"
        );
        let report = run.report();
        assert!(
            report["efficiency"]["parallel"].as_f64().is_some_and(|share| share > 0.0 && share < 1.0),
            "{report}"
        );
    }
}
