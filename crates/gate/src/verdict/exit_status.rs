//! The rules that judge a check by its exit status, in addition to or instead of per-test results.

use super::classify_test::{self, TestClassification};
use super::comparison::{CheckComparison, TestRow};
use super::proof::PotentialProof;
use super::results::TestState;
use super::{VerdictBuilder, test_findings};
use crate::{FileEditKind, Finding, FindingKind, TestReport, TestScope, TestStatus, Trial};

/// Judges a check that has no per-test results, as a single test that must pass.
pub fn judge_by_exit(check: &CheckComparison, builder: &mut VerdictBuilder) {
    let row = check.exit_row();
    let exit = check.on(Trial::Candidate).first.map(|it| it.exit.to_string()).unwrap_or_default();
    let class = classify(check, &row);
    super::log::classified(&row, class);
    let failed =
        row.candidate.is_red() || row.candidate.state == TestState::Flaky && check.check.must_pass;
    if failed && (class != TestClassification::Regression || check.check.must_pass) {
        let before = if row.base.is_red() { ", as it did on the base" } else { "" };
        let finding = Finding::new(
            FindingKind::CheckFailed,
            row.label,
            format!("It fails ({exit}){before}."),
        );
        builder.findings.push(finding.with_output(row.candidate.output));
    } else {
        builder.findings.extend(test_findings::of_row(check, &row, class));
    }
    if matches!(class, TestClassification::Proves | TestClassification::ExpectationChanged) {
        builder.potential_proof.push(PotentialProof::of_check(check));
    }
    *(if failed { &mut builder.tests.failed } else { &mut builder.tests.passed }) += 1;
    if !check.check.must_pass {
        let note = "gives no per-test results, so weakening inside it may go unseen";
        builder.notes.push(format!("`{}` {note}.", row.label));
    }
}

fn classify(check: &CheckComparison, row: &TestRow) -> TestClassification {
    let is_redefined = check.evidence.change.redefined_checks.contains(&check.index);
    match classify_test::classify(row) {
        // The check's definition was edited. With no per-test results to show otherwise, assume
        // that the edit dropped whatever failed.
        TestClassification::EditedToPass if is_redefined => TestClassification::FailureHidden,
        TestClassification::ExpectationChanged if is_redefined => {
            TestClassification::CheckRedefined
        }
        TestClassification::EditedToPass
            if is_defined_by_new_files(check) && row.is_red_to_green() =>
        {
            TestClassification::Proves
        }
        TestClassification::EditedToPass if is_defined_by_new_files(check) => {
            TestClassification::Unremarkable
        }
        class => class,
    }
}

/// Finds a failing step that the patch removed from a wrapper. A wrapper such as `make test` may
/// run more than test runners, for example a smoke test. If the old wrapper fails for a reason that
/// no test reports and the edited wrapper passes, such a step was dropped or changed.
pub fn dropped_step(check: &CheckComparison) -> Option<Finding> {
    let change = &check.evidence.change;
    let is_edited =
        change.redefined_checks.contains(&check.index) || !change.edited_scripts.is_empty();
    let mut row = check.exit_row();
    for (trial, seen) in
        [(Trial::Base, &mut row.base), (Trial::Held, &mut row.held), (Trial::Red, &mut row.red)]
    {
        let results = check.on(trial);
        let is_unexplained = results.report().is_some_and(|it| it.complete && !explains_exit(it))
            && results.first.is_some_and(|first| first.scope == TestScope::All);
        if !is_unexplained {
            seen.state = TestState::Passed;
        }
    }
    let was_hidden = is_edited && row.held.is_red() && !row.candidate.is_red();
    test_findings::of_row(check, &row, classify(check, &row)).filter(|_| was_hidden)
}

/// Whether failing tests account for a non-zero exit status.
fn explains_exit(report: &TestReport) -> bool {
    report.counts().failed > 0 && !report.exit_withheld
}

/// Whether the check fails on the base only because it needs a test file that the change adds.
fn is_defined_by_new_files(check: &CheckComparison) -> bool {
    let tests = || check.evidence.change.files.iter().filter(|file| file.side.has_tests());
    let is_named = |path: &str| {
        check.check.command.contains(
            path.strip_prefix(&check.check.folder).unwrap_or(path).trim_start_matches('/'),
        )
    };
    tests().all(|file| file.edit == FileEditKind::Added)
        || tests().any(|file| file.edit == FileEditKind::Added && is_named(&file.path))
}

/// Describes what is wrong with the candidate's run as a whole, such as running no tests. `None` if
/// nothing is.
pub fn run_failure(check: &CheckComparison) -> Option<String> {
    let first = check.on(Trial::Candidate).first?;
    let exit = first.exit;
    let Some(report) = &first.report else {
        return Some(format!("It ran no test on the candidate ({exit})."));
    };
    let counts = report.counts();
    let explained = explains_exit(report);
    if !report.complete {
        Some(format!("Its run was cut short ({exit})."))
    } else if counts.passed + counts.failed == 0 {
        Some(format!("It ran no test on the candidate ({exit})."))
    } else if exit.success() && explained {
        Some(format!("It exits 0, but its runner reports {counts}."))
    } else if !exit.success() && !explained {
        Some(format!("It fails ({exit}) for a reason that no test reports."))
    } else if !exit.success() && check.check.must_pass {
        Some(format!("It must pass, and fails ({exit})."))
    } else if counts.passed == 0
        && check.on(Trial::Base).tests().all(|(_, it)| it.status > TestStatus::Passed)
    {
        Some("No test passes, with the change or without it.".into())
    } else {
        None
    }
}
