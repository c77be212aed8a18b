//! Builds a verifier's report from its answers. Each valid entry is kept, and its probe is run.
//!
//! An entry that cannot be used is refused. One that only looks like a mistake is questioned once, and
//! the verifier may give it again.

use std::collections::{HashMap, HashSet};

use proofmark_gate::review::{
    Contract, Probe, RequirementCoverage, RequirementEvidence, Review, ReviewBasis,
    VerifierFinding, VerifierReport,
};
use proofmark_gate::{Judgement, RequirementStatus};
use proofmark_repo::FileDiff;
use serde::de::IgnoredAny;

use super::compare::describe;
use super::lookup;
use super::schema::{Citation, Objection, RequirementClaim};
use crate::error::StepResult;
use crate::evaluator::CandidateEvaluator;
use crate::journal::StepKey;
use crate::roles::answer::AnswerParts;
use crate::roles::brief::indented;
use crate::roles::contract::{self, ContractDraft};
use crate::roles::quote;

pub const MAX_PROBES: usize = 40;

pub struct ReportDraft<'a> {
    evaluator: &'a CandidateEvaluator<'a>,
    judgement: &'a Judgement,
    review: &'a Review,
    /// Present if this verifier lists the requirements itself.
    listed: Option<ContractDraft<'a>>,
    report: VerifierReport,
    /// The probes that have run, by what the answer gave for them: a name or a script.
    probes: HashMap<String, Probe>,
    /// The names of the probes whose output the verifier has seen.
    shown: HashSet<String>,
    /// The requirements and objections that the verifier has been questioned about.
    questioned: HashSet<String>,
    /// Whether an objection was refused, and the verifier has yet to correct or withdraw it.
    owes_objections: bool,
    /// The summaries of the objections that the last answer gave and that were refused.
    refused: Vec<String>,
}

impl<'a> ReportDraft<'a> {
    pub fn new(
        evaluator: &'a CandidateEvaluator<'a>,
        judgement: &'a Judgement,
        review: &'a Review,
    ) -> Self {
        let lists = review.contract.is_none() && review.basis != Some(ReviewBasis::OldBehaviour);
        let mut listed = lists.then(|| ContractDraft::new(&review.task));
        listed
            .iter_mut()
            .for_each(|it| it.may_be_empty = review.basis == Some(ReviewBasis::CommitMessages));
        let (coverage, objections, notes, probes, shown, questioned, refused) = Default::default();
        let tree = judgement.verdict.tree.clone();
        let report = VerifierReport { tree, coverage, objections, notes };
        Self {
            evaluator,
            judgement,
            review,
            listed,
            report,
            probes,
            shown,
            questioned,
            owes_objections: false,
            refused,
        }
    }

    pub fn finish(mut self) -> (Option<Contract>, VerifierReport) {
        let contract = self.contract().cloned();
        let is_listed = |id: &str| contract.iter().any(|it| it.requirement(id).is_some());
        self.report.coverage.retain(|it| is_listed(&it.requirement));
        (contract, self.report)
    }

    fn contract(&self) -> Option<&Contract> {
        self.listed.as_ref().map(|it| &it.contract).or(self.review.contract.as_ref())
    }

    /// A team's verifier may block a patch with a quote, or by leaving a requirement uncovered, since
    /// a worker can appeal. Any other blocks one only with a probe.
    fn needs_probes(&self) -> bool {
        self.review.basis.is_some()
    }

