//! The output of a finished command, and assertions on it.

use std::fmt;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

/// A finished command. Each assertion returns `self`, so that they can be chained.
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.stdout.lines().last().filter(|line| line.starts_with('{'));
        write!(f, "exit {:?}\n{}\n{}", self.code, self.stderr, last.unwrap_or(&self.stdout))
    }
}

impl Ran {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that stdout or stderr contains `words`.
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in {self}"
        );
        self
    }

    /// Asserts the exit code, and that stderr has exactly one `Error:` line, which contains
    /// `words`, and exactly one `Hint:` line.
    #[track_caller]
    pub fn fails(&self, code: i32, words: &str) -> &Self {
        let starting = |label| self.stderr.lines().filter(move |line| line.starts_with(label));
        assert_eq!((starting("Error: ").count(), starting("Hint: ").count()), (1, 1), "{self}");
        assert!(starting("Error: ").all(|line| line.contains(words)), "no {words:?} in {self}");
        self.exits(code)
    }

    /// Parses each line of the `--json` output.
    pub fn lines(&self) -> Vec<Value> {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        self.stdout.lines().map(parse).collect()
    }

    /// The lines of the `--json` output whose `type` is `kind`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.lines().into_iter().filter(|line| line["type"] == kind).collect()
    }

    /// The last line of the `--json` output.
    #[track_caller]
    pub fn result(&self) -> Value {
        self.lines().pop().unwrap_or_else(|| panic!("no result in {self}"))
    }

    /// The path of the receipt's folder, from the `started` event.
    pub fn receipt(&self) -> PathBuf {
        self.events("started")[0]["receipt"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn accepted(&self) -> &Self {
        assert_eq!(self.exits(0).result()["outcome"], "accepted", "{self}");
        self
    }

    /// Asserts that the change was accepted, and that exactly these tests or checks fail without
    /// the change and pass with it.
    #[track_caller]
    pub fn proved_by(&self, subjects: &[&str]) -> &Self {
        let verdict = self.accepted().result();
        let proof: Vec<_> =
            verdict["proof"].as_array().unwrap().iter().map(|it| &it["subject"]).collect();
        assert_eq!(proof, subjects, "{self}");
        assert_eq!(verdict["proved"], !subjects.is_empty());
        self
    }

    /// Asserts a rejection with exactly these blocking findings, each as `kind: subject`.
    #[track_caller]
    pub fn rejected(&self, blockers: &[&str]) -> &Self {
        let verdict = self.exits(3).result();
        assert_eq!(verdict["outcome"], "submission_gate_rejection");
        assert_eq!(verdict["blockers"], serde_json::json!(blockers), "{self}");
        self
    }

    /// Asserts that the verdict has exactly these warnings, each as `kind: subject`.
    #[track_caller]
    pub fn warns(&self, warnings: &[&str]) -> &Self {
        let verdict = self.result();
        let findings = verdict["findings"].as_array().unwrap().iter();
        let found = findings.filter(|it| it["blocking"] == false && it["waived"] == false);
        let named = |it: &Value| {
            format!("{}: {}", it["kind"].as_str().unwrap(), it["subject"].as_str().unwrap())
        };
        assert_eq!(found.map(named).collect::<Vec<_>>(), warnings, "{self}");
        self
    }

    /// The first finding of a kind.
    #[track_caller]
    pub fn finding(&self, kind: &str) -> Value {
        let findings = self.result()["findings"].as_array().cloned().unwrap_or_default();
        findings
            .into_iter()
            .find(|it| it["kind"] == kind)
            .unwrap_or_else(|| panic!("no {kind} in {self}"))
    }
}
