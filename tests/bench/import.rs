//! `import`, beside HolisticTraceAnalysis (HTA) loading the same traces.
//!
//! Our time is the whole command, with its analysis and the store on disk. HTA's is its loading alone,
//! without starting Python or importing its modules.

use std::fs;
use std::path::Path;
use std::time::Duration;

use support::{Kineto, Launch, Scratch, Table, Target, median, repo, rocprof_dist, shared_data};

const LOAD: &str = "
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
analysis = TraceAnalysis(trace_dir=sys.argv[1])
print(time.perf_counter() - start, len(analysis.t.traces))
";

/// Runs a command, and prints the most that was resident, in kB.
const PEAK: &str = "
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
";

const RANKS: i64 = 8;

pub fn run(table: &mut Table) {
    let scratch = Scratch::new();
    let installed =
        scratch.command(repo("scripts/setup")).arg("hta").start().wait_at_most(Duration::from_secs(900));
    assert!(installed.status.success(), "{installed}");

    if let Some(data) = shared_data("kineto") {
        compare(table, &scratch, "DLRM, 8 ranks, 26 k events", &data.join("dlrm-8-ranks"));
        let text = scratch
            .command("gunzip")
            .arg("-c")
            .arg(data.join("nccl-args/nccl_data.json.gz"))
            .succeed()
            .stdout;
        for rank in 0..RANKS {
            scratch.write(
                &format!("copies/{rank}.json"),
                text.replacen("\"rank\": 0", &format!("\"rank\": {rank}"), 1),
            );
        }
        scratch.command("gzip").args(["-r1", "copies"]).succeed();
        compare(table, &scratch, "a real trace as 8 ranks, 325 k events", &scratch.path("copies"));
    } else {
        for rank in 0..RANKS {
            Kineto { operators: 300, ..Kineto::new(rank, RANKS) }
                .write(&scratch.write(&format!("planted/{rank}.json"), ""));
        }
        compare(table, &scratch, "planted, 8 ranks, 290 k events", &scratch.path("planted"));
    }

    for steps in [300, 3000] {
        let (path, run) = (scratch.path("long.json"), format!("long{steps}"));
        Kineto { steps, operators: 555, ..Kineto::new(0, 1) }.write(&path);
        let mut command = scratch.command(repo("target/venv/hta/bin/python"));
        let finished = command
            .args(["-c", PEAK])
            .arg(rocprof_dist())
            .args(["import", "-o", &run, "long.json"])
            .succeed();
        let megabytes = fs::metadata(path).unwrap().len() as f64 / 1e6;
        let peak_mb = finished.stdout.trim().parse::<f64>().unwrap() * 1024.0 / 1e6;
        table.row(
            &format!("import, {megabytes:.0} MB of JSON: speed"),
            megabytes / finished.elapsed.as_secs_f64(),
            "MB/s",
            Target::None,
        );
        table.row(&format!("import, {megabytes:.0} MB of JSON: peak memory"), peak_mb, "MB", Target::None);
    }
}

fn compare(table: &mut Table, scratch: &Scratch, name: &str, folder: &Path) {
    let round = |_| {
        let ours = scratch.rocprof_dist(&["import", "-o", "run"]).arg(folder).succeed().elapsed.as_secs_f64();
        assert_eq!(scratch.run("run").integer("SELECT count(*) FROM ranks"), RANKS);
        fs::remove_dir_all(scratch.path("run")).unwrap();
        let loaded =
            scratch.command(repo("target/venv/hta/bin/python")).args(["-c", LOAD]).arg(folder).succeed();
        let (seconds, ranks) = loaded.stdout.lines().last().and_then(|line| line.split_once(' ')).unwrap();
        assert_eq!(ranks.parse(), Ok(RANKS), "{loaded}");
        (ours, seconds.parse::<f64>().unwrap())
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..3).map(round).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    table.row(&format!("import, {name}"), ours, "s", Target::None);
    table.row("  HTA loading the same", theirs, "s", Target::None);
    table.row("  times as fast as HTA", theirs / ours, "x", Target::AtLeast(5.0));
}
