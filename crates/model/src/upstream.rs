//! The provider's side of a relay. It forwards other programs' requests with the API key added,
//! counts the usage in each response, and removes the key from the response.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::WireFormat;
use crate::attempt_error::AttemptError;
use crate::credentials::KeySource;
use crate::decoder::ReplyDecoder;
use crate::endpoint::Endpoint;
use crate::estimate::CostEstimate;
use crate::http::{HttpResponse, HttpTransport, is_loopback};
use crate::presets::relay_preset_for;
use crate::sse::MAX_EVENT_BYTES;
use crate::{Error, ModelSettings, Usage};

/// A shorter key is not removed from responses. Such keys are dummies for local servers, like
/// `none`, and may also be ordinary words.
const SHORTEST_SECRET: usize = 12;

/// The model that a relay forwards requests to. Its async methods need a tokio runtime.
pub struct Upstream {
    endpoint: Endpoint,
    http: HttpTransport,
    config: UpstreamConfig,
}

/// The settings and environment variables needed to create the same [`Upstream`] on another
/// machine. They include the API key.
#[derive(Clone, Serialize, Deserialize)]
pub struct UpstreamConfig {
    #[serde(rename = "choice")]
    settings: ModelSettings,
    variables: BTreeMap<String, String>,
}

/// The flag and environment variables that point a Proofmark with no config at a relay to an
/// [`Upstream`].
#[derive(Clone, Debug)]
pub struct RelayClientSettings {
    /// The value for `--model`.
    pub model: String,
    pub base_url_variable: &'static str,
    pub key_variable: &'static str,
}

/// A provider's response, of any status. Reading it also counts its usage.
pub struct RelayedResponse<'a> {
    pub status: u16,
    pub content_type: Option<String>,
    pub retry_after: Option<String>,
    endpoint: &'a Endpoint,
    response: HttpResponse,
    decoder: ReplyDecoder,
    buffered: Vec<u8>,
    failure: Option<AttemptError>,
}

/// A request body whose output limit keeps its cost within `dollars`.
pub struct CappedRequest {
    pub body: String,
    pub dollars: f64,
    /// Whether the output limit is lower than the original request asked for.
    pub is_output_reduced: bool,
}

impl Upstream {
    /// Resolves the provider, key and address, reading environment variables through `env`. No
    /// request is sent.
    pub fn new(
        settings: &ModelSettings,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let read = RefCell::new(BTreeMap::new());
        let recording_env = |name: &str| {
            env(name).inspect(|it| _ = read.borrow_mut().insert(name.into(), it.clone()))
        };
        let endpoint = Endpoint::resolve(settings, &recording_env)?;
        let config = UpstreamConfig { settings: settings.clone(), variables: read.into_inner() };
        Ok(Self { http: HttpTransport::new(&endpoint), endpoint, config })
    }

    pub fn from_config(
        UpstreamConfig { settings, variables }: &UpstreamConfig,
    ) -> Result<Self, Error> {
        Self::new(settings, &|name| variables.get(name).cloned())
    }

    pub fn config(&self) -> &UpstreamConfig {
        &self.config
    }

    /// Whether the key comes from a command, which can run only on this machine.
    pub fn has_key_command(&self) -> bool {
        matches!(self.endpoint.credentials.source, KeySource::Command { .. })
    }

    pub fn is_on_loopback(&self) -> bool {
        is_loopback(&self.endpoint.base_url)
    }

    /// The model's full name, as `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    /// The model's name without its provider, as it appears in a request's body.
    pub fn model(&self) -> &str {
        &self.endpoint.model
    }

    /// The base URL, without the parts that may hold a secret.
    pub fn address(&self) -> String {
        self.endpoint.address()
    }

    /// The path that the wire format appends to a base URL.
    pub fn path(&self) -> String {
        self.endpoint.format.path("")
    }

    /// Whether the model's price is known, which a cost limit needs. A cost that the provider
    /// reports arrives only after the money is spent.
    pub fn can_count_cost(&self) -> bool {
        self.endpoint.can_count_cost()
    }

