//! Git snapshots, patches and private workspaces.
