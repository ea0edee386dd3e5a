//! Counters in groups that rotate over dispatches of different sizes, on eight ranks.

use schemas::rows::{Counter, GpuOp, LaunchShape};
use serde_json::json;
use support::{Launch, Run, Scratch};

use super::{analyze, assert_near, metric};
use crate::export::planted;

const SLOW_RANK: i64 = 5;

/// What `triad` counts for each work-item, which takes it 1 ns: 128 FLOP, 640 bytes in and 320 out.
fn groups() -> [Vec<(String, f64)>; 3] {
    let types = |kind: &str, types: &[&str]| {
        Vec::from_iter(types.iter().map(|each| format!("SQ_INSTS_VALU_{kind}_{each}")))
    };
    let valu =
        ["ADD", "MUL", "TRANS", "FMA"].into_iter().flat_map(|kind| types(kind, &["F16", "F32", "F64"]));
    let valu = valu.map(|name| (name.clone(), if name.ends_with("FMA_F64") { 1.0 } else { 0.0 }));
    let mfma = types("MFMA_MOPS", &["F16", "BF16", "F32", "F64"]).into_iter().map(|name| (name, 0.0));
    let named = |counts: [(&str, f64); 3]| counts.map(|(name, count)| (name.to_owned(), count));
    let reads = named([("TCC_EA_RDREQ_sum", 10.0), ("TCC_EA_RDREQ_32B_sum", 0.0), ("TCC_HIT_sum", 3.0)]);
    let writes = named([("TCC_EA_WRREQ_sum", 5.0), ("TCC_EA_WRREQ_64B_sum", 5.0), ("TCC_MISS_sum", 1.0)]);
    [valu.collect(), mfma.chain(reads).collect(), writes.into()]
}

fn run(scratch: &Scratch) -> Run<'_> {
    let mut writer = planted::start(scratch, &Vec::from_iter(0..8));
    let [kind, triad, instant] = ["kernel", "triad", "=instant"].map(|text| writer.name(text).unwrap());
    for (process, dispatch) in (0..8).flat_map(|process| (0..7).map(move |dispatch| (process, dispatch))) {
        // Each group always meets launches of its own size.
        let (pass, gpu) = (dispatch % 3, Some(process));
        let items = 1000 * (1 + 4 * pass);
        let slowness = if process == SLOW_RANK { 2 } else { 1 };
        let (name, duration_ns) = if dispatch < 6 { (triad, items * slowness) } else { (instant, 0) };
        let shape = writer.intern(&LaunchShape { grid_x: Some(items), ..Default::default() }).ok();
        let op = GpuOp {
            process,
            gpu,
            kind,
            name,
            duration_ns,
            shape,
            start_ns: dispatch * 100_000,
            ..Default::default()
        };
        writer.add(&GpuOp { dispatch: Some(dispatch), ..op }).unwrap();
        for (counter, count) in &groups()[pass as usize] {
            let (kernel, name, value) = (name, writer.name(counter).unwrap(), count * items as f64);
            writer
                .add(&Counter { process, gpu, dispatch, pass, kernel, name, value, duration_ns: None })
                .unwrap();
        }
    }
    planted::finish(scratch, writer)
}

#[test]
fn groups_combine_into_the_planted_metrics() {
    let scratch = Scratch::new();
    let run = run(&scratch);
    let analysis = analyze(&run, &["--ranks", "0-4"]);
    let profile = &analysis["kernels"][0]["profiles"][0];
    for (id, value, peak, combined) in [
        ("valu_flops_f64", 128.0, 12800.0, false),
        ("hbm_read_bandwidth", 640.0, 1638.4, false),
        ("hbm_write_bandwidth", 320.0, 1638.4, false),
        ("l2_hit_rate", 75.0, 100.0, true),
    ] {
        assert_near(&metric(profile, id)["value"], value, 1e-9);
        assert_near(&metric(profile, id)["peak"], peak, 1e-9);
        assert_eq!(metric(profile, id)["combined"], combined);
        let sql = format!(
            "SELECT value FROM kernel_metrics WHERE rank = 2 AND kernel = 'triad' AND metric = '{id}'"
        );
        assert_near(&run.value(&sql), value, 1e-9);
    }
    let roofline = &profile["roofline"];
    assert_near(&roofline["roofs"][0]["intensity"], 128.0 / 960.0, 1e-9);
    assert_near(&roofline["limit"]["percent"], 100.0 * 960.0 / 1638.4, 1e-9);
    assert_eq!(roofline["limit"]["resource"], "HBM");
}

