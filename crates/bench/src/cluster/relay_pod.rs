//! Runs the relay in a pod. The first line of each connection says what the connection is for:
//!
//! - `GET /PATH`: an init container downloads a file of the payload.
//! - `attend JOB TOKEN`: a container's first process gets its instructions, and sends its files.
//! - `model JOB TOKEN`: the rest of the connection is HTTP traffic to the model.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{process, thread};

use proofmark_model::{Upstream, UpstreamConfig};
use rustix::net::sockopt;
use serde::{Deserialize, Serialize};

use super::attempt_store::{self, AttemptRegistration, StoredAttempt};
use crate::container::INSTALL_FOLDER;
use crate::error::PathContext;
use crate::payload::is_payload_path;
use crate::relay::{Relay, splice};
use crate::{BenchLimits, Error, Result, attempt, files, transfer};

pub const PORT: u16 = 8787;
/// A port that the instances' NetworkPolicy must block. The relay accepts connections on it and
/// serves nothing, so a pod that can connect knows that the policy is not enforced.
pub const BLOCKED_PORT: u16 = 8788;
pub const SECRET_FOLDER: &str = "/run/proofmark";
const MAX_FIRST_LINE_BYTES: usize = 256;
const FIRST_LINE_TIMEOUT: Duration = Duration::from_secs(30);
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The content of the relay's Secret: how to reach each provider, and the run's limits.
#[derive(Serialize, Deserialize)]
pub struct RelayConfig {
    pub recipes: Vec<UpstreamConfig>,
    pub limits: BenchLimits,
}

/// Handles the connections that pods make to the relay.
struct RelayServer {
    relay: Relay,
    /// The relay socket of each running attempt, by its Job's name and token.
    sockets: Mutex<HashMap<(String, String), PathBuf>>,
}

/// Runs the relay. The process exits once no attempt has been registered or collected for
/// `timeout`.
pub fn serve(timeout: Duration) -> Result<()> {
    let RelayConfig { recipes, limits } =
        files::read_json(&Path::new(SECRET_FOLDER).join("models.json"))?;
    let upstreams =
        recipes.iter().map(Upstream::from_config).collect::<std::result::Result<_, _>>();
    let upstreams = upstreams.map_err(|error| Error::failed(error.to_string()))?;
    let server = RelayServer { relay: Relay::start(upstreams, limits)?, sockets: Mutex::default() };
    let listen = |port| {
        let both = TcpListener::bind((Ipv6Addr::UNSPECIFIED, port));
        both.or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))).at("the relay's port")
    };
    // The blocked port is opened first. Otherwise a pod could find it closed during start-up, and
    // conclude that the policy is enforced.
    let (blocked, listener) = (listen(BLOCKED_PORT)?, listen(PORT)?);
    thread::spawn(move || blocked.incoming().for_each(drop));
    thread::spawn(move || {
        let idle = || fs::metadata(attempt_store::folder()).ok()?.modified().ok()?.elapsed().ok();
        while idle().is_none_or(|idle| idle < timeout) {
            thread::sleep(Duration::from_secs(60));
        }
        process::exit(0)
    });
    thread::scope(|scope| {
        for client in listener.incoming().flatten() {
            let server = &server;
            // An error affects only this connection, so it is ignored.
            scope.spawn(move || drop(server.answer(&client)));
        }
    });
    Ok(())
}

impl RelayServer {
    fn answer(&self, client: &TcpStream) -> Result<()> {
        let first_line = set_keepalive(client).and_then(|()| first_line(client)).at("a client")?;
        match first_line.split_whitespace().collect::<Vec<_>>()[..] {
            ["GET", path, _] if is_payload_path(path.trim_start_matches('/')) => {
                send_payload_file(client, path.trim_start_matches('/')).at(path)
            }
            ["model", job, token] => {
                let socket = self.sockets().get(&(job.into(), token.into())).cloned();
                let socket = socket.ok_or(Error::failed("no such attempt"))?;
                splice(client, &UnixStream::connect(&socket).at(&socket)?).at(socket)
            }
            ["attend", job, token] if let Some(stored) = StoredAttempt::named(job) => {
                let registration = stored.registration()?;
                if registration.token != token || !stored.claim() {
                    return Ok(());
                }
                stored.close(match self.run_attempt(client, job, &stored, registration) {
                    Ok(is_whole) => (!is_whole).then(String::new),
                    Err(error) => Some(error.to_string()),
                })
            }
            _ => Ok(()),
        }
    }

    /// Sends a container its instructions and stores the files that it sends back. Returns whether
    /// the transfer was complete.
    fn run_attempt(
        &self,
        mut client: &TcpStream,
        job: &str,
        stored: &StoredAttempt,
        registration: AttemptRegistration,
    ) -> Result<bool> {
        let (record, replay_tape) = (stored.record(), stored.file("earlier.jsonl"));
        registration.replay_tape.iter().try_for_each(|tape| files::write(&replay_tape, tape))?;
        let socket = self
            .relay
            .open(&record.join(attempt::TAPE), registration.replay_tape.map(|_| &*replay_tape))?;
        let key = (job.to_owned(), registration.token);
        self.sockets().insert(key.clone(), socket.path());
        let told = client.write_all(files::json_line(&registration.spec).as_bytes());
        let is_whole = thread::scope(|scope| {
            let receiver = scope.spawn(|| transfer::receive(client, &record));
            while !receiver.is_finished() && !stored.is_stop_requested() {
                thread::sleep(STOP_POLL_INTERVAL);
            }
            // Closing the connection makes the container's first process exit.
            let _ = client.shutdown(Shutdown::Both);
            // The error is dropped, because the pod's status explains a broken connection better.
            receiver.join().is_ok_and(|received| received.is_ok_and(|is_whole| is_whole))
        });
        self.sockets().remove(&key);
        socket.close().map(|()| told.is_ok() && is_whole)
    }

    fn sockets(&self) -> MutexGuard<'_, HashMap<(String, String), PathBuf>> {
        self.sockets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Turns on TCP keepalive. A long test run leaves the connection idle, and a cluster's routers drop
/// idle connections.
pub fn set_keepalive(connection: &TcpStream) -> io::Result<()> {
    sockopt::set_socket_keepalive(connection, true)?;
    sockopt::set_tcp_keepidle(connection, Duration::from_secs(60))?;
    connection.set_nodelay(true)
}

/// Reads one line without buffering, because the bytes after it belong to the next reader of the
/// connection.
fn first_line(client: &TcpStream) -> io::Result<String> {
    let mut line = String::new();
    client.set_read_timeout(Some(FIRST_LINE_TIMEOUT))?;
    BufReader::with_capacity(1, client.take(MAX_FIRST_LINE_BYTES as u64)).read_line(&mut line)?;
    client.set_read_timeout(None).map(|()| line)
}

fn send_payload_file(mut client: &TcpStream, name: &str) -> io::Result<()> {
    let mut program = File::open(Path::new(INSTALL_FOLDER).join(name))?;
    // Read the remaining request headers. Closing a connection with unread data resets it, which
    // would truncate the download.
    while first_line(client)?.trim() != "" {}
    write!(client, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", program.metadata()?.len())?;
    io::copy(&mut program, &mut client).map(drop)
}
