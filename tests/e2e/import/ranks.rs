//! Which rank a file is.

use serde_json::json;
use support::{Kineto, Launch, Scratch, python, shared_data};

use super::{COUNTER_HEADER, import, kernel_trace, refused};

const NAMES: &str = "SELECT rank, name FROM gpu_ops ORDER BY name";

#[test]
fn what_is_ambiguous_is_asked_for() {
    let scratch = Scratch::new();
    scratch.write("in/task7-901_kernel_trace.csv", kernel_trace("a", 1000));
    scratch.write("in/task12-902_kernel_trace.csv", kernel_trace("b", 1000));
    refused(&scratch, &["in"], &["task7-901_kernel_trace.csv", "--rank-pattern", "--ranks-in-order"]);
    refused(&scratch, &["--rank-pattern", "job([0-9]+)", "in"], &["finds no rank", "task7"]);
    refused(&scratch, &["--rank-pattern", "task", "in"], &["brackets"]);
    assert_eq!(
        import(&scratch, &["--rank-pattern", "task([0-9]+)", "in"]).rows(NAMES),
        json!([[7, "a"], [12, "b"]])
    );
    assert_eq!(import(&scratch, &["--ranks-in-order", "in"]).rows(NAMES), json!([[0, "a"], [1, "b"]]));
    assert_eq!(import(&scratch, &["--rank", "3", "in"]).rows(NAMES), json!([[3, "a"], [3, "b"]]));
}

#[test]
fn passes_of_several_ranks_are_joined_by_kernel_and_occurrence() {
    let scratch = Scratch::new();
    for rank in 0..2 {
        // The second pass numbers its dispatches in another order.
        for (pass, counter, order) in [(1, "SQ_WAVES", ["a", "b", "a"]), (2, "TCC_HIT_sum", ["b", "a", "a"])]
        {
            let rows = order.iter().zip(1..).map(|(kernel, id)| {
                let occurrence = order[..id].iter().filter(|other| *other == kernel).count();
                format!("{id},1,{pass}0{rank},{kernel},{counter},{occurrence},{id}000,{id}500\n")
            });
            let path = format!("in/pmc_{pass}/rank{rank}_counter_collection.csv");
            scratch.write(&path, format!("{COUNTER_HEADER}\n{}", String::from_iter(rows)));
        }
    }
    let run = import(&scratch, &["in"]);
    let sql = "SELECT rank, dispatch, kernel, count(*), min(value) = max(value) FROM counters GROUP BY rank, process, gpu, dispatch, kernel ORDER BY ALL";
    let expected = (0..2).flat_map(|rank| {
        [(1, "a"), (2, "b"), (3, "a")].map(|(id, kernel)| json!([rank, id, kernel, 2, true]))
    });
    assert_eq!(run.rows(sql), serde_json::Value::from_iter(expected));
    assert_eq!(run.integer("SELECT count(*) FROM gpu_ops"), 6);
}

#[test]
fn processes_side_by_side_are_no_passes() {
    let scratch = Scratch::new();
    let counters = |pid: i64, kernel: &str, counter: &str, start_ns: i64| {
        format!("{COUNTER_HEADER}\n1,Agent 2,{pid},{kernel},{counter},1,{start_ns},{}\n", start_ns + 500)
    };
    scratch.write("traced/node/500_kernel_trace.csv", kernel_trace("a", 1000));
    scratch.write("traced/node/501_kernel_trace.csv", kernel_trace("b", 1010));
    scratch.write("traced/node/501_counter_collection.csv", counters(501, "b", "SQ_WAVES", 1010));
    scratch.write("counted/500_counter_collection.csv", counters(500, "a", "TCC_HIT_sum", 1000));
    scratch.write("counted/501_counter_collection.csv", counters(501, "b", "SQ_WAVES", 1010));
    scratch.write("hosts/east/500_counter_collection.csv", counters(500, "a", "TCC_HIT_sum", 1000));
    scratch.write("hosts/west/700_counter_collection.csv", counters(700, "b", "SQ_WAVES", 9000));
    for folder in ["traced", "traced/node", "counted", "hosts"] {
        refused(&scratch, &[folder], &["nothing tells the rank", "--ranks-in-order"]);
        assert_eq!(import(&scratch, &["--ranks-in-order", folder]).rows(NAMES), json!([[0, "a"], [1, "b"]]));
        let kernels = if folder == "hosts" { json!([[0, "a"]]) } else { json!([[0, "a"], [0, "b"]]) };
        assert_eq!(import(&scratch, &["--rank", "0", folder]).rows(NAMES), kernels, "{folder}");
    }
}

#[test]
fn windows_of_one_process_join_but_copies_are_refused() {
    let scratch = Scratch::new();
    let trace = Kineto { steps: 2, ..Kineto::new(0, 1) };
    trace.write(&scratch.write("in/early.json", ""));
    Kineto { offset_ns: 1_000_000_000, ..trace }.write(&scratch.path("in/late.json"));
    let run = import(&scratch, &["in", "in/late.json"]);
    assert_eq!(run.rows("SELECT count(DISTINCT process), count(*) FROM gpu_ops"), json!([[1, 12]]));
    trace.write(&scratch.path("in/copy.json"));
    refused(&scratch, &["in"], &["copy.json", "early.json", "same events"]);
}

#[test]
fn a_stored_environment_gives_the_rank_and_nothing_else() {
    const SECRET: &str = "planted-secret-4f9a";
    const EDIT: &str = "
import json, shutil, sqlite3, sys
for rank, variables in [(5, {'SLURM_PROCID': '0', 'RANK': '5'}), (2, {'OMPI_COMM_WORLD_RANK': '2'})]:
    database = sqlite3.connect(shutil.copyfile(sys.argv[1], f'{900 - rank}_results.db'))
    (table,) = database.execute(\"SELECT name FROM sqlite_master WHERE name GLOB 'rocpd_info_process_*'\").fetchone()
    environment = json.dumps({'API_TOKEN': sys.argv[2], **variables})
    database.execute(f'UPDATE {table} SET environment = ?, extdata = ?, pid = ?', [environment, environment, 900 - rank])
    database.commit()
";
    let Some(sample) = shared_data("rocpd/mi300x-bmm/7c54742d4e55/15_results.db") else { return };
    let scratch = Scratch::new();
    scratch.command(python()).args(["-c", EDIT]).arg(sample).arg(SECRET).succeed();
    let run = import(&scratch, &["895_results.db", "898_results.db"]);
    assert_eq!(run.rows("SELECT rank, pid FROM processes"), json!([[2, 898], [5, 895]]));
    // The file is compressed, so its tables are searched, not its bytes.
    let tables = run.query("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'raw'");
    let texts = tables.iter().map(|table| {
        format!("SELECT t::VARCHAR AS text FROM raw.{} t", table["table_name"].as_str().unwrap())
    });
    let all = Vec::from_iter(texts).join(" UNION ALL ");
    let sql = format!(
        "SELECT count(*) FILTER (text LIKE '%batched_gemm%') > 0, count(*) FILTER (text LIKE '%{SECRET}%') FROM ({all})"
    );
    assert_eq!(run.rows(&sql), json!([[true, 0]]));
}
