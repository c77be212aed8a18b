//! Judges one candidate tree. The gate runs first, then the probes that caught defects in earlier
//! trees. A verifier is asked only about what those leave open.

use std::collections::HashMap;
use std::sync::OnceLock;

use proofmark_gate::review::{Probe, Review, VerifierFinding};
use proofmark_gate::{Finding, FindingId, FindingKind, Gate, Judgement, RULES_VERSION, TrialTrees};
use proofmark_repo::{Sha256, TreeId};

use crate::error::StepResult;
use crate::journal::{ChangeId, StepKey, StoredJudgement, UserInput};
use crate::roles::{examination, hearing};
use crate::stage::RunContext;

/// Combines the gate and the verifiers into one judgement of a tree.
pub(crate) struct CandidateEvaluator<'a> {
    pub stage: &'a RunContext<'a>,
    pub gate: &'a Gate<'a>,
    /// Set once the background thread has stopped running the `base` trial.
    pub base_is_tried: &'a OnceLock<()>,
}

impl CandidateEvaluator<'_> {
    /// Runs the gate on `tree`, with no verifier, unless the journal has the result.
    pub fn try_out(&self, tree: &TreeId) -> StepResult<Judgement> {
        let solver = self.stage.solver;
        let key = StepKey::GateRun { rules: RULES_VERSION, change: self.change_id(tree) };
        let stored = solver.journal.once(&key, || {
            self.base_is_tried.wait();
            let tried =
                solver.in_time(|cancel| self.gate.judge(tree, cancel, &|it| solver.emit_gate(it)));
            Ok(StoredJudgement::of(&tried?))
        })?;
        Ok(stored.judgement(solver.repository.store())?)
    }

    /// Runs each script without the change and with it.
    pub fn probe(&self, trees: &TrialTrees, scripts: &[&str]) -> StepResult<Vec<Probe>> {
        if scripts.is_empty() {
            return Ok(Vec::new());
        }
        let solver = self.stage.solver;
        let key = StepKey::Probes {
            change: self.change_id(&trees.candidate),
            scripts: Sha256::of(scripts.join("\0")).to_string(),
        };
        solver.journal.once(&key, || {
            solver.in_time(|cancel| {
                self.gate.probe(trees, scripts, cancel, &|it| solver.emit_gate(it))
            })
        })
    }

    /// Identifies the change from the gate's base to `tree` in the journal.
    pub fn change_id(&self, tree: &TreeId) -> ChangeId {
        ChangeId::new(self.gate.base(), tree)
    }

    /// Updates `review` for the tree of `gate_result`, asking verifiers as needed, and returns the
    /// judgement that includes the review.
    pub fn assess(
        &self,
        tried: &Judgement,
        review: &mut Review,
        input: &UserInput,
        pleas: &HashMap<FindingId, String>,
    ) -> StepResult<Judgement> {
        let tree = &tried.verdict.tree;
        let judge = |review: &Review| {
            let mut evidence = tried.evidence.clone();
            evidence.plan.waivers.retain(|id| !input.waived.contains(id));
            evidence.plan.waivers.extend(input.waived.iter().cloned());
            evidence.review = Some(review.clone());
            Judgement::new(tried.patch.clone(), evidence)
        };
        review.raised = input.raised.clone();
        set_aside_examination(review, |examined| examined != tree);
        forget_overturned_objections(review, tree);
        let mut judgement = judge(review);
        if judgement.verdict.tests.passed > 0 && self.retry_probes(review, &tried.evidence.trees)? {
            judgement = judge(review);
        }
        // If an objection is overturned, its requirement is still uncovered, so allow a second
        // report.
        let mut examinations_left = 2;
        loop {
            let cases = cases(&judgement, review, pleas);
            if !cases.is_empty() {
                let rulings = hearing::hear(self, &judgement, review, &cases)?;
                review.rulings.extend(rulings);
            } else if let Some(contract) = review.contract.clone()
                && examinations_left > 0
                && awaits_examination(&judgement, review)
            {
                examinations_left -= 1;
                set_aside_examination(review, |_| true);
                review.examination =
                    Some(examination::examine(self, &judgement, review, &contract)?);
            } else {
                return Ok(judgement);
            }
            judgement = judge(review);
        }
    }

    /// Reruns the probes of objections to earlier trees on this tree. Returns whether there were
    /// any.
    fn retry_probes(&self, review: &mut Review, trees: &TrialTrees) -> StepResult<bool> {
        let probes = review.standing.iter_mut().flat_map(|objection| &mut objection.probe);
        let stale: Vec<_> =
            probes.filter(|probe| probe.candidate.tree != trees.candidate).collect();
        let scripts: Vec<_> = stale.iter().map(|probe| probe.script.as_str()).collect();
        let fresh = self.probe(trees, &scripts)?;
        let any = !fresh.is_empty();
        stale.into_iter().zip(fresh).for_each(|(stale, fresh)| *stale = fresh);
        Ok(any)
    }
}

