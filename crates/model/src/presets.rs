//! The built-in providers, with their addresses, key variables and quirks.
//!
//! To add a provider that speaks one of the wire formats, write a constant like `OLLAMA` and list
//! it in [`PRESETS`]. Any way in which it departs from chat completions goes in its [`Quirks`].

use crate::provider::{EffortField, Provider, Quirks};
use crate::{WireFormat, cloud};

/// The built-in providers. If no model is configured, the first that has a default model and whose
/// key is set is used.
pub(crate) const PRESETS: &[Provider] = &[
    DEEPSEEK, OPENROUTER, ANTHROPIC, OPENAI, GEMINI, OLLAMA, LOCAL, MISTRAL, GROQ, XAI, AZURE,
    BEDROCK, VERTEX,
];

/// The variables that may hold the built-in providers' keys.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    PRESETS
        .iter()
        .flat_map(|provider| {
            [provider.key_variable, provider.token_variable, provider.headers_variable]
        })
        .flatten()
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
    /// Whether the address depends on a cloud account, which environment variables name.
    pub is_cloud: bool,
}

pub fn presets() -> impl Iterator<Item = ProviderPreset> {
    PRESETS.iter().map(|provider| ProviderPreset {
        name: provider.name,
        base_url: provider.base_url,
        key: provider.key_variable.zip(provider.key_source),
        default_model: provider.default_model,
        is_cloud: provider.account_url.is_some(),
    })
}

/// The built-in provider that a relay's client should use for `model`: the model's own if that is
/// built in, or else one with the same wire format. The relay itself speaks Vertex's form of the
/// Messages format.
pub(crate) fn relay_preset_for(model: &str, format: WireFormat) -> Provider<'static> {
    let own =
        PRESETS.iter().find(|it| model.split('/').next() == Some(it.name) && it.format == format);
    own.copied().unwrap_or(match format {
        WireFormat::Chat => LOCAL,
        WireFormat::Messages => ANTHROPIC,
        WireFormat::Responses => OPENAI,
    })
}

const LOCAL: Provider = Provider {
    name: "local",
    base_url: "http://127.0.0.1:8080/v1",
    base_url_variable: Some("LOCAL_BASE_URL"),
    key_variable: Some("LOCAL_API_KEY"),
    ..Provider::PLAIN
};

const DEEPSEEK: Provider = Provider {
    name: "deepseek",
    base_url: "https://api.deepseek.com",
    base_url_variable: Some("DEEPSEEK_BASE_URL"),
    key_variable: Some("DEEPSEEK_API_KEY"),
    key_source: Some("https://platform.deepseek.com/api_keys"),
    default_model: Some("deepseek-flash"),
    quirks: Quirks {
        reasoning_fields: &["reasoning_content"],
        required_reasoning_field: Some("reasoning_content"),
        ..Quirks::NONE
    },
    ..Provider::PLAIN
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
        forwards_cache_control: true,
        ..Quirks::NONE
    },
    ..Provider::PLAIN
};

const ANTHROPIC: Provider = Provider {
    name: "anthropic",
    format: WireFormat::Messages,
    base_url: "https://api.anthropic.com",
    base_url_variable: Some("ANTHROPIC_BASE_URL"),
    key_variable: Some("ANTHROPIC_API_KEY"),
    token_variable: Some("ANTHROPIC_AUTH_TOKEN"),
    headers_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
    key_source: Some("https://platform.claude.com/settings/keys"),
    default_model: Some("claude-opus-5-5"),
    ..Provider::PLAIN
};

const OPENAI: Provider = Provider {
    name: "openai",
    format: WireFormat::Responses,
    base_url: "https://api.openai.com/v1",
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variable: Some("OPENAI_API_KEY"),
    key_source: Some("https://platform.openai.com/api-keys"),
    default_model: Some("gpt-6.2-sol"),
    ..Provider::PLAIN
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
    ..Provider::PLAIN
};

