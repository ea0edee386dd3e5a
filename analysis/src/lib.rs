//! Matching, waits, causes and efficiency. Returns plain data.
//!
//! [`derive`] runs once, while a store is built. [`report`] gives what it found, or works out the
//! same for a part of the run. Both load a `trace`, link it by `matching`, and then `study` it.

mod causes;
mod derive;
pub mod diff;
mod failure;
mod gpu;
mod hang;
mod iterations;
mod matching;
mod model;
mod path;
mod profile;
mod replay;
mod spans;
mod study;
mod trace;
pub mod units;
mod window;

pub use derive::derive;
pub use model::*;

use anyhow::Result;
use schemas::{Store, rows};
use std::collections::BTreeMap;

/// Raise this when the analysis changes, so that older stores are analysed afresh.
const REVISION: i64 = 1;

/// Whether a kernel of this name carries out a collective, and so does not count as computing.
pub fn kernel_communicates(name: &str) -> bool {
    ["nccl", "rccl", "msccl"].iter().any(|word| name.contains(word))
}

/// Analyses a run, or a part of it.
pub fn report(store: &Store, scope: &Scope) -> Result<Analysis> {
    let saved = store.table::<rows::SavedAnalysis>()?.into_iter();
    let mut saved = saved.filter(|saved| saved.revision == REVISION && *scope == Scope::default());
    let analysis = match saved.find_map(|saved| serde_json::from_str(&saved.json).ok()) {
        Some(analysis) => analysis,
        None => {
            let cover = spans::Cover::load(store, scope)?;
            let mut trace = trace::Trace::load(store, &cover)?;
            let matching = matching::link(store, &mut trace, None)?;
            study::study(store, &trace, matching, scope, &cover, None)?
        }
    };
    Ok(Analysis { diagnostics: diagnostics(store)?, ..analysis })
}

/// Messages that differ only in their numbers become one, with that of the lowest rank.
fn diagnostics(store: &Store) -> Result<Vec<Diagnostic>> {
    let mut rows = store.table::<rows::Diagnostic>()?;
    rows.sort_by_key(|row| row.rank);
    let mut groups: BTreeMap<_, Diagnostic> = BTreeMap::new();
    for rows::Diagnostic { severity, code, rank, count, message } in rows {
        let gravity = ["error", "warning"].iter().position(|name| *name == severity).unwrap_or(2);
        let wording = message.replace(|c: char| rank.is_some() && (c.is_ascii_digit() || c == ','), "");
        let key = (gravity, code.clone(), rank.is_some(), wording);
        let group =
            groups.entry(key).or_insert(Diagnostic { severity, code, message, ..Diagnostic::default() });
        group.ranks.extend(rank.map(|rank| rank as i32));
        group.ranks.dedup();
        group.count = group.count.into_iter().chain(count).reduce(i64::saturating_add);
    }
    Ok(groups.into_values().collect())
}
