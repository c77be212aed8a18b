//! The loop: ask the model, carry out its calls, and go round until it makes none.

use std::path::PathBuf;

use proofmark_exec::{Cancel, Sandbox};
use proofmark_model::{self as model, Client, Progress, Turn};
use proofmark_secrets::redact;

use crate::compaction::Window;
use crate::event::Deltas;
use crate::history::{History, Log, Record};
use crate::hooks::{Hooks, Occasion};
use crate::mcp::Servers;
use crate::permissions::{Mode, Permissions};
use crate::{Budget, Conversation, Error, Event, Limit, Person, prompt, tools};

/// How often stop hooks can send the model back to work in one turn.
const MAX_HOLDS: u32 = 5;

/// What shapes an agent's prompt, and what it may do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// Replaces the built-in persona. Both policies still follow it.
    pub persona: Option<String>,
    /// The user has declared that this machine has no network.
    pub offline: bool,
    /// The file that caches the versions of programs. With none, no program is probed.
    pub version_cache: Option<PathBuf>,
    pub permissions: Permissions,
    pub hooks: Hooks,
    /// A conversation has the tools that they offer when it begins.
    pub servers: Servers,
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

/// One conversation between a model and its tools. Dropping it ends its background commands.
#[derive(Debug)]
pub struct Agent<'a> {
    pub(crate) client: &'a Client,
    pub(crate) budget: &'a Budget,
    pub(crate) settings: Settings,
    pub(crate) history: History,
    pub(crate) window: Window,
    pub(crate) background: tools::Commands,
    pub(crate) edited_lines: tools::EditedLines,
    pub(crate) person: Option<&'a dyn Person>,
    pub(crate) is_subagent: bool,
}

/// What the caller lends an agent for one turn.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub sandbox: &'a Sandbox,
    pub cancel: &'a Cancel,
    pub events: &'a dyn Fn(Event),
}

/// Why the model gave no reply.
pub(crate) enum Halt {
    Limit(Limit),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Halt::Failed(error)
    }
}

impl<'a> Agent<'a> {
    pub fn new(client: &'a Client, budget: &'a Budget, settings: Settings) -> Self {
        Agent {
            client,
            budget,
            settings,
            history: History::new(None),
            window: Window::of(client),
            background: tools::Commands::default(),
            edited_lines: tools::EditedLines::default(),
            person: None,
            is_subagent: false,
        }
    }

    /// Takes up the conversation that `log` holds, if any, and records all that follows there.
    pub fn with_log(self, log: Log) -> Self {
        Agent { history: History::new(Some(log)), ..self }
    }

    /// Takes up a conversation that another agent left, perhaps one with another model.
    pub fn with_conversation(self, Conversation { history, background }: Conversation) -> Self {
        Agent { history, background, ..self }
    }

    pub fn into_conversation(self) -> Conversation {
        Conversation { history: self.history, background: self.background }
    }

    /// What needs approval is then put to this person, and no longer refused.
    pub fn attended_by(self, person: &'a dyn Person) -> Self {
        Agent { person: Some(person), ..self }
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
        self.take_up()?;
        self.history.add(Record::User(message.into()))?;
        self.work(Surroundings { sandbox, cancel, events })
    }

