//! Serves one attempt's model requests: applies the limits, forwards each request, and records it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http_body_util::channel::{Channel, Sender};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, RETRY_AFTER};
use hyper::{HeaderMap, Request, Response};
use proofmark_model::Upstream;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::admission::upstream_for;
use super::tape::{RecordedResponse, ResponseOrigin, TapeReplayer, TapeTotals, TapeWriter};
use crate::{BenchLimits, Error, InstanceLimit};

const LARGEST_REQUEST: usize = 64 << 20;
/// The only request headers that are forwarded, since no others affect a provider's response.
const PASSED_HEADERS: [&str; 2] = ["anthropic-beta", "openai-beta"];

type Body = Channel<Bytes, &'static str>;

/// The relay's side of one attempt.
pub struct RelaySession {
    upstreams: Arc<[Upstream]>,
    limits: BenchLimits,
    state: Mutex<SessionState>,
}

struct SessionState {
    recorder: TapeWriter,
    playback: Option<TapeReplayer>,
    fault: Option<Error>,
    totals: TapeTotals,
    /// The dollars reserved for each request in flight, by the request's number.
    in_flight: BTreeMap<u64, f64>,
    counted: CountedRequest,
    requests: u64,
    tasks: JoinSet<()>,
}

/// One request, and as much of its response as has arrived. Dropping it records both on the tape,
/// so an aborted request is recorded too.
struct RelayExchange<'a> {
    session: &'a RelaySession,
    number: u64,
    request: &'a str,
    answer: RecordedResponse,
    head: Option<oneshot::Sender<Response<Body>>>,
}

impl RelaySession {
    pub fn new(
        upstreams: Arc<[Upstream]>,
        limits: BenchLimits,
        recorder: TapeWriter,
        playback: Option<TapeReplayer>,
    ) -> Arc<Self> {
        let (totals, in_flight, counted, tasks) = Default::default();
        let state = SessionState {
            recorder,
            playback,
            fault: None,
            totals,
            in_flight,
            counted,
            requests: 0,
            tasks,
        };
        Arc::new(Self { upstreams, limits, state: Mutex::new(state) })
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.state().tasks.spawn(task);
    }

    /// Aborts all tasks of the session, which closes its connections to clients and providers.
    pub async fn end(&self) {
        loop {
            let mut tasks = mem::take(&mut self.state().tasks);
            if tasks.is_empty() {
                return;
            }
            tasks.shutdown().await;
        }
    }

    pub fn recording_fault(&self) -> Option<Error> {
        self.state().fault.take()
    }

