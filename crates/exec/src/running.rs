//! A command that runs while its caller does other things.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use crate::activity::Busy;
use crate::output::HeadAndTail;
use crate::sandbox::failure;
use crate::wire::{self, Frame, Reply};
use crate::{Exit, Result};

/// Dropping it ends the command's whole process group.
pub struct Running {
    connection: UnixStream,
    shared: Arc<Shared>,
    reader: Option<JoinHandle<()>>,
}

struct Shared {
    output: Mutex<HeadAndTail>,
    ended: OnceLock<Result<Exit>>,
}

impl Running {
    pub(crate) fn follow(connection: UnixStream, keep: usize, mut busy: Busy) -> Result<Self> {
        let output = Mutex::new(HeadAndTail::new(keep));
        let shared = Arc::new(Shared { output, ended: OnceLock::new() });
        let (source, sink) = (connection.try_clone()?, Arc::clone(&shared));
        // Read at once, or a full pipe would hold the command up.
        let reader = thread::spawn(move || {
            let ended = sink.collect(&source, &mut busy);
            sink.output().end();
            drop(busy);
            let _ = sink.ended.set(ended);
        });
        Ok(Self { connection, shared, reader: Some(reader) })
    }

    /// What it has written since this was last called, less the middle if that is long.
    pub fn take_output(&self) -> String {
        self.shared.output().take_text()
    }

    /// How it ended, once it has and all its output is in.
    pub fn ended(&self) -> Option<&Result<Exit>> {
        self.shared.ended.get()
    }

    /// Ends it, and waits until it has.
    pub fn stop(&mut self) {
        let _ = self.connection.shutdown(Shutdown::Write);
        self.reader.take().map(JoinHandle::join);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn collect(&self, connection: &UnixStream, busy: &mut Busy) -> Result<Exit> {
        loop {
            match wire::receive_frame(connection)? {
                Frame::Data(bytes) => self.output().push(&bytes),
                Frame::Message(Reply::Exited { exit, has_strays }) => {
                    busy.found_strays(has_strays);
                    return Ok(exit);
                }
                Frame::Message(other) => return Err(failure(other)),
            }
        }
    }

    fn output(&self) -> MutexGuard<'_, HeadAndTail> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
