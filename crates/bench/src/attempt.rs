//! The folder of one attempt at one instance, and the formats of the records in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use proofmark_exec::Exit;
use proofmark_gate::ReceiptFolder;
use proofmark_model::Usage;
use proofmark_repo::{Repository, Sha256, TreeId};
use serde::{Deserialize, Serialize};

use crate::error::PathContext;
use crate::{InstanceLimit, InstanceOutcome, Result, files, patch};

// Files that the harness writes.
pub const SPEC: &str = "order.json";
pub const IMAGES: &str = "images.json";
pub const TAPE: &str = "tape.jsonl";
pub const FAULT: &str = "fault.txt";
/// This file is written last, so an attempt that lacks it was interrupted.
pub const RESULT: &str = "result.json";

// Files that the container sends.
pub const START_RECORD: &str = "setting.json";
/// Only a container on a cluster sends this file.
pub const NETWORK_CHECK: &str = "fence.json";
pub const EVENTS: &str = "events.jsonl";
pub const LOG: &str = "stderr.log";
pub const PATCH: &str = "tree.patch";
pub const RECEIPT: &str = "receipt";
pub const END_RECORD: &str = "ending.json";

/// `images.json`: which image an attempt ran in. On a cluster there is no derived image, and the
/// node reports either the base image's id or a digest, so the other fields stay empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ImageIds {
    pub name: String,
    pub base_id: String,
    /// The registry digests by which the base image can be pulled again. An image that was built
    /// locally has none.
    pub base_digests: Vec<String>,
    pub derived_id: String,
}

/// `setting.json`: the state of the container and its repository before the arm's command started.
#[derive(Debug, Serialize, Deserialize)]
pub struct StartRecord {
    pub versions: BTreeMap<String, String>,
    /// The network interfaces that had any route.
    pub routes: Vec<String>,
    pub head: String,
    pub base_tree: TreeId,
}

impl StartRecord {
    /// The record of an attempt that `bench run` did not start a container for: a pilot's cell, or
    /// an attempt under another harness.
    pub fn without_container(head: String, base_tree: TreeId) -> Self {
        Self { versions: BTreeMap::new(), routes: Vec::new(), head, base_tree }
    }
}

/// `ending.json`: how the arm's command ended, and which changes it left in the working tree.
#[derive(Debug, Serialize, Deserialize)]
pub struct EndRecord {
    pub exit: Exit,
    pub duration_ms: u64,
    pub patch: CollectedPatch,
}

/// The digests of the working tree's patch, or the reason why git could not produce the patch.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CollectedPatch {
    Read {
        /// The digest of the full patch. `text_sha256` is the digest of the patch without the
        /// `dropped` binary files.
        whole_sha256: Sha256,
        text_sha256: Sha256,
        dropped: Vec<String>,
    },
    Unreadable(String),
}

/// `result.json`: an attempt's outcome and cost. It is computed from the attempt's other files, so
/// `bench validate` can compute it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AttemptResult {
    pub outcome: InstanceOutcome,
    pub detail: String,
    pub limit: Option<InstanceLimit>,
    /// The digest of the patch that is graded: the submitted patch, or the patch that the gate
    /// rejected.
    pub patch_sha256: Option<Sha256>,
    /// The digest of the same patch before its binary files were dropped.
    pub whole_sha256: Option<Sha256>,
    pub dropped: Vec<String>,
    pub steps: u32,
    pub usage: Usage,
    /// The number of tool calls that the agent's permissions refused, by cause.
    pub refusals: BTreeMap<String, u32>,
    pub duration_ms: u64,
}

/// The folder that holds the files of one attempt.
#[derive(Clone, Debug)]
pub struct AttemptFolder(pub PathBuf);

/// A folder with the numbered attempts at one instance or pilot cell. Only the last attempt counts,
/// and no attempt is ever removed.
pub struct AttemptHistory(pub PathBuf);

impl AttemptHistory {
    /// Lists the attempts, oldest first.
    pub fn all(&self) -> Vec<AttemptFolder> {
        self.numbered().take_while(|attempt| attempt.0.is_dir()).collect()
    }

