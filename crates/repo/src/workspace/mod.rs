//! Where an agent or a trial works: a tree's files plus the user's ignored ones, in a sandbox.

mod checkout;
mod imports;
mod in_place;
mod private_git;
mod slot;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_exec::{Home, Host, Layout, Mask, Mount, Occupant, Sandbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::ignored::has_file_newer;
use crate::{Entry, Error, Ignored, IgnoredKind, Repository, Result, Snapshot, TreeId, folders};
use checkout::Checkout;
use in_place::InPlace;
pub use in_place::Recovery;
use private_git::History;
pub use slot::Slot;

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

/// Opens the workspaces of one run. In place, dropping it restores the user's tree.
pub struct Workspaces<'a> {
    repository: &'a Repository,
    host: &'a Host,
    isolation: Isolation,
    ignored: Vec<Ignored>,
    empty_folders: Vec<PathBuf>,
    submodules: Vec<PathBuf>,
    history: History,
    in_place: Option<InPlace<'a>>,
}

impl<'a> Workspaces<'a> {
    /// With no `isolation` given, takes `mount` where it works and `copy` elsewhere.
    pub fn new(
        repository: &'a Repository,
        host: &'a Host,
        isolation: Option<Isolation>,
        snapshot: &Snapshot,
    ) -> Result<Self> {
        let best = if host.has_layers() { Isolation::Mount } else { Isolation::Copy };
        debug!(requested = ?isolation, default = ?best, has_overlays = host.has_layers(), "choosing the isolation mode");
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
            history: History::read(repository)?,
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

    pub fn host(&self) -> &'a Host {
        self.host
    }

    pub fn isolation(&self) -> Isolation {
        self.isolation
    }

    /// The ignored files that a trial would find now. In place, an agent may have added to them.
    pub fn ignored(&self) -> Result<Vec<Ignored>> {
        self.in_place.as_ref().map_or_else(|| Ok(self.ignored.clone()), InPlace::ignored)
    }

