//! Decides which of the tests that go from red to green count as proof of the change.

use super::findings::some_of;
use super::{Comparison, Rulings, Strength, Witness};
use crate::{Evidence, Finding, Kind, Proof, Substance};

/// A test or check that fails without the change and passes with it, before it is accepted as
/// proof.
pub struct Claim {
    pub witness: Witness,
    /// The subjects that an `expectation_changed` finding about this test could have. With such a
    /// finding open, the test was edited to agree with the change, and so does not show that the
    /// change is right.
    pub edited_as: Vec<String>,
}

impl Claim {
    /// For a check that counts as a single test.
    pub fn of_check(check: &Comparison) -> Self {
        let subject = check.check.command.clone();
        Self {
            edited_as: vec![subject.clone()],
            witness: Witness { subject, strength: Strength::CheckFailed },
        }
    }
}

/// Moves each potential proof that qualifies into the verdict's proof. Returns a `no_proof` finding
/// if proof is required and there is none.
pub fn settle(evidence: &Evidence, rulings: &mut Rulings) -> Option<Finding> {
    let is_open = |it: &Finding| {
        it.kind == Kind::ExpectationChanged
            && !it.is_excused()
            && !evidence.plan.waivers.contains(&it.id)
    };
    let (mut idle, mut awaits_a_ruling) = (Vec::new(), false);
    for Claim { witness, edited_as } in std::mem::take(&mut rulings.claims) {
        let exercises =
            evidence.coverage.as_ref().is_some_and(|coverage| match coverage.substance {
                Substance::Code => coverage.exercising.contains(&witness.subject),
                Substance::Data => true,
                Substance::Comments => false,
            });
        if !exercises {
            idle.push(witness.subject);
        } else if rulings.findings.iter().any(|it| is_open(it) && edited_as.contains(&it.subject)) {
            awaits_a_ruling = true;
        } else {
            rulings.proof.push(witness);
        }
    }
    if !idle.is_empty() {
        let why = match evidence.coverage.as_ref().map(|it| it.substance) {
            None => "the evidence does not say what ran",
            Some(Substance::Comments) => "the source changed only in its comments",
            Some(_) => "not seen to run any changed code",
        };
        rulings.notes.push(format!("From red to green, but no proof ({why}): {}.", some_of(&idle)));
    }

    let changes_source = evidence.change.files.iter().any(|file| file.side.has_source());
    // In a `solve` run the changed expectation itself blocks until a verifier rules on it, so
    // `no_proof` is not needed as well.
    let is_deferred = awaits_a_ruling && evidence.review.is_some();
    let detail = if awaits_a_ruling {
        "Only an edited expectation goes from red to green, which is no proof until it is waived. \
         Add a new test that fails without the change."
    } else if !idle.is_empty() {
        "What goes from red to green runs no changed code. Add a test that does, and that fails \
         without the change."
    } else {
        "No test fails without the change and passes with it. Add one that a check runs."
    };
    (evidence.plan.proof == Proof::Required
        && changes_source
        && rulings.proof.is_empty()
        && !is_deferred)
        .then(|| Finding::new(Kind::NoProof, "the patch", detail))
}
