//! The journal, an append-only file with all the state of a run. One process owns it and does the
//! work. Any other process may read it, or add findings and waivers.

mod entry;
mod file;
mod key;
mod session_record;
mod state;
mod v1;

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use proofmark_gate::FindingId;
use proofmark_gate::review::UserFinding;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::error::StepResult;
use crate::{Error, Result, ownership};
pub use entry::RunStart;
pub(crate) use entry::{JournalEntry, JudgedRound, SavedConversation, StoredJudgement, UserInput};
use file::JournalFile;
pub(crate) use key::{ChangeId, StepKey};
pub(crate) use session_record::SessionRecord;
use state::JournalState;
pub use state::{RunPhase, RunStatus};

const FILE: &str = "journal.jsonl";
const OWNER: &str = "owner.lock";

/// A run's settings as its journal holds them. The command line defines their type, `S`.
pub enum StoredSettings<S> {
    Resolved(S),
    /// From a journal of version 1: the arguments of `solve`, then of each `resume` that changed them.
    CommandLinesV1(Vec<Vec<String>>),
}

/// An open journal.
pub struct Journal {
    folder: PathBuf,
    start: RunStart,
    file: Mutex<JournalFile>,
    owner: OnceLock<File>,
}

impl Journal {
    /// Starts a journal under `journals`, owned by this process. Only the user can read it.
    pub fn create(journals: &Path, start: &RunStart, settings: &impl Serialize) -> Result<Self> {
        let folder = journals.join(start.run.to_string());
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        let owner = made.and_then(|()| File::create(folder.join(OWNER)));
        let owner = owner.and_then(|it| it.lock().map(|()| it)).map_err(Error::at(&folder))?;
        JournalFile::create(
            &folder.join(FILE),
            start,
            &JournalEntry::Settings(to_json(settings, &folder)?),
        )?;
        Ok(Self { owner: owner.into(), ..Self::open(&folder)? })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let (file, start) = JournalFile::open(folder.join(FILE))?;
        Ok(Self { folder: folder.into(), start, file: Mutex::new(file), owner: OnceLock::new() })
    }

    /// The folder of each journal, in the order of their runs' ids.
    pub fn folders(journals: &Path) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(journals) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(Error::at(journals))?,
        };
        let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        folders.retain(|folder| folder.join(FILE).exists());
        folders.sort();
        Ok(folders)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn start(&self) -> &RunStart {
        &self.start
    }

    /// Makes this the one process that works on the run, until the journal is dropped.
    pub fn own(&self) -> Result<()> {
        let owner = claim(&self.folder)?;
        self.owner.get_or_init(|| owner);
        Ok(())
    }

    /// Returns the run's status. It is `Running` only if another process owns the journal, so the
    /// owner sees the status that the previous process left.
    pub fn status(&self) -> Result<RunStatus> {
        let is_held = |lock: File| lock.try_lock_shared().is_err();
        let is_live =
            self.owner.get().is_none() && File::open(self.folder.join(OWNER)).is_ok_and(is_held);
        self.read(|state| state.status(&self.start, is_live))
    }

    /// Adds a user's finding. It blocks until a verifier finds it addressed or the user waives it.
    pub fn raise(&self, mut raised: UserFinding) -> Result<()> {
        if self.start.given.is_some() {
            let problem =
                format!("run {} is a review, with no worker to repair a finding", self.start.run);
            return Err(Error::usage(problem, "Add it to the task, and review the change again."));
        }
        for path in &mut raised.paths {
            let hint = "Name a file or folder inside the repository.";
            ownership::normalize_in_place(path)
                .map_err(|it| Error::usage(it.trim_end_matches('.'), hint))?;
        }
        self.file().append(|state| {
            if state.is_closed {
                return Err(self.closed());
            }
            let is_new = state.input.raised.iter().all(|known| known.id() != raised.id());
            Ok(is_new.then_some(JournalEntry::Raised(raised)))
        })
    }

    pub fn waive(&self, id: FindingId) -> Result<()> {
        self.file().append(|state| {
            let found = state.judged.findings.iter().find(|finding| finding.id == id);
            // A patch that was accepted can still be blocked once it is merged into another tree.
            let is_closed = state.is_closed || self.start.given.is_some() && state.is_accepted();
            if is_closed && !found.is_some_and(|finding| finding.blocking) {
                return Err(self.closed());
            }
            if found.is_none() && state.input.raised.iter().all(|raised| raised.id() != id) {
                let problem = format!("run {} has no finding {id}", self.start.run);
                return Err(Error::usage(problem, "See `proofmark finding list`."));
            }
            Ok((!state.input.waived.contains(&id)).then_some(JournalEntry::Waived(id)))
        })
    }

    /// Records that the user wants another round, even though the worker gave up or changed
    /// nothing.
    pub fn reopen(&self) -> Result<()> {
        self.append(JournalEntry::Reopened)
    }

    /// The settings that the run last had.
    pub fn settings<S: DeserializeOwned>(&self) -> Result<StoredSettings<S>> {
        let stored = self.read(|state| match &state.settings {
            Some(json) => serde_json::from_str(json.get()).map(StoredSettings::Resolved),
            None => Ok(StoredSettings::CommandLinesV1(state.command_lines_v1.clone())),
        });
        stored?.map_err(Into::into).map_err(Error::at(&self.folder))
    }

    /// Replaces the settings for the rest of the run.
    pub fn store_settings(&self, settings: &impl Serialize) -> Result<()> {
        self.append(JournalEntry::Settings(to_json(settings, &self.folder)?))
    }

    /// Deletes a journal, even a damaged one, with its conversations. Fails if the run is still
    /// going.
    pub fn remove(folder: &Path) -> Result<()> {
        let _owner = claim(folder)?;
        fs::remove_dir_all(folder).map_err(Error::at(folder))
    }

    /// Whether the run is worth keeping: its checks are chosen, and an agent has done some work.
    pub fn has_progress(&self) -> Result<bool> {
        self.read(|state| {
            let has_a_turn = state.steps.keys().any(|key| matches!(key, StepKey::Turn { .. }));
            let has_begun = has_a_turn || !state.saved.is_empty() || !state.costs().is_empty();
            has_begun && (state.steps.contains_key(&StepKey::Plan) || self.start.given.is_some())
        })
    }

    /// Whether a patch was accepted, regardless of whether it was delivered.
    pub fn has_accepted(&self) -> Result<bool> {
        self.read(|state| state.steps.contains_key(&StepKey::Accepted))
    }

    fn closed(&self) -> Error {
        let problem = format!("run {} has already accepted its patch", self.start.run);
        Error::usage(problem, "Start a new run for anything more.")
    }

    fn file(&self) -> MutexGuard<'_, JournalFile> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn to_json(value: &impl Serialize, folder: &Path) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(value).map_err(Into::into).map_err(Error::at(folder))
}

