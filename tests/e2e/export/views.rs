//! Parquet and CSV.

use serde_json::json;
use support::Scratch;

use super::{export, planted, read};

/// For each view, the query that counts the rows in which its export and the store differ.
fn differences(exported: impl Fn(&str) -> String, skipped: &[&str]) -> Vec<String> {
    let views = schemas::views().into_iter().filter(|view| !skipped.contains(&view.name));
    let query = |view: schemas::View| {
        let columns =
            Vec::from_iter(view.columns.iter().map(|(name, _)| format!("\"{name}\"::VARCHAR"))).join(", ");
        let ours = format!("SELECT {columns} FROM {}", exported(view.name));
        let stored = format!("SELECT {columns} FROM run.main.{}", view.name);
        format!(
            "ATTACH IF NOT EXISTS 'run/profile.duckdb' AS run (READ_ONLY); USE run;
            SELECT count(*) FROM (({ours} EXCEPT ALL {stored}) UNION ALL ({stored} EXCEPT ALL {ours}))"
        )
    };
    views.map(query).collect()
}

#[track_caller]
fn assert_none(scratch: &Scratch, queries: &[String]) {
    let found = read(scratch, "duckdb", &[], &Vec::from_iter(queries.iter().map(String::as_str)));
    assert!(queries.len() > 15);
    for (position, query) in queries.iter().enumerate() {
        assert_eq!(found[position], json!([[0]]), "{query}");
    }
}

#[test]
fn parquet_holds_every_view_partitioned_by_rank() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    export(&run, "parquet", "it's", &[]);
    assert_none(&scratch, &differences(|view| format!("read_parquet('it''s/{view}/**/*.parquet')"), &[]));
    let sql = "SELECT DISTINCT rank, rank_group FROM read_parquet('it''s/mpi_calls/*/*') ORDER BY 1";
    assert_eq!(read(&scratch, "duckdb", &[], &[sql]), json!([[[0, 0], [1, 0], [70, 1]]]));
}

#[test]
fn csv_holds_every_view_and_no_formula() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    export(&run, "csv", "out", &[]);
    let with_formula = ["gpu_ops", "counters", "kernel_metrics"];
    assert_none(
        &scratch,
        &differences(
            |view| format!("read_csv('out/{view}.csv', all_varchar = true, header = true)"),
            &with_formula,
        ),
    );
    for view in with_formula {
        let text = std::fs::read_to_string(scratch.path(&format!("out/{view}.csv"))).unwrap();
        assert_eq!(text.matches(",'=1+1,").count(), text.matches('=').count());
        assert_eq!(text.lines().count() as i64 - 1, run.integer(&format!("SELECT count(*) FROM {view}")));
    }
}

#[test]
fn a_part_narrows_each_view() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    export(&run, "parquet", "out", &["--ranks", "70", "--from", "2700ns", "--to", "6us"]);
    let views = ["ranks", "mpi_calls", "gpu_ops", "counters", "telemetry", "messages"];
    let queries = views.map(|view| format!("SELECT count(*) FROM 'out/{view}/**/*.parquet'"));
    let found = read(&scratch, "duckdb", &[], &queries.each_ref().map(String::as_str));
    assert_eq!(found, json!([1, 1, 1, 0, 1, 0].map(|count| [[count]])));
}
