//! Measures which changed lines the checks ran, and which tests ran them.
//!
//! The candidate's first run is traced, which is usually enough. If the trace cannot say which test
//! ran a line, that test is run again by itself. If a file has no line coverage, or a test seems to
//! run no changed line, failures are injected into the changed code (the `spoiled` scenario) to see
//! which tests then fail.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proofmark_repo::{Isolation, TreeId};
use tracing::debug;

use super::runner::{TrialRunner, TrialSpec};
use crate::change::{ChangedCode, SourceFile, is_test_module};
use crate::runners::trace::CoverageHits;
use crate::verdict::{CheckComparison, CheckResults, TestState};
use crate::{
    AttemptKind, Coverage, CoverageMethod, Evidence, Execution, ExecutionPurpose, FileCoverage,
    PlanStep, Result, SourceChangeKind, TestResult, TestScope, TestStatus, Trial, ecosystems,
};

/// The most tests that are rerun by themselves. A single `spoiled` run covers any others.
const MOST_ALONE: usize = 5;

/// The labels of tests that go from red to green, by the index of their check.
type LabelsByCheck = BTreeMap<usize, BTreeSet<String>>;

/// Works out the change's coverage, adding any further runs that this needs to `evidence`.
pub fn measure(
    runner: &TrialRunner,
    code: &ChangedCode,
    evidence: &mut Evidence,
) -> Result<Coverage> {
    let first =
        || evidence.executions_of(Trial::Candidate).filter(|it| it.attempt == AttemptKind::First);
    let opened: BTreeSet<_> = first().flat_map(|it| it.observed.opened.clone()).collect();
    let files = code.files.iter().map(|file| from_first_run(file, &opened, first())).collect();
    let unrun_tests = unrun_tests(code, &opened, evidence);
    let coverage =
        Coverage { substance: code.substance, files, exercising: BTreeSet::new(), unrun_tests };
    let mut measurement = CoverageMeasurement { runner, code, coverage, opened };
    if code.substance == SourceChangeKind::Code {
        measurement.read_first_run(evidence);
        measurement.run_tests_alone(evidence)?;
    }
    measurement.spoil(evidence)?;
    let coverage = measurement.coverage;
    for FileCoverage { path, method, ran, lines, never_ran } in &coverage.files {
        debug!(path, ?method, ran, lines = lines.len(), never_ran = never_ran.len(), "coverage");
    }
    debug!(
        change = ?coverage.substance,
        tests_that_run_it = coverage.exercising.len(),
        unrun_test_files = ?coverage.unrun_tests,
        "measured the coverage of the change"
    );
    Ok(coverage)
}

/// Whether `tests` are one test, with its cases and sub-tests.
pub fn are_one_test(tests: &[(&String, &TestResult)]) -> bool {
    tests.iter().any(|(_, outer)| tests.iter().all(|(_, it)| it.id.is_within(&outer.id)))
}

fn from_first_run<'e>(
    file: &SourceFile,
    opened: &BTreeSet<String>,
    runs: impl Iterator<Item = &'e Execution>,
) -> FileCoverage {
    let traced: Vec<_> = runs.filter_map(|run| run.observed.hits.points.get(&file.path)).collect();
    let has_run =
        |point: &Option<usize>| point.is_some_and(|it| traced.iter().any(|ran| ran.contains(&it)));
    let lines = file.lines.keys().copied().collect();
    let mut coverage = FileCoverage {
        path: file.path.clone(),
        method: CoverageMethod::Lines,
        ran: false,
        lines,
        never_ran: Vec::new(),
    };
    if traced.is_empty() {
        coverage.set_whole_file_result(CoverageMethod::Opened, opened.contains(&file.path));
    } else {
        coverage.ran = traced.iter().any(|ran| !ran.is_empty());
        coverage.never_ran =
            file.lines.iter().filter(|(_, it)| !has_run(it)).map(|(line, _)| *line).collect();
    }
    coverage
}

