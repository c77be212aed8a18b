//! The most that a request can cost, before the relay passes it on.

use proofmark_model::Upstream;
use serde::Deserialize;

/// What a provider may add to a prompt: its chat template, and its own words on tools.
const PREAMBLE_TOKENS: u64 = 1024;

/// The last request that a provider has counted, and its input tokens.
#[derive(Default)]
pub struct Counted {
    pub request: String,
    pub tokens: u64,
}

#[derive(Default, Deserialize)]
struct OutputLimit {
    #[serde(alias = "max_completion_tokens", alias = "max_output_tokens")]
    max_tokens: Option<u32>,
}

pub fn worst_case(upstream: &Upstream, request: &str, counted: &Counted) -> f64 {
    let limit: OutputLimit = serde_json::from_str(request).unwrap_or_default();
    upstream.worst_case(most_input_tokens(request, counted), limit.max_tokens)
}

/// No token is shorter than a byte. What the request shares with the counted one, at its start and
/// its end, has no more tokens than all of that had.
fn most_input_tokens(request: &str, counted: &Counted) -> u64 {
    let (new, old) = (request.as_bytes(), counted.request.as_bytes());
    let start = new.iter().zip(old).take_while(|(a, b)| a == b).count();
    let ends = new[start..].iter().rev().zip(old[start..].iter().rev());
    let added = new.len() - start - ends.take_while(|(a, b)| a == b).count();
    PREAMBLE_TOKENS + (new.len() as u64).min(counted.tokens + added as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_new_counts_by_the_byte() {
        let counted = Counted { request: "[the first message], tools".into(), tokens: 7 };
        for (request, tokens) in [("[the first message, more], tools", 13), ("other", 5)] {
            assert_eq!(most_input_tokens(request, &counted), PREAMBLE_TOKENS + tokens);
        }
    }
}
