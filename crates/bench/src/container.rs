//! The paths, the address and the argument that the harness and its containers agree on.

use std::path::Path;
use std::time::Duration;

use proofmark_repo::{Repository, StorageFolders};

use crate::Result;

/// The hidden first argument that makes the binary call [`crate::run_container_init`].
pub const CONTAINER_INIT_ARGUMENT: &str = "__attend";

/// The folder in a container that holds everything that the harness adds.
pub const INSTALL_FOLDER: &str = "/opt/proofmark";
pub const PROGRAM_FOLDER: &str = "/opt/proofmark/bin";
/// Where the arm's command writes its receipt.
pub const RECEIPT_FOLDER: &str = "/opt/proofmark/receipt";
/// Where Docker mounts the relay's Unix socket.
pub const RELAY_SOCKET: &str = "/opt/proofmark/relay.sock";
/// The loopback address at which the arm's command reaches the relay.
pub const RELAY_ADDRESS: &str = "127.0.0.1:18787";

/// The time that a container gets beyond the arm's limit, for the work before and after the arm's
/// command, such as repacking a git history.
pub const SETUP_ALLOWANCE: Duration = Duration::from_secs(30 * 60);

/// Opens a repository in a container. Snapshots go to the harness's own object store, which the
/// arm's command does not use.
pub fn open_repository(root: &Path) -> Result<Repository> {
    let store = Path::new(INSTALL_FOLDER).join("harness");
    Ok(Repository::open(root, &StorageFolders { state: store.clone(), cache: store })?)
}
