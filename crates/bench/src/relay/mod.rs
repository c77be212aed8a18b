//! The relay is an HTTP proxy to the model providers, and the only thing that a container can
//! reach. It adds the API key, enforces the limits on steps and cost, and records every request and
//! response in a file called a tape. For a replay, it answers from an earlier tape.

mod admission;
mod session;
mod tape;

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use proofmark_model::Upstream;
use rustix::net::{Shutdown, shutdown};
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::runtime::{Builder, Runtime};

use crate::error::PathContext;
use crate::{BenchLimits, Result};
use session::RelaySession;
pub use tape::TapeTotals;
use tape::{TapeReplayer, TapeWriter};

const SOCKET: &str = "relay.sock";

/// The relay of one run. It opens a separate socket for each attempt.
pub struct Relay {
    runtime: Runtime,
    upstreams: Arc<[Upstream]>,
    limits: BenchLimits,
}

/// The Unix socket through which one attempt reaches the relay. Dropping it ends all requests and
/// completes the attempt's tape.
pub struct AttemptSocket<'a> {
    relay: &'a Relay,
    session: Arc<RelaySession>,
    /// The socket's folder. Only its owner can enter it, so other users of this machine cannot use
    /// the API key.
    folder: TempDir,
}

impl Relay {
    pub fn start(upstreams: Vec<Upstream>, limits: BenchLimits) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        Ok(Self { runtime: runtime.at("the relay")?, upstreams: upstreams.into(), limits })
    }

    /// Opens a socket for one attempt, whose requests are recorded in `tape`. With a `replay_tape`,
    /// responses come from that file and no provider is contacted.
    pub fn open(&self, tape: &Path, replay_tape: Option<&Path>) -> Result<AttemptSocket<'_>> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("proofmark-").permissions(private).tempdir();
        let folder = folder.at("a temporary folder")?;
        let socket = folder.path().join(SOCKET);
        let _inside = self.runtime.enter();
        let listener = UnixListener::bind(&socket).at(&socket)?;
        fs::set_permissions(&socket, Permissions::from_mode(0o666)).at(&socket)?;
        let (recorder, playback) =
            (TapeWriter::create(tape)?, replay_tape.map(TapeReplayer::open).transpose()?);
        let session =
            RelaySession::new(self.upstreams.clone(), self.limits.clone(), recorder, playback);
        session.spawn(serve(listener, session.clone()));
        Ok(AttemptSocket { relay: self, session, folder })
    }
}

async fn serve(listener: UnixListener, session: Arc<RelaySession>) {
    while let Ok((connection, _)) = listener.accept().await {
        let answering = session.clone();
        let service = service_fn(move |request| answering.clone().answer(request));
        session.spawn(async {
            // An error affects only this connection, so it is ignored.
            let _ = http1::Builder::new().serve_connection(TokioIo::new(connection), service).await;
        });
    }
}

impl AttemptSocket<'_> {
    pub fn path(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }

    /// Closes the socket. Fails if any request could not be recorded.
    pub fn close(self) -> Result<()> {
        let session = self.session.clone();
        drop(self);
        session.recording_fault().map_or(Ok(()), Err)
    }
}

impl Drop for AttemptSocket<'_> {
    fn drop(&mut self) {
        self.relay.runtime.block_on(self.session.end());
    }
}

/// Copies bytes in both directions until either side closes its connection.
pub fn splice<S: AsFd + Sync>(mut client: &TcpStream, mut relay: &S) -> io::Result<()>
where
    for<'a> &'a S: Read + Write,
{
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut client, &mut relay);
            shutdown(relay, Shutdown::Both)
        });
        let _ = io::copy(&mut relay, &mut client);
        Ok(shutdown(client, Shutdown::Both)?)
    })
}
