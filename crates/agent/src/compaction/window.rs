//! Estimates how many bytes of conversation fit in the model's context window.

use proofmark_model::Client;

use crate::turn::TurnContext;
use crate::{Budget, Event};

/// The ratio that is used until the provider has reported a token count. It is low because
/// compacting too early does less harm than overflowing.
const ASSUMED_BYTES_PER_TOKEN: f64 = 3.0;
/// Caps the measured ratio, since a server that silently drops old messages reports too few tokens.
const MAX_BYTES_PER_TOKEN: f64 = 5.0;
const USUAL_OUTPUT_TOKENS: u32 = 16_000;
/// The share of the window to fill. The remainder is a margin for error in the estimate.
const USABLE_SHARE: f64 = 0.9;
/// With fewer tokens than this, a few files fill the window.
const SMALL_WINDOW: u32 = 30_000;

/// The model's context window, with the ratio that converts its tokens to bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ContextWindow {
    /// The size of the window, less the tokens reserved for a reply. `None` if the size is unknown.
    input_tokens: Option<u32>,
    /// The window of a server that drops what does not fit it, with no error.
    served_tokens: Option<u32>,
    bytes_per_token: f64,
}

impl ContextWindow {
    pub fn of(client: &Client) -> Self {
        let input_tokens = client.context_window().map(|window| {
            let output = client.max_output_tokens().unwrap_or(USUAL_OUTPUT_TOKENS.min(window / 4));
            window - output.min(window / 2)
        });
        ContextWindow {
            input_tokens,
            served_tokens: client.served_window(),
            bytes_per_token: ASSUMED_BYTES_PER_TOKEN,
        }
    }

    /// Asks a server that sets its own window for its size, and warns once if that is small.
    pub fn learn_served_size(&mut self, client: &Client, budget: &Budget, turn: TurnContext) {
        let learned =
            client.ask_for_window(&|| turn.cancel.is_cancelled() || budget.is_out_of_time());
        if let Some(tokens) = learned.filter(|tokens| *tokens < SMALL_WINDOW) {
            let message = format!(
                "Ollama serves this model with a window of {tokens} tokens, which is too small for \
                 most tasks. Restart Ollama with OLLAMA_CONTEXT_LENGTH=64000."
            );
            (turn.events)(Event::Notice { message });
        }
        if self.served_tokens != client.served_window() {
            *self = Self::of(client);
        }
    }

    /// Whether the server would silently cut a conversation of `bytes` bytes.
    pub fn would_drop_messages(&self, bytes: usize) -> bool {
        self.served_tokens
            .is_some_and(|tokens| bytes as f64 > f64::from(tokens) * self.bytes_per_token)
    }

    /// Updates the ratio from a request of `bytes` bytes that the provider counted as `tokens`
    /// tokens.
    pub fn calibrate(&mut self, bytes: usize, tokens: u64) {
        if tokens > 0 {
            self.bytes_per_token = (bytes as f64 / tokens as f64).min(MAX_BYTES_PER_TOKEN);
        }
    }

    /// The size in bytes of the largest conversation that should fit, if the window is known.
    pub fn bytes(&self) -> Option<usize> {
        let tokens = f64::from(self.input_tokens?) * USABLE_SHARE;
        Some((tokens * self.bytes_per_token) as usize)
    }
}
