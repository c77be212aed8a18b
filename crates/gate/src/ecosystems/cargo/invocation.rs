//! Parses a `cargo test` or `cargo nextest run` command line, so that it can be run again with
//! other packages, targets or tests.

use std::process::Command;

use crate::TestId;
use crate::runners::shim::{ArgumentList, RealProgram};

const TARGET_FLAGS: [&str; 7] =
    ["--lib", "--doc", "--bins", "--tests", "--examples", "--benches", "--all-targets"];
const NAMED_TARGETS: [&str; 4] = ["--bin", "--test", "--example", "--bench"];

/// Which of the two test runners a Cargo command uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CargoRunner {
    Cargo,
    Nextest,
}

impl CargoRunner {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cargo => "cargo",
            Self::Nextest => "cargo-nextest",
        }
    }
}

/// A parsed Cargo command line that runs tests.
pub struct CargoInvocation {
    pub runner: CargoRunner,
    /// The options that select packages, each as one word.
    pub packages: Vec<String>,
    /// The options that select targets, each as one word.
    pub targets: Vec<String>,
    /// The arguments before the subcommand, such as `+nightly`.
    lead: Vec<String>,
    options: ArgumentList,
    /// The arguments for the test harness: `--` and all after it.
    for_harness: ArgumentList,
}

impl CargoInvocation {
    /// `None` if the command runs no tests, or asks for machine-readable output that another
    /// program will read.
    pub fn parse(mut options: ArgumentList) -> Option<Self> {
        let mut for_harness = options.split_at_word("--");
        options.take_flag(&["-q", "--quiet", "-v", "-vv", "--verbose"]);
        options.take_values(&["--color"]);
        let is_value = |at: usize| at > 0 && ["--config", "-Z"].contains(&&*options[at - 1]);
        let at =
            (0..options.len()).find(|&at| !options[at].starts_with(['-', '+']) && !is_value(at))?;
        let lead: Vec<_> = options.drain(..at).collect();
        let (runner, words) = match (&*options[0], options.get(1).map(String::as_str)) {
            ("test" | "t", _) => (CargoRunner::Cargo, 1),
            ("nextest", Some("run" | "r")) => (CargoRunner::Nextest, 2),
            _ => return None,
        };
        options.drain(..words);

        let mut formats = options.take_values(&["--message-format"]);
        formats.extend(for_harness.take_values(&["--format"]));
        if options.has(&["--no-run", "--help", "-h", "--archive-file"])
            || for_harness.has(&["--list", "--help", "-h"])
            || formats.iter().any(|format| format.contains("json") || format == "junit")
        {
            return None;
        }
        // Remove the options that would stop the run early, or change the output that we parse.
        const UNCAPTURED: [&str; 3] = ["--nocapture", "--no-capture", "--show-output"];
        options.take_flag(&[
            "--fail-fast",
            "--ff",
            "--no-fail-fast",
            "--nff",
            "--no-output-indent",
        ]);
        options.take_values(&["--max-fail", "--status-level", "--final-status-level"]);
        options.take_values(&["--success-output", "--failure-output"]);
        for_harness.take_flag(&["-q", "--quiet", "--fail-fast"]);
        for_harness.take_values(&["--color"]);
        let uncaptured = options.take_flag(&UNCAPTURED) | for_harness.take_flag(&UNCAPTURED);
        let sets_threads = |word: &String| {
            ["-j", "--jobs", "--test-threads"].iter().any(|it| word.starts_with(it))
        };
        if uncaptured && runner == CargoRunner::Nextest && !options.iter().any(sets_threads) {
            // With `--no-capture`, nextest runs one test at a time. A suite may rely on that, so it
            // is kept.
            options.push("--test-threads=1".into());
        }

        let mut packages =
            take_selection(&mut options, &["--workspace", "--all"], &["--package", "--exclude"]);
        packages.extend(options.take_values(&["-p"]).iter().map(|it| format!("--package={it}")));
        let targets = take_selection(&mut options, &TARGET_FLAGS, &NAMED_TARGETS);
        Some(Self { runner, packages, targets, lead, options, for_harness })
    }

    /// Restricts the run to `tests`. Does nothing if there are none, or if one cannot be selected
    /// by name.
    pub fn keep_to(&mut self, tests: &[TestId]) {
        // A doctest's real name includes its line number, and `main` is our name for a target with
        // no harness.
        if tests.is_empty()
            || tests.iter().any(|it| it.case.is_some() || it.suite.is_empty() && it.name == "main")
        {
            return;
        }
        if self.for_harness.is_empty() {
            self.for_harness.push("--".into());
        }
        self.for_harness.take_flag(&["--exact"]);
        self.for_harness.push("--exact".into());
        self.for_harness.extend(
            tests
                .iter()
                .map(|it| [&it.suite[..], std::slice::from_ref(&it.name)].concat().join("::")),
        );
    }

    pub fn has_harness_arguments(&self) -> bool {
        !self.for_harness.is_empty()
    }

    pub fn version_query(&self) -> Vec<String> {
        match self.runner {
            CargoRunner::Cargo => self.with_lead(&["--version"]),
            CargoRunner::Nextest => self.with_lead(&["nextest", "--version"]),
        }
    }

    pub fn metadata_query(&self) -> Vec<String> {
        let query = self.with_lead(&["metadata", "--no-deps", "--format-version=1"]);
        [query, self.options.only(&["--manifest-path"])].concat()
    }

    pub fn command(
        &self,
        program: &RealProgram,
        packages: &[String],
        targets: &[String],
    ) -> Command {
        let own: &[&str] = match self.runner {
            CargoRunner::Cargo => &["test", "--message-format=json-render-diagnostics"],
            CargoRunner::Nextest => &[
                "nextest",
                "run",
                "--status-level=skip",
                "--final-status-level=none",
                "--success-output=immediate",
                "--failure-output=immediate",
            ],
        };
        let mut command = program.command();
        command.args(self.with_lead(own)).arg("--color=never");
        // Nextest refuses `--no-fail-fast` together with `--no-run`.
        command.args((!targets.iter().any(|it| it == "--no-run")).then_some("--no-fail-fast"));
        command.args(packages).args(targets).args(&*self.options).args(&*self.for_harness);
        command.env("CARGO_TERM_QUIET", "false").env("CARGO_TERM_VERBOSE", "false");
        command.env("RUST_TEST_NOCAPTURE", "0").env_remove("NEXTEST_NO_OUTPUT_INDENT");
        command
    }

    fn with_lead(&self, words: &[&str]) -> Vec<String> {
        self.lead.iter().cloned().chain(words.iter().map(|word| word.to_string())).collect()
    }
}

fn take_selection(options: &mut ArgumentList, flags: &[&str], named: &[&str]) -> Vec<String> {
    let mut selection = options.only(named);
    options.take_values(named);
    selection.extend(options.extract_if(.., |word| flags.contains(&word.as_str())));
    selection
}
