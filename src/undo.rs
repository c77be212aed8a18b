//! Makes a headless run undoable, and says what an undo did.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::thread::{Scope, ScopedJoinHandle};

use proofmark_agent::Event;
use proofmark_agent::hooks::Hooks;
use proofmark_exec::Sandbox;
use proofmark_repo::{self as repo, Checkpoint, Repository, Undone};

use crate::terminal::{Terminal, git_apply, text};

const LABEL_COLUMNS: usize = 60;

/// A checkpoint that is taken while the first request is under way.
pub struct Undoable<'scope, 'env> {
    repository: &'scope Repository,
    scope: &'scope Scope<'scope, 'env>,
    terminal: &'scope Terminal,
    /// Until the first request.
    label: Cell<Option<String>>,
    taking: Cell<Option<ScopedJoinHandle<'scope, repo::Result<Checkpoint>>>>,
    taken: Cell<Option<Checkpoint>>,
}

impl<'scope, 'env> Undoable<'scope, 'env> {
    pub fn new(
        repository: &'scope Repository,
        scope: &'scope Scope<'scope, 'env>,
        terminal: &'scope Terminal,
        prompt: Option<&str>,
    ) -> Self {
        let label =
            Cell::new(Some(text::clipped(prompt.unwrap_or("a resumed run"), LABEL_COLUMNS)));
        Self { repository, scope, terminal, label, taking: Cell::default(), taken: Cell::default() }
    }

    /// Holds the agent up, if need be, at the last event before a tool or a hook can write.
    pub fn follow(&self, event: &Event, hooks: &Hooks) {
        match event {
            Event::Request { .. } if let Some(label) = self.label.take() => {
                let repository = self.repository;
                self.taking
                    .set(Some(self.scope.spawn(move || Checkpoint::take(repository, &label))));
            }
            Event::ToolCall { .. } => self.wait(),
            Event::Usage { .. } if !hooks.0.is_empty() => self.wait(),
            _ => {}
        }
    }

    fn wait(&self) {
        match self.taking.take().map(joined) {
            Some(Ok(checkpoint)) => self.taken.set(Some(checkpoint)),
            Some(Err(error)) => self.complain(&error),
            None => {}
        }
    }

    /// Tells the person if uncommitted work was changed.
    pub fn finish(self, sandbox: &Sandbox) {
        // Nothing waited for it, so nothing has written.
        let _ = self.taking.take().map(|it| joined(it).and_then(Checkpoint::discard));
        match self.taken.take().map(|it| it.finish(self.repository, &|file| sandbox.is_users_save(file))) {
            Some(Ok(files)) if !files.is_empty() => self.terminal.warn(&format!(
                "This run changed or deleted uncommitted work in {}. `proofmark undo` takes the run back.",
                listed(&files)
            )),
            Some(Err(error)) => self.complain(&error),
            _ => {}
        }
    }

    fn complain(&self, error: &repo::Error) {
        self.terminal.warn(&format!(
            "This run cannot be undone: {error}. {}",
            error.hint().unwrap_or_default()
        ));
    }
}

fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

pub fn described(Undone { label, files, patch, displaced, edited_since, .. }: &Undone) -> String {
    let mut lines = vec![format!("Undid \"{label}\": {}", listed(files))];
    lines.extend((!edited_since.is_empty()).then(|| {
        format!(
            "Left alone, since they were written after the run was killed: {}",
            listed(edited_since)
        )
    }));
    lines.extend(
        patch.iter().map(|patch| format!("To redo it: {} {}", git_apply(), text::path(patch))),
    );
    lines.extend(
        displaced.iter().map(|it| format!("What the ignored files held is in {}", text::path(it))),
    );
    lines.join("\n")
}

pub fn listed(files: &[PathBuf]) -> String {
    let names: Vec<_> = files.iter().map(|it| it.display().to_string()).collect();
    text::clipped(&names.join(", "), 1000)
}
