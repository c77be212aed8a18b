//! The backend that fills a role with Proofmark's own agent.

use proofmark_agent::permissions::PermissionMode;
use proofmark_agent::{Agent, ConversationLog, ConversationOwner, TurnOutcome};
use proofmark_model::Client;

use super::TurnRequest;
use crate::error::{StepError, StepResult};
use crate::run_context::RunContext;
use crate::{Result, Role};

/// The built-in agent with one role session's conversation.
pub(crate) struct BuiltinAgent<'a> {
    agent: Agent<'a>,
    /// How many turns the role session had before this conversation began.
    earlier_turns: usize,
}

impl<'a> BuiltinAgent<'a> {
    /// Opens the role session's saved conversation, or starts a new one.
    pub fn open(
        context: &RunContext<'a>,
        client: &'a Client,
        role: &Role,
        turn: &TurnRequest,
    ) -> Result<Self> {
        let mut settings = context.request.agent.clone();
        settings.permissions.policy.users_work_is_safe = true;
        if role.is_scout() {
            settings.permissions.policy.mode = PermissionMode::ReadOnly;
        }
        let folder = context.solver.journal.folder().join("conversations");
        let known = turn.conversation.as_ref().and_then(|(it, _)| Some((it.id.parse().ok()?, it)));
        let (log, earlier_turns) = match known {
            Some((id, conversation)) => {
                (ConversationLog::open(&folder, &id)?, conversation.earlier_turns)
            }
            None => {
                let log = ConversationLog::create(
                    &folder,
                    ConversationOwner::Run(context.request.run.to_string()),
                )?;
                (turn.on_new_conversation)(log.id().to_string())?;
                (log, turn.earlier)
            }
        };
        let agent = Agent::new(client, context.solver.budget, settings).with_log(log);
        Ok(Self { agent, earlier_turns })
    }

    pub fn run_turn(&mut self, context: &RunContext, turn: &TurnRequest) -> StepResult<String> {
        let (sandbox, events, cancel) = (turn.sandbox, turn.events, context.solver.cancel);
        let outcome = match self.agent.messages_received() {
            0 => self.agent.send(turn.transcript, sandbox, cancel, events),
            // An earlier process already sent this message, so continue without resending it.
            received if self.earlier_turns + received > turn.earlier => {
                self.agent.resume(sandbox, cancel, events)
            }
            _ => self.agent.send(turn.message, sandbox, cancel, events),
        };
        match outcome? {
            TurnOutcome::Finished { answer } => Ok(answer),
            TurnOutcome::Limit(limit) => Err(StepError::Limit(limit)),
        }
    }
}
