//! A person's word on one patch, given without knowing its arm.

use std::path::PathBuf;

use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::Task;
use super::plan::Pilot;
use crate::attempt::Attempts;
use crate::{Error, Outcome, Result, files};

/// All that a reviewer is shown. Nothing in it tells the arm, or what validation found.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "PilotCase")]
#[non_exhaustive]
pub struct Case {
    /// Made of the task's id and the patch's hash, so two equal patches are one case.
    pub label: String,
    pub task: String,
    pub issue: String,
    pub criteria: Vec<String>,
    pub patch: String,
    pub patch_sha256: Sha256,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PilotReview")]
#[non_exhaustive]
pub struct Review {
    pub accepted: bool,
    pub reviewer: String,
    pub note: Option<String>,
    pub minutes: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    task: String,
    patch_sha256: Sha256,
    #[serde(flatten)]
    review: Review,
}

impl Case {
    /// `None` for a cell that has not submitted a patch.
    pub(super) fn of(task: &Task, attempts: &Attempts) -> Result<Option<Self>> {
        let submitted = attempts.standing()?.filter(|(_, it)| it.outcome == Outcome::Submitted);
        let Some((attempt, conclusion)) = submitted else { return Ok(None) };
        let patch = attempt.patch(conclusion.outcome)?;
        let patch_sha256 = Sha256::of(&patch);
        if conclusion.patch_sha256.as_ref() != Some(&patch_sha256) {
            let problem = format!("a patch for {} has changed since it was validated", task.id);
            return Err(Error::failed(problem).with_hint("Put it back as it was."));
        }
        let label = Sha256::of(format!("{}\n{patch_sha256}", task.id)).as_str()[..10].into();
        let Task { id, issue, criteria, .. } = task.clone();
        Ok(Some(Self { label, task: id, issue, criteria, patch, patch_sha256 }))
    }
}

impl Pilot {
    /// By task and then by label, which says nothing of arms or of the order of the cells.
    pub fn unreviewed(&self) -> Result<Vec<Case>> {
        let mut waiting = Vec::new();
        for case in self.cases()? {
            if self.review_of(&case)?.is_none() {
                waiting.push(case);
            }
        }
        Ok(waiting)
    }

    pub fn case(&self, label: &str) -> Result<Case> {
        let found =
            self.cases()?.into_iter().find(|it| it.label.eq_ignore_ascii_case(label.trim()));
        let hint = "`proofmark pilot review` shows the next one, with its label.";
        found.ok_or_else(|| Error::usage(format!("no patch has the label {label}"), hint))
    }

    /// A review is final, since the report then tells its arm.
    pub fn review(&self, case: &Case, review: Review) -> Result<()> {
        if let Some(earlier) = self.review_of(case)? {
            let problem = format!("{} has reviewed {} already", earlier.reviewer, case.label);
            return Err(Error::usage(problem, "A review is final, so that it stays blind."));
        }
        let stored =
            Stored { task: case.task.clone(), patch_sha256: case.patch_sha256.clone(), review };
        files::write_json(&self.review_file(case), &stored)
    }

    pub(super) fn review_of(&self, case: &Case) -> Result<Option<Review>> {
        let stored: Option<Stored> = files::read_json_if_there(&self.review_file(case))?;
        let is_of_this = |it: &Stored| it.task == case.task && it.patch_sha256 == case.patch_sha256;
        Ok(stored.filter(is_of_this).map(|stored| stored.review))
    }

    /// None are shown while cells are left, or the order of their coming would tell their arms.
    fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for (_, task, attempts) in self.cells() {
            if attempts.standing()?.is_none() {
                let hint = "Repeat its `pilot run` command.";
                return Err(Error::usage("the pilot has cells that are not run yet", hint));
            }
            cases.extend(Case::of(task, &attempts)?);
        }
        cases.sort_by(|a, b| (&a.task, &a.label).cmp(&(&b.task, &b.label)));
        cases.dedup_by(|a, b| a.label == b.label);
        Ok(cases)
    }

    fn review_file(&self, case: &Case) -> PathBuf {
        self.folder.join(format!("reviews/{}.json", case.label))
    }
}