    pub fn take_from(&mut self, answer: &mut AnswerParts) -> StepResult<()> {
        match &mut self.listed {
            Some(listed) => listed.take_from(answer),
            // The contract is settled. An answer has these keys anyway if it is replayed from the
            // journal, as when a run falls back to an earlier tree.
            None => contract::KEYS.iter().for_each(|key| _ = answer.take::<IgnoredAny>(key)),
        }
        let claims = answer.take_list::<RequirementClaim>("coverage");
        let objections = self.take_objections(answer);
        for note in answer.take_list("notes") {
            self.add_note(note);
        }
        let probes = claims.iter().flat_map(|it| &it.probe);
        self.run_probes(
            probes.chain(objections.iter().flat_map(|it| &it.probe)).collect(),
            answer,
        )?;

        // New claims replace the old ones. An example stays, since its result is a finding in itself.
        self.report.coverage.retain(|old| {
            let passes = matches!(&old.by, RequirementEvidence::Probe(it) if it.candidate.passed());
            old.is_unreproduced_example() && passes
                || claims.iter().all(|new| new.requirement != old.requirement)
        });
        let diffs = FileDiff::parse(&self.judgement.patch);
        for claim in claims {
            let id = claim.requirement.clone();
            match self.coverage(claim, &diffs) {
                Ok(coverage) => self.report.coverage.extend(coverage),
                Err(problem) => answer.refuse(format!("{id}: {problem}")),
            }
        }
        for objection in objections {
            let summary = objection.summary.clone();
            if let Err(problem) = self.add_objection(objection, answer) {
                answer.refuse(format!("{summary:?}: {problem}"));
                self.owes_objections = true;
                self.refused.push(summary);
            }
        }
        self.check_requirements(answer);
        Ok(())
    }

    /// An objection that was refused may be a real defect. So silence does not withdraw it, and the
    /// user is told of one that is withdrawn.
    fn take_objections(&mut self, answer: &mut AnswerParts) -> Vec<Objection> {
        if !answer.has("objections") {
            if self.owes_objections {
                answer.refuse(
                    "Give `objections` again: corrected, or empty to withdraw them.".into(),
                );
            }
            return Vec::new();
        }
        let problems = answer.problems();
        let objections = answer.take_list::<Objection>("objections");
        self.owes_objections = answer.problems() > problems;
        for summary in
            std::mem::take(&mut self.refused).into_iter().filter(|_| objections.is_empty())
        {
            self.add_note(format!("It withdrew this objection: {summary}"));
        }
        objections
    }

    /// Runs the probes that have not run yet. Each of `given` is a script, or the name of one.
    fn run_probes(&mut self, given: Vec<&String>, answer: &mut AnswerParts) -> StepResult<()> {
        let (journal, trees) =
            (self.evaluator.context.solver.journal, &self.judgement.evidence.trees);
        let mut new: Vec<(&String, String)> = Vec::new();
        for given in given.into_iter().filter(|it| !self.probes.contains_key(*it)) {
            let is_a_name = given.starts_with("probe-") && !given.trim().contains([' ', '\n']);
            let name = if is_a_name { given.trim().into() } else { Probe::name_of(given) };
            let change = self.evaluator.change_id(&trees.candidate);
            let shown: Option<String> =
                journal.recall(&StepKey::ProbeShown { change, name: name.clone() })?;
            let earlier = self.review.earlier_probes.iter().find(|it| Probe::name_of(it) == name);
            self.shown.extend(shown.is_some().then(|| name.clone()));
            match shown.or(earlier.cloned()).or((!is_a_name).then(|| given.clone())) {
                Some(_) if new.iter().any(|(known, _)| *known == given) => {}
                Some(script) => new.push((given, script)),
                None => {
                    answer.refuse(format!("There is no {name}. `compare` gives a probe its name."))
                }
            }
        }
        if new.len() > MAX_PROBES {
            answer.refuse(format!("It has over {MAX_PROBES} probes, so none was taken."));
            return Ok(());
        }
        let scripts: Vec<_> = new.iter().map(|(_, script)| script.as_str()).collect();
        let probes = self.evaluator.probe(trees, &scripts)?;
        self.probes.extend(new.iter().map(|(given, _)| given.to_string()).zip(probes));
        Ok(())
    }

