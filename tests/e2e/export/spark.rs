//! The Spark job, against `report`.

use serde_json::Value;
use support::{Launch, Run, Scratch, python, repo};

use super::{export, imported, recorded};

const JOB: &str = "examples/spark/rank_tables.py";

fn table(scratch: &Scratch, name: &str) -> Vec<Value> {
    let mut files = scratch.path("tables").join(name).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let file = files.find(|path| path.extension().is_some_and(|extension| extension == "json")).unwrap();
    std::fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_same(found: &[Value], expected: &Value, key: &str, fields: &[&str]) {
    let expected = expected.as_array().unwrap();
    assert!(!found.is_empty() && found.len() == expected.len(), "{found:?}\n{expected:?}");
    for expected in expected {
        let found = found.iter().find(|found| found[key] == expected[key]).unwrap();
        fields.iter().for_each(|field| assert_eq!(found[field], expected[field], "{field} of {expected}"));
    }
}

fn check(scratch: &Scratch, run: &Run) {
    export(run, "parquet", "out", &[]);
    let mut job = scratch.command(python());
    let arguments =
        "--master local[2] --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=2 pyspark-shell";
    job.envs([("PYSPARK_SUBMIT_ARGS", arguments), ("SPARK_LOCAL_IP", "127.0.0.1")]);
    let finished = job.arg(repo(JOB)).args(["out", "tables", "--format", "json"]).start();
    let finished = finished.wait_at_most(std::time::Duration::from_secs(900));
    assert!(finished.status.success(), "{finished}");

    let report = run.report();
    assert_same(&table(scratch, "per_rank"), &report["ranks"], "rank", &["host", "useful_ns", "mpi_ns"]);
    let fields = ["calls", "total_ns", "min_ns", "mean_ns", "max_ns", "min_rank", "max_rank"];
    assert_same(&table(scratch, "imbalance"), &report["calls"], "name", &fields);
    let efficiency = &table(scratch, "efficiency")[0];
    assert_eq!(efficiency["elapsed_ns"], report["window"]["elapsed_ns"]);
    for name in ["parallel", "load_balance", "communication"] {
        let [found, expected] =
            [efficiency, &report["efficiency"]].map(|values| values[name].as_f64().unwrap());
        assert!((found - expected).abs() < 1e-9, "{name}: {found} is not {expected}");
    }
}

#[test]
#[ignore = "needs Java and pyspark"]
fn the_job_agrees_with_report_on_recorded_runs() {
    for options in [&[][..], &["--totals-only"]] {
        let scratch = Scratch::new();
        check(&scratch, &recorded(&scratch, options));
    }
}

#[test]
#[ignore = "needs Java and pyspark"]
fn the_job_agrees_with_report_on_a_published_trace() {
    let scratch = Scratch::new();
    let Some(run) = imported(&scratch, "otf2/stencil4d-32") else { return };
    check(&scratch, &run);
}

#[test]
#[ignore = "needs pyspark"]
fn the_job_is_typed() {
    Scratch::new().command(python()).args(["-m", "mypy", "--strict"]).arg(repo(JOB)).succeed();
}
