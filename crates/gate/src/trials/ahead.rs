//! Lays out the next trial's workspace while something else runs.

use std::cell::RefCell;
use std::path::PathBuf;
use std::thread;

use proofmark_repo::{Isolation, TreeId, Workspace, Workspaces};

use crate::Result;

pub struct Ahead<'a> {
    workspaces: &'a Workspaces<'a>,
    /// An unused workspace, with its tree and what it lacks.
    ready: RefCell<Option<(TreeId, Vec<PathBuf>, Workspace<'a>)>>,
}

impl<'a> Ahead<'a> {
    pub fn new(workspaces: &'a Workspaces<'a>) -> Self {
        Self { workspaces, ready: RefCell::default() }
    }

    /// Does `work`, after which the `next` tree is likely to be tried.
    pub fn expecting<T>(
        &self,
        next: Option<&TreeId>,
        withheld: &[PathBuf],
        work: impl FnOnce() -> T,
    ) -> T {
        let workspaces = self.workspaces;
        // Elsewhere trials may share a build cache, which would be newer than the next one's source.
        let Some(next) = next.filter(|_| workspaces.isolation() == Isolation::Mount) else {
            return work();
        };
        thread::scope(|scope| {
            let opening = scope.spawn(|| workspaces.for_trial(next, withheld));
            let done = work();
            // A failure happens again, and is reported, if the trial is needed.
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
