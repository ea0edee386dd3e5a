//! The HTML report and `view`, in a real browser.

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
