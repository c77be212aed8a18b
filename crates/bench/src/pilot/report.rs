//! Computes a pilot's results, once every patch has been reviewed.

use proofmark_model::Usage;
use schemars::JsonSchema;
use serde::Serialize;

use super::cell::{PatchValidation, VALIDATION};
use super::plan::{Pilot, PilotArm};
use super::review::{PilotCase, PilotReview};
use crate::report::exact_p;
use crate::{Error, InstanceLimit, InstanceOutcome, Rate, Result, files};

/// The results of a pilot.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PilotReport {
    /// The model and limits that both arms had.
    pub flags: Vec<String>,
    pub baseline: ArmTotals,
    pub orchestrated: ArmTotals,
    /// The two-sided p-value of McNemar's exact test on the tasks' pairs of cells.
    pub p_value: f64,
    /// The tasks whose validation passes with no patch at all.
    pub unproving: Vec<String>,
    /// The cells, sorted by task, with each task's baseline first.
    pub cells: Vec<CellRow>,
}

/// The totals of one arm.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ArmTotals {
    pub successes: Rate,
    /// The number of patches that the arm reported as done, and that then failed validation or
    /// review.
    pub false_dones: usize,
    /// Tokens and cost, according to the arm's own events.
    pub usage: Usage,
    pub duration_ms: u64,
    /// The total review time, over the reviews that state one.
    pub review_minutes: u32,
}

/// The result of one arm on one task.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CellRow {
    pub task: String,
    pub arm: PilotArm,
    pub outcome: InstanceOutcome,
    pub detail: String,
    pub limit: Option<InstanceLimit>,
    /// `validated` and `review` are null for a cell with no patch.
    pub validated: Option<bool>,
    pub review: Option<PilotReview>,
    /// Whether the patch passed validation and the reviewer accepted it.
    pub success: bool,
    /// Why each earlier attempt did not count.
    pub earlier_attempts: Vec<String>,
    pub usage: Usage,
    pub duration_ms: u64,
}

impl Pilot {
    /// Builds the report. This fails while a review is missing, because even totals can reveal
    /// which arm made a patch.
    pub fn report(&self) -> Result<PilotReport> {
        if let waiting @ 1.. = self.unreviewed()?.len() {
            let problem = format!(
                "reviews are missing ({waiting}), and a report would tell whose each patch is"
            );
            return Err(Error::usage(problem, "Run `proofmark pilot review` first."));
        }
        let mut cells = Vec::new();
        for (cell, task, attempts) in self.cells() {
            let Some((attempt, result)) = attempts.last_finished()? else { continue };
            let validation: Option<PatchValidation> =
                files::read_json_if_there(&attempt.file(VALIDATION))?;
            let validated = validation.map(|it| it.passed);
            let review = PilotCase::of(task, &attempts)?
                .map(|case| self.review_of(&case))
                .transpose()?
                .flatten();
            cells.push(CellRow {
                task: task.id.clone(),
                arm: cell.arm,
                outcome: result.outcome,
                detail: result.detail,
                limit: result.limit,
                success: validated == Some(true) && review.as_ref().is_some_and(|it| it.accepted),
                validated,
                review,
                earlier_attempts: attempts.superseded()?.into_iter().map(|(_, why)| why).collect(),
                usage: result.usage,
                duration_ms: result.duration_ms,
            });
        }
        cells.sort_by_key(|cell| (cell.task.clone(), cell.arm != PilotArm::Baseline));
        let pairs = || cells.as_chunks().0.iter().map(|[one, other]| (one.success, other.success));
        let only = |winner| pairs().filter(|pair| *pair == winner).count();
        Ok(PilotReport {
            flags: self.plan.flags.clone(),
            baseline: ArmTotals::of(&cells, PilotArm::Baseline),
            orchestrated: ArmTotals::of(&cells, PilotArm::Orchestrated),
            p_value: exact_p(only((true, false)), only((false, true))),
            unproving: self.plan.unproving.clone(),
            cells,
        })
    }
}

impl CellRow {
    fn is_called_done(&self) -> bool {
        self.outcome == InstanceOutcome::Submitted && self.limit.is_none()
    }
}

impl ArmTotals {
    fn of(cells: &[CellRow], arm: PilotArm) -> Self {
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
