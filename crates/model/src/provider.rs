//! Describes a provider, either built in or from the user's config. Differences between providers
//! are data, not code.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::usage::Pricing;
use crate::{Price, WireFormat};

/// A provider that is defined in the user's config. Its price and limits apply to all of its
/// models.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    #[serde(default)]
    pub wire_format: WireFormat,
    pub base_url: String,
    /// The environment variable that holds the key. Leave it out if none is needed.
    pub key_variable: Option<String>,
    pub price: Option<Price>,
    /// The most tokens of input and output together.
    pub context_window: Option<NonZeroU32>,
    /// The most tokens in one reply.
    pub max_output_tokens: Option<NonZeroU32>,
}

/// A provider's address, wire format, key and models.
#[derive(Clone, Copy)]
pub(crate) struct Provider<'a> {
    pub name: &'a str,
    pub format: WireFormat,
    pub base_url: &'a str,
    pub base_url_variable: Option<&'a str>,
    pub key_variable: Option<&'a str>,
    /// Where to get a key, for a built-in provider that needs one.
    pub key_source: Option<&'a str>,
    /// The model to use when none is configured and this provider's key variable is set.
    pub default_model: Option<&'a str>,
    pub models: &'a [(&'a str, ModelInfo)],
    /// The price and limits of any model that is not in `models`.
    pub other_models: ModelInfo,
    pub quirks: Quirks,
}

/// A model's price and token limits, where they are known.
#[derive(Clone, Copy)]
pub(crate) struct ModelInfo {
    pub pricing: Option<Pricing>,
    pub context_window: Option<u32>,
    pub max_output_tokens: Option<u32>,
}

/// The ways in which chat-completions servers differ from one another.
#[derive(Clone, Copy)]
pub(crate) struct Quirks {
    pub effort: EffortField,
    /// The message fields in which past reasoning can be sent back. The first one that the reply
    /// had is used.
    pub reasoning_fields: &'static [&'static str],
    /// A reasoning field that every assistant message must have, even if the model did no
    /// reasoning.
    pub required_reasoning_field: Option<&'static str>,
    /// The thought signature to send with a call that has none, such as one that another model
    /// made.
    pub placeholder_signature: Option<&'static str>,
}

/// How a request states the reasoning effort.
#[derive(Clone, Copy)]
pub(crate) enum EffortField {
    /// `"reasoning_effort": "high"`
    Flat,
    /// `"reasoning": {"effort": "high"}`
    Nested,
}

impl ModelInfo {
    pub const UNKNOWN: Self =
        ModelInfo { pricing: None, context_window: None, max_output_tokens: None };
}

impl Quirks {
    pub const NONE: Self = Quirks {
        effort: EffortField::Flat,
        reasoning_fields: &["reasoning_content", "reasoning"],
        required_reasoning_field: None,
        placeholder_signature: None,
    };
}

impl<'a> Provider<'a> {
    pub fn configured(name: &'a str, config: &'a ProviderConfig) -> Self {
        Provider {
            name,
            format: config.wire_format,
            base_url: &config.base_url,
            base_url_variable: None,
            key_variable: config.key_variable.as_deref(),
            key_source: None,
            default_model: None,
            models: &[],
            other_models: ModelInfo {
                pricing: config.price.map(Pricing::flat),
                context_window: config.context_window.map(Into::into),
                max_output_tokens: config.max_output_tokens.map(Into::into),
            },
            quirks: Quirks::NONE,
        }
    }

    pub fn model(&self, name: &str) -> ModelInfo {
        let listed = self.models.iter().find(|(listed, _)| *listed == name);
        listed.map_or(self.other_models, |(_, model)| *model)
    }
}
