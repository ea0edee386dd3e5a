//! One planted run of rocprofv3, in the forms that the published files do not show.

use serde_json::{Value, json};
use support::{Launch, Scratch, python, repo, shared_data};

use super::{COUNTER_HEADER, import, kernel_trace, refused};

const COUNTERS: &str = "SELECT dispatch, kernel, name, value, duration_ns FROM counters ORDER BY ALL";

fn counters() -> Value {
    json!([
        [1, "f(int, float)", "FETCH_SIZE", 1552.5625, 400],
        [1, "f(int, float)", "SQ_WAVES", 16384.0, 400]
    ])
}

#[test]
fn csv_as_people_save_it_gives_the_same_counters() {
    let rows = |delimiter: &str, fetched: &str, waves: &str| {
        let row = |name, value| {
            ["1", "Agent 2", "77", "\"f(int, float)\"", name, value, "5000000100", "5000000500"]
                .join(delimiter)
        };
        [COUNTER_HEADER.replace(',', delimiter), row("FETCH_SIZE", fetched), row("SQ_WAVES", waves)]
    };
    let clean = rows(",", "1552.562500", "1.63840000e+04");
    let reversed = rows("\t", "1552.5625", "16384").map(|row| Vec::from_iter(row.rsplit('\t')).join("\t"));
    let scratch = Scratch::new();
    for saved in [
        format!("\u{feff}{}\r\n", clean.join("\r\n")).into_bytes(),
        rows(";", "1.552,5625", "16.384").join("\n").into_bytes(),
        format!("Run of 3 May,,\n\n{}\n,,,,,,,\n{}\n\n{}\n", clean[0].to_lowercase(), clean[1], clean[2])
            .into_bytes(),
        format!("\u{feff}{}", reversed.join("\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        scratch.write("saved.csv", &saved);
        assert_eq!(import(&scratch, &["saved.csv"]).rows(COUNTERS), counters(), "{}", saved.escape_ascii());
    }
    scratch.write("saved.csv", rows(",", "\"1,552\"", "16384").join("\n"));
    refused(&scratch, &["saved.csv"], &["line 2", "\"1,552\"", "decimal comma"]);
}

#[test]
fn a_wide_table_may_have_remarks() {
    let scratch = Scratch::new();
    let header = "Dispatch_ID,GPU_ID,Kernel_Name,FETCH_SIZE,Remarks,SQ_WAVES,Start_Timestamp,End_Timestamp";
    scratch.write(
        "wide.csv",
        format!("{header}\n1,0,\"f(int,\u{a0}float) [clone .kd]\",1552.5625,checked,16384,100,500\n"),
    );
    assert_eq!(import(&scratch, &["wide.csv"]).rows(COUNTERS), counters());
}

#[test]
fn a_number_in_doubt_is_no_remark() {
    let scratch = Scratch::new();
    let write = |waves: &str| {
        let header = "Index,KernelName,Remarks,Wavefronts,BeginNs,EndNs";
        scratch.write("wide.csv", format!("{header}\n0,f,\"fast, good\",\"{waves}\",100,500\n"))
    };
    for waves in ["34,056", "-34,056", "34,05,6", "99.5%", "#DIV/0!"] {
        write(waves);
        refused(&scratch, &["wide.csv"], &["line 2", "Wavefronts", waves]);
    }
    write("1,034,056");
    let run = import(&scratch, &["wide.csv"]);
    assert_eq!(run.rows("SELECT name, value FROM counters"), json!([["Wavefronts", 1_034_056.0]]));
    scratch.write("sysinfo.csv", "gpu_arch,cu_per_gpu,max_sclk\ngfx942,304,\"2,100\"\n");
    refused(&scratch, &["wide.csv"], &["sysinfo.csv: line 2", "max_sclk", "decimal comma"]);
}

#[test]
fn json_gives_calls_markers_copies_and_counters_in_any_order_of_keys() {
    let dispatch = json!({"agent_id": {"handle": 41}, "queue_id": {"handle": 3}, "kernel_id": 9, "dispatch_id": 1,
        "workgroup_size": {"x": 64, "y": 1, "z": 1}, "grid_size": {"x": 1024, "y": 2, "z": 1}});
    let record = |kind: i64, operation: i64, id: i64, start_ns: i64, more: Value| {
        let mut record = json!({"kind": kind, "operation": operation, "thread_id": 77, "correlation_id": {"internal": id, "external": 0},
            "start_timestamp": 5_000_000_000 + start_ns, "end_timestamp": 5_000_000_400 + start_ns});
        record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        record
    };
    let values = [(7, 1552.5625), (u64::MAX, 16_000.0), (u64::MAX, 384.0)]
        .map(|(id, value)| json!({"counter_id": {"handle": id}, "value": value}));
    let mut process = json!({
        "metadata": {"pid": 77, "node": {"hostname": "n1"}},
        "agents": [{"id": {"handle": 40}, "type": 1, "node_id": 0}, {"id": {"handle": 41}, "type": 2, "node_id": 2, "name": "gfx90a"}],
        "counters": [{"id": {"handle": 7}, "name": "FETCH_SIZE"}, {"id": {"handle": u64::MAX}, "name": "SQ_WAVES"}],
        "strings": {
            "buffer_records": [
                {"kind": "HIP_RUNTIME_API_EXT", "operations": ["hipFree", "hipLaunchKernel"]},
                {"kind": "MARKER_CORE_RANGE_API", "operations": ["roctxThreadRangeA"]},
                {"kind": "MEMORY_COPY", "operations": ["MEMORY_COPY_NONE", "MEMORY_COPY_HOST_TO_DEVICE"]}],
            "marker_api": [{"key": 1, "value": "step"}]},
        "kernel_symbols": [{"kernel_id": 9, "kernel_name": "_Z1fif.kd"}],
        "callback_records": {"counter_collection": [
            {"dispatch_data": record(3, 0, 2, 100, json!({"dispatch_info": dispatch})), "records": values}]},
        "buffer_records": {
            "kernel_dispatch": [record(3, 0, 2, 100, json!({"dispatch_info": dispatch}))],
            "hip_api": [record(0, 1, 2, 10, json!({}))],
            "marker_api": [record(1, 0, 1, 0, json!({}))],
            "memory_copy": [record(2, 1, 3, 900, json!({"src_agent_id": {"handle": 40}, "dst_agent_id": {"handle": 41}, "bytes": 4096}))]},
    });
    let events = "SELECT o.name, start_ns, architecture, coalesce(bytes, grid_x * grid_y) FROM gpu_ops o JOIN gpus g ON g.id = gpu
        UNION ALL SELECT name, start_ns, api, correlation FROM api_calls UNION ALL SELECT name, start_ns, NULL, tid FROM regions ORDER BY 2";
    let expected = json!([
        ["step", 0, null, 77],
        ["hipLaunchKernel", 10, "hip", 2],
        ["f(int, float)", 100, "gfx90a", 2048],
        ["host to device", 900, "gfx90a", 4096]
    ]);
    let scratch = Scratch::new();
    // The same run's CSV must not double its events.
    scratch.write("in/77_kernel_trace.csv", kernel_trace("f(int, float)", 5_000_000_100));
    for _ in 0..2 {
        scratch.write("in/77_results.json", json!({"rocprofiler-sdk-tool": [process]}).to_string());
        let run = import(&scratch, &["in"]);
        assert_eq!((run.rows(events), run.rows(COUNTERS)), (expected.clone(), counters()));
        process.sort_all_objects();
    }
}

#[test]
fn rocpd_schema_4_gives_what_schema_3_gives() {
    let Some(sample) = shared_data("rocpd/mi300x-bmm/7c54742d4e55/15_results.db") else { return };
    let scratch = Scratch::new();
    scratch
        .command(python())
        .arg(repo("tests/workloads/import/rocpd_4.py"))
        .arg(&sample)
        .arg("4.db")
        .succeed();
    let sql = "SELECT o::VARCHAR FROM gpu_ops o UNION ALL SELECT a::VARCHAR FROM api_calls a ORDER BY ALL";
    assert_eq!(import(&scratch, &["4.db"]).rows(sql), import(&scratch, &[sample]).rows(sql));
}

#[test]
fn a_kernel_that_is_named_like_a_formula_stays_text() {
    let scratch = Scratch::new();
    scratch.write("k.csv", kernel_trace("=1+1", 1000));
    let run = import(&scratch, &["k.csv"]);
    assert_eq!(run.value("SELECT name FROM gpu_ops"), "=1+1");
    let csv = run.command("query", &["SELECT name FROM gpu_ops", "--format", "csv"]).succeed().stdout;
    assert_eq!(csv.lines().nth(1).map(|cell| cell.trim_matches('"')), Some("'=1+1"));
}
