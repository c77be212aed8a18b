//! Workspaces, in which agents and trials run. Each has the files of one tree, the user's ignored
//! files, and a sandbox.

mod build_layer;
mod checkout;
mod imports;
mod in_place;
mod pool;
mod private_git;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_exec::{
    FileMask, HomeMode, Mount, Sandbox, SandboxHost, SandboxLayout, SandboxPurpose,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::ignored::has_file_newer;
use crate::{
    Error, IgnoredKind, IgnoredPath, Repository, Result, Snapshot, TreeEntry, TreeId, filesystem,
};
pub use build_layer::{BuildCache, BuildLayer};
use checkout::Checkout;
use in_place::InPlace;
pub use in_place::Recovery;
pub use pool::PooledFolder;
use private_git::UserGitState;

/// How a workspace is kept apart from the user's working tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Isolation {
    /// A private copy, shown at the repository's own path.
    Mount,
    /// A private copy at another path.
    Copy,
    /// The user's own tree, swapped under a journal.
    InPlace,
}

/// How a trial's workspace differs from a plain one. Only `mount` isolation supports these.
#[derive(Clone, Copy, Default)]
pub struct TrialOptions<'a> {
    /// Whether the trial gets no network but a loopback of its own.
    pub is_offline: bool,
    pub build_layers: &'a [BuildLayer],
}

/// Opens the workspaces of one run. Under in-place isolation, dropping it restores the user's
/// working tree.
pub struct Workspaces<'a> {
    repository: &'a Repository,
    host: &'a SandboxHost,
    isolation: Isolation,
    ignored: Vec<IgnoredPath>,
    empty_folders: Vec<PathBuf>,
    submodules: Vec<PathBuf>,
    git_state: UserGitState,
    in_place: Option<InPlace<'a>>,
}

impl<'a> Workspaces<'a> {
    /// If `isolation` is `None`, uses `mount` where it works and `copy` elsewhere.
    pub fn new(
        repository: &'a Repository,
        host: &'a SandboxHost,
        isolation: Option<Isolation>,
        snapshot: &Snapshot,
    ) -> Result<Self> {
        let best = if host.has_overlays() { Isolation::Mount } else { Isolation::Copy };
        debug!(requested = ?isolation, default = ?best, has_overlays = host.has_overlays(), "choosing the isolation mode");
        let isolation = isolation.unwrap_or(best);
        if isolation == Isolation::Mount && best != Isolation::Mount {
            return Err(Error::usage(
                "`mount` isolation does not work here",
                "It needs the sandbox on, with bubblewrap: see `proofmark doctor`. Or use `copy`.",
            ));
        }
        Ok(Self {
            repository,
            host,
            isolation,
            ignored: snapshot.ignored.clone(),
            submodules: repository.submodules()?,
            git_state: UserGitState::read(repository)?,
            in_place: match isolation {
                Isolation::InPlace => Some(InPlace::begin(repository, snapshot)?),
                _ => None,
            },
            empty_folders: snapshot.empty_folders.clone(),
        })
    }

