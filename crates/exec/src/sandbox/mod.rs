//! A running sandbox, and the requests that can be sent to its server.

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
use crate::protocol::{self, ProtocolFrame, SearchResults, ServerReply, ServerRequest};
use crate::{
    Cancel, Error, Exit, HiddenResources, Job, JobOutput, PipedJob, PipedOutput, Result,
    RevertedWrite, RunningJob,
};

/// A live sandbox. Dropping it ends every process that was started in it.
pub struct Sandbox {
    control: UnixStream,
    server: ServerHandle,
    root: PathBuf,
    cwd: PathBuf,
    scratch: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    withheld: HiddenResources,
    activity: Activity,
}

/// What serves the requests: a child process or, for [`Sandbox::in_process`], a thread.
enum ServerHandle {
    Process(Child),
    Thread { _scratch: tempfile::TempDir },
}

impl Sandbox {
    /// The workspace's root folder, as commands see it.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The working directory of commands and the base of relative paths, as commands see it.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// The scratch folder, `$PROOFMARK_SCRATCH`. It has the same path inside and outside the
    /// sandbox.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// The value of an environment variable inside the sandbox.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The files and environment variables that this sandbox hides from an agent.
    pub fn withheld(&self) -> &HiddenResources {
        &self.withheld
    }

    /// Whether no command is running and none has left a process behind. Leftover processes are
    /// only tracked if the workspace is the user's own folder.
    pub fn is_idle(&self) -> bool {
        self.activity.is_idle()
    }

    /// Whether `file` was last written while the sandbox was idle, which means that the user wrote
    /// it.
    pub fn was_saved_by_user(&self, file: &Path) -> bool {
        file.symlink_metadata()
            .is_ok_and(|it| !it.is_dir() && !self.activity.was_busy_at(status_change_time(&it)))
    }

    /// Runs `act` under this sandbox's guard. Use it for work that may write to the workspace from
    /// another sandbox, such as a call to an MCP server.
    pub fn with_guard<T>(&self, act: impl FnOnce() -> T) -> Result<T> {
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
        self.with_guard(|| self.activity.guards(&real))
    }

    /// The writes that the guard has reverted since the last call. With `is_thorough`, it first
    /// walks the whole tree to look for new repositories and settings folders.
    pub fn take_reverted(&self, is_thorough: bool) -> Vec<RevertedWrite> {
        self.activity.take_reverted(is_thorough)
    }

    /// Runs a job and waits for its shell to exit. At the time limit, the job's whole process group
    /// is killed.
    pub fn run(&self, job: &Job, cancel: &Cancel) -> Result<JobOutput> {
        let finished = self.run_watched(job, cancel, &mut |_| ())?;
        if cancel.is_cancelled() { Err(Error::Interrupted) } else { Ok(finished) }
    }

    /// Like [`Self::run`], but a cancelled job still returns its output. `watch` gets the output as
    /// it arrives, with secrets redacted, and an empty slice now and then while there is none.
    pub fn run_watched(
        &self,
        job: &Job,
        cancel: &Cancel,
        watch: &mut dyn FnMut(&[u8]),
    ) -> Result<JobOutput> {
        let mut busy = self.activity.begin()?;
        let connection = self.launch(job, false)?;
        let started = Instant::now();
        let mut output = HeadAndTail::new(job);
        let mut stopped = false;
        loop {
            let late = job.timeout.is_some_and(|limit| started.elapsed() >= limit);
            if !stopped && (late || cancel.is_cancelled()) {
                stopped = true;
                connection.shutdown(Shutdown::Write)?;
            }
            if !has_input(&connection) {
                watch(&[]);
                continue;
            }
            match protocol::receive_frame(&connection)? {
                ProtocolFrame::Data(bytes) => watch(&output.push(&bytes)),
                ProtocolFrame::Message(ServerReply::Exited { exit, has_orphans }) => {
                    busy.set_has_orphans(has_orphans);
                    watch(&output.end());
                    let exit = if stopped && late { Exit::TimedOut } else { exit };
                    let (output, duration) = (output.take_text(), started.elapsed());
                    return Ok(JobOutput { exit, output, duration });
                }
                ProtocolFrame::Message(_) if cancel.is_cancelled() => {
                    return Err(Error::Interrupted);
                }
                ProtocolFrame::Message(other) => return Err(failure(other)),
            }
        }
    }

