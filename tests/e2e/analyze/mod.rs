//! `analyze`, and the view `kernel_metrics`.

mod published;
mod rotating;

use serde_json::Value;
use support::{Launch, Run};

#[track_caller]
fn analyze(run: &Run, options: &[&str]) -> Value {
    run.command("analyze", &["--format", "json"]).args(options).succeed().json()
}

/// The metric of this id or name in a profile.
#[track_caller]
fn metric<'a>(profile: &'a Value, wanted: &str) -> &'a Value {
    let mut metrics = profile["metrics"].as_array().unwrap().iter();
    metrics.find(|metric| metric["metric"] == wanted || metric["name"] == wanted).expect(wanted)
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    assert!(
        found.as_f64().is_some_and(|found| (found - expected).abs() <= tolerance),
        "{found} is not {expected}"
    );
}
