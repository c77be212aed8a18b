//! In-place isolation: checks trees out in the user's own folder, and restores the folder
//! afterwards. A journal on disk lets the next Proofmark command do the restoring if this one is
//! killed.

mod ignored_files;
mod recovery;
mod saves;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use proofmark_exec::{FileMask, SandboxPurpose};
use serde::{Deserialize, Serialize};

use crate::backup::FileListing;
use crate::error::PathContext;
use crate::filesystem::{self, CopyOptions};
use crate::heartbeat::Heartbeat;
use crate::ignored::{check_ignored_files_survive, is_replaceable};
use crate::work_tree::WorkTree;
use crate::{Error, IgnoredPath, Repository, Result, Snapshot, TreeId};
pub use recovery::Recovery;

/// The content of `journal.json`, which is written before each step that it describes. This is a
/// stored format, so its keys must not change.
#[derive(Serialize, Deserialize)]
struct InPlaceJournal {
    /// The user's working tree at the start of the run.
    original: TreeId,
    /// The commit that HEAD named at the start of the run.
    head: Option<String>,
    /// The paths that were ignored at the start. They never enter a snapshot, and so are never
    /// deleted, whichever `.gitignore` is checked out.
    ignored: Vec<OsString>,
    /// The user's empty folders. Git removes such a folder along with the last file that a trial
    /// left in it, so they are created again.
    empty_folders: Vec<OsString>,
    /// Whether an agent has worked in the folder, in which case any path may have changed.
    had_agent: bool,
    /// The trees that were checked out, in order. The last one is in the folder now.
    #[serde(rename = "laid")]
    checked_out: Vec<TreeId>,
    /// The paths that a checkout has replaced. If such a file still had the user's content, `kept/`
    /// has an exact copy.
    swapped: BTreeSet<OsString>,
    /// The ignored paths that were moved into `.git` to hide them from the current trial.
    #[serde(rename = "aside")]
    hidden: Vec<OsString>,
    /// `original` plus the user's saves since the start, if there are any.
    #[serde(default)]
    with_saves: Option<TreeId>,
    /// Whether the user's ignored files have been copied.
    #[serde(default)]
    has_backup: bool,
    /// The ignored paths that have no backup, because a tool can recreate them.
    #[serde(default)]
    replaceable: Vec<OsString>,
    /// The ignored files that were overwritten to hide their secrets from an agent, each with its
    /// placeholder text.
    #[serde(default)]
    masked: Vec<(OsString, String)>,
}

impl InPlaceJournal {
    /// The tree that the user is to get back.
    fn users_tree(&self) -> &TreeId {
        self.with_saves.as_ref().unwrap_or(&self.original)
    }

    fn last_checked_out(&self) -> &TreeId {
        self.checked_out.last().unwrap_or(&self.original)
    }
}

/// Exclusive use of the user's working tree for one run. Dropping it restores the tree.
pub struct InPlace<'a> {
    pub work_tree: WorkTree<'a>,
    lock: File,
    heartbeat: Option<Heartbeat>,
    state: Mutex<InPlaceState>,
}

/// The journal, and the state of the run that is kept only in memory.
struct InPlaceState {
    journal: InPlaceJournal,
    edits: EditAuthor,
    /// The metadata of the ignored files at the last checkout, or when an agent last began to wait.
    ignored: FileListing,
    /// The tree when an agent began to wait for its model, if none of its commands was running.
    waiting: Option<TreeId>,
    written_by_checks: saves::WrittenByChecks,
    /// Every path that was ever hidden from a trial. Under another tree's ignore rules, such a path
    /// looks like a new file when it is moved back.
    withheld: BTreeSet<PathBuf>,
    /// The files that the user is known to have deleted during a trial. Any other deletion counts
    /// as a check's and is undone, which loses nothing.
    deleted_by_user: BTreeSet<PathBuf>,
    /// The patches and folders that hold edits which were removed from the working tree.
    rescued: Vec<PathBuf>,
    /// The folder that receives the ignored files which are replaced when the user's own are
    /// restored.
    displaced: PathBuf,
    ended: bool,
}

