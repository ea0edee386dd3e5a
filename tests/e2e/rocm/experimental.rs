//! PC sampling and thread trace.

use serde_json::json;
use support::{Launch, StandIn};

use super::Site;

#[test]
fn pc_samples_are_counted_by_kernel_and_offset() {
    for options in
        [&["--pc-sampling"][..], &["--pc-sampling-beta-enabled", "--pc-sampling-method", "stochastic"]]
    {
        let site = Site::new(StandIn::ROCM_7);
        site.single(options, "launch 5").succeed();
        assert_eq!(
            site.run().rows(
                "SELECT kernel, code_object, code_offset, samples, active_lanes::INT FROM pc_samples
                 JOIN code_objects USING (process, code_object) WHERE gpu IS NOT NULL ORDER BY ALL"
            ),
            json!([
                ["add_kernel(int)", 51, 16, 10, 64],
                ["add_kernel(int)", 51, 32, 5, 8],
                ["multiply_kernel(int)", 52, 16, 10, 64],
                ["multiply_kernel(int)", 52, 32, 5, 8]
            ])
        );
    }
}

#[test]
fn a_method_that_the_gpu_lacks_leaves_the_trace() {
    let site = Site::new(StandIn::ROCM_7);
    site.single(&["--pc-sampling-method", "stochastic"], "launch 1").env("STANDIN_GFX", "90010").succeed();
    assert_eq!(site.diagnostics(), "pc_sampling_unavailable");
    assert_eq!(site.run().integer("SELECT count(*) FROM gpu_ops"), 2);
}

#[test]
fn thread_traces_and_their_code_stay_in_the_run() {
    let site = Site::new(StandIn::ROCM_7);
    site.single(&["--att", "--att-shader-engine-mask", "0x5"], "launch 3").succeed();
    let run = site.run();
    let read = |row: &serde_json::Value| std::fs::read(run.path.join(row["file"].as_str().unwrap())).unwrap();
    let traces = run.query("SELECT * FROM thread_traces ORDER BY dispatch, shader_engine");
    let expected = [("add", 1, 0), ("add", 1, 2), ("multiply", 2, 0), ("multiply", 2, 2)];
    assert_eq!(traces.len(), expected.len());
    for (row, (kernel, dispatch, engine)) in traces.iter().zip(expected) {
        assert_eq!(row["kernel"], format!("{kernel}_kernel(int)"));
        assert!(
            read(row).into_iter().eq((0..100_000).map(|index| ((index + dispatch + engine) % 251) as u8))
        );
    }
    let code = run.query("SELECT file FROM code_objects ORDER BY code_object");
    assert_eq!(Vec::from_iter(code.iter().map(read)), [&b"ELF"[..], b"GPU code"]);
}
