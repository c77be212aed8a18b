//! The relay as a program in a pod. A connection's first line says what it is for:
//!
//! - `GET /PATH`: an init container downloads a file of the payload.
//! - `attend JOB TICKET`: an attendant gets its order, and sends its files.
//! - `model JOB TICKET`: the rest is a client's talk with its model.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{process, thread};

use proofmark_model::{Recipe, Upstream};
use rustix::net::sockopt;
use serde::{Deserialize, Serialize};

use super::spool::{self, Booking, Slot};
use crate::container::HOME;
use crate::error::At;
use crate::payload::is_payload_path;
use crate::relay::{Relay, splice};
use crate::{Error, Limits, Result, attempt, files, transfer};

pub const PORT: u16 = 8787;
/// Listens and serves nothing. A pod that can connect to it is not fenced in.
pub const BAIT_PORT: u16 = 8788;
pub const SECRET_FOLDER: &str = "/run/proofmark";
const LONGEST_GREETING: usize = 256;
const GREETING_PATIENCE: Duration = Duration::from_secs(30);
const MOMENT: Duration = Duration::from_millis(200);

/// What the Secret holds.
#[derive(Serialize, Deserialize)]
pub struct Models {
    pub recipes: Vec<Recipe>,
    pub limits: Limits,
}

struct Desk {
    relay: Relay,
    /// Each live attempt's socket, by its Job's name and ticket.
    lines: Mutex<HashMap<(String, String), PathBuf>>,
}

/// Until no attempt has been booked or collected for `patience`.
pub fn serve(patience: Duration) -> Result<()> {
    let Models { recipes, limits } =
        files::read_json(&Path::new(SECRET_FOLDER).join("models.json"))?;
    let upstreams =
        recipes.iter().map(Upstream::from_recipe).collect::<std::result::Result<_, _>>();
    let upstreams = upstreams.map_err(|error| Error::failed(error.to_string()))?;
    let desk = Desk { relay: Relay::start(upstreams, limits)?, lines: Mutex::default() };
    let listen = |port| {
        let both = TcpListener::bind((Ipv6Addr::UNSPECIFIED, port));
        both.or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))).at("the relay's port")
    };
    // The bait first, so that whoever has reached the relay would reach it too.
    let (bait, listener) = (listen(BAIT_PORT)?, listen(PORT)?);
    thread::spawn(move || bait.incoming().for_each(drop));
    thread::spawn(move || {
        let idle = || fs::metadata(spool::folder()).ok()?.modified().ok()?.elapsed().ok();
        while idle().is_none_or(|idle| idle < patience) {
            thread::sleep(Duration::from_secs(60));
        }
        process::exit(0)
    });
    thread::scope(|scope| {
        for client in listener.incoming().flatten() {
            let desk = &desk;
            // A connection that breaks spoils only itself.
            scope.spawn(move || drop(desk.answer(&client)));
        }
    });
    Ok(())
}

impl Desk {
    fn answer(&self, client: &TcpStream) -> Result<()> {
        let greeting = tend(client).and_then(|()| greeting(client)).at("a client")?;
        match greeting.split_whitespace().collect::<Vec<_>>()[..] {
            ["GET", path, _] if is_payload_path(path.trim_start_matches('/')) => {
                send_program(client, path.trim_start_matches('/')).at(path)
            }
            ["model", job, ticket] => {
                let socket = self.lines().get(&(job.into(), ticket.into())).cloned();
                let socket = socket.ok_or(Error::failed("no such attempt"))?;
                splice(client, &UnixStream::connect(&socket).at(&socket)?).at(socket)
            }
            ["attend", job, ticket] if let Some(slot) = Slot::named(job) => {
                let booking = slot.booking()?;
                if booking.ticket != ticket || !slot.claim() {
                    return Ok(());
                }
                slot.close(match self.attend(client, job, &slot, booking) {
                    Ok(is_whole) => (!is_whole).then(String::new),
                    Err(error) => Some(error.to_string()),
                })
            }
            _ => Ok(()),
        }
    }

    /// Whether the container sent all that it had to.
    fn attend(
        &self,
        mut client: &TcpStream,
        job: &str,
        slot: &Slot,
        booking: Booking,
    ) -> Result<bool> {
        let (record, earlier) = (slot.record(), slot.file("earlier.jsonl"));
        booking.earlier.iter().try_for_each(|tape| files::write(&earlier, tape))?;
        let line =
            self.relay.open(&record.join(attempt::TAPE), booking.earlier.map(|_| &*earlier))?;
        let key = (job.to_owned(), booking.ticket);
        self.lines().insert(key.clone(), line.socket());
        let told = client.write_all(files::json_line(&booking.order).as_bytes());
        let is_whole = thread::scope(|scope| {
            let receiver = scope.spawn(|| transfer::receive(client, &record));
            while !receiver.is_finished() && !slot.is_called_off() {
                thread::sleep(MOMENT);
            }
            // The attendant takes this for the end of its run.
            let _ = client.shutdown(Shutdown::Both);
            // Why a connection broke is for the pod to say.
            receiver.join().is_ok_and(|received| received.is_ok_and(|is_whole| is_whole))
        });
        self.lines().remove(&key);
        line.close().map(|()| told.is_ok() && is_whole)
    }

    fn lines(&self) -> MutexGuard<'_, HashMap<(String, String), PathBuf>> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A long check leaves a connection idle, and a cluster's routers forget idle ones.
pub fn tend(connection: &TcpStream) -> io::Result<()> {
    sockopt::set_socket_keepalive(connection, true)?;
    sockopt::set_tcp_keepidle(connection, Duration::from_secs(60))?;
    connection.set_nodelay(true)
}

/// Byte by byte, since what follows it is not ours to buffer.
fn greeting(client: &TcpStream) -> io::Result<String> {
    let mut line = String::new();
    client.set_read_timeout(Some(GREETING_PATIENCE))?;
    BufReader::with_capacity(1, client.take(LONGEST_GREETING as u64)).read_line(&mut line)?;
    client.set_read_timeout(None).map(|()| line)
}

fn send_program(mut client: &TcpStream, name: &str) -> io::Result<()> {
    let mut program = File::open(Path::new(HOME).join(name))?;
    // Closing with headers unread would reset the connection, and cut the program short.
    while greeting(client)?.trim() != "" {}
    write!(client, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", program.metadata()?.len())?;
    io::copy(&mut program, &mut client).map(drop)
}
