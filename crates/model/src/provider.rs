//! A provider, built in or the user's own, with its quirks as data.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::usage::Tariff;
use crate::{Price, WireFormat};

/// A provider that the user describes. Its price and limits hold for each of its models.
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

#[derive(Clone, Copy)]
pub(crate) struct Provider<'a> {
    pub name: &'a str,
    pub format: WireFormat,
    pub base_url: &'a str,
    pub base_url_variable: Option<&'a str>,
    pub key_variable: Option<&'a str>,
    /// Where to get a key, for a built-in provider that needs one.
    pub key_source: Option<&'a str>,
    /// Taken when no model is named and the key variable is set.
    pub default_model: Option<&'a str>,
    pub models: &'a [(&'a str, Model)],
    /// What holds for a model that is not listed.
    pub other_models: Model,
    pub quirks: Quirks,
}

#[derive(Clone, Copy)]
pub(crate) struct Model {
    pub tariff: Option<Tariff>,
    pub context_window: Option<u32>,
    pub max_output_tokens: Option<u32>,
}

/// How servers of chat completions differ.
#[derive(Clone, Copy)]
pub(crate) struct Quirks {
    pub effort: EffortField,
    /// The fields in which reasoning goes back. The first that a turn came with is sent.
    pub reasoning_fields: &'static [&'static str],
    /// The field that every assistant message must carry, even after no reasoning.
    pub required_reasoning_field: Option<&'static str>,
    /// Stands in for the thought signature of a call that another model made.
    pub stand_in_signature: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(crate) enum EffortField {
    /// `"reasoning_effort": "high"`
    Flat,
    /// `"reasoning": {"effort": "high"}`
    Nested,
}

impl Model {
    pub const UNKNOWN: Self = Model { tariff: None, context_window: None, max_output_tokens: None };
}

impl Quirks {
    pub const NONE: Self = Quirks {
        effort: EffortField::Flat,
        reasoning_fields: &["reasoning_content", "reasoning"],
        required_reasoning_field: None,
        stand_in_signature: None,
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
            other_models: Model {
                tariff: config.price.map(Tariff::flat),
                context_window: config.context_window.map(Into::into),
                max_output_tokens: config.max_output_tokens.map(Into::into),
            },
            quirks: Quirks::NONE,
        }
    }

    pub fn model(&self, name: &str) -> Model {
        let listed = self.models.iter().find(|(listed, _)| *listed == name);
        listed.map_or(self.other_models, |(_, model)| *model)
    }
}
