//! rocpd and the analysis database, through the views that AMD's tools define.

use serde_json::json;
use support::{Scratch, shared_data};

use super::planted::{self, EARLY_NS};
use super::{export, read, spans};

/// The database in a published set.
pub fn sample(set: &str) -> Option<String> {
    let mut paths = vec![shared_data(set)?];
    while let Some(path) = paths.pop() {
        if path.extension().is_some_and(|extension| extension == "db") {
            return Some(path.display().to_string());
        }
        paths.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
    }
    panic!("{set} holds no database");
}

#[test]
fn rocpd_has_all_ranks_in_one_set_of_tables() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    let stale_log = scratch.write("out-wal", "of the file that is replaced");
    export(&run, "rocpd", "out", &[]);
    assert!(!stale_log.exists());
    let sets = "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name LIKE 'rocpd_info_node_%'";
    let environments = "SELECT environment FROM rocpd_info_process";
    let launches = "SELECT count(*), sum(r.pid = k.pid) FROM rocpd_region r JOIN rocpd_event a ON a.id = r.event_id
        JOIN rocpd_event b ON b.stack_id = a.stack_id AND a.stack_id != 0 JOIN rocpd_kernel_dispatch k ON k.event_id = b.id";
    let ranks = [0, 1, 70].map(|rank| [json!({"ROCPROF_DIST_RANK": rank.to_string()}).to_string()]);
    assert_eq!(
        read(&scratch, "sqlite", &["out", "-"], &[sets, environments, launches]),
        json!([[[1]], ranks, [[4, 4]]])
    );

    let Some(sample) = sample("rocpd/mi300x-bmm") else { return };
    let queries = [
        "SELECT p.extdata ->> 'rank', s.name, s.start, s.duration FROM (
            SELECT nid, pid, name, start, iif(extdata ->> 'unfinished', NULL, duration) AS duration FROM regions
            UNION ALL SELECT nid, pid, name, start, duration FROM kernels
            UNION ALL SELECT nid, pid, name, start, duration FROM memory_copies) s
        JOIN rocpd_info_process p USING (nid, pid) ORDER BY 1, 2, 3, 4",
        "SELECT kernel_name, counter_name, value, grid_size, vgpr_count FROM counters_collection WHERE nid = 2",
        "SELECT src_agent_type, dst_agent_type, size FROM memory_copies WHERE nid = 2",
        "SELECT name, total_calls, total_duration FROM top_kernels",
        "SELECT s.name, timestamp, value FROM samples s JOIN rocpd_pmc_event USING (event_id) WHERE nid = 2",
    ];
    let expected = json!([
        spans(&run, "true", EARLY_NS + 1),
        [["=1+1", "TCC_HIT_sum", 30.0, 256, 12], ["=1+1", "TCC_MISS_sum", 10.0, 256, 12]],
        [["GPU", "CPU", 4096]],
        [["=1+1", 2, 2.0], ["gemm", 2, 1.0]],
        [["GPU 2 power", 1501, 90.0], ["GPU 2 power", 4501, 250.5]]
    ]);
    assert_eq!(read(&scratch, "sqlite", &["out", &sample], &queries), expected);
}

#[test]
fn the_analysis_database_has_times_and_metrics() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    export(&run, "rocprof-compute", "out", &[]);
    let queries = [
        "SELECT kernel_name, dispatch_count, duration_ns_sum, duration_ns_median FROM compute_kernel_view ORDER BY 1",
        "SELECT kernel_name, metric_name, value FROM compute_kernel_metric_view WHERE value_name = 'Avg'",
        "SELECT metric_name, value FROM compute_workload_metric_view WHERE value_name = 'Pct of Peak'",
        "SELECT schema_version, roofline_bench_extdata ->> 'FP64Flops' FROM compute_metadata, compute_workload",
    ];
    let expected = json!([
        [["=1+1", 2, 2000, 1000.0], ["gemm", 2, 1000, 500.0]],
        [["=1+1", "L2 Cache Hit Rate", 75.0]],
        [["L2 Cache Hit Rate", 75.0]],
        [["1.3.0", 12800.0]]
    ]);
    for views in ["-".into()].into_iter().chain(sample("rocprof-compute/analysis-db")) {
        assert_eq!(read(&scratch, "sqlite", &["out", &views], &queries), expected, "{views}");
    }
}
