use std::io::Cursor;

use proptest::prelude::*;
use serde_json::{Map, Value};

use super::*;
use crate::seeded;

/// Gives a few bytes at a time, so that every token meets the end of the window.
struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = buffer.len().min(self.1);
        self.0.read(&mut buffer[..count])
    }
}

fn tree(json: &mut Json) -> Result<Value> {
    let (mut items, mut fields) = (Vec::new(), Map::new());
    match json.peek()? {
        b'[' => json.array(|json| tree(json).map(|item| items.push(item))).map(|()| items.into()),
        b'{' => json
            .object(|json, key| {
                tree(json).map(|item| drop(fields.insert(String::from_utf8_lossy(key).into(), item)))
            })
            .map(|()| fields.into()),
        b'"' => json.owned_text().map(Value::from),
        _ => json.integer().map(Value::from),
    }
}

fn parse(text: &[u8], step: usize) -> Result<Value> {
    let mut json = Json::new(Box::new(Trickle(Cursor::new(text.to_vec()), step)));
    let value = tree(&mut json)?;
    json.finish().map(|()| value)
}

fn documents() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        (-i64::MAX..).prop_map(Value::from),
        "(?s).{0,12}".prop_map(Value::from)
    ];
    let value = leaf.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((".{0,6}", inner), 0..5).prop_map(Value::from_iter),
        ]
    });
    value.prop_map(|value| Value::from(vec![value]))
}

#[test]
fn takes_what_profilers_get_wrong() {
    let parsed = parse(b"[inf, -nan, \"C:\\dir\", \"\\ud83d\\ude00\\ud83d\", \"a\tb\xff\",]", 3).unwrap();
    assert_eq!(parsed, serde_json::json!([null, null, "C:\\dir", "😀\u{fffd}", "a\tb\u{fffd}"]));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn reads_what_serde_wrote(document in documents(), step in 1..9usize) {
        let text = serde_json::to_vec_pretty(&document).unwrap();
        prop_assert_eq!(parse(&text, step).unwrap(), document);
    }

    #[test]
    fn names_the_offset_of_any_truncation(document in documents(), cut: prop::sample::Index) {
        let text = serde_json::to_vec(&document).unwrap();
        let cut = cut.index(text.len());
        let message = parse(&text[..cut], 5).unwrap_err().to_string();
        prop_assert!(message.contains(&format!("offset {cut}: the JSON ends too early")), "{}", message);
    }
}
