//! Checks a provider with a short real conversation: a tool call, its result, and an answer.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::thread;
use std::time::Duration;

use proofmark_app::display::text;
use proofmark_app::flags::ModelFlags;
use proofmark_app::settings::config::Config;
use proofmark_app::settings::keys;
use proofmark_app::{CommandError, Result, signals};
use proofmark_model::{
    Client, Conversation, CostTracker, Message, ModelReply, ReplyProgress, ToolDefinition,
};
use serde_json::json;

use super::report::LiveCheck;
use crate::terminal::diagnosis::Health;

/// Only the tool's result has this word.
const PASSWORD: &str = "marigold";
const TASK: &str = "Which is greater, 17 × 23 or 19 × 21? Call get_password with the greater product. Then \
                    tell me the password in a sentence.";
/// Some providers cache nothing shorter than 4,096 tokens, and this many lines are a little more.
const PADDING_LINES: u32 = 420;
const MAX_OUTPUT_TOKENS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
const MAX_RETRIES: u32 = 2;
/// A provider may need a moment before its cache serves a new prefix.
const CACHE_DELAY: Duration = Duration::from_secs(2);

/// `other` is the model that the config names for the worker, if any.
pub fn check(flags: &ModelFlags, config: &Config, other: Option<&str>) -> LiveCheck {
    let (mut live, mut settings) = (LiveCheck::default(), flags.model_settings(config, other));
    settings.max_output_tokens = Some(MAX_OUTPUT_TOKENS);
    let client = match Client::new(&settings, &keys::variable) {
        Ok(client) => client,
        Err(error) => {
            live.add("model", Health::Broken, Err(error.into()));
            return live;
        }
    };
    let address = client.address();
    let is_public = proofmark_model::presets().any(|it| it.base_url == address);
    live.private.extend(address.split('/').nth(2).filter(|_| !is_public).map(String::from));
    // A deployment that is not named after its model has a name of the user's own.
    let deployment = client.name().strip_prefix("azure/").filter(|_| !client.can_count_cost());
    live.private.extend(deployment.map(String::from));
    let (format, effort) = (client.wire_format(), settings.effort.as_deref().unwrap_or("default"));
    let place = if is_public { "its usual address" } else { &address };
    live.add(
        "model",
        Health::Ok,
        Ok(format!("{} at {place} ({format:?} format, {effort} effort)", client.name())),
    );
    let mut exchange = Exchange::new(&client);
    if let Err((subject, error)) = exchange.run(&mut live) {
        live.add(subject, Health::Broken, Err(error));
    }
    live.add("spent", Health::Ok, Ok(text::spent(&exchange.costs.usage())));
    live
}

/// The conversation, and what has been seen of it.
struct Exchange<'a> {
    client: &'a Client,
    conversation: Conversation,
    costs: CostTracker,
    /// In how many pieces the last reply's text arrived.
    pieces: Cell<u32>,
}

impl<'a> Exchange<'a> {
    fn new(client: &'a Client) -> Self {
        // A server that sets its own window has no cache to report, and may have no room.
        client.ask_for_window(&|| signals::listen().is_cancelled());
        let has_room = client.context_window().is_none_or(|tokens| tokens >= 16_000);
        let line =
            |number| format!("\nLine {number} only makes this prompt long enough to be cached.");
        let padding: String = (0..PADDING_LINES).filter(|_| has_room).map(line).collect();
        let parameters = json!({"type": "object", "properties": {"product": {"type": "integer"}}, "required": ["product"]});
        let tool = ToolDefinition::new("get_password", "Get today's password.", parameters);
        let mut conversation =
            Conversation::new(format!("This is a test of the connection.{padding}"), vec![tool]);
        conversation.messages.push(Message::User { text: TASK.into() });
        Self { client, conversation, costs: CostTracker::default(), pieces: Cell::new(0) }
    }

