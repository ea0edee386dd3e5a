//! Files that are cut short, wrong or past a limit. Each is named, and no run is left.

use std::fs;

use support::{Kineto, Launch, Scratch, shared_data, wait_until};

use super::{import, kernel_trace, refused};

fn cut(scratch: &Scratch, name: &str, length: u64) {
    fs::File::options().write(true).open(scratch.path(name)).unwrap().set_len(length).unwrap();
}

#[test]
fn truncated_text_is_named_with_its_place() {
    let scratch = Scratch::new();
    for rank in 0..2 {
        Kineto::new(rank, 2).write(&scratch.write(&format!("in/{rank}.json"), ""));
    }
    scratch.command("gzip").args(["-k", "-S", ".z", "in/1.json"]).succeed();
    fs::rename(scratch.path("in/1.json.z"), scratch.path("zipped")).unwrap();
    cut(&scratch, "zipped", 2000);
    refused(&scratch, &["zipped"], &["zipped: offset 2000", "gzip"]);
    for length in [30_000, 20, 0] {
        cut(&scratch, "in/1.json", length);
        refused(&scratch, &["in"], &["in/1.json", &format!("offset {length}")]);
    }
    let whole = kernel_trace("f(int, int)", 7_000_000_000);
    for lost in [4, 12, 20, 33] {
        scratch.write("k.csv", &whole[..whole.len() - lost]);
        refused(&scratch, &["k.csv"], &["k.csv: line 2", "truncated"]);
    }
}

#[test]
fn truncated_binary_files_are_named_with_their_offset() {
    let Some(data) = shared_data("") else { return };
    let scratch = Scratch::new();
    for (from, to) in [("rocpd/mi300x-bmm/7c54742d4e55/15_results.db", "a.db"), ("otf2/ping-pong", "trace")] {
        scratch.command("cp").args(["-r", "--no-preserve=mode"]).arg(data.join(from)).arg(to).succeed();
    }
    for (path, file, length) in [
        ("a.db", "a.db", 1_000_000),
        ("a.db", "a.db", 60),
        ("trace", "trace/traces/1.evt", 400),
        ("trace", "trace/traces.def", 5000),
        ("trace", "trace/traces.otf2", 40),
    ] {
        cut(&scratch, file, length);
        refused(&scratch, &[path], &[&format!("{file}: offset {length}"), "truncated"]);
    }
}

#[test]
fn wrong_files_are_named() {
    let scratch = Scratch::new();
    let trace = kernel_trace("f", 7000);
    for (name, contents, words) in [
        ("notes.txt", "remember the milk\n", "notes.txt: line 1, offset 0: not in a known format"),
        ("other.json", r#"{"name": "x"}"#, "not in a known format"),
        ("stats.csv", "Name,Calls,TotalDurationNs\nf,1,2\n", "it is a summary"),
        ("value.csv", &trace.replace("7500", "soon"), "value.csv: line 2: End_Timestamp \"soon\""),
        (
            "column.csv",
            &trace.replace("End_Timestamp", "End"),
            "column.csv: line 1: the header has no column End_Timestamp",
        ),
        ("total.csv", &format!("{trace}Total,,1,77,1,,1,7000,7500"), "line 3: the row names no event"),
        ("header.csv", trace.lines().next().unwrap(), "no kernel, call, region or counter"),
        (
            "event.json",
            r#"{"traceEvents": [{"ph": "X", "cat": "kernel", "ts": 1}]}"#,
            "event.json: line 1, offset 54",
        ),
    ] {
        scratch.write(name, contents);
        refused(&scratch, &[name], &[words]);
    }
    refused(&scratch, &["absent.csv"], &["absent.csv", "No such file"]);
}

#[test]
fn limits_are_stated() {
    let scratch = Scratch::new();
    scratch.write("deep.json", format!("{{\"traceEvents\": [{{\"args\": {}", "[".repeat(100_000)));
    refused(&scratch, &["deep.json"], &["offset", "limit of 128 levels"]);
    scratch.write("long.csv", kernel_trace(&"x".repeat(17 << 20), 1));
    refused(&scratch, &["long.csv"], &["line 2", "limit of 16 MiB"]);
    scratch.write("long.json", format!("{{\"traceEvents\": [{{\"name\": \"{}", "x".repeat(17 << 20)));
    refused(&scratch, &["long.json"], &["limit of 16 MiB"]);
    // Members of a gzip file can be strung together: this one expands to 10 GB.
    scratch.write("start", "{\"traceEvents\": [");
    scratch.write("spaces", " ".repeat(10 << 20));
    scratch.command("gzip").args(["start", "spaces"]).succeed();
    let [start, spaces] = ["start.gz", "spaces.gz"].map(|name| fs::read(scratch.path(name)).unwrap());
    scratch.write("bomb.json.gz", [start, spaces.repeat(1000)].concat());
    refused(&scratch, &["bomb.json.gz"], &["limit of 500 times"]);
}

#[test]
fn an_existing_run_is_never_overwritten() {
    let scratch = Scratch::new();
    scratch.write("a.csv", kernel_trace("first", 1000));
    scratch.write("b.csv", kernel_trace("second", 1000));
    let run = import(&scratch, &["a.csv"]);
    let line = scratch.rocprof_dist(&["import", "b.csv", "-o"]).arg(&run.path).refused();
    assert!(line.contains("already exists"), "{line}");
    assert_eq!(run.value("SELECT name FROM gpu_ops"), "first");

    fs::create_dir(scratch.path("empty")).unwrap();
    for name in ["empty", "new/deeper"] {
        scratch.rocprof_dist(&["import", "b.csv", "-o", name]).succeed();
        assert_eq!(scratch.run(name).value("SELECT name FROM gpu_ops"), "second");
    }
}

#[test]
fn an_interrupted_import_leaves_nothing() {
    let scratch = Scratch::new();
    Kineto { operators: 1000, ..Kineto::new(0, 1) }.write(&scratch.path("big.json"));
    let entries = || Vec::from_iter(fs::read_dir(scratch.dir()).unwrap().map(|entry| entry.unwrap().path()));
    let started = scratch.rocprof_dist(&["import", "-o", "run", "big.json"]).start();
    wait_until("the store is begun", || {
        entries().iter().any(|path| path.read_dir().is_ok_and(|mut within| within.next().is_some()))
    });
    started.signal(libc::SIGTERM);
    assert_eq!(started.wait().code(), 128 + libc::SIGTERM);
    assert_eq!(entries(), [scratch.path("big.json")]);
}