    /// Goes on with no new message. If the model had finished, that answer stands.
    pub fn resume(
        &mut self,
        sandbox: &Sandbox,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Outcome, Error> {
        if self.history.user_words().is_empty() {
            return Err(Error::NothingToResume);
        }
        if self.history.answer().is_none() {
            self.take_up()?;
        }
        self.work(Surroundings { sandbox, cancel, events })
    }

    /// How many messages it was sent, counting those in its log.
    pub fn messages_received(&self) -> usize {
        self.history.user_words().len()
    }

    /// Mends what an earlier process left, and says what went with it.
    fn take_up(&mut self) -> Result<(), Error> {
        self.history.close_open_calls()?;
        if self.history.take_resumption() && self.history.calls_answered() > 0 {
            self.history.add(Record::Note(prompt::RESUMED.trim().into()))?;
        }
        Ok(())
    }

    fn work(&mut self, around: Surroundings) -> Result<Outcome, Error> {
        let outcome = self.take_steps(around);
        tools::report_reverted(around.sandbox.take_reverted(true), around.events);
        outcome
    }

    fn take_steps(&mut self, around: Surroundings) -> Result<Outcome, Error> {
        self.settings.servers.await_all(around.cancel, around.events)?;
        // Built once: a prompt that followed the workspace would void the provider's cache.
        if self.history.conversation().system.is_empty() {
            let system = prompt::system(&self.settings, around.sandbox, around.cancel)?;
            let tools = tools::definitions(self.person.is_some(), &self.settings.servers);
            self.history.add(Record::Prompt { system, tools })?;
        }
        let mut holds = 0;
        loop {
            if let Some(answer) = self.history.answer() {
                return Ok(Outcome::Finished { answer: answer.into() });
            }
            match self.step(around) {
                Ok(()) => {}
                Err(Halt::Limit(limit)) => return Ok(Outcome::Limit(limit)),
                Err(Halt::Failed(error)) => return Err(error),
            }
            if !self.is_subagent && !around.cancel.is_cancelled() {
                for words in self.person.map(Person::interjections).unwrap_or_default() {
                    self.history.add(Record::User(words))?;
                }
                self.hear_stop_hooks(&mut holds, around)?;
            }
        }
    }

    /// If the model has answered and a hook objects, the model is told so, and goes on.
    fn hear_stop_hooks(&mut self, holds: &mut u32, around: Surroundings) -> Result<(), Error> {
        let Some(answer) = self.history.answer() else { return Ok(()) };
        let reasons = self.settings.hooks.at_stop(answer, *holds > 0, self.occasion(around))?;
        if reasons.is_empty() {
            return Ok(());
        }
        *holds += 1;
        let (reason, overruled) = (reasons.join("\n\n"), *holds > MAX_HOLDS);
        if !overruled {
            self.history.add(Record::Note(prompt::HELD.to_owned() + &reason))?;
        }
        (around.events)(Event::StopBlocked { reason, overruled });
        Ok(())
    }

    pub(crate) fn occasion<'o>(&'o self, around: Surroundings<'o>) -> Occasion<'o> {
        let is_read_only = self.settings.permissions.mode() == Mode::ReadOnly;
        let conversation = self.history.log().map(Log::id);
        Occasion { conversation, budget: self.budget, is_read_only, around }
    }

    fn step(&mut self, around: Surroundings) -> Result<(), Halt> {
        self.make_room(around)?;
        let turn = match self.ask(self.history.conversation(), around) {
            Err(Halt::Limit(Limit::Context)) => return self.recover_from_overflow(around),
            asked => asked?,
        };
        self.window.calibrate(self.history.bytes(), turn.usage.input_tokens);
        self.history.add(Record::Reply(turn.clone()))?;
        self.answer_calls(&turn.calls, around)?;
        if turn.truncated {
            self.history.add(Record::Note(prompt::TRUNCATED.into()))?;
        }
        Ok(())
    }

    /// Gets the model's next turn, and pays for it.
    pub(crate) fn ask(
        &self,
        conversation: &model::Conversation,
        Surroundings { cancel, events, .. }: Surroundings,
    ) -> Result<Turn, Halt> {
        if cancel.is_cancelled() {
            return Err(Error::Interrupted.into());
        }
        events(Event::Request { step: self.budget.take_step().map_err(Halt::Limit)? });
        let stop = || cancel.is_cancelled() || self.budget.is_out_of_time();
        let deltas = Deltas::default();
        let report = |progress: Progress| deltas.of(progress).into_iter().for_each(events);
        let asked =
            self.client.complete_within(self.budget.account(), conversation, &stop, &report);
        deltas.rest().into_iter().for_each(events);
        let turn = asked.map_err(|error| match error {
            model::Error::Stopped if cancel.is_cancelled() => Error::Interrupted.into(),
            model::Error::Stopped => Halt::Limit(Limit::Time),
            model::Error::ContextOverflow { .. } => Halt::Limit(Limit::Context),
            model::Error::CostLimit => Halt::Limit(Limit::Cost),
            error => Halt::Failed(error.into()),
        })?;

        if !turn.text.trim().is_empty() {
            events(Event::Message { text: redact(&turn.text).into() });
        }
        events(self.budget.report(turn.usage));
        Ok(turn)
    }
}
