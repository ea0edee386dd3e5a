//! CPU samples and telemetry, from the command line to the views.

use serde_json::json;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use support::{Cluster, Launch, Mpi, Run, Scratch, attempts, compile, rocprof_dist, shared_data, skip};

fn phases() -> PathBuf {
    compile("cc", "tests/workloads/sampling/phases.c", &["-fomit-frame-pointer"])
}

/// Whether the kernel lets this test take samples, asked without our code.
fn may_sample() -> bool {
    // A `perf_event_attr` for the software task clock, in user mode only.
    let attributes: [u64; 8] = [1 | 64 << 32, 1, 0, 0, 0, 1 << 5 | 1 << 6, 0, 0];
    // SAFETY: the attributes state their own size, and the descriptor is closed here alone.
    let allowed = unsafe {
        libc::close(libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, 0) as i32) == 0
    };
    if !allowed {
        skip("perf events are forbidden here");
    }
    allowed
}

fn last(run: &Run, name: &str) -> f64 {
    run.number(&format!("SELECT arg_max(value, time_ns) FROM telemetry WHERE rank = 0 AND name = '{name}'"))
}

#[test]
fn samples_find_planted_functions_and_their_callers_without_frame_pointers() {
    if !may_sample() {
        return;
    }
    attempts(3, || {
        let scratch = Scratch::new();
        let options = ["-o", "run", "--cpu-counters", "page-faults,instructions", "--"];
        scratch.rocprof_dist(&options).arg(phases()).succeed();
        let run = scratch.run("run");
        for (caller, planted_s) in [("assemble", 0.6), ("solve", 0.2)] {
            let seconds = run.number(&format!(
                "SELECT sum(weight_ns) / 1e9 FROM samples s JOIN frames leaf ON leaf.id = s.frame
                 JOIN frames up ON up.id = leaf.caller JOIN frames top ON top.id = up.caller
                 WHERE s.function = 'burn' AND s.file LIKE '%phases.c'
                   AND up.function = '{caller}' AND top.function = 'main'"
            ));
            assert!((seconds / planted_s - 1.0).abs() < 0.2, "{caller}: {seconds} s");
        }
        // 64 MB is 32 huge pages.
        assert!(last(&run, "cpu_page_faults") >= 32.0);
        let counted_or_explained =
            "SELECT (SELECT count(*) > 0 FROM telemetry WHERE name = 'cpu_instructions')
            <> (SELECT count(*) = 1 FROM diagnostics WHERE code = 'cpu_counters_unavailable')";
        assert_eq!(run.value(counted_or_explained), true);
    });
}

#[test]
fn statistics_show_planted_work_and_a_shared_core() {
    attempts(3, || {
        let scratch = Scratch::new();
        // SAFETY: it takes no arguments.
        let cpu = unsafe { libc::sched_getcpu() };
        let pinned = ["--cpu-list".to_owned(), cpu.to_string()];
        let _rival =
            scratch.command("taskset").args(&pinned).args(["sh", "-c", "while :; do :; done"]).start();
        scratch.rocprof_dist(&["-o", "run", "--", "taskset"]).args(&pinned).arg(phases()).succeed();
        let run = scratch.run("run");
        assert!((0.8e9..1.3e9).contains(&last(&run, "cpu_time")));
        assert!(last(&run, "run_queue_delay") > 0.4e9);
        assert_eq!([last(&run, "cpus_allowed"), last(&run, "cpu_first_allowed")], [1.0, cpu.into()]);
        assert_eq!(last(&run, "io_write_bytes"), f64::from(8 << 20));
        assert!(
            run.number("SELECT max(value) FROM telemetry WHERE name = 'memory_rss'") >= f64::from(64 << 20)
        );
    });
}

