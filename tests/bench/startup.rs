//! What recording adds to an MPI program that does nothing, the merge and the summary included.

use support::{Launch, Mpi, Scratch, Table, Target, median, rocprof_dist};

const ROUNDS: usize = 9;

pub fn run(table: &mut Table) {
    for (mpi, name) in [(Mpi::OpenMpi, "Open MPI"), (Mpi::Mpich, "MPICH")] {
        let (program, tool) = (mpi.compile("tests/workloads/launch/job.c", &[]), rocprof_dist());
        let (mpirun, tool) = (mpi.mpirun(), tool.to_str().unwrap());
        let launcher = [&*mpirun, "-n", "2"];
        let seconds = |words: &[&str], is_merged: bool| {
            let scratch = Scratch::new();
            let ended = scratch.command(words[0]).args(&words[1..]).arg(&program).arg("0").succeed();
            assert_eq!(scratch.path("run/profile.duckdb").exists(), is_merged, "{ended}");
            ended.elapsed.as_secs_f64()
        };
        let (agent, deferring) = ([tool, "-o", "run", "--"], [tool, "-o", "run", "--defer", "--"]);
        for (form, words, is_merged) in [
            ("around mpirun", [&agent[..], &launcher].concat(), true),
            ("in each rank", [&launcher[..], &agent].concat(), true),
            ("in each rank, --defer", [&launcher[..], &deferring].concat(), false),
        ] {
            let added = median((0..ROUNDS).map(|_| seconds(&words, is_merged) - seconds(&launcher, false)));
            table.row(&format!("added to an empty {name} program, {form}"), added, "s", Target::AtMost(0.5));
        }
    }
}