    /// Returns `None` for a claim whose probe did not run, which has been reported already.
    fn coverage(
        &self,
        RequirementClaim { requirement, test, probe, example, citation }: RequirementClaim,
        diffs: &[FileDiff],
    ) -> Result<Option<RequirementCoverage>, String> {
        self.check_id(&requirement)?;
        let by = match (test, probe, citation) {
            (Some(test), None, None) => {
                RequirementEvidence::Test(lookup::test_label(self.judgement, test.trim()))
            }
            (None, Some(given), None) => {
                let Some(probe) = self.probes.get(&given) else { return Ok(None) };
                if probe.why_unusable().is_some() {
                    return Err(format!("Its probe shows nothing.{}", indented(&describe(probe))));
                }
                RequirementEvidence::Probe(Box::new(probe.clone()))
            }
            (None, None, Some(Citation { path, lines })) => {
                if !lookup::is_in_the_diff(diffs, &path, &lines) {
                    let nearest = lookup::nearest_line(diffs, &lines);
                    let nearest =
                        nearest.map(|(path, it)| format!(" The nearest is {it:?}, in `{path}`."));
                    return Err(format!(
                        "These are not lines that the diff changes in `{path}`: {lines:?}.{}",
                        nearest.unwrap_or_default()
                    ));
                }
                RequirementEvidence::Citation { path, lines }
            }
            _ => return Err("An entry needs exactly one of test, probe and citation.".into()),
        };
        Ok(Some(RequirementCoverage { requirement, by, is_example: example }))
    }

    fn check_id(&self, id: &String) -> Result<(), String> {
        let is_misquoted = self.listed.iter().any(|it| it.misquoted.contains(id));
        let known = self.contract().into_iter().flat_map(|it| &it.requirements).map(|it| &*it.id);
        match known.collect::<Vec<_>>() {
            known if is_misquoted || known.contains(&id.as_str()) => Ok(()),
            known => Err(format!("There is no requirement {id:?}, only {known:?}.")),
        }
    }

    /// Adds an objection that has grounds to the report. One that has none is questioned once, and
    /// then becomes a note.
    fn add_objection(&mut self, objection: Objection, answer: &AnswerParts) -> Result<(), String> {
        let Objection { summary, mut requirement, paths, line, quote, probe: given } = objection;
        let probe = given.as_ref().and_then(|it| self.probes.get(it)).cloned();
        if given.is_some() && probe.is_none() {
            return Err("Its probe did not run.".into());
        }
        let mut quote = quote.map(|it| quote::locate(&self.review.task, &it)).transpose();
        // A regression needs neither a quote nor a requirement, so a faulty one is simply left out.
        if probe.as_ref().is_some_and(|it| it.base.passed() && !it.candidate.passed()) {
            quote = quote.or(Ok(None));
            requirement = requirement.filter(|id| self.check_id(id).is_ok());
        }
        requirement.iter().try_for_each(|id| self.check_id(id))?;
        let mut finding =
            VerifierFinding { summary, requirement, paths, line, quote: quote?, probe };
        if finding.probe.is_none() && finding.quote.is_none() {
            finding.quote = self.quote_of_uncovered(finding.requirement.as_ref());
        }
        let output = finding.probe.as_ref().map(|it| indented(&describe(it))).unwrap_or_default();
        let lack = self.lack_of_grounds(&finding);
        let doubt = match (lack, &finding.probe) {
            (Some(lack), _) => Some(format!("{lack} As it is, it is only a note.{output}")),
            (None, Some(it)) if !it.base.passed() && !self.has_seen(it) => Some(format!(
                "Its probe fails both with the patch and without, as a broken script would. Give \
                 the objection again only if this output shows the defect.{output}"
            )),
            _ => None,
        };
        if let Some(doubt) = doubt.filter(|_| self.may_question(&finding.summary, answer)) {
            if let Some(probe) = &finding.probe {
                let name = Probe::name_of(&probe.script);
                self.shown.insert(name.clone());
                self.probes.insert(name, probe.clone());
            }
            return Err(doubt);
        }
        match lack {
            Some(_) => self.add_note(finding.summary),
            None => {
                self.report.objections.retain(|it| it.summary != finding.summary);
                self.report.objections.push(finding);
            }
        }
        Ok(())
    }

