//! One ELF file's symbols and debugging information.

use std::fs::File;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use memmap2::Mmap;
use object::{Object, ObjectSymbol, SymbolKind};
use schemas::rows::CallSite;

use super::names;

const DEBUG_ROOT: &str = "/usr/lib/debug";
/// Unpacking these libraries' line tables would take longer than the rest of a small merge.
const SYMBOLS_ONLY: [&str; 5] = ["libc.so", "libm.so", "libmvec.so", "ld-linux", "libstdc++"];
/// Code from here that was inlined into the user's stands for the user's line.
const LIBRARY_SOURCES: [&str; 5] =
    ["/usr/include/", "/usr/lib/", "/include/c++/", "/rustc/", "/.cargo/registry/"];

pub enum Unusable {
    /// Such as `[vdso]`, or code that was compiled at run time.
    NoFile,
    Changed,
    Unreadable(String),
}

struct Symbol {
    start: u64,
    bytes: u64,
    name: String,
}

pub struct Binary {
    /// By rising address.
    symbols: Vec<Symbol>,
    lines: Option<Loader>,
}

impl Binary {
    pub fn open(path: &str, build_id: &[u8]) -> Result<Self, Unusable> {
        if !path.starts_with('/') || path.starts_with("/memfd:") || path.starts_with("/proc/") {
            return Err(Unusable::NoFile);
        }
        let path = Path::new(path);
        let unreadable = |error: &dyn std::fmt::Display| Unusable::Unreadable(error.to_string());
        let bytes = map(path).map_err(|error| unreadable(&error.kind()))?;
        let elf = object::File::parse(&*bytes).map_err(|error| unreadable(&error))?;
        let own_id = elf.build_id().ok().flatten().unwrap_or_default();
        // A probe may keep only the start of a long id.
        if !own_id.starts_with(build_id) {
            return Err(Unusable::Changed);
        }

        let mut symbols = functions(&elf);
        let mut debug_path = elf.has_debug_symbols().then(|| path.to_owned());
        if debug_path.is_none() {
            debug_path = debug_candidates(path, &elf, own_id).into_iter().find(|candidate| {
                let Ok(bytes) = map(candidate) else { return false };
                let debug = object::File::parse(&*bytes).ok();
                let debug =
                    debug.filter(|debug| debug.build_id().ok().flatten().unwrap_or_default() == own_id);
                debug.map(|debug| symbols.extend(functions(&debug))).is_some()
            });
        }
        // Of several names for one function, the plainest: `read`, not `__libc_read`.
        symbols.sort_by_cached_key(|symbol| (symbol.start, symbol.name.starts_with('_'), symbol.name.len()));
        symbols.dedup_by_key(|symbol| symbol.start);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let wants_lines = !SYMBOLS_ONLY.iter().any(|library| name.starts_with(library));
        let lines = debug_path.filter(|_| wants_lines).and_then(|path| Loader::new(path).ok());
        Ok(Self { symbols, lines })
    }

    pub fn resolve(&self, address: u64) -> CallSite {
        let mut frames = self.inlined_frames(address);
        let outermost = frames.pop().unwrap_or_default();
        let is_users = |frame: &CallSite| {
            frame.file.as_ref().is_some_and(|file| !LIBRARY_SOURCES.iter().any(|part| file.contains(part)))
        };
        // The symbol has the namespaces that debugging information may lack.
        let function = self.symbol(address).map(names::readable).or(outermost.function.clone());
        frames.into_iter().find(is_users).unwrap_or(CallSite { function, ..outermost })
    }

    /// In a stripped file the nearest exported name is usually another function's, so the size must fit.
    fn symbol(&self, address: u64) -> Option<&str> {
        let symbol = self.symbols[..self.symbols.partition_point(|symbol| symbol.start <= address)].last()?;
        (address - symbol.start < symbol.bytes).then_some(&symbol.name)
    }

    /// Innermost first.
    fn inlined_frames(&self, address: u64) -> Vec<CallSite> {
        let Some(Ok(mut frames)) = self.lines.as_ref().map(|lines| lines.find_frames(address)) else {
            return Vec::new();
        };
        let site = |frame: addr2line::Frame<_>| CallSite {
            function: frame.function.and_then(|function| Some(names::readable(&function.raw_name().ok()?))),
            file: frame.location.as_ref().and_then(|location| location.file).map(Into::into),
            line: frame.location.and_then(|location| location.line).map(Into::into),
            ..CallSite::default()
        };
        std::iter::from_fn(|| frames.next().ok()?).map(site).collect()
    }
}

fn map(path: &Path) -> std::io::Result<Mmap> {
    if !path.metadata()?.is_file() {
        return Err(std::io::ErrorKind::InvalidInput.into());
    }
    // SAFETY: only read. Linkers replace a file rather than shorten it.
    unsafe { Mmap::map(&File::open(path)?) }
}

fn functions(elf: &object::File) -> Vec<Symbol> {
    let code = elf.symbols().chain(elf.dynamic_symbols());
    code.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0 && !symbol.is_undefined())
        .filter_map(|symbol| {
            Some(Symbol { start: symbol.address(), bytes: symbol.size(), name: symbol.name().ok()?.into() })
        })
        .collect()
}

/// Where GDB looks for a separate debug file.
fn debug_candidates(path: &Path, elf: &object::File, build_id: &[u8]) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    let hex: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    if let Some((first, rest)) = hex.split_at_checked(2) {
        candidates.push(format!("{DEBUG_ROOT}/.build-id/{first}/{rest}.debug").into());
    }
    if let (Ok(Some((link, _))), Some(folder)) = (elf.gnu_debuglink(), path.parent()) {
        let (link, folder) = (String::from_utf8_lossy(link), folder.display());
        let folders = [format!("{folder}"), format!("{folder}/.debug"), format!("{DEBUG_ROOT}{folder}")];
        candidates.extend(folders.map(|folder| Path::new(&folder).join(&*link)));
    }
    candidates
}
