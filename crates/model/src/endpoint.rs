//! Resolves the user's model settings and environment variables into a validated endpoint.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use reqwest::Url;
use tracing::debug;

use crate::catalogue::{self, ReasoningControl};
use crate::credentials::Credentials;
use crate::presets::PRESETS;
use crate::provider::{Provider, Quirks};
use crate::usage::Pricing;
use crate::{Error, Price, ProviderConfig, Usage, WireFormat, messages};

/// The default is long, since a server that runs on a CPU sends nothing while it reads the prompt.
const DEFAULT_READ_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_RETRY_DELAY: Duration = Duration::from_millis(500);
/// The output limit to use when a request must state one and the model's own limit is unknown.
const DEFAULT_OUTPUT_TOKENS: u32 = 32_000;

/// The model settings from flags and config. Anything unset comes from the environment or from the
/// provider's preset.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ModelSettings {
    /// The model, as `PROVIDER/NAME`. The name may hold further slashes.
    pub model: Option<String>,
    /// The address that the wire format's path is added to.
    pub base_url: Option<String>,
    /// How hard the model should reason, in the provider's own words, such as `high`.
    pub effort: Option<String>,
    /// Whether to ask for the model's reasoning, and report it as it streams.
    #[serde(default)]
    pub shows_reasoning: bool,
    /// Overrides the built-in price.
    pub price: Option<Price>,
    pub context_window: Option<NonZeroU32>,
    pub max_output_tokens: Option<NonZeroU32>,
    /// The user's own providers, by name.
    pub providers: BTreeMap<String, ProviderConfig>,
}

/// Everything needed to send a request to one model. It holds the API key, so it does not implement
/// `Debug`.
pub(crate) struct Endpoint {
    /// The model's full name, as `PROVIDER/NAME`.
    pub name: String,
    pub model: String,
    pub format: WireFormat,
    pub quirks: Quirks,
    pub base_url: Url,
    pub credentials: Credentials,
    /// `None` if the user chose none, or if the model does not reason.
    pub effort: Option<String>,
    pub reasoning: ReasoningControl,
    pub shows_reasoning: bool,
    pub sees_images: bool,
    pub pricing: Option<Pricing>,
    pub context_window: Option<u32>,
    pub max_output_tokens: Option<u32>,
    /// How long the server may send nothing before an attempt is given up.
    pub read_timeout: Duration,
    /// The delay before the first retry. Later delays double.
    pub retry_delay: Duration,
}

/// Looks up an environment variable.
pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Endpoint {
    pub fn resolve(settings: &ModelSettings, env: Env) -> Result<Self, Error> {
        let env = &|name: &str| {
            env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let (provider, model) = match &settings.model {
            Some(name) => split_name(name, &providers(settings)?)?,
            None => default_model(&providers(settings)?, settings, env).ok_or(Error::NoModel)?,
        };
        let (provider, name) = (provider.serving(model), format!("{}/{model}", provider.name));
        let known = catalogue::find(&name)
            .filter(|_| provider.is_built_in())
            .unwrap_or(provider.other_models);
        let pricing = settings.price.map(Pricing::flat).or(known.pricing);
        if pricing.is_some_and(|pricing| !pricing.usual.is_valid()) {
            return Err(Error::setting(
                "the model's price is negative or not a number",
                "Give dollars per million tokens, such as `input = 0.3`.",
            ));
        }
        let context_window = settings.context_window.map(Into::into).or(known.context_window);
        let base_url = settings.base_url.clone().or_else(|| env(provider.base_url_variable?));
        let base_url = match (base_url, provider.account_url) {
            (Some(given), _) => given,
            (None, Some(account_url)) => account_url(env)?,
            (None, None) => provider.base_url.into(),
        };
        let effort = settings.effort.clone().filter(|_| known.reasoning != ReasoningControl::None);
        if known.reasoning == ReasoningControl::Budget && provider.format == WireFormat::Messages {
            effort.as_deref().map(messages::thinking_budget).transpose()?;
        }
        let endpoint = Endpoint {
            name,
            model: model.to_owned(),
            format: provider.format,
            quirks: provider.quirks,
            base_url: parse_base_url(&base_url, &provider)?,
            credentials: Credentials::resolve(
                &provider,
                settings.providers.get(provider.name),
                env,
            )?,
            effort,
            reasoning: known.reasoning,
            shows_reasoning: settings.shows_reasoning,
            sees_images: known.sees_images,
            pricing,
            context_window,
            max_output_tokens: settings.max_output_tokens.map(Into::into).or_else(|| {
                let required =
                    (provider.format == WireFormat::Messages).then_some(DEFAULT_OUTPUT_TOKENS);
                known.max_output_tokens.or(required).map(|tokens| fit(tokens, context_window))
            }),
            read_timeout: seconds("PROOFMARK_STREAM_TIMEOUT", DEFAULT_READ_TIMEOUT, env)?,
            retry_delay: seconds("PROOFMARK_RETRY_DELAY", DEFAULT_RETRY_DELAY, env)?,
        };
        debug!(
            model = endpoint.name,
            is_default = settings.model.is_none(),
            host = endpoint.base_url.host_str(),
            port = endpoint.base_url.port_or_known_default(),
            format = ?endpoint.format,
            has_key = endpoint.credentials.key().is_some(),
            has_price = endpoint.can_count_cost(),
            context_window = endpoint.context_window,
            "chose a model"
        );
        Ok(endpoint)
    }

    /// The base URL without the parts that may hold a secret.
    pub fn address(&self) -> String {
        let origin = self.base_url.origin().ascii_serialization();
        format!("{origin}{}", self.base_url.path().trim_end_matches('/'))
    }

    /// A question that names the listed models most like this one, if it is not listed itself.
    pub fn suggestion(&self) -> Option<String> {
        let nearest = catalogue::nearest(&self.name);
        (!nearest.is_empty()).then(|| format!("Did you mean {}?", nearest.join(" or ")))
    }

    pub fn can_count_cost(&self) -> bool {
        self.pricing.is_some()
    }

    /// The output limit in tokens, with a default for callers that need a limit when none is set.
    pub fn output_ceiling(&self) -> u32 {
        self.max_output_tokens.unwrap_or(fit(DEFAULT_OUTPUT_TOKENS, self.context_window))
    }

    /// Fills in the cost of `usage` from the known price, or keeps the server's reported cost if
    /// that is higher.
    pub fn with_cost(&self, usage: Usage) -> Usage {
        let cost = self.pricing.map(|pricing| pricing.for_input(usage.input_tokens).of(&usage));
        Usage { cost: cost.into_iter().chain(usage.cost).reduce(f64::max), ..usage }
    }
}

/// Caps the output at a quarter of the context window, so that most of a small window is left for
/// input.
fn fit(output_tokens: u32, context_window: Option<u32>) -> u32 {
    context_window.map_or(output_tokens, |window| output_tokens.min(window.div_ceil(4)))
}

fn providers(settings: &ModelSettings) -> Result<Vec<Provider<'_>>, Error> {
    let mut providers = PRESETS.to_vec();
    for (name, config) in &settings.providers {
        match PRESETS.iter().find(|preset| preset.name == name) {
            Some(_) if config.only_adds_credentials() => {}
            // This is meant for a gateway in front of that provider, not for another provider.
            Some(preset) if preset.account_url.is_none() && preset.format != config.wire_format => {
                return Err(Error::setting(
                    format!(
                        "[providers.{name}] can add only `headers` and `key_command` to the built-in provider"
                    ),
                    "Put `base_url`, `price` and the limits at the top of the file, or give the table another name.",
                ));
            }
            // A table with an address of its own replaces a built-in provider of that name, whose
            // key must not go there.
            _ if config.base_url.is_some() => {
                providers.retain(|it| it.name != name);
                providers.push(Provider::configured(name, config));
            }

            _ => {
                return Err(Error::setting(
                    format!("[providers.{name}] has no `base_url`"),
                    "Add one. Without it, the table can only give a built-in provider `headers` and a `key_command`.",
                ));
            }
        }
    }
    Ok(providers)
}

