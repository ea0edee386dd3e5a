//! Files that others recorded. The expected figures are those that are published with them.

use serde_json::{Value, json};
use support::{Launch, Scratch, shared_data};

use super::import;

const KERNELS: &str = "SELECT count(*), count(DISTINCT name), sum(end_ns - start_ns)::BIGINT FROM gpu_ops WHERE kind = 'kernel'";

/// Imports a set, and compares the rows of each query.
#[track_caller]
fn check(set: &str, expected: &[(&str, Value)]) {
    let Some(path) = shared_data(set) else { return };
    let scratch = Scratch::new();
    let run = import(&scratch, &[path]);
    for (sql, rows) in expected {
        assert_eq!(run.rows(sql), *rows, "{set}: {sql}");
    }
}

fn kernels(count: i64, names: i64, total_ns: i64) -> (&'static str, Value) {
    (KERNELS, json!([[count, names, total_ns]]))
}

fn calls(rows: Value) -> (&'static str, Value) {
    ("SELECT api, count(*), sum(end_ns - start_ns)::BIGINT FROM api_calls GROUP BY api ORDER BY api", rows)
}

#[test]
fn kineto() {
    check("kineto/mi250-minitoy", &[kernels(14, 12, 110_881)]);
    check("kineto/mi300-bert-small", &[kernels(60, 11, 388_344)]);
    check("kineto/mi300-qwen", &[kernels(1516, 28, 43_062_042)]);
    let collectives =
        "SELECT count(*), sum(o.duration_ns)::BIGINT, count(c.bytes), min(members) FROM raw.gpu_collectives c
        JOIN raw.gpu_ops o USING (process, correlation) JOIN comms ON comms.id = comm";
    let missing = ("SELECT count FROM diagnostics WHERE code = 'ranks_missing'", json!([[1]]));
    check(
        "kineto/nccl-args",
        &[kernels(2700, 70, 162_532_340), (collectives, json!([[21, 46_876_493, 21, "0-1"]])), missing],
    );
}

#[test]
fn eight_ranks_become_one_run() {
    let sql = "SELECT rank, count(*), count(DISTINCT name), sum(end_ns - start_ns)::BIGINT,
        sum(end_ns - start_ns) FILTER (name LIKE 'nccl%')::BIGINT FROM gpu_ops WHERE kind = 'kernel' GROUP BY rank ORDER BY rank";
    let ranks = json!([
        [0, 245, 73, 6_832_000, 5_798_000],
        [1, 310, 73, 12_582_000, 11_336_000],
        [2, 246, 73, 4_560_000, 3_492_000],
        [3, 315, 76, 11_014_000, 9_774_000],
        [4, 251, 76, 7_713_000, 6_587_000],
        [5, 245, 73, 7_292_000, 6_251_000],
        [6, 246, 73, 4_609_000, 3_558_000],
        [7, 246, 73, 2_805_000, 1_746_000],
    ]);
    let matched = "SELECT count(DISTINCT ordinal), count(ordinal) FROM raw.gpu_collectives";
    let clocks = "SELECT max(abs(offset_ns)), bool_and(error_ns IS NOT NULL) FROM clocks";
    check("kineto/dlrm-8-ranks", &[(sql, ranks), (matched, json!([[8, 64]])), (clocks, json!([[0, true]]))]);
}

#[test]
fn rocpd() {
    let launched = "SELECT count(*) FROM gpu_ops o JOIN api_calls a USING (process, correlation) WHERE a.start_ns < o.start_ns";
    for (set, kernels_ns, calls_ns) in [
        ("", 2_594_734, 477_423_761),
        ("-rocm710", 4_052_746, 911_994_132),
        ("-transposed", 2_547_064, 387_651_406),
    ] {
        let gpus = ("SELECT count(*), min(architecture) FROM gpus", json!([[8, "gfx942"]]));
        let expected = [
            kernels(301, 2, kernels_ns),
            calls(json!([["hip", 624, calls_ns]])),
            (launched, json!([[301]])),
            gpus,
        ];
        check(&format!("rocpd/mi300x-bmm{set}"), &expected);
    }
    let all = "SELECT count(*), sum(end_ns - start_ns)::BIGINT, (SELECT count(*) FROM api_calls) + (SELECT count(*) FROM regions) FROM gpu_ops";
    check("rpd/raptor", &[(all, json!([[10_124, 416_625_081, 14_736]]))]);
}

