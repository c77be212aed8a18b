//! Builds a reply from the events of a Messages stream, or from one non-streamed message.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::attempt_error::AttemptError;
use crate::conversation::Reasoning;
use crate::decoder::{arguments_text, parse_document, parse_event, push_part};
use crate::format::{OnProgress, ReplyBuilder};
use crate::{ModelReply, ReplyProgress, ToolCall, Usage};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    MessageStart {
        message: Message,
    },
    ContentBlockStart {
        index: Option<u64>,
        content_block: Block,
    },
    ContentBlockDelta {
        index: Option<u64>,
        delta: Delta,
    },
    MessageDelta {
        delta: Message,
        usage: Option<TokenCounts>,
    },
    MessageStop,
    /// The whole response of a server that does not stream.
    Message(Message),
    Error {
        error: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Message {
    content: Option<Vec<Block>>,
    stop_reason: Option<String>,
    #[serde(default)]
    stop_details: Value,
    usage: Option<TokenCounts>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        #[serde(default)]
        text: String,
    },
    Thinking {
        #[serde(default)]
        thinking: String,
        signature: Option<String>,
    },
    RedactedThinking {
        data: String,
    },
    ToolUse {
        id: Option<String>,
        name: Option<String>,
        #[serde(default)]
        input: Value,
        /// The arguments as they were streamed. They replace `input`, which in a stream is an empty
        /// object.
        #[serde(skip)]
        streamed: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Delta {
    #[serde(rename = "text_delta")]
    Text { text: String },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: String },
    #[serde(rename = "signature_delta")]
    Signature { signature: String },
    #[serde(rename = "input_json_delta")]
    Input { partial_json: Option<String> },
    #[serde(other)]
    Other,
}

/// Each count is a running total, which a later event may leave out.
#[derive(Clone, Copy, Default, Deserialize)]
struct TokenCounts {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

#[derive(Default)]
pub(crate) struct MessagesReplyBuilder {
    /// The content blocks, each with the index from its `content_block_start` event.
    blocks: Vec<(Option<u64>, Block)>,
    counts: Option<TokenCounts>,
    stop_reason: Option<String>,
    /// The explanation and the category of a refusal.
    stop_details: Value,
    closed: bool,
}

impl ReplyBuilder for MessagesReplyBuilder {
    fn add_event(&mut self, data: &str, on_progress: OnProgress) -> Result<(), AttemptError> {
        self.add(parse_event(data)?, on_progress)
    }

    fn add_document(&mut self, body: &str, on_progress: OnProgress) -> Result<(), AttemptError> {
        match parse_document(body)? {
            event @ (Event::Message(_) | Event::Error { .. }) => self.add(event, on_progress),
            _ => Err(AttemptError::WrongFormat(body.to_owned())),
        }
    }

    fn is_closed(&self) -> bool {
        self.closed
    }

    fn has_ended(&self) -> bool {
        self.stop_reason.is_some()
    }

    fn usage(&self) -> Option<Usage> {
        let counts = self.counts?;
        let cached_tokens = counts.cache_read_input_tokens.unwrap_or(0);
        let cache_write_tokens = counts.cache_creation_input_tokens.unwrap_or(0);
        let cache = cached_tokens.saturating_add(cache_write_tokens);
        Some(Usage {
            input_tokens: counts.input_tokens?.saturating_add(cache),
            cached_tokens,
            cache_write_tokens,
            output_tokens: counts.output_tokens?,
            cost: None,
        })
    }

    fn finish(self: Box<Self>) -> Result<ModelReply, AttemptError> {
        let truncated = match self.stop_reason.as_deref() {
            None => return Err(AttemptError::ended_early()),
            Some("refusal") => return Err(refusal(&self.stop_details)),
            Some(reason @ "schema_enforcement_failed") => {
                return Err(AttemptError::broken_off(reason));
            }
            Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => true,
            Some(_) => false,
        };
        let mut reply = ModelReply { truncated, ..ModelReply::default() };
        let mut parts: Vec<_> =
            self.blocks.into_iter().filter_map(|(_, block)| block.add_to(&mut reply)).collect();
        // Drop trailing thinking blocks, since Anthropic rejects a message that ends with one.
        while parts.pop_if(|part| part["type"] != "text" && part["type"] != "tool_use").is_some() {}
        reply.reasoning = Reasoning::of(parts);
        Ok(reply)
    }
}

impl MessagesReplyBuilder {
    fn add(&mut self, event: Event, on_progress: OnProgress) -> Result<(), AttemptError> {
        match event {
            // Reject a second message: if a gateway restarts the stream, each call would otherwise
            // run twice.
            Event::MessageStart { .. } if !self.blocks.is_empty() => {
                return Err(AttemptError::garbled("a second message began"));
            }
            Event::MessageStart { message } | Event::Message(message) => {
                for block in message.content.into_iter().flatten() {
                    self.open(None, block, on_progress)?;
                }
                self.update(message.stop_reason, message.stop_details, message.usage);
            }
            Event::ContentBlockStart { index, content_block } => {
                self.open(index, content_block, on_progress)?
            }
            Event::ContentBlockDelta { index, delta } => {
                let mut blocks = self.blocks.iter_mut().rev();
                let found = blocks.find(|(opened_as, _)| index.is_none() || index == *opened_as);
                let (_, block) =
                    found.ok_or_else(|| AttemptError::garbled("a delta has no block"))?;
                block.extend(delta, on_progress)?;
            }
            Event::MessageDelta { delta, usage } => {
                self.update(delta.stop_reason, delta.stop_details, usage)
            }
            Event::MessageStop => self.closed = true,
            Event::Error { error } => return Err(AttemptError::from_event(&error)),
            Event::Other => {}
        }
        Ok(())
    }

    fn open(
        &mut self,
        index: Option<u64>,
        block: Block,
        on_progress: OnProgress,
    ) -> Result<(), AttemptError> {
        match &block {
            Block::Text { text } => on_progress(ReplyProgress::Text(text)),
            Block::Thinking { thinking, .. } => on_progress(ReplyProgress::Reasoning(thinking)),
            _ => {}
        }
        push_part(&mut self.blocks, (index, block))
    }

    fn update(
        &mut self,
        stop_reason: Option<String>,
        stop_details: Value,
        counts: Option<TokenCounts>,
    ) {
        if stop_reason.is_some() {
            self.stop_details = stop_details;
        }
        self.stop_reason = stop_reason.or(self.stop_reason.take());
        let Some(new) = counts else { return };
        let old = self.counts.unwrap_or_default();
        self.counts = Some(TokenCounts {
            input_tokens: new.input_tokens.or(old.input_tokens),
            cache_read_input_tokens: new.cache_read_input_tokens.or(old.cache_read_input_tokens),
            cache_creation_input_tokens: new
                .cache_creation_input_tokens
                .or(old.cache_creation_input_tokens),
            output_tokens: new.output_tokens.or(old.output_tokens),
        });
    }
}

fn refusal(details: &Value) -> AttemptError {
    match (details["explanation"].as_str(), details["category"].as_str()) {
        (Some(explanation), _) => AttemptError::Declined(explanation.into()),
        (None, Some(category)) => {
            AttemptError::Declined(format!("the request falls under its `{category}` policy"))
        }
        (None, None) => AttemptError::filtered(),
    }
}

impl Block {
    fn extend(&mut self, delta: Delta, on_progress: OnProgress) -> Result<(), AttemptError> {
        match (self, delta) {
            (Block::Text { text }, Delta::Text { text: more }) => {
                on_progress(ReplyProgress::Text(&more));
                text.push_str(&more);
            }
            (Block::Thinking { thinking, .. }, Delta::Thinking { thinking: more }) => {
                on_progress(ReplyProgress::Reasoning(&more));
                thinking.push_str(&more)
            }
            (Block::Thinking { signature, .. }, Delta::Signature { signature: whole }) => {
                *signature = Some(whole)
            }
            (Block::ToolUse { streamed, .. }, Delta::Input { partial_json }) => {
                streamed.extend(partial_json)
            }
            (Block::Other, _) | (_, Delta::Other) => {}
            _ => return Err(AttemptError::garbled("a delta does not fit its block")),
        }
        Ok(())
    }

    /// Adds the block's text or call to `reply`, and returns what must be stored to send the block
    /// back later.
    fn add_to(self, reply: &mut ModelReply) -> Option<Value> {
        match self {
            Block::Text { text } => {
                reply.text.push_str(&text);
                (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
            }
            Block::Thinking { thinking, signature } => {
                Some(json!({"type": "thinking", "thinking": thinking, "signature": signature?}))
            }
            Block::RedactedThinking { data } => {
                Some(json!({"type": "redacted_thinking", "data": data}))
            }
            Block::ToolUse { id, name, input, streamed } => {
                reply.calls.push(ToolCall {
                    id: id.unwrap_or_default(),
                    name: name.unwrap_or_default(),
                    arguments: if streamed.is_empty() { arguments_text(input) } else { streamed },
                });
                Some(json!({"type": "tool_use"}))
            }
            Block::Other => None,
        }
    }
}
