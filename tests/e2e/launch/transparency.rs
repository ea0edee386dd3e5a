//! The program cannot tell that it is recorded, and neither can whoever started it.

use super::{text, tool};
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use support::{Launch, Scratch, Started, compile, wait_until};

fn shell(scratch: &Scratch, script: &str) -> std::process::Command {
    scratch.rocprof_dist(&["--quiet", "--defer", "--", "sh", "-c", script])
}

fn status_field(pid: &str, name: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

fn has_ended(pid: &str) -> bool {
    status_field(pid, "State:").is_none_or(|state| state.starts_with('Z'))
}

fn children(parent: &Started) -> Vec<String> {
    let list = std::process::Command::new("pgrep").args(["-P", &parent.pid().to_string()]).succeed();
    list.stdout.lines().map(Into::into).collect()
}

#[test]
fn streams_arguments_and_status_are_the_programs_own() {
    let scratch = Scratch::new();
    let mut command = shell(&scratch, r#"cat; printf '[%s]' "$0" "$@"; echo oops >&2; exit 3"#);
    let ended = command.args(["a b", "", "--", "-o"]).start_with_input(b"in\n").wait();
    assert_eq!((ended.code(), &*ended.stdout, &*ended.stderr), (3, "in\n[a b][][--][-o]", "oops\n"));
}

#[test]
fn the_summary_stays_out_of_stdout() {
    let scratch = Scratch::new();
    let ended = scratch.rocprof_dist(&["-o", "run", "--linger", "1m", "--", "echo", "hello"]).succeed();
    assert_eq!(ended.stdout, "hello\n");
    assert!(scratch.path("run/profile.duckdb").exists() && !scratch.path("run/recording").exists());
}

#[test]
fn a_program_that_dies_by_a_signal_is_seen_to() {
    for signal in [libc::SIGSEGV, libc::SIGABRT, libc::SIGTERM, libc::SIGKILL, libc::SIGPIPE] {
        let ended = shell(&Scratch::new(), &format!("ulimit -c 0; kill -{signal} $$")).finish();
        assert_eq!(ended.status.signal(), Some(signal), "{ended}");
    }
}

#[test]
fn each_signal_arrives_once_whether_sent_to_us_or_to_the_group() {
    let (scratch, listener) =
        (Scratch::new(), text(&compile("cc", "tests/workloads/launch/listener.c", &[])));
    let started = scratch.rocprof_dist(&["--defer", "--", &listener]).start();
    let mut expected = "ready\n".to_owned();
    for (signal, send) in [
        (libc::SIGUSR1, Started::signal as fn(&Started, i32)),
        (libc::SIGINT, Started::signal_group),
        (libc::SIGUSR2, Started::signal_group),
        (libc::SIGTERM, Started::signal),
        (libc::SIGWINCH, Started::signal),
    ] {
        wait_until("the last signal", || started.stdout().len() >= expected.len());
        send(&started, signal);
        expected += &format!("{signal}\n");
    }
    let ended = started.wait();
    assert_eq!((ended.code(), ended.stdout), (0, expected));
}

#[test]
fn ignored_signals_limits_and_descriptors_are_inherited() {
    let scratch = Scratch::new();
    let report =
        "grep -hE '^Sig(Blk|Ign)|Cpus_allowed_list|open files' /proc/self/status /proc/self/limits /dev/fd/7";
    scratch.write("seven", "open files: seven\n");
    for setup in ["", "trap '' PIPE HUP CHLD ABRT; ulimit -Sn 200;"] {
        let [plain, recorded] = ["", "\"$0\" --quiet --defer --"].map(|prefix| {
            let script = format!("{setup} exec {prefix} {report} 7<seven");
            let lines = scratch.command("bash").args(["-c", &script, &tool()]).succeed().stdout;
            // Signal 33 is glibc's own.
            lines.replace("SigIgn:\t00000001", "SigIgn:\t00000000")
        });
        assert_eq!((recorded.lines().count(), recorded), (5, plain));
    }
}

#[test]
fn a_reader_sees_the_end_of_stdout_when_the_program_closes_it() {
    let scratch = Scratch::new();
    let script =
        "echo first; exec >&-; for i in $(seq 3000); do [ -e seen ] && exit; sleep 0.01; done; exit 1";
    let mut child = shell(&scratch, script).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = String::new();
    child.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    scratch.write("seen", "");
    assert_eq!((child.wait().unwrap().code(), &*output), (Some(0), "first\n"));
}

#[test]
fn suspending_the_job_stops_and_continues_both() {
    let scratch = Scratch::new();
    let started = shell(&scratch, "echo $$; exec sleep 100").start();
    wait_until("the program", || started.stdout().ends_with('\n'));
    let both = [started.pid().to_string(), started.stdout().trim().to_owned()];
    for (signal, is_stopped) in [(libc::SIGTSTP, true), (libc::SIGCONT, false)] {
        started.signal(signal);
        let obeys = |pid: &String| status_field(pid, "State:").unwrap().starts_with('T') == is_stopped;
        wait_until("both to obey", || both.iter().all(obeys));
    }
}

#[test]
fn sigkill_takes_the_program_too_and_leaves_nothing() {
    let scratch = Scratch::new();
    let started = shell(&scratch, "echo ready; exec sleep 100").start();
    wait_until("the program", || !started.stdout().is_empty());
    let children = children(&started);
    assert_eq!(children.len(), 2, "the program and the witness");
    started.signal(libc::SIGKILL);
    wait_until("the children to end", || children.iter().all(|pid| has_ended(pid)));
}

#[test]
fn an_existing_preload_is_kept() {
    let library = text(&compile("cc", "tests/workloads/cluster/mpich-shim.c", &["-shared", "-fPIC"]));
    let scratch = Scratch::new();
    let maps = shell(&scratch, "cat /proc/self/maps").env("LD_PRELOAD", &library).finish();
    assert!(maps.stdout.contains(&library) && maps.stdout.contains("rocprof-dist-probe"), "{maps}");
}

#[test]
fn the_agent_leaves_a_bound_ranks_core() {
    let scratch = Scratch::new();
    let cores = status_field("self", "Cpus_allowed_list:").unwrap();
    let Some((core, _)) = cores.split_once(['-', ',']) else { return support::skip("there is one core") };
    let mut command = scratch.command("taskset");
    let started = command.args(["-c", core, &tool(), "--", "sh", "-c", "echo $$; exec sleep 100"]).start();
    let cores_of = |pid: &str| status_field(pid, "Cpus_allowed_list:").unwrap();
    wait_until("the move", || {
        started.stdout().ends_with('\n')
            && cores_of(&started.pid().to_string()) != cores
            && cores_of(&started.pid().to_string()) != core
    });
    assert_eq!(cores_of(started.stdout().trim()), core);
}
