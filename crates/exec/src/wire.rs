//! What a [`crate::Sandbox`] and its server say to each other.
//!
//! The control socket carries one [`Setup`], then a new connection for each [`Request`], so that
//! requests run side by side and closing one stops it. A request is answered by any number of data
//! frames and one [`Reply`].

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

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub cwd: PathBuf,
    /// The folders that `Request::Write` may write in.
    pub writable: Vec<PathBuf>,
    pub landlock: Option<landlock::Rules>,
    pub reports_strays: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Run {
        command: String,
        env: Vec<(OsString, OsString)>,
        /// Its standard input and output are handed over next.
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

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done,
    Exited {
        exit: Exit,
        /// Whether any process has outlived its command. Only if the setup asks.
        has_strays: bool,
    },
    Found(Matches),
    Path(OsString),
    NotFound(String),
    Failed(String),
}

/// The first results of a search.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Matches {
    /// Paths from `glob`; `path:line:text` from `grep`.
    pub lines: Vec<String>,
    /// Whether the limit cut the list.
    pub more: bool,
}

pub enum Frame<T> {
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

pub fn receive_frame<T: DeserializeOwned>(mut from: &UnixStream) -> io::Result<Frame<T>> {
    let mut header = [0; 5];
    from.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    from.read_exact(&mut bytes)?;
    Ok(match kind {
        DATA => Frame::Data(bytes),
        _ => Frame::Message(serde_json::from_slice(&bytes)?),
    })
}

pub fn receive<T: DeserializeOwned>(from: &UnixStream) -> io::Result<T> {
    match receive_frame(from)? {
        Frame::Message(message) => Ok(message),
        Frame::Data(_) => Err(io::ErrorKind::InvalidData.into()),
    }
}

pub fn connect(control: &UnixStream) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    hand_over(control, theirs).map(|()| ours)
}

pub fn hand_over(to: &UnixStream, descriptor: impl AsFd) -> io::Result<()> {
    let descriptors = [descriptor.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    retry_on_intr(|| sendmsg(to, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty()))?;
    Ok(())
}

/// The next descriptor that is handed over, or `None` once the other side is gone.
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