    pub async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let (asked, body) = request.into_parts();
        let body = Limited::new(body, LARGEST_REQUEST).collect().await.unwrap_or_default();
        let body = String::from_utf8_lossy(&body.to_bytes()).into_owned();
        let ((head, response), session) = (oneshot::channel(), self.clone());
        self.spawn(async move {
            session.exchange(&body, head).execute(asked.uri.path(), &asked.headers).await;
        });
        Ok(response.await.unwrap_or_else(|_| open(503, None, None).1))
    }

    fn exchange<'a>(
        &'a self,
        request: &'a str,
        head: oneshot::Sender<Response<Body>>,
    ) -> RelayExchange<'a> {
        let mut state = self.state();
        state.requests += 1;
        let (number, answer) = (state.requests, RecordedResponse::default());
        RelayExchange { session: self, number, request, answer, head: Some(head) }
    }

    /// Reserves a step and money for a request, and returns the body to send, whose output limit
    /// may have been lowered to fit the budget. `None` means that the request must wait until other
    /// requests release their reservations.
    fn admit(
        &self,
        number: u64,
        upstream: &Upstream,
        request: &str,
    ) -> Result<Option<String>, InstanceLimit> {
        let mut state = self.state();
        if state.totals.steps as usize + state.in_flight.len() >= self.limits.max_steps as usize {
            return Err(InstanceLimit::Steps);
        }
        let Some(most) = self.limits.max_cost else {
            state.in_flight.insert(number, 0.0);
            return Ok(Some(request.into()));
        };
        let left =
            most - state.totals.usage.cost.unwrap_or(0.0) - state.in_flight.values().sum::<f64>();
        let is_alone = state.in_flight.is_empty();
        match upstream.cap_cost(left, request, max_input_tokens(request, &state.counted)) {
            Some(affordable) if is_alone || !affordable.is_output_reduced => {
                state.in_flight.insert(number, affordable.dollars);
                Ok(Some(affordable.body))
            }
            _ if is_alone => Err(InstanceLimit::Cost),
            _ => Ok(None),
        }
    }

    fn state(&self) -> MutexGuard<'_, SessionState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RelayExchange<'_> {
    async fn execute(mut self, path: &str, headers: &HeaderMap) {
        let session = self.session;
        let played = session.state().playback.as_mut().map(|tape| tape.answer(self.request));
        self.answer = match played {
            Some(Some(recorded)) => recorded,
            Some(None) => refusal(ResponseOrigin::Relay, "the tape has no more answers"),
            None => match upstream_for(&session.upstreams, path, self.request) {
                Err(why) => refusal(ResponseOrigin::Relay, &why),
                Ok(upstream) => match self.ask(upstream, headers).await {
                    Ok(()) => return,
                    Err(instead) => instead,
                },
            },
        };
        let mut body = self.begin(None);
        let whole = self.answer.response.clone();
        // Dropping records the exchange. That must happen before the client gets the response and
        // can send its next request.
        drop(self);
        let _ = body.send_data(whole.into()).await;
    }

    /// Streams the provider's response to the client. If a limit is reached or the provider is
    /// unreachable, returns the error response to send in its place.
    async fn ask(
        &mut self,
        upstream: &Upstream,
        headers: &HeaderMap,
    ) -> Result<(), RecordedResponse> {
        let reached =
            |limit| refusal(ResponseOrigin::Limit(limit), &format!("the {limit} limit is reached"));
        let request = loop {
            match self.session.admit(self.number, upstream, self.request).map_err(reached)? {
                Some(request) => break request,
                None => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        };
        let value = |name: &str| Some((name.into(), headers.get(name)?.to_str().ok()?.into()));
        let passed: Vec<_> = PASSED_HEADERS.into_iter().filter_map(value).collect();
        let mut relayed = upstream.post(&passed, request).await.map_err(|error| {
            let why = error.to_string();
            RecordedResponse {
                status: 502,
                fault: Some(why.clone()),
                ..refusal(ResponseOrigin::Provider, &why)
            }
        })?;
        (self.answer.status, self.answer.content_type) =
            (relayed.status, relayed.content_type.take());
        let mut body = self.begin(relayed.retry_after.as_deref());
        loop {
            let read = relayed.read().await;
            // Note a provider's failure before passing it on, because the client may then end the
            // attempt at once.
            self.answer.fault = relayed.provider_error();
            let Ok(piece) = read else {
                body.abort("the provider's answer broke off");
                break;
            };
            let Some(piece) = piece else { break };
            self.answer.response.push_str(&piece);
            self.answer.usage = relayed.usage().unwrap_or_default();
            if body.send_data(piece.into()).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Sends the response's status and headers, and returns the channel for its body.
    fn begin(&mut self, retry_after: Option<&str>) -> Sender<Bytes, &'static str> {
        let (body, response) =
            open(self.answer.status, self.answer.content_type.as_deref(), retry_after);
        // If the client has disconnected, sending the body will fail, so this error can be ignored.
        let _ = self.head.take().map(|head| head.send(response));
        body
    }
}

impl Drop for RelayExchange<'_> {
    fn drop(&mut self) {
        let mut state = self.session.state();
        state.in_flight.remove(&self.number);
        tracing::debug!(origin = ?self.answer.origin, status = self.answer.status, "relayed a request");
        state.totals.count(&self.answer);
        if let tokens @ 1.. = self.answer.usage.input_tokens
            && self.session.limits.max_cost.is_some()
        {
            state.counted = CountedRequest { request: self.request.into(), tokens };
        }
        if let Err(error) = state.recorder.record(self.request, mem::take(&mut self.answer)) {
            state.fault = Some(error);
        }
    }
}

/// An HTTP 400 response, in a shape that the clients of every wire format can parse. No client
/// retries this status.
fn refusal(origin: ResponseOrigin, why: &str) -> RecordedResponse {
    let error = json!({"type": "invalid_request_error", "message": format!("relay: {why}")});
    RecordedResponse {
        origin,
        status: 400,
        content_type: Some("application/json".into()),
        response: json!({"type": "error", "error": error}).to_string(),
        ..RecordedResponse::default()
    }
}

fn open(
    status: u16,
    content_type: Option<&str>,
    retry_after: Option<&str>,
) -> (Sender<Bytes, &'static str>, Response<Body>) {
    let (sender, body) = Channel::new(1);
    let mut response = Response::new(body);
    *response.status_mut() = status.try_into().unwrap_or(hyper::StatusCode::BAD_GATEWAY);
    for (name, value) in [(CONTENT_TYPE, content_type), (RETRY_AFTER, retry_after)] {
        response.headers_mut().extend(value.and_then(|it| it.parse().ok()).map(|it| (name, it)));
    }
    (sender, response)
}

/// The last request whose input tokens the provider reported, and that number.
#[derive(Default)]
struct CountedRequest {
    request: String,
    tokens: u64,
}

/// An upper bound on a request's input tokens. The prefix and suffix that it shares with the
/// `counted` request have at most as many tokens as that whole request, and each other byte is at
/// most one token.
fn max_input_tokens(request: &str, counted: &CountedRequest) -> u64 {
    let (new, old) = (request.as_bytes(), counted.request.as_bytes());
    let start = new.iter().zip(old).take_while(|(a, b)| a == b).count();
    let ends = new[start..].iter().rev().zip(old[start..].iter().rev());
    let added = new.len() - start - ends.take_while(|(a, b)| a == b).count();
    (new.len() as u64).min(counted.tokens + added as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_new_counts_by_the_byte() {
        let counted = CountedRequest { request: "[the first message], tools".into(), tokens: 7 };
        for (request, tokens) in [("[the first message, more], tools", 13), ("other", 5)] {
            assert_eq!(max_input_tokens(request, &counted), tokens);
        }
    }
}
