//! Writes a receipt: its events during the run, then its evidence, verdict and manifest.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use proofmark_secrets::{redact, redact_json};
use serde::Serialize;

use super::manifest::{ReceiptManifest, read_files};
use super::{
    CONTRACT, EVENTS, EVIDENCE, MANIFEST, PATCH, REPORT, SIGNATURE, SigningKey, TASK, VERDICT,
    json, log_name, probe_name,
};
use crate::error::PathContext;
use crate::report::ExtraTable;
use crate::{Error, FindingId, Judgement, Result, RunId, report};

const DRAFT: &str = ".draft";

/// Every name that a receipt's folder may hold, in the order in which an old receipt is deleted.
const NAMES: [&str; 10] =
    [MANIFEST, SIGNATURE, VERDICT, REPORT, DRAFT, PATCH, TASK, CONTRACT, "evidence", EVENTS];

/// Who may read a receipt's files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReceiptAccess {
    Owner,
    /// Anyone that the umask allows.
    Others,
}

/// The folder of a receipt that is being written. It is a valid receipt only after [`Self::seal`].
pub struct ReceiptFolder {
    path: PathBuf,
    /// The open `events.jsonl`, or the error that stopped it from being written.
    events: Mutex<io::Result<File>>,
    task: OnceLock<String>,
    key: Option<SigningKey>,
    readers: ReceiptAccess,
}

impl ReceiptFolder {
    /// Creates the folder. An earlier receipt at `path` is moved to `archive`, so that its verdict
    /// is never mistaken for this run's. A folder with any other files is refused.
    pub fn create(path: &Path, archive: &Path, readers: ReceiptAccess) -> Result<Self> {
        Self::clear(path, archive, true, readers)
    }

    fn clear(path: &Path, archive: &Path, archives: bool, readers: ReceiptAccess) -> Result<Self> {
        let refusal = |problem| Error::usage(problem, "Give --out a new or empty folder.");
        if path.exists() && !path.is_dir() {
            return Err(refusal(format!("{} is not a folder", path.display())));
        }
        fs::create_dir_all(path).at(path)?;
        let path = path.canonicalize().at(path)?;
        let present: Vec<_> =
            fs::read_dir(&path).at(&path)?.flatten().map(|it| it.file_name()).collect();
        let is_ours = present.iter().all(|name| NAMES.iter().any(|ours| name == ours));
        if !(present.is_empty() || is_ours && path.join(EVENTS).exists()) {
            return Err(refusal(format!(
                "{} holds files that are not a receipt's",
                path.display()
            )));
        }
        for (name, content) in read_files(&path)?.into_iter().filter(|_| archives) {
            let copy = archive.join(name);
            fs::create_dir_all(copy.with_file_name(""))
                .and_then(|()| ReceiptAccess::Owner.create(&copy)?.write_all(&content))
                .at(&copy)?;
        }
        for old in NAMES.iter().map(|name| path.join(name)).filter(|old| old.exists()) {
            if old.is_dir() { fs::remove_dir_all(&old) } else { fs::remove_file(&old) }.at(&old)?;
        }
        if readers == ReceiptAccess::Owner {
            // This fails if another user owns the folder. The error is ignored because each file is
            // created private anyway.
            let _ = fs::set_permissions(&path, Permissions::from_mode(0o700));
        }
        let events = readers.create(&path.join(EVENTS)).at(path.join(EVENTS))?;
        Ok(Self { path, events: Mutex::new(Ok(events)), task: OnceLock::new(), key: None, readers })
    }

    /// Reopens the folder of a stopped run, keeping its events and patch. If the folder was already
    /// sealed, that receipt is moved to `archive`.
    pub fn reopen(path: &Path, archive: &Path, readers: ReceiptAccess) -> Result<Self> {
        let earlier = fs::read_to_string(path.join(EVENTS)).unwrap_or_default();
        let patch = fs::read(path.join(PATCH));
        let this = Self::clear(path, archive, Self::is_sealed(path), readers)?;
        patch.iter().try_for_each(|patch| this.put(PATCH, patch))?;
        if let Ok(file) = &mut *this.events.lock().unwrap_or_else(PoisonError::into_inner) {
            let whole_lines = &earlier[..earlier.rfind('\n').map_or(0, |last| last + 1)];
            file.write_all(whole_lines.as_bytes()).at(path.join(EVENTS))?;
        }
        Ok(this)
    }

    /// Whether `run` may use the folder, which a later run may have taken over. True if the
    /// folder's first event names `run`, or if it has neither events nor a verdict.
    pub fn is_free_for(path: &Path, run: &RunId) -> bool {
        let events = fs::read_to_string(path.join(EVENTS)).unwrap_or_default();
        events
            .lines()
            .next()
            .map_or(!path.join(VERDICT).exists(), |it| it.contains(&run.to_string()))
    }

