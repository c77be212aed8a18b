//! When a conversation must shrink, and by how much.

use proofmark_model::Client;

/// Until a provider has counted some. Low, since too early a compaction does the lesser harm.
const ASSUMED_BYTES_PER_TOKEN: f64 = 3.0;
/// A server that drops old messages in silence reports too few tokens.
const MAX_BYTES_PER_TOKEN: f64 = 5.0;
const USUAL_OUTPUT_TOKENS: u32 = 16_000;
/// The rest allows for the error of the estimate.
const USABLE_SHARE: f64 = 0.9;

/// How much of a conversation a model can take in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    /// What is left once room for a reply is reserved.
    input_tokens: Option<u32>,
    bytes_per_token: f64,
}

impl Window {
    pub fn of(client: &Client) -> Self {
        let input_tokens = client.context_window().map(|window| {
            let output = client.max_output_tokens().unwrap_or(USUAL_OUTPUT_TOKENS.min(window / 4));
            window - output.min(window / 2)
        });
        Window { input_tokens, bytes_per_token: ASSUMED_BYTES_PER_TOKEN }
    }

    /// Learns from a request of `bytes` that the provider counted as `tokens`.
    pub fn calibrate(&mut self, bytes: usize, tokens: u64) {
        if tokens > 0 {
            self.bytes_per_token = (bytes as f64 / tokens as f64).min(MAX_BYTES_PER_TOKEN);
        }
    }

    /// The size of the largest conversation that surely fits, if the window is known.
    pub fn bytes(&self) -> Option<usize> {
        let tokens = f64::from(self.input_tokens?) * USABLE_SHARE;
        Some((tokens * self.bytes_per_token) as usize)
    }
}
