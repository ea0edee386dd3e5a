//! Splits a request into groups that the hardware can measure at once.
//!
//! The sum is done here: asking the SDK about every candidate group takes seconds.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalogue::Registers;
use crate::presets::CLOCK;
use crate::{Catalogue, Job, Request};

/// How many counters of a block one dispatch can measure, on gfx908 to gfx950. No block has fewer than 2.
pub fn block_limit(block: &str) -> usize {
    match block {
        "SQ" => 8,
        "SPI" => 6,
        "TCP" | "TCC" | "TCA" | "GDS" | "GL2C" => 4,
        _ => 2,
    }
}

/// Counters that are measured on the same dispatch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    /// The index of the request's job, whose filter applies.
    pub job: usize,
    pub counters: Vec<String>,
    registers: Registers,
}

impl Group {
    fn of(job: usize, names: &[&str], catalogue: &Catalogue) -> Group {
        let registers = names.iter().flat_map(|name| catalogue.registers(name)).collect();
        Group { job, counters: names.iter().map(|&name| name.into()).collect(), registers }
    }

    /// How many registers it takes in each block.
    pub fn usage(&self) -> BTreeMap<&str, usize> {
        usage(self.registers.iter())
    }

    fn has_room_for(&self, other: &Group) -> bool {
        usage(self.registers.union(&other.registers)).iter().all(|(block, &used)| used <= block_limit(block))
    }

    fn absorb(&mut self, other: Group) {
        self.counters.extend(other.counters);
        self.registers.extend(other.registers);
    }
}

fn usage<'a>(registers: impl Iterator<Item = &'a (String, String)>) -> BTreeMap<&'a str, usize> {
    let mut usage = BTreeMap::new();
    registers.for_each(|(block, _)| *usage.entry(block.as_str()).or_default() += 1);
    usage
}

/// The groups of one GPU. A group's index is the `pass` of the store.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub groups: Vec<Group>,
    /// Counters that were asked for by name and that the GPU does not have.
    pub unknown: Vec<String>,
}

impl Plan {
    /// `gpu` is the GPU's place among those of its host; with `None`, `:device=` restricts nothing.
    pub fn new(request: &Request, catalogue: &Catalogue, gpu: Option<u32>) -> Plan {
        let mut plan = Plan::default();
        for (index, job) in request.jobs.iter().enumerate() {
            let here = job.counters.iter().filter(|wanted| wanted.gpu.zip(gpu).is_none_or(|(a, b)| a == b));
            let (known, unknown): (Vec<&str>, _) =
                here.map(|wanted| wanted.name.as_str()).partition(|name| catalogue.get(name).is_some());
            plan.unknown.extend(unknown.into_iter().map(String::from));
            plan.groups.extend(pack(index, job, known, catalogue));
        }
        let mut seen = BTreeSet::new();
        plan.unknown.retain(|name| seen.insert(name.clone()));
        plan
    }
}

