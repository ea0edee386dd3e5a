//! The analysis at scale: matching, waits, causes and the report, on a made-up job of 1,024 ranks.

use schemas::Writer;
use std::time::Instant;
use support::synthetic::Stencil;
use support::{Launch, Scratch, Table, Target, Usage};

pub fn run(table: &mut Table) {
    measure(table, 10, 10.0, 1000.0);
}

pub fn large(table: &mut Table) {
    measure(table, 100, 100.0, 4000.0);
}

fn measure(table: &mut Table, millions: i64, most_s: f64, most_mb: f64) {
    let (scratch, job) = (Scratch::new(), Stencil::new(1024, millions * 1_000_000));
    let run = scratch.run("profile.duckdb");
    let mut writer = Writer::create(&run.path).unwrap();
    job.fill(&mut writer);
    writer.store().unwrap();

    // SAFETY: only gives free memory back, so that earlier benchmarks do not count.
    unsafe { libc::malloc_trim(0) };
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let started = Instant::now();
    analysis::derive(&mut writer).unwrap();
    writer.finish().unwrap();
    let report = run.report();
    let seconds = started.elapsed().as_secs_f64();
    let peak_mb = Usage::of(std::process::id() as i32).peak_mb;

    assert_eq!(report["matching"]["messages"], 4 * job.ranks * job.steps);
    assert_eq!(report["findings"][0]["ranks"], serde_json::json!([job.slow_rank()]));
    assert_eq!(report["findings"][0]["function"], "relax");
    let what = format!("{millions} million calls, 1,024 ranks");
    table.row(&format!("{what}: match, analyse and report"), seconds, "s", Target::AtMost(most_s));
    table.row(&format!("{what}: peak memory"), peak_mb, "MB", Target::AtMost(most_mb));
    let bytes = run.path.metadata().unwrap().len() as f64 / job.calls() as f64;
    table.row(&format!("{what}: store, with derived tables"), bytes, "B/call", Target::AtMost(24.0));
    table.row(
        &format!("{what}: report again"),
        run.command("report", &[]).succeed().elapsed.as_secs_f64(),
        "s",
        Target::None,
    );
    if millions <= 10 {
        let narrowed = run.command("report", &["--from", "1s"]).succeed().elapsed;
        table.row(&format!("{what}: report --from"), narrowed.as_secs_f64(), "s", Target::AtMost(most_s));
    }
}
