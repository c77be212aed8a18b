//! Starts or connects to one MCP server, performs the handshake and lists the server's tools.

use std::sync::Mutex;
use std::time::Duration;

use proofmark_exec::{Job, PipedJob, RunningJob, Sandbox};
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Url, redirect};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, Tool};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use tokio::net::unix::pipe;

use super::ServerSpec;

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const STDERR_BYTES: usize = 2_000;
const MAX_REDIRECTS: usize = 3;

pub(super) type Service = RunningService<RoleClient, ClientConfig>;

/// The pipes or HTTP client that lead to a server, before the handshake.
pub(super) enum Transport {
    Pipes(std::io::PipeReader, std::io::PipeWriter),
    Http(reqwest::Client, Box<StreamableHttpClientTransportConfig>),
}

/// The process of a `stdio` server. It is empty for an HTTP server.
#[derive(Default)]
pub(super) struct ServerProcess(Mutex<Option<RunningJob>>);

impl Transport {
    pub fn open(spec: ServerSpec, sandbox: &Sandbox) -> Result<(Self, ServerProcess), String> {
        let spec = spec.expanded()?;
        match (spec.transport.as_deref(), &spec.command, &spec.url) {
            (None | Some("stdio"), Some(command), _) => Self::start(command, &spec, sandbox),
            (None | Some("http" | "streamable-http"), _, Some(url)) => {
                Ok((Self::address(url, &spec)?, ServerProcess::default()))
            }
            (None | Some("stdio" | "http"), ..) => Err("it needs a `command` or a `url`".into()),
            (Some(other), ..) => Err(format!("its type is `{other}`, and not `stdio` or `http`")),
        }
    }

    fn start(
        command: &str,
        spec: &ServerSpec,
        sandbox: &Sandbox,
    ) -> Result<(Self, ServerProcess), String> {
        let words = [command].into_iter().chain(spec.args.iter().map(String::as_str));
        let line = shlex::try_join(words).map_err(error_text)?;
        let job = Job::shell(format!("exec {line}")).keep(STDERR_BYTES);
        let job = spec.env.iter().fold(job, |job, (name, value)| job.env(name, value));
        let PipedJob { stdin, stdout, running, .. } =
            sandbox.start_piped(&job).map_err(error_text)?;
        Ok((Self::Pipes(stdout, stdin), ServerProcess(Mutex::new(Some(running)))))
    }

    fn address(url: &str, spec: &ServerSpec) -> Result<Self, String> {
        let url: Url = url.parse().map_err(|error| format!("its `url` is not valid: {error}"))?;
        let header = |(name, value): (&String, &String)| {
            let parsed = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
            parsed.ok_or_else(|| format!("its header `{name}` is not valid"))
        };
        let headers = spec.headers.iter().map(header).collect::<Result<_, _>>()?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        // Servers often redirect `/mcp` to `/mcp/`. Follow redirects only within the same origin,
        // since the headers may hold a secret.
        let origin = url.origin();
        let redirects = redirect::Policy::custom(move |attempt| {
            match attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
                true => attempt.follow(),
                false => attempt.stop(),
            }
        });
        let client = proofmark_model::http_client_for(&url).redirect(redirects).build();
        Ok(Self::Http(client.map_err(error_text)?, config.custom_headers(headers).into()))
    }

    pub async fn initialize(self) -> Result<(Service, Vec<Tool>), String> {
        let identity = Implementation::new("proofmark", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), identity);
        let service = match self {
            Self::Pipes(stdout, stdin) => {
                let from = pipe::Receiver::from_owned_fd(stdout.into()).map_err(error_text)?;
                let to = pipe::Sender::from_owned_fd(stdin.into()).map_err(error_text)?;
                let transport = AsyncRwTransport::new_client(from, to);
                client.serve(transport.with_max_line_length(MAX_MESSAGE_BYTES)).await
            }
            Self::Http(http, config) => {
                client.serve(StreamableHttpClientTransport::with_client(http, *config)).await
            }
        };
        let service = service.map_err(|error| without_transport_details(&error.to_string()))?;
        let tools = service
            .list_all_tools()
            .await
            .map_err(|error| without_transport_details(&error.to_string()))?;
        Ok((service, tools))
    }
}

impl ServerProcess {
    /// Stops the process. If it had already exited, returns its exit status and last line of
    /// stderr, which tell the user more than a closed pipe does.
    pub fn end(&self) -> Option<String> {
        let mut running = self.0.lock().ok()?.take()?;
        // A process's pipes close slightly before its exit status is known, so wait briefly.
        for _ in 0..50 {
            if running.ended().is_none() {
                std::thread::sleep(Duration::from_millis(4));
            }
        }
        let exit = running.ended().and_then(|ended| ended.as_ref().ok().copied());
        running.stop();
        let stderr = running.take_output();
        let last_line = stderr.lines().rfind(|line| !line.trim().is_empty());
        Some(format!("it ended ({}){}", exit?, last_line.map_or("".into(), |it| format!(": {it}"))))
    }
}

fn error_text(error: impl ToString) -> String {
    error.to_string()
}

/// Removes from an `rmcp` error the Rust type name of the transport, and the URL, which may hold a
/// secret.
pub(super) fn without_transport_details(error: &str) -> String {
    let noise = regex::Regex::new(r"^.*Transport \[.*\] error: | for url \([^)]*\)");
    noise.expect("the pattern is valid").replace_all(error, "").into()
}
