//! From the bytes of an answer to a turn, within limits of size.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::events::Events;
use crate::failure::Failure;
use crate::format::{Draft, OnText};
use crate::{Turn, WireFormat};

/// A stream spends some 300 bytes on each token, so this leaves room for the longest reply.
const MAX_STREAM_BYTES: usize = 128 << 20;
/// Calls, or blocks of any kind, in one reply.
const MAX_PARTS: usize = 1024;
/// Well within what a JSON parser reads, so that a log that holds the turn can be read again.
const MAX_REASONING_DEPTH: usize = 32;

pub(crate) struct Decoder {
    pub draft: Box<dyn Draft>,
    events: Events,
    received: usize,
}

impl Decoder {
    pub fn new(format: WireFormat) -> Self {
        Decoder { draft: format.draft(), events: Events::default(), received: 0 }
    }

    /// Whatever follows the closing event is ignored.
    pub fn add_stream(&mut self, mut bytes: &[u8], on_text: OnText) -> Result<(), Failure> {
        self.received += bytes.len();
        if self.received > MAX_STREAM_BYTES {
            return Err(Failure::oversized("the stream", MAX_STREAM_BYTES));
        }
        while !self.draft.is_closed()
            && let Some(data) = self.events.next(&mut bytes)?
        {
            self.draft.add_event(&data, on_text)?;
        }
        Ok(())
    }

    /// The turn's `position` in the conversation makes an id for a call that came with none.
    pub fn finish(self, position: usize) -> Result<Turn, Failure> {
        let mut turn = self.draft.finish()?;
        if turn.reasoning.parts.iter().any(|part| depth(part) > MAX_REASONING_DEPTH) {
            let problem = format!("its reasoning nests over {MAX_REASONING_DEPTH} levels deep");
            return Err(Failure::Oversized(problem));
        }
        for (index, call) in turn.calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                call.id = format!("call_{position}_{index}");
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".into();
            }
        }
        Ok(turn)
    }
}

/// Adds to the calls or blocks of a reply.
pub(crate) fn push_part<T>(parts: &mut Vec<T>, part: T) -> Result<(), Failure> {
    if parts.len() == MAX_PARTS {
        return Err(Failure::Oversized(format!("it has over {MAX_PARTS} calls or blocks")));
    }
    parts.push(part);
    Ok(())
}

pub(crate) fn parse_event<T: DeserializeOwned>(data: &str) -> Result<T, Failure> {
    parse(data, Failure::garbled)
}

pub(crate) fn parse_document<T: DeserializeOwned>(body: &str) -> Result<T, Failure> {
    parse(body, |error| match error.is_eof() {
        true => Failure::Broken("the answer ended early".into()),
        false => Failure::Foreign(body.to_owned()),
    })
}

fn parse<T: DeserializeOwned>(
    json: &str,
    otherwise: impl FnOnce(serde_json::Error) -> Failure,
) -> Result<T, Failure> {
    // The parser's own limit of depth is known only by its text.
    serde_json::from_str(json).map_err(|error| match error.to_string().starts_with("recursion") {
        true => Failure::Oversized("its JSON nests over 127 levels deep".into()),
        false => otherwise(error),
    })
}

/// A call's arguments as text, whether a server sent text or the object itself.
pub(crate) fn arguments_text(arguments: Value) -> String {
    match arguments {
        Value::String(text) => text,
        Value::Null => String::new(),
        object => object.to_string(),
    }
}

fn depth(value: &Value) -> usize {
    let deepest = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => None,
    };
    deepest.map_or(0, |deepest| deepest + 1)
}
