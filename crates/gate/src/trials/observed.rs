//! What the gate sees of a command beside its output and its report.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_repo::{Isolation, Workspace, Workspaces};

use super::opened::OpenWatch;
use crate::Execution;
use crate::runners::trace::Hits;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub hits: Hits,
    /// The watched files that were opened in the trial's workspace.
    pub opened: BTreeSet<String>,
    /// Those that were opened meanwhile in the user's own tree, which no trial should reach.
    pub opened_outside: BTreeSet<String>,
    /// The fewest bytes that were free on a disk that it writes to, and a folder there.
    pub least_free: Option<(u64, PathBuf)>,
}

/// Watches files in a workspace, and their originals in the user's tree.
pub struct Watches {
    own: OpenWatch,
    outside: OpenWatch,
}

impl Watches {
    pub fn start(workspaces: &Workspaces, workspace: &Workspace, files: &[String]) -> Self {
        let is_in_place = workspaces.isolation() == Isolation::InPlace;
        for file in files.iter().filter(|_| is_in_place) {
            // The user may have built this very tree, and a build tool must still read it.
            let _ = File::open(workspace.files().join(file))
                .and_then(|it| it.set_modified(SystemTime::now()));
        }
        let outside = if is_in_place { &[] } else { files };
        Self {
            own: OpenWatch::start(workspace.files(), files),
            outside: OpenWatch::start(workspaces.repository().root(), outside),
        }
    }

    /// Puts all that was opened since the last call down to `execution`.
    pub fn credit(&self, execution: &mut Execution) {
        execution.observed.opened = self.own.take(true);
        execution.observed.opened_outside = self.outside.take(false);
    }

    /// For after the gate has read the files itself.
    pub fn forget(&self) {
        self.own.take(true);
    }
}
