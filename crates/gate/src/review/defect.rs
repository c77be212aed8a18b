//! Pairs each finding that a probe shows with that probe, for reports and for the repair.

use super::{Probe, VerifierFinding};
use crate::{Finding, FindingKind, Judgement};

/// A blocking finding, with the probe that fails because of it.
#[derive(Clone, Copy)]
pub struct Defect<'a> {
    pub finding: &'a Finding,
    pub probe: &'a Probe,
}

impl Defect<'_> {
    /// The command that runs the probe again.
    pub fn command(&self) -> String {
        format!("proofmark probe {}", self.finding.id)
    }
}

impl Judgement {
    pub fn defects(&self) -> Vec<Defect<'_>> {
        let blocking = self.verdict.findings.iter().filter(|finding| finding.blocking);
        blocking.filter_map(|it| Some(Defect { finding: it, probe: self.probe_of(it)? })).collect()
    }

    /// The failing probe behind `finding`: that of an objection, or one that was meant to cover a
    /// requirement.
    pub fn probe_of(&self, finding: &Finding) -> Option<&Probe> {
        if finding.kind != FindingKind::UncoveredRequirement {
            return self.objection_of(finding)?.probe.as_ref();
        }
        let mut requirements = self.verdict.ledger.iter().map(|entry| &entry.requirement);
        let requirement = requirements.find(|it| it.subject() == finding.subject)?;
        let report = self.evidence.review.as_ref()?.report_for(&self.verdict.tree)?;
        report.failing_probe_for(&requirement.id)
    }

    pub(crate) fn objection_of(&self, finding: &Finding) -> Option<&VerifierFinding> {
        let mut objections = self.evidence.review.as_ref()?.findings_for(&self.verdict.tree);
        objections.find(|objection| objection.id() == finding.id)
    }
}
