//! The `cargo` shim: runs `cargo test` or `cargo nextest run`, and records the results.
//!
//! Cargo runs no tests if any target fails to compile. In that case the targets are run one by one.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use super::coverage::RustCoverage;
use super::invocation::{CargoInvocation, CargoRunner};
use super::targets::{self, CargoTarget, TargetSelector};
use super::{listing, nextest, test_output};
use crate::runners::shim::{ArgumentList, CapturedOutput, RealProgram, ResultRecorder};
use crate::{TestId, TestResult, TestScope, TestStatus};

pub fn run_shim(
    program: &RealProgram,
    arguments: ArgumentList,
    output: &mut dyn Write,
) -> io::Result<u8> {
    let Some(mut invocation) = CargoInvocation::parse(arguments) else { return program.exec() };
    let version = program.version(&invocation.version_query())?;
    let mut recorder = ResultRecorder::start(invocation.runner.name(), version.clone())?;
    invocation.keep_to(&recorder.trace.alone);
    let Some(metadata) = program.query_output(&invocation.metadata_query())? else {
        // Cargo cannot read the manifest. Let it print its own error, and leave the results
        // incomplete.
        return program.exec();
    };
    let targets = targets::list(&metadata, &invocation, &recorder)?;
    if matches!(recorder.scope, TestScope::Except(_)) && invocation.runner == CargoRunner::Cargo {
        let status = listing::run(program, &invocation, &targets, &mut recorder, output)?;
        return recorder.end(status);
    }
    let run = CargoRun {
        tracer: RustCoverage::new(&recorder, &version)?,
        program,
        invocation: &invocation,
        targets: &targets,
        recorder: &mut recorder,
        output,
    };
    let status = run.all()?;
    recorder.end(status)
}

/// The outcome of one call to Cargo.
enum CargoOutcome {
    Ran,
    /// The build failed, with these compiler errors.
    Unbuilt(String),
    /// Cargo did not accept the command line.
    Refused,
}

/// One intercepted test command, which may take several calls to Cargo.
struct CargoRun<'a> {
    tracer: Option<RustCoverage>,
    program: &'a RealProgram,
    invocation: &'a CargoInvocation,
    targets: &'a [CargoTarget],
    recorder: &'a mut ResultRecorder,
    output: &'a mut dyn Write,
}

impl<'a> CargoRun<'a> {
    fn all(mut self) -> io::Result<u8> {
        let selected: Vec<_> = self.targets.iter().filter(|target| target.is_selected).collect();
        if let TestScope::Files(files) = &self.recorder.scope
            && selected
                .iter()
                .any(|it| it.selector == TargetSelector::Doc && files.contains(&it.file))
        {
            // Cargo does not accept `--doc` together with other target options.
            let wanted =
                Vec::from_iter(selected.iter().copied().filter(|it| files.contains(&it.file)));
            self.run_each_target(&wanted)?;
            return Ok(if self.recorder.has_failure() { 101 } else { 0 });
        }
        let (wanted, options) = match self.in_scope(&selected) {
            Some(wanted) if wanted.is_empty() => return Ok(0),
            Some(wanted) => {
                let options =
                    by_selector(&wanted).into_keys().map(TargetSelector::option).collect();
                (wanted, options)
            }
            None => (selected, self.invocation.targets.clone()),
        };
        let (mut outcome, mut status) = self.run_once(&self.invocation.packages, &options)?;
        match (self.tracer.take(), &outcome) {
            (Some(tracer), CargoOutcome::Ran) => tracer.record(self.recorder)?,
            // Some targets do not build with coverage. That must not count against the change, so
            // run again without it.
            (Some(_), _) => {
                (outcome, status) = self.run_once(&self.invocation.packages, &options)?
            }
            (None, _) => {}
        }
        match outcome {
            CargoOutcome::Ran => {}
            CargoOutcome::Refused if !self.recorder.has_old_tests() => {
                self.recorder.mark_incomplete()
            }
            _ if wanted.is_empty() => self.recorder.mark_incomplete(),
            CargoOutcome::Unbuilt(_) | CargoOutcome::Refused => self.run_each_target(&wanted)?,
        }
        Ok(status)
    }

