//! Makes one request to the model: checks the budget, streams the reply as events, reports usage.

use proofmark_model::{self as model, Client, Conversation, ModelReply, ReplyProgress};
use proofmark_secrets::redact;
use tracing::debug;

use crate::event::DeltaRedactor;
use crate::turn::TurnContext;
use crate::{Budget, Error, Event, Limit};

/// Why a step produced no reply from the model.
pub(crate) enum AgentStepError {
    Limit(Limit),
    Failed(Error),
}

impl From<Error> for AgentStepError {
    fn from(error: Error) -> Self {
        AgentStepError::Failed(error)
    }
}

/// Gets the model's next reply to `conversation`, and charges one step and its cost to `budget`.
pub(crate) fn request_reply(
    client: &Client,
    budget: &Budget,
    conversation: &Conversation,
    TurnContext { cancel, events, .. }: TurnContext,
) -> Result<ModelReply, AgentStepError> {
    if cancel.is_cancelled() {
        return Err(Error::Interrupted.into());
    }
    let step = budget.take_step().map_err(AgentStepError::Limit)?;
    debug!(step, messages = conversation.messages.len(), "starting a step");
    events(Event::Request { step });
    let stop = || cancel.is_cancelled() || budget.is_out_of_time();
    let deltas = DeltaRedactor::default();
    let report = |progress: ReplyProgress| deltas.report(progress, events);
    let result = client.complete_within(budget.cost_tracker(), conversation, &stop, &report);
    deltas.flush(events);
    let reply = result.map_err(|error| match error {
        model::Error::Stopped if cancel.is_cancelled() => Error::Interrupted.into(),
        model::Error::Stopped => AgentStepError::Limit(Limit::Time),
        model::Error::ContextOverflow { .. } => AgentStepError::Limit(Limit::Context),
        model::Error::CostLimit => AgentStepError::Limit(Limit::Cost),
        error => AgentStepError::Failed(error.into()),
    })?;

    if !reply.text.trim().is_empty() {
        events(Event::Message { text: redact(&reply.text).into() });
    }
    events(budget.usage_event(reply.usage));
    Ok(reply)
}
