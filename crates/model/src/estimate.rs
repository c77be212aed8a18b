//! Estimates the most that a request can cost, before it is sent.

use crate::endpoint::Endpoint;
use crate::prefix::with_prefix_unchanged;
use crate::{Conversation, Image, Message, ModelReply};

/// The tokens that a provider may add to a prompt, for its chat template and its instructions about
/// tools.
const PREAMBLE_TOKENS: u64 = 1024;
/// The lowest useful output limit. A shorter reply would be paid for and cut off before it did
/// anything.
const MIN_OUTPUT_TOKENS: u32 = 256;

/// An upper bound on the cost of a request's input, and the price of its output.
pub(crate) struct CostEstimate {
    input_dollars: f64,
    dollars_per_output_token: f64,
    max_output_tokens: u32,
}

/// The dollars and output tokens that one attempt may use.
#[derive(Clone, Copy, Default)]
pub(crate) struct AttemptBudget {
    pub dollars: f64,
    /// The output limit, or `None` if the reply's length does not matter to the cost limit.
    pub output_tokens: Option<u32>,
}

impl CostEstimate {
    /// Estimates a request for `conversation`. Returns `None` if the model's price is unknown.
    pub fn new(endpoint: &Endpoint, conversation: &Conversation) -> Option<Self> {
        Self::of(
            endpoint,
            max_input_tokens(conversation, &endpoint.name),
            endpoint.output_ceiling(),
        )
    }

    /// Estimates a request of `input_tokens`, to which [`PREAMBLE_TOKENS`] are added.
    pub fn of(endpoint: &Endpoint, input_tokens: u64, max_output_tokens: u32) -> Option<Self> {
        let input_tokens = input_tokens.saturating_add(PREAMBLE_TOKENS);
        let price = endpoint.pricing?.for_input(input_tokens);
        Some(CostEstimate {
            input_dollars: input_tokens as f64 * price.highest_input_price() / 1e6,
            dollars_per_output_token: price.output / 1e6,
            max_output_tokens,
        })
    }

    /// The budget for the longest reply that `dollars` can pay for, or `None` if that reply is too
    /// short to be useful.
    pub fn within(&self, dollars: f64) -> Option<AttemptBudget> {
        let for_output = Some(dollars - self.input_dollars).filter(|rest| *rest >= 0.0)?;
        if self.dollars_per_output_token == 0.0 {
            return Some(AttemptBudget { dollars: self.input_dollars, output_tokens: None });
        }
        let tokens =
            self.max_output_tokens.min((for_output / self.dollars_per_output_token) as u32);
        (tokens >= MIN_OUTPUT_TOKENS.min(self.max_output_tokens)).then(|| AttemptBudget {
            dollars: self.input_dollars + f64::from(tokens) * self.dollars_per_output_token,
            output_tokens: Some(tokens),
        })
    }

    /// Whether `budget` allows the full output limit.
    pub fn fits_fully_in(&self, budget: &AttemptBudget) -> bool {
        budget.output_tokens.is_none_or(|tokens| tokens == self.max_output_tokens)
    }
}

/// An upper bound on the input tokens. It takes the provider's count for the latest reply whose
/// prefix is unchanged, and adds one token per byte from that reply on, since no token is shorter
/// than a byte.
fn max_input_tokens(conversation: &Conversation, model: &str) -> u64 {
    let counted =
        with_prefix_unchanged(conversation, model).enumerate().filter_map(|each| match each {
            (index, (Message::Assistant(ModelReply { usage, .. }), true))
                if usage.input_tokens > 0 =>
            {
                Some((index, usage.input_tokens.saturating_add(usage.output_tokens)))
            }
            _ => None,
        });
    let (index, before) = counted
        .last()
        .unwrap_or_else(|| (0, json_bytes(&conversation.system) + json_bytes(&conversation.tools)));
    let since = conversation.messages[index..].iter().map(|message| match message {
        Message::Image(_) => Image::MAX_TOKENS,
        _ => json_bytes(message),
    });
    since.fold(before, u64::saturating_add)
}

fn json_bytes(value: &impl serde::Serialize) -> u64 {
    serde_json::to_vec(value).expect("a conversation always serializes").len() as u64
}
