//! Builds a turn from the chunks of a stream, or from one whole completion.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::calls::{self, Calls};
use super::reasoning;
use crate::failure::Failure;
use crate::{Price, Turn, Usage};

// Servers differ on whether an empty field is absent or null, so every field is an `Option`.
#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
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
    content: Option<String>,
    tool_calls: Option<Vec<calls::Fragment>>,
    #[serde(flatten)]
    reasoning: reasoning::Fragment,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_cache_hit_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptDetails>,
    cost: Option<Value>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
}

/// As much of a turn as has arrived.
#[derive(Default)]
pub(super) struct Draft {
    text: String,
    calls: Calls,
    reasoning: Map<String, Value>,
    counts: Option<Counts>,
    has_choice: bool,
    finish_reason: Option<String>,
    closed: bool,
}

impl Draft {
    /// Whether the server has said that nothing follows.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn add_event(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<(), Failure> {
        if data.trim() == "[DONE]" {
            self.closed = true;
            return Ok(());
        }
        let chunk = serde_json::from_str(data)
            .map_err(|error| Failure::Broken(format!("the stream is garbled: {error}")))?;
        self.add(chunk, on_text)
    }

    pub fn add_completion(&mut self, body: &str, on_text: &dyn Fn(&str)) -> Result<(), Failure> {
        let chunk = serde_json::from_str(body).map_err(|error| match error.is_eof() {
            true => Failure::Broken("the answer ended early".into()),
            false => Failure::Foreign(body.to_owned()),
        })?;
        self.add(chunk, on_text)?;
        self.closed = true;
        if self.has_choice { Ok(()) } else { Err(Failure::Foreign(body.to_owned())) }
    }

    fn add(&mut self, chunk: Chunk, on_text: &dyn Fn(&str)) -> Result<(), Failure> {
        let choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) = chunk.error.as_ref().or_else(|| choice.as_ref()?.error.as_ref()) {
            return Err(Failure::from_event(error));
        }
        self.counts = chunk.usage.or(self.counts.take());
        let Some(choice) = choice else { return Ok(()) };
        self.has_choice = true;
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        let Some(delta) = choice.delta.or(choice.message) else { return Ok(()) };
        if let Some(text) = delta.content.filter(|text| !text.is_empty()) {
            on_text(&text);
            self.text.push_str(&text);
        }
        for fragment in delta.tool_calls.into_iter().flatten() {
            self.calls.add(fragment);
        }
        delta.reasoning.add_to(&mut self.reasoning);
        Ok(())
    }

    /// The turn, if it is whole. `position` is its place in the conversation.
    pub fn finish(self, price: Option<Price>, position: usize) -> Result<Turn, Failure> {
        match self.finish_reason.as_deref() {
            None if !(self.closed && self.has_choice) => {
                Err(Failure::Broken("the stream ended early".into()))
            }
            Some(reason @ ("error" | "insufficient_system_resource")) => {
                Err(Failure::Broken(format!("the provider broke off the reply: {reason}")))
            }
            Some("content_filter") => {
                Err(Failure::Declined("its content filter stopped the reply".into()))
            }
            reason => Ok(Turn {
                truncated: reason == Some("length"),
                text: self.text,
                calls: self.calls.finish(position),
                usage: self.counts.map(|counts| counts.into_usage(price)).unwrap_or_default(),
                reasoning: self.reasoning,
            }),
        }
    }
}

impl Counts {
    fn into_usage(self, price: Option<Price>) -> Usage {
        let cached = self.prompt_tokens_details.and_then(|details| details.cached_tokens);
        let tokens = Usage {
            input_tokens: self.prompt_tokens.unwrap_or(0),
            cached_tokens: self.prompt_cache_hit_tokens.or(cached).unwrap_or(0),
            output_tokens: self.completion_tokens.unwrap_or(0),
            cost: None,
        };
        let reported = self.cost.and_then(|cost| cost.as_f64());
        Usage { cost: price.map(|price| price.of(&tokens)).or(reported), ..tokens }
    }
}