/// First fit, largest first. A set of counters stays together if it fits a group at all.
fn pack(index: usize, job: &Job, named: Vec<&str>, catalogue: &Catalogue) -> Vec<Group> {
    let of_presets = job.presets.iter().flat_map(|preset| preset.sets());
    let mut seen = BTreeSet::new();
    let mut parts = Vec::new();
    for mut set in of_presets.map(|set| Vec::from_iter(set.split_whitespace())).chain([named]) {
        set.retain(|&name| catalogue.get(name).is_some() && seen.insert(name));
        let whole = Group::of(index, &set, catalogue);
        if !whole.has_room_for(&Group::default()) {
            parts.extend(set.chunks(1).map(|name| Group::of(index, name, catalogue)));
        } else if !set.is_empty() {
            parts.push(whole);
        }
    }
    parts.sort_by_key(|part| std::cmp::Reverse(part.registers.len()));
    let mut groups: Vec<Group> = Vec::new();
    for part in parts {
        match groups.iter_mut().find(|group| group.has_room_for(&part)) {
            Some(group) => group.absorb(part),
            None => groups.push(part),
        }
    }
    if !job.presets.is_empty() && catalogue.get(CLOCK).is_some() {
        let clock = Group::of(index, &[CLOCK], catalogue);
        for group in &mut groups {
            if !group.counters.iter().any(|name| name == CLOCK) && group.has_room_for(&clock) {
                group.absorb(clock.clone());
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Counter;

    const BLOCKS: [(&str, usize); 4] = [("SQ", 8), ("TCC", 4), ("TA", 2), ("SPI", 6)];

    fn catalogue() -> Catalogue {
        let hardware = BLOCKS.iter().flat_map(|(block, _)| {
            (0..20).map(move |n| Counter {
                name: format!("{block}_{n}"),
                block: (*block).into(),
                ..Counter::default()
            })
        });
        let derived = [
            ("TCC_0_sum", "reduce(TCC_0,sum)"),
            ("FETCH", "(TCC_0_sum*128+TCC_1*64+TCC_2*32)/CU_NUM"),
            ("WRITE", "TCC_3+TCC_4"),
            ("LEVEL", "reduce(accumulate(SQ_0, HIGH_RES),sum)/SQ_1"),
            ("LOOP", "LOOP+TA_0"),
        ];
        let derived = derived.map(|(name, text)| Counter {
            name: name.into(),
            expression: text.into(),
            ..Counter::default()
        });
        hardware.chain(derived).collect()
    }

    fn plan(words: &str, gpu: Option<u32>) -> Plan {
        Plan::new(&format!("pmc: {words}").parse().unwrap(), &catalogue(), gpu)
    }

    fn groups(words: &str) -> Vec<String> {
        plan(words, Some(1)).groups.iter().map(|group| group.counters.join(" ")).collect()
    }

    #[test]
    fn derived_counters_take_the_registers_of_their_parts() {
        assert_eq!(groups("FETCH TCC_0_sum TCC_3 FETCH"), ["FETCH TCC_0_sum TCC_3"]);
        assert_eq!(groups("WRITE FETCH"), ["FETCH", "WRITE"]);
        assert_eq!(plan("LEVEL LOOP", None).groups[0].usage(), [("SQ", 3), ("TA", 1)].into());
    }

    #[test]
    fn a_counter_can_be_for_one_gpu() {
        assert_eq!(groups("SQ_0:device=1 SQ_1:device=0 NONE:device=0"), ["SQ_0"]);
        assert!(groups("SQ_1:device=0").is_empty());
    }

    #[test]
    fn an_unknown_counter_gets_the_nearest_names() {
        let unknown = plan("fetch SQ_0 rooflin fetch", None).unknown;
        assert_eq!(unknown, ["fetch", "rooflin"]);
        let line = catalogue().explain_unknown(&unknown, "gfx942");
        assert!(line.contains("fetch (nearest: FETCH,") && line.contains("(nearest: roofline,"), "{line}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_counter_is_in_one_of_the_fewest_groups(
            chosen in prop::collection::btree_set((0..4_usize, 0..20), 1..50)
        ) {
            let names = BTreeSet::from_iter(chosen.iter().map(|(block, n)| format!("{}_{n}", BLOCKS[*block].0)));
            let groups = plan(&Vec::from_iter(names.clone()).join(","), None).groups;
            let mut planned = Vec::from_iter(groups.iter().flat_map(|group| group.counters.clone()));
            planned.sort();
            prop_assert_eq!(planned, Vec::from_iter(names));
            let mut fewest = 0;
            for (index, (block, limit)) in BLOCKS.into_iter().enumerate() {
                fewest = fewest.max(chosen.iter().filter(|(of, _)| *of == index).count().div_ceil(limit));
                for group in &groups {
                    prop_assert!(group.counters.iter().filter(|name| name.starts_with(block)).count() <= limit);
                }
            }
            prop_assert_eq!(groups.len(), fewest);
        }
    }
}
