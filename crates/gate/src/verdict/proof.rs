//! Decides which of the tests that go from red to green count as proof of the change.

use tracing::debug;

use super::test_findings::list_briefly;
use super::{CheckComparison, ProofStrength, ProvingTest, VerdictBuilder};
use crate::{Evidence, Finding, FindingKind, ProofPolicy, SourceChangeKind};

/// A test or check that fails without the change and passes with it, before it is accepted as
/// proof.
pub struct PotentialProof {
    pub proving_test: ProvingTest,
    /// The subjects that an `expectation_changed` finding about this test could have. With such a
    /// finding open, the test was edited to agree with the change, and so does not show that the
    /// change is right.
    pub edited_as: Vec<String>,
}

impl PotentialProof {
    /// For a check that counts as a single test.
    pub fn of_check(check: &CheckComparison) -> Self {
        let subject = check.check.command.clone();
        Self {
            edited_as: vec![subject.clone()],
            proving_test: ProvingTest { subject, strength: ProofStrength::CheckFailed },
        }
    }
}

/// Moves each potential proof that qualifies into the verdict's proof. Returns a `no_proof` finding
/// if proof is required and there is none.
pub fn select(evidence: &Evidence, builder: &mut VerdictBuilder) -> Option<Finding> {
    let is_open = |it: &Finding| {
        it.kind == FindingKind::ExpectationChanged
            && !it.is_excused()
            && !evidence.plan.waivers.contains(&it.id)
    };
    let (mut runs_no_changed_code, mut awaits_a_ruling) = (Vec::new(), false);
    for PotentialProof { proving_test, edited_as } in std::mem::take(&mut builder.potential_proof) {
        let exercises =
            evidence.coverage.as_ref().is_some_and(|coverage| match coverage.substance {
                SourceChangeKind::Code => coverage.exercising.contains(&proving_test.subject),
                SourceChangeKind::Data => true,
                SourceChangeKind::Comments => false,
            });
        if !exercises {
            debug!(test = proving_test.subject, "not proof: it was not seen to run changed code");
            runs_no_changed_code.push(proving_test.subject);
        } else if builder.findings.iter().any(|it| is_open(it) && edited_as.contains(&it.subject)) {
            debug!(test = proving_test.subject, "not proof: it was edited to expect the change");
            awaits_a_ruling = true;
        } else {
            builder.proof.push(proving_test);
        }
    }
    if !runs_no_changed_code.is_empty() {
        let why = match evidence.coverage.as_ref().map(|it| it.substance) {
            None => "the evidence does not say what ran",
            Some(SourceChangeKind::Comments) => "the source changed only in its comments",
            Some(_) => "not seen to run any changed code",
        };
        builder.notes.push(format!(
            "From red to green, but no proof ({why}): {}.",
            list_briefly(&runs_no_changed_code)
        ));
    }

    let changes_source = evidence.change.files.iter().any(|file| file.side.has_source());
    // In a `solve` run the changed expectation itself blocks until a verifier rules on it, so
    // `no_proof` is not needed as well.
    let is_deferred = awaits_a_ruling && evidence.review.is_some();
    let detail = if awaits_a_ruling {
        "Only an edited expectation goes from red to green, which is no proof until it is waived. \
         Add a new test that fails without the change."
    } else if !runs_no_changed_code.is_empty() {
        "What goes from red to green runs no changed code. Add a test that does, and that fails \
         without the change."
    } else {
        "No test fails without the change and passes with it. Add one that a check runs."
    };
    (evidence.plan.proof == ProofPolicy::Required
        && changes_source
        && builder.proof.is_empty()
        && !is_deferred)
        .then(|| Finding::new(FindingKind::NoProof, "the patch", detail))
}
