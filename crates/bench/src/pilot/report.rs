//! What a pilot comes to, once every patch is reviewed.

use proofmark_model::Usage;
use schemars::JsonSchema;
use serde::Serialize;

use super::cell::{VALIDATION, Validation};
use super::plan::{Arm, Pilot};
use super::review::{Case, Review};
use crate::report::exact_p;
use crate::{Error, Limit, Outcome, Rate, Result, files};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "PilotReport")]
#[non_exhaustive]
pub struct Report {
    /// The model and limits that both arms had.
    pub flags: Vec<String>,
    pub baseline: Tally,
    pub orchestrated: Tally,
    /// Of McNemar's exact test on the pairs, two-sided.
    pub p_value: f64,
    /// The tasks whose validation passes with no patch at all.
    pub unproving: Vec<String>,
    /// By task, with the baseline first.
    pub cells: Vec<CellRow>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "PilotTally")]
#[non_exhaustive]
pub struct Tally {
    pub successes: Rate,
    /// Patches that the arm called done, and that then failed validation or review.
    pub false_dones: usize,
    /// As the arm's own events tell it.
    pub usage: Usage,
    pub duration_ms: u64,
    /// Of the reviews that gave any.
    pub review_minutes: u32,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CellRow {
    pub task: String,
    pub arm: Arm,
    pub outcome: Outcome,
    pub detail: String,
    pub limit: Option<Limit>,
    /// Both are null for a cell with no patch.
    pub validated: Option<bool>,
    pub review: Option<Review>,
    /// Validated, and accepted by a person.
    pub success: bool,
    /// Why each earlier attempt did not count.
    pub earlier_attempts: Vec<String>,
    pub usage: Usage,
    pub duration_ms: u64,
}

impl Pilot {
    /// Refused while a review is missing, since even totals can tell whose a patch is.
    pub fn report(&self) -> Result<Report> {
        if let waiting @ 1.. = self.unreviewed()?.len() {
            let problem = format!(
                "reviews are missing ({waiting}), and a report would tell whose each patch is"
            );
            return Err(Error::usage(problem, "Run `proofmark pilot review` first."));
        }
        let mut cells = Vec::new();
        for (cell, task, attempts) in self.cells() {
            let Some((attempt, conclusion)) = attempts.standing()? else { continue };
            let validation: Option<Validation> =
                files::read_json_if_there(&attempt.file(VALIDATION))?;
            let validated = validation.map(|it| it.passed);
            let review =
                Case::of(task, &attempts)?.map(|case| self.review_of(&case)).transpose()?.flatten();
            cells.push(CellRow {
                task: task.id.clone(),
                arm: cell.arm,
                outcome: conclusion.outcome,
                detail: conclusion.detail,
                limit: conclusion.limit,
                success: validated == Some(true) && review.as_ref().is_some_and(|it| it.accepted),
                validated,
                review,
                earlier_attempts: attempts.superseded()?.into_iter().map(|(_, why)| why).collect(),
                usage: conclusion.usage,
                duration_ms: conclusion.duration_ms,
            });
        }
        cells.sort_by_key(|cell| (cell.task.clone(), cell.arm != Arm::Baseline));
        let pairs = || cells.as_chunks().0.iter().map(|[one, other]| (one.success, other.success));
        let only = |winner| pairs().filter(|pair| *pair == winner).count();
        Ok(Report {
            flags: self.plan.flags.clone(),
            baseline: Tally::of(&cells, Arm::Baseline),
            orchestrated: Tally::of(&cells, Arm::Orchestrated),
            p_value: exact_p(only((true, false)), only((false, true))),
            unproving: self.plan.unproving.clone(),
            cells,
        })
    }
}

impl CellRow {
    fn is_called_done(&self) -> bool {
        self.outcome == Outcome::Submitted && self.limit.is_none()
    }
}

impl Tally {
    fn of(cells: &[CellRow], arm: Arm) -> Self {
        let own = || cells.iter().filter(|cell| cell.arm == arm);
        let mut usage = Usage::default();
        own().for_each(|cell| usage += cell.usage);
        Self {
            successes: Rate::new(own().filter(|cell| cell.success).count(), own().count()),
            false_dones: own().filter(|it| it.is_called_done() && !it.success).count(),
            usage,
            duration_ms: own().map(|cell| cell.duration_ms).sum(),
            review_minutes: own().filter_map(|cell| cell.review.as_ref()?.minutes).sum(),
        }
    }
}
