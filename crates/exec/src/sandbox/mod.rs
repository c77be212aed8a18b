//! A live sandbox, and the requests that it serves.

mod start;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::activity::{Activity, status_change_time};
use crate::output::HeadAndTail;
use crate::wire::{self, Frame, Matches, Reply, Request};
use crate::{
    Cancel, Error, Exchange, Exit, Finished, Job, Piped, Result, Reverted, Running, Withheld,
};

/// A live sandbox. Dropping it ends every process that was started in it.
pub struct Sandbox {
    control: UnixStream,
    server: Server,
    top: PathBuf,
    root: PathBuf,
    scratch: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    withheld: Withheld,
    activity: Activity,
}

enum Server {
    Process(Child),
    Thread { _scratch: tempfile::TempDir },
}

impl Sandbox {
    /// The workspace's top folder, as seen inside.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Where commands start and relative paths lead from, as seen inside.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// `$PROOFMARK_SCRATCH`. It has the same path inside and outside.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// A variable as commands get it.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// What an agent is kept from.
    pub fn withheld(&self) -> &Withheld {
        &self.withheld
    }

    /// Whether no command is running, and none has left a process behind. Known only for the
    /// user's own folder.
    pub fn is_idle(&self) -> bool {
        self.activity.is_idle()
    }

    /// Whether `file` was last written while nothing ran here, and so by the user.
    pub fn is_users_save(&self, file: &Path) -> bool {
        file.symlink_metadata()
            .is_ok_and(|it| !it.is_dir() && !self.activity.was_busy_at(status_change_time(&it)))
    }

    /// Does something that may write to the workspace from another sandbox, under this one's guard.
    pub fn guarding<T>(&self, act: impl FnOnce() -> T) -> Result<T> {
        let _busy = self.activity.begin()?;
        Ok(act())
    }

    /// Whether the guard would revert a write to `path`, because another program runs what the file
    /// names. A path that cannot be resolved is not guarded, since a write to it fails anyway.
    ///
    /// An error means that the answer is unknown, so the caller must not write.
    pub fn is_guarded(&self, path: &Path) -> Result<bool> {
        let real = match self.real_path(path) {
            Err(Error::Request(_)) => return Ok(false),
            resolved => resolved?,
        };
        self.guarding(|| self.activity.guards(&real))
    }

    /// The writes that were taken back since the last call. A thorough look costs a walk of the tree.
    pub fn take_reverted(&self, is_thorough: bool) -> Vec<Reverted> {
        self.activity.take_reverted(is_thorough)
    }

    /// Returns when the shell does. At the time limit its whole process group is ended.
    pub fn run(&self, job: &Job, cancel: &Cancel) -> Result<Finished> {
        let mut busy = self.activity.begin()?;
        let connection = self.launch(job, false)?;
        let started = Instant::now();
        let mut output = HeadAndTail::new(job.keep);
        let mut stopped = false;
        loop {
            let late = job.timeout.is_some_and(|limit| started.elapsed() >= limit);
            if !stopped && (late || cancel.is_cancelled()) {
                stopped = true;
                connection.shutdown(Shutdown::Write)?;
            }
            if !has_input(&connection) {
                continue;
            }
            match wire::receive_frame(&connection)? {
                Frame::Data(bytes) => output.push(&bytes),
                Frame::Message(Reply::Exited { exit, has_strays }) => {
                    busy.found_strays(has_strays);
                    if cancel.is_cancelled() {
                        return Err(Error::Interrupted);
                    }
                    let exit = if stopped { Exit::TimedOut } else { exit };
                    let (output, duration) = (output.into_text(), started.elapsed());
                    return Ok(Finished { exit, output, duration });
                }
                Frame::Message(_) if cancel.is_cancelled() => return Err(Error::Interrupted),
                Frame::Message(other) => return Err(failure(other)),
            }
        }
    }

    /// Returns at once. The job's time limit does not apply.
    pub fn start_job(&self, job: &Job) -> Result<Running> {
        let busy = self.activity.begin()?;
        Running::follow(self.launch(job, false)?, job.keep, busy)
    }

    /// Returns at once, with pipes to the command. The job's time limit does not apply.
    pub fn start_piped(&self, job: &Job) -> Result<Piped> {
        let busy = self.activity.begin()?;
        let connection = self.launch(job, true)?;
        let ((their_stdin, stdin), (stdout, their_stdout)) = (io::pipe()?, io::pipe()?);
        wire::hand_over(&connection, their_stdin)?;
        wire::hand_over(&connection, their_stdout)?;
        Ok(Piped { stdin, stdout, running: Running::follow(connection, job.keep, busy)? })
    }

