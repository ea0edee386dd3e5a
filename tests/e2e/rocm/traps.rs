//! The ways in which a careless tool aborts or hangs the application under AMD's SDK.

use serde_json::json;
use support::{Finished, Launch, StandIn, attempts};

use super::Site;

const KERNELS: &str = "SELECT count(*) FROM gpu_ops";

/// Otherwise the tests below could not fail.
#[test]
fn the_stand_in_punishes_a_careless_tool() {
    let site = Site::new(StandIn::ROCM_7);
    let run = |mistake: &str, work: &str| -> Finished {
        let mut command = site.scratch.command(site.rocm.program("single"));
        command.args(work.split(' ')).env("LD_PRELOAD", StandIn::careless_tool());
        command.envs([("MISTAKE", mistake), ("CHILD_LIMIT_S", "1")]).finish()
    };
    let aborts = |mistake, why| {
        let finished = run(mistake, "launch 50");
        assert!(finished.code() == 134 && finished.stderr.contains(why), "{finished}");
    };
    aborts("being visible", "failed to load");
    std::os::unix::fs::symlink(&site.rocm.sdk, site.rocm.root.join("lib/librocprofiler-sdk.so")).unwrap();
    aborts("streams", "never created");
    aborts("unknown kind", "unknown buffer kind");
    aborts("flush in callback", "would hang");
    let delivered = |mistake| StandIn::statistic(&run(mistake, "launch 50"), "records");
    assert_eq!(["none", "discard", "no flush"].map(delivered), [100, 12, 96]);
    assert!(run("late", "launch 1").stdout.contains("status 16"));
    let counted = run("counters", "launch 2 fork");
    assert!(counted.stdout.contains("child status -14"), "{counted}");
    assert_eq!(StandIn::statistic(&counted, "serialised"), 4);
}

#[test]
fn a_runtime_without_the_sdk_runs_on() {
    let site = Site::new(StandIn::ROCM_7);
    std::fs::remove_file(&site.rocm.sdk).unwrap();
    site.single(&[], "launch 1 roctx").succeed();
    let has_driver = std::path::Path::new("/dev/kfd").exists();
    assert_eq!(site.diagnostics(), if has_driver { "rocm_sdk_missing" } else { "no_gpu" });
    assert_eq!(site.run().integer("SELECT count(*) FROM regions WHERE name = 'linked'"), 1);
}

#[test]
fn no_rocm_does_not_load_the_sdk() {
    let site = Site::new(StandIn::ROCM_7);
    let finished = site.single(&["--no-rocm"], "launch 1").env("LD_DEBUG", "files").succeed();
    assert!(finished.stderr.contains("libregister.so") && !finished.stderr.contains("librocprofiler-sdk"));
    assert_eq!(site.run().integer(KERNELS), 0);
}

#[test]
fn the_sdk_is_found_outside_the_global_scope() {
    let site = Site::new(StandIn::ROCM_7);
    let elsewhere = site.scratch.path("libprivate-sdk.so");
    std::fs::rename(&site.rocm.sdk, &elsewhere).unwrap();
    let runtime = site.rocm.root.join("lib/libruntime.so");
    site.record(&[]).arg(site.rocm.program("plugin_host")).args([elsewhere, runtime]).succeed();
    assert_eq!(site.run().value("SELECT name FROM api_calls"), "hipDeviceSynchronize");
}

#[test]
fn only_the_copy_of_the_sdk_that_called_us_is_used() {
    let site = Site::new(StandIn::ROCM_7);
    let other = support::compile("cc", "tests/workloads/rocm/other_sdk.c", &["-shared", "-fPIC"]);
    site.single(&[], "launch 1").env("LD_PRELOAD", other).succeed();
    assert_eq!(site.run().integer(KERNELS), 2);
}

#[test]
fn another_tool_that_comes_first_does_not_hide_us() {
    let site = Site::new(StandIn::ROCM_7);
    let script =
        format!("LD_PRELOAD={}:$LD_PRELOAD exec \"$0\" launch 1", StandIn::careless_tool().display());
    site.record(&[])
        .args(["sh", "-c", &script, &site.rocm.program("single")])
        .env("MISTAKE", "none")
        .succeed();
    assert_eq!(site.run().integer(KERNELS), 2);
}

#[test]
fn roctx_is_recorded_once_however_it_is_called() {
    for version in [StandIn::ROCM_6_2, StandIn::ROCM_7] {
        let site = Site::new(version);
        site.single(&[], "roctx").succeed();
        assert_eq!(
            site.run().rows("SELECT name FROM regions WHERE end_ns >= start_ns ORDER BY start_ns"),
            json!([["linked"], ["looked up"], ["started"], ["started, looked up"]])
        );
    }
}

/// Half of them are on `hipStreamPerThread`, and the last are below the watermark.
#[test]
fn no_record_is_lost_over_many_flushes_and_nothing_is_serialised() {
    let site = Site::new(StandIn::ROCM_7);
    let finished = site.single(&["--lossless"], "launch 10001").succeed();
    assert_eq!(
        site.run().rows("SELECT count(*), count(DISTINCT dispatch) FROM gpu_ops"),
        json!([[20002, 20002]])
    );
    assert_eq!(StandIn::statistic(&finished, "serialised"), 0);
}

#[test]
fn a_timer_saves_the_records_of_a_process_that_never_finalises() {
    attempts(3, || {
        let site = Site::new(StandIn::ROCM_7);
        site.single(&[], "launch 2 sleep 1 _exit").env("STANDIN_DROPS", "17").succeed();
        assert_eq!(site.run().integer(KERNELS), 4);
        assert_eq!(
            site.run().integer("SELECT count FROM diagnostics WHERE code = 'gpu_records_dropped'"),
            17
        );
    });
}

#[test]
fn a_forked_child_exits_with_its_own_status_and_repeats_nothing() {
    for (options, lost_lock) in [(&[][..], "0"), (&[], "1"), (&["--pmc", "SQ_WAVES"], "0")] {
        let site = Site::new(StandIn::ROCM_7);
        let finished =
            site.single(options, "launch 2 fork launch 1").env("STANDIN_LOST_LOCK", lost_lock).succeed();
        assert!(
            finished.stdout.starts_with("child done\n") && finished.stdout.contains("child status 7"),
            "{finished}"
        );
        assert_eq!(
            site.run().rows(&format!("{KERNELS} UNION ALL SELECT count(*) FROM regions ORDER BY 1")),
            json!([[1], [6]])
        );
    }
}