    pub fn repository(&self) -> &'a Repository {
        self.repository
    }

    pub fn host(&self) -> &'a SandboxHost {
        self.host
    }

    pub fn isolation(&self) -> Isolation {
        self.isolation
    }

    /// The ignored files that a trial would find now. In place, an agent may have added to them.
    pub fn ignored(&self) -> Result<Vec<IgnoredPath>> {
        self.in_place.as_ref().map_or_else(|| Ok(self.ignored.clone()), InPlace::ignored)
    }

    /// The same workspaces under `copy` isolation. An in-place run uses them for work that cannot
    /// wait for the user's tree to be free.
    pub fn as_copies(&self) -> Result<Self> {
        Ok(Self {
            repository: self.repository,
            host: self.host,
            isolation: Isolation::Copy,
            ignored: self.ignored.clone(),
            empty_folders: self.empty_folders.clone(),
            submodules: self.submodules.clone(),
            git_state: UserGitState::read(self.repository)?,
            in_place: None,
        })
    }

    /// Opens a workspace for an agent. `mounts` are the paths that it needs beyond the workspace,
    /// such as its login.
    pub fn for_agent(&self, tree: &TreeId, mounts: Vec<Mount>) -> Result<Workspace<'_>> {
        self.open(SandboxPurpose::Agent, tree, &[], mounts, TrialOptions::default())
    }

    /// Opens a workspace for a trial, without the ignored paths in `withheld`.
    pub fn for_trial(
        &self,
        tree: &TreeId,
        withheld: &[PathBuf],
        options: TrialOptions,
    ) -> Result<Workspace<'_>> {
        self.open(SandboxPurpose::Check, tree, withheld, Vec::new(), options)
    }

    fn open(
        &self,
        purpose: SandboxPurpose,
        tree: &TreeId,
        withheld: &[PathBuf],
        mounts: Vec<Mount>,
        options: TrialOptions,
    ) -> Result<Workspace<'_>> {
        let pooled = PooledFolder::claim(self.repository, purpose)?;
        let mut layout = pooled.layout(self.repository.root().to_owned());
        (layout.purpose, layout.is_user_folder) = (purpose, self.in_place.is_some());
        layout.is_offline = options.is_offline;
        let mut masked_entries = Vec::new();
        let files = match &self.in_place {
            Some(in_place) => {
                in_place.check_out(purpose, tree, withheld, self.masks_on_disk())?;
                private_git::create_for_in_place(
                    self,
                    tree,
                    in_place.index(),
                    &pooled,
                    &mut layout,
                )?;
                WorkspaceFiles::InPlace(in_place)
            }
            None => {
                let included = self.ignored.iter().filter(|entry| {
                    entry.kind != IgnoredKind::Disposable && !withheld.contains(&entry.path)
                });
                masked_entries = if purpose == SandboxPurpose::Agent {
                    self.masked_in(tree)?
                } else {
                    masked_entries
                };
                let masked = masked_entries.iter().map(|(path, _)| IgnoredPath {
                    path: path.clone(),
                    kind: IgnoredKind::Settings,
                });
                let masked: Vec<_> = masked.collect();
                let removals: Vec<_> = masked.iter().map(|it| (it.path.clone(), None)).collect();
                let shown = self.repository.store().edit(tree, &removals)?;
                WorkspaceFiles::Private(Checkout::create(
                    self,
                    &pooled,
                    &shown,
                    included.chain(&masked).collect(),
                    options.build_layers,
                    &mut layout,
                )?)
            }
        };
        let other_checkouts = imports::redirect(self, &pooled, &mut layout)?;
        if !matches!(&files, WorkspaceFiles::Private(checkout) if !checkout.has_bytecode) {
            // Keep Python from loading bytecode that may be stale. This is set only where such
            // bytecode can exist, because Python then also recompiles every installed package.
            let bytecode = pooled.shared().join("bytecode");
            layout.env.push(("PYTHONPYCACHEPREFIX".into(), bytecode.into()));
        }
        if purpose == SandboxPurpose::Check {
            layout.home = HomeMode::Overlay;
        } else {
            // An edit within a second that keeps a file's size would leave its bytecode stale.
            layout.env.push(("PYTHONDONTWRITEBYTECODE".into(), "1".into()));
        }
        pooled.share(&mut layout);
        layout.mounts.extend(mounts);
        let sandbox = Sandbox::start(self.host, &layout)?;
        debug!(?purpose, isolation = ?self.isolation, %tree, files = ?layout.files, ?withheld, "opened a workspace");
        let opened = SystemTime::now();
        Ok(Workspace {
            sandbox,
            layout,
            files,
            masked_entries,
            other_checkouts,
            opened,
            workspaces: self,
            pooled,
        })
    }

    /// The masked files in `tree`, with their entries. These are `.env` files that git neither
    /// tracks nor ignores.
    fn masked_in(&self, tree: &TreeId) -> Result<Vec<(PathBuf, Option<TreeEntry>)>> {
        let mut found = Vec::new();
        for path in
            self.host.masks().iter().flat_map(|it| it.path.strip_prefix(self.repository.root()))
        {
            found.extend(
                self.repository.store().entry(tree, path)?.map(|it| (path.into(), Some(it))),
            );
        }
        Ok(found)
    }

    /// The masks that must be written over the user's own files while an agent works in place,
    /// because the sandbox cannot mount them.
    fn masks_on_disk(&self) -> &[FileMask] {
        if self.host.can_mount_in_workspace() { &[] } else { self.host.masks() }
    }

    /// Call this if the last agent's edits may be thrown away. In place, some of them may be the
    /// user's, so they are saved as a patch under `rescued/`.
    pub fn mark_edits_discarded(&self) {
        self.in_place.iter().for_each(InPlace::mark_edits_discarded);
    }

    /// Restores the user's working tree after an in-place run. Returns the patches and folders that
    /// hold the edits which this removed.
    pub fn close(self) -> Result<Vec<PathBuf>> {
        self.in_place.map_or(Ok(Vec::new()), InPlace::end)
    }
}

/// One tree, checked out and with a running sandbox.
pub struct Workspace<'a> {
    // Fields drop in order. The sandbox is first, so that its processes end before the pooled
    // folder is released.
    sandbox: Sandbox,
    layout: SandboxLayout,
    files: WorkspaceFiles<'a>,
    /// Files of the tree that were replaced by placeholders, with their real entries, which
    /// snapshots get back.
    masked_entries: Vec<(PathBuf, Option<TreeEntry>)>,
    /// Other checkouts of the project, which Python must not import from.
    other_checkouts: Vec<PathBuf>,
    opened: SystemTime,
    workspaces: &'a Workspaces<'a>,
    pooled: PooledFolder,
}

/// Where a workspace's files are: in a private checkout, or in the user's own working tree.
enum WorkspaceFiles<'a> {
    Private(Checkout<'a>),
    InPlace(&'a InPlace<'a>),
}