#[test]
fn samples_lie_inside_their_rank_on_hosts_with_other_clocks() {
    let Some(cluster) = may_sample().then(|| Cluster::start(2)).flatten() else { return };
    let scratch = Scratch::new();
    let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 2, 1);
    srun.arg(rocprof_dist()).args(["-o", "run", "--"]).arg(phases()).succeed();
    let inside = "SELECT rank, bool_and(time_ns BETWEEN start_ns + 3e8 AND end_ns - 2.9e8) AS inside
        FROM samples JOIN ranks USING (rank) WHERE function = 'burn' GROUP BY rank ORDER BY rank";
    assert_eq!(scratch.run("run").rows(inside), json!([[0, true], [1, true]]));
}

#[test]
fn forbidden_perf_events_cost_only_the_samples_and_the_setting_is_named() {
    let scratch = Scratch::new();
    let mut forbidden = scratch.command(compile("cc", "tests/workloads/sampling/forbid.c", &[]));
    forbidden.arg(rocprof_dist()).args(["-o", "run", "--", "sleep", "1"]).succeed();
    let run = scratch.run("run");
    let message = run.value("SELECT message FROM diagnostics WHERE code = 'samples_unavailable'").to_string();
    assert!(message.contains("seccomp") || message.contains("perf_event_paranoid"), "{message}");
    assert_eq!(run.integer("SELECT count(*) FROM samples"), 0);
    assert!(last(&run, "cpus_allowed") >= 1.0);
}

/// A sysfs with a real topology of eight MI210s, the first two with real cards' sensors.
pub fn gpu_node(scratch: &Scratch) -> Option<()> {
    let data = shared_data("")?;
    for (link, capture) in [
        ("kfd/kfd/topology", "kfd/mi210-xgmi-pcie"),
        ("drm/renderD128", "sysfs/rx6900xt/card0"),
        ("drm/renderD129", "sysfs/vega56/card0"),
    ] {
        let link = scratch.path("sys/class").join(link);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(data.join(capture), link).unwrap();
    }
    Some(())
}

#[test]
fn each_gpu_is_read_once_and_crowding_is_reported() {
    let scratch = Scratch::new();
    let Some(()) = gpu_node(&scratch) else { return };
    attempts(3, || {
        let _ = std::fs::remove_dir_all(scratch.path("run"));
        let mut mpirun = scratch.command(Mpi::OpenMpi.mpirun());
        let script =
            r#"ROCR_VISIBLE_DEVICES=$((OMPI_COMM_WORLD_RANK / 3)) exec "$0" -o run --sysfs sys -- sleep 2"#;
        mpirun.args(["-n", "4", "sh", "-c", script]).arg(rocprof_dist()).succeed();
        let run = scratch.run("run");

        let gpus = "SELECT count(*) AS n, count(DISTINCT pci_address) AS d, min(architecture) AS a FROM gpus";
        assert_eq!(run.rows(gpus), json!([[8, 8, "gfx90a"]]));
        let first = "0000:63:00.0";
        let placed = "SELECT rank, pci_address, device FROM rank_gpus JOIN gpus ON id = gpu ORDER BY rank";
        assert_eq!(
            run.rows(placed),
            json!([[0, first, 0], [1, first, 0], [2, first, 0], [3, "0000:43:00.0", 0]])
        );
        // A GPU is read every 200 ms; three readers would give 30 readings.
        let power = "SELECT pci_address, min(value)::INT AS watts, count(*) BETWEEN 2 AND 15 AS once
            FROM telemetry t JOIN gpus g ON g.id = t.gpu WHERE t.name = 'gpu_power' GROUP BY 1 ORDER BY 2";
        assert_eq!(run.rows(power), json!([["0000:43:00.0", 8, true], [first, 36, true]]));
        let warning = run.value("SELECT message FROM diagnostics WHERE code = 'gpu_shared'").to_string();
        assert!(
            warning.contains("ranks 0-2 share GPU 0000:63:00.0") && warning.contains("or 5 more"),
            "{warning}"
        );
    });
}
