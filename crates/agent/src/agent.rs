//! The agent loop: ask the model, run its tool calls, and repeat until it makes no call.

use std::sync::Mutex;

use proofmark_exec::{Cancel, Sandbox};
use proofmark_model::{Client, ToolCall};
use tracing::debug;

use crate::compaction::{Compactor, ContextWindow};
use crate::history::{ConversationLog, History, HistoryRecord};
use crate::hooks::HookContext;
use crate::repetition::Repetitions;
use crate::request::{AgentStepError, request_reply};
use crate::subagent::StartSubagent;
use crate::tool_runner::ToolRunner;
use crate::turn::{TurnContext, TurnOutcome};
use crate::{
    AgentSettings, Budget, Error, Event, InteractiveUser, Limit, SuspendedConversation, prompt,
    tools,
};

/// How many times in one turn stop hooks can send the model back to work.
const MAX_STOP_BLOCKS: u32 = 5;
/// How many times in a row the model is asked again after an empty reply.
const MAX_EMPTY_REPLIES: u32 = 2;

/// One conversation between a model and its tools. Dropping it ends its background commands.
#[derive(Debug)]
pub struct Agent<'a> {
    pub(crate) client: &'a Client,
    budget: &'a Budget,
    pub(crate) settings: AgentSettings,
    pub(crate) history: History,
    window: ContextWindow,
    background: tools::BackgroundCommands,
    edited_lines: tools::EditedLines,
    repetitions: Repetitions,
    /// How many replies in a row have been empty.
    empty_replies: u32,
    user: Option<&'a dyn InteractiveUser>,
    is_subagent: bool,
}

impl<'a> Agent<'a> {
    pub fn new(client: &'a Client, budget: &'a Budget, settings: AgentSettings) -> Self {
        Agent {
            client,
            budget,
            settings,
            history: History::new(None),
            window: ContextWindow::of(client),
            background: tools::BackgroundCommands::default(),
            edited_lines: tools::EditedLines::default(),
            repetitions: Repetitions::default(),
            empty_replies: 0,
            user: None,
            is_subagent: false,
        }
    }

    /// Continues the conversation stored in `log`, if any, and appends every new message to `log`.
    pub fn with_log(self, log: ConversationLog) -> Self {
        Agent { history: History::new(Some(log)), ..self }
    }

    /// Continues a conversation from another agent, which may have used a different model.
    pub fn with_conversation(self, conversation: SuspendedConversation) -> Self {
        Agent { history: conversation.history, background: conversation.background, ..self }
    }

    /// Detaches the conversation from this model and budget, so that another agent can continue it.
    pub fn into_conversation(self) -> SuspendedConversation {
        SuspendedConversation { history: self.history, background: self.background }
    }

    /// Makes the agent interactive: a call that needs approval is put to `user`, not refused.
    pub fn with_user(self, user: &'a dyn InteractiveUser) -> Self {
        Agent { user: Some(user), ..self }
    }

