//! The user's program, found and refused as a shell would.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rank_agent::supervisor;
use rocprof_dist::cli::say;

pub struct Program<'a> {
    words: &'a [OsString],
    path: PathBuf,
}

impl<'a> Program<'a> {
    /// Exits with 126 or 127 if there is nothing to run. Launchers, unlike shells, look in the
    /// working folder too.
    pub fn find(words: &'a [OsString], is_launched: bool) -> Self {
        let name = words.first().map_or(OsStr::new(""), |name| name);
        match search(name, is_launched) {
            Ok(path) => Self { words, path },
            Err(error) => refuse(name, &error),
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.words[0]).args(&self.words[1..]);
        command
    }

    /// Becomes the program, with nothing of ours around it.
    pub fn exec(&self) -> ! {
        self.failed_to_start(&supervisor::exec(&mut self.command()))
    }

    pub fn failed_to_start(&self, error: &io::Error) -> ! {
        if error.kind() == ErrorKind::NotFound {
            say(&format!(
                "cannot run {}: its interpreter is missing; check its #! line",
                self.path.display()
            ));
            std::process::exit(127);
        }
        refuse(&self.words[0], error)
    }
}

fn search(name: &OsStr, is_launched: bool) -> io::Result<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return runnable(name.into());
    }
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let folders = std::env::split_paths(&folders).chain(is_launched.then(PathBuf::new));
    let mut refusal = ErrorKind::NotFound.into();
    for folder in folders {
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { &folder };
        match Some(folder.join(name)).filter(|path| path.is_file()).map(runnable) {
            Some(Ok(path)) => return Ok(path),
            Some(Err(error)) => refusal = error,
            None => {}
        }
    }
    Err(refusal)
}

fn runnable(path: PathBuf) -> io::Result<PathBuf> {
    match path.metadata()? {
        found if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
        found if found.permissions().mode() & 0o111 == 0 => Err(ErrorKind::PermissionDenied.into()),
        _ => Ok(path),
    }
}

fn refuse(name: &OsStr, error: &io::Error) -> ! {
    let shown = name.display();
    let (status, cause) = match error.kind() {
        ErrorKind::NotFound if Path::new(name).is_file() => {
            (127, format!("not found in PATH; write ./{shown}"))
        }
        ErrorKind::NotFound => (127, "not found; check its path".into()),
        ErrorKind::IsADirectory => (126, "it is a folder; name the program in it".into()),
        ErrorKind::PermissionDenied => (126, "permission denied; make it executable with chmod +x".into()),
        _ => (126, error.to_string()),
    };
    say(&format!("cannot run {shown}: {cause}"));
    std::process::exit(status)
}
