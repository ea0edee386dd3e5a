//! A real Slurm cluster on this machine, by way of `slurm/minicluster`.
//!
//! Its hosts are `head` and `node1`, `node2` and so on, with 8 CPUs each. All see the repository and
//! each [`Scratch`]; each has its own network, `/tmp`, pids and clock.

use crate::{Launch, Mpi, Scratch, compile, repo, skip};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

pub struct Cluster {
    folder: Scratch,
    /// Takes the cluster down when its input closes, as it does even if this process is killed.
    janitor: Child,
}

fn may_start() -> bool {
    // SAFETY: the call has no preconditions.
    let is_root = unsafe { libc::geteuid() } == 0;
    if !is_root {
        assert!(std::env::var_os("CI").is_none(), "CI must run the cluster tests, which need root");
        skip("the test cluster needs root");
    }
    is_root
}

impl Cluster {
    /// Takes about a second. `None` if the test is skipped.
    pub fn start(nodes: u32) -> Option<Self> {
        Self::start_with(nodes, "")
    }

    /// The same, with more lines for `slurm.conf`.
    pub fn start_with(nodes: u32, slurm_conf: &str) -> Option<Self> {
        may_start().then(|| Self::up(nodes, slurm_conf))
    }

    fn up(nodes: u32, slurm_conf: &str) -> Self {
        let folder = Scratch::new();
        folder.write("extra.conf", slurm_conf);
        let mut janitor = Command::new("sh");
        janitor.args(["-c", r#"read -r _; "$0" down "$1""#]).arg(repo("slurm/minicluster"));
        janitor.arg(folder.dir()).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let cluster = Self { folder, janitor: janitor.unwrap() };
        // Hosts see the folder that `up` runs in, even under /tmp.
        cluster.verb(&cluster.folder, "up").arg(nodes.to_string()).current_dir(repo("")).succeed();
        cluster
    }

    fn verb(&self, scratch: &Scratch, verb: &str) -> Command {
        let mut command = scratch.command(repo("slurm/minicluster"));
        command.arg(verb).arg(self.folder.dir());
        command
    }

    /// A program to run on a host, outside Slurm, in the scratch folder.
    pub fn on(&self, scratch: &Scratch, host: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.verb(scratch, "on");
        command.arg(host).arg(program);
        command
    }

    /// A program to run on the login host.
    pub fn command(&self, scratch: &Scratch, program: impl AsRef<OsStr>) -> Command {
        self.on(scratch, "head", program)
    }

    /// `srun`, set up for this MPI, to which the caller adds the program.
    pub fn srun(&self, scratch: &Scratch, mpi: Mpi, nodes: u32, tasks_per_node: u32) -> Command {
        let mut command = self.command(scratch, "srun");
        command.args([format!("--nodes={nodes}"), format!("--ntasks-per-node={tasks_per_node}")]);
        match mpi {
            Mpi::OpenMpi => command.arg("--mpi=pmix"),
            Mpi::Mpich => command.arg("--mpi=pmi2").env("LD_PRELOAD", Self::mpich_shim()),
        };
        command
    }

    /// The library to preload, without which Debian's MPICH often hangs on several nodes.
    pub fn mpich_shim() -> std::path::PathBuf {
        compile("cc", "tests/workloads/cluster/mpich-shim.c", &["-shared", "-fPIC"])
    }

    /// Each node's clock minus the head's, in nanoseconds.
    pub fn offsets_ns(&self) -> BTreeMap<String, i64> {
        let lines = self.verb(&self.folder, "offsets").succeed().stdout;
        let pairs = lines.lines().map(|line| line.split_once(' ').unwrap());
        pairs.map(|(node, offset_ns)| (node.to_owned(), offset_ns.parse().unwrap())).collect()
    }

    /// Unplugs a host: its packets vanish, and its link stays up.
    pub fn cut(&self, host: &str) {
        self.verb(&self.folder, "cut").arg(host).succeed();
    }

    pub fn heal(&self, host: &str) {
        self.verb(&self.folder, "heal").arg(host).succeed();
    }

    /// Replaces `plugstack.conf`, from the next job step on.
    pub fn set_plugstack(&self, lines: &str) {
        self.folder.write("plugstack.conf", lines);
    }

    /// The live processes of a node (not of `head`), as its own pids and their command lines.
    pub fn processes(&self, node: &str) -> Vec<(i32, String)> {
        let list = self.on(&self.folder, node, "ps").args(["-eww", "-o", "pid=,state=,args="]).succeed();
        let process = |line: &str| {
            let (pid, rest) = line.trim_start().split_once(' ')?;
            let (state, command) = rest.split_once(' ')?;
            (state != "Z").then(|| (pid.parse().unwrap(), command.to_owned()))
        };
        list.stdout.lines().filter_map(process).collect()
    }

    /// Sends a signal, named like `KILL`, to processes of a node. Some may have ended.
    pub fn signal(&self, node: &str, signal: &str, pids: impl IntoIterator<Item = i32>) {
        let pids = pids.into_iter().map(|pid| pid.to_string());
        self.on(&self.folder, node, "kill").args(["-s", signal]).args(pids).finish();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.janitor.wait();
    }
}