    /// Adds `message` to the conversation and works until the model is done or a limit is hit.
    /// However the turn ends, the conversation stays valid, and another `send` continues it.
    pub fn send(
        &mut self,
        message: &str,
        sandbox: &Sandbox,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<TurnOutcome, Error> {
        self.prepare_to_continue(sandbox)?;
        self.history.add(HistoryRecord::User(message.into()))?;
        self.run_turn(TurnContext { sandbox, cancel, events })
    }

    /// Continues with no new message. If the model had already finished, returns that answer.
    pub fn resume(
        &mut self,
        sandbox: &Sandbox,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<TurnOutcome, Error> {
        if self.history.user_messages().is_empty() {
            return Err(Error::NothingToResume);
        }
        if self.history.answer().is_none() {
            self.prepare_to_continue(sandbox)?;
        }
        self.run_turn(TurnContext { sandbox, cancel, events })
    }

    /// Compacts the conversation now, to about half its size. Returns `false` if the conversation
    /// is too short to compact, or if a limit forbids the request for a summary.
    pub fn compact_now(
        &mut self,
        sandbox: &Sandbox,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<bool, Error> {
        self.history.close_open_calls()?;
        match self.compactor(TurnContext { sandbox, cancel, events }).halve() {
            Ok(()) => Ok(true),
            Err(AgentStepError::Limit(_)) => Ok(false),
            Err(AgentStepError::Failed(error)) => Err(error),
        }
    }

    /// How many user messages the conversation has had, including those replayed from its log.
    pub fn messages_received(&self) -> usize {
        self.history.user_messages().len()
    }

    /// Gives a result to each call that a killed process left unanswered. If the conversation came
    /// from a log and has used tools, also tells the model that it was resumed in a new process.
    fn prepare_to_continue(&mut self, sandbox: &Sandbox) -> Result<(), Error> {
        self.history.close_open_calls()?;
        if self.history.take_is_resumed() && self.history.calls_answered() > 0 {
            let (mut note, folder) =
                (prompt::RESUMED.trim().to_owned(), prompt::working_directory(sandbox));
            if !self.history.conversation().system.ends_with(&folder) {
                note += &format!(" {folder}");
            }
            self.history.add(HistoryRecord::Note(note))?;
        }
        Ok(())
    }

    fn run_turn(&mut self, turn: TurnContext) -> Result<TurnOutcome, Error> {
        let outcome = self.run_steps(turn);
        if let Ok(TurnOutcome::Limit(limit)) = &outcome {
            debug!(%limit, "a limit ended the turn");
        }
        tools::report_reverted(turn.sandbox.take_reverted(true), turn.events);
        outcome
    }

    fn run_steps(&mut self, turn: TurnContext) -> Result<TurnOutcome, Error> {
        self.settings.servers.await_all(turn.cancel, turn.events)?;
        self.window.learn_served_size(self.client, self.budget, turn);
        self.empty_replies = 0;
        // The system prompt is built only once, since any change invalidates the provider's cache.
        if self.history.conversation().system.is_empty() {
            let system = prompt::system(&self.settings, turn)?;
            let tools = tools::definitions(self.user.is_some(), &self.settings.servers);
            self.history.add(HistoryRecord::Prompt { system, tools })?;
        }
        let mut stop_blocks = 0;
        loop {
            if let Some(answer) = self.history.answer() {
                return Ok(TurnOutcome::Finished { answer: answer.into() });
            }
            match self.step(turn) {
                Ok(()) => {}
                Err(AgentStepError::Limit(limit)) => return Ok(TurnOutcome::Limit(limit)),
                Err(AgentStepError::Failed(error)) => return Err(error),
            }
            if !self.is_subagent && !turn.cancel.is_cancelled() {
                for message in self.user.into_iter().flat_map(|user| user.take_queued_messages()) {
                    self.attach_mentioned(&message.typed, turn.sandbox, turn.events)?;
                    self.history.add(HistoryRecord::User(message.text))?;
                }
                self.run_stop_hooks(&mut stop_blocks, turn)?;
            }
        }
    }

    fn step(&mut self, turn: TurnContext) -> Result<(), AgentStepError> {
        if let Some(max_bytes) = self.window.bytes() {
            self.compactor(turn).compact_if_over(max_bytes)?;
        }
        if self.window.would_drop_messages(self.history.bytes()) {
            return self.compactor(turn).halve();
        }
        let reply = match request_reply(self.client, self.budget, self.history.conversation(), turn)
        {
            Err(AgentStepError::Limit(Limit::Context)) => return self.compactor(turn).halve(),
            Err(AgentStepError::Failed(Error::Model(error)))
                if self.leave_out_refused_images(&error, turn.events)? =>
            {
                return Ok(());
            }
            result => result?,
        };
        if reply.is_empty() {
            return Ok(self.ask_again(turn)?);
        }
        self.empty_replies = 0;
        self.window.calibrate(self.history.bytes(), reply.usage.input_tokens);
        self.history.add(HistoryRecord::Reply(reply.clone()))?;
        self.run_tool_calls(&reply.calls, turn)?;
        if reply.truncated {
            self.history.add(HistoryRecord::Note(prompt::TRUNCATED.into()))?;
        }
        Ok(())
    }

    /// Handles an empty reply. The reply is not recorded, since providers refuse an empty message.
    fn ask_again(&mut self, turn: TurnContext) -> Result<(), Error> {
        self.empty_replies += 1;
        if self.empty_replies > MAX_EMPTY_REPLIES {
            return Err(Error::EmptyReplies);
        }
        (turn.events)(Event::Retry {
            attempt: self.empty_replies,
            reason: "the reply was empty".into(),
            delay_ms: 0,
        });
        self.history.add(HistoryRecord::Note(prompt::EMPTY.trim().into()))
    }

    fn run_tool_calls(&mut self, calls: &[ToolCall], turn: TurnContext) -> Result<(), Error> {
        let Agent { client, budget, user, ref settings, ref background, ref edited_lines, .. } =
            *self;
        let start_subagent: StartSubagent = &|history, message, turn| {
            let fresh = Agent::new(client, budget, settings.clone());
            let mut subagent = Agent { history, user, is_subagent: true, ..fresh };
            subagent.send(message, turn.sandbox, turn.cancel, turn.events)
        };
        let start_subagent = (!self.is_subagent).then_some(start_subagent);
        ToolRunner {
            history: &mut self.history,
            repetitions: &mut self.repetitions,
            images: client.sees_images().then(Mutex::default),
            settings,
            budget,
            user,
            background,
            edited_lines,
            start_subagent,
            turn,
        }
        .run_all(calls)
    }

    /// Runs the stop hooks if the model has given its final answer. When a hook objects, its reason
    /// is added to the conversation, which makes the loop ask the model again.
    fn run_stop_hooks(&mut self, blocks: &mut u32, turn: TurnContext) -> Result<(), Error> {
        let Some(answer) = self.history.answer() else { return Ok(()) };
        let context =
            HookContext::new(&self.history, self.budget, &self.settings.permissions, turn);
        let reasons = self.settings.hooks.at_stop(answer, *blocks > 0, context)?;
        if reasons.is_empty() {
            return Ok(());
        }
        *blocks += 1;
        let (reason, overruled) = (reasons.join("\n\n"), *blocks > MAX_STOP_BLOCKS);
        if !overruled {
            self.history.add(HistoryRecord::Note(prompt::STOP_BLOCKED.to_owned() + &reason))?;
        }
        (turn.events)(Event::StopBlocked { reason, overruled });
        Ok(())
    }

    fn compactor<'c>(&'c mut self, turn: TurnContext<'c>) -> Compactor<'c> {
        Compactor { history: &mut self.history, client: self.client, budget: self.budget, turn }
    }
}