    /// The targets that contain the tests in the scope. `None` if the scope is every test, or one
    /// command cannot select those targets.
    fn in_scope(&self, selected: &[&'a CargoTarget]) -> Option<Vec<&'a CargoTarget>> {
        if let TestScope::Files(files) = &self.recorder.scope {
            let wanted =
                Vec::from_iter(selected.iter().copied().filter(|it| files.contains(&it.file)));
            let is_simple = wanted
                .iter()
                .all(|it| it.selector != TargetSelector::Doc && it.is_run && !it.needs_features);
            // A scope with no Rust file in it may still be read by Rust tests.
            return (is_simple && !wanted.is_empty()).then_some(wanted);
        }
        let TestScope::Tests(tests) = &self.recorder.scope else { return None };
        let holds = |target: &CargoTarget, id: &str| {
            let is_doctest = id.starts_with(&format!("{}::doc[", target.file));
            (target.selector == TargetSelector::Doc) == is_doctest
                && id.split("::").next() == Some(&target.file)
        };
        let mut wanted = selected.to_vec();
        wanted.retain(|target| tests.keys().any(|id| holds(target, id)));
        // Cargo does not accept `--doc` together with other target options.
        let is_doc = |it: &&CargoTarget| it.selector == TargetSelector::Doc;
        (wanted.iter().all(is_doc) || wanted.iter().all(|it| !is_doc(it) && it.is_run))
            .then_some(wanted)
    }

    fn run_each_target(&mut self, wanted: &[&CargoTarget]) -> io::Result<()> {
        let mut unbuildable: HashMap<&str, String> = HashMap::new();
        for (selector, alike) in by_selector(wanted) {
            let mut options = vec![selector.option()];
            options.extend(alike.iter().all(|it| !it.is_run).then(|| "--no-run".into()));
            // First try the check's own package selection. A different one may change the enabled
            // features and rebuild everything.
            let as_written = &self.invocation.packages;
            if alike.len() > 1
                && matches!(self.run_once(as_written, &options)?.0, CargoOutcome::Ran)
            {
                continue;
            }
            for target in &alike {
                let alone = [format!("--package={}", target.package)];
                let packages: &[_] = if alike.len() > 1 { &alone } else { as_written };
                let outcome = match unbuildable.get(target.package.as_str()) {
                    Some(errors) => CargoOutcome::Unbuilt(errors.clone()),
                    None => self.run_once(packages, &options)?.0,
                };
                match outcome {
                    CargoOutcome::Unbuilt(errors) => {
                        if errors.contains(&format!("compile `{}` (lib) due", target.package)) {
                            unbuildable.insert(&target.package, errors.clone());
                        }
                        let result = TestResult::new(
                            TestStatus::Unloaded,
                            TestId::of_file(&target.file),
                            &errors,
                        );
                        self.recorder.result(&target.file, result)?;
                    }
                    CargoOutcome::Refused if !target.needs_features => {
                        self.recorder.mark_incomplete()
                    }
                    CargoOutcome::Ran | CargoOutcome::Refused => {}
                }
            }
        }
        Ok(())
    }

    fn run_once(
        &mut self,
        packages: &[String],
        targets: &[String],
    ) -> io::Result<(CargoOutcome, u8)> {
        let mut command = self.invocation.command(self.program, packages, targets);
        self.tracer.iter().for_each(|tracer| tracer.instrument(&mut command));
        let captured = CapturedOutput::of(command, |line| match test_output::is_message(line) {
            true => Ok(()),
            false => writeln!(self.output, "{line}"),
        })?;
        let ran = match self.invocation.runner {
            CargoRunner::Cargo => test_output::record(&captured, self.targets, self.recorder)?,
            CargoRunner::Nextest => nextest::record(&captured, self.targets, self.recorder)?,
        };
        let outcome = match ran || captured.status == 0 {
            true => CargoOutcome::Ran,
            false => build_errors(&captured).map_or(CargoOutcome::Refused, CargoOutcome::Unbuilt),
        };
        Ok((outcome, captured.status))
    }
}

fn by_selector<'t>(
    targets: &[&'t CargoTarget],
) -> BTreeMap<&'t TargetSelector, Vec<&'t CargoTarget>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    targets.iter().for_each(|target| groups.entry(&target.selector).or_default().push(*target));
    groups
}

fn build_errors(captured: &CapturedOutput) -> Option<String> {
    const FAILURES: [&str; 2] = ["error: could not compile", "error: failed to run custom build"];
    let lines = captured.lines.iter().filter(|line| !test_output::is_message(line));
    let errors: Vec<_> = lines.skip_while(|line| !line.starts_with("error")).cloned().collect();
    let failed = errors.iter().any(|line| FAILURES.iter().any(|it| line.starts_with(it)));
    failed.then(|| errors.join("\n"))
}
