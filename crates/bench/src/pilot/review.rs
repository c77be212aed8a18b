//! The blind review: shows a patch without its arm, and stores the reviewer's decision.

use std::path::PathBuf;

use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::PilotTask;
use super::plan::Pilot;
use crate::attempt::AttemptHistory;
use crate::{Error, InstanceOutcome, Result, files};

/// One patch as a reviewer sees it. Nothing in it reveals the arm or the result of validation.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PilotCase {
    /// A hash of the task's id and the patch. If both arms made the same patch, it is reviewed
    /// once.
    pub label: String,
    pub task: String,
    pub issue: String,
    pub criteria: Vec<String>,
    pub patch: String,
    pub patch_sha256: Sha256,
}

/// A reviewer's decision on one patch.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PilotReview {
    pub accepted: bool,
    pub reviewer: String,
    pub note: Option<String>,
    pub minutes: Option<u32>,
}

/// A review file. It names its task and patch, so that it cannot be copied to another patch.
#[derive(Serialize, Deserialize)]
struct StoredReview {
    task: String,
    patch_sha256: Sha256,
    #[serde(flatten)]
    review: PilotReview,
}

impl PilotCase {
    /// `None` for a cell that has not submitted a patch.
    pub(super) fn of(task: &PilotTask, attempts: &AttemptHistory) -> Result<Option<Self>> {
        let submitted =
            attempts.last_finished()?.filter(|(_, it)| it.outcome == InstanceOutcome::Submitted);
        let Some((attempt, result)) = submitted else { return Ok(None) };
        let patch = attempt.patch(result.outcome)?;
        let patch_sha256 = Sha256::of(&patch);
        if result.patch_sha256.as_ref() != Some(&patch_sha256) {
            let problem = format!("a patch for {} has changed since it was validated", task.id);
            return Err(Error::failed(problem).with_hint("Put it back as it was."));
        }
        let label = Sha256::of(format!("{}\n{patch_sha256}", task.id)).as_str()[..10].into();
        let PilotTask { id, issue, criteria, .. } = task.clone();
        Ok(Some(Self { label, task: id, issue, criteria, patch, patch_sha256 }))
    }
}

impl Pilot {
    /// The patches that still need a review. They are sorted by task and label, an order that
    /// reveals neither their arms nor when they ran.
    pub fn unreviewed(&self) -> Result<Vec<PilotCase>> {
        let mut waiting = Vec::new();
        for case in self.cases()? {
            if self.review_of(&case)?.is_none() {
                waiting.push(case);
            }
        }
        Ok(waiting)
    }

    pub fn case(&self, label: &str) -> Result<PilotCase> {
        let found =
            self.cases()?.into_iter().find(|it| it.label.eq_ignore_ascii_case(label.trim()));
        let hint = "`proofmark pilot review` shows the next one, with its label.";
        found.ok_or_else(|| Error::usage(format!("no patch has the label {label}"), hint))
    }

    /// Stores a review. A review cannot be changed, because the report afterwards reveals the
    /// patch's arm.
    pub fn review(&self, case: &PilotCase, review: PilotReview) -> Result<()> {
        if let Some(earlier) = self.review_of(case)? {
            let problem = format!("{} has reviewed {} already", earlier.reviewer, case.label);
            return Err(Error::usage(problem, "A review is final, so that it stays blind."));
        }
        let stored = StoredReview {
            task: case.task.clone(),
            patch_sha256: case.patch_sha256.clone(),
            review,
        };
        files::write_json(&self.review_file(case), &stored)
    }

    pub(super) fn review_of(&self, case: &PilotCase) -> Result<Option<PilotReview>> {
        let stored: Option<StoredReview> = files::read_json_if_there(&self.review_file(case))?;
        let is_of_this =
            |it: &StoredReview| it.task == case.task && it.patch_sha256 == case.patch_sha256;
        Ok(stored.filter(is_of_this).map(|stored| stored.review))
    }

    /// Lists all submitted patches. This fails until every cell has run, because the order in which
    /// patches appear would reveal their arms.
    fn cases(&self) -> Result<Vec<PilotCase>> {
        let mut cases = Vec::new();
        for (_, task, attempts) in self.cells() {
            if attempts.last_finished()?.is_none() {
                let hint = "Repeat its `pilot run` command.";
                return Err(Error::usage("the pilot has cells that are not run yet", hint));
            }
            cases.extend(PilotCase::of(task, &attempts)?);
        }
        cases.sort_by(|a, b| (&a.task, &a.label).cmp(&(&b.task, &b.label)));
        cases.dedup_by(|a, b| a.label == b.label);
        Ok(cases)
    }

    fn review_file(&self, case: &PilotCase) -> PathBuf {
        self.folder.join(format!("reviews/{}.json", case.label))
    }
}
