//! An analysis as text for a terminal.

mod diff;
mod findings;
mod page;
mod sections;

pub use diff::diff;

use analysis::Analysis;
use page::Page;

/// How much of each list is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The top of each, so that the report fits a screen for any number of ranks.
    Screen,
    All,
}

impl Detail {
    fn rows(self, on_a_screen: usize) -> usize {
        if self == Self::All { usize::MAX } else { on_a_screen }
    }
}

pub fn report(analysis: &Analysis, detail: Detail) -> String {
    let mut page = Page::default();
    sections::heading(&mut page, analysis);
    findings::hang(&mut page, analysis, detail);
    findings::findings(&mut page, analysis, detail);
    sections::efficiency(&mut page, analysis);
    sections::ranks(&mut page, analysis, detail);
    sections::calls(&mut page, analysis, detail);
    sections::gpu(&mut page, analysis, detail);
    sections::notes(&mut page, analysis, detail);
    page.finish()
}

/// A few lines for the end of a recording.
pub fn summary(analysis: &Analysis) -> Vec<String> {
    let mut lines = vec![sections::extent(analysis), analysis.verdict.clone()];
    lines.extend(analysis.findings.first().map(|finding| finding.summary.clone()));
    let problems = analysis.diagnostics.iter().filter(|diagnostic| diagnostic.severity != "info");
    lines.extend(problems.take(3).map(sections::note));
    lines.extend(sections::no_gpu(analysis));
    lines.iter().map(|line| analysis::units::printable(line).into_owned()).collect()
}
