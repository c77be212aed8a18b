//! The further HTTP headers that a user gives a provider, in config or in a variable.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::endpoint::Env;
use crate::provider::Provider;
use crate::{Error, ProviderConfig};

/// The headers for `provider`. Any secret in them is registered for redaction.
pub(crate) fn resolve(
    provider: &Provider,
    config: Option<&ProviderConfig>,
    env: Env,
) -> Result<HeaderMap, Error> {
    let listed = provider.headers_variable.and_then(env).unwrap_or_default();
    let listed = listed.lines().filter_map(|line| line.split_once(':'));
    let listed = listed.map(|(name, value)| Ok((name, value.to_owned())));
    let configured = config.into_iter().flat_map(|it| &it.headers);
    let configured = configured.map(|(name, value)| Ok((&**name, expanded(value, env)?)));
    let mut headers = HeaderMap::new();
    for header in listed.chain(configured) {
        let (name, value): (&str, String) = header?;
        let (name, value) = (name.trim(), value.trim());
        match value.strip_prefix("Bearer ") {
            Some(token) => proofmark_secrets::learn(name, token),
            None => proofmark_secrets::learn_variable(&as_variable(name), value),
        }
        let parsed = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
        let (name, value) = parsed.ok_or_else(|| {
            Error::setting(
                format!("the header {name:?} of {} is not valid", provider.name),
                "A name has no spaces or colons, and a value is one line.",
            )
        })?;
        headers.insert(name, value);
    }
    Ok(headers)
}

/// A header's name in the form of a variable's, by which secrets are recognised.
fn as_variable(header: &str) -> String {
    header.to_uppercase().replace('-', "_")
}

impl ProviderConfig {
    /// The environment variables that hold this provider's secrets.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        let in_headers = self.headers.iter().flat_map(|(header, value)| {
            let names = value.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
            names.filter(move |name| {
                let found = std::env::var(name).unwrap_or_default();
                value.starts_with("Bearer ")
                    || [*name, &*as_variable(header)]
                        .iter()
                        .any(|it| proofmark_secrets::is_secret_variable(it, &found))
            })
        });
        self.key_variable.as_deref().into_iter().chain(in_headers)
    }
}

/// Replaces each `${NAME}` with that environment variable.
fn expanded(text: &str, env: Env) -> Result<String, Error> {
    let reference =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (name, after))) = reference else { return Ok(text.into()) };
    let unset = || Error::setting(format!("{name} is not set"), "A provider's `headers` need it.");
    Ok([before, &env(name).ok_or_else(unset)?, &expanded(after, env)?].concat())
}
