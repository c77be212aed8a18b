//! The MCP client, which starts servers and calls their tools. If a server hangs or dies, the agent
//! goes on without that server's tools.

mod connection;
mod schema;
mod spec;
mod tool;

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use proofmark_exec::{Cancel, Sandbox};
use proofmark_model as model;
use proofmark_secrets::redact;
use rmcp::ServiceError;
use rmcp::model::CallToolRequestParams;
use serde_json::{Map, Value};
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tracing::debug;

use crate::permissions::McpToolImpact;
use crate::{Error, Event};
use connection::{ServerProcess, Service, Transport};
pub use spec::ServerSpec;
use tool::McpTool;

const CALL_TIMEOUT: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const CONNECTION_CLOSED: &str = "the connection closed";

/// A handle to the configured MCP servers. The servers stop when the last clone is dropped.
#[derive(Clone, Default)]
pub struct McpServers(Option<Arc<RunningServers>>);

/// The servers, with the async runtime and the sandbox that must live as long as they do.
struct RunningServers {
    servers: Vec<Arc<McpServer>>,
    runtime: Handle,
    _ends_the_runtime: oneshot::Sender<()>,
    _sandbox: Sandbox,
}

struct McpServer {
    name: String,
    call_timeout: Duration,
    process: ServerProcess,
    /// The connection and the tools, or why the server did not start. It is unset until the
    /// handshake ends.
    initialized: OnceLock<Result<(Service, Vec<McpTool>), String>>,
    /// Set when the connection closes after a successful start.
    disconnect_reason: OnceLock<String>,
    /// Whether an event has already told the user that this server did not start.
    is_reported: AtomicBool,
}

/// The state of one server, for the user to read.
pub enum ServerState {
    Starting,
    /// The server is running, and has tools of these names.
    Ready(Vec<String>),
    /// Why the server did not start, or why it was lost.
    Failed(String),
}

/// A call of an MCP tool. `name` is the full name that the model uses.
pub(crate) struct McpCall {
    pub name: String,
    pub arguments: Map<String, Value>,
}

impl McpServers {
    /// Starts the servers in the background, and gives each one `startup_timeout` to list its
    /// tools. No other command should run in `sandbox`, or it could read the secrets in the
    /// servers' environment.
    pub fn start(
        specs: BTreeMap<String, ServerSpec>,
        sandbox: Sandbox,
        startup_timeout: Duration,
    ) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let start = |(name, spec): (String, ServerSpec)| {
            debug!(server = name, has_command = spec.command.is_some(), "starting an MCP server");
            let call_timeout = spec.timeout.map_or(CALL_TIMEOUT, Duration::from_millis);
            let (transport, process) = match Transport::open(spec, &sandbox) {
                Ok((transport, process)) => (Ok(transport), process),
                Err(problem) => (Err(problem), ServerProcess::default()),
            };
            let (initialized, disconnect_reason, is_reported) = Default::default();
            let server = McpServer {
                name,
                call_timeout,
                process,
                initialized,
                disconnect_reason,
                is_reported,
            };
            let server = Arc::new(server);
            runtime.spawn(Arc::clone(&server).initialize(transport, startup_timeout));
            server
        };
        let servers = specs.into_iter().map(start).collect();
        let (handle, (end, ended)) = (runtime.handle().clone(), oneshot::channel());
        thread::spawn(move || runtime.block_on(ended));
        let started =
            RunningServers { servers, runtime: handle, _ends_the_runtime: end, _sandbox: sandbox };
        Ok(Self(Some(started.into())))
    }

    /// Each server's name and state.
    pub fn states(&self) -> impl Iterator<Item = (&str, ServerState)> {
        self.all().map(|server| {
            let state = match (server.initialized.get(), server.disconnect_reason.get()) {
                (None, _) => ServerState::Starting,
                (Some(Err(why)), _) | (_, Some(why)) => ServerState::Failed(why.clone()),
                (Some(Ok((_, tools))), None) => {
                    ServerState::Ready(tools.iter().map(|it| it.name.clone()).collect())
                }
            };
            (&*server.name, state)
        })
    }

    /// Waits until every server has listed its tools or failed to start. Each failure is reported
    /// once.
    pub(crate) fn await_all(&self, cancel: &Cancel, events: &dyn Fn(Event)) -> Result<(), Error> {
        for server in self.all() {
            if server.initialized.get().is_none() {
                events(Event::ServerAwaited { server: server.name.clone() });
            }
            while server.initialized.get().is_none() {
                if cancel.is_cancelled() {
                    return Err(Error::Interrupted);
                }
                thread::sleep(POLL_INTERVAL);
            }
            if let Some(Err(problem)) = server.initialized.get()
                && !server.is_reported.swap(true, Ordering::Relaxed)
            {
                let (name, problem) = (server.name.clone(), problem.clone());
                events(Event::ServerFailed { server: name, problem });
            }
        }
        Ok(())
    }

    /// The definitions of all tools, sorted by server and name. The order must not depend on which
    /// server started first, because the list is part of the cached prompt.
    pub(crate) fn definitions(&self) -> Vec<model::ToolDefinition> {
        let mut names = HashSet::new();
        let tools = self.all().flat_map(McpServer::tools).map(|tool| tool.definition.clone());
        tools.filter(|tool| names.insert(tool.name.clone())).collect()
    }

    pub(crate) fn impact_of(&self, name: &str) -> Option<McpToolImpact> {
        self.find(name).map(|(_, tool)| tool.impact)
    }

    /// Calls a tool and waits until it answers, times out or `must_stop` returns true. Both the
    /// output and the error are text for the model.
    pub(crate) fn call(
        &self,
        call: McpCall,
        must_stop: &dyn Fn() -> bool,
    ) -> Result<String, String> {
        let (Some(started), Some((server, tool))) = (&self.0, self.find(&call.name)) else {
            let problem = format!("No server offers {} now. Go on without it.", call.name);
            return Err(problem);
        };
        let request = CallToolRequestParams::new(tool.name.clone()).with_arguments(call.arguments);
        let called = started.runtime.block_on(server.call(request, must_stop));
        called.map_err(|failure| match server.disconnect_reason.get() {
            Some(why) => {
                let (name, why) = (&server.name, server.process.end().unwrap_or(why.clone()));
                format!("The server {name} is lost: {why}. Go on without its tools.")
            }
            None => failure,
        })
    }

    fn all(&self) -> impl Iterator<Item = &McpServer> {
        self.0.iter().flat_map(|started| &started.servers).map(Arc::as_ref)
    }

    fn find(&self, name: &str) -> Option<(&McpServer, &McpTool)> {
        let mut tools = self.all().flat_map(|it| it.tools().iter().map(move |tool| (it, tool)));
        tools.find(|(_, tool)| tool.definition.name == name)
    }
}

