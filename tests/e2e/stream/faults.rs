//! Our own faults, on the test cluster. None may cost the job anything.

use std::time::Instant;

use support::{Cluster, Launch, Mpi, Scratch, rocprof_dist, wait_until};

use super::{Steady, assert_counted_loss, assert_whole, await_agents, external};

const EXTERNAL: [&str; 4] = ["--aggregator", "head:7070", "--token-file", "token"];

/// The token's place tells the agents where the run folder is.
const BESIDE_THE_RUN: [&str; 4] = ["--aggregator", "head:7070", "--token-file", "run/recording/token"];

#[test]
fn what_a_killed_aggregator_missed_is_picked_up_from_the_run_folder() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let server = external(&cluster, &scratch);
    let steady = Steady::on(&cluster, &scratch, 2, &BESIDE_THE_RUN);
    await_agents(&scratch.run("run"), 2);
    steady.run_for(60);
    server.signal(libc::SIGKILL);
    steady.run_for(60);
    assert_whole(&scratch.run("run"), &steady.stop().0);
}

#[test]
fn an_aggregator_that_stalls_and_then_hangs_costs_nothing_and_holds_nobody() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let server = external(&cluster, &scratch);
    let steady = Steady::on(&cluster, &scratch, 2, &[&BESIDE_THE_RUN[..], &["--linger", "60s"]].concat());
    await_agents(&scratch.run("run"), 2);
    for signal in [libc::SIGCONT, libc::SIGSTOP, libc::SIGCONT, libc::SIGSTOP] {
        server.signal(signal);
        steady.run_for(40);
    }
    let stopped = Instant::now();
    let (calls, _) = steady.stop();
    assert!(stopped.elapsed().as_secs() < 25);
    // It wakes to batches that are in the run folder by now.
    server.signal(libc::SIGCONT);
    assert!(server.wait().status.success());
    assert_whole(&scratch.run("run"), &calls);
}

#[test]
fn agents_resend_to_an_external_aggregator_after_a_partition_and_a_restart() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let first = external(&cluster, &scratch);
    let steady = Steady::on(&cluster, &scratch, 2, &[&EXTERNAL[..], &["--linger", "60s"]].concat());
    await_agents(&scratch.run("run"), 2);
    cluster.cut("node2");
    steady.run_for(80);
    first.signal(libc::SIGKILL);
    first.wait();
    steady.run_for(30);
    let second = external(&cluster, &scratch);
    cluster.heal("node2");
    let (calls, _) = steady.stop();
    assert!(second.wait().status.success());
    assert_whole(&scratch.run("run"), &calls);
}

#[test]
#[ignore = "outlasts the time after which an agent gives a connection up"]
fn a_long_partition_costs_nothing() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let steady = Steady::on(&cluster, &scratch, 2, &["-o", "run", "--defer"]);
    await_agents(&scratch.run("run"), 2);
    cluster.cut("node2");
    steady.run_for(2500);
    cluster.heal("node2");
    steady.run_for(300);
    let (calls, _) = steady.stop();
    let left =
        std::fs::read_dir(scratch.path("run/recording")).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!Vec::from_iter(left).iter().any(|name| name.as_encoded_bytes().starts_with(b"rest")));
    assert_whole(&scratch.run("run"), &calls);
}

#[test]
fn a_full_disk_costs_counted_events_and_leaves_the_totals() {
    let Some(cluster) = Cluster::start(1) else { return };
    let scratch = Scratch::new();
    let on_node = |script: &str| cluster.on(&scratch, "node1", "sh").args(["-c", script]).finish();
    assert!(on_node("mkdir /tmp/small && mount -t tmpfs -o size=8m tmpfs /tmp/small").status.success());
    let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 1, 2);
    srun.arg(rocprof_dist()).args(["-o", "/tmp/small/run", "--spool-dir", "/tmp/small", "--defer", "--"]);
    let steady = Steady::start(&scratch, 2, &mut srun);
    wait_until("the aggregator", || {
        on_node("test -e /tmp/small/run/recording/states-*.journal").status.success()
    });
    assert!(on_node("cat /dev/zero >/tmp/small/output").stderr.contains("No space left"));
    steady.run_for(100);
    let (calls, _) = steady.stop();
    assert!(on_node("cp -r /tmp/small/run run").status.success());
    assert_counted_loss(&scratch.run("run"), &calls);
}

#[test]
fn rings_that_do_not_fit_in_memory_cost_the_data_and_not_the_job() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 2, 1);
    srun.args(["prlimit", "--as=1000000000"]).arg(rocprof_dist()).args(["-o", "run", "--buffer", "1G", "--"]);
    let (_, finished) = Steady::start(&scratch, 2, &mut srun).stop();
    assert!(finished.stderr.contains("memory"), "{finished}");
}

#[test]
fn a_stranger_on_the_port_gets_nothing_in_or_out() {
    let Some(cluster) = Cluster::start(2) else { return };
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let server = external(&cluster, &scratch);
    let steady = Steady::on(&cluster, &scratch, 2, &EXTERNAL);
    elsewhere.write("token", "0123456789abcdef");
    let mut guest = cluster.on(&elsewhere, "node2", rocprof_dist());
    let guest = guest.args(EXTERNAL).args(["--", "sleep", "0.2"]).succeed();
    assert!(guest.stderr.contains("refuses the token"), "{guest}");
    let noise = r"exec 3<>/dev/tcp/head/7070; printf 'GET / HTTP/1.1\r\nHost: head\r\n\r\n' >&3; cat <&3";
    let answer = cluster.on(&elsewhere, "node2", "bash").args(["-c", noise]).finish().stdout;
    assert!(answer.len() < 100 && !answer.contains("node"), "{answer:?}");
    let (calls, _) = steady.stop();
    assert!(server.wait().status.success());
    assert_eq!(scratch.run("run").integer("SELECT count(*) FROM ranks"), 2);
    assert_whole(&scratch.run("run"), &calls);
}
