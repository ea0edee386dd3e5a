//! Mistakes when recording: one line, a status of its own, and nothing started or left.

use super::{job, runs_in, tool};
use std::os::unix::fs::PermissionsExt;
use support::{Launch, Mpi, Scratch};

#[track_caller]
fn assert_refused(scratch: &Scratch, arguments: &[&str], status: i32, words: &str) {
    let ended = scratch.rocprof_dist(arguments).finish();
    assert_eq!((ended.code(), &*ended.stdout, ended.stderr.lines().count()), (status, "", 1), "{ended}");
    assert!(ended.stderr.contains(words), "{ended}");
    assert!(runs_in(scratch).is_empty() && !scratch.path("run").exists(), "{ended}");
}

#[test]
fn a_program_that_cannot_run_is_refused_as_by_a_shell() {
    let scratch = Scratch::new();
    scratch.write("data", "");
    let script = scratch.write("my-script", "#!/no/such/shell\n");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    for (program, status, words) in [
        ("./missing", 127, "not found"),
        ("missing", 127, "not found"),
        ("", 127, "not found"),
        ("/no/such/mpirun.openmpi", 127, "not found"),
        ("my-script", 127, "write ./my-script"),
        ("./my-script", 127, "interpreter"),
        ("./data", 126, "chmod"),
        ("/tmp", 126, "folder"),
    ] {
        assert_refused(&scratch, &["-o", "run", "--", program, "x"], status, words);
    }
}

#[test]
fn our_own_mistakes_are_refused_before_the_program_starts() {
    let scratch = Scratch::new();
    scratch.write("file", "kept");
    for (options, words) in [
        (&["-o", "/proc/run"][..], "choose another with -o"),
        (&["-o", "file"], "it is a file"),
        (&["-o", "file/run"], "choose another with -o"),
        (&["--buffer", "lots"], "like 512K"),
        (&["--ranks", "3"], "names none"),
        (&["--totals-only", "--delay", "1"], "cannot be used with"),
        (&["--aggregator", "localhost:1", "--token-file", "absent"], "token file"),
    ] {
        assert_refused(&scratch, &[options, &["--", "echo", "ran"]].concat(), 125, words);
    }
    assert_eq!(std::fs::read(scratch.path("file")).unwrap(), b"kept");
}

#[test]
fn a_launcher_line_that_is_not_understood_gets_the_per_rank_form() {
    let scratch = Scratch::new();
    let remedy = "mpirun OPTIONS rocprof-dist -o RUN -- PROGRAM";
    assert_refused(&scratch, &["--", "mpirun", "--novel", "value", "echo"], 125, remedy);
    assert_refused(&scratch, &["--", "mpirun", "-n", "2", &tool(), "--", "echo"], 125, "twice");
}

#[test]
fn every_rank_refuses_alike_and_one_says_why() {
    for mpi in Mpi::BOTH {
        let scratch = Scratch::new();
        // A launcher may kill the one that speaks, if that is very late.
        support::attempts(3, || {
            let mut command = scratch.command(mpi.mpirun());
            let ended = command.args(["-n", "3", &tool(), "-o", "/proc/run", "--", &job(mpi), "1"]).finish();
            assert_eq!((ended.code(), ended.stderr.matches("cannot write").count()), (125, 1), "{ended}");
        });

        let ended =
            scratch.rocprof_dist(&["-o", "run", "--", &mpi.mpirun(), "-n", "2", "./missing"]).finish();
        assert!(ended.code() == 127 && ended.stderr.contains("./missing: not found"), "{ended}");
        assert!(!scratch.path("run").exists());
    }
}
