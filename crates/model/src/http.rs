//! Sends a JSON request to a provider over HTTP, and reads the response.

use std::net::IpAddr;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Certificate, Method, RequestBuilder, Response, Url, redirect};
use serde_json::Value;
use tracing::debug;

use crate::attempt_error::AttemptError;
use crate::endpoint::Endpoint;
use crate::sse::MAX_EVENT_BYTES;
use crate::{WireFormat, cloud, messages};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The runtime is idle while a tool runs, so it would not notice a server closing a pooled
/// connection. Drop connections first: llama.cpp and vLLM close them after five seconds.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// A value that another thread is building. The first use waits for that thread.
type BuiltInBackground<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

/// The HTTP client for one endpoint.
pub(crate) struct HttpTransport {
    client: BuiltInBackground<Result<reqwest::Client, String>>,
    reached: AtomicBool,
}

/// A response whose body is still to be read.
pub(crate) struct HttpResponse(Response);

/// The builder that every HTTP client in Proofmark starts from, with TLS set up.
pub fn http_client() -> reqwest::ClientBuilder {
    // ring compiles far faster than rustls's default, aws-lc. An error only means that a crypto
    // provider is already installed.
    #[allow(deprecated, reason = "rustls deprecates ring, which has no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Without bundled root certificates, a machine with no CA store cannot build a client, even for
    // plain HTTP.
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    reqwest::Client::builder()
        .tls_certs_merge(roots.filter_map(|root| Certificate::from_der(root).ok()))
        .user_agent(concat!("proofmark/", env!("CARGO_PKG_VERSION")))
}

/// A builder for a client that follows no redirects, and bypasses any proxy if `url` is a loopback
/// address.
pub fn http_client_for(url: &Url) -> reqwest::ClientBuilder {
    let builder = http_client()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(POOL_IDLE_TIMEOUT);
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

impl HttpTransport {
    /// Builds the client on another thread, since loading the system's certificates takes as long
    /// as starting a sandbox.
    pub fn new(endpoint: &Endpoint) -> Self {
        let builder = http_client_for(&endpoint.base_url).read_timeout(endpoint.read_timeout);
        let building = thread::spawn(|| builder.build().map_err(|error| root_cause(&error)));
        let built = || building.join().unwrap_or_else(|panic| resume_unwind(panic));
        HttpTransport { client: LazyLock::new(Box::new(built)), reached: AtomicBool::new(false) }
    }

    /// Whether the server has ever answered.
    pub fn has_reached(&self) -> bool {
        self.reached.load(Ordering::Relaxed)
    }

    /// Sends `body`, and converts a response whose status is not a success into an error.
    pub async fn post(&self, to: &Endpoint, body: String) -> Result<HttpResponse, AttemptError> {
        let response = self.send(to, &[], body).await?;
        if response.0.status().is_success() {
            return Ok(response);
        }
        let (status, seconds) = (response.status(), response.header(RETRY_AFTER.as_str()));
        let seconds = seconds.and_then(|value| value.parse().ok());
        let retry_after = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        // The status alone decides whether to retry, so an unreadable body is not an error.
        let body = response.read_to_string().await.unwrap_or_default();
        Err(AttemptError::from_status(status, &body, retry_after))
    }

    /// Sends `body` with the API key and `headers`, and returns the response whatever its status.
    pub async fn send(
        &self,
        to: &Endpoint,
        headers: &[(String, String)],
        body: String,
    ) -> Result<HttpResponse, AttemptError> {
        let (path, body) = match to.quirks.is_vertex_claude {
            true => {
                let (path, body) = cloud::vertex_claude_request(&to.model, &body)
                    .map_err(AttemptError::garbled)?;
                (to.base_url.path().trim_end_matches('/').to_owned() + &path, body)
            }
            false => (to.format.path(to.base_url.path()), body),
        };
        debug!(model = to.name, bytes = body.len(), "sending a request");
        let mut request = self.request(Method::POST, to, &path).await?.body(body);
        if to.format == WireFormat::Messages && !to.quirks.is_vertex_claude {
            request = request.header("anthropic-version", messages::VERSION);
        }
        request = headers.iter().fold(request, |it, (name, value)| it.header(name, value));
        let response = request.send().await.map_err(|error| transport_failure(&error))?;
        debug!(model = to.name, status = response.status().as_u16(), "the provider responded");
        self.reached.store(true, Ordering::Relaxed);
        Ok(HttpResponse(response))
    }

    /// Calls another API of the same server: with POST if there is a `body`, and otherwise with
    /// GET. Any failure gives `None`.
    pub async fn call_json(&self, to: &Endpoint, path: &str, body: Option<Value>) -> Option<Value> {
        let request = match body {
            Some(body) => self.request(Method::POST, to, path).await.ok()?.body(body.to_string()),
            None => self.request(Method::GET, to, path).await.ok()?,
        };
        let response = request.send().await.and_then(Response::error_for_status).ok()?;
        serde_json::from_str(&HttpResponse(response).read_to_string().await.ok()?).ok()
    }

    async fn request(
        &self,
        method: Method,
        to: &Endpoint,
        path: &str,
    ) -> Result<RequestBuilder, AttemptError> {
        let mut url = to.base_url.clone();
        url.set_path(path);
        let client = self.client.as_ref().map_err(|why| AttemptError::Unreachable(why.clone()))?;
        let credentials = to.credentials.headers().await.map_err(AttemptError::NoKey)?;
        Ok(client
            .request(method, url)
            .header(CONTENT_TYPE, "application/json")
            .headers(credentials))
    }
}

impl HttpResponse {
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
    pub async fn read(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, AttemptError> {
        self.0.chunk().await.map_err(|error| transport_failure(&error))
    }

    pub async fn read_to_string(mut self) -> Result<String, AttemptError> {
        let mut body = Vec::new();
        while let Some(bytes) = self.read().await? {
            body.extend_from_slice(bytes.as_ref());
            if body.len() > MAX_EVENT_BYTES {
                return Err(AttemptError::oversized("the body", MAX_EVENT_BYTES));
            }
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}

fn transport_failure(error: &reqwest::Error) -> AttemptError {
    if error.is_connect() {
        AttemptError::Unreachable(root_cause(error))
    } else if error.is_timeout() {
        AttemptError::Broken("the server went silent".into())
    } else {
        AttemptError::Broken(format!("the connection broke: {}", root_cause(error)))
    }
}

/// The innermost error's message. The outer errors only say "error sending request", and quote the
/// URL, which may hold a secret.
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
