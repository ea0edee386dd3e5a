//! Checks of this installation, of MPI and of the user's program.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::CommandFactory;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, Endianness, Object, ObjectSymbol, ReadCache};
use rocprof_dist::cli::Cli;
use rocprof_dist::{executables, settings};

use super::{Status, Verdict};

/// The first line that a program prints for `--version`, or of its complaint.
fn version_of(program: &Path) -> Result<String, String> {
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    let first_line = |bytes| String::from_utf8_lossy(bytes).lines().next().unwrap_or_default().to_owned();
    if output.status.success() { Ok(first_line(&output.stdout)) } else { Err(first_line(&output.stderr)) }
}

fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(&name))
        .find(|path| path.is_file())
}

pub fn installation() -> Verdict {
    let ours = concat!("rocprof-dist ", env!("CARGO_PKG_VERSION"));
    let theirs = executables::heavy().map_err(|error| error.to_string()).and_then(|heavy| version_of(&heavy));
    let problem = match theirs {
        Ok(theirs) if theirs == ours => return Status::Ok.because(ours),
        Ok(theirs) => format!("{} is {theirs}, not {ours}", executables::HEAVY),
        Err(why) => format!("runs cannot be merged or read: {why}"),
    };
    Status::Failure.because(problem).mend("install again with `make install`, and keep its folders together")
}

pub fn settings() -> Verdict {
    let root = Cli::command();
    match (settings::check(&root), settings::misspelt_variables(&root).pop()) {
        (Err(error), _) => Status::Failure.because(format!("{error:#}")),
        (_, Some(doubt)) => Status::Warning.because(doubt),
        (Ok(files), None) if files.is_empty() => Status::Ok.because("no file of settings"),
        (Ok(files), None) => {
            Status::Ok.because(Vec::from_iter(files.iter().map(|file| file.to_string_lossy())).join(", "))
        }
    }
}

pub fn mpi() -> Verdict {
    let describe = |name: &str| {
        let path = on_path(name)?;
        let version = version_of(&path).unwrap_or_default();
        let version = version.strip_prefix(name).unwrap_or(&version).trim().replace(['(', ')'], "");
        Some(match version.as_str() {
            "" => path.display().to_string(),
            hydra if hydra.starts_with("HYDRA") => format!("{} (MPICH family)", path.display()),
            _ => format!("{} ({version})", path.display()),
        })
    };
    let mpirun = describe("mpirun").or_else(|| describe("mpiexec"));
    let launchers = Vec::from_iter(mpirun.into_iter().chain(describe("srun")).chain(describe("flux")));
    if launchers.is_empty() {
        let found = Status::Warning.because("no mpirun, mpiexec, srun or flux is on PATH");
        return found.mend("load the MPI module that your program was built with");
    }
    Status::Ok.because(launchers.join(", "))
}

/// Whether the probe can be preloaded into a program, and would see its MPI calls.
pub fn program(given: &Path) -> Verdict {
    let name = given.display();
    let path = on_path(given).filter(|_| given.components().count() == 1).unwrap_or_else(|| given.into());
    let mode = match fs::metadata(&path) {
        Ok(file) if file.is_file() && file.mode() & 0o111 != 0 => file.mode(),
        Ok(_) => return Status::Failure.because(format!("{name} is not an executable file")),
        Err(error) => return Status::Failure.because(format!("{name}: {error}")).mend("give its path"),
    };
    if mode & (libc::S_ISUID | libc::S_ISGID) != 0 {
        let found =
            Status::Failure.because(format!("{name} is set-uid or set-gid, so LD_PRELOAD is ignored"));
        return found.mend("profile a plain copy of it");
    }
    let bytes = File::open(&path).ok().map(ReadCache::new);
    let Some(elf) = bytes.as_ref().and_then(|bytes| ElfFile64::<Endianness, _>::parse(bytes).ok()) else {
        let found = format!("{name} is a script or cannot be read; the programs that it starts are recorded");
        return Status::Note.because(found);
    };
    let is_dynamic =
        elf.elf_program_headers().iter().any(|it| it.p_type(elf.endian()) == object::elf::PT_INTERP);
    let has_own_mpi = elf
        .symbols()
        .chain(elf.dynamic_symbols())
        .any(|it| it.is_definition() && it.name() == Ok("PMPI_Init"));
    let has = |section| elf.section_by_name(section).is_some();
    if elf.architecture() != Architecture::X86_64 {
        Status::Failure.because(format!("{name} is not built for x86-64"))
    } else if !is_dynamic || has_own_mpi {
        let found = format!("{name} or its MPI is linked statically, so its MPI calls cannot be seen");
        Status::Failure.because(found).mend("link it against the shared MPI library, without -static")
    } else if has(".gnu_debuglink") && !has(".debug_line") {
        Status::Ok.because(format!("{name} is linked dynamically; lines need its separate debug file"))
    } else if !has(".debug_line") {
        let found = format!("{name} has no line tables, so findings name no file and line");
        Status::Note.because(found).mend("build it with -g, which does not slow it, and do not strip it")
    } else {
        Status::Ok.because(format!("{name} is linked dynamically and has line tables"))
    }
}
