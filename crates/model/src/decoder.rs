//! Decodes the bytes of a response into a reply, and enforces limits on its size.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::attempt_error::AttemptError;
use crate::format::{OnProgress, ReplyBuilder};
use crate::sse::SseParser;
use crate::{Message, ModelReply, WireFormat};

/// A stream takes about 300 bytes per token, so this limit leaves room for the longest reply.
const MAX_STREAM_BYTES: usize = 128 << 20;
/// The most tool calls, or content blocks of any kind, in one reply.
const MAX_PARTS: usize = 1024;
/// This is far below `serde_json`'s nesting limit, so that a log that holds the reply can be parsed
/// again.
const MAX_REASONING_DEPTH: usize = 32;

/// Splits a stream into server-sent events and passes them to the wire format's [`ReplyBuilder`].
pub(crate) struct ReplyDecoder {
    pub builder: Box<dyn ReplyBuilder>,
    events: SseParser,
    received: usize,
}

impl ReplyDecoder {
    pub fn new(format: WireFormat) -> Self {
        ReplyDecoder { builder: format.builder(), events: SseParser::default(), received: 0 }
    }

    /// Decodes the next bytes of a stream. Anything after the closing event is ignored.
    pub fn add_stream(
        &mut self,
        mut bytes: &[u8],
        on_progress: OnProgress,
    ) -> Result<(), AttemptError> {
        self.received += bytes.len();
        if self.received > MAX_STREAM_BYTES {
            return Err(AttemptError::oversized("the stream", MAX_STREAM_BYTES));
        }
        while !self.builder.is_closed()
            && let Some(data) = self.events.next(&mut bytes)?
        {
            self.builder.add_event(&data, on_progress)?;
        }
        Ok(())
    }

    /// Returns the complete reply, which follows `earlier`. Each of its calls has an id that no
    /// other call has, since providers refuse a request in which two are the same.
    pub fn finish(self, earlier: &[Message]) -> Result<ModelReply, AttemptError> {
        let mut reply = self.builder.finish()?;
        if reply.reasoning.parts.iter().any(|part| depth(part) > MAX_REASONING_DEPTH) {
            let problem = format!("its reasoning nests over {MAX_REASONING_DEPTH} levels deep");
            return Err(AttemptError::Oversized(problem));
        }
        let mut own_ids = HashSet::new();
        for (index, call) in reply.calls.iter_mut().enumerate() {
            if call.id.is_empty() || !own_ids.insert(call.id.clone()) || is_used(&call.id, earlier)
            {
                call.id = unused_id(earlier, index);
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".into();
            }
        }
        Ok(reply)
    }
}

/// An id for call number `index` of a reply. Compaction shortens a conversation, so the reply's
/// position alone may have been used before.
fn unused_id(earlier: &[Message], index: usize) -> String {
    let mut ids = (earlier.len()..).map(|position| format!("call_{position}_{index}"));
    ids.find(|id| !is_used(id, earlier)).expect("the positions never end")
}

fn is_used(id: &str, earlier: &[Message]) -> bool {
    earlier.iter().any(|it| matches!(it, Message::ToolResult { call_id, .. } if call_id == id))
}

/// Appends a call or block to a reply, unless the reply already has [`MAX_PARTS`] of them.
pub(crate) fn push_part<T>(parts: &mut Vec<T>, part: T) -> Result<(), AttemptError> {
    if parts.len() == MAX_PARTS {
        return Err(AttemptError::Oversized(format!("it has over {MAX_PARTS} calls or blocks")));
    }
    parts.push(part);
    Ok(())
}

pub(crate) fn parse_event<T: DeserializeOwned>(data: &str) -> Result<T, AttemptError> {
    parse(data, AttemptError::garbled)
}

pub(crate) fn parse_document<T: DeserializeOwned>(body: &str) -> Result<T, AttemptError> {
    parse(body, |error| match error.is_eof() {
        true => AttemptError::Broken("the answer ended early".into()),
        false => AttemptError::WrongFormat(body.to_owned()),
    })
}

fn parse<T: DeserializeOwned>(
    json: &str,
    otherwise: impl FnOnce(serde_json::Error) -> AttemptError,
) -> Result<T, AttemptError> {
    // `serde_json` has no error kind for its nesting limit, so that error is recognised by its
    // text.
    serde_json::from_str(json).map_err(|error| match error.to_string().starts_with("recursion") {
        true => AttemptError::Oversized("its JSON nests over 127 levels deep".into()),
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
