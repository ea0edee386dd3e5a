//! The HTML report and `view`, in a real browser.

use support::synthetic::Stencil;
use support::{Launch, Mpi, Run, Scratch, Viewer, attempts, python, repo};

fn record(scratch: &Scratch) -> Run<'_> {
    let program = Mpi::OpenMpi.compile("tests/workloads/pages/awkward.c", &[]);
    let mpirun = Mpi::OpenMpi.mpirun();
    scratch.rocprof_dist(&["-o", "run", "--", &mpirun, "-n", "2"]).arg(program).arg("<b>\"bold\"").succeed();
    scratch.run("run")
}

fn browse(scratch: &Scratch, kind: &str, url: &str) {
    scratch.command(python()).arg(repo("tests/browser/pages.py")).args([kind, url]).succeed();
}

#[test]
fn the_report_in_the_run_folder_leads_from_a_finding_to_its_evidence() {
    attempts(3, || {
        let scratch = Scratch::new();
        let run = record(&scratch);
        let page = run.command("report", &["--format", "html"]).succeed().stdout;
        let path = scratch.path("run/report.html");
        assert_eq!(std::fs::read_to_string(&path).unwrap().len(), page.len());
        assert!(!run.command("report", &[]).succeed().stdout.contains('\x1b'));
        browse(&scratch, "report", &format!("file://{}", path.display()));
    });
}

#[test]
fn the_timeline_zooms_searches_and_answers_sql() {
    attempts(3, || {
        let scratch = Scratch::new();
        let viewer = Viewer::start(&record(&scratch));
        browse(&scratch, "view", &viewer.url());
    });
}

#[test]
fn the_viewer_answers_only_its_token_on_loopback() {
    let scratch = Scratch::new();
    scratch.rocprof_dist(&["-o", "run", "--", "true"]).succeed();
    let run = scratch.run("run");
    let viewer = Viewer::start(&run);
    let port = viewer.address.strip_prefix("127.0.0.1:").unwrap();
    assert!(viewer.process.stdout().contains(&format!("ssh -N -L {port}:127.0.0.1:{port} ")));
    let short = &viewer.token[1..];
    for path in
        ["/".into(), "/lanes".into(), "//lanes".into(), format!("/{short}/"), format!("/x{short}/lanes")]
    {
        assert_eq!(viewer.request(&path).0, 403, "{path}");
    }
    for (path, status) in
        [("../run.json", 404), ("tile?from=5&to=5", 400), ("event?source=-1&id=0", 400), ("sections", 200)]
    {
        assert_eq!(viewer.request(&format!("/{}/{path}", viewer.token)).0, status, "{path}");
    }
    assert!(run.command("view", &["--port", port]).refused().contains("--port"));
}

#[test]
fn the_report_of_thousands_of_ranks_is_small_and_keeps_the_straggler() {
    let (scratch, job) = (Scratch::new(), Stencil { ranks: 4096, steps: 4 });
    let run = scratch.run("profile.duckdb");
    job.store(&run.path);
    let page = run.command("report", &["--format", "html"]).succeed().stdout;
    assert!(page.len() < 5_000_000, "{} bytes", page.len());

    let attribute = page.split("data-grid=\"").nth(1).unwrap().split('"').next().unwrap();
    let heat: serde_json::Value = serde_json::from_str(&attribute.replace("&quot;", "\"")).unwrap();
    let cells = heat["cells"].as_array().unwrap().chunks(heat["columns"].as_array().unwrap().len());
    let brightness = cells.map(|row| row.iter().map(|cell| cell.as_i64().unwrap()).sum::<i64>());
    let (_, label) = brightness.zip(heat["rows"].as_array().unwrap()).max_by_key(|&(sum, _)| sum).unwrap();
    let ranks: job::Ranks = label.as_str().unwrap().trim_start_matches("ranks ").parse().unwrap();
    assert!(ranks.contains(job.slow_rank() as u32), "{label}");
}

#[test]
fn every_zoom_of_the_timeline_shows_the_time_that_was_spent_in_mpi() {
    let scratch = Scratch::new();
    let run = scratch.run("profile.duckdb");
    Stencil { ranks: 4, steps: 4000 }.store(&run.path);
    let viewer = Viewer::start(&run);
    // Blocks alone, rows as shading, and single calls. Lane 3 holds rank 1's calls.
    for (from, to) in
        [(0i64, 14_000_000_000i64), (1_000_000_000, 2_000_000_000), (5_000_000_000, 5_010_000_000)]
    {
        let tile = viewer.json(&format!("tile?from={from}&to={to}&pixels=200&lane=3&lanes=1"));
        let [events, shading] = ["events", "shading"].map(|part| tile["strips"][0][part].as_array().unwrap());
        let inside = |event: &serde_json::Value| {
            event["endNs"].as_i64().unwrap().min(to) - event["startNs"].as_i64().unwrap().max(from)
        };
        let shown = events.iter().map(inside).sum::<i64>() as f64 / (to - from) as f64
            + shading.iter().map(|percent| percent.as_f64().unwrap()).sum::<f64>() / 100.0 / 200.0;
        let truth = run.number(&format!(
            "SELECT sum(greatest(0, least(end_ns, {to}) - greatest(start_ns, {from}))) / ({to} - {from}) FROM mpi_calls WHERE rank = 1"
        ));
        assert!(truth > 0.2 && (shown - truth).abs() < 0.015, "{shown}, not {truth}, from {from}");
    }
}

#[test]
fn connections_that_are_kept_open_hold_up_no_other() {
    use std::io::{Read, Write};
    let scratch = Scratch::new();
    scratch.rocprof_dist(&["-o", "run", "--", "true"]).succeed();
    let viewer = support::Viewer::start(&scratch.run("run"));
    let mut streams = Vec::from_iter((0..64).map(|_| std::net::TcpStream::connect(&viewer.address).unwrap()));
    for stream in streams.iter_mut().rev() {
        stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        write!(stream, "GET /{}/sql.js HTTP/1.1\r\nHost: localhost\r\n\r\n", viewer.token).unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
    }
}