impl McpServer {
    async fn initialize(
        self: Arc<Self>,
        transport: Result<Transport, String>,
        startup_timeout: Duration,
    ) {
        let initialized =
            tokio::time::timeout(startup_timeout, async { transport?.initialize().await }).await;
        let timed_out =
            || format!("it did not answer within {:.0} s", startup_timeout.as_secs_f64());
        match initialized.unwrap_or_else(|_| Err(timed_out())) {
            Ok((service, tools)) => {
                let mut tools: Vec<_> =
                    tools.into_iter().map(|it| McpTool::new(&self.name, it)).collect();
                debug!(server = self.name, tools = tools.len(), "an MCP server is ready");
                tools.sort_by(|a, b| a.name.cmp(&b.name));
                let _ = self.initialized.set(Ok((service, tools)));
            }
            // Stopping a process blocks, so use a thread and leave the runtime free for other
            // servers.
            Err(problem) => drop(thread::spawn(move || {
                debug!(
                    server = self.name,
                    problem = &*redact(&problem),
                    "an MCP server did not start"
                );
                let _ = self.initialized.set(Err(self.process.end().unwrap_or(problem)));
            })),
        }
    }

    fn tools(&self) -> &[McpTool] {
        self.initialized.get().and_then(|it| it.as_ref().ok()).map_or(&[], |(_, tools)| tools)
    }

    /// Sends one call. If the call is abandoned, it is cancelled at the server too.
    async fn call(
        &self,
        request: CallToolRequestParams,
        must_stop: &dyn Fn() -> bool,
    ) -> Result<String, String> {
        let (Some(Ok((service, _))), None) = (self.initialized.get(), self.disconnect_reason.get())
        else {
            return Err(CONNECTION_CLOSED.into());
        };
        let started = Instant::now();
        let given_up = async {
            while !must_stop() && started.elapsed() < self.call_timeout {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let result = tokio::select! {
            result = service.peer().call_tool(request) => result,
            () = given_up => {
                let seconds = started.elapsed().as_secs_f64();
                let problem = format!("No answer came in {seconds:.0} s. It may have taken effect.");
                return Err(problem);
            }
        };
        match result {
            Ok(result) if result.is_error == Some(true) => Err(tool::text_of(result)),
            Ok(result) => Ok(tool::text_of(result)),
            Err(error) => {
                if let ServiceError::TransportClosed = error {
                    let _ = self.disconnect_reason.set(CONNECTION_CLOSED.into());
                    debug!(server = self.name, "an MCP server closed its connection");
                }
                Err(connection::without_transport_details(&error.to_string()))
            }
        }
    }
}

impl fmt::Debug for McpServers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.all().map(|server| &server.name)).finish()
    }
}
