//! Agents find their aggregator on networks as sites really have them.

use support::{Cluster, Launch, Mpi, Scratch, rocprof_dist};

use super::{Steady, assert_whole, await_agents, external};

fn configure(cluster: &Cluster, scratch: &Scratch, host: &str, script: &str) {
    cluster.on(scratch, host, "sh").args(["-ec", script]).succeed();
}

#[test]
fn unreachable_interfaces_a_loopback_name_and_a_proxy_are_no_obstacle() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    // Both have a container bridge's address, and node1 has one whose packets vanish. These come first.
    let both = "ip address add 172.17.0.1/32 dev lo";
    let own_name =
        "(echo 127.0.1.1 node1; grep -v node1 /etc/hosts) >/tmp/hosts; mount --bind /tmp/hosts /etc/hosts";
    configure(
        &cluster,
        &scratch,
        "node1",
        &format!("{both}; ip address add 10.99.0.1/32 dev lo; {own_name}"),
    );
    configure(&cluster, &scratch, "node2", &format!("{both}; ip route add 10.99.0.0/16 via 10.77.0.200"));
    let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 2, 1);
    let proxies = ["http_proxy", "https_proxy", "all_proxy", "grpc_proxy", "HTTP_PROXY", "ALL_PROXY"];
    srun.envs(proxies.map(|name| (name, "http://127.0.0.1:9")))
        .env("OMPI_MCA_btl_tcp_if_include", "10.77.0.0/24");
    let steady = Steady::start(&scratch, 2, srun.arg(rocprof_dist()).args(["-o", "run", "--"]));
    await_agents(&scratch.run("run"), 2);
    assert_whole(&scratch.run("run"), &steady.stop().0);
    // Only the network can have measured it.
    assert!(scratch.run("run").value("SELECT error_ns FROM clocks WHERE host = 'node2'").is_number());
}

#[test]
fn an_aggregator_is_reached_over_ipv6() {
    if !std::path::Path::new("/proc/net/if_inet6").exists() {
        return support::skip("this kernel has no IPv6");
    }
    let Some(cluster) = Cluster::start(1) else { return };
    let scratch = Scratch::new();
    for (host, address) in [("head", "fd77::fe"), ("node1", "fd77::1")] {
        let enable = "echo 0 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6";
        configure(&cluster, &scratch, host, &format!("{enable}; ip address add {address}/64 dev eth0 nodad"));
    }
    let server = external(&cluster, &scratch);
    let steady =
        Steady::on(&cluster, &scratch, 1, &["--aggregator", "[fd77::fe]:7070", "--token-file", "token"]);
    let (calls, _) = steady.stop();
    assert!(server.wait().status.success());
    assert_whole(&scratch.run("run"), &calls);
}
