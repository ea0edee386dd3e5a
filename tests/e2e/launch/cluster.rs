//! Launches on several nodes, under a real Slurm.

use super::{assert_whole, job, made_ns, our_processes, runs_in, text, tool};
use serde_json::json;
use support::{Cluster, Launch, Mpi, Scratch, attempts, wait_until};

#[test]
fn srun_starts_an_agent_as_each_task_and_none_outlives_it() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    for (number, mpi) in (1..).zip(Mpi::BOTH) {
        cluster.srun(&scratch, mpi, 2, 2).args([&tool(), "--", &job(mpi), "5"]).succeed();
        assert_eq!(["node1", "node2"].map(|node| our_processes(&cluster, node)), [[], []]);
        let run = scratch.run(&format!("rocprof-dist-{number}.0"));
        assert_whole(&run, 0..4, 5);
        let placed = run.rows("SELECT host, job FROM ranks, run WHERE rank IN (1, 2) ORDER BY rank");
        assert_eq!(placed, json!([["node1", format!("{number}.0")], ["node2", format!("{number}.0")]]));
    }
    let list = cluster.on(&scratch, "node2", "find").args(["/dev/shm", "/tmp", "-maxdepth", "1"]).succeed();
    assert!(!list.stdout.contains("rocprof"), "{list}");
}

#[test]
fn around_srun_needs_nothing_of_the_environment() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let mut command = cluster.command(&scratch, tool());
    command.args(["-o", "run", "--aggregators", "2", "--", "srun", "-lN2", "--ntasks-per-node", "1"]);
    command.args(["--mpi=pmix", "--export=PATH,OMPI_MCA_mpi_yield_when_idle", &job(Mpi::OpenMpi), "5"]);
    assert!(command.succeed().stdout.contains("1: rank 1 of 2"));
    assert_whole(&scratch.run("run"), 0..2, 5);
}

#[test]
#[ignore = "slow, and the key has a unit test"]
fn the_parts_of_a_heterogeneous_step_make_one_run_in_both_forms() {
    let Some(cluster) = Cluster::start(2) else { return };
    let (scratch, job, tool) = (Scratch::new(), job(Mpi::OpenMpi), tool());
    // On a busy machine Slurm 22.05's srun sometimes outlives such a step for ever, with no profiler too.
    let limit = "timeout -s KILL 20";
    let script = format!(
        "{limit} srun --mpi=pmix -N1 -n1 {tool} -o within -- {job} 4 : -N1 -n1 {tool} -o within -- {job} 4
         {limit} {tool} -o around -- srun --mpi=pmix -N1 -n1 {job} 6 : -N1 -n1 {job} 6 || true"
    );
    cluster.command(&scratch, "salloc").args(["-N2", "sh", "-c", &script]).succeed();
    assert_whole(&scratch.run("within"), 0..2, 4);
    assert_whole(&scratch.run("around"), 0..2, 6);
}

#[test]
fn mpirun_in_an_allocation_works_in_both_forms() {
    let Some(cluster) = Cluster::start(2) else { return };
    for mpi in Mpi::BOTH {
        let (scratch, mpirun, job, tool) = (Scratch::new(), mpi.mpirun(), job(mpi), tool());
        let script = format!("{mpirun} {tool} -o within -- {job} 4 && {tool} -o around -- {mpirun} {job} 6");
        let mut command = cluster.command(&scratch, "salloc");
        command.env("LD_PRELOAD", Cluster::mpich_shim()).args([
            "-N2",
            "--ntasks-per-node=2",
            "sh",
            "-c",
            &script,
        ]);
        command.succeed();
        assert_eq!(runs_in(&scratch), ["around", "within"]);
        assert_whole(&scratch.run("within"), 0..4, 4);
        assert_whole(&scratch.run("around"), 0..4, 6);
    }
}