impl FileCoverage {
    /// Records a result from a method that measures only the whole file, not its lines.
    fn set_whole_file_result(&mut self, method: CoverageMethod, ran: bool) {
        (self.method, self.ran) = (method, ran);
        self.never_ran = if ran { Vec::new() } else { self.lines.clone() };
    }
}

fn unrun_tests(code: &ChangedCode, opened: &BTreeSet<String>, evidence: &Evidence) -> Vec<String> {
    let reports: Option<Vec<_>> = CheckComparison::all(evidence)
        .filter(|it| !it.check.must_pass || it.has_per_test_results())
        .map(|it| it.on(Trial::Candidate).report())
        .collect();
    let results = || reports.iter().flatten().flat_map(|report| report.tests.values());
    // Files are matched by stem, since `dist/a.test.js` may be built from `src/a.test.ts`.
    let stems: Option<BTreeSet<_>> =
        results().map(|it| Path::new(it.id.file.as_ref()?).file_stem()).collect();
    // Being opened does not show that a test file ran: linters and test discovery open files too.
    let is_unreported = |path: &Path| {
        let is_named = is_test_module(path)
            && ecosystems::of_file(path).is_some_and(|it| it.syntax().is_some());
        is_named
            && stems.as_ref().is_some_and(|it| {
                !it.is_empty() && path.file_stem().is_some_and(|stem| !it.contains(stem))
            })
    };
    let unrun = code.tests.iter().filter(|(path, defines_tests)| {
        !opened.contains(path) || *defines_tests && is_unreported(path.as_ref())
    });
    unrun.map(|(path, _)| path.clone()).collect()
}

/// The state of one coverage measurement, which each further run refines.
struct CoverageMeasurement<'a, 'gate> {
    runner: &'a TrialRunner<'gate>,
    code: &'a ChangedCode,
    coverage: Coverage,
    opened: BTreeSet<String>,
}

impl CoverageMeasurement<'_, '_> {
    fn proves(&self, file: &str, point: usize) -> bool {
        self.code.file(file).and_then(|it| it.points.get(point)).is_some_and(|it| it.proves)
    }

    fn runs_changed_code(&self, hits: &CoverageHits) -> bool {
        hits.points
            .iter()
            .any(|(file, points)| points.iter().any(|&point| self.proves(file, point)))
    }

    /// The tests that go from red to green but have not yet been seen to run changed code.
    fn unconfirmed(&self, evidence: &Evidence) -> LabelsByCheck {
        let of_check = |check: CheckComparison| {
            let mut labels = check.red_to_green();
            labels.retain(|label| {
                self.code.substance == SourceChangeKind::Code
                    && !self.coverage.exercising.contains(*label)
            });
            (!labels.is_empty())
                .then(|| (check.index, labels.into_iter().map(String::from).collect()))
        };
        CheckComparison::all(evidence).filter_map(of_check).collect()
    }

    /// Confirms the tests that the candidate's traced runs so far show to run changed code.
    fn read_first_run(&mut self, evidence: &Evidence) {
        let alone =
            evidence.executions_of(Trial::Candidate).filter(|it| it.attempt == AttemptKind::Alone);
        alone.for_each(|execution| self.read_run_alone(execution));
        for (index, labels) in self.unconfirmed(evidence) {
            let Some(first) =
                evidence.execution(Trial::Candidate, PlanStep::Check(index), AttemptKind::First)
            else {
                continue;
            };
            let hits = &first.observed.hits;
            let exercises = |label: &String| match hits.by_test.get(label) {
                Some(ran) => ran.iter().any(|(file, point)| self.proves(file, *point)),
                None => *label == first.command && self.runs_changed_code(hits),
            };
            let exercising: Vec<_> = labels.into_iter().filter(exercises).collect();
            self.coverage.exercising.extend(exercising);
        }
    }

