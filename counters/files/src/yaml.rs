//! YAML as the values that JSON has, so that one reader serves both.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

const MAX_DEPTH: usize = 32;
/// Aliases can multiply a small file without bound.
const MAX_ALIASED_BYTES: usize = 4 << 20;

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    anchors: HashMap<usize, Value>,
    aliased_bytes: usize,
}

/// The documents of a file. Every scalar is a string, or null.
pub fn parse(text: &str) -> Result<Vec<Value>> {
    let mut reader = Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), aliased_bytes: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.parser.next_token()?.0 {
            Event::StreamEnd => return Ok(documents),
            Event::DocumentStart => documents.extend(reader.value(0)?.filter(|value| !value.is_null())),
            _ => {}
        }
    }
}

impl Reader<'_> {
    /// `None` at the end of a list or map.
    fn value(&mut self, depth: usize) -> Result<Option<Value>> {
        let (event, place) = self.parser.next_token()?;
        ensure!(depth < MAX_DEPTH, "line {}: it is nested more than {MAX_DEPTH} deep", place.line());
        let (value, anchor) = match event {
            Event::Scalar(text, TScalarStyle::Plain, anchor, _) if matches!(&*text, "" | "~" | "null") => {
                (Value::Null, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (text.into(), anchor),
            Event::SequenceStart(anchor, _) => {
                (std::iter::from_fn(|| self.value(depth + 1).transpose()).collect::<Result<_>>()?, anchor)
            }
            Event::MappingStart(anchor, _) => (self.map(depth + 1, place.line())?.into(), anchor),
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).context("an alias refers to itself")?;
                self.aliased_bytes += value.to_string().len();
                ensure!(self.aliased_bytes <= MAX_ALIASED_BYTES, "its aliases expand to more than 4 MiB");
                (value.clone(), 0)
            }
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(Some(value))
    }

    fn map(&mut self, depth: usize, line: usize) -> Result<Map<String, Value>> {
        let (mut map, mut merged) = (Map::new(), Map::new());
        while let Some(key) = self.value(depth)? {
            match (key.as_str().unwrap_or_default(), self.value(depth)?.unwrap_or_default()) {
                ("<<", Value::Object(defaults)) => merged.extend(defaults),
                (key, _) if map.contains_key(key) => {
                    bail!(
                        "the entry at line {line} has {} twice; start each job with `- `",
                        counters::excerpt(key)
                    )
                }
                (key, value) => drop(map.insert(key.into(), value)),
            }
        }
        merged.extend(map);
        Ok(merged)
    }
}