#[test]
fn the_slow_rank_is_the_outlier() {
    let scratch = Scratch::new();
    let run = run(&scratch);
    let kernel = &analyze(&run, &[])["kernels"][0];
    assert_eq!(kernel["time_spread"]["outliers"], json!([{"rank": SLOW_RANK, "value": 60_000.0}]));
    let outliers = |id| &metric(&kernel["profiles"][0], id)["spread"]["outliers"];
    assert_eq!(outliers("hbm_read_bandwidth"), &json!([{"rank": SLOW_RANK, "value": 320.0}]));
    assert_eq!(outliers("l2_hit_rate"), &json!([]));
    let text = run.command("analyze", &[]).succeed().stdout;
    let line = text.lines().find(|line| line.starts_with("L2-Fabric Read BW")).unwrap();
    assert!(line.ends_with("320.00 to 640.00  rank 5") && text.contains("Limit: HBM"), "{text}");
}

#[test]
fn what_cannot_be_computed_says_why() {
    let scratch = Scratch::new();
    let run = run(&scratch);
    let sql = "SELECT kernel, value, reason FROM kernel_metrics
        WHERE rank = 0 AND (kernel, metric) IN (('triad', 'ipc'), ('=instant', 'valu_flops')) ORDER BY 1";
    let reasons = json!([
        ["=instant", null, "the kernel's duration is zero or unknown"],
        ["triad", null, "not collected: SQ_INSTS, SQ_BUSY_CU_CYCLES"]
    ]);
    assert_eq!(run.rows(sql), reasons);
    assert_eq!(
        run.integer("SELECT count(*) FROM kernel_metrics WHERE (value IS NULL) = (reason IS NULL)"),
        0
    );
    let csv = run.command("analyze", &["--format", "csv"]).succeed().stdout;
    assert!(csv.contains("\n'=instant,valu_flops,,GFLOP/s,12800.0,,the kernel's duration is zero"), "{csv}");
    let older = analyze(&run, &["--arch", "gfx908"]);
    assert_eq!(metric(&older["all_kernels"][0], "valu_flops")["reason"], "gfx908 has no counter for it");
}

#[test]
fn filters_choose_dispatches() {
    let scratch = Scratch::new();
    let run = run(&scratch);
    for (options, dispatches) in [
        (&["--kernel", "^tri"][..], 48),
        (&["--dispatch", "0-1,6", "--rank", "3"], 3),
        (&["--gpu", "6-7", "-k", "=inst"], 2),
        (&["--from", "450us"], 16),
    ] {
        assert_eq!(analyze(&run, options)["dispatches"], dispatches, "{options:?}");
    }
    assert!(run.command("analyze", &["--kernel", "gemm("]).refused().contains("no kernel passes"));
    assert!(run.command("analyze", &["--gpu-spec", "clock=1"]).refused().contains("max_sclk"));
    let faster = analyze(&run, &["--gpu-spec", "max_sclk=2000"]);
    assert_eq!(metric(&faster["all_kernels"][0], "valu_flops")["peak"], 25600.0);
}

#[test]
fn the_flop_rate_is_that_of_the_measured_types() {
    let scratch = Scratch::new();
    let run = run(&scratch);
    let profile = |arch| analyze(&run, &["--ranks", "0", "--arch", arch])["kernels"][0]["profiles"][0].take();
    assert_eq!(profile("gfx90a")["roofline"]["note"], json!(null));
    for (arch, types) in [("gfx942", "MFMA F8"), ("gfx950", "MFMA F6F4, MFMA F8")] {
        let (profile, note) = (profile(arch), format!("leaves out what was not collected: {types}"));
        assert_near(&profile["roofline"]["gflops"], 128.0, 1e-9);
        assert_eq!(profile["roofline"]["note"], note);
        assert_eq!(metric(&profile, "mfma_flops_f8")["value"], json!(null));
        for format in ["text", "csv"] {
            let shown = run.command("analyze", &["--arch", arch, "--format", format]).succeed().stdout;
            assert!(shown.contains(&note), "{shown}");
        }
    }
    assert_eq!(profile("gfx908")["roofline"]["reason"], "gfx908 has no counter for it");
}

#[test]
fn a_rate_far_above_its_peak_puts_the_gpus_properties_in_doubt() {
    let scratch = Scratch::new();
    let run = run(&scratch);
    let options = |spec| ["--ranks", "0", "--gpu-spec", spec];
    let warnings = |spec| analyze(&run, &options(spec))["kernels"][0]["profiles"][0]["warnings"].take();
    for (spec, start) in [
        ("hbm_bw=320", "HBM is at 300 % of its specified peak, which follows from hbm_bw=320;"),
        (
            "max_sclk=5",
            "VALU F64 is at 200 % of its specified peak, which follows from max_sclk=5, cu_per_gpu=100;",
        ),
    ] {
        assert_eq!(warnings(spec).as_array().unwrap().len(), 1, "{spec}");
        for format in ["text", "csv", "json"] {
            let shown = run.command("analyze", &["--format", format]).args(options(spec)).succeed().stdout;
            assert!(shown.contains(start) && shown.contains("with --gpu-spec"), "{shown}");
        }
    }
    // A benchmark's ceiling says nothing of the properties.
    assert_eq!(["hbm_bw=900", "HBMBw=320"].map(warnings), [json!([]), json!([])]);
}
