//! The model client, which sends a conversation and retries until a complete reply arrives or the
//! caller stops it.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;
use tracing::debug;

use crate::attempt_error::AttemptError;
use crate::cost_tracker::{AttemptCost, Reservation};
use crate::decoder::ReplyDecoder;
use crate::endpoint::Endpoint;
use crate::estimate::CostEstimate;
use crate::format::{OnProgress, ReplyBuilder, RequestParts};
use crate::http::HttpTransport;
use crate::prefix::PrefixHash;
use crate::{
    Conversation, CostTracker, Error, ModelReply, ModelSettings, Usage, WireFormat, ollama, retry,
};

const STOP_POLL: Duration = Duration::from_millis(25);

/// A blocking client for one model at one provider. Threads may share it.
pub struct Client {
    endpoint: Endpoint,
    http: HttpTransport,
    runtime: Runtime,
    /// The context window that the server has reported, which is set by `ask_for_window`.
    served_window: OnceLock<u32>,
}

/// What the client reports while a reply is streaming.
#[derive(Clone, Copy, Debug)]
pub enum ReplyProgress<'a> {
    /// More of the reply's text.
    Text(&'a str),
    /// More of the model's reasoning. It is reported only if the settings ask for it.
    Reasoning(&'a str),
    /// Attempt number `attempt` failed, so its text must be discarded. The next attempt starts
    /// after `delay`.
    Retry { attempt: u32, reason: &'a str, delay: Duration },
}

impl Client {
    /// Resolves the provider, key and address, reading environment variables through `env`. No
    /// request is sent.
    pub fn new(
        settings: &ModelSettings,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let endpoint = Endpoint::resolve(settings, env)?;
        let runtime = Builder::new_current_thread().enable_all().build();
        Ok(Client {
            http: HttpTransport::new(&endpoint),
            runtime: runtime.map_err(|error| Error::Start(error.to_string()))?,
            endpoint,
            served_window: OnceLock::new(),
        })
    }

    /// The model's full name, as `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    /// Whether the model's price is known, which a cost limit needs. A cost that the provider
    /// reports arrives only after the money is spent.
    pub fn can_count_cost(&self) -> bool {
        self.endpoint.can_count_cost()
    }

    /// The most tokens of input and output together, if that is known.
    pub fn context_window(&self) -> Option<u32> {
        self.endpoint.context_window.into_iter().chain(self.served_window()).min()
    }

    /// The window of a server that drops whatever does not fit it, with no error. It is known after
    /// [`Self::ask_for_window`].
    pub fn served_window(&self) -> Option<u32> {
        self.served_window.get().copied()
    }

    /// Asks such a server for its window. Returns it if it was not known before.
    pub fn ask_for_window(&self, stop: &dyn Fn() -> bool) -> Option<u32> {
        if !self.endpoint.quirks.is_ollama || self.served_window().is_some() {
            return None;
        }
        let tokens = self.run_until(stop, ollama::served_window(&self.http, &self.endpoint))??;
        self.served_window.set(tokens).ok().map(|()| tokens)
    }

    /// False only if the model is known to take no images.
    pub fn sees_images(&self) -> bool {
        self.endpoint.sees_images
    }

    /// A question that names the models most like this one, if it is not in the catalogue.
    pub fn suggestion(&self) -> Option<String> {
        self.endpoint.suggestion()
    }

    pub fn wire_format(&self) -> WireFormat {
        self.endpoint.format
    }

    /// The base URL, without the parts that may hold a secret.
    pub fn address(&self) -> String {
        self.endpoint.address()
    }

    /// The most tokens that a reply is allowed. `None` leaves that to the server.
    pub fn max_output_tokens(&self) -> Option<u32> {
        self.endpoint.max_output_tokens
    }

    /// Requests the model's next reply. A reply that breaks off is discarded and requested again.
    /// Once `stop` returns true, the call ends with [`Error::Stopped`].
    pub fn complete(
        &self,
        conversation: &Conversation,
        stop: &dyn Fn() -> bool,
        progress: &dyn Fn(ReplyProgress),
    ) -> Result<ModelReply, Error> {
        self.complete_within(&CostTracker::default(), conversation, stop, progress)
    }

    /// Like [`complete`](Self::complete), but charges every attempt to `tracker`. An attempt that
    /// could exceed the cost limit gets a lower output limit, or fails with [`Error::CostLimit`].
    pub fn complete_within(
        &self,
        tracker: &CostTracker,
        conversation: &Conversation,
        stop: &dyn Fn() -> bool,
        progress: &dyn Fn(ReplyProgress),
    ) -> Result<ModelReply, Error> {
        // The images may have been attached for another model.
        let text_only = (!self.sees_images()).then(|| conversation.without_images()).flatten();
        let reply = self.retry_loop(tracker, text_only.as_ref().unwrap_or(conversation), progress);
        self.run_until(stop, reply).unwrap_or(Err(Error::Stopped))
    }

    /// Runs `work` to its end, or returns `None` once `stop` returns true.
    fn run_until<T>(&self, stop: &dyn Fn() -> bool, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async {
            let stopped = async {
                while !stop() {
                    sleep(STOP_POLL).await;
                }
            };
            tokio::select! {
                biased;
                () = stopped => {}
                result = work => return Some(result),
            }
            // Let the runtime run once more so that it closes the connection, or the provider keeps
            // generating.
            sleep(STOP_POLL).await;
            None
        })
    }

    async fn retry_loop(
        &self,
        tracker: &CostTracker,
        conversation: &Conversation,
        progress: &dyn Fn(ReplyProgress),
    ) -> Result<ModelReply, Error> {
        let endpoint = &self.endpoint;
        let estimate =
            tracker.has_limit().then(|| CostEstimate::new(endpoint, conversation)).flatten();
        let on_progress = &|more: ReplyProgress| match more {
            ReplyProgress::Text("") | ReplyProgress::Reasoning("") => {}
            ReplyProgress::Reasoning(_) if !endpoint.shows_reasoning => {}
            more => progress(more),
        };
        let mut attempt = 1;
        loop {
            let Some(reservation) = tracker.reserve(estimate.as_ref())? else {
                sleep(STOP_POLL).await;
                continue;
            };
            let failure = match self.attempt(conversation, reservation, on_progress).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            // A command's token may have expired since the command ran.
            if attempt == 1 && failure.is_bad_key() && endpoint.credentials.expire() {
                attempt += 1;
                continue;
            }
            let reached = self.http.has_reached();
            let delay = retry::delay(&failure, attempt, endpoint.retry_delay, reached);
            debug!(attempt, kind = failure.kind(), retry_in = ?delay, "a request failed");
            let Some(delay) = delay else {
                return Err(failure.into_error(endpoint, attempt));
            };
            progress(ReplyProgress::Retry { attempt, reason: &failure.reason(endpoint), delay });
            sleep(delay).await;
            attempt += 1;
        }
    }

    /// Sends the request once. The reservation's cost is updated before every `await`, since the
    /// caller may drop this future at any of them.
    async fn attempt(
        &self,
        conversation: &Conversation,
        mut reservation: Reservation<'_>,
        on_progress: OnProgress<'_>,
    ) -> Result<ModelReply, AttemptError> {
        let endpoint = &self.endpoint;
        let max_output_tokens = reservation.budget.output_tokens.or(endpoint.max_output_tokens);
        let body =
            endpoint.format.body(&RequestParts { endpoint, conversation, max_output_tokens });
        reservation.cost_so_far = AttemptCost::AtLeast(Usage::default());
        let mut response = self.http.post(endpoint, body).await.inspect_err(|failure| {
            if matches!(
                failure,
                AttemptError::Unreachable(_)
                    | AttemptError::NoKey(_)
                    | AttemptError::Reported { .. }
            ) {
                reservation.cost_so_far = AttemptCost::Nothing;
            }
        })?;

        let mut decoder = ReplyDecoder::new(endpoint.format);
        if response.is_stream() {
            while !decoder.builder.is_closed()
                && let Some(bytes) = response.read().await?
            {
                let added = decoder.add_stream(bytes.as_ref(), on_progress);
                reservation.cost_so_far = self.cost_so_far(&*decoder.builder);
                added?;
            }
        } else {
            let added =
                decoder.builder.add_document(&response.read_to_string().await?, on_progress);
            reservation.cost_so_far = self.cost_so_far(&*decoder.builder);
            added?;
        }

        let usage = decoder.builder.usage().map(|usage| endpoint.with_cost(usage));
        let mut reply = decoder.finish(&conversation.messages)?;
        reply.usage = usage.unwrap_or_default();
        reply.reasoning.model = endpoint.name.clone();
        reply.reasoning.prefix = PrefixHash::whole(conversation).fingerprint();
        debug!(?usage, calls = reply.calls.len(), truncated = reply.truncated, "received a reply");
        Ok(reply)
    }

    fn cost_so_far(&self, builder: &dyn ReplyBuilder) -> AttemptCost {
        match builder.usage().map(|usage| self.endpoint.with_cost(usage)) {
            Some(usage) if builder.has_ended() => AttemptCost::Exactly(usage),
            usage => AttemptCost::AtLeast(usage.unwrap_or_default()),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("name", &self.endpoint.name)
            .field("address", &self.endpoint.address())
            .finish_non_exhaustive()
    }
}