    /// Makes a request of `input_tokens` cost at most `dollars`, by lowering its output limit if
    /// needed. Returns `None` if no useful reply is affordable.
    pub fn cap_cost(&self, dollars: f64, body: &str, input_tokens: u64) -> Option<CappedRequest> {
        const NAMES: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        // Keep the exact bytes of each field, since the provider's cache depends on them.
        let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(body).ok()?;
        let asked =
            NAMES.iter().find_map(|name| Some((*name, fields.get(*name)?.get().parse().ok()?)));
        let usual = if self.endpoint.format == WireFormat::Responses { NAMES[2] } else { NAMES[0] };
        let (name, most) = asked.unwrap_or((usual, self.endpoint.output_ceiling()));
        let estimate = CostEstimate::of(&self.endpoint, input_tokens, most)?;
        let budget = estimate.within(dollars)?;
        let is_output_reduced = !estimate.fits_fully_in(&budget);
        let body = match budget.output_tokens.filter(|_| is_output_reduced || asked.is_none()) {
            None => body.to_owned(),
            Some(tokens) => {
                fields.insert(name.into(), serde_json::value::to_raw_value(&tokens).ok()?);
                serde_json::to_string(&fields).ok()?
            }
        };
        Some(CappedRequest { body, dollars: budget.dollars, is_output_reduced })
    }

    pub fn client_settings(&self) -> RelayClientSettings {
        let provider = relay_preset_for(&self.endpoint.name, self.endpoint.format);
        let variables = provider.base_url_variable.zip(provider.key_variable);
        let (base_url_variable, key_variable) = variables.expect("every preset names both");
        let model = format!("{}/{}", provider.name, self.endpoint.model);
        RelayClientSettings { model, base_url_variable, key_variable }
    }

    /// Sends `body` unchanged, with the API key and `headers`. It is never retried.
    pub async fn post(
        &self,
        headers: &[(String, String)],
        body: String,
    ) -> Result<RelayedResponse<'_>, Error> {
        let endpoint = &self.endpoint;
        let sent = self.http.send(endpoint, headers, body).await;
        let response = sent.map_err(|failure| failure.into_error(endpoint, 1))?;
        Ok(RelayedResponse {
            status: response.status(),
            content_type: response.header("content-type").map(Into::into),
            retry_after: response.header("retry-after").map(Into::into),
            endpoint,
            response,
            decoder: ReplyDecoder::new(endpoint.format),
            buffered: Vec::new(),
            failure: None,
        })
    }
}

impl RelayedResponse<'_> {
    /// The next complete lines of a stream, or the whole body of any other response. Returns `None`
    /// at the end.
    pub async fn read(&mut self) -> Result<Option<String>, Error> {
        let bytes = match self.next_piece().await {
            Ok(bytes) => bytes,
            Err(failure) => {
                let reason = self.failure.insert(failure).reason(self.endpoint);
                return Err(Error::Unavailable { attempts: 1, reason });
            }
        };
        let (text, is_success) =
            (String::from_utf8_lossy(&bytes), (200..300).contains(&self.status));
        let decoded = match (is_success, bytes.is_empty()) {
            (false, _) => Err(AttemptError::from_status(self.status, &text, None)),
            (true, true) => {
                self.decoder.builder.has_ended().then_some(()).ok_or(AttemptError::ended_early())
            }
            (true, false) if self.response.is_stream() => self.decoder.add_stream(&bytes, &|_| ()),
            (true, false) => self.decoder.builder.add_document(&text, &|_| ()),
        };
        self.failure = self.failure.take().or(decoded.err());
        if bytes.is_empty() {
            return Ok(None);
        }
        Ok(Some(match self.endpoint.credentials.key().filter(|key| key.len() >= SHORTEST_SECRET) {
            Some(key) => text.replace(&key, "[key]"),
            None => text.into_owned(),
        }))
    }

    /// A description of the provider's failure so far, if any. A failure that the request itself
    /// caused does not count.
    pub fn provider_error(&self) -> Option<String> {
        let failure = self.failure.as_ref().filter(|it| it.is_provider_fault())?;
        Some(failure.reason(self.endpoint))
    }

    /// The usage that the provider has reported so far.
    pub fn usage(&self) -> Option<Usage> {
        self.decoder.builder.usage().map(|usage| self.endpoint.with_cost(usage))
    }

    /// Reads up to the end of a line, so that an API key is never split between two pieces.
    async fn next_piece(&mut self) -> Result<Vec<u8>, AttemptError> {
        while let Some(bytes) = self.response.read().await? {
            let (bytes, before) = (bytes.as_ref(), self.buffered.len());
            self.buffered.extend_from_slice(bytes);
            let end = bytes.iter().rposition(|byte| *byte == b'\n');
            if let Some(end) = end.filter(|_| self.response.is_stream()) {
                let rest = self.buffered.split_off(before + end + 1);
                return Ok(mem::replace(&mut self.buffered, rest));
            } else if self.buffered.len() > MAX_EVENT_BYTES {
                return Err(AttemptError::oversized("the body", MAX_EVENT_BYTES));
            }
        }
        Ok(mem::take(&mut self.buffered))
    }
}
