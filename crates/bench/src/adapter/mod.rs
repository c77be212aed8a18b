//! `bench guest`: makes an attempt inside a container that another harness runs, such as Harbor or
//! EvalScope. That harness grades whatever the working tree holds afterwards, so the tree is left
//! either with an accepted patch or as it was found.

mod processes;
mod tree;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofmark_exec::Exit;
use proofmark_repo::StorageFolders;
use serde::{Deserialize, Serialize};

use crate::attempt::{self, AttemptFolder, AttemptResult, StartRecord};
use crate::classify::classify_unmetered;
use crate::container::{PROGRAM_FOLDER, RECEIPT_FOLDER};
use crate::error::PathContext;
use crate::{
    Arm, ArmKind, BenchLimits, BinaryProvenance, Error, InstanceOutcome, Result, files, payload,
    program,
};
pub use tree::RepoOptions;
pub(crate) use tree::STAGED;
use tree::TaskRepository;

const SCHEMA_VERSION: u32 = 1;

/// The task, which the other harness writes into the attempt's folder.
const TASK: &str = "task.md";
/// This file is written before the arm's command starts, so it shows that the attempt began.
const ADAPTER_RECORD: &str = "visit.json";
/// Creating this file tells a running attempt to stop.
const STOP: &str = "stop";
const TRAJECTORY: &str = "trajectory.json";

/// Runs one attempt on behalf of another harness.
pub struct HarnessAdapter {
    attempt: AttemptFolder,
    /// The state and cache folders of the arm's command.
    folders: StorageFolders,
}

/// `visit.json`: how an attempt was started. It holds enough for `settle` to finish an attempt that
/// was killed.
#[derive(Serialize, Deserialize)]
pub(crate) struct AdapterRecord {
    schema_version: u32,
    pub solver: BinaryProvenance,
    pub kind: ArmKind,
    pub arguments: Vec<String>,
    config: String,
    timeout_ms: u64,
    tree: TaskRepository,
}

impl HarnessAdapter {
    pub fn at(folder: &Path, folders: StorageFolders) -> Result<Self> {
        // An attempt turns the sandbox off and rewrites the working tree, so it must never run on
        // the user's own machine.
        if std::env::current_exe().at("this program")? != installed() {
            let problem = format!("this runs only in a container, as {}", installed().display());
            return Err(Error::usage(
                problem,
                "The Harbor agent and the EvalScope runner do that.",
            ));
        }
        Ok(Self { attempt: AttemptFolder(folder.canonicalize().at(folder)?), folders })
    }

    /// Runs the arm's command in the current folder. `config` is the path from which that command
    /// reads its user-level config.
    pub fn attempt(
        &self,
        arm: &Arm,
        limits: &BenchLimits,
        options: RepoOptions,
        config: &Path,
    ) -> Result<()> {
        let (attempt, _lock) = (&self.attempt, self.lock()?);
        if attempt.file(ADAPTER_RECORD).exists() || !arm.kind.is_gated() {
            let hint = "Name a folder that holds only task.md, and an arm with a gate.";
            return Err(Error::usage("this attempt cannot be made", hint));
        }
        arm.check_measurable(limits)?;
        let task = File::open(attempt.file(TASK)).at(attempt.file(TASK))?;
        let mut invocation = arm.invocation(limits);
        // There is no relay here, so the command must enforce the cost limit itself.
        invocation.arguments.extend(limits.max_cost.map(|it| format!("--max-cost={it}")));
        let solver = payload::installed_build(&installed())?;
        files::write(config, &invocation.config)?;
        let (tree, start) = TaskRepository::prepare(options)?;
        files::write_json(&attempt.file(attempt::START_RECORD), &start)?;
        let adapter_record = AdapterRecord {
            schema_version: SCHEMA_VERSION,
            solver,
            kind: arm.kind,
            arguments: invocation.arguments,
            config: invocation.config,
            timeout_ms: limits.timeout_ms,
            tree,
        };
        files::write_json(&attempt.file(ADAPTER_RECORD), &adapter_record)?;

        let mut command = program::command(installed());
        attempt.redirect_io(command.args(&adapter_record.arguments), task)?;
        let (exit, duration) =
            processes::wait_then_kill_all(&mut command, limits.timeout(), &attempt.file(STOP))?;
        self.finish(&adapter_record, exit, duration)
    }

