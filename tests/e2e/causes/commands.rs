//! What `report` and `diff` print, and refuse, on made-up runs.

use serde_json::json;
use support::synthetic::Stencil;
use support::{Launch, Run, Scratch};

fn stencil<'a>(scratch: &'a Scratch, name: &str, ranks: i64, steps: i64) -> Run<'a> {
    Stencil { ranks, steps }.store(&scratch.path(name));
    scratch.run(name)
}

#[test]
fn the_report_fits_a_screen_at_any_size() {
    let scratch = Scratch::new();
    for ranks in [2, 2000] {
        let run = stencil(&scratch, &format!("{ranks}.duckdb"), ranks, 6);
        let text = run.command("report", &[]).succeed().stdout;
        assert!(text.lines().count() <= 40 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
        assert!(text.contains(&format!("1. Rank {} on node", ranks * 5 / 8)), "{text}");
        assert!(ranks == 2 || text.contains("2,000 ranks on node[1-250]"), "{text}");
        assert!(run.command("report", &["--all"]).succeed().stdout.lines().count() as i64 > ranks);
    }
}

#[test]
fn options_narrow_the_report_or_are_refused_in_one_line() {
    let scratch = Scratch::new();
    let run = stencil(&scratch, "run.duckdb", 8, 100);
    let part =
        run.command("report", &["--from", "250ms", "--to", "0.35", "--format", "json"]).succeed().json();
    assert_eq!(
        (&part["window"]["elapsed_ns"], &part["findings"][0]["ranks"]),
        (&json!(100_000_000), &json!([5]))
    );
    // Working it out afresh over everything gives what was saved.
    let afresh = run.command("report", &["--from", "0", "--format", "json"]).succeed().json();
    assert_eq!(afresh["findings"], run.report()["findings"]);
    assert!(run.command("report", &["--from", "2", "--to", "1"]).refused().contains("earlier than --to"));
    assert!(run.command("report", &["--from", "1h"]).refused().contains("goes from 200 ms"));
    assert!(run.command("report", &["--region", "it's\u{1b}[2J"]).refused().contains("\"step\""));
}

#[test]
fn diff_compares_runs_of_different_sizes_and_can_fail_a_build() {
    let scratch = Scratch::new();
    let old = stencil(&scratch, "old.duckdb", 8, 50);
    stencil(&scratch, "new.duckdb", 16, 60);
    let diff = old.command("diff", &["new.duckdb", "--format", "json"]).succeed().json();
    assert_eq!((&diff["before"]["ranks"], &diff["after"]["ranks"]), (&json!(8), &json!(16)));
    assert!((diff["elapsed_change_percent"].as_f64().unwrap() - 20.0).abs() < 1.0, "{diff}");
    assert_eq!((&diff["calls"][0]["name"], &diff["new_findings"]), (&json!("MPI_Allreduce"), &json!([])));

    old.command("diff", &["new.duckdb", "--fail-above", "25%"]).succeed();
    old.command("diff", &["old.duckdb", "--fail-above", "0"]).succeed();
    let failed = old.command("diff", &["new.duckdb", "--fail-above", "15"]).finish();
    assert!(
        failed.code() == 3 && failed.stdout.contains("elapsed") && failed.stderr.contains("limit of 15 %"),
        "{failed}"
    );
    assert!(old.command("diff", &["new.duckdb", "--fail-above", "nan"]).refused().contains("percentage"));
    assert!(old.command("diff", &["missing"]).refused().contains("missing"));
}
