//! Counters in one run, and the `counters` command.

use serde_json::{Value, json};
use support::{Launch, Scratch, StandIn, shared_data};

use super::Site;

/// The passes that each kernel's dispatches got, in order.
const PASSES: &str = "
    SELECT rank, name, string_agg(coalesce(measured::VARCHAR, '-'), '' ORDER BY dispatch) FROM gpu_ops
    LEFT JOIN (SELECT DISTINCT process, dispatch, pass AS measured FROM counters) USING (process, dispatch)
    WHERE kind = 'kernel' GROUP BY ALL ORDER BY 2, 1";

#[test]
fn groups_rotate_over_ranks_and_dispatches_and_skip_rccl() {
    let site = Site::new(StandIn::ROCM_7);
    let finished = site.job(&["--pmc", "FETCH_SIZE,WRITE_SIZE", "SQ_WAVES"], 2).arg("3").succeed();
    let run = site.run();
    assert_eq!(
        run.rows(PASSES),
        json!([
            [0, "ncclDevKernel_Generic(void*)", "------"],
            [1, "ncclDevKernel_Generic(void*)", "------"],
            [0, "once_", "0"],
            [1, "once_", "1"],
            [0, "scale(double*, int)", "010"],
            [1, "scale(double*, int)", "101"]
        ])
    );
    assert_eq!(
        run.rows(
            "SELECT c.pass, c.name, count(*) FROM counters c JOIN gpu_ops o USING (process, dispatch, gpu)
             WHERE value = 400 * length(c.name) + dispatch AND kernel = o.name AND duration_ns = end_ns - start_ns
             GROUP BY ALL ORDER BY 1, 2"
        ),
        json!([[0, "FETCH_SIZE", 4], [0, "SQ_WAVES", 4], [1, "WRITE_SIZE", 4]])
    );
    // Nothing is found by trial: each rank asks for its two groups, and no more.
    assert_eq!(StandIn::statistic(&finished, "configs"), 4);
    assert_eq!(site.diagnostics(), "counters_serialise_kernels");
    let report = run.command("report", &[]).succeed();
    assert!(report.stdout.contains("counters make each GPU run one kernel"), "{report}");
}

#[test]
fn each_preset_measures_what_analyze_needs() {
    let roofline =
        ["valu_flops", "mfma_flops_f64", "hbm_read_bandwidth", "hbm_write_bandwidth", "l1_bandwidth"];
    let cases: [(&str, &str, &[&str]); 5] = [
        ("roofline", "90402", &roofline),
        ("roofline", "90010", &roofline),
        (
            "memory",
            "90402",
            &["l2_hit_rate", "l2_bandwidth", "l1_hit_rate", "hbm_read_bandwidth", "lds_bandwidth"],
        ),
        ("occupancy", "90010", &["occupancy", "active_cus", "ipc", "valu_utilization", "mfma_utilization"]),
        (
            "speed-of-light",
            "90402",
            &["valu_iops", "vmem_utilization", "hbm_read_latency", "scalar_cache_hit_rate"],
        ),
    ];
    for (preset, gfx, needed) in cases {
        let site = Site::new(StandIn::ROCM_7);
        let finished = site.single(&["--preset", preset], "launch 8").env("STANDIN_GFX", gfx).succeed();
        let metrics = site.run().query("SELECT DISTINCT metric FROM kernel_metrics WHERE value IS NOT NULL");
        for metric in needed {
            assert!(metrics.contains(&json!({ "metric": metric })), "{preset} on {gfx} lacks {metric}");
        }
        let passes = site.run().integer("SELECT count(DISTINCT pass) FROM counters");
        assert_eq!(
            StandIn::statistic(&finished, "configs"),
            passes as u64,
            "the SDK refused a group of {preset}"
        );
    }
}

#[test]
fn each_job_of_a_file_keeps_its_filters() {
    let site = Site::new(StandIn::ROCM_7);
    let yaml = "jobs:\n- {pmc: [SQ_WAVES], kernel_include_regex: '^add_kernel\\(', kernel_iteration_range: '[2-3]'}\n\
                - {pmc: [GRBM_COUNT], kernel_exclude_regex: add, output_format: [csv]}\n";
    // As Windows saves it.
    let utf16 = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    site.scratch.write("pmc.yaml", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)));
    let finished = site.single(&["-i", "pmc.yaml"], "launch 4").succeed();
    assert!(finished.stderr.contains("no effect here: \"output_format\""), "{finished}");
    assert_eq!(
        site.run().rows(PASSES),
        json!([[0, "add_kernel(int)", "-00-"], [0, "multiply_kernel(int)", "1111"]])
    );
}

#[test]
fn a_group_that_the_gpu_refuses_is_split() {
    let site = Site::new(StandIn::ROCM_7);
    let options = [
        "--pmc",
        "SQ_WAVES SQ_CYCLES SQ_INSTS",
        "--kernel-exclude-regex",
        "add",
        "--kernel-iteration-range",
        "[1-2]",
        "4",
    ];
    site.single(&options, "launch 5").env("STANDIN_SQ_LIMIT", "2").succeed();
    assert_eq!(
        site.run().rows(PASSES),
        json!([[0, "add_kernel(int)", "-----"], [0, "multiply_kernel(int)", "01-0-"]])
    );
    assert_eq!(site.run().integer("SELECT count(DISTINCT name) FROM counters"), 3);
}

