//! The server that runs inside a sandbox and carries out its requests.

mod command;
mod files;
mod search;
mod supervisor;

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use crate::backend::bubblewrap::overlays;
use crate::backend::landlock;
use crate::guard::watchdog;
use crate::protocol::{self, ServerReply, ServerRequest, ServerSetup};
pub(crate) use files::resolve;

/// The first argument with which a sandbox starts [`crate::SandboxSettings::program`].
pub const SERVE_ARGUMENT: &str = "__sandbox";

/// The entry point of a process that was started with [`SERVE_ARGUMENT`]. The next argument selects
/// the overlay helper, the watchdog's revert or the server, and with none it is the server's
/// supervisor. The server reads its control socket from standard input, and runs until that closes.
pub fn serve() -> io::Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(2).collect();
    match arguments.first().and_then(|role| role.to_str()) {
        Some(overlays::SUBCOMMAND) => overlays::mount_and_exec(&arguments[1..]),
        Some(watchdog::SUBCOMMAND) => watchdog::revert(&arguments[1..]),
        None => supervisor::supervise("answer"),
        Some("answer") => {
            let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
            let setup: ServerSetup = protocol::receive(&control)?;
            setup.landlock.as_ref().map(landlock::enforce).transpose()?;
            protocol::send(&control, &ServerReply::Done)?;
            serve_requests(&control, setup)
        }
        // A probe only checks that the binary can start inside the sandbox.
        Some(_) => Ok(()),
    }
}

/// Serves each connection that arrives on `control` in a thread of its own.
pub(crate) fn serve_requests(control: &UnixStream, setup: ServerSetup) -> io::Result<()> {
    let setup = Arc::new(setup);
    while let Some(connection) = protocol::accept::<UnixStream>(control)? {
        let setup = Arc::clone(&setup);
        thread::spawn(move || {
            if let Err(error) = serve_request(&connection, &setup) {
                let _ = protocol::send(&connection, &ServerReply::Failed(error.to_string()));
            }
        });
    }
    Ok(())
}

fn serve_request(mut connection: &UnixStream, setup: &ServerSetup) -> io::Result<()> {
    let reply = match protocol::receive(connection)? {
        ServerRequest::Run { command, env, piped } => {
            return command::run(&command, env, piped, setup, connection);
        }
        ServerRequest::Read { path, limit } => match files::read(&setup.cwd.join(&path), limit) {
            Ok(content) => return protocol::send_data(connection, &content),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                ServerReply::NotFound(path.display().to_string())
            }
            Err(error) => ServerReply::Failed(format!("{}: {error}", path.display())),
        },
        ServerRequest::Write { path, length } => {
            let mut content = vec![0; length as usize];
            connection.read_exact(&mut content)?;
            match files::write(&setup.cwd.join(&path), &content, &setup.writable) {
                Ok(()) => ServerReply::Done,
                Err(error) => ServerReply::Failed(format!("{}: {error}", path.display())),
            }
        }
        ServerRequest::Grep { pattern, path, glob, limit } => {
            let under = Path::new(&path);
            ServerReply::Found(search::grep(&setup.cwd, &pattern, under, glob.as_deref(), limit)?)
        }
        ServerRequest::RealPath { path } => {
            ServerReply::Path(files::resolve(&setup.cwd.join(path), 0)?.into())
        }
        ServerRequest::Walk { path, depth, limit } => {
            ServerReply::Found(search::walk(&setup.cwd.join(path), depth, limit))
        }
        ServerRequest::Glob { pattern, limit } => {
            ServerReply::Found(search::glob(&setup.cwd, &pattern, limit)?)
        }
    };
    protocol::send(connection, &reply)
}
