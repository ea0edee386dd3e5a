//! `top`, in a real terminal and without one.

use std::process::Command;

use support::{Cluster, Launch, Mpi, Scratch, attempts, compile, opencl, rocprof_dist, wait_until};

/// A tmux server on the cluster's login host, which ends with the cluster.
struct Terminal<'a>(&'a Cluster, &'a Scratch);

impl Terminal<'_> {
    fn tmux(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.command(self.1, "tmux");
        command.env_remove("NO_COLOR").args(["-u", "-f", "/dev/null", "-S", "/tmp/tmux"]).args(arguments);
        command
    }

    /// Waits for `text`, and returns the screen with its escapes.
    #[track_caller]
    fn see(&self, session: &str, text: &str) -> String {
        let mut screen = String::new();
        wait_until(text, || {
            let shown = self.tmux(&["capture-pane", "-pe", "-t", session]).succeed().stdout;
            if shown != screen {
                println!("{}", shown.trim_end());
            }
            screen = shown;
            screen.contains(text)
        });
        screen
    }

    fn press(&self, session: &str, key: &str) {
        self.tmux(&["send-keys", "-t", session, key]).succeed();
    }
}

#[track_caller]
fn percent_after(text: &str, label: &str) -> f64 {
    let number = text.split_once(label).and_then(|(_, rest)| rest.split_once(" %")?.0.parse().ok());
    number.unwrap_or_else(|| panic!("no {label}in:\n{text}"))
}

fn has_colour(screen: &str) -> bool {
    screen.contains("\x1b[31m") || screen.contains("\x1b[38;")
}

#[test]
fn top_follows_a_job_from_its_straggler_through_a_hang_to_its_findings() {
    let Some(cluster) = Cluster::start(2) else { return };
    let scratch = Scratch::new();
    let mut srun = cluster.srun(&scratch, Mpi::OpenMpi, 2, 2);
    srun.arg(rocprof_dist()).args(["-o", "run", "--aggregators", "2", "--"]);
    let job = srun.arg(Mpi::OpenMpi.compile("tests/workloads/stream/straggler.c", &[])).arg("2").start();
    wait_until("the run", || job::RunDir::new(scratch.path("run")).rendezvous(0).is_some());

    let terminal = Terminal(&cluster, &scratch);
    let script = r#""$0" top run --interval 500ms --stuck-after 1s; echo "ended with $?"; sleep 600"#;
    for (session, variable) in [("colour", "NO_COLOR="), ("plain", "NO_COLOR=1")] {
        let mut tmux = terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "30", "-s", session]);
        tmux.args(["env", variable, "sh", "-c", script]).arg(rocprof_dist()).succeed();
    }
    let straggler = "Straggler: rank 2 on node2,";
    assert!(has_colour(&terminal.see("colour", straggler)));
    assert!(!has_colour(&terminal.see("plain", straggler)));
    terminal.press("plain", "q");
    terminal.see("plain", "ended with 0");
    terminal.press("colour", "Tab");
    terminal.see("colour", "row 1 of 2");

    let mut snapshot = cluster.command(&scratch, rocprof_dist());
    snapshot.args(["top", "run"]);
    attempts(3, || {
        let text = snapshot.succeed().stdout;
        assert!(
            text.contains(straggler) && text.contains("4 ranks on 2 hosts") && !text.contains('\x1b'),
            "{text}"
        );
        // Three ranks work for 20 ms of the 100 that the fourth does.
        assert!((percent_after(&text, "load balance ") - 40.0).abs() <= 10.0, "{text}");
    });

    let hang = scratch.write("hang", "");
    assert!(terminal.see("colour", ": ranks 0-1,3 on node[1-2]").contains("Stuck in MPI_Allreduce"));
    scratch.write("stop", "");
    std::fs::remove_file(hang).unwrap();
    assert!(job.wait().status.success());

    terminal.see("colour", "Findings");
    terminal.press("colour", "Tab");
    terminal.see("colour", "made others wait");
    terminal.press("colour", "q");
    terminal.see("colour", "ended with 0");
    let text = scratch.run("run").command("top", &[]).succeed().stdout;
    let first_rank = text.lines().skip_while(|line| !line.contains("made others wait")).nth(1).unwrap();
    assert!(text.starts_with("Finished") && first_rank.trim_start().starts_with("2  node2"), "{text}");
}

#[test]
fn top_shows_gpu_use_now_and_the_kernels_afterwards() {
    let scratch = Scratch::new();
    let mut record = scratch.rocprof_dist(&["-o", "run", "--"]);
    let program = compile("cc", "tests/workloads/stream/duty.c", &["-lOpenCL"]);
    let job = record.arg(program).envs(opencl::environment()).start();
    wait_until("the first kernels", || job.stderr().contains("steady"));
    attempts(3, || {
        let text = scratch.run("run").command("top", &["--interval", "2s"]).succeed().stdout;
        assert!((percent_after(&text, "Kernels run for ") - 25.0).abs() <= 10.0, "{text}");
        assert!(!text.contains("Efficiency now"), "{text}");
    });
    scratch.write("stop", "");
    assert!(job.wait().status.success());
    let text = scratch.run("run").command("top", &[]).succeed().stdout;
    assert!(text.split("\nKernels\n").nth(1).is_some_and(|table| table.contains("churn")), "{text}");
}

#[test]
fn top_refuses_what_is_no_run() {
    let scratch = Scratch::new();
    assert!(scratch.rocprof_dist(&["top", "."]).refused().contains("is not a run"));
    assert!(scratch.rocprof_dist(&["top", ".", "--interval", "1ms"]).refused().contains("500ms"));
}