#[test]
fn rocprof_compute() {
    let waves = "SELECT sum(value)::BIGINT, (SELECT count(*) FROM ranks),
        (SELECT min(value) FROM raw.gpu_properties WHERE name = 'hbmbw') FROM counters WHERE name = 'SQ_WAVES'";
    for (set, count, total_ns, sum, bandwidth) in [
        ("omniperf-matmul-mi200", 1, 351_842, 8385, Some(1378.9504)),
        ("ubench-bank-conflict-mi300x", 1, 6249, 16_384, Some(4171.5005)),
        ("ubench-coalesced-mi300x", 1, 3646, 1024, Some(4214.4229)),
        ("vcopy-mi200", 3, 52_320, 49_152, Some(1388.9302)),
        ("vcopy-mi300x", 3, 0, 49_152, None),
        ("vcopy-mi350", 3, 55_546, 49_152, None),
    ] {
        check(
            &format!("rocprof-compute/{set}"),
            &[kernels(count, 1, total_ns), (waves, json!([[sum, 1, bandwidth]]))],
        );
    }
    let long = "SELECT count(*), count(DISTINCT name), count(DISTINCT dispatch), (SELECT count(*) FROM gpu_ops) FROM counters";
    check("rocprof-compute/vcopy-mi300x-long-format", &[(long, json!([[6027, 2009, 3, 3]]))]);
    check(
        "rocprof-compute/vcopy-mi300x/pmc_perf.csv",
        &[("SELECT code FROM diagnostics WHERE code LIKE 'times%'", json!([["times_rounded"]]))],
    );
    check("rocprof-compute/analysis-db", &[kernels(10, 7, 1_284_933)]);
}

#[test]
fn separate_passes_merge_as_rocprof_compute_merged_them() {
    let Some(folder) = shared_data("rocprof-compute/vcopy-mi350") else { return };
    let all = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let passes = all.filter(|path| {
        ["pmc_perf_", "SQ_"]
            .iter()
            .any(|start| path.file_name().unwrap().to_str().unwrap().starts_with(start))
    });
    let scratch = Scratch::new();
    let (ours, theirs) =
        (import(&scratch, &Vec::from_iter(passes)), import(&scratch, &[folder.join("pmc_perf.csv")]));
    let sql = "SELECT rank, process, gpu, dispatch, kernel, name, value FROM counters ORDER BY ALL";
    assert_eq!(ours.rows(sql), theirs.rows(sql));
    assert_eq!(
        ours.rows("SELECT count(DISTINCT pass), (SELECT count(*) FROM gpu_ops) FROM counters"),
        json!([[13, 3]])
    );
}

#[test]
fn rocprof_v1() {
    check("rocprof-v1/laplacian", &[kernels(1004, 4, 2_610_787_312)]);
    check("rocprof-v1/blog-traces/HSA_trace", &[kernels(1, 1, 7840)]);
    check("rocprof-v1/blog-traces/HIP_trace", &[kernels(1, 1, 5280)]);
}

#[test]
fn rocprofv3_traces() {
    let copies = |count, total_ns| {
        (
            "SELECT count(*), sum(end_ns - start_ns)::BIGINT FROM gpu_ops WHERE kind = 'copy'",
            json!([[count, total_ns]]),
        )
    };
    let apis = calls(json!([["hip", 48, 267_518_501], ["hsa", 681, 38_939_185], ["memory", 18, 3_927_298]]));
    check("rocprofv3-csv/course-sys-trace", &[kernels(1, 1, 4_513_902), apis, copies(3, 222_218)]);
    check("rocprofv3-csv/hipkittens-old-kernel-trace", &[kernels(70, 16, 100_263_874)]);
    check(
        "rocprofv3-json/tracelens-908",
        &[kernels(43_915, 80, 4_441_741_378), ("SELECT count(*) FROM raw.gpu_collectives", json!([[1310]]))],
    );
    let excerpt = |name, expected| check(&format!("rocprofv3-csv/sdk-docs-2025-08/{name}.csv"), &[expected]);
    excerpt("kernel_trace", kernels(9, 4, 96_160));
    excerpt("memory_copy_trace", copies(4, 329_162));
    excerpt("rccl_trace", calls(json!([["rccl", 21, 430_140_109]])));
    excerpt(
        "marker_api_trace",
        ("SELECT count(*), sum(end_ns - start_ns)::BIGINT FROM regions", json!([[5, 4_962_639]])),
    );
    excerpt(
        "counter_collection",
        ("SELECT count(*), sum(value)::BIGINT FROM counters", json!([[4, 65_536]])),
    );
    excerpt("rocpd-to-csv", ("SELECT DISTINCT pid FROM processes", json!([[137]])));
}

