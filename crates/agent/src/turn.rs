//! What a turn runs with and how it ends. A turn lasts from a user's message until the agent stops.

use proofmark_exec::{Cancel, Sandbox};

use crate::{Event, Limit};

/// The sandbox, cancellation flag and event listener that the caller provides for one turn.
#[derive(Clone, Copy)]
pub(crate) struct TurnContext<'a> {
    pub sandbox: &'a Sandbox,
    pub cancel: &'a Cancel,
    pub events: &'a dyn Fn(Event),
}

/// How an agent's turn ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TurnOutcome {
    /// The model replied with no tool call. This means only that the model claims to be done.
    Finished { answer: String },
    /// A limit stopped the agent before the model was done.
    Limit(Limit),
}