const OLLAMA: Provider = Provider {
    name: "ollama",
    base_url: "http://127.0.0.1:11434/v1",
    base_url_variable: Some("OLLAMA_BASE_URL"),
    key_variable: Some("OLLAMA_API_KEY"),
    quirks: Quirks { is_ollama: true, ..Quirks::NONE },
    ..Provider::PLAIN
};

const MISTRAL: Provider = Provider {
    name: "mistral",
    base_url: "https://api.mistral.ai/v1",
    base_url_variable: Some("MISTRAL_BASE_URL"),
    key_variable: Some("MISTRAL_API_KEY"),
    key_source: Some("https://console.mistral.ai/api-keys"),
    default_model: Some("mistral-medium-latest"),
    quirks: Quirks { reasoning_fields: &[], is_strict_like_mistral: true, ..Quirks::NONE },
    ..Provider::PLAIN
};

const GROQ: Provider = Provider {
    name: "groq",
    base_url: "https://api.groq.com/openai/v1",
    // Groq's own SDK reads GROQ_BASE_URL, which leaves out `/openai/v1`.
    base_url_variable: Some("GROQ_API_BASE"),
    key_variable: Some("GROQ_API_KEY"),
    key_source: Some("https://console.groq.com/keys"),
    default_model: Some("openai/gpt-oss-120b"),
    quirks: Quirks { reasoning_fields: &["reasoning"], ..Quirks::NONE },
    ..Provider::PLAIN
};

const XAI: Provider = Provider {
    name: "xai",
    base_url: "https://api.x.ai/v1",
    base_url_variable: Some("XAI_BASE_URL"),
    key_variable: Some("XAI_API_KEY"),
    key_source: Some("https://console.x.ai"),
    default_model: Some("grok-4.7"),
    quirks: Quirks { reasoning_fields: &["reasoning_content"], ..Quirks::NONE },
    ..Provider::PLAIN
};

// The clouds have no default model, since each account enables or deploys its own.

const AZURE: Provider = Provider {
    name: "azure",
    format: WireFormat::Responses,
    base_url: "https://RESOURCE.openai.azure.com/openai/v1",
    base_url_variable: Some("AZURE_OPENAI_BASE_URL"),
    account_url: Some(cloud::azure_url),
    key_variable: Some("AZURE_OPENAI_API_KEY"),
    token_variable: Some("AZURE_OPENAI_AD_TOKEN"),
    key_source: Some("https://ai.azure.com"),
    ..Provider::PLAIN
};

const BEDROCK: Provider = Provider {
    name: "bedrock",
    format: WireFormat::Messages,
    base_url: "https://bedrock-mantle.REGION.api.aws/anthropic",
    base_url_variable: Some("ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
    account_url: Some(cloud::bedrock_url),
    key_variable: Some("AWS_BEARER_TOKEN_BEDROCK"),
    key_source: Some("https://console.aws.amazon.com/bedrock/home#/api-keys"),
    quirks: Quirks { needs_block_breakpoint: true, has_bearer_key: true, ..Quirks::NONE },
    ..Provider::PLAIN
};

const VERTEX: Provider = Provider {
    format: WireFormat::Chat,
    base_url: "https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global/endpoints/openapi",
    account_url: Some(cloud::vertex_gemini_url),
    for_claude: Some(&VERTEX_CLAUDE),
    quirks: GEMINI.quirks,
    ..VERTEX_CLAUDE
};

const VERTEX_CLAUDE: Provider = Provider {
    name: "vertex",
    format: WireFormat::Messages,
    base_url: "https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global",
    base_url_variable: Some("VERTEX_BASE_URL"),
    account_url: Some(cloud::vertex_url),
    key_variable: Some("CLOUDSDK_AUTH_ACCESS_TOKEN"),
    token_command: Some("gcloud auth print-access-token"),
    quirks: Quirks { is_vertex_claude: true, ..BEDROCK.quirks },
    ..Provider::PLAIN
};
