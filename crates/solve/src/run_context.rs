//! The context that every role and trial of a run shares.

use std::panic::resume_unwind;
use std::thread::{self, ScopedJoinHandle};

use proofmark_gate::{Gate, Plan};
use proofmark_repo::{Isolation, Snapshot, TreeId, Workspaces};

use crate::error::StepResult;
use crate::{RunEvent, SolveRequest, Solver};

/// A run's solver and request, together with its open workspaces.
pub(crate) struct RunContext<'a> {
    pub solver: &'a Solver<'a>,
    pub request: &'a SolveRequest,
    pub workspaces: &'a Workspaces<'a>,
}

impl Solver<'_> {
    /// Opens the run's workspaces for `act`, and closes them again, which restores the user's tree
    /// after in-place work.
    pub(crate) fn with_workspaces<T>(
        &self,
        request: &SolveRequest,
        snapshot: &Snapshot,
        act: impl FnOnce(&RunContext) -> StepResult<T>,
    ) -> StepResult<T> {
        let workspaces = Workspaces::new(self.repository, self.host, request.isolation, snapshot)?;
        let result = act(&RunContext { solver: self, request, workspaces: &workspaces });
        for patch in workspaces.close()? {
            self.report(RunEvent::EditsRescued { patch: patch.display().to_string() });
            patch.is_dir().then(|| self.displaced.set(patch));
        }
        result
    }
}

impl<'a> RunContext<'a> {
    pub fn gate(&self, plan: &Plan, base: &TreeId) -> Gate<'a> {
        let SolveRequest { run, began, .. } = self.request;
        Gate::new(self.workspaces, run.clone(), plan.clone(), base.clone(), *began)
    }

    /// In-place isolation has only one tree, so only one role or trial can run at a time.
    pub fn can_run_in_parallel(&self) -> bool {
        self.workspaces.isolation() != Isolation::InPlace
    }

    /// Runs two tasks, in parallel if the isolation allows it.
    pub fn both<A: Send, B>(
        &self,
        first: impl FnOnce() -> StepResult<A> + Send,
        second: impl FnOnce() -> StepResult<B>,
    ) -> StepResult<(A, B)> {
        if !self.can_run_in_parallel() {
            return Ok((first()?, second()?));
        }
        thread::scope(|scope| {
            let (first, second) = (scope.spawn(first), second());
            Ok((joined(first)?, second?))
        })
    }
}

/// Joins a thread, and passes on its panic.
pub(crate) fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}
