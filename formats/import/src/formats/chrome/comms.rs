//! What a PyTorch trace says of its collectives. Newer versions put it on the kernel; older ones only on
//! the annotation in which the kernel was launched.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::collect::{Collector, Group, names};
use crate::text::json::Json;

#[derive(Clone, Default)]
pub struct Details {
    pub operation: Option<&'static str>,
    group_name: Option<String>,
    /// In the group's order. PyTorch leaves out the middle of a long list.
    ranks: Option<Vec<u32>>,
    size: Option<i64>,
    elements: Option<i64>,
    element_bytes: Option<i64>,
    sequence: Option<i64>,
    peer: Option<i64>,
}

fn element_bytes(name: &[u8]) -> Option<i64> {
    match name {
        b"Byte" | b"Char" | b"Bool" => Some(1),
        b"Short" | b"Half" | b"BFloat16" | b"UInt16" => Some(2),
        b"Int" | b"Float" | b"UInt32" | b"ComplexHalf" => Some(4),
        b"Long" | b"Double" | b"UInt64" | b"ComplexFloat" => Some(8),
        b"ComplexDouble" => Some(16),
        _ => name.starts_with(b"Float8").then_some(1),
    }
}

/// A list of ranks, or a string that holds one.
fn ranks(json: &mut Json) -> Result<Option<Vec<u32>>> {
    let mut words = Vec::new();
    if json.peek()? == b'[' {
        json.array(|json| json.owned_text().map(|word| words.push(word)))?;
    } else {
        words.extend(json.owned_text()?.trim_matches(['[', ']']).split(',').map(str::to_owned));
    }
    Ok(words
        .iter()
        .map(|word| word.trim().parse().ok())
        .collect::<Option<Vec<_>>>()
        .filter(|ranks| !ranks.is_empty()))
}

impl Details {
    /// Reads an argument of an event, or a field of a group's description. Any other is skipped.
    pub fn read(&mut self, json: &mut Json, key: &[u8]) -> Result<()> {
        match key {
            b"Collective name" => self.operation = names::operation(&json.owned_text()?),
            b"Process Group Name" | b"pg_name" => self.group_name = Some(json.owned_text()?),
            b"Process Group Ranks" | b"ranks" => self.ranks = ranks(json)?,
            b"Group size" | b"pg_size" => self.size = json.integer()?,
            b"In msg nelems" => self.elements = json.integer()?,
            b"dtype" => self.element_bytes = element_bytes(json.text()?),
            b"Seq" => self.sequence = json.integer()?.filter(|&number| number >= 0),
            b"Dst Rank" | b"Src Rank" => self.peer = json.integer()?,
            _ => json.skip()?,
        }
        Ok(())
    }

    fn or(self, other: &Self) -> Self {
        Self {
            operation: self.operation.or(other.operation),
            group_name: self.group_name.or_else(|| other.group_name.clone()),
            ranks: self.ranks.or_else(|| other.ranks.clone()),
            size: self.size.or(other.size),
            elements: self.elements.or(other.elements),
            element_bytes: self.element_bytes.or(other.element_bytes),
            sequence: self.sequence.or(other.sequence),
            peer: self.peer.or(other.peer),
        }
    }
}

#[derive(Default)]
pub struct Comms {
    /// By thread and start, with their ends.
    annotations: BTreeMap<(i64, i64), (i64, Details)>,
    /// The annotations around a launch, innermost first, by its correlation.
    launches: HashMap<i64, Vec<(i64, i64)>>,
    /// One for each collective kernel of the source.
    pub kernels: Vec<Details>,
    pub groups: Vec<Details>,
}

impl Comms {
    pub fn annotate(&mut self, tid: i64, (start_ns, end_ns): (i64, i64), details: Details) {
        let (_, known) = self.annotations.entry((tid, start_ns)).or_insert((end_ns, Details::default()));
        *known = details.or(known);
    }

    /// Kineto writes all annotations before the first call into the runtime.
    pub fn launch(&mut self, tid: i64, start_ns: i64, correlation: i64) {
        // `nccl:all_reduce` lies within `record_param_comms`.
        let before = self.annotations.range((tid, i64::MIN)..=(tid, start_ns)).rev().take(2);
        let around =
            Vec::from_iter(before.filter(|(_, (end_ns, _))| start_ns <= *end_ns).map(|(key, _)| *key));
        if !around.is_empty() {
            self.launches.insert(correlation, around);
        }
    }

    /// Completes the source's collective kernels. The trace's first call has `first_correlation`.
    pub fn finish(self, source: usize, first_correlation: Option<i64>, collector: &mut Collector) {
        let mut kernels = std::mem::take(&mut collector.sources[source].collective_kernels);
        for (kernel, mut details) in kernels.iter_mut().zip(self.kernels) {
            for key in kernel
                .correlation
                .and_then(|correlation| self.launches.get(&correlation))
                .into_iter()
                .flatten()
            {
                details = details.or(&self.annotations[key].1);
            }
            if let Some(group) = self.groups.iter().find(|group| group.group_name == details.group_name) {
                details = details.or(group);
            }
            kernel.operation = details.operation.unwrap_or(kernel.operation);
            kernel.bytes = details
                .elements
                .zip(details.element_bytes)
                .and_then(|(count, bytes)| count.checked_mul(bytes));
            kernel.sequence = details.sequence;
            kernel.is_early =
                kernel.correlation.zip(first_correlation).is_some_and(|(own, first)| own < first);
            kernel.peer = details
                .peer
                .and_then(|peer| Some(i64::from(*details.ranks.as_ref()?.get(usize::try_from(peer).ok()?)?)));
            if details.group_name.is_some() || details.ranks.is_some() {
                kernel.group = Some(collector.group(Group {
                    name: details.group_name.unwrap_or_default(),
                    size: details.size.or(details.ranks.as_ref().map(|ranks| ranks.len() as i64)),
                    members: details.ranks.map(|ranks| job::Ranks::from_iter(ranks).to_string()),
                }));
            }
        }
        collector.sources[source].collective_kernels = kernels;
    }
}
