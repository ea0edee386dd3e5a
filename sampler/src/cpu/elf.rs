//! Finds the bytes behind a mapping, and its unwind tables in them.

use std::fs::File;
use std::ops::{Deref, Range};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::rc::Rc;

use framehop::{ExplicitModuleSectionInfo, Module};
use memmap2::{Mmap, MmapMut, UncheckedAdvice};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSegment};

use super::PAGE_BYTES;
use crate::procfs;

pub const VDSO: &str = "[vdso]";

/// An executable line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub range: Range<u64>,
    pub offset: u64,
    pub inode: u64,
    pub path: String,
}

impl Mapping {
    pub fn read_all(process: impl std::fmt::Display) -> Vec<Self> {
        procfs::text(format!("/proc/{process}/maps"))
            .unwrap_or_default()
            .lines()
            .filter_map(Self::parse)
            .collect()
    }

    fn parse(line: &str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut words = line.splitn(6, ' ');
        let (start, end) = words.next()?.split_once('-')?;
        words.next().filter(|permissions| permissions.contains('x'))?;
        Some(Self {
            range: hex(start)?..hex(end)?,
            offset: hex(words.next()?)?,
            inode: words.nth(1)?.parse().ok()?,
            path: words.next().unwrap_or_default().trim_start().into(),
        })
    }

    fn bytes(&self, pid: u32) -> Option<Mmap> {
        if self.path == VDSO {
            return own_vdso();
        }
        let file = if self.path.starts_with("/memfd:") {
            // The probe, whose file the agent holds open.
            let mut paths =
                procfs::numbered("/proc/self/fd").into_iter().map(|fd| format!("/proc/self/fd/{fd}"));
            let is_it = |path: &String| {
                std::fs::read_link(path).is_ok_and(|name| name.as_os_str() == self.path.as_str())
                    && std::fs::metadata(path).is_ok_and(|file| file.ino() == self.inode)
            };
            File::open(paths.find(is_it)?)
        } else if self.path.starts_with('/') && !self.path.starts_with("/dev/") {
            File::open(format!("/proc/{pid}/root{}", self.path)).or_else(|_| File::open(&self.path))
        } else {
            return None;
        };
        // SAFETY: the application runs this file's code, so whoever rewrites it in place ends the rank anyway.
        unsafe { Mmap::map(&file.ok()?) }.ok()
    }
}

/// Every process under one kernel has the same one.
fn own_vdso() -> Option<Mmap> {
    let range = Mapping::read_all("self").into_iter().find(|mapping| mapping.path == VDSO)?.range;
    let mut copy = MmapMut::map_anon((range.end - range.start) as usize).ok()?;
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut copy, range.start).ok()?;
    copy.make_read_only().ok()
}

/// A part of a mapped file.
#[derive(Clone)]
pub struct Section(Rc<Mmap>, Range<usize>);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.get(self.1.clone()).unwrap_or_default()
    }
}

/// A mapping whose file has been read.
pub struct Loaded {
    /// What the loader added to the file's addresses.
    pub bias: u64,
    pub build_id: Vec<u8>,
    pub tables: Module<Section>,
    /// `None` for the vDSO, which has no file to come back from.
    file: Option<Rc<Mmap>>,
}

impl Loaded {
    pub fn new(mapping: &Mapping, pid: u32) -> Option<Self> {
        let bytes = Rc::new(mapping.bytes(pid)?);
        let elf = ElfFile64::<LittleEndian>::parse(&bytes[..]).ok()?;
        // Segments can share their first page with the one before, so take the last that fits.
        let (address, offset) = elf
            .segments()
            .filter(|segment| {
                let (offset, size) = segment.file_range();
                (offset & !(PAGE_BYTES as u64 - 1)..offset.saturating_add(size)).contains(&mapping.offset)
            })
            .max_by_key(|segment| segment.permissions().executable())
            .map(|segment| (segment.address(), segment.file_range().0))?;
        let bias =
            mapping.range.start.wrapping_sub(mapping.offset).wrapping_sub(address.wrapping_sub(offset));

        let addresses =
            |name| elf.section_by_name(name).map(|it| it.address()..it.address().saturating_add(it.size()));
        let data = |name| {
            let (start, size) = elf.section_by_name(name)?.file_range()?;
            Some(Section(bytes.clone(), start as usize..start.checked_add(size)? as usize))
        };
        let sections = ExplicitModuleSectionInfo {
            base_svma: 0,
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame: data(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            text: None,
            stubs_svma: None,
            stub_helper_svma: None,
            unwind_info: None,
            debug_frame: None,
            text_segment_svma: None,
            text_segment: None,
        };
        Some(Self {
            bias,
            build_id: elf.build_id().ok().flatten().unwrap_or_default().to_vec(),
            tables: Module::new(String::new(), mapping.range.clone(), bias, sections),
            file: (mapping.path != VDSO).then(|| bytes.clone()),
        })
    }

    /// Takes the pages read so far out of the agent's resident memory.
    pub fn release_pages(&self) {
        if let Some(file) = &self.file {
            // SAFETY: the mapping is a read-only view of a file, so the same bytes come back when next read.
            let _ = unsafe { file.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_lines_keep_spaces_in_paths_and_skip_data() {
        let code = Mapping::parse("7f00-7f80 r-xp 00002000 fe:00 42        /opt/my app/a.so").unwrap();
        assert_eq!(
            code,
            Mapping { range: 0x7f00..0x7f80, offset: 0x2000, inode: 42, path: "/opt/my app/a.so".into() }
        );
        assert_eq!(Mapping::parse("7f00-7f80 rw-p 00002000 fe:00 42        /opt/a.so"), None);
        assert_eq!(Mapping::parse("7f00-7f80 rwxp 00000000 00:00 0").unwrap().path, "");
    }
}