/// Who made the edits in the folder since the last checkout.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EditAuthor {
    /// An agent, whose patch records the edits.
    Agent,
    /// An agent whose edits are not recorded in any patch.
    DiscardedAgent,
    /// A trial's commands, or the user.
    CheckOrUser,
}

fn folder(repository: &Repository) -> PathBuf {
    repository.state().join("in-place")
}

fn paths(names: &[OsString]) -> Vec<PathBuf> {
    names.iter().map(PathBuf::from).collect()
}

fn lock(repository: &Repository) -> Result<File> {
    let path = repository.state().join("in-place.lock");
    let lock = File::create(&path).at(&path)?;
    // Wait a little, since the last `git` process of a killed run may still hold the lock.
    for _ in 0..40 {
        if lock.try_lock().is_ok() {
            return Ok(lock);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Err(Error::Busy)
}

impl<'a> InPlace<'a> {
    pub fn begin(repository: &'a Repository, snapshot: &Snapshot) -> Result<Self> {
        if repository.is_on("core.sparseCheckout")? {
            let problem = "--in-place does not support a sparse checkout";
            return Err(Error::usage(problem, "Leave out --in-place."));
        }
        let lock = lock(repository)?;
        if folder(repository).join("journal.json").exists() {
            return Err(Error::Busy);
        }
        filesystem::remove(&folder(repository))?;
        let journal = InPlaceJournal {
            original: snapshot.tree.clone(),
            head: repository.commit("HEAD")?,
            ignored: snapshot.ignored.iter().map(|entry| entry.path.clone().into()).collect(),
            empty_folders: snapshot.empty_folders.iter().map(Into::into).collect(),
            had_agent: false,
            checked_out: vec![snapshot.tree.clone()],
            swapped: BTreeSet::new(),
            hidden: Vec::new(),
            with_saves: None,
            has_backup: false,
            replaceable: Vec::new(),
            masked: Vec::new(),
        };
        let mut this = Self::with(repository, lock, journal)?;
        this.heartbeat = Some(Heartbeat::start(&folder(repository))?);
        this.state().written_by_checks.forget_existing(repository.root());
        this.state().ended = false;
        Ok(this)
    }

    fn with(repository: &'a Repository, lock: File, journal: InPlaceJournal) -> Result<Self> {
        fs::create_dir_all(folder(repository)).at(folder(repository))?;
        repository.pin_config()?;
        let work_tree = WorkTree::of_user(repository, folder(repository).join("index"))?;
        let state = InPlaceState {
            journal,
            edits: EditAuthor::CheckOrUser,
            ignored: FileListing::new(),
            waiting: None,
            written_by_checks: saves::WrittenByChecks::load(repository),
            withheld: BTreeSet::new(),
            deleted_by_user: BTreeSet::new(),
            rescued: Vec::new(),
            displaced: repository.rescue_folder(),
            ended: true,
        };
        Ok(Self { work_tree, lock, heartbeat: None, state: Mutex::new(state) })
    }

    fn state(&self) -> MutexGuard<'_, InPlaceState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn index(&self) -> &Path {
        &self.work_tree.index
    }

    pub fn snapshot(&self) -> Result<TreeId> {
        self.work_tree.snapshot(&paths(&self.state().journal.ignored))
    }

    pub fn ignored(&self) -> Result<Vec<IgnoredPath>> {
        self.unhide(&mut self.state())?;
        self.snapshot()?;
        IgnoredPath::list(&self.work_tree)
    }

    /// Checks `tree` out in the user's folder, hides the `withheld` ignored paths and, for an
    /// agent, applies `masks`. What is needed to restore the folder is saved first.
    pub fn check_out(
        &self,
        purpose: SandboxPurpose,
        tree: &TreeId,
        withheld: &[PathBuf],
        masks: &[FileMask],
    ) -> Result<()> {
        let state = &mut *self.state();
        self.back_up_ignored_files(state)?;
        let current = self.preserve_edits(state)?;
        let journal = &mut state.journal;
        let store = self.work_tree.repository.store();
        let mut changes = store.changes(&current, tree)?;
        check_ignored_files_survive(&self.work_tree.folder, &paths(&journal.ignored), &changes)?;
        if purpose == SandboxPurpose::Agent && !journal.had_agent {
            changes.extend(store.changes(&self.work_tree.repository.head_tree()?, &current)?);
        }
        let differences = store.changes(&current, journal.users_tree())?;
        for changed in &changes {
            let is_users = journal.swapped.insert(changed.path.clone().into())
                && differences
                    .binary_search_by(|it| it.path.as_os_str().cmp(changed.path.as_os_str()))
                    .is_err();
            let file = self.work_tree.folder.join(&changed.path);
            if is_users
                && file.is_file()
                && !filesystem::is_obstructed(&self.work_tree.folder, &changed.path)
            {
                CopyOptions::EXACT.copy(&file, &self.exact_copy(&changed.path))?;
            }
        }
        journal.had_agent |= purpose == SandboxPurpose::Agent;
        journal.checked_out.push(tree.clone());
        journal.hidden = withheld.iter().map(Into::into).collect();
        self.save(journal)?;
        state.edits = if purpose == SandboxPurpose::Agent {
            EditAuthor::Agent
        } else {
            EditAuthor::CheckOrUser
        };
        state.ignored.extend(self.list_ignored_files()?);
        state.withheld.extend(withheld.iter().cloned());

        for (number, path) in withheld.iter().enumerate() {
            let (from, to) = (self.work_tree.folder.join(path), self.hidden_path(number));
            filesystem::make_parent(&to)?;
            if from.symlink_metadata().is_ok() {
                fs::rename(&from, to).at(from)?;
            }
        }
        self.reset(journal, tree)?;
        // A build tool must see every file that ever differed as newer than its output.
        journal
            .swapped
            .iter()
            .for_each(|path| filesystem::touch(&self.work_tree.folder.join(path)));
        self.mask(journal, if purpose == SandboxPurpose::Agent { masks } else { &[] })
    }

    pub fn mark_edits_discarded(&self) {
        self.state().edits = EditAuthor::DiscardedAgent;
    }

    /// Snapshots the folder before it is overwritten. The user's saves are recorded, and other
    /// edits that no patch has are written to `rescued/`.
    fn preserve_edits(&self, state: &mut InPlaceState) -> Result<TreeId> {
        self.unhide(state)?;
        self.unmask(state, |_| false)?;
        let current = self.work_tree.snapshot(&paths(&state.journal.ignored))?;
        let mut explained = state.journal.last_checked_out().clone();
        if state.edits == EditAuthor::CheckOrUser {
            let (by_checks, deleted) =
                (state.written_by_checks.clone(), std::mem::take(&mut state.deleted_by_user));
            let is_users = |path: &Path, is_deleted| {
                if is_deleted { deleted.contains(path) } else { !by_checks.contains(path) }
            };
            explained = self.keep_saves(state, &explained, &current, &is_users)?;
        }
        if state.edits != EditAuthor::Agent && current != explained {
            state.rescued.push(self.work_tree.repository.rescue(&explained, &current)?);
        }
        Ok(current)
    }

    pub fn end(self) -> Result<Vec<PathBuf>> {
        self.restore()?;
        Ok(std::mem::take(&mut self.state().rescued))
    }

    fn restore(&self) -> Result<()> {
        let state = &mut *self.state();
        if std::mem::replace(&mut state.ended, true) || state.journal.checked_out.len() == 1 {
            return Ok(());
        }
        self.preserve_edits(state)?;
        let tree = state.journal.users_tree().clone();
        self.finish(state, &tree)
    }

    /// Checks out `tree` as the user's final working tree, restores their ignored files and deletes
    /// the journal.
    fn finish(&self, state: &mut InPlaceState, tree: &TreeId) -> Result<()> {
        tracing::debug!(%tree, "restoring the user's working tree");
        // Ignored files are restored twice: now under the checked-out tree's ignore rules, and
        // below under the user's own.
        self.restore_ignored_files(state)?;
        let journal = &state.journal;
        self.reset(journal, tree)?;
        // Git keeps neither exact permissions nor, under some settings, line endings.
        for path in
            journal.swapped.iter().map(Path::new).filter(|path| self.exact_copy(path).is_file())
        {
            let file = self.work_tree.folder.join(path);
            filesystem::remove(&file)?;
            CopyOptions::EXACT.copy(&self.exact_copy(path), &file)?;
            filesystem::touch(&file);
        }
        self.restore_ignored_files(state)?;
        state.rescued.extend(state.displaced.exists().then(|| state.displaced.clone()));
        let folder = folder(self.work_tree.repository);
        filesystem::remove(&folder.join("journal.json"))?;
        filesystem::remove(&folder)
    }

    /// Checks `tree` out. Git inherits the lock as its standard input, so the lock is held until
    /// the checkout is complete even if Proofmark is killed.
    fn reset(&self, journal: &InPlaceJournal, tree: &TreeId) -> Result<()> {
        let lock = self.lock.try_clone().at(&self.work_tree.folder)?;
        self.work_tree.reset(tree).stdin(lock).run()?;
        filesystem::create_missing_folders(&self.work_tree.folder, &paths(&journal.empty_folders))
    }

    /// Moves the ignored paths that were hidden from a trial back into the working tree.
    fn unhide(&self, state: &mut InPlaceState) -> Result<()> {
        let store = self.work_tree.repository.store();
        for (number, path) in paths(&std::mem::take(&mut state.journal.hidden)).iter().enumerate() {
            let (from, to) = (self.hidden_path(number), self.work_tree.folder.join(path));
            if from.symlink_metadata().is_err() {
                continue;
            }
            // A file that has appeared at the same path may be a save by the user.
            let may_be_saved = to.exists()
                && !is_replaceable(&to)
                && !state.written_by_checks.contains(path)
                && store.entry(state.journal.last_checked_out(), path)?.is_none();
            let (stays, goes) =
                if may_be_saved && to.is_file() { (&to, &from) } else { (&from, &to) };
            may_be_saved
                .then(|| CopyOptions::LENIENT.copy(goes, &state.displaced.join(path)))
                .transpose()?;
            filesystem::remove(goes)?;
            filesystem::make_parent(&to)?;
            fs::rename(stays, &to).at(&to)?;
        }
        let _ = fs::remove_dir(self.hidden_path(0).with_file_name(""));
        Ok(())
    }

    fn save(&self, journal: &InPlaceJournal) -> Result<()> {
        filesystem::write_json(&folder(self.work_tree.repository).join("journal.json"), journal)
    }

    /// Where the exact copy of the user's file at `path` is stored.
    fn exact_copy(&self, path: &Path) -> PathBuf {
        let name = crate::Sha256::of(path.as_os_str().as_encoded_bytes());
        folder(self.work_tree.repository).join("kept").join(name.as_str())
    }

    /// Where a hidden path is moved to. This is inside `.git`, since a rename cannot cross file
    /// systems.
    fn hidden_path(&self, number: usize) -> PathBuf {
        self.work_tree.repository.git_dir.join("proofmark-aside").join(number.to_string())
    }
}

impl Drop for InPlace<'_> {
    fn drop(&mut self) {
        // If this fails, the journal stays for the next command.
        let _ = self.restore();
    }
}