fn split_name<'a>(
    name: &'a str,
    providers: &[Provider<'a>],
) -> Result<(Provider<'a>, &'a str), Error> {
    let unknown = |problem: String| {
        let names: Vec<_> = providers.iter().map(|provider| provider.name).collect();
        let hint = format!(
            "The providers are {}; `local/NAME` with --base-url is any chat-completions server.",
            names.join(", ")
        );
        let nearest = catalogue::serving(name.split_once('/').map_or(name, |(_, model)| model));
        Error::setting(
            problem,
            nearest.map_or(hint.clone(), |it| format!("Did you mean {it}? {hint}")),
        )
    };
    let (provider, model) = name
        .split_once('/')
        .filter(|(_, model)| !model.is_empty())
        .ok_or_else(|| unknown(format!("the model {name:?} is not of the form PROVIDER/NAME")))?;
    let provider = providers
        .iter()
        .find(|known| known.name == provider)
        .ok_or_else(|| unknown(format!("there is no provider named {provider:?}")))?;
    Ok((*provider, model))
}

/// The default model of the first provider for which the user has a key.
fn default_model<'a>(
    providers: &[Provider<'a>],
    settings: &ModelSettings,
    env: Env,
) -> Option<(Provider<'a>, &'a str)> {
    let has_key = |provider: &&Provider| {
        [provider.key_variable, provider.token_variable]
            .into_iter()
            .flatten()
            .any(|it| env(it).is_some())
            || settings.providers.get(provider.name).is_some_and(|it| it.key_command.is_some())
    };
    providers
        .iter()
        .filter(|it| it.default_model.is_some())
        .filter(has_key)
        .find_map(|it| Some((*it, it.default_model?)))
}

fn parse_base_url(text: &str, provider: &Provider) -> Result<Url, Error> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        let hint = match provider.base_url_variable {
            Some(variable) => {
                format!("Give --base-url or {variable} a value like {}.", provider.base_url)
            }
            None => format!("Check --base-url, and `base_url` in [providers.{}].", provider.name),
        };
        Error::setting("the base URL is not an http or https address", hint)
    })
}

fn seconds(variable: &str, default: Duration, env: Env) -> Result<Duration, Error> {
    let Some(text) = env(variable) else { return Ok(default) };
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0);
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or_else(|| {
        Error::setting(
            format!("{variable} is not a positive number"),
            format!("Give a number of seconds, such as {}.", default.as_secs_f64()),
        )
    })
}
