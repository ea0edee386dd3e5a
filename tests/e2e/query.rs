//! `query`, and what every command does with a store.

use std::process::Stdio;

use schemas::rows::{Process, Region};
use schemas::{FORMAT_VERSION, Writer};
use serde_json::json;
use support::{Launch, Run, Scratch, python, repo, rocprof_dist};

const AWKWARD: &str = "=1+1,\"é\"\n\x1b[31m";

fn store<'a>(scratch: &'a Scratch, more_sql: &str) -> Run<'a> {
    std::fs::create_dir(scratch.path("run")).unwrap();
    let mut writer = Writer::create(&scratch.path("run/profile.duckdb")).unwrap();
    let process = writer.add(&Process { rank: 3, ..Process::default() }).unwrap();
    let name = writer.name(AWKWARD).unwrap();
    writer.add(&Region { process, tid: 1, name, start_ns: -5, duration_ns: None }).unwrap();
    writer.store().unwrap().execute(&format!("SELECT 1; {more_sql}")).unwrap();
    writer.finish().unwrap();
    scratch.run("run")
}

#[test]
fn a_name_stays_text_in_every_format() {
    let scratch = Scratch::new();
    let run = store(&scratch, "");
    let sql = "SELECT rank, name, start_ns, end_ns FROM regions";
    assert_eq!(run.rows(sql), json!([[3, AWKWARD, -5, null]]));
    let csv = run.command("query", &[sql, "--format", "csv"]).succeed().stdout;
    assert_eq!(csv, "rank,name,start_ns,end_ns\n3,\"'=1+1,\"\"é\"\"\n\x1b[31m\",-5,\n");
    let table = run.command("query", &[sql]).succeed().stdout;
    assert!(table.lines().count() == 3 && table.contains("=1+1") && !table.contains('\x1b'), "{table}");
}

#[test]
fn columns_of_any_type_and_name_come_out() {
    let scratch = Scratch::new();
    let run = store(&scratch, "");
    let sql = "SELECT 1.5 AS a, sum(2) AS a, DATE '2020-01-02' AS day, 'nan'::DOUBLE AS odd; -- a remark";
    assert_eq!(run.query(sql), [json!({"a": 1.5, "a_1": 2, "day": "2020-01-02", "odd": null})]);
    assert_eq!(run.query("FROM regions WHERE false").len(), 0);
    let piped =
        run.command("query", &["-", "--format", "csv"]).start_with_input(b"\xef\xbb\xbfSELECT 7 AS n\r\n");
    assert_eq!(piped.wait().stdout, "n\n7\n");
}

#[test]
fn a_query_changes_nothing_and_reaches_no_other_file() {
    let scratch = Scratch::new();
    let run = store(&scratch, "");
    let secret = scratch.write("secret.csv", "a\n1\n");
    let before = std::fs::read(scratch.path("run/profile.duckdb")).unwrap();
    for sql in [
        "DELETE FROM raw.regions",
        "DROP VIEW regions",
        "COPY regions TO 'secret.csv'",
        "FROM 'secret.csv'",
        "ATTACH 'other.duckdb'",
        "SET enable_external_access = true",
        "SELECT 1; DELETE FROM raw.regions",
    ] {
        run.command("query", &[sql]).refused();
    }
    assert!(
        run.command("query", &["FROM regions", "-o", "run/profile.duckdb"]).refused().contains("holds a run")
    );
    run.command("query", &["SELEC", "-o", "secret.csv"]).refused();
    assert_eq!(std::fs::read(scratch.path("run/profile.duckdb")).unwrap(), before);
    assert_eq!(std::fs::read_to_string(secret).unwrap(), "a\n1\n");
}

#[test]
fn mistakes_get_one_line_with_the_cause() {
    let scratch = Scratch::new();
    let run = store(&scratch, "");
    assert!(run.command("query", &["SELECT nme FROM regions"]).refused().contains("nme"));
    assert!(run.command("query", &["SELECT FROM WHERE"]).refused().contains("syntax"));
    scratch.write("notes/a.txt", "not a database at all");
    let whole = std::fs::read(scratch.path("run/profile.duckdb")).unwrap();
    scratch.write("cut.duckdb", &whole[..5000]);
    for (path, cause) in [
        ("absent", "cannot open"),
        ("notes", "not a run"),
        ("notes/a.txt", "not a run"),
        ("cut.duckdb", "damaged"),
    ] {
        let line = scratch.run(path).command("query", &["SELECT 1"]).refused();
        assert!(line.contains(cause) && line.contains(path), "{line}");
    }
}

#[test]
fn a_newer_format_is_refused() {
    let scratch = Scratch::new();
    let run = store(&scratch, &format!("UPDATE raw.format SET version = {}", FORMAT_VERSION + 1));
    assert!(run.command("report", &[]).refused().contains("install a newer"));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let scratch = Scratch::new();
    store(&scratch, "");
    let script = "\"$0\" query run 'FROM range(100000000)' | head -n 1";
    let ended = scratch.command("sh").args(["-c", script]).arg(rocprof_dist()).stdin(Stdio::null()).succeed();
    assert_eq!((ended.stdout.as_str(), ended.stderr.as_str()), ("range\n", ""));
}

#[test]
fn stock_duckdb_reads_every_view_and_its_comments() {
    let scratch = Scratch::new();
    store(&scratch, "");
    let script = "import duckdb, json
db = duckdb.connect('run/profile.duckdb', read_only=True, config={'autoload_known_extensions': False})
views = [name for name, in db.sql('SHOW TABLES').fetchall()]
rows = {view: len(db.table(view).fetchall()) for view in views}
bare = db.sql(\"SELECT table_name, column_name FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal AND comment IS NULL\")
print(json.dumps([duckdb.__version__[:3], rows, bare.fetchall()]))";
    let read = scratch.command(python()).args(["-c", script]).succeed().json();
    assert_eq!((&read[0], &read[1]["regions"], &read[2]), (&json!("1.4"), &json!(1), &json!([])));
    let manual = std::fs::read_to_string(repo("docs/schema.md")).unwrap();
    for view in read[1].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{view}`")), "docs/schema.md does not list {view}");
    }
}

#[test]
fn the_output_files_ending_chooses_the_format_unless_a_flag_does() {
    let scratch = Scratch::new();
    let run = store(&scratch, "");
    for flags in [&["-o", "a.CSV"][..], &["-o", "a.json", "--format", "csv"]] {
        run.command("query", &[&["SELECT 1 AS a, 2 AS b"], flags].concat()).succeed();
        assert_eq!(std::fs::read_to_string(scratch.path(flags[1])).unwrap(), "a,b\n1,2\n");
    }
}
