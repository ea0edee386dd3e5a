//! From the SDK's records to the views.

use serde_json::json;
use support::{Cluster, Launch, Mpi, Scratch, StandIn, rocprof_dist};

use super::Site;

const CALLS_AND_OPS: &str = "gpu_ops o JOIN api_calls c USING (process, correlation)";

fn check_trace(version: u32) -> Site {
    let site = Site::new(version);
    site.job(&[], 4).succeed();
    let run = site.run();
    assert_eq!(site.diagnostics(), "");
    assert_eq!(
        run.rows(
            "SELECT pci_address, partition, architecture, name FROM gpus WHERE name LIKE 'Stand%' ORDER BY 2"
        ),
        json!([["0001:c1:00.0", 0, "gfx942", "Stand-in GPU"], ["0001:c1:00.0", 1, "gfx942", "Stand-in GPU"]])
    );
    assert_eq!(
        run.rows(
            "SELECT rank, partition, end_ns - start_ns, count(*) FROM gpu_ops o JOIN gpus g ON g.id = o.gpu
             WHERE o.name = 'scale(double*, int)' GROUP BY ALL ORDER BY 1"
        ),
        json!([[0, 0, 50000, 6], [1, 1, 51000, 6], [2, 0, 52000, 6], [3, 1, 53000, 6]])
    );
    assert_eq!(
        run.rows(
            "SELECT DISTINCT queue, dispatch, grid_x, grid_y, workgroup_x, workgroup_y, vgprs, accum_vgprs, sgprs,
             lds_bytes, scratch_bytes FROM gpu_ops WHERE name = 'once_'"
        ),
        json!([[0, 1, 128, 4, 64, 2, 8, 4, 16, 512, 48]])
    );
    // Every operation lies within the call that launched it, on that call's thread.
    assert_eq!(
        run.rows(&format!(
            "SELECT kind, c.name, bytes, CASE kind WHEN 'copy' THEN o.name END, count(*) FROM {CALLS_AND_OPS}
             JOIN processes p USING (process)
             WHERE o.start_ns >= c.start_ns AND o.end_ns <= c.end_ns + 100 AND tid = pid AND gpu IS NOT NULL
             GROUP BY ALL ORDER BY 1, 3"
        )),
        json!([
            ["copy", "hipMemcpy", 512, "device to host", 4],
            ["copy", "hipMemcpy", 4096, "host to device", 4],
            ["kernel", "hipLaunchKernel", null, null, 64]
        ])
    );
    let allocations =
        if version >= StandIn::ROCM_6_4 { json!([[4096, true, 4], [4096, false, 4]]) } else { json!([]) };
    assert_eq!(
        run.rows(
            "SELECT bytes, a.end_ns IS NOT NULL, count(*) FROM gpu_allocations a JOIN api_calls c USING (process, correlation)
             WHERE c.name = 'hipMalloc' AND gpu IS NOT NULL GROUP BY ALL ORDER BY 2 DESC"
        ),
        allocations
    );
    assert_eq!(
        run.rows(
            "SELECT (SELECT count(*) FROM regions WHERE name = 'step'), (SELECT count(*) FROM api_calls WHERE api = 'hsa'),
             (SELECT count(*) FROM mpi_calls WHERE name = 'MPI_Barrier'), (SELECT count(*) FROM gpu_time)"
        ),
        json!([[24, 0, 24, 4]])
    );
    site
}

fn check_collectives(site: &Site) {
    let run = site.run();
    assert_eq!(
        run.rows(
            "SELECT g.name, members, g.bytes, min(ordinal), max(ordinal), string_agg(peer, '' ORDER BY g.rank), count(*)
             FROM gpu_collectives g JOIN comms ON comms.id = comm
             JOIN gpu_ops o USING (process, correlation, start_ns)
             JOIN api_calls c ON c.process = g.process AND c.correlation = call_correlation AND c.name = g.name
             WHERE o.name = 'ncclDevKernel_Generic(void*)' AND o.start_ns > c.start_ns GROUP BY ALL ORDER BY 1, 2"
        ),
        json!([
            ["ncclAllReduce", "0-3", 800, 0, 5, null, 24],
            ["ncclAllToAllv", "0-3", 40, 6, 6, null, 4],
            ["ncclRecv", "0-3", 12, 0, 0, "3012", 4],
            ["ncclReduce", "2,0", 10, 0, 0, "22", 2],
            ["ncclReduce", "3,1", 10, 0, 0, "33", 2],
            ["ncclSend", "0-3", 12, 0, 0, "1230", 4]
        ])
    );
    assert_eq!(run.integer("SELECT count(*) FROM diagnostics WHERE code = 'messages_unmatched'"), 0);
    // Neither RCCL's calls to itself nor ours to it are the program's.
    assert_eq!(run.integer("SELECT count(*) FROM api_calls WHERE api = 'rccl'"), 4 * 15);
}