    /// Like [`Self::run`], with `input` on standard input and the two outputs kept apart.
    pub fn exchange(&self, job: &Job, input: Vec<u8>, cancel: &Cancel) -> Result<Exchange> {
        self.start_piped(job)?.exchange(job, input, cancel)
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let connection = self.request(&Request::Read { path: path.into(), limit })?;
        match wire::receive_frame(&connection)? {
            Frame::Data(bytes) => Ok(bytes),
            Frame::Message(reply) => Err(failure(reply)),
        }
    }

    /// Writes a file in the workspace, the scratch folder or the temporary folder. Follows links,
    /// keeps the mode and makes missing folders.
    pub fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        let _busy = self.activity.begin()?;
        let request = Request::Write { path: path.into(), length: content.len() as u64 };
        let mut connection = self.request(&request)?;
        connection.write_all(content)?;
        match wire::receive(&connection)? {
            Reply::Done => Ok(()),
            other => Err(failure(other)),
        }
    }

    /// Lines that match a regular expression, in the files under `path` that git would not ignore.
    pub fn grep(
        &self,
        pattern: &str,
        path: &Path,
        glob: Option<&str>,
        limit: usize,
    ) -> Result<Matches> {
        let (pattern, path, glob) = (pattern.into(), path.into(), glob.map(Into::into));
        self.search(&Request::Grep { pattern, path, glob, limit })
    }

    /// Files that git would not ignore and whose path matches. A pattern with no `/` matches names.
    pub fn glob(&self, pattern: &str, limit: usize) -> Result<Matches> {
        self.search(&Request::Glob { pattern: pattern.into(), limit })
    }

    /// Where `path` leads once links are followed, whether or not the file exists yet.
    pub fn real_path(&self, path: &Path) -> Result<PathBuf> {
        match wire::receive(&self.request(&Request::RealPath { path: path.into() })?)? {
            Reply::Path(path) => Ok(path.into()),
            other => Err(failure(other)),
        }
    }

    /// `path` and all that is under it down to `depth`, ignored files too.
    pub fn walk(&self, path: &Path, depth: usize, limit: usize) -> Result<Matches> {
        self.search(&Request::Walk { path: path.into(), depth, limit })
    }

    /// Ends every process in the sandbox and waits until they are gone. Later requests fail.
    pub fn stop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        if let Server::Process(child) = &mut self.server {
            let _ = child.wait();
        }
        self.activity.end();
    }

    fn launch(&self, job: &Job, piped: bool) -> Result<UnixStream> {
        let mut env = vec![("PROOFMARK_SCRATCH".into(), self.scratch.clone().into())];
        env.extend(job.env.iter().cloned());
        self.request(&Request::Run { command: job.command.clone(), env, piped })
    }

    fn search(&self, request: &Request) -> Result<Matches> {
        match wire::receive(&self.request(request)?)? {
            Reply::Found(matches) => Ok(matches),
            other => Err(failure(other)),
        }
    }

    fn request(&self, request: &Request) -> Result<UnixStream> {
        self.withheld.learn_new_secrets();
        let connection = wire::connect(&self.control)?;
        wire::send(&connection, request)?;
        Ok(connection)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Waits only a moment, so that the caller can look at the clock and for an interruption.
fn has_input(connection: &UnixStream) -> bool {
    let moment = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };
    poll(&mut [PollFd::new(connection, PollFlags::IN)], Some(&moment)).is_ok_and(|ready| ready > 0)
}

pub(crate) fn failure(reply: Reply) -> Error {
    match reply {
        Reply::Failed(why) => Error::Request(why),
        Reply::NotFound(path) => Error::NotFound(path),
        _ => Error::Lost(io::ErrorKind::InvalidData.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unresolvable_path_is_unguarded_and_a_dead_sandbox_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let mut sandbox = Sandbox::in_process(folder.path()).unwrap();
        sandbox.write("file".as_ref(), b"").unwrap();

        assert!(!sandbox.is_guarded("file/below".as_ref()).unwrap());
        assert!(sandbox.write("file/below".as_ref(), b"").is_err());

        sandbox.stop();
        assert!(matches!(sandbox.is_guarded("file".as_ref()), Err(Error::Lost(_))));
    }
}
