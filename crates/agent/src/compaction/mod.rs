//! Keeps a conversation within the model's context window.
//!
//! Old tool output is removed first, which needs no request to the model. If that is not enough,
//! a summary written by the model replaces everything but the user's messages and the latest step.

mod plan;
mod window;

use proofmark_model::Client;
use tracing::debug;

use crate::history::{History, HistoryRecord};
use crate::request::{AgentStepError, request_reply};
use crate::turn::TurnContext;
use crate::{Budget, Compaction, Event, Limit};
use plan::CompactionPlan;
pub(crate) use window::ContextWindow;

/// The parts of an agent that are needed to compact its conversation.
pub(crate) struct Compactor<'a> {
    pub history: &'a mut History,
    pub client: &'a Client,
    pub budget: &'a Budget,
    pub turn: TurnContext<'a>,
}

impl Compactor<'_> {
    /// Compacts the conversation if it is larger than `max_bytes`. That size is only an estimate,
    /// so a conversation that cannot be compacted is sent anyway, and the provider may accept it.
    pub fn compact_if_over(&mut self, max_bytes: usize) -> Result<(), AgentStepError> {
        if self.history.bytes() <= max_bytes {
            return Ok(());
        }
        debug!(bytes = self.history.bytes(), max_bytes, "the conversation is over its size limit");
        CompactionPlan::within(max_bytes, self.history).map_or(Ok(()), |plan| self.compact(&plan))
    }

    /// Halves the size of the model's replies and tool results. Fails with the context limit once
    /// too little of them is left.
    pub fn halve(&mut self) -> Result<(), AgentStepError> {
        let plan = CompactionPlan::within(self.history.bytes(), self.history);
        self.compact(&plan.ok_or(AgentStepError::Limit(Limit::Context))?)
    }

    fn compact(&mut self, plan: &CompactionPlan) -> Result<(), AgentStepError> {
        let (method, messages) = match plan.pruned() {
            Some(messages) => (Compaction::Pruned, messages),
            None => (Compaction::Summarized, plan.summarized(&self.request_summary(plan)?)),
        };
        let bytes_before = self.history.bytes();
        self.history.add(HistoryRecord::Compacted(messages))?;
        let bytes_after = self.history.bytes();
        debug!(?method, bytes_before, bytes_after, "compacted the conversation");
        (self.turn.events)(Event::Compacted { method, bytes_before, bytes_after });
        Ok(())
    }

    /// Returns an empty string if the model wrote no summary, or if no request fits its window.
    fn request_summary(&self, plan: &CompactionPlan) -> Result<String, AgentStepError> {
        // The summary is for the model only, so its text is not shown to the user.
        let events = &|event| match event {
            Event::TextDelta { .. } | Event::ReasoningDelta { .. } | Event::Message { .. } => {}
            event => (self.turn.events)(event),
        };
        let turn = TurnContext { events, ..self.turn };
        for request in plan.summary_requests() {
            let mut conversation = self.history.prompt();
            conversation.messages.push(request);
            match request_reply(self.client, self.budget, &conversation, turn) {
                Err(AgentStepError::Limit(Limit::Context)) => continue,
                Ok(reply) if !reply.calls.is_empty() => break,
                result => return Ok(result?.text),
            }
        }
        debug!("the model wrote no summary, so an excerpt of the transcript is used");
        Ok(String::new())
    }
}
