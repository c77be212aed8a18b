//! The scripted server, which listens on loopback and records each request that it answers.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::reply::{Reply, RequestInfo};
use crate::WireFormat;

/// Requests are served one at a time, so a client that says nothing must not hold up the rest.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// A fake provider that serves requests until it is dropped.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    state: Arc<ServerState>,
}

#[derive(Debug, Default)]
struct ServerState {
    /// The body of each request. For a long conversation, bytes take far less memory than parsed
    /// JSON.
    requests: Mutex<Vec<Vec<u8>>>,
    /// The request line and the headers of each request, in lower case.
    heads: Mutex<Vec<String>>,
    /// The answer to every call of Ollama's own API.
    ollama_answer: OnceLock<Value>,
    dropped: AtomicBool,
}

impl Server {
    /// Starts a server that sends `replies` in order, and then HTTP 400.
    pub fn start(replies: Vec<Reply>) -> io::Result<Self> {
        let mut replies = replies.into_iter();
        Server::respond(move |_| {
            replies.next().unwrap_or_else(|| Reply::error(400, "the script has no more replies"))
        })
    }

    /// Starts a server that passes each request's body to `script`, and sends the reply that it
    /// returns.
    pub fn respond(mut script: impl FnMut(&Value) -> Reply + Send + 'static) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Server { address: listener.local_addr()?, state: Arc::default() };
        let state = Arc::clone(&server.state);
        thread::Builder::new().name("scripted-model".into()).spawn(move || {
            let open = listener.incoming().take_while(|_| !state.dropped.load(Ordering::SeqCst));
            for connection in open.flatten() {
                // Ignore errors, so that a client that disconnects or sends invalid JSON does not
                // stop the server.
                let _ = state.serve(connection, &mut script);
            }
        })?;
        Ok(server)
    }

    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Makes the server say, as Ollama does, that it runs `model` with a window of `tokens`.
    pub fn with_ollama_window(self, model: &str, tokens: u32) -> Self {
        let running = json!({"models": [{"name": model, "context_length": tokens}]});
        self.state.ollama_answer.get_or_init(|| running);
        self
    }

    /// The request line and the headers of every request so far, in lower case.
    pub fn heads(&self) -> Vec<String> {
        self.state.heads.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The body of every request so far, oldest first.
    pub fn requests(&self) -> Vec<Value> {
        self.state.requests().iter().flat_map(|body| serde_json::from_slice(body)).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.dropped.store(true, Ordering::SeqCst);
        // Wakes the thread from `accept`. If this fails, the thread is gone already.
        let _ = TcpStream::connect(self.address);
    }
}

impl ServerState {
    fn requests(&self) -> MutexGuard<'_, Vec<Vec<u8>>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(
        &self,
        mut connection: TcpStream,
        script: &mut impl FnMut(&Value) -> Reply,
    ) -> io::Result<()> {
        connection.set_read_timeout(Some(READ_TIMEOUT))?;
        let (head, body) = read_request(&connection)?;
        let path = head.split([' ', '?']).nth(1).unwrap_or_default();
        if path.starts_with("/api/") {
            let answer = self.ollama_answer.get().unwrap_or(&Value::Null);
            return write!(connection, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{answer}");
        }
        let format = match path.rsplit('/').next() {
            Some(last) if last == "messages" || last.ends_with("rawpredict") => {
                WireFormat::Messages
            }
            Some("responses") => WireFormat::Responses,
            _ => WireFormat::Chat,
        };
        let request = serde_json::from_slice(&body)?;
        let request_bytes = body.len();
        self.heads.lock().unwrap_or_else(PoisonError::into_inner).push(head);
        self.requests().push(body);
        let step = self.requests().len();
        script(&request).send(&mut connection, &RequestInfo { format, step, request_bytes })
    }
}

/// Returns the request's head in lower case, and its body.
fn read_request(connection: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let (mut reader, mut head) = (BufReader::new(connection), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let head = head.to_ascii_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length:"));
    let length = length.map_or(Ok(0), |it| it.trim().parse()).map_err(io::Error::other)?;
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body)?;
    Ok((head, body))
}
