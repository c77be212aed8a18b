//! Combines all attempts of one check on one tree into a state for each test.

use crate::{
    AttemptKind, Evidence, Execution, PlanStep, TestId, TestReport, TestResult, TestScope,
    TestStatus, Trial,
};

/// A test's state in one trial, taking retries into account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestState {
    Passed,
    Failed,
    Skipped,
    /// The test's file, or the whole project, did not import or compile.
    Unloaded,
    Missing,
    /// The test both passed and failed under the same conditions.
    Flaky,
}

/// The state and output of one test in one trial.
#[derive(Clone, Copy, Debug)]
pub struct TestObservation<'a> {
    pub state: TestState,
    pub output: &'a str,
    pub failed_cases: &'a [String],
}

impl<'a> TestObservation<'a> {
    fn bare(state: TestState, output: &'a str) -> Self {
        Self { state, output, failed_cases: &[] }
    }

    pub fn of(result: &'a TestResult) -> Self {
        let state = match result.status {
            TestStatus::Passed => TestState::Passed,
            TestStatus::Failed => TestState::Failed,
            TestStatus::Skipped => TestState::Skipped,
            TestStatus::Unloaded => TestState::Unloaded,
        };
        Self { state, output: &result.message, failed_cases: &result.failed_cases }
    }

    /// Whether the test failed or did not load.
    pub fn is_red(self) -> bool {
        matches!(self.state, TestState::Failed | TestState::Unloaded)
    }

    /// Whether the test was skipped or is absent.
    pub fn is_gone(self) -> bool {
        matches!(self.state, TestState::Skipped | TestState::Missing)
    }

    /// The first line of the failure message.
    pub fn reason(self) -> &'a str {
        self.output.lines().find(|line| !line.trim().is_empty()).unwrap_or_default().trim()
    }
}

/// All attempts of one check on one tree.
pub struct CheckResults<'a> {
    pub first: Option<&'a Execution>,
    retry: Option<&'a Execution>,
    alone: Vec<&'a Execution>,
    repeat: Option<&'a Execution>,
    unbuilt: Option<&'a Execution>,
    unloaded: Vec<&'a TestResult>,
}

impl<'a> CheckResults<'a> {
    pub fn new(evidence: &'a Evidence, trial: Trial, step: PlanStep) -> Self {
        let unbuilt = evidence.failed_preparation(trial);
        Self { unbuilt, ..Self::of(evidence.executions_of(trial), step) }
    }

    /// Collects the attempts of `step` from `executions`, which must all be on one tree.
    pub fn of(executions: impl IntoIterator<Item = &'a Execution>, step: PlanStep) -> Self {
        let all: Vec<_> = executions.into_iter().collect();
        let attempts = |attempt| {
            all.iter().copied().filter(move |it| it.step == step && it.attempt == attempt)
        };
        let first = attempts(AttemptKind::First).next_back();
        let results = first.into_iter().flat_map(|it| &it.report).flat_map(|it| it.tests.values());
        let stopped =
            all.last().filter(|it| !matches!(it.step, PlanStep::Check(_)) && !it.exit.success());
        Self {
            first,
            retry: attempts(AttemptKind::Retry).next_back(),
            alone: attempts(AttemptKind::Alone).collect(),
            repeat: attempts(AttemptKind::Repeat).next_back(),
            unbuilt: stopped.copied(),
            unloaded: results.filter(|result| result.status == TestStatus::Unloaded).collect(),
        }
    }

