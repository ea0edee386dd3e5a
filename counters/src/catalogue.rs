//! The counters that one architecture offers.

use std::collections::{BTreeMap, BTreeSet};

use crate::Preset;

/// A hardware counter, which has a block, or a derived one, which has an expression.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub name: String,
    /// The SDK's number for it.
    pub id: u64,
    pub block: String,
    pub expression: String,
    pub description: String,
}

/// Registers of the counter hardware: a block, and what the register counts.
pub(crate) type Registers = BTreeSet<(String, String)>;

#[derive(Clone, Debug, Default)]
pub struct Catalogue(BTreeMap<String, Counter>);

impl FromIterator<Counter> for Catalogue {
    fn from_iter<I: IntoIterator<Item = Counter>>(counters: I) -> Catalogue {
        Catalogue(counters.into_iter().map(|counter| (counter.name.clone(), counter)).collect())
    }
}

impl Catalogue {
    pub fn get(&self, name: &str) -> Option<&Counter> {
        self.0.get(name)
    }

    /// In the order of their names.
    pub fn counters(&self) -> impl Iterator<Item = &Counter> {
        self.0.values()
    }

    /// What measuring a counter occupies, through any depth of derived counters.
    pub(crate) fn registers(&self, name: &str) -> Registers {
        let (mut registers, mut seen) = (Registers::new(), BTreeSet::new());
        let mut pending = vec![(name, false)];
        while let Some((name, is_accumulated)) = pending.pop() {
            let Some(counter) = self.get(name).filter(|_| seen.insert((name, is_accumulated))) else {
                continue;
            };
            if counter.expression.is_empty() && !counter.block.is_empty() {
                // `accumulate(X, ...)` takes a register for X and the next one for the running sum.
                let uses: &[&str] = if is_accumulated { &[" level", " sum"] } else { &[""] };
                registers.extend(uses.iter().map(|usage| (counter.block.clone(), format!("{name}{usage}"))));
            }
            let words = counter.expression.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let mut previous = "";
            for word in words.filter(|word| !word.is_empty()) {
                pending.push((word, previous == "accumulate"));
                previous = word;
            }
        }
        registers
    }

    /// Up to three counters or presets that `name` may have meant, best first.
    pub fn nearest(&self, name: &str) -> Vec<&str> {
        let wanted = name.to_ascii_uppercase();
        let names = self.0.keys().map(String::as_str).chain(Preset::ALL.map(|preset| preset.name()));
        let mut scored = Vec::from_iter(names.map(|name| {
            let likeness = strsim::normalized_damerau_levenshtein(&wanted, &name.to_ascii_uppercase());
            (likeness, name)
        }));
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take(3).map(|(_, name)| name).collect()
    }

    /// One line about the names that a GPU does not have.
    pub fn explain_unknown(&self, names: &[String], architecture: &str) -> String {
        let told =
            names.iter().take(3).map(|name| format!("{name} (nearest: {})", self.nearest(name).join(", ")));
        let more = if names.len() > 3 { format!(" and {} more", names.len() - 3) } else { String::new() };
        let told = Vec::from_iter(told).join(", ");
        format!("{architecture} has no counter {told}{more}; `rocprof-dist counters` lists what it has")
    }
}