impl Workspace<'_> {
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The real path of the workspace's files, as seen from outside the sandbox.
    pub fn files(&self) -> &Path {
        &self.layout.files
    }

    /// The tree that the workspace holds now.
    pub fn snapshot(&self) -> Result<TreeId> {
        match &self.files {
            WorkspaceFiles::Private(checkout) => {
                self.workspaces.repository.store().edit(&checkout.snapshot()?, &self.masked_entries)
            }
            WorkspaceFiles::InPlace(in_place) => in_place.snapshot(),
        }
    }

    /// Submodules and nested repositories that were edited here. No snapshot holds those edits.
    pub fn edited_repositories(&self) -> Result<Vec<PathBuf>> {
        let work_tree = match &self.files {
            WorkspaceFiles::Private(checkout) => &checkout.work_tree,
            WorkspaceFiles::InPlace(in_place) => &in_place.work_tree,
        };
        let mut inner =
            [work_tree.nested_repositories()?, self.workspaces.submodules.clone()].concat();
        inner.retain(|path| has_file_newer(&work_tree.folder.join(path), self.opened));
        Ok(inner)
    }

    /// The free bytes on the fullest disk that the workspace's commands write to, and a folder on
    /// that disk.
    pub fn fullest_disk(&self) -> Option<(u64, PathBuf)> {
        let Workspaces { repository, in_place, .. } = self.workspaces;
        let written =
            in_place.iter().map(|_| repository.root()).chain([repository.cache.as_path()]);
        written
            .filter_map(|folder| Some((filesystem::free_bytes(folder)?, folder.to_owned())))
            .min()
    }

    /// Call this when the agent starts to wait for its model.
    pub fn begin_wait(&self) -> Result<()> {
        match self.files {
            WorkspaceFiles::InPlace(in_place) => in_place.begin_wait(self.sandbox.is_idle()),
            WorkspaceFiles::Private(_) => Ok(()),
        }
    }

    /// Call this when the wait is over. In place, files saved during the wait are the user's, and
    /// are kept.
    pub fn end_wait(&self) -> Result<()> {
        match self.files {
            WorkspaceFiles::InPlace(in_place) => in_place.end_wait(),
            WorkspaceFiles::Private(_) => Ok(()),
        }
    }

    /// Finds out who changed files during an in-place trial: the trial's commands or the user. If
    /// there are such changes, `replay` must run the same commands in a private copy, which the
    /// user cannot have touched. Returns whether the user changed a file of the tree under trial.
    pub fn attribute_edits<E: From<Error>>(
        &self,
        tree: &TreeId,
        withheld: &[PathBuf],
        replay: impl FnOnce(&Workspace) -> std::result::Result<(), E>,
    ) -> std::result::Result<bool, E> {
        let WorkspaceFiles::InPlace(in_place) = self.files else { return Ok(false) };
        let edits = in_place.unattributed_edits()?;
        if edits.is_empty() {
            return Ok(false);
        }
        debug!(
            count = edits.len(),
            "files changed during an in-place trial; replaying it in a copy"
        );
        let copies = self.workspaces.as_copies()?;
        // If no copy can be made, as on a full disk, no edit is attributed to the checks. That
        // loses no work.
        let Ok(copy) = copies.for_trial(tree, withheld, TrialOptions::default()) else {
            return Ok(false);
        };
        let began = filesystem::clock(copy.sandbox.scratch())?;
        replay(&copy)?;
        Ok(in_place.attribute_by_replay(edits, copy.files(), began))
    }

    /// Takes a snapshot, so that trials can run. In place, this first ends the workspace's
    /// processes, since the trials use the same folder.
    pub fn pause(&mut self) -> Result<TreeId> {
        if let WorkspaceFiles::InPlace(_) = self.files {
            self.sandbox.stop();
        }
        self.snapshot()
    }

    /// Continues from the tree that [`Self::pause`] returned.
    pub fn resume(&mut self, tree: &TreeId) -> Result<()> {
        if let WorkspaceFiles::InPlace(in_place) = self.files {
            in_place.check_out(
                SandboxPurpose::Agent,
                tree,
                &[],
                self.workspaces.masks_on_disk(),
            )?;
            self.sandbox = Sandbox::start(self.workspaces.host, &self.layout)?;
        }
        Ok(())
    }

    /// Ends the workspace's processes, and keeps its files for [`Self::restart`].
    pub fn stop(&mut self) {
        self.sandbox.stop();
    }

    pub fn restart(&mut self) -> Result<()> {
        self.sandbox = Sandbox::start(self.workspaces.host, &self.layout)?;
        Ok(())
    }

    /// `text` with the repository's path replaced by the workspace's.
    pub fn localize(&self, text: &str) -> String {
        checkout::relocate(text, self.workspaces.repository.root(), &self.layout.root)
    }

    /// The folder that must stay on `PYTHONPATH` for Python to import this workspace's code.
    pub fn python_hook(&self) -> Option<PathBuf> {
        (!self.other_checkouts.is_empty()).then(|| imports::hook_folder(&self.pooled))
    }

    /// The file of an editable Python install that points at another checkout, if the import hook
    /// never ran in this workspace.
    pub fn unredirected_install(&self) -> Option<PathBuf> {
        let roots: Vec<&Path> = self.other_checkouts.iter().map(PathBuf::as_path).collect();
        imports::unredirected_install(self.workspaces, &self.pooled, &roots)
    }
}