    fn lack_of_grounds(&self, finding: &VerifierFinding) -> Option<&'static str> {
        let names_the_task = finding.requirement.is_some() || finding.quote.is_some();
        match &finding.probe {
            None if self.needs_probes() => Some("It has no probe."),
            None if finding.quote.is_none() => Some("It has neither a probe nor a quote."),
            None => None,
            Some(it) if it.candidate.passed() => Some("Its probe passes with the patch."),
            Some(it) if it.why_unusable().is_some() => Some("Its probe shows nothing."),
            Some(it) if !it.base.passed() && !names_the_task => Some(
                "Its probe fails on the old code too, and it names nothing that the task asks for.",
            ),
            Some(_) => None,
        }
    }

    /// The quote of a requirement, unless the verifier has also covered that requirement.
    fn quote_of_uncovered(&self, id: Option<&String>) -> Option<String> {
        let id = id.filter(|id| self.report.coverage.iter().all(|it| it.requirement != **id))?;
        Some(self.contract()?.requirement(id)?.quote.clone())
    }

    /// Asks about each requirement that has neither valid evidence nor an objection.
    fn check_requirements(&mut self, answer: &mut AnswerParts) {
        let Some(contract) = self.contract().cloned() else { return };
        let Judgement { evidence, verdict, .. } = self.judgement;
        for requirement in &contract.requirements {
            let id = &requirement.id;
            if self.report.objections.iter().any(|it| it.requirement.as_ref() == Some(id)) {
                continue;
            }
            if let Some(probe) = self.report.failing_probe_for(id) {
                let problem = format!(
                    "{id} is not covered. Its probe fails with the change. If that is a defect, \
                     make it an objection. If not, give other evidence.{}",
                    indented(&describe(probe))
                );
                if self.may_question(&Probe::name_of(&probe.script), answer) {
                    answer.refuse(problem);
                }
                continue;
            }
            let claims = self.report.coverage.iter().filter(|it| it.requirement == *id);
            let is_change = contract.asks_for_change(requirement);
            let weighed =
                claims.map(|it| (it.by.status(is_change, evidence, &verdict.proof), &it.by));
            let problem = match weighed.min_by_key(|((status, _), _)| *status as u8) {
                Some(((RequirementStatus::Uncovered, why), by)) => {
                    format!("{id} is not covered. {why}{}", self.advice(by))
                }
                Some(_) => continue,
                None => format!("{id} has neither coverage nor an objection."),
            };
            if self.needs_probes() || self.may_question(id, answer) {
                answer.refuse(problem);
            }
        }
    }

    /// What to add to the reason why `evidence` covers nothing.
    fn advice(&self, evidence: &RequirementEvidence) -> String {
        match evidence {
            RequirementEvidence::Test(test) => lookup::nearest_test(self.judgement, test)
                .map(|nearest| format!(" The nearest is `{nearest}`."))
                .unwrap_or_default(),
            _ if self.listed.is_some() => {
                " If the old code already did this, the requirement's kind is `compatibility`."
                    .into()
            }
            _ => " If the old code already did this, give a citation.".into(),
        }
    }

    fn has_seen(&self, probe: &Probe) -> bool {
        self.shown.contains(&Probe::name_of(&probe.script))
    }

    /// Whether `subject` is questioned for the first time, with a try left for the reply.
    fn may_question(&mut self, subject: &str, answer: &AnswerParts) -> bool {
        answer.has_spare_try() && self.questioned.insert(subject.into())
    }

    fn add_note(&mut self, note: String) {
        if !self.report.notes.contains(&note) {
            self.report.notes.push(note);
        }
    }
}