    /// Adds a row for each step. The error has the subject of the step that ended the check.
    fn run(
        &mut self,
        live: &mut LiveCheck,
    ) -> std::result::Result<(), (&'static str, CommandError)> {
        let first = self.ask().map_err(|error| ("reply", error))?;
        live.add("reply", Health::Ok, Ok("the provider answers".into()));
        let is_call = |it: &proofmark_model::ToolCall| {
            it.name == "get_password" && it.arguments.contains("product")
        };
        if !first.calls.iter().any(is_call) {
            let problem = format!(
                "the model made no valid call, and said: {}",
                text::clipped(&first.text, 200)
            );
            return Err((
                "tool call",
                CommandError::usage(problem, "Choose a model with tools. llama.cpp needs --jinja."),
            ));
        }
        live.add("tool call", Health::Ok, Ok("the model called the tool".into()));
        let has_reasoning = first.has_reasoning();
        let results = first.calls.iter().map(|it| Message::ToolResult {
            call_id: it.id.clone(),
            ok: true,
            output: PASSWORD.into(),
        });
        let results: Vec<_> = results.collect();
        self.conversation.messages.extend([Message::Assistant(first)].into_iter().chain(results));

        let second = self.ask().map_err(|mut error| {
            error.message +=
                if has_reasoning { " (the request also sent reasoning back)" } else { "" };
            ("result", error)
        })?;
        let unread =
            || format!("the model's answer does not use it: {}", text::clipped(&second.text, 200));
        let is_read = second.text.to_lowercase().contains(PASSWORD);
        live.add(
            "result",
            Health::Broken,
            row(is_read, "the model read the tool's result", unread(), "Try another model."),
        );
        let (pieces, hint) = (
            self.pieces.get(),
            "A proxy may be buffering replies. They then show only when complete.",
        );
        live.add(
            "stream",
            Health::Limited,
            row(
                pieces > 1,
                &format!("the answer came in {pieces} pieces"),
                "the answer came all at once",
                hint,
            ),
        );
        let hint = "If this model can reason, add --effort high.";
        live.add(
            "reasoning",
            Health::Limited,
            row(
                has_reasoning,
                "it was sent back, and accepted",
                "the model gave none to send back",
                hint,
            ),
        );

        let mut usage = second.usage;
        if usage.cached_tokens == 0 {
            thread::sleep(CACHE_DELAY);
            usage = self.ask().map_err(|error| ("cache", error))?.usage;
        }
        let hit =
            format!("{} of {} input tokens were cached", usage.cached_tokens, usage.input_tokens);
        let hint = "Long runs cost far more without a cache. Some providers have none, or do not report it.";
        live.add(
            "cache",
            Health::Limited,
            row(usage.cached_tokens > 0, &hit, "no hit was reported", hint),
        );
        Ok(())
    }

    /// Requests the next reply. A user who is waiting hears of a fault after a few tries.
    fn ask(&self) -> Result<ModelReply> {
        let (cancel, last_fault) = (signals::listen().until(None), Cell::new(None));
        self.pieces.set(0);
        let on_progress = |progress: ReplyProgress| match progress {
            ReplyProgress::Text(_) => self.pieces.update(|it| it + 1),
            ReplyProgress::Retry { attempt, reason, .. } if attempt > MAX_RETRIES => {
                last_fault
                    .set(Some(format!("the provider failed {attempt} times in a row: {reason}")));
                cancel.cancel();
            }
            _ => {}
        };
        let reply = self.client.complete_within(
            &self.costs,
            &self.conversation,
            &|| cancel.is_cancelled(),
            &on_progress,
        );
        reply.map_err(|error| {
            last_fault.take().map_or(error.into(), |it| CommandError::usage(it, "Try again later."))
        })
    }
}

/// The result for a row: `good` if `holds`, and otherwise `problem` with its hint.
pub(super) fn row(holds: bool, good: &str, problem: impl ToString, hint: &str) -> Result<String> {
    if holds { Ok(good.into()) } else { Err(CommandError::usage(problem.to_string(), hint)) }
}
