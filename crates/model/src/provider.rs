//! Describes a provider, either built in or from the user's config. Differences between providers
//! are data, not code.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalogue::ModelInfo;
use crate::endpoint::Env;
use crate::usage::Pricing;
use crate::{Error, Price, WireFormat};

/// A provider that is defined in the user's config. Its price and limits apply to all of its
/// models. A table with no `base_url` gives a built-in provider `headers` or a `key_command`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    pub wire_format: WireFormat,
    pub base_url: Option<String>,
    /// The environment variable that holds the key. Leave it out if none is needed.
    pub key_variable: Option<String>,
    /// A shell command that prints the key. It takes the place of the key's variable.
    pub key_command: Option<String>,
    /// Further HTTP headers for each request. `${NAME}` in a value is an environment variable.
    pub headers: BTreeMap<String, String>,
    pub price: Option<Price>,
    /// The most tokens of input and output together.
    pub context_window: Option<NonZeroU32>,
    /// The most tokens in one reply.
    pub max_output_tokens: Option<NonZeroU32>,
}

/// A provider's address, wire format and key.
#[derive(Clone, Copy)]
pub(crate) struct Provider<'a> {
    pub name: &'a str,
    pub format: WireFormat,
    /// The address, or an example of one if `account_url` gives it.
    pub base_url: &'a str,
    pub base_url_variable: Option<&'a str>,
    pub account_url: Option<AccountUrl>,
    pub key_variable: Option<&'a str>,
    /// The variable that may hold a bearer token in place of the key.
    pub token_variable: Option<&'a str>,
    /// The command that prints a token, if neither variable is set.
    pub token_command: Option<&'a str>,
    /// The variable that may hold further headers, one `Name: value` on each line.
    pub headers_variable: Option<&'a str>,
    /// Where to get a key, for a built-in provider that needs one.
    pub key_source: Option<&'a str>,
    /// The model to use when none is configured and this provider's key variable is set.
    pub default_model: Option<&'a str>,
    /// Takes this provider's place for Claude models, if they are served through another API.
    pub for_claude: Option<&'a Provider<'a>>,
    /// The price and limits of any model that is not in the catalogue.
    pub other_models: ModelInfo,
    pub quirks: Quirks,
}

/// Makes the address of a cloud account from the variables that the cloud's own tools read.
pub(crate) type AccountUrl = fn(Env) -> Result<String, Error>;

/// The ways in which servers of one wire format differ from one another.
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
    /// Whether the server has Mistral's rules: no `stream_options`, call ids of nine letters or
    /// digits, and no user message straight after a tool's result.
    pub is_strict_like_mistral: bool,
    /// Whether the server passes `cache_control` on to Claude, which caches nothing without it.
    pub forwards_cache_control: bool,
    /// Whether a cache breakpoint must be on a block, since the server takes none at the top level.
    pub needs_block_breakpoint: bool,
    /// Whether the key goes in `Authorization` even with the Messages format.
    pub has_bearer_key: bool,
    /// Whether the model and the API's version are stated as Vertex takes them for Claude.
    pub is_vertex_claude: bool,
    /// Whether the server is Ollama, which drops what does not fit its window, with no error.
    pub is_ollama: bool,
}

/// How a request states the reasoning effort.
#[derive(Clone, Copy)]
pub(crate) enum EffortField {
    /// `"reasoning_effort": "high"`
    Flat,
    /// `"reasoning": {"effort": "high"}`
    Nested,
}

impl Quirks {
    pub const NONE: Self = Quirks {
        effort: EffortField::Flat,
        reasoning_fields: &["reasoning_content", "reasoning"],
        required_reasoning_field: None,
        placeholder_signature: None,
        is_strict_like_mistral: false,
        forwards_cache_control: false,
        needs_block_breakpoint: false,
        has_bearer_key: false,
        is_vertex_claude: false,
        is_ollama: false,
    };
}

impl ProviderConfig {
    /// Whether the table sets nothing but what a built-in provider takes too.
    pub(crate) fn only_adds_credentials(&self) -> bool {
        Self { key_command: None, headers: BTreeMap::new(), ..self.clone() } == Self::default()
    }
}

impl<'a> Provider<'a> {
    /// A chat-completions server of which nothing is known.
    pub const PLAIN: Self = Provider {
        name: "",
        format: WireFormat::Chat,
        base_url: "",
        base_url_variable: None,
        account_url: None,
        key_variable: None,
        token_variable: None,
        token_command: None,
        headers_variable: None,
        key_source: None,
        default_model: None,
        for_claude: None,
        other_models: ModelInfo::UNKNOWN,
        quirks: Quirks::NONE,
    };

    pub fn configured(name: &'a str, config: &'a ProviderConfig) -> Self {
        Provider {
            name,
            format: config.wire_format,
            base_url: config.base_url.as_deref().unwrap_or_default(),
            key_variable: config.key_variable.as_deref(),
            other_models: ModelInfo {
                pricing: config.price.map(Pricing::flat),
                context_window: config.context_window.map(Into::into),
                max_output_tokens: config.max_output_tokens.map(Into::into),
                ..ModelInfo::UNKNOWN
            },
            ..Self::PLAIN
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.base_url_variable.is_some()
    }

    /// The provider as it serves `model`.
    pub fn serving(self, model: &str) -> Self {
        self.for_claude.filter(|_| model.contains("claude")).map_or(self, |it| *it)
    }
}
