//! The program inside a sandbox.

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
use crate::wire::{self, Reply, Request, Setup};
pub(crate) use files::resolve;

/// The first argument with which a sandbox starts [`crate::Settings::program`].
pub const SERVE_ARGUMENT: &str = "__sandbox";

/// Serves the sandbox whose control socket is standard input, until that socket closes.
pub fn serve() -> io::Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(2).collect();
    match arguments.first().and_then(|role| role.to_str()) {
        Some(overlays::ROLE) => overlays::mount_and_go_on(&arguments[1..]),
        Some(watchdog::ROLE) => watchdog::revert(&arguments[1..]),
        None => supervisor::supervise("answer"),
        Some("answer") => {
            let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
            let setup: Setup = wire::receive(&control)?;
            setup.landlock.as_ref().map(landlock::enforce).transpose()?;
            wire::send(&control, &Reply::Done)?;
            answer_all(&control, setup)
        }
        // A probe asks only whether the program starts in here.
        Some(_) => Ok(()),
    }
}

pub(crate) fn answer_all(control: &UnixStream, setup: Setup) -> io::Result<()> {
    let setup = Arc::new(setup);
    while let Some(connection) = wire::accept::<UnixStream>(control)? {
        let setup = Arc::clone(&setup);
        thread::spawn(move || {
            if let Err(error) = answer(&connection, &setup) {
                let _ = wire::send(&connection, &Reply::Failed(error.to_string()));
            }
        });
    }
    Ok(())
}

fn answer(mut connection: &UnixStream, setup: &Setup) -> io::Result<()> {
    let reply = match wire::receive(connection)? {
        Request::Run { command, env, piped } => {
            return command::run(&command, env, piped, setup, connection);
        }
        Request::Read { path, limit } => match files::read(&setup.cwd.join(&path), limit) {
            Ok(content) => return wire::send_data(connection, &content),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Reply::NotFound(path.display().to_string())
            }
            Err(error) => Reply::Failed(format!("{}: {error}", path.display())),
        },
        Request::Write { path, length } => {
            let mut content = vec![0; length as usize];
            connection.read_exact(&mut content)?;
            match files::write(&setup.cwd.join(&path), &content, &setup.writable) {
                Ok(()) => Reply::Done,
                Err(error) => Reply::Failed(format!("{}: {error}", path.display())),
            }
        }
        Request::Grep { pattern, path, glob, limit } => {
            let under = Path::new(&path);
            Reply::Found(search::grep(&setup.cwd, &pattern, under, glob.as_deref(), limit)?)
        }
        Request::RealPath { path } => Reply::Path(files::resolve(&setup.cwd.join(path), 0)?.into()),
        Request::Walk { path, depth, limit } => {
            Reply::Found(search::walk(&setup.cwd.join(path), depth, limit))
        }
        Request::Glob { pattern, limit } => {
            Reply::Found(search::glob(&setup.cwd, &pattern, limit)?)
        }
    };
    wire::send(connection, &reply)
}
