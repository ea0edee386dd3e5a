//! How fast a recording becomes a store.

use std::time::Instant;

use job::RunDir;
use schemas::Writer;
use support::{Launch, Mpi, Scratch, Table, Target, median};

const CALLS_PER_RANK: u32 = 3_000_000;

pub fn run(table: &mut Table) {
    let scratch = Scratch::new();
    let program = Mpi::OpenMpi.compile("tests/workloads/mpi/callcost.c", &[]);
    let mut record = scratch.rocprof_dist(&[
        "-o",
        "run",
        "--defer",
        "--lossless",
        "--",
        &Mpi::OpenMpi.mpirun(),
        "-n",
        "2",
    ]);
    record.arg(program).args(["pingpong", &CALLS_PER_RANK.to_string()]).succeed();
    let millions = f64::from(2 * CALLS_PER_RANK) / 1e6;

    let (mut loading, mut merging) = (Vec::new(), Vec::new());
    for attempt in ["a", "b", "c"] {
        let started = Instant::now();
        let mut writer = Writer::create(&scratch.path("loaded.duckdb")).unwrap();
        merge::load(&RunDir::new(scratch.path("run")), merge::Part::WHOLE, &mut writer, &|_, _| {}).unwrap();
        writer.finish().unwrap();
        loading.push(millions / started.elapsed().as_secs_f64());

        scratch.command("cp").args(["-r", "run", attempt]).succeed();
        let copy = scratch.run(attempt);
        merging.push(millions / copy.command("merge", &[]).succeed().elapsed.as_secs_f64());
        assert_eq!(copy.integer("SELECT count(*) FROM messages"), i64::from(CALLS_PER_RANK));
    }
    table.row(
        "6 million sends and receives: journal to store",
        median(loading),
        "M calls/s",
        Target::AtLeast(2.0),
    );
    table.row("the same, with analysis and report.html", median(merging), "M calls/s", Target::None);
}
