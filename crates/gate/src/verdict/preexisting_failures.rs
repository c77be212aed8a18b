//! Decides whether a test that fails on both the base and the candidate is excused as a
//! pre-existing failure. It is not if the sandbox, or stale build output, may be the cause.

use std::sync::LazyLock;

use proofmark_exec::SandboxKind;
use regex::Regex;

use super::comparison::{CheckComparison, TestRow};
use super::results::{TestObservation, TestState, result_in};
use super::test_findings::list_briefly;
use crate::text::pattern;
use crate::{AttemptKind, Finding, FindingKind, TestResult, TestStatus, Trial};

/// The reason why `row`, which fails on both trees, cannot be excused. `None` if it can.
pub fn why_not_excused(check: &CheckComparison, row: &TestRow) -> Option<String> {
    if !check.on(Trial::Base).is_complete() {
        return Some("It fails, and the base's run was cut short, which excuses nothing.".into());
    }
    if check.evidence.sandbox != SandboxKind::Off && is_sandbox_denial(row.base) {
        return Some(
            "It fails on the base too, but for want of a right that the sandbox withholds, so it \
             may pass elsewhere. Have it write to the project, the home folder or a temporary one, \
             or leave it out of the check."
                .into(),
        );
    }
    let suspects = &check.evidence.suspect_outputs;
    let clean = check.evidence.execution(Trial::Base, check.step(), AttemptKind::Clean);
    let confirmed = clean.and_then(|clean| result_in(clean, row.label)).is_some_and(|result| {
        let reason = TestObservation { output: &result.message, ..row.base }.reason();
        result.status > TestStatus::Passed
            && stable_reason(reason) == stable_reason(row.base.reason())
    });
    // The tests of a file that does not load are absent from the clean run. The file's own row is
    // checked instead.
    let stood_for = !row.is_unit && row.base.state == TestState::Unloaded;
    (!suspects.is_empty() && !confirmed && !stood_for).then(|| {
        format!(
            "It fails on the base too, but that depends on ignored files which may have been built \
             from the candidate ({}). Name the command that builds them, with --build.",
            list_briefly(suspects)
        )
    })
}

/// A failure's reason without the paths, times and ids that differ from run to run.
pub fn stable_reason(reason: &str) -> String {
    let is_steady = |word: &&str| !word.contains(|it: char| it == '/' || it.is_ascii_digit());
    reason.split_whitespace().filter(is_steady).collect()
}

/// Whether two failures give the same reason.
pub fn fails_alike(one: &TestResult, other: &TestResult) -> bool {
    let reason = |it| stable_reason(TestObservation::of(it).reason());
    reason(one) == reason(other)
}

/// Whether the failure looks like the sandbox refusing a write or a permission.
fn is_sandbox_denial(failure: TestObservation) -> bool {
    static READ_ONLY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            "[Rr]ead-only file system|EROFS|ReadOnlyFilesystem|unable to open database file|readonly database",
        )
    });
    static DENIED: LazyLock<Regex> =
        LazyLock::new(|| pattern("[Pp]ermission denied|[Oo]peration not permitted|EACCES|EPERM"));
    // Further down, a test's output also quotes its source, which may well speak of permissions.
    let compares_texts = failure.reason().to_lowercase().starts_with("assert");
    READ_ONLY.is_match(failure.output) || DENIED.is_match(failure.reason()) && !compares_texts
}

/// A finding for a newly missed requirement of the runner, such as a coverage threshold. A
/// pre-existing test failure would otherwise hide it, since the exit status is non-zero anyway.
pub fn hidden_failures(check: &CheckComparison) -> Option<Finding> {
    let [base, candidate] = [Trial::Base, Trial::Candidate].map(|trial| check.on(trial));
    let is_old = |name: &String, amount: f64| {
        base.report().and_then(|it| it.shortfalls.get(name)).is_some_and(|old| amount <= *old)
    };
    let (name, _) =
        candidate.report()?.shortfalls.iter().find(|(name, amount)| !is_old(name, **amount))?;
    // A newly failing test also lowers coverage, and already has a finding of its own.
    let has_new_failure =
        check.rows().iter().any(|row| row.candidate.is_red() && !row.base.is_red());
    let detail = format!("Apart from the tests that failed before, it fails {name}.");
    let finding = Finding::new(FindingKind::CheckFailed, &check.check.command, detail)
        .with_output(&candidate.first?.log);
    (!has_new_failure).then_some(finding)
}
