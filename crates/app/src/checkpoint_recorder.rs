//! Keeps the checkpoint that `undo` uses up to date while an agent works.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

use proofmark_agent::Event;
use proofmark_exec::Sandbox;
use proofmark_repo::{self as repo, Checkpoint, Repository};

use crate::display::text;
use crate::display::undo::LABEL_COLUMNS;

/// If the model replies within this time, the checkpoint is not paused: that costs two snapshots.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);

/// Takes snapshots on a background thread while the agent waits for its model, so that they do not
/// slow the agent down.
pub struct CheckpointRecorder<'scope, 'env> {
    repository: &'scope Repository,
    scope: &'scope Scope<'scope, 'env>,
    sandbox: &'scope Sandbox,
    state: Cell<RecorderState<'scope>>,
    /// Dropping this sender tells the background thread that the model has replied.
    waiting: Cell<Option<Sender<()>>>,
    /// Whether hooks are configured. A hook can write files after a reply, before any tool is
    /// called.
    has_hooks: bool,
    has_acted: Cell<bool>,
}

/// Where the recorder gets its checkpoint from.
pub enum CheckpointStart<'a> {
    From(Box<Checkpoint>),
    /// A headless run with this prompt. Its checkpoint is taken during the first model request.
    Run(&'a str),
}

#[derive(Default)]
enum RecorderState<'scope> {
    /// The checkpoint will be taken, with this label, at the first model request.
    Due(String),
    Busy(ScopedJoinHandle<'scope, repo::Result<Box<Checkpoint>>>),
    Done(repo::Result<Box<Checkpoint>>),
    #[default]
    Taken,
}

impl<'scope, 'env> CheckpointRecorder<'scope, 'env> {
    pub fn new(
        repository: &'scope Repository,
        scope: &'scope Scope<'scope, 'env>,
        sandbox: &'scope Sandbox,
        start: CheckpointStart,
        has_hooks: bool,
    ) -> Self {
        let has_acted = Cell::new(matches!(start, CheckpointStart::From(_)));
        let state = Cell::new(match start {
            CheckpointStart::From(checkpoint) => RecorderState::Done(Ok(checkpoint)),
            CheckpointStart::Run(prompt) => {
                RecorderState::Due(text::clipped(prompt, LABEL_COLUMNS))
            }
        });
        Self { repository, scope, sandbox, state, waiting: Cell::default(), has_hooks, has_acted }
    }

    /// Handles an agent event. At the last event before the agent can write files, this blocks
    /// until the background snapshot is complete.
    pub fn follow(&self, event: &Event) {
        match event.innermost() {
            Event::Request { .. } => self.begin_wait(),
            Event::Usage { .. } if !self.has_hooks => self.waiting.set(None),
            Event::Usage { .. } | Event::ToolCall { .. } => {
                self.has_acted.set(true);
                self.end_wait();
            }
            _ => {}
        }
    }

    /// Returns the checkpoint, or `None` if the agent cannot have changed anything.
    pub fn finish(self) -> repo::Result<Option<Checkpoint>> {
        self.end_wait();
        match self.state.take() {
            RecorderState::Done(checkpoint) if self.has_acted.get() => {
                checkpoint.map(|it| Some(*it))
            }
            RecorderState::Done(Ok(checkpoint)) => checkpoint.discard().map(|()| None),
            _ => Ok(None),
        }
    }

    fn begin_wait(&self) {
        self.end_wait();
        let (repository, state, is_idle) =
            (self.repository, self.state.take(), self.sandbox.is_idle());
        let (waiting, reply) = mpsc::channel();
        self.waiting.set(Some(waiting));
        self.state.set(RecorderState::Busy(self.scope.spawn(move || {
            let mut checkpoint = match state {
                RecorderState::Due(label) => Checkpoint::of_run(repository, &label)?.into(),
                RecorderState::Done(checkpoint) => checkpoint?,
                RecorderState::Busy(_) | RecorderState::Taken => {
                    unreachable!("the last wait has ended")
                }
            };
            if reply.recv_timeout(SHORTEST_WAIT) == Err(RecvTimeoutError::Timeout) {
                // If pausing fails, a file that the user saves counts as the agent's edit. No data
                // is lost.
                let _ = checkpoint.pause(repository, is_idle);
            }
            Ok(checkpoint)
        })));
    }

    fn end_wait(&self) {
        self.waiting.set(None);
        self.state.set(match self.state.take() {
            RecorderState::Busy(thread) => {
                let mut checkpoint = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
                let _ = checkpoint.as_mut().map(|it| it.resume(self.repository));
                RecorderState::Done(checkpoint)
            }
            other => other,
        });
    }
}
