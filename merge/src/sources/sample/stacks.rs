//! Grafts one process's stacks onto the call tree that all share.

use anyhow::Result;
use ring::sample::{self, Binary, CpuSample, Frame};
use rustc_hash::FxHashMap;
use schemas::rows::{self, CallSite};

use crate::{Output, Process};

#[derive(Default)]
pub struct Stacks {
    sites: FxHashMap<Frame, i64>,
    /// The innermost frame of each blob of callers.
    callers: FxHashMap<u64, Option<i64>>,
}

impl Stacks {
    /// The id of a sample's innermost frame.
    pub fn frame(&mut self, sample: &CpuSample, process: &Process, out: &mut Output) -> Result<i64> {
        let caller = match self.callers.get(&sample.callers) {
            Some(&caller) => caller,
            None => {
                let frames =
                    Frame::decode_all(process.blob(sample::CALLERS, sample.callers).unwrap_or_default());
                let mut caller = None;
                for &frame in frames.iter().rev() {
                    caller = Some(self.graft(caller, frame, process, out)?);
                }
                self.callers.insert(sample.callers, caller);
                caller
            }
        };
        self.graft(caller, sample.leaf, process, out)
    }

    fn graft(
        &mut self,
        caller: Option<i64>,
        frame: Frame,
        process: &Process,
        out: &mut Output,
    ) -> Result<i64> {
        let call_site = match self.sites.get(&frame) {
            Some(&site) => site,
            None => {
                let site = site(frame, process, out)?;
                self.sites.insert(frame, site);
                site
            }
        };
        out.writer.intern(&rows::Frame { caller, call_site })
    }
}

fn site(frame: Frame, process: &Process, out: &mut Output) -> Result<i64> {
    let binary = process.blob(sample::BINARY, frame.binary.into()).and_then(Binary::decode);
    // These have no file to look in, and it is no loss.
    let module = match binary {
        None => None,
        Some(Binary { path, .. }) if path.starts_with("/memfd:rocprof-dist") => Some("[rocprof-dist]".into()),
        Some(Binary { path, .. }) if path.starts_with("/memfd:") || !path.starts_with('/') => Some(path),
        Some(Binary { path, build_id }) => {
            let file = out.symbols.file(&path, &build_id);
            return out.symbols.site(file, frame.address, out.writer);
        }
    };
    out.writer.intern(&CallSite { module, ..CallSite::default() })
}