#[test]
fn counter_passes_are_not_ranks() {
    let totals = |names: &str| {
        let sums =
            Vec::from_iter(names.split(' ').map(|name| format!("sum(value) FILTER (name = '{name}')")))
                .join(", ");
        format!(
            "SELECT (SELECT count(*) FROM ranks), count(DISTINCT pass), count(*), count(DISTINCT dispatch), {sums} FROM counters"
        )
    };
    let course = json!([[1, 12, 22, 1, 1552.5625, 99.699801]]);
    check("rocprofv3-csv/course-pmc-12-passes", &[(&totals("FETCH_SIZE L2CacheHit"), course)]);
    let kittens = json!([[1, 1, 724, 362, 580.0, 568.0]]);
    check("rocprofv3-csv/hipkittens-pmc-gfx950", &[(&totals("SQ_INSTS_LDS SQ_LDS_BANK_CONFLICT"), kittens)]);
    let llama = totals("FETCH_SIZE GRBM_EA_BUSY");
    let decode = [
        kernels(144, 17, 1_857_381),
        calls(json!([["hip", 920, 4_449_331]])),
        (&llama, json!([[1, 2, 374, 34, 42_346.687_5, 886_516.0]])),
    ];
    check("rocprofv3-csv/llama-decode", &decode);
    let prefill = json!([[1, 2, 594, 54, 1_253_229.687_5, 19_328_108.0]]);
    check(
        "rocprofv3-csv/llama-prefill",
        &[kernels(1128, 27, 66_066_571), calls(json!([["hip", 5, 1_411_305]])), (&llama, prefill)],
    );
}

#[test]
fn otf2() {
    let entered = "SELECT (SELECT count(*) FROM ranks), (SELECT count(*) FROM mpi_calls) + (SELECT count(*) FROM regions)
        + (SELECT count(*) FROM api_calls) + (SELECT count(*) FROM gpu_ops), (SELECT count(*) FROM telemetry)";
    let ends = "SELECT count(*) FILTER (is_send), count(ordinal), sum(bytes) FILTER (is_send)::BIGINT,
        (SELECT count(*) FROM raw.collective_parts) FROM raw.message_ends";
    for (set, readings) in [("ping-pong", 0), ("ping-pong-papi", 84 * 3)] {
        check(
            &format!("otf2/{set}"),
            &[(entered, json!([[2, 42, readings]])), (ends, json!([[16, 32, 8_355_840, 0]]))],
        );
    }
    check(
        "otf2/stencil4d-32",
        &[(entered, json!([[32, 1251, 0]])), (ends, json!([[512, 1024, 67_108_864, 96]]))],
    );
    let gpus = ("SELECT count(*), min(architecture) FROM gpus", json!([[2, "gfx942"]]));
    check("otf2/mi300-hip-metrics", &[(entered, json!([[1, 40, 72_584]])), gpus]);
}

#[test]
fn gzip_changes_nothing() {
    let sql = "SELECT name, start_ns, end_ns FROM gpu_ops UNION ALL SELECT name, start_ns, end_ns FROM mpi_calls ORDER BY ALL";
    for set in ["otf2/ping-pong", "rocpd/mi300x-bmm", "rocprof-v1/laplacian"] {
        let Some(path) = shared_data(set) else { return };
        let scratch = Scratch::new();
        scratch.command("cp").args(["-r", "--no-preserve=mode"]).arg(&path).arg("zipped").succeed();
        scratch.command("gzip").args(["-r", "zipped"]).succeed();
        assert_eq!(import(&scratch, &["zipped"]).rows(sql), import(&scratch, &[path]).rows(sql), "{set}");
    }
}