#[test]
fn aligned_times_agree_with_the_clusters_offsets() {
    let Some(cluster) = Cluster::start(4) else { return };
    let offsets_ns = Vec::from_iter(cluster.offsets_ns().into_values());
    attempts(3, || {
        let scratch = Scratch::new();
        let mut command = cluster.srun(&scratch, Mpi::OpenMpi, 4, 1);
        command.args([&tool(), "-o", "run", "--", &job(Mpi::OpenMpi), "100"]).succeed();
        let run = scratch.run("run");
        let ends =
            run.rows("SELECT end_ns FROM mpi_calls WHERE name = 'MPI_Allreduce' ORDER BY rank, end_ns");
        // Where the timeline's zero lies on the head's clock, by each rank's own readings.
        let zeros_ns = [0, 1, 2, 3].map(|rank| {
            let stored = |step: usize| ends[rank * 100 + step][0].as_i64().unwrap();
            let made = made_ns(&scratch, rank as u32).into_iter().enumerate();
            made.map(|(step, made_ns)| made_ns - offsets_ns[rank] - stored(step)).min().unwrap()
        });
        assert!(zeros_ns.iter().all(|zero_ns| (zero_ns - zeros_ns[0]).abs() < 50_000), "{zeros_ns:?}");
        let clocks = run.rows("SELECT offset_ns FROM clocks ORDER BY host");
        for (node, offset_ns) in offsets_ns.iter().enumerate() {
            let error_ns = clocks[node][0].as_i64().unwrap() - (offset_ns - offsets_ns[0]);
            assert!(error_ns.abs() < 50_000, "{clocks} against {offsets_ns:?}");
        }
    });
}

#[test]
fn a_separate_aggregator_takes_one_launch_and_ends() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    for (name, ranks, expected) in [("all", "0-9", vec![0, 1]), ("some", "1", vec![1])] {
        let aggregator = cluster.command(&scratch, tool()).args(["aggregator", "-o", name]).start();
        wait_until("its address", || aggregator.stderr().ends_with('\n'));
        let said = aggregator.stderr();
        let options = said.trim().split(' ').skip_while(|word| *word != "--aggregator");
        let mut command = cluster.srun(&scratch, Mpi::OpenMpi, 2, 1);
        command.arg(tool()).args(options).args(["--ranks", ranks, "--", &job(Mpi::OpenMpi), "5"]).succeed();
        assert_eq!(aggregator.wait().code(), 0);
        assert_whole(&scratch.run(name), expected, 5);
    }
    assert_eq!(runs_in(&scratch), ["all", "some"]);
}

/// All atoms lie in the first of four slabs, so that rank 0 computes and the others wait for it.
const LOPSIDED: &str = "
    units lj\n processors 4 1 1\n lattice fcc 0.8442\n region box block 0 80 0 10 0 10\n create_box 1 box
    region atoms block 2 18 0 10 0 10\n create_atoms 1 region atoms\n mass 1 1.0\n velocity all create 0.5 87287
    pair_style lj/cut 3.5\n pair_coeff 1 1 1.0 1.0\n neigh_modify every 20 delay 0 check no\n fix 1 all nve
    run 80\n";

#[test]
fn lammps_on_four_nodes_gets_a_correct_imbalance_report() {
    let Some(cluster) = Cluster::start(4) else { return };
    attempts(3, || {
        let scratch = Scratch::new();
        let input = text(&scratch.write("in.lopsided", LOPSIDED));
        let mut command = cluster.srun(&scratch, Mpi::OpenMpi, 4, 1);
        let lammps = command.args([&tool(), "-o", "run", "--", "lmp", "-in", &input]).succeed();
        // LAMMPS's own timers: `Pair | min | mean | max | ...`.
        let seconds = |column: usize| -> f64 {
            let rows = lammps.stdout.lines().map(|line| Vec::from_iter(line.split('|').map(str::trim)));
            let work = rows.filter(|row| ["Pair", "Neigh", "Modify"].contains(&row[0]));
            work.map(|row| row[column].parse::<f64>().unwrap()).sum()
        };
        let (truth, report) = (seconds(2) / seconds(3), scratch.run("run").report());
        let balance = report["efficiency"]["load_balance"].as_f64().unwrap();
        assert!(truth < 0.3 && (balance - truth).abs() < 0.08, "{balance} against {truth}");
        let finding = &report["findings"][0];
        assert_eq!([&finding["ranks"], &finding["hosts"]], [&json!([0]), &json!(["node1"])], "{finding}");
    });
}

#[test]
fn a_script_that_calls_srun_is_told_where_to_put_the_profiler() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let script = format!("srun -N2 --mpi=pmi2 {} 3; true", job(Mpi::Mpich));
    let ended = cluster.command(&scratch, tool()).args(["-o", "run", "--", "sh", "-c", &script]).succeed();
    assert!(ended.stdout.lines().count() == 2 && ended.stderr.contains("ran srun itself"), "{ended}");
}
