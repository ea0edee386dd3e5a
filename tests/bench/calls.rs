//! The time added to one MPI call, beside what EZTrace adds.

use support::{Launch, Mpi, Scratch, Table, Target, median, rocprof_dist};

const ROUNDS: usize = 5;
const BURST: i64 = 1_000_000;

pub fn run(table: &mut Table) {
    compare(table, "send to MPI_PROC_NULL", "null", 1, BURST);
    compare(table, "8-byte ping-pong", "pingpong", 2, 50_000);
    compare(table, "8-byte MPI_Allreduce", "allreduce", 2, 50_000);
    compare(table, "failed MPI_Iprobe", "iprobe", 1, BURST);
}

/// The tools take turns, because a shared machine's speed drifts.
fn compare(table: &mut Table, what: &str, mode: &str, ranks: u32, calls: i64) {
    let program = Mpi::OpenMpi.compile("tests/workloads/mpi/callcost.c", &["-O2"]);
    let ours = rocprof_dist();
    let tools = [&[][..], &[ours.to_str().unwrap(), "-o", "run", "--"], &["eztrace", "-t", "openmpi"]];
    let (mut times_ns, mut dropped) = ([const { Vec::new() }; 3], 0);
    for _ in 0..ROUNDS {
        let scratch = Scratch::new();
        for (tool, times_ns) in tools.iter().zip(&mut times_ns) {
            let mut mpirun = scratch.command(Mpi::OpenMpi.mpirun());
            mpirun.env("OMPI_MCA_mpi_yield_when_idle", "0").args(["-n", &ranks.to_string()]);
            let output = mpirun.args(*tool).arg(&program).args([mode, &calls.to_string()]).succeed().stdout;
            // One rank's CPU time holds all that a tool makes it do. Two ranks also spin while a third
            // process has a core, so there the median batch of calls counts.
            let measure = if ranks == 1 { "cpu" } else { "typical" };
            let time_ns = output.split_whitespace().skip_while(|word| *word != measure).nth(1);
            times_ns.push(time_ns.unwrap().parse::<f64>().unwrap());
        }
        let kept = "SELECT sum(calls)::BIGINT FROM mpi_calls WHERE rank = 0";
        // The program also calls MPI_Init, MPI_Barrier and MPI_Finalize.
        dropped += calls + 3 - scratch.run("run").integer(kept);
    }
    let [bare_ns, ours_ns, theirs_ns] = times_ns.map(median);
    table.row(&format!("{what}: with no profiler"), bare_ns, "ns/call", Target::None);
    table.row(&format!("{what}: added by rocprof-dist"), ours_ns - bare_ns, "ns/call", Target::None);
    table.row(&format!("{what}: added by EZTrace"), theirs_ns - bare_ns, "ns/call", Target::None);
    table.row(
        &format!("{what}: ours over EZTrace's"),
        (ours_ns - bare_ns) / (theirs_ns - bare_ns),
        "",
        Target::AtMost(0.2),
    );
    table.row(
        &format!("{what}: dropped, of {ROUNDS} times {calls}"),
        dropped as f64,
        "calls",
        Target::AtMost(0.0),
    );
}
