//! What a run comes to. Each figure is over all selected instances, whatever became of them.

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
use crate::grader::Batch;
use crate::relay::Meter;
use crate::{Limit, Outcome, Plan, Result, Run};
pub use statistics::Rate;
pub(crate) use statistics::exact_p;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "BenchReport")]
#[non_exhaustive]
pub struct Report {
    pub plan: Plan,
    /// Whether every instance has ended and every patch is graded. Until then `resolved` is a floor.
    pub complete: bool,
    pub resolved: Rate,
    pub by_repository: BTreeMap<String, Rate>,
    pub outcomes: BTreeMap<Outcome, usize>,
    /// How many instances each limit ended.
    pub limits: BTreeMap<Limit, usize>,
    /// All that the relay metered, for failed and retried attempts too.
    pub usage: Usage,
    /// The whole run's, divided by the number resolved. Null if that is none, or with no price.
    pub cost_per_solve: Option<f64>,
    pub tokens_per_solve: Option<f64>,
    /// The share of input tokens that the provider's cache held.
    pub cache_rate: Option<f64>,
    /// Calls that the agent's permissions refused, by cause.
    pub refusals: BTreeMap<String, u32>,
    /// Null for the arm `run`.
    pub gate: Option<GateRecord>,
    pub instances: Vec<Row>,
}

/// The gate's verdicts, held against the official grader's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GateRecord {
    pub true_accepts: usize,
    /// Accepted, and unresolved.
    pub false_accepts: usize,
    pub true_rejects: usize,
    /// Rejected, though the patch resolves the task. It does not count in the score.
    pub false_rejects: usize,
    /// Verdicts on an empty patch, or on one that the grader has not ruled on.
    pub unknown: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "InstanceRow")]
#[non_exhaustive]
pub struct Row {
    pub id: String,
    pub outcome: Outcome,
    pub detail: String,
    pub limit: Option<Limit>,
    pub patch_sha256: Option<Sha256>,
    /// The binary entries that the patch lost.
    pub dropped: Vec<String>,
    /// What the grader made of a patch that the gate rejected.
    pub if_submitted: Option<Outcome>,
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

impl Run {
    pub fn report(&self) -> Result<Report> {
        let batches = Batch::both(self)?;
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
        Ok(Report {
            plan: self.plan.clone(),
            complete: instances
                .iter()
                .all(|it| it.outcome != Outcome::Pending && !it.has_patch_to_grade),
            resolved: Rate::new(solves, instances.len()),
            by_repository: repositories.into_iter().map(rate).collect(),
            outcomes,
            limits,
            usage,
            cost_per_solve: usage.cost.and_then(|cost| ratio(cost, solves as f64)),
            tokens_per_solve: ratio(tokens(&usage) as f64, solves as f64),
            cache_rate: ratio(usage.cached_tokens as f64, usage.input_tokens as f64),
            refusals,
            gate: self.plan.arm.kind.is_gated().then(|| GateRecord::of(&instances)),
            instances,
        })
    }

    fn row(&self, id: &str, [submitted, rejected]: &[Batch; 2]) -> Result<Row> {
        let attempts = self.attempts(id);
        let conclusion = attempts.standing()?.map(|(_, it)| it).unwrap_or_default();
        let (mut usage, mut earlier_attempts) = (conclusion.usage, Vec::new());
        for (attempt, reason) in attempts.superseded()? {
            usage += Meter::of_tape(&attempt.file(TAPE))?.usage;
            earlier_attempts.push(reason);
        }
        let is_rejected = conclusion.outcome == Outcome::GateRejected;
        let batch = if is_rejected { rejected } else { submitted };
        let ruling = batch.ruling(id, &conclusion)?;
        earlier_attempts.extend(vec!["the grader gave no ruling".into(); batch.earlier_errors(id)]);
        Ok(Row {
            id: id.into(),
            outcome: ruling.filter(|_| !is_rejected).unwrap_or(conclusion.outcome),
            detail: conclusion.detail,
            limit: conclusion.limit,
            has_patch_to_grade: conclusion.patch_sha256.is_some() && ruling.is_none(),
            patch_sha256: conclusion.patch_sha256,
            dropped: conclusion.dropped,
            if_submitted: ruling.filter(|_| is_rejected),
            steps: conclusion.steps,
            usage,
            duration_ms: conclusion.duration_ms,
            earlier_attempts,
            refusals: conclusion.refusals,
        })
    }
}

impl Row {
    fn is_resolved(&self) -> bool {
        self.outcome == Outcome::Resolved
    }
}

impl GateRecord {
    fn of(rows: &[Row]) -> Self {
        let mut record = Self::default();
        for row in rows {
            *match (row.outcome, row.if_submitted) {
                (Outcome::Resolved, _) => &mut record.true_accepts,
                (Outcome::Unresolved, _) => &mut record.false_accepts,
                (_, Some(Outcome::Unresolved)) => &mut record.true_rejects,
                (_, Some(Outcome::Resolved)) => &mut record.false_rejects,
                (
                    Outcome::GateRejected
                    | Outcome::Submitted
                    | Outcome::GraderError
                    | Outcome::NoPatch,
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
