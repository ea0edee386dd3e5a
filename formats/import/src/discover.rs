//! Finds the files under the given paths, and knows each by its content.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::formats::{self, Format, Sniffed};

const MAX_FOLDER_DEPTH: usize = 32;
const FORMATS: &str = "rocpd, rocprofv3 CSV or JSON, rocprof v1, rocprof-compute, PyTorch or OTF2";

pub struct Found {
    pub path: PathBuf,
    pub format: Format,
    pub bytes: u64,
    /// How many folders lie between it and the path that the user gave; `None` if that was the file.
    pub depth: Option<usize>,
}

#[derive(Default)]
pub struct Discovery {
    pub files: Vec<Found>,
    /// Files in folders that look like data, but are in no known format.
    pub unknown: Vec<PathBuf>,
    /// Device and inode: a file counts once, however many paths lead to it.
    seen: HashSet<(u64, u64)>,
    /// Why the first of the files with no events is of no use.
    refusal: Option<String>,
}

pub fn discover(paths: &[PathBuf]) -> Result<Discovery> {
    let mut discovery = Discovery::default();
    for path in paths {
        let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        if metadata.is_dir() {
            if !discovery.folder(path, 0)? {
                discovery.refuse()?;
                bail!("{} holds no profiler output; import reads {FORMATS}", path.display());
            }
        } else if !metadata.is_file() {
            bail!("{} is a pipe or a device; save it to a file first", path.display());
        } else {
            match discovery.file(path, &metadata, None)? {
                // A shell pattern such as `out/*.csv` also matches the summaries.
                Sniffed::Known(_) | Sniffed::NoEvents(_) => {}
                Sniffed::Unknown => {
                    bail!(
                        "{}: line 1, offset 0: not in a known format; import reads {FORMATS}",
                        path.display()
                    )
                }
            }
        }
    }
    discovery.refuse()?;
    discovery.add_descriptions()?;
    discovery.files.sort_by(|a, b| natural_order(&a.path, &b.path));
    Ok(discovery)
}

impl Discovery {
    /// Fails if files with no events are all that was found.
    fn refuse(&self) -> Result<()> {
        self.refusal.as_ref().filter(|_| self.files.is_empty()).map_or(Ok(()), |refusal| bail!("{refusal}"))
    }

    /// True if it holds a file in a known format.
    fn folder(&mut self, folder: &Path, depth: usize) -> Result<bool> {
        if depth > MAX_FOLDER_DEPTH {
            bail!("{} is more than the limit of {MAX_FOLDER_DEPTH} folders deep", folder.display());
        }
        let cannot_read = || format!("cannot read {}", folder.display());
        let metadata = fs::metadata(folder).with_context(cannot_read)?;
        if !self.seen.insert((metadata.dev(), metadata.ino())) {
            return Ok(true);
        }
        let entries =
            fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.with_context(cannot_read)?;
        entries.sort();
        let mut any = false;
        for path in &entries {
            let name = plain_name(path);
            // OTF2 keeps a folder of event files beside the anchor file of the same name.
            let is_archive = |ending| {
                let mut anchor = path.clone().into_os_string();
                anchor.push(ending);
                entries.binary_search(&anchor.into()).is_ok()
            };
            if name.starts_with('.') || is_archive(".otf2") || is_archive(".otf2.gz") {
                continue;
            }
            let looks_like_data =
                [".json", ".csv", ".db", ".otf2"].iter().any(|ending| name.ends_with(ending));
            let sniffed = match fs::metadata(path) {
                Ok(metadata) if metadata.is_dir() => {
                    any |= self.folder(path, depth + 1)?;
                    continue;
                }
                Ok(metadata) if metadata.is_file() => self.file(path, &metadata, Some(depth)),
                Ok(_) => continue,
                Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
            };
            match sniffed {
                Ok(Sniffed::Known(_)) => any = true,
                Ok(Sniffed::Unknown) if looks_like_data => self.unknown.push(path.clone()),
                Err(error) if looks_like_data => return Err(error),
                _ => {}
            }
        }
        Ok(any)
    }

    fn file(&mut self, path: &Path, metadata: &fs::Metadata, depth: Option<usize>) -> Result<Sniffed> {
        let sniffed = formats::sniff(path).with_context(|| path.display().to_string())?;
        if let Sniffed::Known(format) = sniffed
            && self.seen.insert((metadata.dev(), metadata.ino()))
        {
            self.files.push(Found { path: path.to_owned(), format, bytes: metadata.len(), depth });
        }
        if let Sniffed::NoEvents(why) = sniffed {
            self.refusal.get_or_insert_with(|| format!("{}: {why}", path.display()));
        }
        Ok(sniffed)
    }

    /// A table that the user named brings with it the files that describe its GPUs.
    fn add_descriptions(&mut self) -> Result<()> {
        let named = self.files.iter().filter(|file| file.depth.is_none());
        for path in Vec::from_iter(named.flat_map(formats::descriptions)) {
            let mut zipped = path.clone().into_os_string();
            zipped.push(".gz");
            if let Some(path) = [path, zipped.into()].into_iter().find(|path| path.is_file()) {
                self.file(&path, &fs::metadata(&path)?, None)?;
            }
        }
        Ok(())
    }
}

/// The file's name without `.gz`.
pub fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".gz").unwrap_or(&name).to_owned()
}

/// Orders `pmc_2` before `pmc_10`.
pub fn natural_order(a: &Path, b: &Path) -> Ordering {
    fn pieces(path: &Path) -> impl Iterator<Item = (usize, &[u8])> {
        let bytes = path.as_os_str().as_encoded_bytes();
        let pieces = bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        pieces.map(|piece| (if piece[0].is_ascii_digit() { piece.len() } else { usize::MAX }, piece))
    }
    pieces(a).cmp(pieces(b))
}
