//! JSON-RPC over standard input and output, one message a line.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use proofmark_app::{CommandError, exit};
use proofmark_exec::Cancel;
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_MESSAGE_BYTES: u64 = 16 << 20;
pub const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// The `error` member of a JSON-RPC response.
pub struct RpcError {
    code: i32,
    message: String,
}

/// A request, a notification, or the response to one of ours.
#[derive(Deserialize)]
pub struct RpcMessage {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    result: Value,
}

/// Writes messages, and matches the editor's responses to the requests that wait for them.
#[derive(Debug, Default)]
pub struct RpcConnection {
    next_id: AtomicU64,
    waiting: Mutex<HashMap<u64, Sender<Value>>>,
}

impl RpcError {
    pub fn unknown_method(method: &str) -> Self {
        Self { code: -32601, message: format!("there is no method {method}") }
    }

    pub fn invalid(problem: impl ToString) -> Self {
        Self { code: -32602, message: problem.to_string() }
    }
}

impl From<CommandError> for RpcError {
    fn from(CommandError { message, hint, exit }: CommandError) -> Self {
        let message = [message].into_iter().chain(hint).collect::<Vec<_>>().join("\n");
        Self { code: if exit == exit::USAGE { -32602 } else { -32603 }, message }
    }
}

/// Parses each line of stdin and sends it to the channel, until stdin ends.
pub fn read(to: &Sender<Result<RpcMessage, RpcError>>) -> io::Result<()> {
    let unreadable = |message| RpcError { code: -32700, message };
    let mut stdin = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        let message = match (&mut stdin).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)? {
            0 => return Ok(()),
            length if length as u64 == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") => {
                stdin.skip_until(b'\n')?;
                Err(unreadable("a message is over the limit of 16 MiB".into()))
            }
            _ if line.trim_ascii().is_empty() => continue,
            _ => serde_json::from_slice(&line).map_err(|error| unreadable(error.to_string())),
        };
        to.send(message).map_err(|_| io::ErrorKind::BrokenPipe)?;
    }
}

impl RpcConnection {
    pub fn respond(&self, id: &Value, result: Result<Value, RpcError>) {
        write(match result {
            Ok(result) => json!({"id": id, "result": result}),
            Err(RpcError { code, message }) => {
                json!({"id": id, "error": {"code": code, "message": message}})
            }
        });
    }

    pub fn notify(&self, method: &str, params: Value) {
        write(json!({"method": method, "params": params}));
    }

    /// Sends a request and waits for its result. Returns null on an error response or on
    /// cancellation.
    pub fn request(&self, method: &str, params: Value, cancel: &Cancel) -> Value {
        let (id, (sender, response)) =
            (self.next_id.fetch_add(1, Ordering::Relaxed), mpsc::channel());
        self.waiting().insert(id, sender);
        write(json!({"id": id, "method": method, "params": params}));
        loop {
            match response.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if !cancel.is_cancelled() => {}
                response => {
                    self.waiting().remove(&id);
                    return response.unwrap_or_default();
                }
            }
        }
    }

    /// Returns a tool call id that is unique in this process.
    pub fn unique_name(&self) -> String {
        format!("call-{}", self.next_id.fetch_add(1, Ordering::Relaxed))
    }

    pub fn take_response(&self, RpcMessage { id, result, .. }: RpcMessage) {
        let waiting = id.and_then(|id| self.waiting().remove(&id.as_u64()?));
        waiting.inspect(|waiting| drop(waiting.send(result)));
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, Sender<Value>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Writes one message. Errors are ignored, because the reader of stdin notices a closed editor.
fn write(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    let mut stdout = io::stdout().lock();
    let _ = writeln!(stdout, "{}", proofmark_secrets::redact_json(&message.to_string()))
        .and_then(|()| stdout.flush());
}
