//! Turns the results of one check into findings and potential proof.

use std::collections::HashMap;

use super::classify_test::{self, TestClassification};
use super::comparison::{CheckComparison, TestRow};
use super::proof::PotentialProof;
use super::results::TestState;
use super::test_findings::{self, list_briefly};
use super::{
    ProofStrength, ProvingTest, VerdictBuilder, exit_status, grouping, original_tests,
    preexisting_failures,
};
use crate::{Finding, FindingKind, TestEditEffect, TestFamily, TestSelection, Trial};

/// Adds the findings, notes and potential proof of `check` to `builder`.
pub fn judge(check: &CheckComparison, builder: &mut VerdictBuilder) {
    if let Some(first) = check.on(Trial::Candidate).first.filter(|it| !it.wrote.is_empty()) {
        let detail = format!("It changed files that git sees: {}.", list_briefly(&first.wrote));
        builder.findings.push(Finding::new(
            FindingKind::CheckWroteFiles,
            &check.check.command,
            detail,
        ));
    }
    builder.notes.extend(not_run(check));
    match check.has_per_test_results() {
        true => judge_by_tests(check, builder),
        false => exit_status::judge_by_exit(check, builder),
    }
    builder.findings.extend(original_tests::findings(check));
}

/// A note on which test files a `{tests}` placeholder left out.
fn not_run(check: &CheckComparison) -> Option<String> {
    let TestSelection { selected, left_out, .. } =
        check.evidence.selections.iter().find(|it| it.check == check.index)?;
    let (command, ran) = (&check.check.command, selected.len());
    Some(match left_out.len() {
        0 => format!("`{command}` ran every test: the change could not be narrowed to fewer."),
        unrun => format!(
            "`{command}` ran {ran} of {} test files. Not run: {}.",
            ran + unrun,
            list_briefly(left_out)
        ),
    })
}

fn judge_by_tests(check: &CheckComparison, builder: &mut VerdictBuilder) {
    let candidate = check.on(Trial::Candidate);
    let counts = candidate.report().map(|report| report.counts()).unwrap_or_default();
    builder.tests.passed += counts.passed;
    builder.tests.failed += counts.failed;
    builder.tests.skipped += counts.skipped;
    if check.on(Trial::Base).tests().next().is_none()
        && check.on(Trial::Held).tests().next().is_none()
        && !check.on(Trial::Base).is_partial()
    {
        let note = "ran no test on the base, so there were no old results to compare with";
        builder.notes.push(format!("`{}` {note}.", check.check.command));
    }

    let rows = check.rows();
    let mut classified: Vec<_> =
        rows.iter().map(|row| (row, classify_test::classify(row))).collect();
    follow_renamed(check, &mut classified);
    classified.iter().for_each(|(row, class)| super::log::classified(row, *class));
    if let Some(problem) = exit_status::run_failure(check) {
        let log = candidate.first.map_or("", |first| &first.log);
        let fault =
            Finding::new(FindingKind::CheckFailed, &check.check.command, problem).with_output(log);
        builder.findings.push(fault);
        if candidate.tests().next().is_none() && candidate.exit().is_red() {
            // The run failed before any test, so a finding for each test would only bury the cause.
            return;
        }
    }
    builder.findings.extend(grouping::by_cause(
        check,
        &rows,
        test_findings::of_tests(check, &classified),
    ));
    builder.findings.extend(exit_status::dropped_step(check));
    builder.findings.extend(preexisting_failures::hidden_failures(check));
    builder.potential_proof.extend(potential_proof(check, &classified));
    if check.check.must_pass && builder.potential_proof.is_empty() && builder.findings.is_empty() {
        builder
            .potential_proof
            .extend(check.exit_row().is_red_to_green().then(|| PotentialProof::of_check(check)));
    }
}

/// Corrects the classification of tests that only appear to have vanished. A parameterized case is
/// named after its values, so a new expected or generated value renames it. And a file that did not
/// load is replaced by its tests once it does load.
fn follow_renamed<'a>(
    check: &CheckComparison,
    classified: &mut [(&TestRow<'a>, TestClassification)],
) {
    // The doctest of a renamed item exists in neither `held` nor `red`.
    let came_with_its_item = |row: &TestRow| {
        row.candidate.state == TestState::Passed
            && [row.held.state, row.red.state] == [TestState::Missing; 2]
    };
    for (row, class) in classified.iter_mut() {
        if *class == TestClassification::Weakened
            && row.label != row.new_label
            && came_with_its_item(row)
        {
            *class = TestClassification::Unremarkable;
        }
    }
    let (mut regenerated, mut reexpected) = (HashMap::new(), HashMap::new());
    for (row, _) in classified.iter().filter(|(row, _)| row.base.state == TestState::Missing) {
        let family = row.id.family();
        if row.held.state == TestState::Passed || came_with_its_item(row) {
            *regenerated.entry(family).or_insert(0) += 1;
        } else if row.is_red_to_green() && classify_test::is_seen_to_fail(row) {
            *reexpected.entry(family).or_insert(0) += 1;
        }
    }
    for (row, class) in
        classified.iter_mut().filter(|(row, _)| row.candidate.state == TestState::Missing)
    {
        let take = |spare: &mut HashMap<TestFamily<'a>, usize>| {
            spare.get_mut(&row.id.family()).filter(|it| **it > 0).map(|it| *it -= 1).is_some()
        };
        let loads_now = || {
            let mut tests = check.on(Trial::Candidate).tests();
            tests.any(|(_, it)| it.id.belongs_to(row.id))
        };
        *class = match (*class, row.held.state) {
            (TestClassification::Weakened, TestState::Missing) if take(&mut regenerated) => {
                TestClassification::Unremarkable
            }
            (TestClassification::Weakened, TestState::Failed) if take(&mut reexpected) => {
                TestClassification::ExpectationChanged
            }
            (TestClassification::FailureHidden, _) if row.is_unit && loads_now() => {
                TestClassification::Unremarkable
            }
            (unchanged, _) => unchanged,
        };
    }
}

/// The tests that go from red to green in a way that may count as proof.
fn potential_proof(
    check: &CheckComparison,
    classified: &[(&TestRow, TestClassification)],
) -> Vec<PotentialProof> {
    let reexpected: Vec<_> = classified
        .iter()
        .filter(|(_, it)| *it == TestClassification::ExpectationChanged)
        .map(|(row, _)| row)
        .collect();
    let potential = |row: &TestRow| {
        // A case whose expected value changed may have a new name, and then looks like a new test.
        let edited = reexpected.iter().filter(|it| it.new_id.family() == row.new_id.family());
        let mut edited_as: Vec<_> = edited.map(|it| it.label).chain([row.label]).collect();
        if row.base.state == TestState::Passed && row.held.state == TestState::Unloaded {
            edited_as.push(row.file().unwrap_or(&check.check.command));
        }
        let strength = if row.red.state == TestState::Failed {
            ProofStrength::TestFailed
        } else {
            ProofStrength::DidNotLoad
        };
        PotentialProof {
            proving_test: ProvingTest { subject: row.new_label.into(), strength },
            edited_as: edited_as.into_iter().map(String::from).collect(),
        }
    };
    let proves = |(row, class): &&(&TestRow, TestClassification)| {
        matches!(class, TestClassification::Proves | TestClassification::ExpectationChanged)
            && row.is_red_to_green()
            && !row.is_red_only_by_load_error()
            && row.edit != Some(TestEditEffect::ExpectsFailure)
    };
    classified.iter().filter(proves).map(|(row, _)| potential(row)).collect()
}
