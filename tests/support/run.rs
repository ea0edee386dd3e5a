//! A folder to work in, and the runs that are made there.

use crate::{Launch, rocprof_dist, target};
use serde_json::Value;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// A test's own folder. It lies in the target folder, which the test cluster's hosts all see, and
/// stays there if the test fails.
pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        let parent = target("tmp");
        std::fs::create_dir_all(&parent).unwrap();
        Self(tempfile::Builder::new().prefix("test-").tempdir_in(parent).unwrap())
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// A program to run here, with Open MPI set up for root and for more ranks than cores.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // The product must find its library without the path that cargo sets.
        command.current_dir(self.dir()).env_remove("LD_LIBRARY_PATH").env_remove("RUST_BACKTRACE");
        command.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMP_NUM_THREADS", "1"),
        ]);
        command
    }

    /// `rocprof-dist` with these arguments, to run here.
    pub fn rocprof_dist(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(rocprof_dist());
        command.args(arguments);
        command
    }

    /// The run of this name here.
    pub fn run(&self, name: &str) -> Run<'_> {
        Run { scratch: self, path: self.path(name) }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("kept {}", self.dir().display());
            self.0.disable_cleanup(true);
        }
    }
}

/// A run, read through the public commands.
pub struct Run<'a> {
    scratch: &'a Scratch,
    pub path: PathBuf,
}

impl Run<'_> {
    /// `rocprof-dist VERB RUN ARGUMENTS...`
    pub fn command(&self, verb: &str, arguments: &[&str]) -> Command {
        let mut command = self.scratch.rocprof_dist(&[verb]);
        command.arg(&self.path).args(arguments);
        command
    }

    /// A query's rows, as objects.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<Value> {
        serde_json::from_value(self.command("query", &[sql, "--format", "json"]).succeed().json()).unwrap()
    }

    /// A query's rows as an array of arrays, to compare with `json!([[0, "MPI_Send"], ...])`.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Value {
        self.query(sql)
            .iter()
            .map(|row| row.as_object().unwrap().values().cloned().collect::<Value>())
            .collect()
    }

    /// The only cell of a query.
    #[track_caller]
    pub fn value(&self, sql: &str) -> Value {
        let rows = self.rows(sql);
        assert_eq!(rows.as_array().unwrap().len(), 1, "{sql}: {rows}");
        rows[0][0].clone()
    }

    #[track_caller]
    pub fn integer(&self, sql: &str) -> i64 {
        let value = self.value(sql);
        value.as_i64().unwrap_or_else(|| panic!("{sql}: {value}"))
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> f64 {
        let value = self.value(sql);
        value.as_f64().unwrap_or_else(|| panic!("{sql}: {value}"))
    }

    /// `report --format json`.
    #[track_caller]
    pub fn report(&self) -> Value {
        self.command("report", &["--format", "json"]).succeed().json()
    }
}