    /// Runs each unconfirmed test by itself, with tracing. That run also serves as the test's retry
    /// for flakiness.
    fn run_tests_alone(&mut self, evidence: &mut Evidence) -> Result<()> {
        let mut spec =
            TrialSpec::new(Trial::Candidate, &evidence.trees.candidate, AttemptKind::Alone);
        for (index, labels) in self.unconfirmed(evidence) {
            let first =
                evidence.execution(Trial::Candidate, PlanStep::Check(index), AttemptKind::First);
            let first = first.filter(|it| self.runs_changed_code(&it.observed.hits));
            // A runner that is read only through JUnit XML cannot be told which tests to run.
            let Some(report) =
                first.and_then(|it| it.report.as_ref()).filter(|it| !it.runners.is_empty())
            else {
                continue;
            };
            let mut tests: Vec<_> =
                labels.iter().filter_map(|it| report.tests.get_key_value(it)).collect();
            tests.sort_by_key(|(_, result)| (result.id.suite.len(), result.id.case.is_some()));
            while let Some((_, outer)) =
                tests.first().copied().filter(|_| spec.checks.len() < MOST_ALONE)
            {
                let together: Vec<_> =
                    tests.extract_if(.., |(_, it)| it.id.is_within(&outer.id)).collect();
                let scope =
                    together.iter().map(|(label, it)| ((*label).clone(), it.id.file.clone()));
                spec.checks.push((index, TestScope::Tests(scope.collect())));
                spec.ids
                    .extend(together.iter().map(|(label, it)| ((*label).clone(), it.id.clone())));
            }
        }
        for execution in self.runner.run(&spec)? {
            self.read_run_alone(&execution);
            evidence.executions.push(execution);
        }
        Ok(())
    }

    fn read_run_alone(&mut self, execution: &Execution) {
        if let TestScope::Tests(tests) = &execution.scope
            && self.runs_changed_code(&execution.observed.hits)
            && execution.report.as_ref().is_some_and(|it| !it.runners.is_empty())
        {
            self.coverage.exercising.extend(tests.keys().cloned());
        }
    }

    /// Runs the `spoiled` scenario for the files and tests that tracing could not account for.
    fn spoil(&mut self, evidence: &mut Evidence) -> Result<()> {
        let code = self.code;
        let opened =
            code.files.iter().filter(|it| it.spoiled.is_some() && self.opened.contains(&it.path));
        let is_traced = |file: &&SourceFile| {
            self.coverage.file(&file.path).is_some_and(|it| it.method == CoverageMethod::Lines)
        };
        let (mut traced, untraced): (Vec<_>, Vec<_>) = opened.partition(is_traced);
        // Files that are spoiled as a whole no longer compile, which would keep the others from
        // running. So the two groups run separately.
        let (whole, by_statement): (Vec<_>, Vec<_>) =
            untraced.into_iter().partition(|it| it.points.is_empty());
        // With in-place isolation, build output from spoiled code would stay in the user's tree
        // unless a later trial rebuilds it. A later trial is certain only if some test is
        // unconfirmed.
        let may_spoil = self.runner.gate.workspaces.isolation() != Isolation::InPlace
            || !self.unconfirmed(evidence).is_empty();
        for files in [whole, by_statement].iter().filter(|it| !it.is_empty() && may_spoil) {
            let passing = CheckComparison::all(evidence).filter(|it| it.has_a_pass());
            let checks: Vec<_> = passing.map(|it| (it.index, TestScope::All)).collect();
            if !checks.is_empty() {
                let noticed = self.try_spoiled(files, checks, false, evidence)?;
                self.set_whole_file_result(files, noticed);
            }
        }

        // Tracing misses a process that a test starts with a cleared environment, since no hook is
        // loaded there. So spoil the traced files too, for tests that are still unconfirmed.
        traced.retain(|file| file.changes_logic);
        let unconfirmed = self.unconfirmed(evidence);
        if !traced.is_empty() && !unconfirmed.is_empty() {
            let scope = |(index, labels): (usize, BTreeSet<String>)| {
                let files: BTreeMap<_, _> = labels
                    .into_iter()
                    .map(|it| (it.clone(), evidence.file_of(&it).map(String::from)))
                    .collect();
                let is_whole = files.contains_key(&evidence.plan.checks[index].command);
                (index, if is_whole { TestScope::All } else { TestScope::Tests(files) })
            };
            let checks = unconfirmed.into_iter().map(scope).collect();
            let is_unseen = self.coverage.exercising.is_empty();
            self.try_spoiled(&traced, checks, true, evidence)?;
            if is_unseen && !self.coverage.exercising.is_empty() {
                self.set_whole_file_result(&traced, true);
            }
        }
        Ok(())
    }

