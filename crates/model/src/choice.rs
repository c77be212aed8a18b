//! From what the user chose, and their environment, to a checked endpoint.

use std::time::Duration;

use reqwest::Url;

use crate::provider::{PROVIDERS, Provider};
use crate::{Error, Price};

const SILENCE_VARIABLE: &str = "PROOFMARK_STREAM_TIMEOUT";
/// Long, since a server on a CPU says nothing while it reads the prompt.
const DEFAULT_SILENCE: Duration = Duration::from_secs(300);

/// The user's choice of model. What it leaves open comes from the environment or the provider.
#[derive(Clone, Debug, Default)]
pub struct ModelChoice {
    /// `PROVIDER/NAME`. The name may hold further slashes.
    pub model: Option<String>,
    /// The address that `/chat/completions` is added to.
    pub base_url: Option<String>,
    /// How hard the model should reason, in the provider's own words, such as `high`.
    pub effort: Option<String>,
    /// Overrides the built-in price.
    pub price: Option<Price>,
}

/// Holds the key, and so has no `Debug`.
pub(crate) struct Endpoint {
    pub provider: &'static Provider,
    pub model: String,
    pub base_url: Url,
    pub key: Option<String>,
    pub effort: Option<String>,
    pub price: Option<Price>,
    /// How long the server may send nothing before an attempt is given up.
    pub silence: Duration,
}

type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Endpoint {
    pub fn resolve(choice: &ModelChoice, env: Env) -> Result<Self, Error> {
        let env = &|name: &str| {
            env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let (provider, model) = match &choice.model {
            Some(name) => split_name(name)?,
            None => default_model(env).ok_or(Error::NoModel)?,
        };
        if choice.price.is_some_and(|price| !price.is_valid()) {
            return Err(Error::setting(
                "the model's price is negative or not a number",
                "Give dollars per million tokens, such as `input = 0.3`.",
            ));
        }
        let base_url = choice.base_url.clone().or_else(|| env(provider.base_url_variable));
        Ok(Endpoint {
            provider,
            model: model.to_owned(),
            base_url: parse_base_url(base_url.as_deref().unwrap_or(provider.base_url), provider)?,
            key: key(provider, env)?,
            effort: choice.effort.clone(),
            price: choice.price.or_else(|| provider.price_of(model)),
            silence: silence(env)?,
        })
    }

    /// The base URL without the parts that may hold a secret.
    pub fn address(&self) -> String {
        let origin = self.base_url.origin().ascii_serialization();
        format!("{origin}{}", self.base_url.path().trim_end_matches('/'))
    }
}

fn split_name(name: &str) -> Result<(&'static Provider, &str), Error> {
    let unknown = |problem: String| {
        let names: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
        let hint = format!(
            "The providers are {}; `local/NAME` with --base-url is any chat-completions server.",
            names.join(", ")
        );
        Error::setting(problem, hint)
    };
    let (provider, model) = name
        .split_once('/')
        .filter(|(_, model)| !model.is_empty())
        .ok_or_else(|| unknown(format!("the model {name:?} is not of the form PROVIDER/NAME")))?;
    let provider = Provider::named(provider)
        .ok_or_else(|| unknown(format!("there is no provider named {provider:?}")))?;
    Ok((provider, model))
}

fn default_model(env: Env) -> Option<(&'static Provider, &'static str)> {
    PROVIDERS
        .iter()
        .filter(|provider| env(provider.key_variable).is_some())
        .find_map(|provider| Some((provider, provider.default_model?)))
}

fn parse_base_url(text: &str, provider: &Provider) -> Result<Url, Error> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Error::setting(
            "the base URL is not an http or https address",
            format!(
                "Give --base-url or {} a value like {}.",
                provider.base_url_variable, provider.base_url
            ),
        )
    })
}

fn key(provider: &Provider, env: Env) -> Result<Option<String>, Error> {
    let variable = provider.key_variable;
    match (env(variable), provider.key_page) {
        (None, Some(page)) => Err(Error::setting(
            format!("{variable} is not set"),
            format!("Get a key at {page} and export it as {variable}."),
        )),
        (Some(key), _) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(Error::setting(
            format!("{variable} holds characters that no key has"),
            "Copy the key again, with no spaces or line breaks.",
        )),
        (key, _) => Ok(key),
    }
}

fn silence(env: Env) -> Result<Duration, Error> {
    let Some(text) = env(SILENCE_VARIABLE) else { return Ok(DEFAULT_SILENCE) };
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0);
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or_else(|| {
        Error::setting(
            format!("{SILENCE_VARIABLE} is not a positive number"),
            "Give the seconds that the server may stay silent, such as 600.",
        )
    })
}
