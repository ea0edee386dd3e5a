//! What an agent costs beside LAMMPS, and what a long run costs on disk.

use std::time::{Duration, Instant};

use aggregator::journal::Journal;
use job::RunDir;
use schemas::Store;
use support::{Launch, Mpi, Scratch, Started, Table, Target, Usage, rocprof_dist, wait_until};

const MELT: &str = "/usr/share/lammps/examples/melt/in.melt";
const WATCH: Duration = Duration::from_secs(8);
/// What the analysis adds to the recorded events.
const DERIVED: [&str; 4] = ["messages", "collectives", "waits", "critical_path"];

pub fn run(table: &mut Table) {
    cost(table);
    size(table);
}

/// Debian's melt example on 2 ranks, with a box of this many cells a side and `run` as its last command.
fn lammps(scratch: &Scratch, cells: u32, run: &str) -> Started {
    let input =
        std::fs::read_to_string(MELT).unwrap().replace("0 10 0 10 0 10", &format!("0 {cells} ").repeat(3));
    scratch.write("in.melt", format!("{}\n{run}\n", &input[..input.rfind("\nrun").unwrap()]));
    let mut mpirun = scratch.command(Mpi::OpenMpi.mpirun());
    mpirun.args(["-n", "2"]).arg(rocprof_dist());
    mpirun.args(["-o", "run", "--", "lmp", "-in", "in.melt", "-log", "none", "-screen", "none"]).start()
}

fn cost(table: &mut Table) {
    let scratch = Scratch::new();
    let job = lammps(&scratch, 10, &format!("timer timeout {}\nrun 10000000", WATCH.as_secs() + 4));
    let mut pids = Vec::new();
    wait_until("both ranks' first steps", || {
        let agents =
            Journal::open(&RunDir::new(scratch.path("run")).recording()).map(|journal| journal.agents);
        pids = agents
            .iter()
            .flatten()
            .filter(|agent| agent.events > 2000)
            .map(|agent| agent.facts.pid as i32)
            .collect();
        pids.len() == 2
    });
    let (started, before) = (Instant::now(), [0, 1].map(|rank| Usage::of(pids[rank])));
    std::thread::sleep(WATCH);
    let (after, seconds) = ([0, 1].map(|rank| Usage::of(pids[rank])), started.elapsed().as_secs_f64());
    assert!(job.wait().status.success());
    for (rank, who) in [(1, "agent on LAMMPS"), (0, "agent on LAMMPS, with the aggregator in it")] {
        let percent = (after[rank].cpu_s - before[rank].cpu_s) / seconds * 100.0;
        table.row(&format!("{who}: CPU"), percent, "% of core", Target::AtMost(1.0));
        let megabytes = after[rank].peak_mb - after[rank].shared_mb;
        table.row(&format!("{who}: memory beside rings"), megabytes, "MB", Target::AtMost(20.0));
    }
}

fn size(table: &mut Table) {
    let scratch = Scratch::new();
    assert!(lammps(&scratch, 6, "run 40000").wait_at_most(Duration::from_secs(600)).status.success());
    let run = scratch.run("run");
    let calls = run.number("SELECT count(*) FROM mpi_calls");
    assert_eq!(calls, run.number("SELECT sum(calls)::DOUBLE FROM mpi_totals"));
    let du = scratch.command("du").args(["--bytes", "--summarize", "run"]).succeed().stdout;
    let bytes: f64 = du.split_whitespace().next().unwrap().parse().unwrap();

    // A block that a derived table shares with another counts as recorded.
    let store = Store::open(&RunDir::new(&run.path).profile()).unwrap();
    let names: Vec<String> =
        store.all("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'raw'", &[]).unwrap();
    let blocks = |is_derived: bool| {
        let tables = names.iter().filter(|name| DERIVED.contains(&name.as_str()) == is_derived);
        let of = |name| {
            format!(
                "SELECT unnest([block_id] || additional_block_ids) AS id FROM pragma_storage_info('raw.{name}')"
            )
        };
        Vec::from_iter(tables.map(of)).join(" UNION ")
    };
    let derived = format!(
        "SELECT count(*) * (SELECT max(block_size) FROM pragma_database_size()) FROM (({}) EXCEPT ({})) WHERE id >= 0",
        blocks(true),
        blocks(false)
    );
    let derived_bytes = store.one::<i64>(&derived, &[]).unwrap() as f64;
    table.row("long LAMMPS run: MPI calls", calls, "calls", Target::None);
    table.row(
        "long LAMMPS run: folder without derived tables",
        (bytes - derived_bytes) / calls,
        "B/call",
        Target::AtMost(16.0),
    );
    table.row("long LAMMPS run: whole folder", bytes / calls, "B/call", Target::AtMost(24.0));
}
