//! An attempt in a container that another harness runs. That harness grades whatever the tree
//! holds afterwards, so the tree is left with an accepted patch or as it was found.

mod processes;
mod tree;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofmark_exec::Exit;
use proofmark_repo::Folders;
use serde::{Deserialize, Serialize};

use crate::attempt::{self, Attempt, Conclusion, Setting};
use crate::conclude::conclude_unmetered;
use crate::container::{PROGRAMS, RECEIPT_FOLDER};
use crate::error::At;
use crate::{Arm, Build, Error, Kind, Limits, Outcome, Result, files, payload, program};
pub use tree::Manners;
pub(crate) use tree::STAGED;
use tree::Tree;

const SCHEMA_VERSION: u32 = 1;

/// Put there by the other harness.
const TASK: &str = "task.md";
/// Written before the command starts.
const VISIT: &str = "visit.json";
/// Its presence asks for the attempt to end.
const STOP: &str = "stop";
const TRAJECTORY: &str = "trajectory.json";

pub struct Guest {
    attempt: Attempt,
    /// Where the arm's command keeps its own files.
    folders: Folders,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Visit {
    schema_version: u32,
    pub solver: Build,
    pub kind: Kind,
    pub arguments: Vec<String>,
    config: String,
    timeout_ms: u64,
    tree: Tree,
}

impl Guest {
    pub fn at(folder: &Path, folders: Folders) -> Result<Self> {
        // It turns the sandbox off and rewrites the tree, which must not befall a person's own.
        if std::env::current_exe().at("this program")? != installed() {
            let problem = format!("this runs only in a container, as {}", installed().display());
            return Err(Error::usage(
                problem,
                "The Harbor agent and the EvalScope runner do that.",
            ));
        }
        Ok(Self { attempt: Attempt(folder.canonicalize().at(folder)?), folders })
    }

    /// Runs the arm's command in the current folder. `config` is where that looks for its config.
    pub fn attempt(
        &self,
        arm: &Arm,
        limits: &Limits,
        manners: Manners,
        config: &Path,
    ) -> Result<()> {
        let (attempt, _lock) = (&self.attempt, self.lock()?);
        if attempt.file(VISIT).exists() || !arm.kind.is_gated() {
            let hint = "Name a folder that holds only task.md, and an arm with a gate.";
            return Err(Error::usage("this attempt cannot be made", hint));
        }
        arm.confirm_measurable(limits)?;
        let task = File::open(attempt.file(TASK)).at(attempt.file(TASK))?;
        let mut invocation = arm.invocation(limits);
        // There is no relay to keep this limit.
        invocation.arguments.extend(limits.max_cost.map(|it| format!("--max-cost={it}")));
        let solver = payload::installed_build(&installed())?;
        files::write(config, &invocation.config)?;
        let (tree, setting) = Tree::prepare(manners)?;
        files::write_json(&attempt.file(attempt::SETTING), &setting)?;
        let visit = Visit {
            schema_version: SCHEMA_VERSION,
            solver,
            kind: arm.kind,
            arguments: invocation.arguments,
            config: invocation.config,
            timeout_ms: limits.timeout_ms,
            tree,
        };
        files::write_json(&attempt.file(VISIT), &visit)?;

        let mut command = program::command(installed());
        attempt.connect(command.args(&visit.arguments), task)?;
        let (exit, duration) =
            processes::outlast(&mut command, limits.timeout(), &attempt.file(STOP))?;
        self.finish(&visit, exit, duration)
    }

    /// Ends the attempt if it is still going, and does what one that was killed left undone.
    /// Once this succeeds, the tree can be graded.
    pub fn settle(&self) -> Result<(Outcome, String)> {
        let attempt = &self.attempt;
        files::write(&attempt.file(STOP), "")?;
        let _lock = self.lock()?;
        if !attempt.file(VISIT).exists() {
            return Err(Error::usage("the attempt never began", "Its own output says why."));
        }
        if attempt.conclusion()?.is_none() {
            // A usage error would tell the caller that the tree is untouched.
            Visit::of(attempt)
                .and_then(|visit| self.finish(&visit, Exit::Signal(9), Duration::ZERO))
                .map_err(|error| Error::failed(error.to_string()))?;
        }
        let Conclusion { outcome, detail, .. } = files::read_json(&attempt.file(attempt::RESULT))?;
        Ok((outcome, detail))
    }

    fn finish(&self, visit: &Visit, exit: Exit, duration: Duration) -> Result<()> {
        let attempt = &self.attempt;
        visit.tree.recover(&self.folders)?;
        visit.tree.restore_inner_repositories()?;
        self.keep_records()?;
        attempt.end(&visit.tree.open()?, exit, duration)?;
        let setting: Setting = files::read_json(&attempt.file(attempt::SETTING))?;
        let mut conclusion = conclude_unmetered(attempt, visit.kind)?;
        if conclusion.outcome == Outcome::Submitted
            && let Err(error) = visit.tree.submit(&setting, attempt)
        {
            conclusion = unsubmitted(conclusion, error.to_string());
        }
        if conclusion.outcome != Outcome::Submitted {
            visit.tree.withdraw(&setting)?;
        }
        visit.tree.leave()?;
        files::write_json(&attempt.file(attempt::RESULT), &conclusion)
    }

    /// The trajectory and the receipt. A command that never began a run has neither.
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

impl Visit {
    pub fn of(attempt: &Attempt) -> Result<Self> {
        files::read_versioned(&attempt.file(VISIT), SCHEMA_VERSION)
    }
}

/// For an accepted patch that the other harness cannot be given.
pub(crate) fn unsubmitted(accepted: Conclusion, detail: String) -> Conclusion {
    Conclusion { outcome: Outcome::PatchError, detail, patch_sha256: None, ..accepted }
}

fn installed() -> PathBuf {
    Path::new(PROGRAMS).join("proofmark")
}
