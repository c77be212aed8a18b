//! The protocol between a [`crate::Sandbox`] and its server.
//!
//! The control socket carries one [`ServerSetup`], and then a new connection for each [`ServerRequest`]. So
//! requests run concurrently, and closing a connection stops its request. The server answers with
//! any number of data frames and one [`ServerReply`], except that a successful read is a single data
//! frame.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Exit;
use crate::backend::landlock;

/// The first message to a new server.
#[derive(Serialize, Deserialize)]
pub struct ServerSetup {
    pub cwd: PathBuf,
    /// The folders that `ServerRequest::Write` may write in.
    pub writable: Vec<PathBuf>,
    pub landlock: Option<landlock::LandlockRules>,
    /// Whether the server looks for leftover processes after each command.
    pub reports_orphans: bool,
}

/// One operation for the server to carry out.
#[derive(Serialize, Deserialize)]
pub enum ServerRequest {
    Run {
        command: String,
        env: Vec<(OsString, OsString)>,
        /// Whether file descriptors for the command's standard input and output follow the request.
        piped: bool,
    },
    Read {
        path: OsString,
        limit: u64,
    },
    /// The content follows as plain bytes.
    Write {
        path: OsString,
        length: u64,
    },
    Grep {
        pattern: String,
        path: OsString,
        glob: Option<String>,
        limit: usize,
    },
    Glob {
        pattern: String,
        limit: usize,
    },
    RealPath {
        path: OsString,
    },
    Walk {
        path: OsString,
        depth: usize,
        limit: usize,
    },
}

/// The server's last message on a request's connection.
#[derive(Serialize, Deserialize)]
pub enum ServerReply {
    Done,
    Exited {
        exit: Exit,
        /// Whether any process has outlived its command. Always false unless
        /// [`ServerSetup::reports_orphans`] is set.
        has_orphans: bool,
    },
    Found(SearchResults),
    Path(OsString),
    NotFound(String),
    Failed(String),
}

/// The first results of a search.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SearchResults {
    /// Paths from `glob`; `path:line:text` from `grep`.
    pub lines: Vec<String>,
    /// Whether there are more results than the limit allowed.
    pub more: bool,
}

/// One unit on a connection: raw bytes or a JSON message, after a kind byte and a length.
pub enum ProtocolFrame<T> {
    Data(Vec<u8>),
    Message(T),
}

const DATA: u8 = 0;
const MESSAGE: u8 = 1;

pub fn send_data(to: &UnixStream, bytes: &[u8]) -> io::Result<()> {
    send_frame(to, DATA, bytes)
}

pub fn send(to: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    send_frame(to, MESSAGE, &serde_json::to_vec(message)?)
}

fn send_frame(mut to: &UnixStream, kind: u8, bytes: &[u8]) -> io::Result<()> {
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    to.write_all(&[&[kind], &length.to_le_bytes()[..], bytes].concat())
}

pub fn receive_frame<T: DeserializeOwned>(mut from: &UnixStream) -> io::Result<ProtocolFrame<T>> {
    let mut header = [0; 5];
    from.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    from.read_exact(&mut bytes)?;
    Ok(match kind {
        DATA => ProtocolFrame::Data(bytes),
        _ => ProtocolFrame::Message(serde_json::from_slice(&bytes)?),
    })
}

pub fn receive<T: DeserializeOwned>(from: &UnixStream) -> io::Result<T> {
    match receive_frame(from)? {
        ProtocolFrame::Message(message) => Ok(message),
        ProtocolFrame::Data(_) => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Opens a new connection to the server, by sending one end of a socket pair over `control`.
pub fn connect(control: &UnixStream) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    send_descriptor(control, theirs).map(|()| ours)
}

/// Sends a file descriptor to the process at the other end of the socket.
pub fn send_descriptor(to: &UnixStream, descriptor: impl AsFd) -> io::Result<()> {
    let descriptors = [descriptor.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    retry_on_intr(|| sendmsg(to, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty()))?;
    Ok(())
}

/// Receives the next file descriptor, or `None` once the other side has closed the socket.
pub fn accept<T: From<OwnedFd>>(control: &UnixStream) -> io::Result<Option<T>> {
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| recvmsg(control, &mut [IoSliceMut::new(&mut [0])], &mut attached, flags))?;
    let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = attached.drain().next() else {
        return Ok(None);
    };
    let connection = descriptors.next().ok_or(io::ErrorKind::InvalidData)?;
    fcntl_setfd(&connection, FdFlags::CLOEXEC)?;
    Ok(Some(connection.into()))
}
