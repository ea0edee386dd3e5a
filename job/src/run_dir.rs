//! The layout of a run folder.
//!
//! ```text
//! run.json              the manifest
//! profile.duckdb        the store, once merged
//! report.html
//! recording/            goes after a whole merge
//!   token               mode 0600
//!   NAME.journal        what an aggregator received, or an agent could not deliver
//!   N.address           where aggregator N listens
//!   NAME.alive          a lease: someone is still recording
//! ```

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::machine::random;
use crate::{LaunchKey, hostname, job_id, process_vars, uuid};

pub const MANIFEST_FORMAT: u32 = 1;

/// What the owner of a run knows when it claims the folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub format: u32,
    /// A UUID.
    pub id: String,
    pub key: String,
    pub nonce: String,
    pub started_unix_ns: i64,
    pub host: String,
    /// Empty when `rocprof-dist aggregator` made the run.
    pub command: Vec<String>,
    pub job: Option<String>,
    /// The size of the launch, if the owner knows it.
    pub ranks: Option<u32>,
    /// The value of `--ranks`.
    pub recorded_ranks: Option<String>,
    /// The options that left events out, such as `--totals-only`.
    pub thinned_by: Option<String>,
}

impl Manifest {
    /// A run that starts here and now.
    pub fn new(key: &LaunchKey, command: Vec<String>) -> Result<Self> {
        let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Ok(Self {
            format: MANIFEST_FORMAT,
            id: uuid()?,
            key: key.name.clone(),
            nonce: key.nonce.clone(),
            started_unix_ns: since_epoch.as_nanos() as i64,
            host: hostname(),
            command,
            job: job_id(&process_vars),
            ranks: None,
            recorded_ranks: None,
            thinned_by: None,
        })
    }
}

/// Where an aggregator listens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rendezvous {
    /// Every address of its host, best first.
    pub addresses: Vec<SocketAddr>,
    pub host: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunDir(PathBuf);

impl RunDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The run that holds this token file, if it lies in one.
    pub fn of_token_file(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        Some(Self::new(path.parent()?.parent()?)).filter(|run| run.token_file() == path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn manifest_file(&self) -> PathBuf {
        self.0.join("run.json")
    }

    pub fn profile(&self) -> PathBuf {
        self.0.join("profile.duckdb")
    }

    pub fn report_html(&self) -> PathBuf {
        self.0.join("report.html")
    }

    /// The folder of everything that only the merge needs.
    pub fn recording(&self) -> PathBuf {
        self.0.join("recording")
    }

    pub fn remove_recording(&self) -> io::Result<()> {
        fs::remove_dir_all(self.recording())
    }

    pub fn token_file(&self) -> PathBuf {
        self.recording().join("token")
    }

    /// The files in `recording` with this extension, numbers in rising order.
    pub fn files(&self, extension: &str) -> io::Result<Vec<PathBuf>> {
        let mut paths = match fs::read_dir(self.recording()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?,
        };
        paths.retain(|path| path.extension().is_some_and(|found| found == extension));
        paths.sort_by(|a, b| (a.as_os_str().len(), a).cmp(&(b.as_os_str().len(), b)));
        Ok(paths)
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let path = self.manifest_file();
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let manifest = serde_json::from_slice::<Manifest>(&bytes).ok().filter(|manifest| manifest.format > 0);
        let manifest =
            manifest.with_context(|| format!("{} is not the manifest of a run", path.display()))?;
        ensure!(
            manifest.format <= MANIFEST_FORMAT,
            "{} was recorded by a newer rocprof-dist (format {}); use that one",
            self.0.display(),
            manifest.format
        );
        Ok(manifest)
    }

    pub fn token(&self) -> Result<String> {
        read_token(&self.token_file())
    }

    pub(crate) fn create_token(&self) -> Result<()> {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(self.token_file())?;
        Ok(file.write_all(format!("{:032x}{:032x}\n", random()?, random()?).as_bytes())?)
    }

    pub fn publish(&self, shard: u32, rendezvous: &Rendezvous) -> Result<()> {
        let path = self.address_file(shard);
        write_atomically(&path, &serde_json::to_vec(rendezvous)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn rendezvous(&self, shard: u32) -> Option<Rendezvous> {
        serde_json::from_slice(&fs::read(self.address_file(shard)).ok()?).ok()
    }

    /// Where each aggregator that has started listens.
    pub fn all_rendezvous(&self) -> Vec<Rendezvous> {
        let files = self.files("address").unwrap_or_default();
        files.iter().filter_map(|path| self.rendezvous(path.file_stem()?.to_str()?.parse().ok()?)).collect()
    }

    fn address_file(&self, shard: u32) -> PathBuf {
        self.recording().join(format!("{shard}.address"))
    }

    /// True for the first caller alone, on whichever host, to take `name` in this recording.
    pub fn take_once(&self, name: &str) -> bool {
        File::create_new(self.recording().join(format!("{name}.taken"))).is_ok()
    }
}

/// Reads a token, however an editor or a copy has wrapped it.
pub fn read_token(path: &Path) -> Result<String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(4096).read_to_string(&mut text))
        .with_context(|| format!("cannot read the token file {}", path.display()))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{} holds no token; give the file that `rocprof-dist aggregator` names",
        path.display()
    );
    Ok(token.to_owned())
}

/// Replaces a file so that readers see all of it or none.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let partial = path.with_added_extension(format!("{}-{}.partial", hostname(), std::process::id()));
    fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, path)).inspect_err(|_| {
        let _ = fs::remove_file(&partial);
    })
}
