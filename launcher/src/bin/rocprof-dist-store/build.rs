//! The steps that every store goes through, whether recorded or imported.

use std::path::Path;

use anyhow::Result;
use schemas::Writer;

use crate::progress::Progress;

/// Lets `fill` write the events, derives the other tables from them, and puts the store at `path`.
pub fn store(path: &Path, fill: impl FnOnce(&mut Writer, &Progress) -> Result<()>) -> Result<()> {
    let progress = Progress::new("loading");
    let mut writer = Writer::create(path)?;
    fill(&mut writer, &progress)?;
    progress.stage("analysing");
    metrics::derive(&mut writer)?;
    analysis::derive(&mut writer)?;
    progress.stage("writing");
    writer.finish()
}