    /// The path of `events.jsonl` in the receipt at `path`.
    pub fn events_in(path: &Path) -> PathBuf {
        path.join(EVENTS)
    }

    pub fn patch_in(path: &Path) -> PathBuf {
        path.join(PATCH)
    }

    /// The path of a finding's probe in the receipt at `path`. Only a defect has that file.
    pub fn probe_in(path: &Path, finding: &FindingId) -> PathBuf {
        path.join(probe_name(finding))
    }

    pub fn is_sealed(path: &Path) -> bool {
        path.join(MANIFEST).exists()
    }

    /// Sets the key that signs the receipt when it is sealed.
    pub fn signed_with(self, key: Option<SigningKey>) -> Self {
        Self { key, ..self }
    }

    /// Removes the folder if the run ended before it stored a patch.
    pub fn discard_if_empty(self) {
        if !self.path.join(PATCH).exists() {
            let _ = [TASK, EVENTS].map(|name| fs::remove_file(self.path.join(name)));
            let _ = fs::remove_dir(&self.path);
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Appends `event` to `events.jsonl`. A write error is reported later, by [`Self::seal`].
    pub fn record(&self, event: &impl Serialize) {
        let mut events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
        let line = serde_json::to_string(event).map(|json| redact_json(&json).into_owned() + "\n");
        if let Ok(file) = &mut *events
            && let Err(error) =
                line.map_err(Into::into).and_then(|it| file.write_all(it.as_bytes()))
        {
            *events = Err(error);
        }
    }

    pub fn keep_task(&self, task: &str) -> Result<()> {
        self.put(TASK, self.task.get_or_init(|| redact(task).into()).as_bytes())
    }

    /// Stores the patch of the work so far, and returns its path.
    pub fn keep_patch(&self, patch: &[u8]) -> Result<PathBuf> {
        self.put(PATCH, patch)?;
        Ok(self.path.join(PATCH))
    }

    /// Completes the receipt: writes the evidence, then the verdict, then the manifest. Later
    /// events are not recorded. `extra_tables` are added to `report.html`.
    pub fn seal(&self, judgement: &Judgement, extra_tables: &[ExtraTable]) -> Result<()> {
        let sealed = Err(io::Error::other("the receipt is already sealed"));
        let mut events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *events, sealed).at(self.path.join(EVENTS))?;

        let Judgement { patch, evidence, .. } = judgement;
        self.keep_patch(patch)?;
        fs::create_dir_all(self.path.join("evidence")).at(&self.path)?;
        for (index, execution) in evidence.executions.iter().enumerate() {
            self.put(&log_name(index, execution), execution.log.as_bytes())?;
        }
        if let Some(contract) = evidence.review.as_ref().and_then(|it| it.contract.as_ref()) {
            self.put(CONTRACT, &json(contract))?;
        }
        for defect in judgement.defects() {
            self.put(&probe_name(&defect.finding.id), defect.probe.script.as_bytes())?;
        }
        self.put(EVIDENCE, &json(evidence))?;
        self.write_outcome(judgement, extra_tables).inspect_err(|_| {
            // Remove both files that state an outcome, so that nobody takes a failed run for a
            // finished one.
            for name in [VERDICT, REPORT] {
                let _ = fs::remove_file(self.path.join(name));
            }
        })
    }

    /// Writes the files that state an outcome: the report, the verdict and the manifest.
    fn write_outcome(&self, judgement: &Judgement, extra_tables: &[ExtraTable]) -> Result<()> {
        let task = self.task.get().map(String::as_str);
        self.put(REPORT, report::html(judgement, task, extra_tables).as_bytes())?;
        self.put(VERDICT, &json(&judgement.verdict))?;
        let files = read_files(&self.path)?;
        let manifest = json(&ReceiptManifest::new(&files, &judgement.verdict, self.key.is_some()));
        if let Some(key) = &self.key {
            self.put(SIGNATURE, &key.sign(&manifest)?)?;
        }
        self.put(MANIFEST, &manifest)
    }

    /// Writes a file atomically, by renaming a draft, so that it is either complete or absent.
    fn put(&self, name: &str, content: &[u8]) -> Result<()> {
        let (draft, path) = (self.path.join(DRAFT), self.path.join(name));
        let written = self
            .readers
            .create(&draft)
            .and_then(|mut file| file.write_all(content))
            .and_then(|()| fs::rename(&draft, &path));
        written.inspect_err(|_| drop(fs::remove_file(&draft))).at(path)
    }
}

impl ReceiptAccess {
    fn create(self, path: &Path) -> io::Result<File> {
        let mode = if self == Self::Owner { 0o600 } else { 0o666 };
        File::options().write(true).create(true).truncate(true).mode(mode).open(path)
    }
}
