//! Published workloads, against what rocprof-compute printed for them.

use std::fs::read_to_string;

use serde_json::Value;
use support::{Launch, Scratch, shared_data};

use super::{analyze, assert_near, metric};
use crate::export::{imported, read, sample};

/// Half of the tool's last digit.
const ROUNDING: f64 = 0.00501;

fn profile(set: &str, options: &[&str]) -> Option<Value> {
    let scratch = Scratch::new();
    let run = imported(&scratch, &format!("rocprof-compute/{set}"))?;
    let profile = analyze(&run, options)["kernels"][0]["profiles"][0].take();
    assert_eq!(profile["warnings"], serde_json::json!([]), "{set}");
    Some(profile)
}

/// The tool leaves a cell empty where it has no value.
#[track_caller]
fn assert_printed(metric: &Value, field: &str, printed: &str) {
    let is_same = match (metric[field].as_f64(), printed.trim().parse::<f64>()) {
        (Some(found), Ok(printed)) => (found - printed).abs() <= ROUNDING,
        (found, printed) => found.is_none() && printed.is_err(),
    };
    assert!(is_same, "{field} is not {printed:?} in {metric}");
}

#[test]
fn speed_of_light_on_mi300x_is_the_tools() {
    for set in ["ubench-coalesced-mi300x", "ubench-bank-conflict-mi300x"] {
        let Some(profile) = profile(set, &[]) else { return };
        let path = shared_data(&format!("rocprof-compute/{set}/analyze/2.1_Speed-of-Light.csv")).unwrap();
        let table = read_to_string(path).unwrap();
        assert_eq!(table.lines().count(), 32);
        for line in table.lines().skip(1) {
            let [name, value, _, peak, percent] = Vec::from_iter(line.split(','))[..] else {
                panic!("{line}")
            };
            let metric = metric(&profile, name);
            assert_printed(metric, "value", value);
            assert_printed(metric, "percent_of_peak", percent);
            // That version doubled these, beyond AMD's 1307.4 TFLOP/s and 2614.9 TOP/s for dense matrices.
            if ["MFMA FLOPs (BF16)", "MFMA FLOPs (F16)", "MFMA IOPs (Int8)"].contains(&name) {
                assert_near(&metric["peak"], peak.parse::<f64>().unwrap() / 2.0, ROUNDING);
            } else {
                assert_printed(metric, "peak", peak);
            }
        }
    }
}

#[test]
fn speed_of_light_on_mi200_is_the_tools() {
    let Some(profile) = profile("omniperf-matmul-mi200", &[]) else { return };
    let output =
        read_to_string(shared_data("rocprof-compute/omniperf-matmul-mi200/analysis.txt").unwrap()).unwrap();
    // By that version's numbers. Its IPC and occupancy have since been redefined, and its fetch bandwidth dropped.
    let ids = "valu_flops valu_iops mfma_flops_bf16 mfma_flops_f16 mfma_flops_f32 mfma_flops_f64 mfma_iops_i8 \
        active_cus salu_utilization valu_utilization mfma_utilization valu_active_threads - lds_bandwidth \
        lds_bank_conflicts instruction_cache_hit_rate instruction_cache_bandwidth scalar_cache_hit_rate \
        scalar_cache_bandwidth l1_hit_rate l1_bandwidth l2_hit_rate hbm_read_bandwidth hbm_write_bandwidth \
        hbm_read_latency hbm_write_latency - - instruction_fetch_latency";
    for (number, id) in ids.split(' ').enumerate().filter(|(_, id)| *id != "-") {
        let line = output.lines().find(|line| line.starts_with(&format!("│ 2.1.{number} "))).unwrap();
        let cells = Vec::from_iter(line.split('│'));
        assert_printed(metric(&profile, id), "value", cells[3]);
        // That version halved this peak.
        if id != "mfma_flops_bf16" {
            assert_printed(metric(&profile, id), "peak", cells[5]);
        }
    }
}

#[test]
fn rates_are_means_over_dispatches_under_measured_ceilings() {
    let Some(profile) = profile("vcopy-mi200", &[]) else { return };
    // From `rocprof-compute analyze` 3.3.0.
    for (id, value) in [
        ("hbm_read_bandwidth", 488.09),
        ("hbm_write_bandwidth", 380.82),
        ("l2_bandwidth", 1502.71),
        ("l2_hit_rate", 35.09),
        ("l1_bandwidth", 1952.15),
        ("valu_iops", 427.03),
    ] {
        assert_near(&metric(&profile, id)["value"], value, ROUNDING);
    }
    assert_near(&profile["roofline"]["roofs"][0]["ceiling"], 1388.9302, 2.0);
    assert_eq!(profile["roofline"]["limit"]["resource"], "HBM");
}

#[test]
fn peaks_on_mi350_are_the_tools() {
    // The GPU of the tool's database.
    let options = ["cu_per_gpu=256", "max_sclk=2200", "max_mclk=1900", "sqc_per_gpu=128"]
        .map(|spec| ["--gpu-spec", spec]);
    let Some(profile) = profile("vcopy-mi350", options.as_flattened()) else { return };
    // For F6F4 the tool has 16834 operations a cycle, and the specification 16384.
    let sql = "SELECT metric_name, iif(metric_name LIKE '%F6F4%', value / 16834 * 16384, value)
        FROM compute_workload_metric_view
        WHERE metric_id LIKE '2.1.%' AND value_name = 'Peak' AND value > 0 AND metric_name NOT LIKE '%CU%'";
    let peaks =
        read(&Scratch::new(), "sqlite", &[&sample("rocprof-compute/analysis-db").unwrap(), "-"], &[sql]);
    assert!(peaks[0].as_array().unwrap().len() > 25);
    for row in peaks[0].as_array().unwrap() {
        assert_printed(metric(&profile, row[0].as_str().unwrap()), "peak", &row[1].to_string());
    }
}

#[test]
fn rounded_timestamps_leave_rates_unavailable() {
    let scratch = Scratch::new();
    let Some(run) = imported(&scratch, "rocprof-compute/vcopy-mi300x") else { return };
    let sql = "SELECT count(value) FROM kernel_metrics WHERE unit LIKE 'G%/s'";
    assert_eq!(run.integer(sql), 0);
    assert!(run.number("SELECT value FROM kernel_metrics WHERE metric = 'l2_hit_rate'") > 0.0);
    let text = run.command("analyze", &[]).succeed().stdout;
    let rows = text.lines().filter(|line| line.contains("duration is zero") && !line.contains("FLOP rate"));
    assert_eq!(rows.count(), 1, "{text}");
}

#[test]
fn the_page_says_what_its_flop_rates_leave_out() {
    let scratch = Scratch::new();
    let Some(run) = crate::export::imported(&scratch, "rocprof-compute/ubench-bank-conflict-mi300x") else {
        return;
    };
    let page = run.command("report", &["--format", "html"]).succeed().stdout;
    assert!(page.contains("The rate leaves out what was not collected: MFMA F8."));
}
