//! Builds the probe, which travels inside the executable, and tells the heavy one where DuckDB is.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    link_duckdb();
    let library = PathBuf::from(variable("OUT_DIR")).join("probe.so");
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        // Nothing that clippy compiles is ever run.
        std::fs::write(&library, []).expect("OUT_DIR is writable");
    } else {
        std::fs::copy(build_probe(), &library).expect("the probe was built");
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// Beside the executable, then in an installed tree, then where it was at build time.
fn link_duckdb() {
    println!("cargo::rerun-if-env-changed=DUCKDB_LIB_DIR");
    let built_with = env::var("DUCKDB_LIB_DIR").ok();
    for folder in ["$ORIGIN", "$ORIGIN/../lib/rocprof-dist"].into_iter().chain(built_with.as_deref()) {
        println!("cargo::rustc-link-arg-bin=rocprof-dist-store=-Wl,-rpath,{folder}");
    }
}

/// Cargo cannot depend on a `cdylib`, or give one package its own panic strategy, so it runs again.
fn build_probe() -> PathBuf {
    let root = Path::new(&variable("CARGO_MANIFEST_DIR")).join("..");
    for source in ["probe", "ring", "counters/src", "sdk", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    // In `target/PROFILE`, where checks and builds share it. The outer cargo has locked its own folder.
    let (target, out) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")));
    let folder = out.ancestors().nth(3).unwrap_or(&out).join("probe-build");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(&root).env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_BUILD_BUILD_DIR");
    cargo.args(["build", "--quiet", "--package", "rocprof-dist-probe", "--profile", "probe"]);
    cargo.args(["--target", &target, "--target-dir"]).arg(&folder);
    if variable("PROFILE") == "debug" {
        for setting in ["opt-level=1", "lto='off'", "codegen-units=16", "incremental=true"] {
            cargo.args(["--config", &format!("profile.probe.{setting}")]);
        }
    }
    assert!(cargo.status().expect("cargo runs").success(), "the probe did not build");
    folder.join(target).join("probe/librocprof_dist_probe.so")
}