    /// `mounts` are what the agent needs beyond the workspace, such as its login.
    pub fn for_agent(&self, tree: &TreeId, mounts: Vec<Mount>) -> Result<Workspace<'_>> {
        self.open(Occupant::Agent, tree, &[], mounts)
    }

    /// A workspace that lacks the ignored entries in `withheld`.
    pub fn for_trial(&self, tree: &TreeId, withheld: &[PathBuf]) -> Result<Workspace<'_>> {
        self.open(Occupant::Check, tree, withheld, Vec::new())
    }

    fn open(
        &self,
        occupant: Occupant,
        tree: &TreeId,
        withheld: &[PathBuf],
        mounts: Vec<Mount>,
    ) -> Result<Workspace<'_>> {
        let slot = Slot::claim(self.repository, occupant)?;
        let mut layout = slot.layout(self.repository.root().to_owned());
        (layout.occupant, layout.is_users_own) = (occupant, self.in_place.is_some());
        let mut unignored = Vec::new();
        let files = match &self.in_place {
            Some(in_place) => {
                in_place.lay(occupant, tree, withheld, self.masks_on_disk())?;
                private_git::beside_users(self, tree, in_place.index(), &slot, &mut layout)?;
                Files::InPlace(in_place)
            }
            None => {
                let carried = self.ignored.iter().filter(|entry| {
                    entry.kind != IgnoredKind::Disposable && !withheld.contains(&entry.path)
                });
                unignored =
                    if occupant == Occupant::Agent { self.masked_in(tree)? } else { unignored };
                let masked = unignored
                    .iter()
                    .map(|(path, _)| Ignored { path: path.clone(), kind: IgnoredKind::Settings });
                let masked: Vec<_> = masked.collect();
                let removals: Vec<_> = masked.iter().map(|it| (it.path.clone(), None)).collect();
                let shown = self.repository.store().edit(tree, &removals)?;
                Files::Private(Checkout::lay(
                    self,
                    &slot,
                    &shown,
                    carried.chain(&masked).collect(),
                    &mut layout,
                )?)
            }
        };
        let foreign_roots = imports::redirect(self, &slot, &mut layout)?;
        if !matches!(&files, Files::Private(checkout) if !checkout.has_bytecode) {
            // Only where need be: Python then also compiles every installed package again.
            let bytecode = slot.shared().join("bytecode");
            layout.env.push(("PYTHONPYCACHEPREFIX".into(), bytecode.into()));
        }
        if occupant == Occupant::Check {
            layout.home = Home::Layer;
        } else {
            // An edit within a second that keeps a file's size would leave its bytecode stale.
            layout.env.push(("PYTHONDONTWRITEBYTECODE".into(), "1".into()));
        }
        slot.share(&mut layout);
        layout.mounts.extend(mounts);
        let sandbox = Sandbox::start(self.host, &layout)?;
        debug!(?occupant, isolation = ?self.isolation, %tree, files = ?layout.files, ?withheld, "opened a workspace");
        let opened = SystemTime::now();
        Ok(Workspace {
            sandbox,
            layout,
            files,
            unignored,
            foreign_roots,
            opened,
            workspaces: self,
            slot,
        })
    }

    /// The `.env` files that git neither tracks nor ignores, and that are therefore in `tree`.
    fn masked_in(&self, tree: &TreeId) -> Result<Vec<(PathBuf, Option<Entry>)>> {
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

    /// The stand-ins that must replace the user's own files while an agent has them in place.
    fn masks_on_disk(&self) -> &[Mask] {
        if self.host.can_mount_in_workspace() { &[] } else { self.host.masks() }
    }

    /// Says that the last agent's edits may not be kept. In place some may be the user's, so they
    /// are rescued as a patch.
    pub fn disown_edits(&self) {
        self.in_place.iter().for_each(InPlace::disown_edits);
    }

    /// Gives the user their tree back, if it was borrowed. Returns a patch, or a folder, for each set
    /// of stray edits that was taken out of it.
    pub fn close(self) -> Result<Vec<PathBuf>> {
        self.in_place.map_or(Ok(Vec::new()), InPlace::end)
    }
}

pub struct Workspace<'a> {
    // First, so that its processes are gone before the slot is free.
    sandbox: Sandbox,
    layout: Layout,
    files: Files<'a>,
    /// Files of its tree that it holds only stand-ins for.
    unignored: Vec<(PathBuf, Option<Entry>)>,
    foreign_roots: Vec<PathBuf>,
    opened: SystemTime,
    workspaces: &'a Workspaces<'a>,
    slot: Slot,
}

enum Files<'a> {
    Private(Checkout<'a>),
    InPlace(&'a InPlace<'a>),
}

