//! What must not be overwritten, and what must not be left behind.

use std::fs;

use support::{Launch, Scratch, rocprof_dist};

use super::{export, planted};

const FORMATS: [&str; 6] = ["perfetto", "rocpd", "rocprof-compute", "otf2", "parquet", "csv"];

fn entries(scratch: &Scratch) -> Vec<String> {
    let names =
        fs::read_dir(scratch.dir()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}

#[test]
fn the_run_is_never_overwritten() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    let before = fs::read(run.path.join("profile.duckdb")).unwrap();
    std::os::unix::fs::symlink("run/profile.duckdb", scratch.path("link")).unwrap();
    for format in ["rocpd", "csv"] {
        for path in ["run", "run/profile.duckdb", "link", ".", "-", "missing/out"] {
            run.command("export", &["--format", format, "-o", path]).refused();
        }
    }
    assert!(fs::read(run.path.join("profile.duckdb")).unwrap() == before);
    assert_eq!(entries(&scratch), ["link", "run"]);
}

#[test]
fn a_failed_export_leaves_what_was_there() {
    let scratch = Scratch::new();
    planted::run(&scratch);
    scratch.write("old", "old");
    for (position, format) in FORMATS.into_iter().enumerate() {
        // No file can grow past 512 bytes, as on a full disk.
        let script = "trap '' XFSZ; ulimit -f 1; exec \"$@\"";
        let mut command = scratch.command("sh");
        command.args(["-c", script, "sh"]).arg(rocprof_dist());
        let path = if position < 3 { "old" } else { "new" };
        let line = command.args(["export", "run", "--format", format, "-o", path]).refused();
        assert!(line.contains("cannot write"), "{line}");
        assert_eq!(entries(&scratch), ["old", "run"], "{format}");
        assert_eq!(fs::read(scratch.path("old")).unwrap(), b"old");
    }
}

#[test]
fn a_mistaken_part_is_named() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    let refusal = |options: &[&str]| {
        run.command("export", &["--format", "perfetto", "-o", "out"]).args(options).refused()
    };
    assert!(refusal(&["--ranks", "5"]).contains("from 0 to 70"));
    assert!(refusal(&["--from", "2s", "--to", "1s"]).contains("--from is later"));
    for format in ["perfetto", "rocpd", "otf2"] {
        assert!(export(&run, format, format, &["--ranks", "0", "--from", "1s"]).contains("is empty"));
    }
}
