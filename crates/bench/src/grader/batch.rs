//! The patches that go to the grader together, and the folder in which it answers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proofmark_repo::Sha256;
use serde::{Deserialize, Serialize};

use super::prediction::{Prediction, Word};
use super::{pro, verified};
use crate::attempt::Conclusion;
use crate::error::At;
use crate::{Error, Outcome, Result, Run, Suite, files};

/// Written once the grader has been through the batch.
const GRADED: &str = "graded.json";

/// The patches of one outcome. Rejected ones are graded apart, and never count in the score.
pub struct Batch<'a> {
    run: &'a Run,
    pub outcome: Outcome,
    pub folder: PathBuf,
    graded: BTreeMap<String, Graded>,
}

#[derive(Serialize, Deserialize)]
struct Graded {
    patch_sha256: Sha256,
    /// How often the grader had the patch before, and gave no ruling.
    earlier_errors: usize,
}

impl<'a> Batch<'a> {
    /// The submitted patches, and the rejected ones.
    pub fn both(run: &'a Run) -> Result<[Self; 2]> {
        let open = |outcome, name| {
            let folder = run.folder.join("grading").join(name);
            let graded = files::read_json_if_there(&folder.join(GRADED))?.unwrap_or_default();
            Result::Ok(Self { run, outcome, folder, graded })
        };
        Ok([open(Outcome::Submitted, "submitted")?, open(Outcome::GateRejected, "rejected")?])
    }

    pub fn predictions(&self) -> Result<Vec<Prediction>> {
        let mut predictions = Vec::new();
        for id in &self.run.plan.instances {
            let Some((attempt, conclusion)) = self.run.attempts(id).standing()? else { continue };
            let is_ours = conclusion.outcome == self.outcome;
            let Some(sha256) = conclusion.patch_sha256.filter(|_| is_ours) else { continue };
            let patch = attempt.patch(self.outcome)?;
            if Sha256::of(&patch) != sha256 {
                return Err(Error::failed(format!("the patch of {id} was changed")));
            }
            let (instance, name) = (self.run.dataset.instance(id)?, name_of(&sha256));
            predictions.push(Prediction { id: id.clone(), instance, patch, name });
        }
        Ok(predictions)
    }

    /// The files that the grader reads, and what each must hold.
    pub fn inputs(&self, predictions: &[Prediction]) -> [(PathBuf, String); 2] {
        let inputs = match self.run.plan.suite {
            Suite::SweVerified => verified::inputs(predictions),
            Suite::SwePro => pro::inputs(predictions),
        };
        inputs.map(|(name, content)| (self.folder.join(name), content))
    }

    /// Has `grade` go through the batch, and keeps count of each patch's second chances.
    pub fn submit(
        &self,
        predictions: &[Prediction],
        grade: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut graded = BTreeMap::new();
        for Prediction { id, patch, .. } in predictions {
            let patch_sha256 = Sha256::of(patch);
            let failed = self.ruling_on(id, &patch_sha256)? == Some(Outcome::GraderError);
            let earlier_errors = self.earlier_errors(id) + usize::from(failed);
            graded.insert(id, Graded { patch_sha256, earlier_errors });
        }
        self.inputs(predictions).iter().try_for_each(|(path, text)| files::write(path, text))?;
        grade()?;
        files::write_json(&self.folder.join(GRADED), &graded)
    }

    pub fn earlier_errors(&self, id: &str) -> usize {
        self.graded.get(id).map_or(0, |graded| graded.earlier_errors)
    }

    /// `Resolved`, `Unresolved` or `GraderError`, if the grader has been given this very patch.
    pub fn ruling(&self, id: &str, conclusion: &Conclusion) -> Result<Option<Outcome>> {
        conclusion.patch_sha256.as_ref().map_or(Ok(None), |patch| self.ruling_on(id, patch))
    }

    fn ruling_on(&self, id: &str, patch: &Sha256) -> Result<Option<Outcome>> {
        if self.graded.get(id).is_none_or(|graded| graded.patch_sha256 != *patch) {
            return Ok(None);
        }
        let (Self { run, folder, .. }, name) = (self, name_of(patch));
        let Word { applied, resolved, has_failure } = match run.plan.suite {
            Suite::SweVerified => verified::word(run, folder, id, &name),
            Suite::SwePro => pro::word(&run.dataset.instance(id)?, folder, id, &name),
        }?;
        let damaged = |how| Err(Error::failed(format!("the official report of {id} {how}")));
        match resolved {
            None => Ok(Some(Outcome::GraderError)),
            Some(_) if Sha256::of_file(&applied).at(&applied)? != *patch => {
                damaged("is of another patch")
            }
            Some(true) if has_failure => damaged("says resolved, and also that a test fails"),
            Some(true) => Ok(Some(Outcome::Resolved)),
            Some(false) => Ok(Some(Outcome::Unresolved)),
        }
    }
}

fn name_of(patch: &Sha256) -> String {
    format!("proofmark-{:.16}", patch.as_str())
}
