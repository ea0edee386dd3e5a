//! ROCm 7's `counter_defs.yaml`, which lets a login node plan for a GPU that it does not have.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use counters::{Catalogue, Counter};
use serde_json::Value;

use crate::{read_text, yaml};

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The counters that the file defines for an architecture.
pub fn read_definitions(path: &Path, architecture: &str) -> Result<Catalogue> {
    let read = read_text(path, 16).and_then(|text| yaml::parse(&text));
    let documents = read.with_context(|| format!("cannot read {}", path.display()))?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (mut counters, mut architectures) = (Vec::new(), BTreeSet::new());
    for counter in documents.iter().flat_map(|root| items(&root["rocprofiler-sdk"]["counters"])) {
        for definition in items(&counter["definitions"]) {
            architectures.extend(items(&definition["architectures"]).iter().map(text));
            if items(&definition["architectures"]).iter().any(|name| name == architecture) {
                counters.push(Counter {
                    name: text(&counter["name"]),
                    id: 0,
                    block: text(&definition["block"]),
                    expression: text(&definition["expression"]),
                    description: text(&counter["description"]),
                });
            }
        }
    }
    ensure!(!architectures.is_empty(), "{} is not the counter_defs.yaml of ROCm 7 or later", path.display());
    let known = Vec::from_iter(architectures).join(", ");
    ensure!(!counters.is_empty(), "{} has no counters for {architecture}; it knows {known}", path.display());
    Ok(counters.into_iter().collect())
}
