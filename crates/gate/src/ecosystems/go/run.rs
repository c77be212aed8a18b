//! The `go` shim: runs `go test` and records the results.
//!
//! One test file that does not compile, or one test that panics, stops its whole package. The rest
//! of the package is then run again without that file or test.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::LazyLock;

use regex::Regex;
use tempfile::NamedTempFile;

use super::coverage::GoCoverage;
use super::events::{self, GoResults, PackageResults};
use super::invocation::GoInvocation;
use super::packages::{self, GoPackage};
use crate::runners::shim::{ArgumentList, CapturedOutput, RealProgram, ResultRecorder};
use crate::text::pattern;
use crate::{TestId, TestResult, TestScope, TestStatus};

static ERROR_IN_TEST_FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:vet: )?(?:\S*/)?([^/\s]+_test\.go):\d+:\d+: "));

pub fn run_shim(
    program: &RealProgram,
    arguments: ArgumentList,
    output: &mut dyn Write,
) -> io::Result<u8> {
    let Some(invocation) = GoInvocation::parse(arguments) else { return program.exec() };
    let mut recorder = ResultRecorder::start("go", program.version(&["version".into()])?)?;
    let Some(listing) =
        program.query_output(&[invocation.list_query(), invocation.packages.clone()].concat())?
    else {
        // Go cannot read the module. Let it print its own error, and leave the results incomplete.
        return program.exec();
    };
    let packages = packages::list(&listing, &recorder)?;
    let status =
        GoRun { program, invocation, recorder: &mut recorder, output, status: 0 }.all(&packages)?;
    recorder.end(status)
}

/// One intercepted `go test` command, which may take several calls to Go.
struct GoRun<'a> {
    program: &'a RealProgram,
    invocation: GoInvocation,
    recorder: &'a mut ResultRecorder,
    output: &'a mut dyn Write,
    status: u8,
}

