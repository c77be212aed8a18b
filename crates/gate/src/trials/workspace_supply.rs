//! Hands out trial workspaces, and saves time by preparing one in advance or keeping one for a
//! rerun.

use std::cell::RefCell;
use std::path::PathBuf;
use std::thread;

use proofmark_repo::{Isolation, TreeId, TrialOptions, Workspace, Workspaces};

use crate::Result;

/// The workspaces of one candidate's trials.
pub struct WorkspaceSupply<'a> {
    workspaces: &'a Workspaces<'a>,
    pub options: TrialOptions<'a>,
    /// The workspace checked out in advance, with its tree and the ignored paths withheld from it.
    ready: RefCell<Option<(TreeId, Vec<PathBuf>, Workspace<'a>)>>,
    /// Stopped workspaces in which a tree's tests have been compiled.
    built: RefCell<Vec<(TreeId, Workspace<'a>)>>,
}

impl<'a> WorkspaceSupply<'a> {
    pub fn new(workspaces: &'a Workspaces<'a>, options: TrialOptions<'a>) -> Self {
        Self { workspaces, options, ready: RefCell::default(), built: RefCell::default() }
    }

    /// Whether two workspaces can exist at once. Without mount isolation they may share a build
    /// cache, and one trial's output would look newer than the other's source.
    pub fn allows_several(&self) -> bool {
        self.workspaces.isolation() == Isolation::Mount
    }

    /// Runs `work` while checking out `next`, the tree that will probably be needed afterwards.
    pub fn prefetch_during<T>(
        &self,
        next: Option<&TreeId>,
        withheld: &[PathBuf],
        work: impl FnOnce() -> T,
    ) -> T {
        let (workspaces, options) = (self.workspaces, self.options);
        let is_at_hand = |tree: &TreeId| {
            self.built.borrow().iter().any(|it| it.0 == *tree)
                || self.ready.borrow().as_ref().is_some_and(|it| it.0 == *tree)
        };
        let Some(next) = next.filter(|it| self.allows_several() && !is_at_hand(it)) else {
            return work();
        };
        thread::scope(|scope| {
            let opening = scope.spawn(|| workspaces.for_trial(next, withheld, options));
            let done = work();
            // An error is ignored here. If the workspace is needed, the checkout fails again and is
            // reported then.
            if let Ok(Ok(workspace)) = opening.join() {
                self.ready.replace(Some((next.clone(), withheld.into(), workspace)));
            }
            done
        })
    }

    pub fn fresh(&self, tree: &TreeId, withheld: &[PathBuf]) -> Result<Workspace<'a>> {
        let ready = self.ready.borrow_mut().take_if(|it| it.0 == *tree && it.1 == withheld);
        let open = || self.workspaces.for_trial(tree, withheld, self.options);
        Ok(ready.map_or_else(open, |it| Ok(it.2))?)
    }

    /// Keeps `workspace` for [`Self::take_built`]. Its processes end, so that none can disturb
    /// another trial.
    pub fn keep_built(&self, tree: &TreeId, mut workspace: Workspace<'a>) {
        if self.allows_several() {
            workspace.stop();
            self.built.borrow_mut().push((tree.clone(), workspace));
        }
    }

    pub fn take_built(&self, tree: &TreeId) -> Option<Workspace<'a>> {
        let (_, mut workspace) =
            self.built.borrow_mut().extract_if(.., |it| it.0 == *tree).next()?;
        workspace.restart().is_ok().then_some(workspace)
    }
}
