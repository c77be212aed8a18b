//! A provider as a relay sees it: other programs' requests go out with the key, and the answers
//! come back metered and without it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::WireFormat;
use crate::choice::Endpoint;
use crate::decoder::Decoder;
use crate::events::MAX_EVENT_BYTES;
use crate::failure::Failure;
use crate::http::{Answer, Http, is_loopback};
use crate::presets::stand_in_for;
use crate::quote::Quote;
use crate::{Error, ModelChoice, Usage};

/// Shorter keys are the dummies that local servers take, such as `none`, and are words too.
const SHORTEST_SECRET: usize = 12;

/// One model at one provider. Its calls need a tokio runtime.
pub struct Upstream {
    endpoint: Endpoint,
    http: Http,
    recipe: Recipe,
}

/// All that it takes to make the same [`Upstream`] on another machine. It holds the key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    choice: ModelChoice,
    variables: BTreeMap<String, String>,
}

/// How a Proofmark with no config of its own is aimed at a relay to an [`Upstream`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StandIn {
    /// For `--model`.
    pub model: String,
    pub base_url_variable: &'static str,
    pub key_variable: &'static str,
}

/// A provider's answer, of any status.
pub struct Relayed<'a> {
    pub status: u16,
    pub content_type: Option<String>,
    pub retry_after: Option<String>,
    endpoint: &'a Endpoint,
    answer: Answer,
    decoder: Decoder,
    held: Vec<u8>,
    failure: Option<Failure>,
}

/// A request that cannot cost more than `dollars`.
#[non_exhaustive]
pub struct Affordable {
    pub body: String,
    pub dollars: f64,
    /// Whether its reply has less room than it asked for.
    pub is_cut: bool,
}

impl Upstream {
    /// Settles the provider, key and address, reading variables through `env`. Sends nothing.
    pub fn new(choice: &ModelChoice, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let read = RefCell::new(BTreeMap::new());
        let note = |name: &str| {
            env(name).inspect(|it| _ = read.borrow_mut().insert(name.into(), it.clone()))
        };
        let endpoint = Endpoint::resolve(choice, &note)?;
        let recipe = Recipe { choice: choice.clone(), variables: read.into_inner() };
        Ok(Self { http: Http::new(&endpoint), endpoint, recipe })
    }

    pub fn from_recipe(Recipe { choice, variables }: &Recipe) -> Result<Self, Error> {
        Self::new(choice, &|name| variables.get(name).cloned())
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub fn is_on_loopback(&self) -> bool {
        is_loopback(&self.endpoint.base_url)
    }

    /// `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    /// The name that a request's body holds.
    pub fn model(&self) -> &str {
        &self.endpoint.model
    }

    /// The base URL, without the parts that may hold a secret.
    pub fn address(&self) -> String {
        self.endpoint.address()
    }

    /// What its wire format adds to a base URL.
    pub fn path(&self) -> String {
        self.endpoint.format.path("")
    }

    /// Whether the price is known. A cost that a provider reports comes too late to keep a limit.
    pub fn can_count_cost(&self) -> bool {
        self.endpoint.can_count_cost()
    }

    /// Makes sure that a request with so many input tokens costs at most `dollars`, by lowering its
    /// limit on the reply if need be. `None` if no reply worth having fits.
    pub fn within(&self, dollars: f64, body: &str, input_tokens: u64) -> Option<Affordable> {
        const NAMES: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        // Each field keeps its very bytes, which the provider's cache goes by.
        let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(body).ok()?;
        let asked =
            NAMES.iter().find_map(|name| Some((*name, fields.get(*name)?.get().parse().ok()?)));
        let usual = if self.endpoint.format == WireFormat::Responses { NAMES[2] } else { NAMES[0] };
        let (name, most) = asked.unwrap_or((usual, self.endpoint.output_ceiling()));
        let quote = Quote::of(&self.endpoint, input_tokens, most)?;
        let allowance = quote.within(dollars)?;
        let is_cut = !quote.is_met_by(&allowance);
        let body = match allowance.output_tokens.filter(|_| is_cut || asked.is_none()) {
            None => body.to_owned(),
            Some(tokens) => {
                fields.insert(name.into(), serde_json::value::to_raw_value(&tokens).ok()?);
                serde_json::to_string(&fields).ok()?
            }
        };
        Some(Affordable { body, dollars: allowance.dollars, is_cut })
    }

    pub fn stand_in(&self) -> StandIn {
        let provider = stand_in_for(&self.endpoint.name, self.endpoint.format);
        let variables = provider.base_url_variable.zip(provider.key_variable);
        let (base_url_variable, key_variable) = variables.expect("every preset names both");
        let model = format!("{}/{}", provider.name, self.endpoint.model);
        StandIn { model, base_url_variable, key_variable }
    }

    /// Sends `body` as it is, once, with the key and `headers`.
    pub async fn post(
        &self,
        headers: &[(String, String)],
        body: String,
    ) -> Result<Relayed<'_>, Error> {
        let endpoint = &self.endpoint;
        let sent = self.http.send(endpoint, headers, body).await;
        let answer = sent.map_err(|failure| failure.into_error(endpoint, 1))?;
        Ok(Relayed {
            status: answer.status(),
            content_type: answer.header("content-type").map(Into::into),
            retry_after: answer.header("retry-after").map(Into::into),
            endpoint,
            answer,
            decoder: Decoder::new(endpoint.format),
            held: Vec::new(),
            failure: None,
        })
    }
}

impl Relayed<'_> {
    /// A stream's next whole lines, or any other answer in one piece. `None` at the end.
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
            (false, _) => Err(Failure::from_status(self.status, &text, None)),
            (true, true) => {
                self.decoder.draft.has_ended().then_some(()).ok_or(Failure::ended_early())
            }
            (true, false) if self.answer.is_stream() => self.decoder.add_stream(&bytes, &|_| ()),
            (true, false) => self.decoder.draft.add_document(&text, &|_| ()),
        };
        self.failure = self.failure.take().or(decoded.err());
        if bytes.is_empty() {
            return Ok(None);
        }
        Ok(Some(match self.endpoint.key.as_ref().filter(|key| key.len() >= SHORTEST_SECRET) {
            Some(key) => text.replace(key, "[key]"),
            None => text.into_owned(),
        }))
    }

    /// How the provider has failed so far, unless it was the request that was at fault.
    pub fn fault(&self) -> Option<String> {
        let failure = self.failure.as_ref().filter(|it| it.is_the_providers())?;
        Some(failure.reason(self.endpoint))
    }

    /// What the provider has counted so far.
    pub fn usage(&self) -> Option<Usage> {
        self.decoder.draft.usage().map(|usage| self.endpoint.priced(usage))
    }

    /// Never ends inside a line, so never inside a key.
    async fn next_piece(&mut self) -> Result<Vec<u8>, Failure> {
        while let Some(bytes) = self.answer.read().await? {
            let (bytes, before) = (bytes.as_ref(), self.held.len());
            self.held.extend_from_slice(bytes);
            let end = bytes.iter().rposition(|byte| *byte == b'\n');
            if let Some(end) = end.filter(|_| self.answer.is_stream()) {
                let rest = self.held.split_off(before + end + 1);
                return Ok(mem::replace(&mut self.held, rest));
            } else if self.held.len() > MAX_EVENT_BYTES {
                return Err(Failure::oversized("the body", MAX_EVENT_BYTES));
            }
        }
        Ok(mem::take(&mut self.held))
    }
}
