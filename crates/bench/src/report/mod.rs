//! Computes a run's score and other figures. Each figure covers all selected instances, whatever
//! their outcomes.

pub mod comparison;
mod facts;
mod html;
mod plots;
mod statistics;

use std::collections::BTreeMap;

use proofmark_model::Usage;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attempt::TAPE;
use crate::grader::GradingBatch;
use crate::relay::TapeTotals;
use crate::{BenchPlan, BenchRun, InstanceLimit, InstanceOutcome, Result};
pub use statistics::Rate;
pub(crate) use statistics::exact_p;

/// The score, the cost and the outcomes of a benchmark run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BenchReport {
    pub plan: BenchPlan,
    /// Whether every instance has ended and every patch is graded. Until then, `resolved` is a
    /// lower bound.
    pub complete: bool,
    pub resolved: Rate,
    pub by_repository: BTreeMap<String, Rate>,
    pub outcomes: BTreeMap<InstanceOutcome, usize>,
    /// How many instances each limit ended.
    pub limits: BTreeMap<InstanceLimit, usize>,
    /// All tokens and cost that the relay counted, including those of failed and retried attempts.
    pub usage: Usage,
    /// The run's total cost divided by the number of resolved instances. Null if none was resolved,
    /// or if the price is unknown.
    pub cost_per_solve: Option<f64>,
    pub tokens_per_solve: Option<f64>,
    /// The share of input tokens that were read from the provider's cache.
    pub cache_rate: Option<f64>,
    /// The number of tool calls that the agent's permissions refused, by cause.
    pub refusals: BTreeMap<String, u32>,
    /// Null for the arm `run`, which has no gate.
    pub gate: Option<GateAccuracy>,
    pub instances: Vec<InstanceRow>,
}

/// How often the gate's verdict agreed with the official grader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GateRecord")]
pub struct GateAccuracy {
    pub true_accepts: usize,
    /// Patches that the gate accepted and that do not resolve the task.
    pub false_accepts: usize,
    pub true_rejects: usize,
    /// Patches that the gate rejected although they resolve the task. They do not count in the
    /// score.
    pub false_rejects: usize,
    /// Verdicts on an empty patch, or on a patch for which the grader has given no result.
    pub unknown: usize,
}

/// The result of one instance.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InstanceRow {
    pub id: String,
    pub outcome: InstanceOutcome,
    pub detail: String,
    pub limit: Option<InstanceLimit>,
    pub patch_sha256: Option<Sha256>,
    /// The binary files that were removed from the patch.
    pub dropped: Vec<String>,
    /// The grader's result for a patch that the gate rejected.
    pub if_submitted: Option<InstanceOutcome>,
    pub steps: u32,
    pub usage: Usage,
    pub duration_ms: u64,
    /// Why each earlier attempt, or grading, did not count.
    pub earlier_attempts: Vec<String>,
    #[serde(skip)]
    has_patch_to_grade: bool,
    #[serde(skip)]
    refusals: BTreeMap<String, u32>,
}

impl BenchRun {
    pub fn report(&self) -> Result<BenchReport> {
        let batches = GradingBatch::both(self)?;
        let rows = self.plan.instances.iter().map(|id| self.row(id, &batches));
        let instances = rows.collect::<Result<Vec<_>>>()?;
        let (mut outcomes, mut limits, mut refusals) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let (mut usage, mut repositories) =
            (Usage::default(), BTreeMap::<_, (usize, usize)>::new());
        for row in &instances {
            *outcomes.entry(row.outcome).or_default() += 1;
            row.limit.inspect(|limit| *limits.entry(*limit).or_default() += 1);
            row.refusals
                .iter()
                .for_each(|(cause, n)| *refusals.entry(cause.clone()).or_default() += n);
            usage += row.usage;
            let (resolved, of) =
                repositories.entry(self.dataset.repository_of(&row.id)?).or_default();
            (*resolved, *of) = (*resolved + usize::from(row.is_resolved()), *of + 1);
        }
        let solves = instances.iter().filter(|row| row.is_resolved()).count();
        let ratio = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let rate = |(name, (resolved, of)): (&str, _)| (name.into(), Rate::new(resolved, of));
        Ok(BenchReport {
            plan: self.plan.clone(),
            complete: instances
                .iter()
                .all(|it| it.outcome != InstanceOutcome::Pending && !it.has_patch_to_grade),
            resolved: Rate::new(solves, instances.len()),
            by_repository: repositories.into_iter().map(rate).collect(),
            outcomes,
            limits,
            usage,
            cost_per_solve: usage.cost.and_then(|cost| ratio(cost, solves as f64)),
            tokens_per_solve: ratio(tokens(&usage) as f64, solves as f64),
            cache_rate: ratio(usage.cached_tokens as f64, usage.input_tokens as f64),
            refusals,
            gate: self.plan.arm.kind.is_gated().then(|| GateAccuracy::of(&instances)),
            instances,
        })
    }

    fn row(&self, id: &str, [submitted, rejected]: &[GradingBatch; 2]) -> Result<InstanceRow> {
        let attempts = self.attempts(id);
        let result = attempts.last_finished()?.map(|(_, it)| it).unwrap_or_default();
        let (mut usage, mut earlier_attempts) = (result.usage, Vec::new());
        for (attempt, reason) in attempts.superseded()? {
            usage += TapeTotals::of_tape(&attempt.file(TAPE))?.usage;
            earlier_attempts.push(reason);
        }
        let is_rejected = result.outcome == InstanceOutcome::GateRejected;
        let batch = if is_rejected { rejected } else { submitted };
        let official_outcome = batch.official_outcome(id, &result)?;
        earlier_attempts.extend(vec!["the grader gave no ruling".into(); batch.earlier_errors(id)]);
        Ok(InstanceRow {
            id: id.into(),
            outcome: official_outcome.filter(|_| !is_rejected).unwrap_or(result.outcome),
            detail: result.detail,
            limit: result.limit,
            has_patch_to_grade: result.patch_sha256.is_some() && official_outcome.is_none(),
            patch_sha256: result.patch_sha256,
            dropped: result.dropped,
            if_submitted: official_outcome.filter(|_| is_rejected),
            steps: result.steps,
            usage,
            duration_ms: result.duration_ms,
            earlier_attempts,
            refusals: result.refusals,
        })
    }
}

impl InstanceRow {
    fn is_resolved(&self) -> bool {
        self.outcome == InstanceOutcome::Resolved
    }
}

impl GateAccuracy {
    fn of(rows: &[InstanceRow]) -> Self {
        let mut record = Self::default();
        for row in rows {
            *match (row.outcome, row.if_submitted) {
                (InstanceOutcome::Resolved, _) => &mut record.true_accepts,
                (InstanceOutcome::Unresolved, _) => &mut record.false_accepts,
                (_, Some(InstanceOutcome::Unresolved)) => &mut record.true_rejects,
                (_, Some(InstanceOutcome::Resolved)) => &mut record.false_rejects,
                (
                    InstanceOutcome::GateRejected
                    | InstanceOutcome::Submitted
                    | InstanceOutcome::GraderError
                    | InstanceOutcome::NoPatch,
                    _,
                ) => &mut record.unknown,
                _ => continue,
            } += 1;
        }
        record
    }
}

fn tokens(usage: &Usage) -> u64 {
    usage.input_tokens.saturating_add(usage.output_tokens)
}