fn claim(folder: &Path) -> Result<File> {
    let owner = File::create(folder.join(OWNER)).map_err(Error::at(folder))?;
    // Retry briefly, because `status` in another process holds this lock for a moment.
    for _ in 0..20 {
        if owner.try_lock().is_ok() {
            return Ok(owner);
        }
        thread::sleep(Duration::from_millis(25));
    }
    let run = folder.file_name().unwrap_or_default().display();
    let hint = format!("Follow it with `proofmark watch {run}`.");
    Err(Error::usage(format!("run {run} is still going"), hint))
}

/// The methods that only the process that works on the run calls.
impl Journal {
    pub(crate) fn read<T>(&self, look: impl FnOnce(&JournalState) -> T) -> Result<T> {
        let mut file = self.file();
        file.catch_up()?;
        Ok(look(&file.state))
    }

    pub(crate) fn input(&self) -> Result<UserInput> {
        self.read(|state| state.input.clone())
    }

    pub(crate) fn append(&self, entry: JournalEntry) -> Result<()> {
        self.file().append(|_| Ok(Some(entry)))
    }

    /// Returns the stored result for `key`. If there is none, runs `step` and stores its result.
    pub(crate) fn once<T>(
        &self,
        key: &StepKey,
        step: impl FnOnce() -> StepResult<T>,
    ) -> StepResult<T>
    where
        T: Serialize + DeserializeOwned,
    {
        if let Some(result) = self.recall(key)? {
            tracing::debug!(?key, "the journal already has this step's result");
            return Ok(result);
        }
        let result = step()?;
        self.remember(key, &result)?;
        Ok(result)
    }

    pub(crate) fn recall<T: DeserializeOwned>(&self, key: &StepKey) -> Result<Option<T>> {
        let found =
            self.read(|state| state.steps.get(key).map(|it| serde_json::from_str(it.get())));
        found?.transpose().map_err(Into::into).map_err(Error::at(&self.folder))
    }

    pub(crate) fn remember(&self, key: &StepKey, result: &impl Serialize) -> Result<()> {
        self.append(JournalEntry::Step { key: key.clone(), result: to_json(result, &self.folder)? })
    }

    /// Makes an acceptance final and returns `true`, unless the user has added a finding that is
    /// not in `seen`.
    pub(crate) fn close(&self, seen: &[UserFinding]) -> Result<bool> {
        let mut is_final = false;
        self.file().append(|state| {
            is_final = state.input.raised == seen;
            Ok((is_final && !state.is_closed).then_some(JournalEntry::Closed))
        })?;
        Ok(is_final)
    }
}