    /// Starts a job in the background. The job's time limit does not apply.
    pub fn start_job(&self, job: &Job) -> Result<RunningJob> {
        let busy = self.activity.begin()?;
        RunningJob::follow(self.launch(job, false)?, job, busy)
    }

    /// Starts a job in the background, with pipes to its standard input and output. The job's time
    /// limit does not apply.
    pub fn start_piped(&self, job: &Job) -> Result<PipedJob> {
        let busy = self.activity.begin()?;
        let connection = self.launch(job, true)?;
        let ((their_stdin, stdin), (stdout, their_stdout)) = (io::pipe()?, io::pipe()?);
        protocol::send_descriptor(&connection, their_stdin)?;
        protocol::send_descriptor(&connection, their_stdout)?;
        Ok(PipedJob { stdin, stdout, running: RunningJob::follow(connection, job, busy)? })
    }

    /// Like [`Self::run`], with `input` on standard input and the two outputs kept apart.
    pub fn exchange(&self, job: &Job, input: Vec<u8>, cancel: &Cancel) -> Result<PipedOutput> {
        self.start_piped(job)?.exchange(job, input, cancel)
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let connection = self.request(&ServerRequest::Read { path: path.into(), limit })?;
        match protocol::receive_frame(&connection)? {
            ProtocolFrame::Data(bytes) => Ok(bytes),
            ProtocolFrame::Message(reply) => Err(failure(reply)),
        }
    }

    /// Writes a file in the workspace, the scratch folder or the temporary folder. Follows links,
    /// keeps the mode and makes missing folders.
    pub fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        let _busy = self.activity.begin()?;
        let request = ServerRequest::Write { path: path.into(), length: content.len() as u64 };
        let mut connection = self.request(&request)?;
        connection.write_all(content)?;
        match protocol::receive(&connection)? {
            ServerReply::Done => Ok(()),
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
    ) -> Result<SearchResults> {
        let (pattern, path, glob) = (pattern.into(), path.into(), glob.map(Into::into));
        self.search(&ServerRequest::Grep { pattern, path, glob, limit })
    }

    /// Files that git would not ignore and whose path matches. A pattern with no `/` matches names.
    pub fn glob(&self, pattern: &str, limit: usize) -> Result<SearchResults> {
        self.search(&ServerRequest::Glob { pattern: pattern.into(), limit })
    }

    /// Resolves the links in `path`, whether or not the file exists yet.
    pub fn real_path(&self, path: &Path) -> Result<PathBuf> {
        match protocol::receive(&self.request(&ServerRequest::RealPath { path: path.into() })?)? {
            ServerReply::Path(path) => Ok(path.into()),
            other => Err(failure(other)),
        }
    }

    /// Lists `path` and everything under it down to `depth`, including ignored files.
    pub fn walk(&self, path: &Path, depth: usize, limit: usize) -> Result<SearchResults> {
        self.search(&ServerRequest::Walk { path: path.into(), depth, limit })
    }

    /// Ends every process in the sandbox and waits until they are gone. Later requests fail.
    pub fn stop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        if let ServerHandle::Process(child) = &mut self.server {
            let _ = child.wait();
        }
        self.activity.end();
    }

    fn launch(&self, job: &Job, piped: bool) -> Result<UnixStream> {
        let mut env = vec![("PROOFMARK_SCRATCH".into(), self.scratch.clone().into())];
        env.extend(job.env.iter().cloned());
        self.request(&ServerRequest::Run { command: job.command.clone(), env, piped })
    }

    fn search(&self, request: &ServerRequest) -> Result<SearchResults> {
        match protocol::receive(&self.request(request)?)? {
            ServerReply::Found(matches) => Ok(matches),
            other => Err(failure(other)),
        }
    }

    fn request(&self, request: &ServerRequest) -> Result<UnixStream> {
        self.withheld.learn_new_secrets();
        let connection = protocol::connect(&self.control)?;
        protocol::send(&connection, request)?;
        Ok(connection)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Whether the connection has data to read. Waits only briefly, so that the caller can keep
/// checking for a timeout or a cancellation.
fn has_input(connection: &UnixStream) -> bool {
    let moment = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };
    poll(&mut [PollFd::new(connection, PollFlags::IN)], Some(&moment)).is_ok_and(|ready| ready > 0)
}

/// Turns a reply that the caller did not expect into an error.
pub(crate) fn failure(reply: ServerReply) -> Error {
    match reply {
        ServerReply::Failed(why) => Error::Request(why),
        ServerReply::NotFound(path) => Error::NotFound(path),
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
