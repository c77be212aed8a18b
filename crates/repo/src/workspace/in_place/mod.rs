//! Borrows the user's own tree, under a journal from which any later command can restore it.

mod ignored_files;
mod recovery;
mod saves;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use proofmark_exec::{Mask, Occupant};
use serde::{Deserialize, Serialize};

use crate::backup::Listing;
use crate::error::At;
use crate::folders::{self, Mirror};
use crate::heartbeat::Heartbeat;
use crate::ignored::{is_replaceable, refuse_to_displace};
use crate::work_tree::WorkTree;
use crate::{Error, Ignored, Repository, Result, Snapshot, TreeId};
pub use recovery::Recovery;

/// Written before each step that it describes.
#[derive(Serialize, Deserialize)]
struct Journal {
    original: TreeId,
    head: Option<String>,
    /// Never taken into a snapshot, and so never deleted, whatever `.gitignore` is laid out.
    ignored: Vec<OsString>,
    /// Git removes one along with the last file that a trial left in it.
    empty_folders: Vec<OsString>,
    /// Whether an agent has had the tree, so that any path may have changed.
    had_agent: bool,
    /// The trees that were laid out. The last one is there now.
    laid: Vec<TreeId>,
    /// Paths that were swapped. `kept/` has the user's exact file for each that was still theirs.
    swapped: BTreeSet<OsString>,
    /// Ignored entries that were moved out of a trial's sight.
    aside: Vec<OsString>,
    /// `original` with what the user has saved since, if they have.
    #[serde(default)]
    with_saves: Option<TreeId>,
    /// Whether the user's ignored files have been copied.
    #[serde(default)]
    has_backup: bool,
    /// The ignored entries that were not, since a tool can make them again.
    #[serde(default)]
    replaceable: Vec<OsString>,
    /// Ignored files that hold a stand-in, to keep their secrets from an agent, each with its text.
    #[serde(default)]
    masked: Vec<(OsString, String)>,
}

impl Journal {
    /// The tree that the user is to get back.
    fn users_tree(&self) -> &TreeId {
        self.with_saves.as_ref().unwrap_or(&self.original)
    }

    fn last_laid(&self) -> &TreeId {
        self.laid.last().unwrap_or(&self.original)
    }
}

pub struct InPlace<'a> {
    pub work_tree: WorkTree<'a>,
    lock: File,
    heartbeat: Option<Heartbeat>,
    state: Mutex<State>,
}

struct State {
    journal: Journal,
    edits: Edits,
    /// The ignored files when the tree was last laid out, or when an agent began to wait.
    ignored: Listing,
    /// The tree when an agent began to wait, with no command running.
    waiting: Option<TreeId>,
    written_by_checks: saves::WrittenByChecks,
    /// All that was ever set aside. Under another tree's ignore rules, it comes back looking new.
    withheld: BTreeSet<PathBuf>,
    /// Any other deletion in a trial is taken for a check's, which loses nothing.
    deleted_by_user: BTreeSet<PathBuf>,
    rescued: Vec<PathBuf>,
    /// Where ignored files go that make way for the user's own.
    displaced: PathBuf,
    ended: bool,
}

