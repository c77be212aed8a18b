//! Git: snapshots, patches and private workspaces.
//!
//! Nothing here writes to the user's `.git`, except [`Repository::commit_to_branch`]. Objects go to
//! a [`Store`] of our own that borrows the user's, and every index is a temporary one.

mod backup;
mod branch;
mod checkpoint;
mod commits;
mod delivery;
mod diff;
mod error;
mod folders;
mod git;
mod heartbeat;
mod ids;
mod ignored;
mod nested;
mod originals;
mod repository;
mod snapshot;
mod store;
mod stored;
mod work_tree;
mod workspace;

pub use branch::NewCommit;
pub use checkpoint::{Changed, Checkpoint, Undone};
pub use diff::{DiffLine, FileDiff, LineKind, Replacement};
pub use error::{Error, speaks_of_full_disk};
pub use folders::remove as remove_path;
pub use git::version as git_version;
pub use ids::{Sha256, TreeId};
pub use ignored::{Ignored, IgnoredKind};
pub use repository::{Folders, Repository};
pub use snapshot::Snapshot;
pub use store::{ChangedPath, Entry, Store};
pub use stored::Stored;
pub use workspace::{Isolation, Recovery, Slot, Workspace, Workspaces};

pub type Result<T> = std::result::Result<T, Error>;
