//! Builds a reply from the events of a Responses stream, or from one non-streamed response.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::attempt_error::AttemptError;
use crate::conversation::Reasoning;
use crate::decoder::{arguments_text, parse_document, parse_event, push_part};
use crate::format::{OnProgress, ReplyBuilder};
use crate::{ModelReply, ReplyProgress, ToolCall, Usage};

type Item = Map<String, Value>;

/// The stream events that matter. Each item is sent again in full when it is done, so deltas are
/// needed only to show text as it arrives.
#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "response.created")]
    Created,
    #[serde(rename = "response.output_text.delta", alias = "response.refusal.delta")]
    Text { delta: String },
    #[serde(
        rename = "response.reasoning_summary_text.delta",
        alias = "response.reasoning_text.delta"
    )]
    Reasoning { delta: String },
    #[serde(rename = "response.reasoning_summary_text.done")]
    SummaryDone,
    #[serde(rename = "response.output_item.done")]
    Done { item: Item },
    #[serde(rename = "response.completed")]
    Completed { response: Response },
    #[serde(rename = "response.incomplete")]
    Incomplete { response: Response },
    #[serde(rename = "response.failed")]
    Failed { response: Response },
    #[serde(rename = "error")]
    Error(Value),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Response {
    status: Option<String>,
    output: Option<Vec<Item>>,
    usage: Option<TokenCounts>,
    error: Option<Value>,
    #[serde(default)]
    incomplete_details: Value,
}

#[derive(Deserialize)]
struct TokenCounts {
    input_tokens: u64,
    input_tokens_details: Option<InputDetails>,
    output_tokens: u64,
}

#[derive(Default, Deserialize)]
struct InputDetails {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

#[derive(Default)]
pub(crate) struct ResponsesReplyBuilder {
    items: Vec<Item>,
    usage: Option<Usage>,
    truncated: bool,
    closed: bool,
}

impl ReplyBuilder for ResponsesReplyBuilder {
    fn add_event(&mut self, data: &str, on_progress: OnProgress) -> Result<(), AttemptError> {
        match parse_event(data)? {
            // Reject a second response: if a gateway restarts the stream, each call would otherwise
            // run twice.
            Event::Created if !self.items.is_empty() => {
                return Err(AttemptError::garbled("a second response began"));
            }
            Event::Text { delta } => on_progress(ReplyProgress::Text(&delta)),
            Event::Reasoning { delta } => on_progress(ReplyProgress::Reasoning(&delta)),
            Event::SummaryDone => on_progress(ReplyProgress::Reasoning("\n")),
            Event::Done { item } => self.add_item(item)?,
            Event::Completed { response } => self.close(response, "completed")?,
            Event::Incomplete { response } => self.close(response, "incomplete")?,
            Event::Failed { response } => self.close(response, "failed")?,
            Event::Error(event) => {
                return Err(AttemptError::from_event(event.get("error").unwrap_or(&event)));
            }
            Event::Created | Event::Other => {}
        }
        Ok(())
    }

    fn add_document(&mut self, body: &str, on_progress: OnProgress) -> Result<(), AttemptError> {
        let mut response: Response = parse_document(body)?;
        if response.output.is_none() && response.error.is_none() {
            return Err(AttemptError::WrongFormat(body.to_owned()));
        }
        let status = response.status.take();
        self.close(response, status.as_deref().unwrap_or("completed"))?;
        self.items.iter().flat_map(texts).map(ReplyProgress::Text).for_each(on_progress);
        Ok(())
    }

    fn is_closed(&self) -> bool {
        self.closed
    }

    fn has_ended(&self) -> bool {
        self.closed
    }

    fn usage(&self) -> Option<Usage> {
        self.usage
    }

    fn finish(self: Box<Self>) -> Result<ModelReply, AttemptError> {
        if !self.closed {
            return Err(AttemptError::ended_early());
        }
        let mut reply = ModelReply { truncated: self.truncated, ..ModelReply::default() };
        let mut parts = Vec::new();
        for mut item in self.items {
            match item.get("type").and_then(Value::as_str) {
                Some("message") => reply.text.extend(texts(&item)),
                Some("function_call") => reply.calls.push(take_call(&mut item)),
                Some("reasoning") => {}
                _ => continue,
            }
            parts.push(Value::Object(item));
        }
        // Drop trailing reasoning items, since OpenAI rejects one that no other item follows.
        while parts.pop_if(|part| part["type"] == "reasoning").is_some() {}
        reply.reasoning = Reasoning::of(parts);
        Ok(reply)
    }
}

impl ResponsesReplyBuilder {
    /// Adds an output item, unless the same item was already added.
    fn add_item(&mut self, item: Item) -> Result<(), AttemptError> {
        let has_id = item.contains_key("id") || item.contains_key("call_id");
        let is_same = |seen: &Item| {
            ["type", "id", "call_id", "name", "arguments"]
                .iter()
                .all(|field| seen.get(*field) == item.get(*field))
        };
        if has_id && self.items.iter().any(is_same) {
            return Ok(());
        }
        push_part(&mut self.items, item)
    }

    fn close(&mut self, response: Response, status: &str) -> Result<(), AttemptError> {
        self.closed = true;
        self.usage = response.usage.map(TokenCounts::into_usage);
        if let Some(error) = response.error {
            return Err(AttemptError::from_event(&error));
        }
        self.truncated = match (status, response.incomplete_details["reason"].as_str()) {
            ("completed", _) => false,
            ("incomplete", Some("content_filter")) => return Err(AttemptError::filtered()),
            ("incomplete", _) => true,
            _ => return Err(AttemptError::broken_off(status)),
        };
        // An item that the output limit cut off gets no `done` event, so take it from the final
        // response.
        let mut rest = response.output.into_iter().flatten().skip(self.items.len());
        rest.try_for_each(|item| self.add_item(item))
    }
}

fn texts(item: &Item) -> impl Iterator<Item = &str> {
    let content = item.get("content").and_then(Value::as_array);
    content.into_iter().flatten().filter_map(|part| match part["type"].as_str()? {
        "output_text" => part["text"].as_str(),
        "refusal" => part["refusal"].as_str(),
        _ => None,
    })
}

fn take_call(item: &mut Item) -> ToolCall {
    let mut take = |field| item.remove(field).unwrap_or_default();
    ToolCall {
        id: take("call_id").as_str().unwrap_or_default().to_owned(),
        name: take("name").as_str().unwrap_or_default().to_owned(),
        arguments: arguments_text(take("arguments")),
    }
}

impl TokenCounts {
    fn into_usage(self) -> Usage {
        let details = self.input_tokens_details.unwrap_or_default();
        Usage {
            input_tokens: self.input_tokens,
            cached_tokens: details.cached_tokens.unwrap_or(0),
            cache_write_tokens: details.cache_write_tokens.unwrap_or(0),
            output_tokens: self.output_tokens,
            cost: None,
        }
    }
}
