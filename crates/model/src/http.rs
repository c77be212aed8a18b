//! One HTTP exchange: a JSON request out, and the bytes of its answer back.

use std::net::IpAddr;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Certificate, Response, Url, redirect};

use crate::choice::Endpoint;
use crate::events::MAX_EVENT_BYTES;
use crate::failure::Failure;
use crate::{WireFormat, messages};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Nothing watches a pooled connection while a tool runs, so it is let go before a server would
/// close it: llama.cpp and vLLM do after five seconds.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

type Awaited<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

pub(crate) struct Http {
    client: Awaited<Result<reqwest::Client, String>>,
    reached: AtomicBool,
}

/// A response whose body is still to be read.
pub(crate) struct Answer(Response);

/// The start of every HTTP client in Proofmark, with TLS set up.
pub fn http_client() -> reqwest::ClientBuilder {
    // ring compiles far faster than rustls's default, aws-lc. An error means that it is set already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Without bundled roots, a machine with no CA store cannot even speak plain HTTP.
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    reqwest::Client::builder()
        .tls_certs_merge(roots.filter_map(|root| Certificate::from_der(root).ok()))
        .user_agent(concat!("proofmark/", env!("CARGO_PKG_VERSION")))
}

/// A client that follows no redirect, and takes no proxy to this machine itself.
pub fn http_client_for(url: &Url) -> reqwest::ClientBuilder {
    let builder = http_client()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(POOL_IDLE_TIMEOUT);
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

impl Http {
    /// Reading the system's certificates takes as long as starting a sandbox, so it goes on aside.
    pub fn new(endpoint: &Endpoint) -> Self {
        let builder = http_client_for(&endpoint.base_url).read_timeout(endpoint.silence);
        let building = thread::spawn(|| builder.build().map_err(|error| root_cause(&error)));
        let built = || building.join().unwrap_or_else(|panic| resume_unwind(panic));
        Http { client: LazyLock::new(Box::new(built)), reached: AtomicBool::new(false) }
    }

    /// Whether the server has ever answered.
    pub fn has_reached(&self) -> bool {
        self.reached.load(Ordering::Relaxed)
    }

    /// The answer if it is a success, and otherwise the failure that it tells of.
    pub async fn post(&self, to: &Endpoint, body: String) -> Result<Answer, Failure> {
        let answer = self.send(to, &[], body).await?;
        if answer.0.status().is_success() {
            return Ok(answer);
        }
        let (status, seconds) = (answer.status(), answer.header(RETRY_AFTER.as_str()));
        let seconds = seconds.and_then(|value| value.parse().ok());
        let retry_after = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        // The status decides what happens next, even if its explanation is cut off.
        let body = answer.whole().await.unwrap_or_default();
        Err(Failure::from_status(status, &body, retry_after))
    }

    pub async fn send(
        &self,
        to: &Endpoint,
        headers: &[(String, String)],
        body: String,
    ) -> Result<Answer, Failure> {
        let mut url = to.base_url.clone();
        url.set_path(&to.format.path(to.base_url.path()));
        let client = self.client.as_ref().map_err(|why| Failure::Unreachable(why.clone()))?;
        let mut request = client.post(url).header(CONTENT_TYPE, "application/json").body(body);
        if to.format == WireFormat::Messages {
            request = request.header("anthropic-version", messages::VERSION);
        }
        request = headers.iter().fold(request, |it, (name, value)| it.header(name, value));
        request = match (&to.key, to.format) {
            (None, _) => request,
            (Some(key), WireFormat::Messages) => request.header("x-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
        };
        let response = request.send().await.map_err(|error| transport_failure(&error))?;
        self.reached.store(true, Ordering::Relaxed);
        Ok(Answer(response))
    }
}

impl Answer {
    pub fn status(&self) -> u16 {
        self.0.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers().get(name)?.to_str().ok()
    }

    pub fn is_stream(&self) -> bool {
        self.header(CONTENT_TYPE.as_str()).is_some_and(|kind| kind.contains("event-stream"))
    }

    /// The next bytes to arrive, or `None` at the end.
    pub async fn read(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, Failure> {
        self.0.chunk().await.map_err(|error| transport_failure(&error))
    }

    pub async fn whole(mut self) -> Result<String, Failure> {
        let mut body = Vec::new();
        while let Some(bytes) = self.read().await? {
            body.extend_from_slice(bytes.as_ref());
            if body.len() > MAX_EVENT_BYTES {
                return Err(Failure::oversized("the body", MAX_EVENT_BYTES));
            }
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}

fn transport_failure(error: &reqwest::Error) -> Failure {
    if error.is_connect() {
        Failure::Unreachable(root_cause(error))
    } else if error.is_timeout() {
        Failure::Broken("the server went silent".into())
    } else {
        Failure::Broken(format!("the connection broke: {}", root_cause(error)))
    }
}

/// The outer layers only say "error sending request", and quote the URL with any secret in it.
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_loopback() {
        let check = |host| is_loopback(&Url::parse(&format!("http://{host}:8080/v1")).unwrap());
        for host in ["127.0.0.1", "127.8.0.1", "[::1]", "0.0.0.0", "LOCALHOST", "llm.localhost"] {
            assert!(check(host), "{host}");
        }
        for host in ["192.0.2.1", "example.com", "localhost.example.com"] {
            assert!(!check(host), "{host}");
        }
    }
}
