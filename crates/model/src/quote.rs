//! The most that a request can cost, before it is sent.

use crate::choice::Endpoint;
use crate::prefix::with_intactness;
use crate::{Conversation, Message, Turn};

/// What a provider may add to a prompt: its chat template, and its own words on tools.
const PREAMBLE_TOKENS: u64 = 1024;
/// A reply with less room than this would be paid for and come to nothing.
const MIN_OUTPUT_TOKENS: u32 = 256;

pub(crate) struct Quote {
    input_dollars: f64,
    dollars_per_output_token: f64,
    max_output_tokens: u32,
}

/// What one attempt may use.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allowance {
    pub dollars: f64,
    /// `None` where the length of the reply does not bear on the limit.
    pub output_tokens: Option<u32>,
}

impl Quote {
    /// `None` where the price is unknown.
    pub fn new(endpoint: &Endpoint, conversation: &Conversation) -> Option<Self> {
        Self::of(
            endpoint,
            most_input_tokens(conversation, &endpoint.name),
            endpoint.output_ceiling(),
        )
    }

    /// `input_tokens` are those of the request alone.
    pub fn of(endpoint: &Endpoint, input_tokens: u64, max_output_tokens: u32) -> Option<Self> {
        let input_tokens = input_tokens.saturating_add(PREAMBLE_TOKENS);
        let price = endpoint.tariff?.for_input(input_tokens);
        Some(Quote {
            input_dollars: input_tokens as f64 * price.dearest_input() / 1e6,
            dollars_per_output_token: price.output / 1e6,
            max_output_tokens,
        })
    }

    /// The longest reply that `dollars` pay for, if that is worth asking for.
    pub fn within(&self, dollars: f64) -> Option<Allowance> {
        let for_output = Some(dollars - self.input_dollars).filter(|rest| *rest >= 0.0)?;
        if self.dollars_per_output_token == 0.0 {
            return Some(Allowance { dollars: self.input_dollars, output_tokens: None });
        }
        let tokens =
            self.max_output_tokens.min((for_output / self.dollars_per_output_token) as u32);
        (tokens >= MIN_OUTPUT_TOKENS.min(self.max_output_tokens)).then(|| Allowance {
            dollars: self.input_dollars + f64::from(tokens) * self.dollars_per_output_token,
            output_tokens: Some(tokens),
        })
    }

    pub fn is_met_by(&self, allowance: &Allowance) -> bool {
        allowance.output_tokens.is_none_or(|tokens| tokens == self.max_output_tokens)
    }
}

/// No token is shorter than a byte. Bytes count only for what the provider has not counted yet.
fn most_input_tokens(conversation: &Conversation, model: &str) -> u64 {
    let counted = with_intactness(conversation, model).enumerate().filter_map(|each| match each {
        (index, (Message::Assistant(Turn { usage, .. }), true)) if usage.input_tokens > 0 => {
            Some((index, usage.input_tokens.saturating_add(usage.output_tokens)))
        }
        _ => None,
    });
    let (index, before) = counted
        .last()
        .unwrap_or_else(|| (0, json_bytes(&conversation.system) + json_bytes(&conversation.tools)));
    let since = conversation.messages[index..].iter().map(json_bytes);
    since.fold(before, u64::saturating_add)
}

fn json_bytes(value: &impl serde::Serialize) -> u64 {
    serde_json::to_vec(value).expect("a conversation always serializes").len() as u64
}
