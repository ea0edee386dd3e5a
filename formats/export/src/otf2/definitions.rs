//! Collects the global definitions, which are written after the events.

use rustc_hash::FxHashMap;

use super::library::Definition;

/// A list for each kind, in an order in which none refers to a later one. An id is a place in a list.
#[derive(Default)]
pub struct Definitions {
    lists: [Vec<Definition>; 9],
    strings: FxHashMap<String, u32>,
}

const LOCATIONS: usize = 3;

impl Definitions {
    pub fn new() -> Self {
        let mut definitions = Self::default();
        definitions.string("");
        definitions
    }

    pub fn add(&mut self, definition: Definition) -> u32 {
        let list = &mut self.lists[match definition {
            Definition::Text(_) => 0,
            Definition::Node { .. } => 1,
            Definition::LocationGroup { .. } => 2,
            Definition::Location { .. } => LOCATIONS,
            Definition::Region { .. } => 4,
            Definition::MpiGroup { .. } => 5,
            Definition::Comm { .. } => 6,
            Definition::Metric { .. } => 7,
            Definition::Attribute { .. } => 8,
        }];
        list.push(definition);
        list.len() as u32 - 1
    }

    pub fn string(&mut self, text: &str) -> u32 {
        self.strings.get(text).copied().unwrap_or_else(|| {
            let id = self.add(Definition::Text(text.into()));
            *self.strings.entry(text.into()).or_insert(id)
        })
    }

    pub fn count_events(&mut self, location: u32, count: u64) {
        if let Definition::Location { events, .. } = &mut self.lists[LOCATIONS][location as usize] {
            *events = count;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Definition)> {
        self.lists.iter().flat_map(|list| (0..).zip(list))
    }
}