    pub fn begin(&self) -> Result<AttemptFolder> {
        let attempt = self.numbered().find(|it| !it.0.exists()).expect("a number is free");
        fs::create_dir_all(&attempt.0).at(&attempt.0)?;
        Ok(attempt)
    }

    /// The last attempt and its result, if that attempt has finished.
    pub fn last_finished(&self) -> Result<Option<(AttemptFolder, AttemptResult)>> {
        let Some(attempt) = self.all().pop() else { return Ok(None) };
        Ok(attempt.result()?.map(|result| (attempt, result)))
    }

    /// The attempts that do not count, each with the reason why it failed or did not finish.
    pub fn superseded(&self) -> Result<Vec<(AttemptFolder, String)>> {
        let mut attempts = self.all();
        attempts.truncate(attempts.len() - usize::from(self.last_finished()?.is_some()));
        let with_reason = |attempt: AttemptFolder| {
            let reason = attempt.result()?.map_or("interrupted".into(), |it| it.detail);
            Ok((attempt, reason))
        };
        attempts.into_iter().map(with_reason).collect()
    }

    fn numbered(&self) -> impl Iterator<Item = AttemptFolder> {
        (1..).map(|number: u32| AttemptFolder(self.0.join(number.to_string())))
    }
}

impl AttemptFolder {
    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    pub fn result(&self) -> Result<Option<AttemptResult>> {
        files::read_json_if_there(&self.file(RESULT))
    }

    /// The path of the patch that the gate judged, in the attempt's receipt.
    pub fn judged_patch(&self) -> PathBuf {
        ReceiptFolder::patch_in(&self.file(RECEIPT))
    }

    /// Makes the arm's `command` read `task` on stdin, and write its events and its log to this
    /// folder.
    pub fn redirect_io(&self, command: &mut Command, task: fs::File) -> Result<()> {
        command.stdin(task).stdout(files::create(&self.file(EVENTS))?);
        command.stderr(files::create(&self.file(LOG))?);
        Ok(())
    }

    /// Copies the receipt in `folder` into this attempt. If the command failed before it started a
    /// run, there is no receipt to copy.
    pub fn keep_receipt(&self, folder: &Path) -> Result<()> {
        let paths = if folder.is_dir() { files::list_files(folder)? } else { Vec::new() };
        files::copy(&paths, folder, &self.file(RECEIPT))
    }

    /// Stores how the command ended, and the patch that it left in `repository`.
    pub fn end(&self, repository: &Repository, exit: Exit, duration: Duration) -> Result<()> {
        let StartRecord { base_tree, .. } = files::read_json(&self.file(START_RECORD))?;
        let (text, end) = EndRecord::collect(repository, &base_tree, exit, duration);
        files::write(&self.file(PATCH), text)?;
        files::write_json(&self.file(END_RECORD), &end)
    }

    /// The patch that a grader or a reviewer gets. After a rejection it comes from the receipt, and
    /// otherwise from the working tree.
    pub fn patch(&self, outcome: InstanceOutcome) -> Result<String> {
        if outcome == InstanceOutcome::GateRejected {
            let judged = files::read(&self.judged_patch())?;
            return Ok(patch::without_binaries(&judged)?.text);
        }
        fs::read_to_string(self.file(PATCH)).at(self.file(PATCH))
    }
}

impl EndRecord {
    /// Returns the working tree's patch without its binary files, and the record that describes it.
    /// The patch is empty if git cannot produce it or it does not apply to `base`.
    pub fn collect(
        repository: &Repository,
        base: &TreeId,
        exit: Exit,
        duration: Duration,
    ) -> (String, Self) {
        let collect = || -> Result<_> {
            let store = repository.store();
            let whole = store.patch(base, &repository.working_tree()?)?;
            let patch::TextPatch { text, dropped } = patch::without_binaries(&whole)?;
            store.apply(base, text.as_bytes())?;
            let (whole_sha256, text_sha256) = (Sha256::of(whole), Sha256::of(&text));
            Ok((text, CollectedPatch::Read { whole_sha256, text_sha256, dropped }))
        };
        let (text, patch) = collect()
            .unwrap_or_else(|why| (String::new(), CollectedPatch::Unreadable(why.to_string())));
        (text, Self { exit, duration_ms: duration.as_millis() as u64, patch })
    }
}
