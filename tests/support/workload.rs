//! Builds the programs that the tests profile.

use crate::{Launch, repo, target};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

/// Compiles a source file of the repository with `-g -O1` and `flags`, which follow it on the
/// command line. The result is kept until the command or a file in the source's folder changes.
pub fn compile(compiler: &str, source: &str, flags: &[&str]) -> PathBuf {
    let source = repo(source);
    let mut hasher = DefaultHasher::new();
    (compiler, &source, flags).hash(&mut hasher);
    let folder = target(&format!("workloads/{:016x}", hasher.finish()));
    fs::create_dir_all(&folder).unwrap();
    let lock = fs::File::create(folder.join(".lock")).unwrap();
    lock.lock().unwrap();

    let stem = source.file_stem().unwrap().to_str().unwrap();
    let output = folder.join(if flags.contains(&"-shared") { format!("lib{stem}.so") } else { stem.into() });
    let siblings = fs::read_dir(source.parent().unwrap()).unwrap();
    let changed = siblings.map(|entry| entry.unwrap().metadata().unwrap().modified().unwrap()).max();
    if output.metadata().and_then(|built| built.modified()).ok() < changed {
        let _ = fs::remove_file(&output);
        let mut command = Command::new(compiler);
        command
            .current_dir(&folder)
            .args(["-g", "-O1", "-o"])
            .arg(&output)
            .arg(&source)
            .args(flags)
            .succeed();
    }
    output
}

/// An MPI library, by Debian's names for its commands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mpi {
    OpenMpi,
    Mpich,
}

impl Mpi {
    pub const BOTH: [Self; 2] = [Self::OpenMpi, Self::Mpich];

    fn tool(self, name: &str) -> String {
        format!("{name}.{}", if self == Self::OpenMpi { "openmpi" } else { "mpich" })
    }

    pub fn mpirun(self) -> String {
        self.tool("mpirun")
    }

    /// [`compile`] with this library's wrapper for the source's language.
    pub fn compile(self, source: &str, flags: &[&str]) -> PathBuf {
        let wrapper = match source.rsplit('.').next() {
            Some("f90" | "F90") => "mpif90",
            Some("cpp") => "mpicxx",
            _ => "mpicc",
        };
        compile(&self.tool(wrapper), source, flags)
    }
}
