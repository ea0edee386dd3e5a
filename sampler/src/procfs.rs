//! Reading the small text files of `/proc` and `/sys`.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::str::FromStr;

/// A file that is kept open and read again and again, which costs a third of opening it.
pub struct Gauge(Option<File>);

impl Gauge {
    pub fn open(path: impl AsRef<Path>) -> Self {
        Self(File::open(path).ok())
    }

    pub fn text(&self) -> Option<String> {
        let mut buffer = [0; 1024];
        let length = self.0.as_ref()?.read_at(&mut buffer, 0).ok()?;
        Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
    }
}

/// A file's text without the white space or NULs around it.
pub fn text(path: impl AsRef<Path>) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_matches(|c: char| c == '\0' || c.is_whitespace()).into())
}

pub fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path)?.parse().ok()
}

/// The value of the first line `key value` or `key: value`.
pub fn field<T: FromStr>(text: &str, key: &str) -> Option<T> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix([':', ' ']))?;
    rest.split_whitespace().next()?.parse().ok()
}

/// The entries of a folder whose names are numbers, in rising order.
pub fn numbered(folder: impl AsRef<Path>) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut numbers: Vec<u32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}

pub fn threads(pid: u32) -> Vec<u32> {
    numbered(format!("/proc/{pid}/task"))
}

/// Cheaper than listing them. `None` once the process is gone.
pub fn thread_count(pid: u32) -> Option<u64> {
    Some(fs::metadata(format!("/proc/{pid}/task")).ok()?.nlink().saturating_sub(2))
}

/// Whether a process has already given up its memory.
pub fn is_exiting(pid: u32) -> bool {
    text(format!("/proc/{pid}/statm")).is_none_or(|sizes| sizes.starts_with("0 "))
}