    pub fn report(&self) -> Option<&'a TestReport> {
        self.first?.report.as_ref()
    }

    pub fn tests(&self) -> impl Iterator<Item = (&'a String, &'a TestResult)> + use<'a> {
        self.report().into_iter().flat_map(|report| &report.tests)
    }

    pub fn has(&self, label: &str) -> bool {
        self.report().is_some_and(|report| report.tests.contains_key(label))
    }

    pub fn status_of(&self, label: &str) -> Option<TestStatus> {
        Some(result_in(self.first?, label)?.status)
    }

    /// Whether a retry has already run every test of `scope`.
    pub fn has_retried(&self, scope: &TestScope) -> bool {
        let (Some(retry), TestScope::Tests(tests)) = (self.retry, scope) else { return false };
        tests.keys().all(|label| result_in(retry, label).is_some())
    }

    /// Whether the first attempt was told to leave tests out.
    pub fn is_partial(&self) -> bool {
        self.first.is_some_and(|first| matches!(first.scope, TestScope::Except(_)))
    }

    /// Whether the test was rerun by itself.
    pub fn ran_alone(&self, label: &str) -> bool {
        self.alone
            .iter()
            .any(|it| matches!(&it.scope, TestScope::Tests(tests) if tests.contains_key(label)))
    }

    pub fn is_complete(&self) -> bool {
        self.report().is_some_and(|report| report.complete)
    }

    /// The whole check as a single test, judged by its exit status.
    pub fn exit(&self) -> TestObservation<'a> {
        let Some(first) = self.first else { return self.nothing() };
        let state =
            match (first.exit.success(), self.retry.or(self.repeat).map(|it| it.exit.success())) {
                (once, Some(again)) if once != again => TestState::Flaky,
                (true, _) => TestState::Passed,
                (false, _) => TestState::Failed,
            };
        TestObservation::bare(state, &first.log)
    }

    /// The result of one test. `None` if the test was outside this trial's scope.
    pub fn test(&self, label: &str, id: &TestId) -> Option<TestObservation<'a>> {
        if let Some(result) = self.first.and_then(|first| result_in(first, label)) {
            let flaky = self.comparable().is_some_and(|again| disagree(result, again, label));
            let state = if flaky { TestState::Flaky } else { TestObservation::of(result).state };
            return Some(TestObservation { state, ..TestObservation::of(result) });
        }
        let is_left_out = |scope: &TestScope| match scope {
            TestScope::Except(labels) => labels.contains(label),
            TestScope::Tests(tests) => !tests.contains_key(label),
            scope => !scope.may_include(id),
        };
        if self.first.is_some_and(|first| is_left_out(&first.scope)) {
            return None;
        }
        let unit = self.unloaded.iter().find(|unit| id.belongs_to(&unit.id));
        Some(unit.map_or_else(|| self.nothing(), |result| TestObservation::of(result)))
    }

    /// The state of a test that no runner reported: `Unloaded` if the build failed or the run
    /// crashed before any test, and otherwise `Missing`.
    fn nothing(&self) -> TestObservation<'a> {
        let crashed = self.first.filter(|first| {
            !first.exit.success() && !self.is_complete() && self.tests().next().is_none()
        });
        match crashed.or(self.unbuilt) {
            Some(failure) => TestObservation::bare(TestState::Unloaded, &failure.log),
            None => TestObservation::bare(TestState::Missing, ""),
        }
    }

    /// A second attempt that ran at least the same tests as the first, so that a different result
    /// means flakiness.
    fn comparable(&self) -> Option<&'a Execution> {
        let ran = |it: &Execution| it.report.as_ref().map_or(0, |report| report.tests.len());
        self.repeat
            .or(self.retry.filter(|retry| self.first.is_some_and(|it| ran(retry) >= ran(it))))
    }

    pub fn retry_disagrees(&self) -> bool {
        let Some(first) = self.first else { return false };
        self.retry.iter().chain(&self.alone).any(|again| match &first.report {
            Some(report) => report.tests.iter().any(|(label, it)| disagree(it, again, label)),
            None => first.exit.success() != again.exit.success(),
        })
    }

    /// Whether a test changed its result in a narrower rerun. That may be due to test order and not
    /// flakiness, so the whole first attempt must be repeated.
    pub fn needs_repeat(&self) -> bool {
        self.retry_disagrees() && self.comparable().is_none()
    }
}

pub fn result_in<'a>(execution: &'a Execution, label: &str) -> Option<&'a TestResult> {
    execution.report.as_ref()?.tests.get(label)
}

fn disagree(result: &TestResult, again: &Execution, label: &str) -> bool {
    let passes = |result: &TestResult| match result.status {
        TestStatus::Skipped => None,
        status => Some(status == TestStatus::Passed),
    };
    let both = passes(result).zip(result_in(again, label).and_then(passes));
    both.is_some_and(|(once, again)| once != again)
}
