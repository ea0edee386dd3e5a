//! Gives a dispatch one number in all the counter passes of its process.
//!
//! A pass may count only some dispatches, so its numbers hold unless they contradict an earlier run's,
//! as when threads launch in another order. Then the nth dispatch of a kernel on a GPU is the same one.

use anyhow::Result;
use schemas::{Severity, Writer};

use super::Layout;
use crate::collect::ClockKind;

pub fn join(writer: &mut Writer, layout: &Layout) -> Result<()> {
    let mut rows = Vec::new();
    for (id, process) in layout.processes.iter().enumerate() {
        let sources = || process.sources.iter().map(|&source| &layout.sources[source]);
        if process.sources.len() > 1 && sources().any(|source| source.passes > 0) {
            // All passes of a rocprof-compute workload count the same dispatches.
            rows.push(format!("({id}, {})", sources().all(|source| source.clock == ClockKind::Replayed)));
        }
    }
    if rows.is_empty() {
        return Ok(());
    }
    let store = writer.store()?;
    let renumbered = include_str!("passes.sql").replace("{processes}", &rows.join(", "));
    let sql = format!(
        "SELECT count(*) FILTER (joined <> dispatch), count(*) FILTER (is_guess) FROM ({renumbered})"
    );
    let (changed, guessed): (i64, i64) = store.one(&sql, &[])?;
    if changed > 0 {
        store.execute(&format!(
            "UPDATE raw.counters c SET dispatch = r.joined FROM ({renumbered}) r
            WHERE r.joined <> r.dispatch AND c.process = r.process AND c.pass = r.pass
                AND c.gpu IS NOT DISTINCT FROM r.gpu AND c.kernel = r.kernel AND c.dispatch = r.dispatch"
        ))?;
    }
    if guessed > 0 {
        let message = format!(
            "the counter passes differ in both the order and the number of their dispatches, so {guessed} were \
             joined by their place among their kernel's; count the same dispatches in every pass"
        );
        writer.diagnose(Severity::Warning, "passes_differ", None, Some(guessed), &message)?;
    }
    Ok(())
}
