//! The loop: ask the model, carry out its calls, and go round until it makes none.

use proofmark_exec::{Cancel, Sandbox};
use proofmark_model::{self as model, Client, Conversation, Message, Progress, ToolCall, Turn};

use crate::permissions::Permissions;
use crate::tools::{self, Call, Context, Failure};
use crate::{Budget, Error, Event, Limit, prompt};

/// What shapes an agent's prompt, and what it may do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// Replaces the built-in persona. Both policies still follow it.
    pub persona: Option<String>,
    /// The user has declared that this machine has no network.
    pub offline: bool,
    pub permissions: Permissions,
}

/// How an agent's turn ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The model replied with no tool call. That is its claim, and no evidence.
    Finished {
        answer: String,
    },
    Limit(Limit),
}

/// One conversation between a model and its tools.
#[derive(Debug)]
pub struct Agent<'a> {
    client: &'a Client,
    budget: &'a Budget,
    settings: Settings,
    conversation: Conversation,
}

impl<'a> Agent<'a> {
    pub fn new(client: &'a Client, budget: &'a Budget, settings: Settings) -> Self {
        let conversation = Conversation::new(String::new(), tools::definitions());
        Agent { client, budget, settings, conversation }
    }

    /// Adds `message` to the conversation and works until the model is done or a limit is hit.
    /// However this ends, the conversation is left whole, and another `send` continues it.
    pub fn send(
        &mut self,
        message: &str,
        sandbox: &Sandbox,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Outcome, Error> {
        // Built once: a prompt that followed the workspace would void the provider's cache.
        if self.conversation.messages.is_empty() {
            self.conversation.system = prompt::system(&self.settings, sandbox)?;
        }
        self.add_user_message(message);
        let permissions = &self.settings.permissions.clone();
        let context = Context { sandbox, cancel, budget: self.budget, permissions };

        while !cancel.is_cancelled() {
            match self.budget.take_step() {
                Ok(step) => events(Event::Request { step }),
                Err(limit) => return Ok(Outcome::Limit(limit)),
            }
            let turn = match self.ask(cancel, events) {
                Ok(turn) => turn,
                // By an interruption or the clock, which the top of the loop tells apart.
                Err(model::Error::Stopped) => continue,
                Err(model::Error::ContextOverflow { .. }) => {
                    return Ok(Outcome::Limit(Limit::Context));
                }
                Err(error) => return Err(error.into()),
            };
            self.answer_calls(&turn.calls, &context, events)?;
            if turn.truncated {
                self.add_user_message(prompt::TRUNCATED);
            } else if turn.calls.is_empty() {
                return Ok(Outcome::Finished { answer: turn.text });
            }
        }
        Err(Error::Interrupted)
    }

    fn add_user_message(&mut self, text: &str) {
        self.conversation.messages.push(Message::User { text: text.to_owned() });
    }

    /// Gets the model's next turn, pays for it, and adds it to the conversation.
    fn ask(&mut self, cancel: &Cancel, events: &dyn Fn(Event)) -> Result<Turn, model::Error> {
        let stop = || cancel.is_cancelled() || self.budget.is_out_of_time();
        let report =
            |progress: Progress| Event::from_progress(progress).into_iter().for_each(events);
        let turn = self.client.complete(&self.conversation, &stop, &report)?;

        self.budget.charge(turn.usage);
        if !turn.text.trim().is_empty() {
            events(Event::Message { text: turn.text.clone() });
        }
        events(Event::Usage { steps: self.budget.steps(), usage: self.budget.usage() });
        self.conversation.messages.push(Message::Assistant(turn.clone()));
        Ok(turn)
    }

    /// Every call gets a result, even once the work must stop: providers refuse a conversation
    /// in which one has none.
    fn answer_calls(
        &mut self,
        calls: &[ToolCall],
        context: &Context,
        events: &dyn Fn(Event),
    ) -> Result<(), Error> {
        let mut fatal = None;
        for request in calls {
            let (id, name) = (request.id.clone(), request.name.clone());
            let call = Call::parse(request);
            events(Event::ToolCall {
                id: id.clone(),
                name: name.clone(),
                summary: call.summary(),
                arguments: tools::arguments(request),
            });

            let must_stop =
                fatal.is_some() || context.cancel.is_cancelled() || self.budget.is_out_of_time();
            let (ok, output) = match (!must_stop).then(|| call.run(context)) {
                Some(Ok(output)) => (true, output),
                Some(Err(Failure::Told(output))) => (false, output),
                Some(Err(Failure::Refused(refusal))) => {
                    events(Event::Refused { id: id.clone(), cause: refusal.cause });
                    (false, format!("Refused: {refusal}"))
                }
                Some(Err(Failure::Fatal(error))) => {
                    fatal = Some(error);
                    (false, "Cut short. The call may have taken effect.".into())
                }
                None => (false, "Not run: the work was stopped first.".into()),
            };

            events(Event::ToolResult { id: id.clone(), name, ok, output: output.clone() });
            self.conversation.messages.push(Message::ToolResult { call_id: id, ok, output });
        }
        fatal.map_or(Ok(()), |error| Err(error.into()))
    }
}