    /// Stops the attempt if it is still running, and finishes the clean-up of an attempt that was
    /// killed. Once this succeeds, the working tree can be graded.
    pub fn settle(&self) -> Result<(InstanceOutcome, String)> {
        let attempt = &self.attempt;
        files::write(&attempt.file(STOP), "")?;
        let _lock = self.lock()?;
        if !attempt.file(ADAPTER_RECORD).exists() {
            return Err(Error::usage("the attempt never began", "Its own output says why."));
        }
        if attempt.result()?.is_none() {
            // Never return a usage error here: its exit code tells the caller that the working tree
            // was not touched.
            AdapterRecord::of(attempt)
                .and_then(|adapter_record| {
                    self.finish(&adapter_record, Exit::Signal(9), Duration::ZERO)
                })
                .map_err(|error| Error::failed(error.to_string()))?;
        }
        let AttemptResult { outcome, detail, .. } =
            files::read_json(&attempt.file(attempt::RESULT))?;
        Ok((outcome, detail))
    }

    fn finish(&self, adapter_record: &AdapterRecord, exit: Exit, duration: Duration) -> Result<()> {
        let attempt = &self.attempt;
        adapter_record.tree.recover(&self.folders)?;
        adapter_record.tree.restore_nested_repositories()?;
        self.keep_records()?;
        attempt.end(&adapter_record.tree.open()?, exit, duration)?;
        let start: StartRecord = files::read_json(&attempt.file(attempt::START_RECORD))?;
        let mut result = classify_unmetered(attempt, adapter_record.kind)?;
        if result.outcome == InstanceOutcome::Submitted
            && let Err(error) = adapter_record.tree.submit(&start, attempt)
        {
            result = into_patch_error(result, error.to_string());
        }
        if result.outcome != InstanceOutcome::Submitted {
            adapter_record.tree.revert(&start)?;
        }
        adapter_record.tree.remove_temporary_repository()?;
        files::write_json(&attempt.file(attempt::RESULT), &result)
    }

    /// Stores the trajectory and the receipt in the attempt's folder. A command that failed before
    /// it started a run has neither.
    fn keep_records(&self) -> Result<()> {
        let attempt = &self.attempt;
        let mut show = program::command(installed());
        if let Ok(trajectory) = program::output(show.args(["show", "--format", "atif"])) {
            files::write(&attempt.file(TRAJECTORY), trajectory)?;
        }
        let receipt = Path::new(RECEIPT_FOLDER);
        attempt.keep_receipt(receipt)?;
        if receipt.is_dir() { fs::remove_dir_all(receipt).at(receipt) } else { Ok(()) }
    }

    fn lock(&self) -> Result<File> {
        let path = self.attempt.file(files::LOCK);
        let file = files::create(&path)?;
        file.lock().map(|()| file).at(path)
    }
}

impl AdapterRecord {
    pub fn of(attempt: &AttemptFolder) -> Result<Self> {
        files::read_versioned(&attempt.file(ADAPTER_RECORD), SCHEMA_VERSION)
    }
}

/// Changes an accepted result into a patch error, for a patch that could not be staged for the
/// other harness.
pub(crate) fn into_patch_error(accepted: AttemptResult, detail: String) -> AttemptResult {
    AttemptResult { outcome: InstanceOutcome::PatchError, detail, patch_sha256: None, ..accepted }
}

fn installed() -> PathBuf {
    Path::new(PROGRAM_FOLDER).join("proofmark")
}
