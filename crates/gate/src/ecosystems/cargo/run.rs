//! The `cargo` shim: runs `cargo test` or `cargo nextest run`, and records the results.
//!
//! Cargo runs no tests if any target fails to compile. In that case the targets are run one by one.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use super::coverage::Tracer;
use super::invocation::{Invocation, Runner};
use super::targets::{self, Selector, Target};
use super::{nextest, test_command};
use crate::runners::shim::{Arguments, Program, Recorder, Transcript};
use crate::{Scope, Status, TestId, TestResult};

pub fn stand_in(program: &Program, arguments: Arguments, output: &mut dyn Write) -> io::Result<u8> {
    let Some(mut invocation) = Invocation::parse(arguments) else { return program.take_over() };
    let version = program.version(&invocation.version_query())?;
    let mut recorder = Recorder::start(invocation.runner.name(), version.clone())?;
    invocation.keep_to(&recorder.trace.alone);
    let Some(metadata) = program.ask(&invocation.metadata_query())? else {
        // Cargo cannot read the manifest. Let it print its own error, and leave the results
        // incomplete.
        return program.take_over();
    };
    let targets = targets::list(&metadata, &invocation, &recorder)?;
    let run = Run {
        tracer: Tracer::new(&recorder, &version)?,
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
enum Outcome {
    Ran,
    /// The build failed, with these compiler errors.
    Unbuilt(String),
    /// Cargo did not accept the command line.
    Refused,
}

/// One intercepted test command, which may take several calls to Cargo.
struct Run<'a> {
    tracer: Option<Tracer>,
    program: &'a Program,
    invocation: &'a Invocation,
    targets: &'a [Target],
    recorder: &'a mut Recorder,
    output: &'a mut dyn Write,
}

impl<'a> Run<'a> {
    fn all(mut self) -> io::Result<u8> {
        let selected: Vec<_> = self.targets.iter().filter(|target| target.is_selected).collect();
        let (wanted, options) = match self.in_scope(&selected) {
            Some(wanted) if wanted.is_empty() => return Ok(0),
            Some(wanted) => {
                let options = by_selector(&wanted).into_keys().map(Selector::option).collect();
                (wanted, options)
            }
            None => (selected, self.invocation.targets.clone()),
        };
        let (mut outcome, mut status) = self.once(&self.invocation.packages, &options)?;
        match (self.tracer.take(), &outcome) {
            (Some(tracer), Outcome::Ran) => tracer.record(self.recorder)?,
            // Some targets do not build with coverage. That must not count against the change, so
            // run again without it.
            (Some(_), _) => (outcome, status) = self.once(&self.invocation.packages, &options)?,
            (None, _) => {}
        }
        match outcome {
            Outcome::Ran => {}
            Outcome::Refused if !self.recorder.has_old_tests() => self.recorder.cut_short(),
            _ if wanted.is_empty() => self.recorder.cut_short(),
            Outcome::Unbuilt(_) | Outcome::Refused => self.singly(&wanted)?,
        }
        Ok(status)
    }

    /// The targets that contain the tests in the scope. `None` if the scope is not a list of tests,
    /// or one command cannot select those targets.
    fn in_scope(&self, selected: &[&'a Target]) -> Option<Vec<&'a Target>> {
        let Scope::Tests(tests) = &self.recorder.scope else { return None };
        let holds = |target: &Target, id: &str| {
            let is_doctest = id.starts_with(&format!("{}::doc[", target.file));
            (target.selector == Selector::Doc) == is_doctest
                && id.split("::").next() == Some(&target.file)
        };
        let mut wanted = selected.to_vec();
        wanted.retain(|target| tests.keys().any(|id| holds(target, id)));
        // Cargo does not accept `--doc` together with other target options.
        let is_doc = |it: &&Target| it.selector == Selector::Doc;
        (wanted.iter().all(is_doc) || wanted.iter().all(|it| !is_doc(it) && it.is_run))
            .then_some(wanted)
    }

    fn singly(&mut self, wanted: &[&Target]) -> io::Result<()> {
        let mut unbuildable: HashMap<&str, String> = HashMap::new();
        for (selector, alike) in by_selector(wanted) {
            let mut options = vec![selector.option()];
            options.extend(alike.iter().all(|it| !it.is_run).then(|| "--no-run".into()));
            // First try the check's own package selection. A different one may change the enabled
            // features and rebuild everything.
            let as_written = &self.invocation.packages;
            if alike.len() > 1 && matches!(self.once(as_written, &options)?.0, Outcome::Ran) {
                continue;
            }
            for target in &alike {
                let alone = [format!("--package={}", target.package)];
                let packages: &[_] = if alike.len() > 1 { &alone } else { as_written };
                let outcome = match unbuildable.get(target.package.as_str()) {
                    Some(errors) => Outcome::Unbuilt(errors.clone()),
                    None => self.once(packages, &options)?.0,
                };
                match outcome {
                    Outcome::Unbuilt(errors) => {
                        if errors.contains(&format!("compile `{}` (lib) due", target.package)) {
                            unbuildable.insert(&target.package, errors.clone());
                        }
                        let result = TestResult::new(
                            Status::Unloaded,
                            TestId::of_file(&target.file),
                            &errors,
                        );
                        self.recorder.result(&target.file, result)?;
                    }
                    Outcome::Refused if !target.needs_features => self.recorder.cut_short(),
                    Outcome::Ran | Outcome::Refused => {}
                }
            }
        }
        Ok(())
    }

    fn once(&mut self, packages: &[String], targets: &[String]) -> io::Result<(Outcome, u8)> {
        let mut command = self.invocation.command(self.program, packages, targets);
        self.tracer.iter().for_each(|tracer| tracer.instrument(&mut command));
        let transcript = Transcript::of(command, |line| match test_command::is_message(line) {
            true => Ok(()),
            false => writeln!(self.output, "{line}"),
        })?;
        let ran = match self.invocation.runner {
            Runner::Cargo => test_command::record(&transcript, self.targets, self.recorder)?,
            Runner::Nextest => nextest::record(&transcript, self.targets, self.recorder)?,
        };
        let outcome = match ran || transcript.status == 0 {
            true => Outcome::Ran,
            false => build_errors(&transcript).map_or(Outcome::Refused, Outcome::Unbuilt),
        };
        Ok((outcome, transcript.status))
    }
}

fn by_selector<'t>(targets: &[&'t Target]) -> BTreeMap<&'t Selector, Vec<&'t Target>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    targets.iter().for_each(|target| groups.entry(&target.selector).or_default().push(*target));
    groups
}

fn build_errors(transcript: &Transcript) -> Option<String> {
    const FAILURES: [&str; 2] = ["error: could not compile", "error: failed to run custom build"];
    let lines = transcript.lines.iter().filter(|line| !test_command::is_message(line));
    let errors: Vec<_> = lines.skip_while(|line| !line.starts_with("error")).cloned().collect();
    let failed = errors.iter().any(|line| FAILURES.iter().any(|it| line.starts_with(it)));
    failed.then(|| errors.join("\n"))
}