    fn set_whole_file_result(&mut self, files: &[&SourceFile], ran: bool) {
        let named = self
            .coverage
            .files
            .iter_mut()
            .filter(|it| files.iter().any(|file| file.path == it.path));
        named.for_each(|file| file.set_whole_file_result(CoverageMethod::Spoiled, ran));
    }

    /// Runs `checks` with failures injected into `files`, and returns whether any check noticed. If
    /// `must_load` is set, a test that no longer loads does not count as noticing.
    fn try_spoiled(
        &mut self,
        files: &[&SourceFile],
        checks: Vec<(usize, TestScope)>,
        must_load: bool,
        evidence: &mut Evidence,
    ) -> Result<bool> {
        let tree = self.spoiled_tree(files, &evidence.trees.candidate)?;
        let executions = self.runner.run(&TrialSpec {
            checks,
            ..TrialSpec::new(ExecutionPurpose::Spoiled, &tree, AttemptKind::First)
        })?;
        let (unconfirmed, mut noticed) = (self.unconfirmed(evidence), false);
        let is_by_statement = files.iter().all(|file| !file.points.is_empty());
        for check in CheckComparison::all(evidence) {
            let spoiled = CheckResults::of(&executions, check.step());
            let fails = |label: &str| {
                let state =
                    match check.on(Trial::Candidate).report().and_then(|it| it.tests.get(label)) {
                        // No test ran, perhaps because a linter rejected the injected code first.
                        // That shows nothing.
                        Some(_) if is_by_statement && spoiled.report().is_none() => None,
                        Some(result) => spoiled.test(label, &result.id).map(|seen| seen.state),
                        None => Some(spoiled.exit().state),
                    };
                state == Some(TestState::Failed) || state == Some(TestState::Unloaded) && !must_load
            };
            let candidate = check.on(Trial::Candidate);
            let mut passed = candidate.tests().filter(|(_, it)| it.status == TestStatus::Passed);
            let exit_counts =
                !is_by_statement || candidate.report().is_none() && !check.check.must_pass;
            // A test that already failed can still show that it ran the code, by the injected
            // message.
            noticed |= spoiled
                .tests()
                .any(|(_, it)| is_by_statement && it.message.contains("spoiled by Proofmark"));
            noticed |= passed.any(|(label, _)| fails(label))
                || exit_counts
                    && candidate.exit().state == TestState::Passed
                    && fails(&check.check.command);
            if files.iter().any(|file| file.changes_logic) {
                self.coverage.exercising.extend(
                    unconfirmed
                        .get(&check.index)
                        .into_iter()
                        .flatten()
                        .filter(|it| fails(it))
                        .cloned(),
                );
            }
        }
        let paths = Vec::from_iter(files.iter().map(|file| &file.path));
        debug!(?paths, noticed, "ran the checks on spoiled code");
        evidence.executions.extend(executions);
        Ok(noticed)
    }

    fn spoiled_tree(&self, files: &[&SourceFile], candidate: &TreeId) -> Result<TreeId> {
        let (store, mut edits) = (self.runner.gate.workspaces.repository().store(), Vec::new());
        for file in files {
            if let Some((entry, text)) =
                store.entry(candidate, file.path.as_ref())?.zip(file.spoiled.as_ref())
            {
                edits.push((
                    file.path.clone().into(),
                    Some(store.with_content(&entry, text.as_bytes())?),
                ));
            }
        }
        Ok(store.edit(candidate, &edits)?)
    }
}
