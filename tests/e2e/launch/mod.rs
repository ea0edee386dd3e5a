//! Launching, and jobs that end badly.

mod cluster;
mod harmless;
mod modes;
mod plugin;
mod refusals;
mod size;
mod survive;
mod transparency;

use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use support::{Cluster, Mpi, Run, Scratch, wait_until};

fn job(mpi: Mpi) -> String {
    text(&mpi.compile("tests/workloads/launch/job.c", &[]))
}

fn text(path: &Path) -> String {
    path.to_str().unwrap().to_owned()
}

fn tool() -> String {
    text(&support::rocprof_dist())
}

/// When each of a rank's calls ended on its own clock, as the workload noted.
fn made_ns(scratch: &Scratch, rank: u32) -> Vec<i64> {
    let log = std::fs::read_to_string(scratch.path(&format!("made-{rank}"))).unwrap_or_default();
    log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.parse().ok()).collect()
}

/// Waits until the workload's ranks have all been at work for this long.
fn let_it_run(scratch: &Scratch, ranks: u32, time_ms: i64) {
    let has_run = |made: Vec<i64>| made.last().is_some_and(|last| last - made[0] > time_ms * 1_000_000);
    wait_until("the job to run", || (0..ranks).all(|rank| has_run(made_ns(scratch, rank))));
}

/// Checks that these ranks, and no others, ended well and made this many steps.
#[track_caller]
fn assert_whole(run: &Run, ranks: impl IntoIterator<Item = u32>, steps: u32) {
    let sql = "SELECT rank, complete, exit_code,
                   (SELECT count(*) FROM mpi_calls c WHERE c.rank = r.rank AND name = 'MPI_Allreduce')
               FROM ranks r ORDER BY rank";
    assert_eq!(run.rows(sql), Value::from_iter(ranks.into_iter().map(|rank| json!([rank, true, 0, steps]))));
}

/// The names of the runs in a folder, in order.
fn runs_in(scratch: &Scratch) -> Vec<String> {
    let entries = std::fs::read_dir(scratch.dir()).unwrap().map(|entry| entry.unwrap().path());
    let mut runs: Vec<PathBuf> = entries.filter(|path| path.join("run.json").exists()).collect();
    runs.sort();
    runs.iter().map(|run| text(run.file_name().unwrap().as_ref())).collect()
}

/// The processes of a node that are ours or the workload's.
fn our_processes(cluster: &Cluster, node: &str) -> Vec<(i32, String)> {
    let is_ours = |command: &str| {
        let program = command.split(' ').next().unwrap();
        ["/rocprof-dist", "/rocprof-dist-store", "signal-witness", "/job"]
            .iter()
            .any(|end| program.ends_with(end))
    };
    cluster.processes(node).into_iter().filter(|(_, command)| is_ours(command)).collect()
}
