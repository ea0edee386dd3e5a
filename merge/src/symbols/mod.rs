//! Turns an address in a file into a function and a line, after the run and away from its nodes.

mod binary;
pub(crate) mod names;

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::rows::CallSite;
use schemas::{Severity, Writer};

use self::binary::{Binary, Unusable};

/// An executable or library, as [`Symbols::file`] numbered it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(usize);

struct File {
    path: String,
    build_id: Vec<u8>,
    /// Read when its first address is asked for.
    binary: Option<Result<Binary, Unusable>>,
}

#[derive(Default)]
pub struct Symbols {
    files: Vec<File>,
    ids: BTreeMap<(String, Vec<u8>), FileId>,
    sites: FxHashMap<(FileId, u64), i64>,
}

impl Symbols {
    /// The file that a process had loaded from `path`. The build id may be empty.
    pub fn file(&mut self, path: &str, build_id: &[u8]) -> FileId {
        let path = path.strip_suffix(" (deleted)").unwrap_or(path);
        *self.ids.entry((path.into(), build_id.into())).or_insert_with(|| {
            self.files.push(File { path: path.into(), build_id: build_id.into(), binary: None });
            FileId(self.files.len() - 1)
        })
    }

    /// The id of the call site at one of the file's own addresses.
    pub fn site(&mut self, id: FileId, address: u64, writer: &mut Writer) -> Result<i64> {
        if let Some(&site) = self.sites.get(&(id, address)) {
            return Ok(site);
        }
        let File { path, build_id, binary } = &mut self.files[id.0];
        let binary = binary.get_or_insert_with(|| Binary::open(path, build_id));
        let known = binary.as_ref().map(|binary| binary.resolve(address)).unwrap_or_default();
        let module = Some(path.clone()).filter(|path| !path.is_empty());
        let site = writer.add(&CallSite { module, address: Some(address as i64), ..known })?;
        self.sites.insert((id, address), site);
        Ok(site)
    }

    /// Says which files could not be used.
    pub(crate) fn finish(self, writer: &mut Writer) -> Result<()> {
        for File { path, binary, .. } in self.files {
            let (code, problem) = match binary {
                Some(Err(Unusable::Changed)) => {
                    ("binary_changed", "was rebuilt or replaced after it ran".into())
                }
                Some(Err(Unusable::Unreadable(why))) => ("binary_missing", format!("cannot be read ({why})")),
                _ => continue,
            };
            let message = format!(
                "{path} {problem}, so its addresses have no function or line. \
                 Merge a run before rebuilding, where its program can be seen."
            );
            writer.diagnose(Severity::Warning, code, None, None, &message)?;
        }
        Ok(())
    }
}
