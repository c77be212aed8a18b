//! Everything that Proofmark does with git: snapshots, patches, workspaces, undo and delivery.
//!
//! A [`Repository`] is the user's repository. Its [`Snapshot`]s are git trees, written through
//! temporary indexes into Proofmark's own [`ObjectStore`], which borrows the user's objects.
//! [`Workspaces`] checks a tree out in a sandbox for an agent or a trial. A [`Checkpoint`] lets the
//! user undo an agent's work in their own folder. Only [`Repository::commit_to_branch`] and an
//! in-place run write to the user's `.git`.
//!
//! Start reading at `workspace/mod.rs`.

mod backup;
mod branch;
mod checkpoint;
mod commits;
mod delivery;
mod diff;
mod error;
mod filesystem;
mod git;
mod heartbeat;
mod ids;
mod ignored;
mod nested;
mod pinned_config;
mod repository;
mod rollback;
mod snapshot;
mod storage;
mod store;
mod work_tree;
mod workspace;

pub use branch::NewCommit;
pub use checkpoint::{AgentChanges, Checkpoint, UndoReport};
pub use diff::{ChangedLineRun, DiffLine, FileDiff, LineKind};
pub use error::{Error, mentions_full_disk};
pub use filesystem::remove as remove_path;
pub use git::version as git_version;
pub use ids::{Sha256, TreeId};
pub use ignored::{IgnoredKind, IgnoredPath};
pub use repository::{Repository, StorageFolders};
pub use snapshot::Snapshot;
pub use storage::RepositoryStorage;
pub use store::{ChangedPath, ObjectStore, TreeEntry};
pub use workspace::{
    BuildCache, BuildLayer, Isolation, PooledFolder, Recovery, TrialOptions, Workspace, Workspaces,
};

pub type Result<T> = std::result::Result<T, Error>;