#[test]
fn a_mistake_is_refused_before_the_program_starts() {
    let site = Site::new(StandIn::ROCM_7);
    site.scratch.write("pmc.txt", "pmc: SQ_WAVES\nSQ_CYCLES\n");
    let cases: [(&[&str], &str); 8] = [
        (&["--pmc", "SQ_WAVE"], "no counter SQ_WAVE (nearest: SQ_WAVES,"),
        (&["--preset", "roofs"], "the presets are roofline"),
        (&["-i", "pmc.txt"], "pmc.txt: line 2"),
        (&["-i", "/dev/zero"], "larger than 1 MiB"),
        (&["--pmc", "SQ_WAVES", "--kernel-include-regex", "("], "not a regular expression"),
        (&["--kernel-include-regex", "add"], "none is given"),
        (&["--pmc", "SQ_WAVES", "--att"], "a run of its own"),
        (&["--pc-sampling-method", "stochastic", "--pc-sampling-interval", "1000"], "power of two"),
    ];
    for (options, expected) in cases {
        let line = site.record(options).args(["touch", "started"]).refused();
        assert!(line.contains(expected), "{options:?}: {line}");
    }
    assert!(!site.scratch.path("started").exists() && !site.scratch.path("run").exists());
}

#[test]
fn an_unknown_counter_that_only_the_rank_can_see_serialises_nothing() {
    let site = Site::new(StandIn::ROCM_7);
    let finished = site.single(&["--pmc", "SQ_WAVE"], "launch 1").env("ROCM_PATH", "/nowhere").succeed();
    assert_eq!(StandIn::statistic(&finished, "serialised"), 0);
    let message = site.run().value("SELECT message FROM diagnostics WHERE code = 'counter_unknown'");
    assert!(message.as_str().unwrap().contains("nearest: SQ_WAVES"), "{message}");
}

#[test]
fn the_command_lists_counters_and_shows_the_plan() {
    let site = Site::new(StandIn::ROCM_7);
    let listed = site.rocprof_dist(&["counters"]).succeed().stdout;
    assert!(
        listed.contains("TCC_HIT_sum") && listed.contains("roofline") && !listed.contains("CU_NUM"),
        "{listed}"
    );
    // FETCH_SIZE and WRITE_SIZE need five TCC counters on MI300, and four on MI200.
    for (gfx, groups) in
        [("90402", json!([["FETCH_SIZE"], ["WRITE_SIZE"]])), ("90010", json!([["FETCH_SIZE", "WRITE_SIZE"]]))]
    {
        let mut command =
            site.rocprof_dist(&["counters", "--format", "json", "--pmc", "FETCH_SIZE", "WRITE_SIZE"]);
        let plan = command.env("STANDIN_GFX", gfx).succeed().json();
        let planned = plan["gpus"][0]["groups"].as_array().unwrap();
        assert_eq!(Value::from_iter(planned.iter().map(|group| group["counters"].clone())), groups);
        assert!(planned.iter().all(|group| group["accepted"] == true));
    }
    assert!(
        site.rocprof_dist(&["counters", "--pmc", "tcc_hit_sum"]).refused().contains("nearest: TCC_HIT_sum")
    );
    assert!(site.rocprof_dist(&["counters"]).env("STANDIN_GPUS", "0").refused().contains("no AMD GPU"));
}

#[test]
fn a_login_node_plans_from_the_definitions() {
    let scratch = Scratch::new();
    let counters = ["A", "B", "C"]
        .map(|name| format!("  - {{name: {name}, definitions: [{{architectures: [gfx1], block: TA}}]}}\n"));
    scratch.write(
        "share/rocprofiler-sdk/counter_defs.yaml",
        format!("rocprofiler-sdk:\n  counters:\n{}", counters.concat()),
    );
    let plan = |architecture| {
        let mut command = scratch.rocprof_dist(&["counters", "--arch", architecture, "--pmc", "A,B,C"]);
        command.env("ROCM_PATH", scratch.dir());
        command
    };
    let text = plan("gfx1").succeed().stdout;
    assert!(text.ends_with("pass 0  TA 2/2\n  A B\npass 1  TA 1/2\n  C\n"), "{text}");
    assert!(plan("gfx2").refused().contains("it knows gfx1"));
}

#[test]
fn published_input_files_are_read() {
    let Some(folder) = shared_data("counter-input") else { return };
    let scratch = Scratch::new();
    let jobs = |file: &str| {
        let mut command = scratch.rocprof_dist(&["counters", "--format", "json", "-i"]);
        command.arg(folder.join(file)).env("ROCM_PATH", "/nowhere").succeed().json()["jobs"].clone()
    };
    let course = jobs("course/rocprof_counters.txt");
    assert_eq!(course.as_array().unwrap().len(), 12);
    assert_eq!(course[8]["pmc"], json!(["VALUUtilization", "VALUBusy", "SALUBusy"]));
    let amd = |file| jobs(&format!("sdk-tests/counter-collection/{file}"));
    for file in ["input3/input.json", "input3/input.yml"] {
        assert_eq!(amd(file), json!([{ "pmc": ["SQ_WAVES", "GRBM_COUNT"] }, { "pmc": ["GRBM_GUI_ACTIVE"] }]));
    }
    assert_eq!(amd("kernel_filtering/input.yml")[0]["kernel_iteration_range"], "1-2,3-4,5-6");
    assert_eq!(amd("kernel_filtering/input.json")[0]["kernel_exclude_regex"], "multiply");
    assert_eq!(amd("range_filtering/input_range.json")[0]["kernel_iteration_range"], "1,3,5,8-12");
    assert_eq!(
        jobs("sdk-tests/tracing-plus-counter-collection/input.txt")[3]["pmc"][1],
        "SQ_CYCLES:device=16384"
    );
}
