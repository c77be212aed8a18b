//! Computes a verdict from evidence. Nothing here reads a file or a clock, or calls a model.
//!
//! [`verdict`] applies the rules in order. For each check, `comparison` matches up its tests across
//! the trials, `classify_test` decides what each test's results mean, and `test_findings` writes
//! the messages. `proof` then picks the tests that prove the change.
//!
//! The steps for adding a kind of finding are at the top of `finding.rs`, in the crate's root.

mod check;
mod comparison;
mod loosened_tests;
mod original_tests;
mod preexisting_failures;
mod requirements;
mod test_findings;

mod builder;
mod classify_test;
mod exit_status;
mod grouping;
mod log;
mod notes;
mod outcome;
mod proof;
mod results;
mod review;
mod static_checks;
#[cfg(test)]
mod tests;
mod untested;

use crate::{AttemptKind, Evidence, Finding, FindingKind, Trial};
use builder::VerdictBuilder;
pub(crate) use comparison::{CheckComparison, TestRow};
pub use outcome::{ProofStrength, ProvingTest, Verdict, VerdictOutcome};
pub(crate) use preexisting_failures::fails_alike;
pub use requirements::{RequirementResult, RequirementStatus};
pub(crate) use results::{CheckResults, TestState};
pub(crate) use static_checks::new_diagnostics;
pub use untested::UntestedCounts;

/// The version of the rules. Raise it with any change that could give a different verdict for the
/// same evidence.
pub const RULES_VERSION: u32 = 3;

/// Applies every rule to `evidence`. The same evidence always gives the same verdict.
pub fn verdict(evidence: &Evidence) -> Verdict {
    let mut builder = VerdictBuilder::default();
    if let Some(reason) = &evidence.gave_up {
        // Return before waivers are applied: nothing was run, so this must never become an
        // acceptance.
        builder.findings.push(Finding::new(FindingKind::GaveUp, "the task", reason));
        return builder.finish(evidence);
    }
    let trespasses = evidence.review.iter().flat_map(|review| &review.trespasses);
    builder.findings.extend(trespasses.map(review::out_of_scope));
    if evidence.change.files.is_empty() {
        let detail = "The candidate is the same tree as the base.";
        builder.findings.push(Finding::new(FindingKind::EmptyDiff, "the patch", detail));
        review::add_review_findings(evidence, &mut builder);
        review::add_requirement_findings(evidence, &mut builder);
        return builder.finish(evidence);
    }

    builder.findings.extend(diff_findings(evidence));
    builder.notes.extend(notes::of(evidence));
    let fatal_failures = fatal_failures(evidence);
    if fatal_failures.is_empty() {
        CheckComparison::all(evidence).for_each(|check| check::judge(&check, &mut builder));
        builder.findings.extend(loosened_tests(evidence, &builder.findings));
        // If no test passes, findings about untested lines would add nothing.
        let coverage = evidence.coverage.iter().filter(|_| builder.tests.passed > 0);
        // A stray file should be deleted, so do not also ask for it to be tested.
        let is_wanted = |it: &Finding| !evidence.change.stray_files.contains(&it.subject);
        let untested = coverage.flat_map(untested::findings).filter(is_wanted);
        builder.findings.extend(Vec::from_iter(untested));
        builder.findings.extend(needed_ignored_files(evidence));
        static_checks::judge(evidence, &mut builder);
        // Apply verifier rulings first, since a ruling on a changed expectation decides whether
        // that test counts as proof.
        review::add_review_findings(evidence, &mut builder);
        if let Some(mut missing) = proof::select(evidence, &mut builder) {
            review::apply_ruling(evidence, &mut missing);
            builder.findings.push(missing);
        }
        review::add_requirement_findings(evidence, &mut builder);
    }
    builder.waive(evidence);
    // These are added after the waivers, since a run with missing trials has too little evidence to
    // accept.
    builder.findings.extend(fatal_failures);
    builder.finish(evidence)
}

