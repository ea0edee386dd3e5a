//! Where an agent sends its records. Any call may wait on the shared file system.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::{LaunchKey, RunDir, claim};

/// An aggregator to connect to.
#[derive(Clone, PartialEq, Eq)]
pub struct Target {
    /// Each is `host:port`; try them in turn.
    pub addresses: Vec<String>,
    pub token: String,
}

#[derive(Clone)]
pub struct Locator(Arc<Inner>);

#[derive(Default)]
struct Inner {
    run: OnceLock<RunDir>,
    /// Locked while searching, since a rank can join a run only once.
    search: Mutex<Option<(PathBuf, LaunchKey, u32)>>,
    fixed: Option<Target>,
}

impl Locator {
    /// For an agent that knows its run folder.
    pub fn at(run: RunDir) -> Self {
        Self(Arc::new(Inner { run: run.into(), ..Inner::default() }))
    }

    /// For a rank whose launch claims `wanted`, or a folder beside it, in its own time.
    pub fn joining(wanted: PathBuf, key: LaunchKey, rank: u32) -> Self {
        Self(Arc::new(Inner { search: Mutex::new(Some((wanted, key, rank))), ..Inner::default() }))
    }

    /// For an aggregator that was started separately, whose run folder may be out of sight.
    pub fn fixed(target: Target, run: Option<RunDir>) -> Self {
        let run = run.map(OnceLock::from).unwrap_or_default();
        Self(Arc::new(Inner { run, fixed: Some(target), ..Inner::default() }))
    }

    /// `None` until the run has been claimed.
    pub fn run(&self) -> Option<RunDir> {
        let search = self.0.search.lock().unwrap_or_else(PoisonError::into_inner);
        if let (None, Some((wanted, key, rank))) = (self.0.run.get(), &*search) {
            let _ = self.0.run.set(claim::join(wanted, key, *rank)?);
        }
        self.0.run.get().cloned()
    }

    /// `None` until that aggregator listens. Ask again after losing it: it may have moved.
    pub fn target(&self, shard: u32) -> Option<Target> {
        self.0.fixed.clone().or_else(|| {
            let run = self.run()?;
            let addresses = run.rendezvous(shard)?.addresses.iter().map(ToString::to_string).collect();
            Some(Target { addresses, token: run.token().ok()? })
        })
    }
}
