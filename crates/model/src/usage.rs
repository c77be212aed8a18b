//! Token counts, prices and the cost computed from them.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a model costs, in dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Input that the provider's cache did not hold.
    pub input: f64,
    /// Input read from the provider's cache. Defaults to the price of other input.
    pub cached_input: Option<f64>,
    /// Input written to the provider's cache. Defaults to the price of other input.
    pub cache_write: Option<f64>,
    /// Output, reasoning included.
    pub output: f64,
}

impl Price {
    pub(crate) fn of(&self, usage: &Usage) -> f64 {
        let cache = usage.cached_tokens.saturating_add(usage.cache_write_tokens);
        let fresh = usage.input_tokens.saturating_sub(cache) as f64 * self.input;
        let read = usage.cached_tokens as f64 * self.cached_input.unwrap_or(self.input);
        let written = usage.cache_write_tokens as f64 * self.cache_write.unwrap_or(self.input);
        let output = usage.output_tokens as f64 * self.output;
        (fresh + read + written + output) / 1e6
    }

    pub(crate) fn highest_input_price(&self) -> f64 {
        [self.cached_input, self.cache_write].into_iter().flatten().fold(self.input, f64::max)
    }

    pub(crate) fn is_valid(&self) -> bool {
        let rates = [Some(self.input), self.cached_input, self.cache_write, Some(self.output)];
        rates.iter().flatten().all(|dollars| dollars.is_finite() && *dollars >= 0.0)
    }
}

/// A price that may depend on the size of the request.
#[derive(Clone, Copy)]
pub(crate) struct Pricing {
    pub usual: Price,
    /// A number of input tokens, and the price that applies to the whole of any request with more.
    pub long_input: Option<(u64, Price)>,
}

impl Pricing {
    pub const fn flat(price: Price) -> Self {
        Pricing { usual: price, long_input: None }
    }

    pub fn for_input(&self, tokens: u64) -> Price {
        self.long_input.filter(|(above, _)| tokens > *above).map_or(self.usual, |(_, price)| price)
    }
}

/// What one request used, or the sum of several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// The part of the input that was read from the provider's cache.
    pub cached_tokens: u64,
    /// The part of the input that was written to the provider's cache.
    #[serde(default)]
    pub cache_write_tokens: u64,
    /// Output, reasoning included.
    pub output_tokens: u64,
    /// Dollars, or null when unknown. A sum covers the requests whose cost is known.
    pub cost: Option<f64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
    }
}
