//! A batch of patches that go to the grader together, and the folder in which the grader writes its
//! reports.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proofmark_repo::Sha256;
use serde::{Deserialize, Serialize};

use super::prediction::{GraderReport, Prediction};
use super::{pro, verified};
use crate::attempt::AttemptResult;
use crate::error::PathContext;
use crate::{BenchRun, BenchSuite, Error, InstanceOutcome, Result, files};

/// This file is written once the grader has finished the batch.
const GRADED: &str = "graded.json";

/// All submitted patches of a run, or all patches that the gate rejected. Rejected patches are
/// graded only to measure the gate, and never count in the score.
pub struct GradingBatch<'a> {
    run: &'a BenchRun,
    pub outcome: InstanceOutcome,
    pub folder: PathBuf,
    graded: BTreeMap<String, GradedPatch>,
}

/// The entry of `graded.json` for one instance.
#[derive(Serialize, Deserialize)]
struct GradedPatch {
    patch_sha256: Sha256,
    /// How many earlier gradings of this patch gave no result.
    earlier_errors: usize,
}

impl<'a> GradingBatch<'a> {
    /// Opens the batch of submitted patches and the batch of rejected patches.
    pub fn both(run: &'a BenchRun) -> Result<[Self; 2]> {
        let open = |outcome, name| {
            let folder = run.folder.join("grading").join(name);
            let graded = files::read_json_if_there(&folder.join(GRADED))?.unwrap_or_default();
            Result::Ok(Self { run, outcome, folder, graded })
        };
        Ok([
            open(InstanceOutcome::Submitted, "submitted")?,
            open(InstanceOutcome::GateRejected, "rejected")?,
        ])
    }

    pub fn predictions(&self) -> Result<Vec<Prediction>> {
        let mut predictions = Vec::new();
        for id in &self.run.plan.instances {
            let Some((attempt, result)) = self.run.attempts(id).last_finished()? else { continue };
            let is_ours = result.outcome == self.outcome;
            let Some(sha256) = result.patch_sha256.filter(|_| is_ours) else { continue };
            let patch = attempt.patch(self.outcome)?;
            if Sha256::of(&patch) != sha256 {
                return Err(Error::failed(format!("the patch of {id} was changed")));
            }
            let (instance, name) = (self.run.dataset.instance(id)?, name_of(&sha256));
            predictions.push(Prediction { id: id.clone(), instance, patch, name });
        }
        Ok(predictions)
    }

    /// The grader's input files, each with the content that it must have.
    pub fn inputs(&self, predictions: &[Prediction]) -> [(PathBuf, String); 2] {
        let inputs = match self.run.plan.suite {
            BenchSuite::SweVerified => verified::inputs(predictions),
            BenchSuite::SwePro => pro::inputs(predictions),
        };
        inputs.map(|(name, content)| (self.folder.join(name), content))
    }

    /// Writes the grader's input files and calls `grade`. Then records which patches were graded,
    /// and how often each had failed to get a result before.
    pub fn submit(
        &self,
        predictions: &[Prediction],
        grade: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut graded = BTreeMap::new();
        for Prediction { id, patch, .. } in predictions {
            let patch_sha256 = Sha256::of(patch);
            let failed =
                self.official_outcome_of(id, &patch_sha256)? == Some(InstanceOutcome::GraderError);
            let earlier_errors = self.earlier_errors(id) + usize::from(failed);
            graded.insert(id, GradedPatch { patch_sha256, earlier_errors });
        }
        self.inputs(predictions).iter().try_for_each(|(path, text)| files::write(path, text))?;
        grade()?;
        files::write_json(&self.folder.join(GRADED), &graded)
    }

    pub fn earlier_errors(&self, id: &str) -> usize {
        self.graded.get(id).map_or(0, |graded| graded.earlier_errors)
    }

    /// Returns `Resolved`, `Unresolved` or `GraderError`, or `None` if the grader has not been
    /// given exactly this patch.
    pub fn official_outcome(
        &self,
        id: &str,
        result: &AttemptResult,
    ) -> Result<Option<InstanceOutcome>> {
        result.patch_sha256.as_ref().map_or(Ok(None), |patch| self.official_outcome_of(id, patch))
    }

    fn official_outcome_of(&self, id: &str, patch: &Sha256) -> Result<Option<InstanceOutcome>> {
        if self.graded.get(id).is_none_or(|graded| graded.patch_sha256 != *patch) {
            return Ok(None);
        }
        let (Self { run, folder, .. }, name) = (self, name_of(patch));
        let GraderReport { applied, resolved, has_failure } = match run.plan.suite {
            BenchSuite::SweVerified => verified::read_report(run, folder, id, &name),
            BenchSuite::SwePro => pro::read_report(&run.dataset.instance(id)?, folder, id, &name),
        }?;
        let damaged = |how| Err(Error::failed(format!("the official report of {id} {how}")));
        match resolved {
            None => Ok(Some(InstanceOutcome::GraderError)),
            Some(_) if Sha256::of_file(&applied).at(&applied)? != *patch => {
                damaged("is of another patch")
            }
            Some(true) if has_failure => damaged("says resolved, and also that a test fails"),
            Some(true) => Ok(Some(InstanceOutcome::Resolved)),
            Some(false) => Ok(Some(InstanceOutcome::Unresolved)),
        }
    }
}

fn name_of(patch: &Sha256) -> String {
    format!("proofmark-{:.16}", patch.as_str())
}
