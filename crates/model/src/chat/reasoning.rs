//! Joins streamed pieces of reasoning into the fields that a non-streamed completion would have
//! had.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::attempt_error::AttemptError;
use crate::decoder::push_part;

type Object = Map<String, Value>;

/// The fields of a `reasoning_details` block that arrive in pieces.
const STREAMED_FIELDS: [&str; 2] = ["text", "summary"];

#[derive(Deserialize)]
pub(super) struct ReasoningFragment {
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Object>>,
}

impl ReasoningFragment {
    /// The reasoning for a person to read. A server may send the same text in several fields.
    pub fn text(&self) -> String {
        let details = self.reasoning_details.iter().flatten();
        let details =
            details.flat_map(|piece| STREAMED_FIELDS.map(|field| piece.get(field)?.as_str()));
        let plain = [&self.reasoning_content, &self.reasoning]
            .into_iter()
            .flatten()
            .find(|it| !it.is_empty());
        plain.cloned().unwrap_or_else(|| details.flatten().collect())
    }

    pub fn add_to(self, fields: &mut Object) -> Result<(), AttemptError> {
        let texts = [("reasoning_content", self.reasoning_content), ("reasoning", self.reasoning)];
        for (field, text) in texts {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                append(fields, field, &text);
            }
        }
        for piece in self.reasoning_details.into_iter().flatten() {
            let details = fields.entry("reasoning_details").or_insert(Value::Array(Vec::new()));
            if let Value::Array(blocks) = details {
                add_piece(blocks, piece)?;
            }
        }
        Ok(())
    }
}

/// Appends `piece` to the block that it continues, or starts a new block. A signature covers a
/// whole block, so the pieces must be joined before they are sent back.
fn add_piece(blocks: &mut Vec<Value>, piece: Object) -> Result<(), AttemptError> {
    let last = blocks.last_mut().and_then(Value::as_object_mut);
    let Some(block) = last.filter(|block| continues(block, &piece)) else {
        return push_part(blocks, piece.into());
    };
    for (field, value) in piece {
        match value.as_str() {
            Some(text) if STREAMED_FIELDS.contains(&field.as_str()) => append(block, &field, text),
            _ if value.is_null() || value == "" => {}
            _ => _ = block.insert(field, value),
        }
    }
    Ok(())
}

fn continues(block: &Object, piece: &Object) -> bool {
    let same = |field| block.get(field) == piece.get(field);
    // An encrypted block arrives whole, in `data`, and so never continues another block.
    same("type") && same("index") && !piece.contains_key("data")
}

fn append(object: &mut Object, field: &str, more: &str) {
    match object.get_mut(field) {
        Some(Value::String(text)) => text.push_str(more),
        _ => _ = object.insert(field.to_owned(), more.into()),
    }
}
