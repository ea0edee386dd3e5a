//! PyTorch's traces as a bare array of events.

use serde_json::json;
use support::Scratch;

use super::{import, kernel_trace, refused};

const EVENTS: &str = r#"[
  {"name": "aten::mm", "ph": "X", "cat": "Operator", "pid": 9, "tid": "9", "ts": 10, "dur": 4},
  {"ph": "X", "cat": "Kernel", "name": "gemm", "pid": 0, "tid": "stream 7", "ts": 12, "dur": 30, "args": {}}"#;

#[test]
fn an_array_needs_no_closing_bracket_but_whole_events() {
    let scratch = Scratch::new();
    let sql = "SELECT name, queue, start_ns, end_ns, (SELECT min(code) FROM diagnostics) FROM gpu_ops";
    let unclosed = Some("trace_unclosed");
    for (ending, code) in [("\n]", None), (",]\n", None), ("", unclosed), (",\n", unclosed)] {
        scratch.write("trace.json", format!("{EVENTS}{ending}"));
        assert_eq!(import(&scratch, &["trace.json"]).rows(sql), json!([["gemm", 7, 2000, 32_000, code]]));
    }
    for length in [EVENTS.len() - 1, EVENTS.len() - 15, 30] {
        scratch.write("trace.json", &EVENTS[..length]);
        refused(&scratch, &["trace.json"], &[&format!("offset {length}"), "truncated"]);
    }
}

#[test]
fn not_all_that_begins_with_a_bracket_is_a_trace() {
    let scratch = Scratch::new();
    scratch.write("in/settings.json", r#"[{"name": "x"}]"#);
    scratch.write("in/k.csv", format!("[first run]\n{}", kernel_trace("f", 1000)));
    assert_eq!(import(&scratch, &["in"]).rows("SELECT name FROM gpu_ops"), json!([["f"]]));
}
