//! Hosts whose clocks differ.

use serde_json::json;
use support::{Kineto, Scratch};

use super::{KERNEL_HEADER, import};

/// How far apart the ranks end any one all-reduce, which they truly end together.
const SPREAD: &str = "SELECT max(spread) FROM (SELECT max(end_ns) - min(end_ns) AS spread FROM gpu_ops WHERE name LIKE 'nccl%' GROUP BY correlation)";

#[test]
fn planted_offsets_and_drifts_are_found_from_the_collectives() {
    let scratch = Scratch::new();
    let planted = [(0, 0), (3_000_000_000, 0), (-7_654_321, 25), (400_000, -12)];
    for (rank, (offset_ns, drift_ppm)) in (0..).zip(planted) {
        Kineto { offset_ns, drift_ppm, ..Kineto::new(rank, 4) }
            .write(&scratch.write(&format!("in/{}.json", 9 - rank), ""));
    }
    let run = import(&scratch, &["in"]);
    let clocks = run.query("SELECT c.* FROM clocks c JOIN ranks USING (host) ORDER BY rank");
    assert_eq!(clocks.len(), 4);
    for (clock, (offset_ns, drift_ppm)) in clocks.iter().zip(planted) {
        let truth_ns = offset_ns + 20 * Kineto::STEP_NS * drift_ppm / 1_000_000;
        let (miss_ns, error_ns) =
            ((clock["offset_ns"].as_i64().unwrap() - truth_ns).abs(), clock["error_ns"].as_i64().unwrap());
        assert!(miss_ns <= error_ns.min(1000) && error_ns < 50_000, "{clock}");
        assert!((clock["drift_ppm"].as_f64().unwrap() - drift_ppm as f64).abs() < 0.5, "{clock}");
    }
    assert!(run.integer(SPREAD) < 2000);
    assert_eq!(run.rows("SELECT count(ordinal), min(bytes) FROM raw.gpu_collectives"), json!([[160, 2000]]));
}

#[test]
fn clocks_that_nothing_links_are_said_to_be_so() {
    let scratch = Scratch::new();
    for rank in 0..2 {
        let trace = Kineto { communicates: false, offset_ns: rank * 5_000_000, ..Kineto::new(rank, 2) };
        trace.write(&scratch.write(&format!("in/{rank}.json"), ""));
    }
    let unlinked = "SELECT rank FROM clocks JOIN ranks USING (host) WHERE error_ns IS NULL";
    let run = import(&scratch, &["in"]);
    assert_eq!(run.rows(unlinked), json!([[1]]));
    assert_eq!(run.rows("SELECT severity, code FROM diagnostics"), json!([["warning", "clock_unaligned"]]));

    let run = import(&scratch, &["--same-clock", "in"]);
    assert_eq!(
        run.rows("SELECT count(*) = count(error_ns), (SELECT count(*) FROM diagnostics) FROM clocks"),
        json!([[true, 0]])
    );
    assert_eq!(run.rows("SELECT start_ns FROM ranks ORDER BY rank"), json!([[0], [5_000_000]]));
}

/// rocprofv3's kernel trace of RCCL kernels with these starts and ends, in microseconds from `boot_ns`.
fn collectives(scratch: &Scratch, path: &str, boot_ns: i64, kernels: &[(i64, i64)]) {
    let rows = kernels.iter().zip(1..).map(|((start, end), id)| {
        format!(
            "KERNEL_DISPATCH,1,1,9,{id},ncclDevKernel_Generic_4,{id},{},{}\n",
            boot_ns + start * 1000,
            boot_ns + end * 1000
        )
    });
    scratch.write(path, format!("{KERNEL_HEADER}\n{}", String::from_iter(rows)));
}

#[test]
fn rocm_clocks_that_count_from_different_boots_are_aligned() {
    let scratch = Scratch::new();
    collectives(
        &scratch,
        "in/a/5001_kernel_trace.csv",
        8_000_000_000_000,
        &[(0, 900), (1990, 2000), (2500, 3100)],
    );
    collectives(
        &scratch,
        "in/b/5001_kernel_trace.csv",
        1_000_000_000,
        &[(880, 900), (1200, 2000), (2900, 3100)],
    );
    let run = import(&scratch, &["--ranks-in-order", "in"]);
    assert_eq!(
        run.rows("SELECT host, offset_ns, error_ns FROM clocks"),
        json!([["a", 0, 0], ["b", -7_999_000_000_000i64, 20_000]])
    );
    assert_eq!(run.integer(SPREAD), 0);
}

#[test]
fn kernels_that_cannot_be_the_same_collectives_align_nothing() {
    let ours = [(0, 10), (1000, 1010), (2000, 2010), (3000, 3010)];
    for theirs in [&ours[..3], &[(0, 10), (400, 410), (2900, 2910), (7000, 7010)]] {
        let scratch = Scratch::new();
        collectives(&scratch, "in/rank0_kernel_trace.csv", 1_000_000_000, &ours);
        collectives(&scratch, "in/rank1_kernel_trace.csv", 2_000_000_000, theirs);
        let run = import(&scratch, &["in"]);
        assert_eq!(
            run.rows("SELECT code FROM diagnostics ORDER BY code"),
            json!([["clock_unaligned"], ["collectives_unmatched"]])
        );
        assert_eq!(run.integer("SELECT count(ordinal) FROM raw.gpu_collectives"), 0);
    }
}
