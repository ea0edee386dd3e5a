//! Runs that earlier releases stored. A fixture is never made again: a new format gets a new one.
//!
//! `format-1` holds two ranks of `pages/awkward.c`, each followed by `opencl/commands.c every-kind`.

use serde_json::json;
use support::{Launch, Run, Scratch, Viewer, repo};

fn format_1(scratch: &Scratch) -> Run<'_> {
    std::fs::copy(repo("tests/fixtures/format-1.duckdb.gz"), scratch.path("old.duckdb.gz")).unwrap();
    scratch.command("gunzip").arg("old.duckdb.gz").succeed();
    scratch.run("old.duckdb")
}

#[test]
fn a_run_of_format_1_opens_whole() {
    let scratch = Scratch::new();
    let run = format_1(&scratch);
    let counts = "SELECT format_version, (SELECT count(*) FROM messages WHERE bytes = 1000) AS messages,
                      (SELECT count(*) FROM collectives WHERE name = 'MPI_Barrier') AS barriers,
                      (SELECT count(*) FROM regions) AS regions,
                      (SELECT count(*) FROM gpu_ops WHERE name = 'add_one') AS kernels FROM run";
    assert_eq!(run.rows(counts), json!([[1, 20, 20, 40, 14]]));

    // As it was saved, and worked out again from the events.
    for scope in [&[][..], &["--from", "0"]] {
        let report = run.command("report", &["--format", "json"]).args(scope).succeed().json();
        let finding = &report["findings"][0];
        assert_eq!((&finding["ranks"], &finding["function"]), (&json!([1]), &json!("assemble")));
    }
    assert!(run.command("report", &["--format", "html"]).succeed().stdout.contains("assemble"));
    assert!(run.command("analyze", &[]).succeed().stdout.contains("add_one"));
    assert!(
        Viewer::start(&run).get("tile?from=0&to=9000000000&pixels=900&lane=0&lanes=20").contains("MPI_Recv")
    );
    for format in ["perfetto", "rocpd", "otf2", "parquet"] {
        run.command("export", &["--format", format, "-o", &format!("exported-{format}")]).succeed();
    }
}

#[test]
fn a_new_run_has_every_view_and_column_of_format_1() {
    let scratch = Scratch::new();
    scratch.rocprof_dist(&["-o", "new", "--", "true"]).succeed();
    let sql = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal";
    let (old, new) = (format_1(&scratch).query(sql), scratch.run("new").query(sql));
    assert!(old.len() > 200);
    for column in old {
        assert!(new.contains(&column), "{column} is gone");
    }
}
