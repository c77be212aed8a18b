//! The only thing that a container can reach. It holds the key, keeps the limits on steps and
//! cost, and puts every exchange on a tape, from which it can also answer.

mod admission;
mod session;
mod tape;
mod tokens;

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

use crate::error::At;
use crate::{Limits, Result};
use session::Session;
pub use tape::Meter;
use tape::{Playback, Recorder};

const SOCKET: &str = "relay.sock";

pub struct Relay {
    runtime: Runtime,
    upstreams: Arc<[Upstream]>,
    limits: Limits,
}

/// One attempt's way to the relay. Once it is dropped, the attempt's tape is complete.
pub struct Line<'a> {
    relay: &'a Relay,
    session: Arc<Session>,
    /// Only its owner can enter it, so no other user of this machine can spend the key.
    folder: TempDir,
}

impl Relay {
    pub fn start(upstreams: Vec<Upstream>, limits: Limits) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        Ok(Self { runtime: runtime.at("the relay")?, upstreams: upstreams.into(), limits })
    }

    /// Records on `tape`. With an `earlier` one, no provider is asked.
    pub fn open(&self, tape: &Path, earlier: Option<&Path>) -> Result<Line<'_>> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("proofmark-").permissions(private).tempdir();
        let folder = folder.at("a temporary folder")?;
        let socket = folder.path().join(SOCKET);
        let _inside = self.runtime.enter();
        let listener = UnixListener::bind(&socket).at(&socket)?;
        fs::set_permissions(&socket, Permissions::from_mode(0o666)).at(&socket)?;
        let (recorder, playback) =
            (Recorder::create(tape)?, earlier.map(Playback::open).transpose()?);
        let session = Session::new(self.upstreams.clone(), self.limits.clone(), recorder, playback);
        session.spawn(serve(listener, session.clone()));
        Ok(Line { relay: self, session, folder })
    }
}

async fn serve(listener: UnixListener, session: Arc<Session>) {
    while let Ok((connection, _)) = listener.accept().await {
        let answering = session.clone();
        let service = service_fn(move |request| answering.clone().answer(request));
        session.spawn(async {
            // A client that hangs up spoils only its own connection.
            let _ = http1::Builder::new().serve_connection(TokioIo::new(connection), service).await;
        });
    }
}

impl Line<'_> {
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }

    /// Fails if any exchange could not be recorded.
    pub fn close(self) -> Result<()> {
        let session = self.session.clone();
        drop(self);
        session.recording_fault().map_or(Ok(()), Err)
    }
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        self.relay.runtime.block_on(self.session.end());
    }
}

/// Until either side hangs up.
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
