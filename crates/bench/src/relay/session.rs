//! Answers one attempt's requests.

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
use super::tape::{Answer, Meter, Origin, Playback, Recorder};
use super::tokens::{Counted, most_input_tokens};
use crate::{Error, Limit, Limits};

const LARGEST_REQUEST: usize = 64 << 20;
/// Of a client's headers, only these mean anything to a provider's answer.
const PASSED_HEADERS: [&str; 2] = ["anthropic-beta", "openai-beta"];

type Body = Channel<Bytes, &'static str>;

pub struct Session {
    upstreams: Arc<[Upstream]>,
    limits: Limits,
    state: Mutex<State>,
}

struct State {
    recorder: Recorder,
    playback: Option<Playback>,
    fault: Option<Error>,
    meter: Meter,
    /// The dollars set aside for the answers that are not on the tape yet, by their number.
    under_way: BTreeMap<u64, f64>,
    counted: Counted,
    requests: u64,
    tasks: JoinSet<()>,
}

/// One request and as much of its answer as there is. It is recorded however it ends.
struct Exchange<'a> {
    session: &'a Session,
    number: u64,
    request: &'a str,
    answer: Answer,
    head: Option<oneshot::Sender<Response<Body>>>,
}

impl Session {
    pub fn new(
        upstreams: Arc<[Upstream]>,
        limits: Limits,
        recorder: Recorder,
        playback: Option<Playback>,
    ) -> Arc<Self> {
        let (meter, under_way, counted, tasks) = Default::default();
        let state = State {
            recorder,
            playback,
            fault: None,
            meter,
            under_way,
            counted,
            requests: 0,
            tasks,
        };
        Arc::new(Self { upstreams, limits, state: Mutex::new(state) })
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.state().tasks.spawn(task);
    }

    /// Hangs up on everyone, providers too.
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
            session.exchange(&body, head).carry_out(asked.uri.path(), &asked.headers).await;
        });
        Ok(response.await.unwrap_or_else(|_| open(503, None, None).1))
    }

    fn exchange<'a>(
        &'a self,
        request: &'a str,
        head: oneshot::Sender<Response<Body>>,
    ) -> Exchange<'a> {
        let mut state = self.state();
        state.requests += 1;
        let (number, answer) = (state.requests, Answer::default());
        Exchange { session: self, number, request, answer, head: Some(head) }
    }

    /// Counts a request as under way, unless a limit is reached, and returns the body to send. `None`
    /// means to wait for others to give back the money that they have set aside.
    fn admit(
        &self,
        number: u64,
        upstream: &Upstream,
        request: &str,
    ) -> Result<Option<String>, Limit> {
        let mut state = self.state();
        if state.meter.steps as usize + state.under_way.len() >= self.limits.max_steps as usize {
            return Err(Limit::Steps);
        }
        let Some(most) = self.limits.max_cost else {
            state.under_way.insert(number, 0.0);
            return Ok(Some(request.into()));
        };
        let left =
            most - state.meter.usage.cost.unwrap_or(0.0) - state.under_way.values().sum::<f64>();
        let is_alone = state.under_way.is_empty();
        match upstream.within(left, request, most_input_tokens(request, &state.counted)) {
            Some(affordable) if is_alone || !affordable.is_cut => {
                state.under_way.insert(number, affordable.dollars);
                Ok(Some(affordable.body))
            }
            _ if is_alone => Err(Limit::Cost),
            _ => Ok(None),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Exchange<'_> {
    async fn carry_out(mut self, path: &str, headers: &HeaderMap) {
        let session = self.session;
        let played = session.state().playback.as_mut().map(|tape| tape.answer(self.request));
        self.answer = match played {
            Some(Some(recorded)) => recorded,
            Some(None) => refusal(Origin::Relay, "the tape has no more answers"),
            None => match upstream_for(&session.upstreams, path, self.request) {
                Err(why) => refusal(Origin::Relay, &why),
                Ok(upstream) => match self.ask(upstream, headers).await {
                    Ok(()) => return,
                    Err(instead) => instead,
                },
            },
        };
        let mut body = self.begin(None);
        let whole = self.answer.response.clone();
        // On the tape before the client can ask again.
        drop(self);
        let _ = body.send_data(whole.into()).await;
    }

    /// Passes the provider's answer on as it comes, or returns what to answer instead.
    async fn ask(&mut self, upstream: &Upstream, headers: &HeaderMap) -> Result<(), Answer> {
        let reached =
            |limit| refusal(Origin::Limit(limit), &format!("the {limit} limit is reached"));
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
            Answer { status: 502, fault: Some(why.clone()), ..refusal(Origin::Provider, &why) }
        })?;
        (self.answer.status, self.answer.content_type) =
            (relayed.status, relayed.content_type.take());
        let mut body = self.begin(relayed.retry_after.as_deref());
        loop {
            let read = relayed.read().await;
            // Before the client hears of it, since it may then end the attempt.
            self.answer.fault = relayed.fault();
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

    /// Sends the answer's status and headers.
    fn begin(&mut self, retry_after: Option<&str>) -> Sender<Bytes, &'static str> {
        let (body, response) =
            open(self.answer.status, self.answer.content_type.as_deref(), retry_after);
        // A client that is gone shows when the body is sent.
        let _ = self.head.take().map(|head| head.send(response));
        body
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        let mut state = self.session.state();
        state.under_way.remove(&self.number);
        state.meter.count(&self.answer);
        if let tokens @ 1.. = self.answer.usage.input_tokens
            && self.session.limits.max_cost.is_some()
        {
            state.counted = Counted { request: self.request.into(), tokens };
        }
        if let Err(error) = state.recorder.record(self.request, mem::take(&mut self.answer)) {
            state.fault = Some(error);
        }
    }
}

/// An error that each wire format's clients can read, and none retries.
fn refusal(origin: Origin, why: &str) -> Answer {
    let error = json!({"type": "invalid_request_error", "message": format!("relay: {why}")});
    Answer {
        origin,
        status: 400,
        content_type: Some("application/json".into()),
        response: json!({"type": "error", "error": error}).to_string(),
        ..Answer::default()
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