/// Whose edits the tree holds beyond what was laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Edits {
    /// An agent's, which its patch has.
    Agents,
    /// An agent's, which nothing has.
    Disowned,
    /// Those of a trial's commands, or the user's.
    ChecksOrUsers,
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
    // A killed run's last `git` may take a moment more.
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
        folders::remove(&folder(repository))?;
        let journal = Journal {
            original: snapshot.tree.clone(),
            head: repository.commit("HEAD")?,
            ignored: snapshot.ignored.iter().map(|entry| entry.path.clone().into()).collect(),
            empty_folders: snapshot.empty_folders.iter().map(Into::into).collect(),
            had_agent: false,
            laid: vec![snapshot.tree.clone()],
            swapped: BTreeSet::new(),
            aside: Vec::new(),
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

    fn with(repository: &'a Repository, lock: File, journal: Journal) -> Result<Self> {
        fs::create_dir_all(folder(repository)).at(folder(repository))?;
        let work_tree = WorkTree::of_user(repository, folder(repository).join("index"))?;
        let state = State {
            journal,
            edits: Edits::ChecksOrUsers,
            ignored: Listing::new(),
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

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn index(&self) -> &Path {
        &self.work_tree.index
    }

    pub fn snapshot(&self) -> Result<TreeId> {
        self.work_tree.snapshot(&paths(&self.state().journal.ignored))
    }

    pub fn ignored(&self) -> Result<Vec<Ignored>> {
        self.bring_back(&mut self.state())?;
        self.snapshot()?;
        Ignored::list(&self.work_tree)
    }

    pub fn lay(
        &self,
        occupant: Occupant,
        tree: &TreeId,
        withheld: &[PathBuf],
        masks: &[Mask],
    ) -> Result<()> {
        let state = &mut *self.state();
        self.back_up_ignored_files(state)?;
        let current = self.take_stock(state)?;
        let journal = &mut state.journal;
        let store = self.work_tree.repository.store();
        let mut changes = store.changes(&current, tree)?;
        refuse_to_displace(&self.work_tree.folder, &paths(&journal.ignored), &changes)?;
        if occupant == Occupant::Agent && !journal.had_agent {
            changes.extend(store.changes(&self.work_tree.repository.head_tree()?, &current)?);
        }
        let strays = store.changes(&current, journal.users_tree())?;
        for changed in &changes {
            let is_users = journal.swapped.insert(changed.path.clone().into())
                && strays
                    .binary_search_by(|it| it.path.as_os_str().cmp(changed.path.as_os_str()))
                    .is_err();
            let file = self.work_tree.folder.join(&changed.path);
            if is_users
                && file.is_file()
                && !folders::is_obstructed(&self.work_tree.folder, &changed.path)
            {
                Mirror::EXACT.copy(&file, &self.kept(&changed.path))?;
            }
        }
        journal.had_agent |= occupant == Occupant::Agent;
        journal.laid.push(tree.clone());
        journal.aside = withheld.iter().map(Into::into).collect();
        self.save(journal)?;
        state.edits =
            if occupant == Occupant::Agent { Edits::Agents } else { Edits::ChecksOrUsers };
        state.ignored.extend(self.list_ignored_files()?);
        state.withheld.extend(withheld.iter().cloned());

        for (number, path) in withheld.iter().enumerate() {
            let (from, to) = (self.work_tree.folder.join(path), self.aside(number));
            folders::make_parent(&to)?;
            if from.symlink_metadata().is_ok() {
                fs::rename(&from, to).at(from)?;
            }
        }
        self.reset(journal, tree)?;
        // A build tool must see every file that ever differed as newer than its output.
        journal.swapped.iter().for_each(|path| folders::touch(&self.work_tree.folder.join(path)));
        self.mask(journal, if occupant == Occupant::Agent { masks } else { &[] })
    }

    pub fn disown_edits(&self) {
        self.state().edits = Edits::Disowned;
    }

    /// The tree as it is. The user's saves in it are kept, and other edits that nobody will deliver
    /// are rescued.
    fn take_stock(&self, state: &mut State) -> Result<TreeId> {
        self.bring_back(state)?;
        self.unmask(state, |_| false)?;
        let current = self.work_tree.snapshot(&paths(&state.journal.ignored))?;
        let mut explained = state.journal.last_laid().clone();
        if state.edits == Edits::ChecksOrUsers {
            let (by_checks, deleted) =
                (state.written_by_checks.clone(), std::mem::take(&mut state.deleted_by_user));
            let is_users = |path: &Path, is_deleted| {
                if is_deleted { deleted.contains(path) } else { !by_checks.holds(path) }
            };
            explained = self.keep_saves(state, &explained, &current, &is_users)?;
        }
        if state.edits != Edits::Agents && current != explained {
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
        if std::mem::replace(&mut state.ended, true) || state.journal.laid.len() == 1 {
            return Ok(());
        }
        self.take_stock(state)?;
        let tree = state.journal.users_tree().clone();
        self.finish(state, &tree)
    }

    fn finish(&self, state: &mut State, tree: &TreeId) -> Result<()> {
        tracing::debug!(%tree, "restoring the user's working tree");
        // Once under the ignore rules that were laid out, and once under the user's own.
        self.restore_ignored_files(state)?;
        let journal = &state.journal;
        self.reset(journal, tree)?;
        // Git keeps neither exact permissions nor, under some settings, line endings.
        for path in journal.swapped.iter().map(Path::new).filter(|path| self.kept(path).is_file()) {
            let file = self.work_tree.folder.join(path);
            folders::remove(&file)?;
            Mirror::EXACT.copy(&self.kept(path), &file)?;
            folders::touch(&file);
        }
        self.restore_ignored_files(state)?;
        state.rescued.extend(state.displaced.exists().then(|| state.displaced.clone()));
        let folder = folder(self.work_tree.repository);
        folders::remove(&folder.join("journal.json"))?;
        folders::remove(&folder)
    }

    /// Git inherits the lock, so that it is held until the files are whole even if we are killed.
    fn reset(&self, journal: &Journal, tree: &TreeId) -> Result<()> {
        let lock = self.lock.try_clone().at(&self.work_tree.folder)?;
        self.work_tree.reset(tree).stdin(lock).run()?;
        folders::make_empty(&self.work_tree.folder, &paths(&journal.empty_folders))
    }

    fn bring_back(&self, state: &mut State) -> Result<()> {
        let store = self.work_tree.repository.store();
        for (number, path) in paths(&std::mem::take(&mut state.journal.aside)).iter().enumerate() {
            let (from, to) = (self.aside(number), self.work_tree.folder.join(path));
            if from.symlink_metadata().is_err() {
                continue;
            }
            // What has taken its place may be a save of the user's.
            let may_be_saved = to.exists()
                && !is_replaceable(&to)
                && !state.written_by_checks.holds(path)
                && store.entry(state.journal.last_laid(), path)?.is_none();
            let (stays, goes) =
                if may_be_saved && to.is_file() { (&to, &from) } else { (&from, &to) };
            may_be_saved
                .then(|| Mirror::LENIENT.copy(goes, &state.displaced.join(path)))
                .transpose()?;
            folders::remove(goes)?;
            folders::make_parent(&to)?;
            fs::rename(stays, &to).at(&to)?;
        }
        let _ = fs::remove_dir(self.aside(0).with_file_name(""));
        Ok(())
    }

    fn save(&self, journal: &Journal) -> Result<()> {
        folders::write_json(&folder(self.work_tree.repository).join("journal.json"), journal)
    }

    fn kept(&self, path: &Path) -> PathBuf {
        let name = crate::Sha256::of(path.as_os_str().as_encoded_bytes());
        folder(self.work_tree.repository).join("kept").join(name.as_str())
    }

    /// Inside `.git`, where a rename can reach.
    fn aside(&self, number: usize) -> PathBuf {
        self.work_tree.repository.git_dir.join("proofmark-aside").join(number.to_string())
    }
}

impl Drop for InPlace<'_> {
    fn drop(&mut self) {
        // If this fails, the journal stays for the next command.
        let _ = self.restore();
    }
}
