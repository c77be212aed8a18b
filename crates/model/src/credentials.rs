//! The key and the further headers that go with each request to a provider.

use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName};
use tokio::sync::oneshot;

use crate::endpoint::Env;
use crate::provider::Provider;
use crate::{Error, ProviderConfig, WireFormat, headers};

/// How long a command's key is used before the command runs again. Clouds' tokens last an hour.
const KEY_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// Long enough for the user to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
/// A shorter header value may be an ordinary word of a message.
const MIN_PRIVATE_BYTES: usize = 8;

/// What identifies the user to a provider. It does not implement `Debug`, since it holds the key.
pub(crate) struct Credentials {
    pub source: KeySource,
    is_bearer: bool,
    /// The key in use, and when it was obtained.
    key: Mutex<Option<(String, Instant)>>,
    /// Held while the key's command runs, so that parallel agents prompt the user only once.
    refreshing: tokio::sync::Mutex<()>,
    headers: HeaderMap,
}

/// Where the key comes from.
#[derive(Clone, Debug)]
pub enum KeySource {
    None,
    Variable(String),
    /// `is_configured` is false for a built-in provider's own command, which is safe to show.
    Command {
        line: String,
        is_configured: bool,
    },
}

impl Credentials {
    pub fn resolve(
        provider: &Provider,
        config: Option<&ProviderConfig>,
        env: Env,
    ) -> Result<Self, Error> {
        let variables = [provider.key_variable, provider.token_variable];
        let set = variables.into_iter().flatten().find_map(|name| Some((name, env(name)?)));
        let command =
            |line: &str, is_configured| KeySource::Command { line: line.into(), is_configured };
        let (source, key) = match (config.and_then(|it| it.key_command.as_deref()), set) {
            (Some(line), _) => (command(line, true), None),
            (None, Some((name, key))) if is_plain_key(&key) => {
                (KeySource::Variable(name.into()), Some(key))
            }
            (None, Some((name, _))) => {
                return Err(Error::setting(
                    format!("{name} holds characters that no key has"),
                    "Copy the key again, with no spaces or line breaks.",
                ));
            }
            (None, None) if let Some(line) = provider.token_command => (command(line, false), None),
            (None, None) => (without_key(provider)?, None),
        };
        let is_token =
            matches!(&source, KeySource::Variable(name) if provider.token_variable == Some(name));
        Ok(Self {
            is_bearer: is_token
                || provider.quirks.has_bearer_key
                || provider.format != WireFormat::Messages,
            source,
            key: Mutex::new(key.map(|key| (key, Instant::now()))),
            refreshing: tokio::sync::Mutex::default(),
            headers: headers::resolve(provider, config, env)?,
        })
    }

    /// The key that was last used, if there is one.
    pub fn key(&self) -> Option<String> {
        self.current().as_ref().map(|(key, _)| key.clone())
    }

    /// Removes the key and the headers' values from `text`, since a server may echo them.
    pub fn removed_from(&self, text: String) -> String {
        let values = self.headers.values().filter_map(|it| it.to_str().ok());
        let values = values.map(|it| it.strip_prefix("Bearer ").unwrap_or(it));
        let text = values
            .filter(|it| it.len() >= MIN_PRIVATE_BYTES)
            .fold(text, |text, it| text.replace(it, "[header]"));
        self.key().into_iter().fold(text, |text, key| text.replace(&key, "[key]"))
    }

    /// Makes the next request run the key's command again. Returns false if there is no command.
    pub fn expire(&self) -> bool {
        matches!(self.source, KeySource::Command { .. }) && self.current().take().is_some()
    }

    /// The headers for a request. The error says why the key's command gave no key.
    pub async fn headers(&self) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        if let Some(key) = self.fresh_key().await? {
            let (name, value) = match self.is_bearer {
                true => (AUTHORIZATION, format!("Bearer {key}")),
                false => (HeaderName::from_static("x-api-key"), key),
            };
            headers.insert(name, value.parse().expect("a key is printable ASCII"));
        }
        headers.extend(self.headers.clone());
        Ok(headers)
    }

    async fn fresh_key(&self) -> Result<Option<String>, String> {
        let KeySource::Command { line, .. } = &self.source else { return Ok(self.key()) };
        let _only_one = self.refreshing.lock().await;
        let known = self.current().clone().filter(|(_, since)| since.elapsed() < KEY_LIFETIME);
        if let Some((key, _)) = known {
            return Ok(Some(key));
        }
        // A thread of its own, since the runtime would wait for a blocking task after Ctrl-C.
        let ((sender, printed), line) = (oneshot::channel(), line.clone());
        thread::spawn(move || sender.send(key_from_command(&line)));
        let printed = tokio::time::timeout(COMMAND_TIMEOUT, printed).await;
        let key = printed.ok().and_then(Result::ok).ok_or("it did not end in two minutes")??;
        *self.current() = Some((key.clone(), Instant::now()));
        Ok(Some(key))
    }

    fn current(&self) -> MutexGuard<'_, Option<(String, Instant)>> {
        self.key.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl KeySource {
    /// The source as a message names it.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::None => "the request".into(),
            Self::Variable(name) => name.clone(),
            Self::Command { is_configured: true, .. } => "`key_command`".into(),
            Self::Command { line, .. } => format!("`{line}`"),
        }
    }
}

fn without_key(provider: &Provider) -> Result<KeySource, Error> {
    let Some(variable) = provider.key_variable else { return Ok(KeySource::None) };
    let hint = match provider.key_source {
        Some(source) => format!("Get a key at {source} and export it as {variable}."),
        None if provider.is_built_in() => return Ok(KeySource::Variable(variable.into())),
        None => format!(
            "Export the key as {variable}, or change `key_variable` in [providers.{}].",
            provider.name
        ),
    };
    Err(Error::setting(format!("{variable} is not set"), hint))
}

fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic())
}

fn key_from_command(line: &str) -> Result<String, String> {
    // The command runs outside the sandbox, so it must not start among files that an agent writes.
    let ran =
        Command::new("/bin/sh").args(["-c", line]).current_dir("/").stdin(Stdio::null()).output();
    let ran = ran.map_err(|error| error.to_string())?;
    let key = String::from_utf8_lossy(&ran.stdout).trim().to_owned();
    if !ran.status.success() {
        let errors = String::from_utf8_lossy(&ran.stderr);
        Err(format!("it failed ({}) {}", ran.status, errors.trim()))
    } else if is_plain_key(&key) {
        proofmark_secrets::learn("key_command", &key);
        Ok(key)
    } else {
        Err("it must print the key alone, on one line".into())
    }
}