impl Workspace<'_> {
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Where its files really are, as seen from outside the sandbox.
    pub fn files(&self) -> &Path {
        &self.layout.files
    }

    /// The tree that the workspace holds now.
    pub fn snapshot(&self) -> Result<TreeId> {
        match &self.files {
            Files::Private(checkout) => {
                self.workspaces.repository.store().edit(&checkout.snapshot()?, &self.unignored)
            }
            Files::InPlace(in_place) => in_place.snapshot(),
        }
    }

    /// Submodules and nested repositories that were edited here. No snapshot holds those edits.
    pub fn edited_repositories(&self) -> Result<Vec<PathBuf>> {
        let work_tree = match &self.files {
            Files::Private(checkout) => &checkout.work_tree,
            Files::InPlace(in_place) => &in_place.work_tree,
        };
        let mut inner =
            [work_tree.nested_repositories()?, self.workspaces.submodules.clone()].concat();
        inner.retain(|path| has_file_newer(&work_tree.folder.join(path), self.opened));
        Ok(inner)
    }

    /// The free bytes of the fullest disk that its commands write to, and a folder on that disk.
    pub fn fullest_disk(&self) -> Option<(u64, PathBuf)> {
        let Workspaces { repository, in_place, .. } = self.workspaces;
        let written =
            in_place.iter().map(|_| repository.root()).chain([repository.cache.as_path()]);
        written.filter_map(|folder| Some((folders::free_bytes(folder)?, folder.to_owned()))).min()
    }

    /// Says that the agent is now waiting for its model.
    pub fn begin_wait(&self) -> Result<()> {
        match self.files {
            Files::InPlace(in_place) => in_place.begin_wait(self.sandbox.is_idle()),
            Files::Private(_) => Ok(()),
        }
    }

    /// Says that the wait is over. In place, what was saved meanwhile is the user's, and will stay.
    pub fn end_wait(&self) -> Result<()> {
        match self.files {
            Files::InPlace(in_place) => in_place.end_wait(),
            Files::Private(_) => Ok(()),
        }
    }

    /// In place, a file that changed during a trial may be its commands' or a save of the user's.
    /// If there is one, this has `replay` run the same commands in a private copy, which the user
    /// cannot have touched. Says whether the user has changed a file of the tree under trial.
    pub fn attribute_edits<E: From<Error>>(
        &self,
        tree: &TreeId,
        withheld: &[PathBuf],
        replay: impl FnOnce(&Workspace) -> std::result::Result<(), E>,
    ) -> std::result::Result<bool, E> {
        let Files::InPlace(in_place) = self.files else { return Ok(false) };
        let edits = in_place.unexplained_edits()?;
        if edits.is_empty() {
            return Ok(false);
        }
        debug!(count = edits.len(), "files changed during an in-place trial; replaying it in a copy");
        let Workspaces { repository, host, ignored, empty_folders, submodules, .. } =
            self.workspaces;
        let copies = Workspaces {
            repository,
            host,
            isolation: Isolation::Copy,
            ignored: ignored.clone(),
            empty_folders: empty_folders.clone(),
            submodules: submodules.clone(),
            history: History::read(repository)?,
            in_place: None,
        };
        // Where there is no room for a copy, every edit stays, which loses nothing.
        let Ok(copy) = copies.for_trial(tree, withheld) else { return Ok(false) };
        let began = folders::clock(copy.sandbox.scratch())?;
        replay(&copy)?;
        Ok(in_place.explain(edits, copy.files(), began))
    }

    /// Takes a snapshot and makes way for trials. In place, that ends the workspace's processes.
    pub fn pause(&mut self) -> Result<TreeId> {
        if let Files::InPlace(_) = self.files {
            self.sandbox.stop();
        }
        self.snapshot()
    }

    /// Goes on from the tree that [`Self::pause`] returned.
    pub fn resume(&mut self, tree: &TreeId) -> Result<()> {
        if let Files::InPlace(in_place) = self.files {
            in_place.lay(Occupant::Agent, tree, &[], self.workspaces.masks_on_disk())?;
            self.sandbox = Sandbox::start(self.workspaces.host, &self.layout)?;
        }
        Ok(())
    }

    /// `text` with the repository's path replaced by the workspace's.
    pub fn localize(&self, text: &str) -> String {
        checkout::relocate(text, self.workspaces.repository.root(), &self.layout.root)
    }

    /// The folder that must stay on `PYTHONPATH` for Python to import this workspace's code.
    pub fn python_hook(&self) -> Option<PathBuf> {
        (!self.foreign_roots.is_empty()).then(|| imports::hook_folder(&self.slot))
    }

    /// An editable install that points at another tree, if no Python here was redirected from it.
    pub fn unredirected_install(&self) -> Option<PathBuf> {
        let roots: Vec<&Path> = self.foreign_roots.iter().map(PathBuf::as_path).collect();
        imports::unredirected_install(self.workspaces, &self.slot, &roots)
    }
}
