//! The loop: ask the model, carry out its calls, and go round until it makes none.

use std::path::PathBuf;

use proofmark_exec::{Cancel, Sandbox};
use proofmark_model::{self as model, Client, Conversation, Progress, Turn};

use crate::compaction::Window;
use crate::history::{History, Log, Record};
use crate::permissions::Permissions;
use crate::{Budget, Error, Event, Limit, prompt, tools};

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
            is_subagent: false,
        }
    }

    /// Takes up the conversation that `log` holds, if any, and records all that follows there.
    pub fn with_log(self, log: Log) -> Self {
        Agent { history: History::new(Some(log)), ..self }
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
        self.close_open_calls()?;
        if self.history.take_resumption() && self.history.calls_answered() > 0 {
            self.history.add(Record::Note(prompt::RESUMED.trim().into()))?;
        }
        Ok(())
    }

    fn work(&mut self, around: Surroundings) -> Result<Outcome, Error> {
        // Built once: a prompt that followed the workspace would void the provider's cache.
        if self.history.conversation().system.is_empty() {
            let system = prompt::system(&self.settings, around.sandbox, around.cancel)?;
            self.history.add(Record::Prompt { system, tools: tools::definitions() })?;
        }
        loop {
            if let Some(answer) = self.history.answer() {
                return Ok(Outcome::Finished { answer: answer.into() });
            }
            match self.step(around) {
                Ok(()) => {}
                Err(Halt::Limit(limit)) => return Ok(Outcome::Limit(limit)),
                Err(Halt::Failed(error)) => return Err(error),
            }
        }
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
        conversation: &Conversation,
        Surroundings { cancel, events, .. }: Surroundings,
    ) -> Result<Turn, Halt> {
        if cancel.is_cancelled() {
            return Err(Error::Interrupted.into());
        }
        events(Event::Request { step: self.budget.take_step().map_err(Halt::Limit)? });
        let stop = || cancel.is_cancelled() || self.budget.is_out_of_time();
        let report =
            |progress: Progress| Event::from_progress(progress).into_iter().for_each(events);
        let asked =
            self.client.complete_within(self.budget.account(), conversation, &stop, &report);
        let turn = asked.map_err(|error| match error {
            model::Error::Stopped if cancel.is_cancelled() => Error::Interrupted.into(),
            model::Error::Stopped => Halt::Limit(Limit::Time),
            model::Error::ContextOverflow { .. } => Halt::Limit(Limit::Context),
            model::Error::CostLimit => Halt::Limit(Limit::Cost),
            error => Halt::Failed(error.into()),
        })?;

        if !turn.text.trim().is_empty() {
            events(Event::Message { text: turn.text.clone() });
        }
        events(self.budget.report(turn.usage));
        Ok(turn)
    }
}
