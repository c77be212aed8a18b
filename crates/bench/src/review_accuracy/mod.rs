//! Measures `proofmark review` on patches that are known to be right or wrong.
//!
//! `cases` reads the folder of patches, this file runs the command on each, and `totals` counts.

mod cases;
mod totals;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use proofmark_exec::{Cancel, Exit};
use proofmark_model::Usage;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::PathContext;
use crate::{Result, files, program};
use cases::LabelledPatch;
pub use totals::{ReviewAccuracy, Spread};

/// One measurement: which patches, which verifier, and where the results go.
pub struct ReviewMeasurement {
    /// The Proofmark binary to run.
    pub program: PathBuf,
    pub cases: PathBuf,
    pub out: PathBuf,
    /// The flags that choose the verifier. `None` runs the gate alone.
    pub verifier: Option<Vec<String>>,
    pub jobs: usize,
}

/// How the review of one labelled patch ended, and what it cost.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewedPatch {
    /// The patch's path in the folder of cases.
    pub name: String,
    pub is_right: bool,
    pub outcome: PatchOutcome,
    /// The verdict's first line, or the error.
    pub reason: String,
    /// Whether a verifier was started.
    pub was_examined: bool,
    /// The requests to the model. Null for an outside agent, which does not report them.
    pub requests: Option<u64>,
    pub usage: Option<Usage>,
    /// The folder with its receipt, events and log.
    pub folder: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PatchOutcome {
    Accepted,
    RejectedByGate,
    RejectedByVerifier,
    NoVerdict,
}

impl ReviewMeasurement {
    /// Reviews each patch that has no verdict in `out` yet. `on_reviewed` gets each result, and how
    /// many patches there are.
    pub fn run(
        &self,
        cancel: &Cancel,
        on_reviewed: &(dyn Fn(&ReviewedPatch, usize) + Sync),
    ) -> Result<ReviewAccuracy> {
        let patches = cases::read(&self.cases)?;
        files::require_unused(&self.out, &["patches"])?;
        let _lock = files::lock(&self.out)?;
        let next = AtomicUsize::new(0);
        let work = || {
            let mut done = Vec::new();
            while let Some(patch) = patches.get(next.fetch_add(1, Ordering::Relaxed)) {
                done.push(self.review(patch, cancel)?);
                done.last().inspect(|it| on_reviewed(it, patches.len()));
            }
            Result::Ok(done)
        };
        let done: Result<Vec<_>> = thread::scope(|scope| {
            let threads: Vec<_> = (0..self.jobs).map(|_| scope.spawn(work)).collect();
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
                .collect()
        });
        Ok(ReviewAccuracy::new(done?.concat()))
    }

    fn review(&self, patch: &LabelledPatch, cancel: &Cancel) -> Result<ReviewedPatch> {
        let checks = patch.checks.iter().map(|check| format!("--check={check}"));
        let flags: Vec<_> = checks.chain(self.verifier.iter().flatten().cloned()).collect();
        // The folder's name must not give the label away, since a verifier can see command lines.
        let identity = [files::read(&patch.file)?, files::read(&patch.task)?];
        let identity = (identity.map(Sha256::of), &patch.name, &flags, self.verifier.is_some());
        let name = format!("{:.16}", Sha256::of(files::json(&identity)).as_str());
        let folder = std::path::absolute(self.out.join("patches").join(name)).at(&self.out)?;
        let (result, events) = (folder.join("result.json"), folder.join("events.jsonl"));
        let known = files::read_json_if_there::<ReviewedPatch>(&result)?;
        if let Some(known) = known.filter(|it| it.outcome != PatchOutcome::NoVerdict) {
            return Ok(known);
        }

        let mut command = program::command(&self.program);
        match &self.verifier {
            Some(_) => {
                files::write(&folder.join("task.md"), files::read(&patch.task)?)?;
                command.args(["review", "--task-file"]).arg(folder.join("task.md"))
            }
            None => command.arg("gate"),
        };
        command.args(["--json", "--patch=-", "--out"]).arg(folder.join("receipt")).args(flags);
        command.current_dir(&patch.repository).stdin(File::open(&patch.file).at(&patch.file)?);
        command.stdout(files::create(&events)?).stderr(files::create(&folder.join("log.txt"))?);
        let exit = program::wait(&mut command.spawn().at(&self.program)?, cancel, || ())?;
        let reviewed = read_result(patch, exit, &folder, files::json_lines(&events)?.collect());
        files::write_json(&result, &reviewed).map(|()| reviewed)
    }
}

fn read_result(
    patch: &LabelledPatch,
    exit: Exit,
    folder: &Path,
    events: Vec<Value>,
) -> ReviewedPatch {
    let was_examined = events.iter().any(|it| it["type"] == "role_started");
    // Each such event has the totals so far. A subagent's is wrapped in one more event.
    let mut wrapped = events.iter().flat_map(|it| [&it["event"], &it["event"]["event"]]);
    let totals = wrapped.rfind(|it| it["type"] == "usage");
    let last = events.last().unwrap_or(&Value::Null);
    let reason = ["reason", "message", "limit"].iter().find_map(|key| last[key].as_str());
    ReviewedPatch {
        name: patch.name.clone(),
        is_right: patch.is_right,
        outcome: match exit {
            Exit::Code(0) => PatchOutcome::Accepted,
            Exit::Code(3) if was_examined => PatchOutcome::RejectedByVerifier,
            Exit::Code(3) => PatchOutcome::RejectedByGate,
            _ => PatchOutcome::NoVerdict,
        },
        reason: reason.map_or_else(|| exit.to_string(), Into::into),
        was_examined,
        requests: totals.and_then(|it| it["steps"].as_u64()).filter(|steps| *steps > 0),
        usage: totals.and_then(|it| serde_json::from_value(it["usage"].clone()).ok()),
        folder: folder.display().to_string(),
    }
}
