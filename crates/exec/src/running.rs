//! A command that runs while its caller does other things.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use crate::activity::ActiveRequest;
use crate::output::HeadAndTail;
use crate::protocol::{self, ProtocolFrame, ServerReply};
use crate::sandbox::failure;
use crate::{Exit, Job, Result};

/// A job that runs in the background. Dropping it kills the job's whole process group.
pub struct RunningJob {
    connection: UnixStream,
    shared: Arc<JobProgress>,
    reader: Option<JoinHandle<()>>,
}

/// What the reader thread has collected so far.
struct JobProgress {
    output: Mutex<HeadAndTail>,
    ended: OnceLock<Result<Exit>>,
}

impl RunningJob {
    pub(crate) fn follow(
        connection: UnixStream,
        job: &Job,
        mut busy: ActiveRequest,
    ) -> Result<Self> {
        let output = Mutex::new(HeadAndTail::new(job));
        let shared = Arc::new(JobProgress { output, ended: OnceLock::new() });
        let (source, sink) = (connection.try_clone()?, Arc::clone(&shared));
        // A thread reads the output as it arrives, because a full pipe would block the command.
        let reader = thread::spawn(move || {
            let ended = sink.collect(&source, &mut busy);
            sink.output().end();
            drop(busy);
            let _ = sink.ended.set(ended);
        });
        Ok(Self { connection, shared, reader: Some(reader) })
    }

    /// The job's output since the last call. If that is long, its middle is left out.
    pub fn take_output(&self) -> String {
        self.shared.output().take_text()
    }

    /// How the job ended. `None` until it has exited and all its output has arrived.
    pub fn ended(&self) -> Option<&Result<Exit>> {
        self.shared.ended.get()
    }

    /// Kills the job, and waits until it has exited.
    pub fn stop(&mut self) {
        let _ = self.connection.shutdown(Shutdown::Write);
        self.reader.take().map(JoinHandle::join);
    }
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        self.stop();
    }
}

impl JobProgress {
    fn collect(&self, connection: &UnixStream, busy: &mut ActiveRequest) -> Result<Exit> {
        loop {
            match protocol::receive_frame(connection)? {
                ProtocolFrame::Data(bytes) => drop(self.output().push(&bytes)),
                ProtocolFrame::Message(ServerReply::Exited { exit, has_orphans }) => {
                    busy.set_has_orphans(has_orphans);
                    return Ok(exit);
                }
                ProtocolFrame::Message(other) => return Err(failure(other)),
            }
        }
    }

    fn output(&self) -> MutexGuard<'_, HeadAndTail> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
