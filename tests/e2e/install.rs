//! An installed copy, and the tutorial that it ships.

use support::{Launch, Mpi, Scratch, attempts, repo, rocprof_dist};

#[test]
fn a_moved_installation_takes_the_tutorial_from_imbalance_to_its_fix() {
    let scratch = Scratch::new();
    let built = rocprof_dist();
    scratch.command(repo("scripts/install")).arg("first").arg(built.parent().unwrap()).succeed();
    std::fs::rename(scratch.path("first"), scratch.path("moved")).unwrap();
    let libraries =
        |name: &str| scratch.command("ldd").arg(scratch.path("moved/bin").join(name)).succeed().stdout;
    assert!(libraries("rocprof-dist-store").contains("moved/bin/../lib/rocprof-dist/libduckdb.so"));
    assert!(!libraries("rocprof-dist").contains("duckdb"));
    assert!(scratch.path("moved/share/man/man1/rocprof-dist.1").exists());

    let program = Mpi::OpenMpi.compile("examples/tutorial/mandelbrot.c", &[]);
    let installed = |arguments: &[&str]| {
        let mut command = scratch.command(scratch.path("moved/bin/rocprof-dist"));
        command.env_remove("DUCKDB_LIB_DIR").args(arguments);
        command
    };
    attempts(3, || {
        let [before, after] = [("before", "blocks"), ("after", "cyclic")].map(|(run, rows)| {
            let _ = std::fs::remove_dir_all(scratch.path(run));
            installed(&["-o", run, "--", &Mpi::OpenMpi.mpirun(), "-n", "2"])
                .arg(&program)
                .arg(rows)
                .succeed();
            installed(&["report", run, "--format", "json"]).succeed().json()
        });
        assert_eq!(before["findings"][0]["ranks"], serde_json::json!([0]));
        let [was, is] =
            [&before, &after].map(|report| report["efficiency"]["load_balance"].as_f64().unwrap());
        assert!(was < 0.75 && is > 0.85, "{was}, then {is}");
        installed(&["diff", "before", "after", "--fail-above", "0"]).succeed();
    });
}