impl GoRun<'_> {
    fn all(mut self, listed: &[GoPackage]) -> io::Result<u8> {
        let is_to_come = |package: &GoPackage| !package.exists && self.recorder.has_old_tests();
        let in_scope =
            |package: &&GoPackage| package.is_in(&self.recorder.scope) && !is_to_come(package);
        let wanted: Vec<_> = listed.iter().filter(in_scope).collect();
        let patterns = match wanted.len() {
            all if all == listed.len() => self.invocation.packages.clone(),
            0 => return Ok(0),
            _ => wanted.iter().map(|package| package.import_path.clone()).collect(),
        };
        let names = names_in(&self.recorder.scope, &wanted);
        let tracer =
            GoCoverage::new(self.program, self.invocation.list_query(), listed, self.recorder)?;
        let options = tracer.as_ref().map(GoCoverage::options).unwrap_or_default();
        let has_own_coverage = self.invocation.has_coverage();
        let mut results = self.run_once(
            &patterns,
            names.as_ref(),
            if has_own_coverage { &[] } else { &options },
        )?;
        // Coverage is usable only if every package ran to its end, since counters are written at
        // exit.
        let is_whole = |results: &GoResults| {
            wanted.iter().all(|package| {
                let outcome = results.packages.get(&package.import_path);
                outcome.is_some_and(|it| !it.is_unloaded() && !it.crashed())
            })
        };
        if tracer.is_some() && !has_own_coverage && !is_whole(&results) {
            // Older versions of Go link each covered package into every test program, where its
            // `init` may fail. Our coverage options would be the cause, so run again without them.
            self.status = 0;
            results = self.run_once(&patterns, names.as_ref(), &[])?;
        }
        if let Some(tracer) = tracer.filter(|_| is_whole(&results)) {
            if has_own_coverage {
                // A run can write only one profile, and the check needs its own. Ours takes a
                // separate run.
                let plain = self.invocation.without_coverage();
                CapturedOutput::of(
                    plain.command(self.program, &patterns, names.as_ref(), &options),
                    |_| Ok(()),
                )?;
            }
            tracer.record(self.recorder)?;
        }
        for package in wanted {
            let first = results.packages.remove(&package.import_path).unwrap_or_default();
            self.finish(package, first, names.clone())?;
        }
        Ok(self.status)
    }

    /// Records `outcome`, then reruns the package until every test has a result or no progress is
    /// made.
    fn finish(
        &mut self,
        package: &GoPackage,
        mut outcome: PackageResults,
        names: Option<BTreeSet<String>>,
    ) -> io::Result<()> {
        let mut left = names.unwrap_or_else(|| package.tests.keys().cloned().collect());
        left.retain(|name| package.tests.contains_key(name) && self.invocation.selects(name));
        let mut unloaded = BTreeSet::new();
        // Go's build errors do not always name their package, so a package is rerun alone before
        // any file is blamed.
        let mut is_alone = false;
        loop {
            if outcome.is_unloaded() {
                if is_alone
                    && !self.record_unloaded_files(package, &outcome.output, &mut unloaded)?
                {
                    let result = TestResult::new(
                        TestStatus::Unloaded,
                        TestId { suite: vec![package.folder.clone()], ..TestId::default() },
                        &outcome.explain(),
                    );
                    return self.recorder.result(&package.folder, result);
                }
                left.retain(|name| !unloaded.contains(&package.tests[name]));
            } else {
                let (before, crashed) = (left.len(), outcome.crashed());
                let tests = outcome.into_tests(|name| package.declares(name));
                for (name, status, message) in &tests {
                    left.remove(name);
                    self.record(package, name, *status, message)?;
                }
                if !crashed && !is_alone {
                    self.try_test_main(package, &tests)?;
                }
                if !crashed || left.is_empty() {
                    return Ok(());
                } else if left.len() == before {
                    self.recorder.mark_incomplete();
                    return Ok(());
                }
            }
            outcome = self.run_package(package, &left, &unloaded)?;
            is_alone = true;
        }
    }

    fn record(
        &mut self,
        package: &GoPackage,
        name: &str,
        status: TestStatus,
        message: &str,
    ) -> io::Result<()> {
        let result = TestResult::new(status, package.id_of(name), message);
        self.recorder.result(&format!("{}::{name}", package.folder), result)
    }

    /// Checks whether `TestMain` fails the package after its tests, as a leak check does. A failing
    /// test hides that, so the passing tests are run again by themselves.
    fn try_test_main(
        &mut self,
        package: &GoPackage,
        tests: &[(String, TestStatus, String)],
    ) -> io::Result<()> {
        let with = |wanted| {
            tests.iter().filter(move |it| it.1 == wanted && package.tests.contains_key(&it.0))
        };
        let passed: BTreeSet<_> = with(TestStatus::Passed).map(|it| it.0.clone()).collect();
        if !package.has_test_main
            || self.recorder.scope != TestScope::All
            || with(TestStatus::Failed).count() == 0
            || passed.is_empty()
        {
            return Ok(());
        }
        let again = self
            .run_package(package, &passed, &BTreeSet::new())?
            .into_tests(|name| package.declares(name));
        let mut own = again.iter().filter(|(name, ..)| name == "TestMain");
        own.try_for_each(|(name, status, message)| self.record(package, name, *status, message))
    }

    /// Records the test files that `errors` mention as not loading, and adds them to `unloaded`.
    /// Returns whether any was new.
    fn record_unloaded_files(
        &mut self,
        package: &GoPackage,
        errors: &[String],
        unloaded: &mut BTreeSet<String>,
    ) -> io::Result<bool> {
        let mut blamed: BTreeMap<String, String> = BTreeMap::new();
        for line in errors {
            if let Some(found) = ERROR_IN_TEST_FILE.captures(line) {
                *blamed.entry(found[1].into()).or_default() += &format!("{line}\n");
            }
        }
        blamed.retain(|name, _| unloaded.insert(name.clone()));
        for (name, message) in &blamed {
            let file = package.path_of(name);
            self.recorder.result(
                &file,
                TestResult::new(TestStatus::Unloaded, TestId::of_file(&file), message),
            )?;
        }
        Ok(!blamed.is_empty())
    }

    fn run_package(
        &mut self,
        package: &GoPackage,
        names: &BTreeSet<String>,
        without: &BTreeSet<String>,
    ) -> io::Result<PackageResults> {
        let overlay = NamedTempFile::new()?;
        let mut options = Vec::new();
        if !without.is_empty() {
            let deleted: BTreeMap<_, _> =
                without.iter().map(|it| (package.dir.join(it), "")).collect();
            serde_json::to_writer(&overlay, &BTreeMap::from([("Replace", deleted)]))?;
            // Older versions of `go vet` ignore an overlay, and would still see the removed files.
            options = vec![format!("-overlay={}", overlay.path().display()), "-vet=off".into()];
        }
        let patterns = match package.is_loose_files() {
            true => self.invocation.packages.clone(),
            false => vec![package.import_path.clone()],
        };
        let mut results = self.run_once(&patterns, Some(names), &options)?;
        let mut outcome = results.packages.remove(&package.import_path).unwrap_or_default();
        outcome.output.splice(..0, results.build_output);
        Ok(outcome)
    }

    fn run_once(
        &mut self,
        patterns: &[String],
        names: Option<&BTreeSet<String>>,
        options: &[String],
    ) -> io::Result<GoResults> {
        let command = self.invocation.command(self.program, patterns, names, options);
        let captured = CapturedOutput::of(command, |line| match self.invocation.prints_json {
            true => writeln!(self.output, "{line}"),
            false => write!(self.output, "{}", events::as_text(line)),
        })?;
        self.status = self.status.max(captured.status);
        Ok(events::parse(&captured.lines))
    }
}

/// The names of the top-level tests in `scope`. `None` if the scope is not a list of tests, or
/// includes a whole package or file of `packages`.
fn names_in(scope: &TestScope, packages: &[&GoPackage]) -> Option<BTreeSet<String>> {
    let TestScope::Tests(tests) = scope else { return None };
    let ours = tests.keys().filter(|id| packages.iter().any(|package| package.holds(id)));
    ours.map(|id| Some(id.split_once("::")?.1.split('/').next()?.to_owned())).collect()
}
