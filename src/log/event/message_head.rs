//! Reading no more of a long message than turnback needs. As a tree of values, JSON can take sixty
//! times its length.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

const READ_WHOLE_UP_TO: usize = 64 << 10;

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

/// A short message whole. Of a long one, its short fields, its strings and the text of its content.
pub fn what_turnback_reads(data: &str) -> serde_json::Result<Value> {
    if data.len() <= READ_WHOLE_UP_TO {
        return serde_json::from_str(data);
    }
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(data).unwrap_or_default();
    let mut head = Map::new();
    for (name, value) in fields {
        let text = value.get();
        if text.len() <= READ_WHOLE_UP_TO || text.starts_with('"') {
            head.insert(name, serde_json::from_str(text)?);
        } else if name == "content" {
            let blocks: Vec<Block> = serde_json::from_str(text).unwrap_or_default();
            let texts = blocks.into_iter().filter_map(|block| block.text);
            head.insert(name, texts.map(|text| json!({"text": text})).collect());
        } else if name == "source" {
            // Its kind decides whether a turn begins.
            head.insert(name, serde_json::from_str(text)?);
        }
    }
    Ok(head.into())
}
