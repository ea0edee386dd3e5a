//! OpenCL on a real runtime, PoCL.

use serde_json::json;
use support::{Launch, Scratch, compile, opencl, repo};

/// Records one of the programs in `commands.c`. `unset` names variables to take from it.
fn record(scratch: &Scratch, run: &str, unset: &[&str], program: &str) -> String {
    let mut command = scratch.rocprof_dist(&["-o", run, "--", "env"]);
    command.args(unset.iter().flat_map(|name| ["-u", name])).arg(opencl::commands()).arg(program);
    command.envs(opencl::environment()).succeed().stdout
}

#[test]
fn every_kind_of_command_is_recorded_once_and_the_program_sees_no_change() {
    let scratch = Scratch::new();
    let alone = scratch.command(opencl::commands()).arg("every-kind").envs(opencl::environment()).succeed();
    assert!(alone.stdout.ends_with("results 8 7 6\n"), "{alone}");
    // Older loaders have no layers, and a program that uses `dlopen` passes our exports by.
    for (name, unset) in [("both", &[][..]), ("exports", &["OPENCL_LAYERS"]), ("layer", &["LD_PRELOAD"])] {
        assert_eq!(record(&scratch, name, unset, "every-kind"), alone.stdout, "{name}");
        let operations = scratch.run(name).rows(
            "SELECT c.name AS call, o.kind, o.bytes, o.grid_x, o.workgroup_x, count(*) AS n
             FROM gpu_ops o JOIN api_calls c USING (process, correlation)
             WHERE c.api = 'opencl' AND o.start_ns >= c.start_ns AND o.end_ns >= o.start_ns
               AND (o.kind <> 'kernel' OR o.name = 'add_one')
             GROUP BY ALL ORDER BY min(c.start_ns)",
        );
        let expected = json!([
            ["clEnqueueNDRangeKernel", "kernel", null, 256, 64, 6],
            ["clEnqueueFillBuffer", "fill", 512, null, null, 1],
            ["clEnqueueCopyBuffer", "copy", 128, null, null, 1],
            ["clEnqueueWriteBuffer", "copy", 64, null, null, 1],
            ["clEnqueueWriteImage", "copy", 96, null, null, 1],
            ["clEnqueueReadBufferRect", "copy", 24, null, null, 1],
            ["clEnqueueTask", "kernel", null, 1, null, 1],
            ["clEnqueueReadBuffer", "copy", 1024, null, null, 1],
        ]);
        assert_eq!(operations, expected, "{name}");
    }
}

#[test]
fn nothing_waits_for_a_gated_kernel_and_one_that_never_ran_is_counted() {
    let scratch = Scratch::new();
    record(&scratch, "run", &[], "gated");
    let run = scratch.run("run");
    let after_the_gate = "SELECT count(*) AS n, count(*) FILTER (
        start_ns > (SELECT end_ns FROM api_calls WHERE name = 'clFinish')) AS later FROM gpu_ops";
    assert_eq!(run.rows(after_the_gate), json!([[100, 100]]));
    assert_eq!(run.integer("SELECT count FROM diagnostics WHERE code = 'opencl_unfinished'"), 1);
}

#[test]
fn a_stuck_command_on_an_unordered_queue_holds_no_other_back() {
    let scratch = Scratch::new();
    record(&scratch, "run", &[], "unordered");
    assert_eq!(scratch.run("run").integer("SELECT count(*) FROM gpu_ops"), 200);
}

#[test]
fn what_the_program_saw_end_needs_no_exit_handler() {
    let scratch = Scratch::new();
    for program in ["poll-status", "poll-times", "poll-unordered", "wait-unordered", "poll-in-callbacks"] {
        record(&scratch, program, &[], program);
        assert_eq!(scratch.run(program).integer("SELECT count(*) FROM gpu_ops"), 10, "{program}");
    }
}

#[test]
fn threads_that_share_queues_lose_nothing() {
    let scratch = Scratch::new();
    record(&scratch, "run", &[], "threads");
    let counts = "SELECT count(*) AS n, count(DISTINCT dispatch) AS d, count(DISTINCT queue) AS q,
        count(DISTINCT tid) AS t FROM gpu_ops JOIN api_calls USING (process, correlation)";
    assert_eq!(scratch.run("run").rows(counts), json!([[2000, 2000, 2, 4]]));
}

#[test]
fn our_exports_fail_cleanly_with_no_library_behind_them() {
    let program = compile("cc", "tests/workloads/opencl/optional.c", &["-fPIC"]);
    let scratch = Scratch::new();
    assert_eq!(scratch.rocprof_dist(&["--defer", "--"]).arg(program).succeed().stdout, "-59 1 -59\n");
}

#[test]
fn every_hook_has_the_slot_and_the_arguments_that_the_headers_give() {
    let table = std::fs::read_to_string(repo("probe/src/opencl/exports.rs")).unwrap();
    let assertion = |line: &str| {
        let (start, arguments) = line.split_once(')')?.0.split_once('(')?;
        let [slot, _, name] = start.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let (slot, zeros) = (slot.parse::<usize>().ok()?, vec!["0"; arguments.split(' ').count()].join(","));
        Some(format!(
            "_Static_assert(offsetof(cl_icd_dispatch, {name}) == 8 * {slot} && sizeof(({name}({zeros}), 1)), \"\");\n"
        ))
    };
    let assertions = Vec::from_iter(table.lines().filter_map(assertion));
    assert!(assertions.len() >= 48, "{assertions:?}");
    let scratch = Scratch::new();
    scratch.write("slots.c", format!("#include <stddef.h>\n#include <CL/cl_icd.h>\n{}", assertions.concat()));
    scratch.command("cc").args(["-fsyntax-only", "-w", "slots.c"]).succeed();
}