#[test]
fn rocm_7_is_traced() {
    let site = check_trace(StandIn::ROCM_7);
    check_collectives(&site);
    let report = site.run().command("report", &[]).succeed().stdout;
    assert!(report.contains("scale"), "{report}");
}

#[test]
fn a_merge_in_parallel_finds_the_same_communicators() {
    let Some(cluster) = Cluster::start(2) else { return };
    let site = Site::new(StandIn::ROCM_7);
    let srun = |tasks_per_node| {
        let mut srun = cluster.srun(&site.scratch, Mpi::OpenMpi, 2, tasks_per_node);
        srun.env("ROCM_PATH", &site.rocm.root).arg(rocprof_dist());
        srun
    };
    srun(2).args(["-o", "run", "--defer", "--aggregators", "2", "--", &site.rocm.program("job")]).succeed();
    srun(1).args(["merge", "run"]).succeed();
    check_collectives(&site);
    assert_eq!(site.run().integer("SELECT count(*) FROM collectives WHERE on_gpu"), 6 + 1 + 2);
}

#[test]
fn rocm_6_4_is_traced() {
    check_collectives(&check_trace(StandIn::ROCM_6_4));
}

#[test]
fn rocm_6_2_is_traced_without_the_kinds_that_would_abort_it() {
    assert_eq!(check_trace(StandIn::ROCM_6_2).run().integer("SELECT count(*) FROM gpu_collectives"), 0);
}

#[test]
fn rocm_6_3_has_rccl_and_no_counters() {
    let site = Site::new(StandIn::ROCM_6_3);
    site.single(&["--pmc", "SQ_WAVES"], "reduce 3").succeed();
    assert_eq!(site.diagnostics(), "rocm_too_old");
    assert_eq!(
        site.run().rows("SELECT count(*), count(DISTINCT correlation) FROM gpu_collectives"),
        json!([[3, 1]])
    );
}

#[test]
fn rocprofv3_flags_choose_what_is_traced() {
    let traced = |options: &[&str]| {
        let site = Site::new(StandIn::ROCM_7);
        site.single(options, "launch 1 synchronize").succeed();
        site.run().value(
            "SELECT string_agg(DISTINCT api, ' ' ORDER BY api) FROM (SELECT api FROM api_calls UNION SELECT kind FROM gpu_ops)",
        )
    };
    assert_eq!(traced(&["--sys-trace", "--kernel-trace"]), "hip hsa kernel");
    assert_eq!(traced(&["--hsa-trace", "--hip-trace=no", "--kernel-trace=false"]), "hsa");
}

#[test]
fn an_unknown_sdk_leaves_the_mpi_trace_and_a_diagnostic() {
    let site = Site::new(20000);
    site.job(&[], 2).succeed();
    assert_eq!(site.diagnostics(), "rocm_version_unknown");
    assert_eq!(site.run().integer("SELECT count(*) FROM mpi_calls WHERE name = 'MPI_Barrier'"), 12);
}

fn lines_about_gpus(text: &str) -> usize {
    text.lines().filter(|line| line.contains("GPU")).count()
}

#[test]
fn hip_with_no_device_gives_the_mpi_profile_and_one_line() {
    let site = Site::new(StandIn::ROCM_7);
    let program = Mpi::OpenMpi.compile("tests/workloads/rocm/no_device.c", &[]);
    let mut record = site.record(&["--pmc", "roofline"]);
    record
        .args([&Mpi::OpenMpi.mpirun(), "-n", "2"])
        .arg(program)
        .arg(site.rocm.root.join("lib/libruntime.so"));
    let finished = record.env("STANDIN_GPUS", "0").succeed();
    assert_eq!(site.diagnostics(), "no_gpu");
    assert_eq!(lines_about_gpus(&finished.stderr), 1, "{finished}");
    let report = site.run().command("report", &[]).succeed();
    assert_eq!(lines_about_gpus(&report.stdout), 1, "{report}");
    assert_eq!(site.run().integer("SELECT count(*) FROM mpi_calls WHERE name = 'MPI_Barrier'"), 2);
}

#[test]
fn a_machine_without_rocm_gives_one_line() {
    let scratch = Scratch::new();
    let program = Mpi::OpenMpi.compile("tests/workloads/rocm/no_device.c", &[]);
    scratch
        .rocprof_dist(&["-o", "run", "--no-telemetry", "--", &Mpi::OpenMpi.mpirun(), "-n", "2"])
        .arg(program)
        .succeed();
    let report = scratch.run("run").command("report", &[]).succeed();
    assert_eq!(lines_about_gpus(&report.stdout), 1, "{report}");
}

#[test]
fn the_hardware_check_fails_without_a_gpu() {
    if std::path::Path::new("/dev/kfd").exists() {
        return support::skip("this machine has an AMD GPU");
    }
    let line =
        Scratch::new().command(support::repo("tests/hardware/check-rocm")).arg("--requirements").refused();
    assert!(line.contains("no AMD GPU"), "{line}");
}
