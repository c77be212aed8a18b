//! Builds a reply from the chunks of a chat-completions stream, or from one non-streamed
//! completion.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::calls::{self, ToolCallBuilder};
use super::content::Content;
use super::{SIGNATURES, reasoning};
use crate::attempt_error::AttemptError;
use crate::conversation::Reasoning;
use crate::decoder::{parse_document, parse_event};
use crate::format::{OnProgress, ReplyBuilder};
use crate::{ModelReply, ReplyProgress, Usage};

// Servers differ on whether an empty field is absent or null, so every field is an `Option`.
#[derive(Deserialize)]
struct Chunk {
    id: Option<Value>,
    choices: Option<Vec<Choice>>,
    usage: Option<TokenCounts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    role: Option<Value>,
    content: Option<Content>,
    refusal: Option<Content>,
    tool_calls: Option<Vec<calls::CallFragment>>,
    #[serde(flatten)]
    reasoning: reasoning::ReasoningFragment,
}

#[derive(Deserialize)]
struct TokenCounts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_cache_hit_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptDetails>,
    cost: Option<Value>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

#[derive(Default)]
pub(crate) struct ChatReplyBuilder {
    /// The completion's id.
    id: Option<Value>,
    text: String,
    calls: ToolCallBuilder,
    reasoning: Map<String, Value>,
    counts: Option<TokenCounts>,
    has_choice: bool,
    finish_reason: Option<String>,
    closed: bool,
}

impl ReplyBuilder for ChatReplyBuilder {
    fn add_event(&mut self, data: &str, on_progress: OnProgress) -> Result<(), AttemptError> {
        if data.trim() == "[DONE]" {
            self.closed = true;
            return Ok(());
        }
        self.add(parse_event(data)?, on_progress)
    }

    fn add_document(&mut self, body: &str, on_progress: OnProgress) -> Result<(), AttemptError> {
        self.add(parse_document(body)?, on_progress)?;
        self.closed = true;
        if self.has_choice { Ok(()) } else { Err(AttemptError::WrongFormat(body.to_owned())) }
    }

    fn is_closed(&self) -> bool {
        self.closed
    }

    fn has_ended(&self) -> bool {
        self.finish_reason.is_some() || self.closed && self.has_choice
    }

    fn usage(&self) -> Option<Usage> {
        let counts = self.counts.as_ref()?;
        let details = counts.prompt_tokens_details.as_ref();
        let cached = counts.prompt_cache_hit_tokens.or_else(|| details?.cached_tokens);
        let input_tokens = counts.prompt_tokens?;
        // Gemini includes reasoning tokens in `total_tokens` but not in `completion_tokens`.
        let beyond_input = counts.total_tokens.map(|total| total.saturating_sub(input_tokens));
        Some(Usage {
            input_tokens,
            cached_tokens: cached.unwrap_or(0),
            cache_write_tokens: details.and_then(|details| details.cache_write_tokens).unwrap_or(0),
            output_tokens: counts.completion_tokens.max(beyond_input)?,
            cost: counts.cost.as_ref().and_then(Value::as_f64).filter(|cost| *cost >= 0.0),
        })
    }

    fn finish(mut self: Box<Self>) -> Result<ModelReply, AttemptError> {
        let truncated = match self.finish_reason.as_deref() {
            _ if !self.has_ended() => return Err(AttemptError::ended_early()),
            Some(reason @ ("error" | "insufficient_system_resource")) => {
                return Err(AttemptError::broken_off(reason));
            }
            // Gemini drops a call that its model wrote wrongly. Another try usually succeeds.
            Some(reason) if reason.to_uppercase().contains("MALFORMED_FUNCTION_CALL") => {
                return Err(AttemptError::broken_off(reason));
            }
            Some(reason) if reason.starts_with("content_filter") => {
                return Err(AttemptError::filtered());
            }
            reason => matches!(reason, Some("length" | "model_length")),
        };
        let (calls, signatures) = self.calls.finish();
        if !signatures.iter().all(Value::is_null) {
            self.reasoning.insert(SIGNATURES.into(), signatures.into());
        }
        let reasoning = Reasoning::of(vec![self.reasoning.into()]);
        Ok(ModelReply { text: self.text, calls, truncated, usage: Usage::default(), reasoning })
    }
}

impl ChatReplyBuilder {
    fn add(&mut self, chunk: Chunk, on_progress: OnProgress) -> Result<(), AttemptError> {
        let opens_a_reply = chunk
            .choices
            .iter()
            .flatten()
            .any(|it| it.delta.as_ref().is_some_and(|it| it.role.is_some()));
        if self.finish_reason.is_some()
            && opens_a_reply
            && chunk.id != self.id
            && chunk.usage.is_none()
        {
            // A second completion replaces the first, or each call would run twice.
            *self = Self::default();
        }
        self.id = chunk.id.or(self.id.take());
        self.counts = chunk.usage.or(self.counts.take());
        let choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) = chunk.error.as_ref().or_else(|| choice.as_ref()?.error.as_ref()) {
            return Err(AttemptError::from_event(error));
        }
        let Some(choice) = choice else { return Ok(()) };
        self.has_choice = true;
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        let Some(delta) = choice.delta.or(choice.message) else { return Ok(()) };
        on_progress(ReplyProgress::Reasoning(&delta.reasoning.text()));
        for content in [delta.content, delta.refusal].into_iter().flatten() {
            content.add_to(&mut self.text, &mut self.reasoning, on_progress);
        }
        for fragment in delta.tool_calls.into_iter().flatten() {
            self.calls.add(fragment)?;
        }
        delta.reasoning.add_to(&mut self.reasoning)
    }
}
