//! The built-in providers, with their addresses, key variables, models and prices.
//!
//! To add a provider that speaks one of the wire formats, write a constant like `OLLAMA` and list
//! it in [`PRESETS`]. Any way in which it departs from chat completions goes in its [`Quirks`].

use crate::provider::{EffortField, ModelInfo, Provider, Quirks};
use crate::usage::Pricing;
use crate::{Price, WireFormat};

/// The output limit for listed models. Each can write at least twice as much, but room for a whole
/// reply is reserved in both the context window and the cost limit.
const MAX_OUTPUT_TOKENS: u32 = 64_000;

/// The built-in providers. If no model is configured, the first that has a default model and whose
/// key is set is used.
pub(crate) const PRESETS: &[Provider] =
    &[DEEPSEEK, OPENROUTER, ANTHROPIC, OPENAI, GEMINI, OLLAMA, LOCAL];

/// The variables that hold the built-in providers' keys.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().filter_map(|provider| provider.key_variable)
}

/// What a user needs to know to choose a built-in provider.
#[derive(Clone, Debug)]
pub struct ProviderPreset {
    pub name: &'static str,
    pub base_url: &'static str,
    /// If the provider needs an API key: the environment variable that holds it, and the URL at
    /// which to get one.
    pub key: Option<(&'static str, &'static str)>,
    pub default_model: Option<&'static str>,
}

pub fn presets() -> impl Iterator<Item = ProviderPreset> {
    PRESETS.iter().map(|provider| ProviderPreset {
        name: provider.name,
        base_url: provider.base_url,
        key: provider.key_variable.zip(provider.key_source),
        default_model: provider.default_model,
    })
}

/// The built-in provider that a relay's client should use for `model`: the model's own if that is
/// built in, or else one with the same wire format.
pub(crate) fn relay_preset_for(model: &str, format: WireFormat) -> Provider<'static> {
    let own = PRESETS.iter().find(|preset| model.split('/').next() == Some(preset.name));
    own.copied().unwrap_or(match format {
        WireFormat::Chat => LOCAL,
        WireFormat::Messages => ANTHROPIC,
        WireFormat::Responses => OPENAI,
    })
}

const LOCAL: Provider = Provider {
    name: "local",
    format: WireFormat::Chat,
    base_url: "http://127.0.0.1:8080/v1",
    base_url_variable: Some("LOCAL_BASE_URL"),
    key_variable: Some("LOCAL_API_KEY"),
    key_source: None,
    default_model: None,
    models: &[],
    other_models: ModelInfo::UNKNOWN,
    quirks: Quirks::NONE,
};

const DEEPSEEK: Provider = Provider {
    name: "deepseek",
    base_url: "https://api.deepseek.com",
    base_url_variable: Some("DEEPSEEK_BASE_URL"),
    key_variable: Some("DEEPSEEK_API_KEY"),
    key_source: Some("https://platform.deepseek.com/api_keys"),
    default_model: Some("deepseek-flash"),
    // Peak rates from https://api-docs.deepseek.com/quick_start/pricing. Other hours cost half,
    // so a cost limit errs on the safe side.
    models: &[
        ("deepseek-flash", model(1_000_000, Pricing::flat(price(0.30, 0.006, None, 1.20)))),
        ("deepseek-v4-pro", model(1_000_000, Pricing::flat(price(1.32, 0.044, None, 3.96)))),
    ],
    quirks: Quirks {
        reasoning_fields: &["reasoning_content"],
        required_reasoning_field: Some("reasoning_content"),
        ..Quirks::NONE
    },
    ..LOCAL
};

const OPENROUTER: Provider = Provider {
    name: "openrouter",
    base_url: "https://openrouter.ai/api/v1",
    base_url_variable: Some("OPENROUTER_BASE_URL"),
    key_variable: Some("OPENROUTER_API_KEY"),
    key_source: Some("https://openrouter.ai/keys"),
    default_model: Some("deepseek/deepseek-v4-pro"),
    quirks: Quirks {
        effort: EffortField::Nested,
        reasoning_fields: &["reasoning_details", "reasoning"],
        ..Quirks::NONE
    },
    ..LOCAL
};

const ANTHROPIC: Provider = Provider {
    name: "anthropic",
    format: WireFormat::Messages,
    base_url: "https://api.anthropic.com",
    base_url_variable: Some("ANTHROPIC_BASE_URL"),
    key_variable: Some("ANTHROPIC_API_KEY"),
    key_source: Some("https://platform.claude.com/settings/keys"),
    default_model: Some("claude-opus-5-5"),
    // From https://platform.claude.com/docs/en/about-claude/pricing, with five-minute writes.
    models: &[
        ("claude-fable-5-1", model(1_000_000, Pricing::flat(price(10.0, 0.25, Some(12.5), 50.0)))),
        ("claude-opus-5-5", model(1_000_000, Pricing::flat(price(4.0, 0.20, Some(5.0), 20.0)))),
        ("claude-opus-5", model(1_000_000, Pricing::flat(price(5.0, 0.50, Some(6.25), 25.0)))),
    ],
    ..LOCAL
};

const OPENAI: Provider = Provider {
    name: "openai",
    format: WireFormat::Responses,
    base_url: "https://api.openai.com/v1",
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variable: Some("OPENAI_API_KEY"),
    key_source: Some("https://platform.openai.com/api-keys"),
    default_model: Some("gpt-6.2-sol"),
    // From https://developers.openai.com/api/docs/models/gpt-6.2-sol. The window is its limit on
    // input, which is the tighter one.
    models: &[(
        "gpt-6.2-sol",
        model(
            922_000,
            Pricing {
                usual: price(2.0, 0.10, Some(2.5), 10.0),
                long_input: Some((272_000, price(4.0, 0.20, Some(5.0), 15.0))),
            },
        ),
    )],
    ..LOCAL
};

const GEMINI: Provider = Provider {
    name: "gemini",
    base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
    base_url_variable: Some("GEMINI_BASE_URL"),
    key_variable: Some("GEMINI_API_KEY"),
    key_source: Some("https://aistudio.google.com/apikey"),
    default_model: Some("gemini-3.5-flash"),
    quirks: Quirks {
        reasoning_fields: &[],
        placeholder_signature: Some("skip_thought_signature_validator"),
        ..Quirks::NONE
    },
    ..LOCAL
};

const OLLAMA: Provider = Provider {
    name: "ollama",
    base_url: "http://127.0.0.1:11434/v1",
    base_url_variable: Some("OLLAMA_BASE_URL"),
    key_variable: Some("OLLAMA_API_KEY"),
    ..LOCAL
};

const fn model(context_window: u32, pricing: Pricing) -> ModelInfo {
    ModelInfo {
        pricing: Some(pricing),
        context_window: Some(context_window),
        max_output_tokens: Some(MAX_OUTPUT_TOKENS),
    }
}

const fn price(input: f64, cached_input: f64, cache_write: Option<f64>, output: f64) -> Price {
    Price { input, cached_input: Some(cached_input), cache_write, output }
}
