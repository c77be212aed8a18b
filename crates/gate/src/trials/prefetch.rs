//! Checks out the next trial's workspace in the background, to save time.

use std::cell::RefCell;
use std::path::PathBuf;
use std::thread;

use proofmark_repo::{Isolation, TreeId, Workspace, Workspaces};

use crate::Result;

/// Hands out trial workspaces, using one that was checked out in advance if it matches.
pub struct WorkspacePrefetcher<'a> {
    workspaces: &'a Workspaces<'a>,
    /// The workspace checked out in advance, with its tree and the ignored paths withheld from it.
    ready: RefCell<Option<(TreeId, Vec<PathBuf>, Workspace<'a>)>>,
}

impl<'a> WorkspacePrefetcher<'a> {
    pub fn new(workspaces: &'a Workspaces<'a>) -> Self {
        Self { workspaces, ready: RefCell::default() }
    }

    /// Runs `work` while checking out `next`, the tree that will probably be needed afterwards.
    pub fn prefetch_during<T>(
        &self,
        next: Option<&TreeId>,
        withheld: &[PathBuf],
        work: impl FnOnce() -> T,
    ) -> T {
        let workspaces = self.workspaces;
        // Only mount isolation can prefetch. Otherwise trials may share a build cache, and this
        // trial's output would look newer than the next trial's source.
        let Some(next) = next.filter(|_| workspaces.isolation() == Isolation::Mount) else {
            return work();
        };
        thread::scope(|scope| {
            let opening = scope.spawn(|| workspaces.for_trial(next, withheld));
            let done = work();
            // An error is ignored here. If the workspace is needed, the checkout fails again and is
            // reported then.
            if let Ok(Ok(workspace)) = opening.join() {
                self.ready.replace(Some((next.clone(), withheld.into(), workspace)));
            }
            done
        })
    }

    pub fn workspace(&self, tree: &TreeId, withheld: &[PathBuf]) -> Result<Workspace<'a>> {
        let ready = self.ready.borrow_mut().take_if(|it| it.0 == *tree && it.1 == withheld);
        Ok(ready.map_or_else(|| self.workspaces.for_trial(tree, withheld), |it| Ok(it.2))?)
    }
}