/// Drops the verifier's report if `is_over` holds for its tree. Its objections move to
/// `review.standing`, where they stay until they are overturned.
fn set_aside_examination(review: &mut Review, is_over: impl Fn(&TreeId) -> bool) {
    let Some(examination) = review.examination.take_if(|it| is_over(&it.tree)) else { return };
    for objection in examination.objections {
        review.standing.retain(|earlier| earlier.id() != objection.id());
        review.standing.push(objection);
    }
}

/// Removes the objections that a verifier overturned on an earlier tree, as wrong or as fixed.
fn forget_overturned_objections(review: &mut Review, tree: &TreeId) {
    let overturned = review.rulings.iter().filter(|it| !it.stands && it.tree != *tree);
    review.standing.retain(|objection| overturned.clone().all(|it| it.finding != objection.id()));
}

/// Returns the findings that a verifier should rule on now, each with the worker's appeal, if any.
fn cases<'j>(
    judgement: &'j Judgement,
    review: &Review,
    pleas: &HashMap<FindingId, String>,
) -> Vec<hearing::Case<'j>> {
    let open = judgement.verdict.findings.iter().filter(|it| it.ruling.is_none() && !it.waived);
    let open = open.filter(|it| it.kind == FindingKind::Review || it.kind.is_excused_by_the_task());
    let cases = open.filter_map(|finding| {
        let earlier = review.rulings.iter().rfind(|ruling| ruling.finding == finding.id);
        let is_raised = review.raised.iter().any(|raised| raised.id() == finding.id);
        let was_disputed = finding.kind == FindingKind::Review && !is_raised && earlier.is_some();
        let plea = pleas.get(&finding.id).filter(|_| !was_disputed).cloned();
        let needs_no_plea = match finding.kind {
            _ if earlier.is_some_and(|ruling| !ruling.stands) => true,
            FindingKind::Review if is_raised => true,
            // The objection has no probe to rerun, so only a verifier can tell if it is fixed.
            FindingKind::Review => {
                review.standing.iter().any(|it| it.id() == finding.id && it.probe.is_none())
            }
            FindingKind::NoProof => {
                review.contract.as_ref().is_some_and(|it| !it.changes_behaviour)
            }
            kind => kind == FindingKind::ExpectationChanged,
        };
        (plea.is_some() || needs_no_plea).then_some((finding, plea))
    });
    let cases: Vec<_> = cases.collect();
    // Rulings hold for one tree. If other findings block, the tree will change anyway, so rulings
    // are requested only when they could decide the verdict or a worker has appealed.
    let is_decisive = blockers(judgement).all(|it| cases.iter().any(|(case, _)| case.id == it.id));
    if is_decisive || cases.iter().any(|(_, plea)| plea.is_some()) { cases } else { Vec::new() }
}

fn awaits_examination(judgement: &Judgement, review: &Review) -> bool {
    let Judgement { verdict, .. } = judgement;
    let is_overturned = |objection: &VerifierFinding| {
        verdict.findings.iter().any(|it| it.id == objection.id() && !it.blocking)
    };
    let is_wanted = match review.report_for(&verdict.tree) {
        Some(done) => !verdict.is_accepted() && done.objections.iter().any(is_overturned),
        None => true,
    };
    is_wanted && blockers(judgement).next().is_none()
}

/// The blocking findings, except for uncovered requirements, which a verifier's report may cover.
fn blockers(judgement: &Judgement) -> impl Iterator<Item = &Finding> {
    let findings = judgement.verdict.findings.iter();
    findings.filter(|it| it.blocking && it.kind != FindingKind::UncoveredRequirement)
}