/// The findings that come from the diff alone, without running anything.
fn diff_findings(evidence: &Evidence) -> impl Iterator<Item = Finding> {
    let change = &evidence.change;
    let markers = change.conflict_markers.iter().map(|path| {
        Finding::new(FindingKind::ConflictMarker, path, "The patch adds a merge conflict marker.")
    });
    let strays = change.stray_files.iter().map(|path| {
        Finding::new(FindingKind::StrayFile, path, "This new file looks like scratch work.")
    });
    let unparsed = change.unparsed.iter().map(|path| {
        let detail = "It does not parse, so its tests cannot be told from its source.";
        Finding::new(FindingKind::CheckFailed, path, detail)
    });
    let config = change.gate_config_changed.then(|| {
        let detail = "The patch changes the gate's config. The base's was used.";
        Finding::new(FindingKind::GateConfigChanged, crate::config::FILE, detail)
    });
    let programs = change.programs.iter().map(|path| {
        Finding::new(
            FindingKind::StrayFile,
            path,
            "This new file is a compiled program, which nobody can review.",
        )
    });
    let secrets = change.secrets.iter().map(|secret| {
        let place = secret.line.map_or("It".into(), |line| format!("Line {line}"));
        let detail = format!(
            "{place} looks like {}. If it is real, take it out and revoke it.",
            secret.kind
        );
        Finding::new(FindingKind::SecretAdded, &secret.file, detail)
    });
    let loosened = change
        .loosened_checks
        .iter()
        .map(|it| Finding::new(FindingKind::CheckLoosened, &it.file, it.how.join(" ")));
    markers
        .chain(programs)
        .chain(strays)
        .chain(unparsed)
        .chain(config)
        .chain(secrets)
        .chain(loosened)
}

fn loosened_tests(evidence: &Evidence, found: &[Finding]) -> Vec<Finding> {
    let mut rows: Vec<_> = CheckComparison::all(evidence).flat_map(|check| check.rows()).collect();
    rows.retain(|row| row.edit.is_some());
    evidence
        .change
        .test_edits
        .iter()
        .filter_map(|edit| loosened_tests::finding(edit, &rows, found))
        .collect()
}

fn needed_ignored_files(evidence: &Evidence) -> impl Iterator<Item = Finding> {
    let detail = "The checks fail without it, but git ignores it, so no clone will have it. Change \
                  the ignore rule or, if it is generated, name the command that builds it with --build.";
    evidence
        .needed_ignored_files
        .iter()
        .map(move |path| Finding::new(FindingKind::NeedsIgnoredFile, path, detail))
}

/// Findings for failures that kept the trials from being compared: a timeout, a failed build or a
/// missing trial.
fn fatal_failures(evidence: &Evidence) -> Vec<Finding> {
    let limit = humantime::format_duration(evidence.plan.check_timeout());
    let late = evidence.executions.iter().filter(|it| it.is_fatal_timeout()).map(|it| {
        let detail = format!("It passed its time limit of {limit} in the `{}` trial.", it.trial);
        Finding::new(FindingKind::CheckFailed, &it.command, detail).with_output(&it.log)
    });
    let unbuilt = evidence.failed_preparation(Trial::Candidate).map(|it| {
        let detail = format!("It fails on the candidate ({}), so no check could run.", it.exit);
        Finding::new(FindingKind::CheckFailed, &it.command, detail).with_output(&it.log)
    });
    let mut found: Vec<_> = late.chain(unbuilt).collect();
    let ran = |check: &CheckComparison, trial| {
        evidence.execution(trial, check.step(), AttemptKind::First).is_some()
            || evidence.failed_preparation(trial).is_some()
    };
    if found.is_empty() {
        let unrun =
            CheckComparison::all(evidence).filter(|it| !Trial::ALL.iter().all(|&on| ran(it, on)));
        let detail = "The evidence lacks one of its trials.";
        found.extend(
            unrun.map(|it| Finding::new(FindingKind::CheckFailed, &it.check.command, detail)),
        );
    }
    found
}
