//! What the gate observes about a command besides its output and test results.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_repo::{Isolation, Workspace, Workspaces};

use super::file_opens::FileOpenWatcher;
use crate::Execution;
use crate::runners::trace::CoverageHits;

/// The coverage, opened files and free disk space during one execution.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub hits: CoverageHits,
    /// The watched files that were opened in the trial's workspace.
    pub opened: BTreeSet<String>,
    /// The watched files that were opened in the user's own tree, which no trial should read.
    pub opened_outside: BTreeSet<String>,
    /// The lowest number of free bytes on any disk that the command can write to, and a folder on
    /// that disk.
    pub least_free: Option<(u64, PathBuf)>,
}

/// Watches for opens of some files in a workspace, and of the same files in the user's tree.
pub struct TrialFileWatchers {
    own: FileOpenWatcher,
    outside: FileOpenWatcher,
}

impl TrialFileWatchers {
    pub fn start(workspaces: &Workspaces, workspace: &Workspace, files: &[String]) -> Self {
        let is_in_place = workspaces.isolation() == Isolation::InPlace;
        for file in files.iter().filter(|_| is_in_place) {
            // The user may already have built this tree. Touch the file so that build tools read it
            // again.
            let _ = File::open(workspace.files().join(file))
                .and_then(|it| it.set_modified(SystemTime::now()));
        }
        let outside = if is_in_place { &[] } else { files };
        Self {
            own: FileOpenWatcher::start(workspace.files(), files),
            outside: FileOpenWatcher::start(workspaces.repository().root(), outside),
        }
    }

    /// Attributes to `execution` every file that was opened since the last call.
    pub fn attribute_to(&self, execution: &mut Execution) {
        execution.observed.opened = self.own.take(true);
        execution.observed.opened_outside = self.outside.take(false);
    }

    /// Discards the opens seen so far. Call this after the gate has read the files itself.
    pub fn forget(&self) {
        self.own.take(true);
    }
}
