//! Tests that the gate gets per-test results from each real test runner.

mod cargo;
mod go;
mod jest;
mod junit;
mod nextest;
mod node;
mod placeholder;
mod python;

use serde_json::Value;

use crate::harness::Ran;

impl Ran {
    /// Asserts how many tests passed, failed and were skipped on the changed tree, in that order.
    #[track_caller]
    fn counts(&self, expected: [u64; 3]) -> &Self {
        let tests = &self.result()["tests"];
        assert_eq!(
            ["passed", "failed", "skipped"].map(|it| &tests[it]),
            expected.map(Value::from).each_ref(),
            "{self}"
        );
        self
    }

    /// Asserts that the first finding of this `kind` contains `words`.
    #[track_caller]
    fn explains(&self, kind: &str, words: &str) -> &Self {
        assert!(self.finding(kind).to_string().contains(words), "no {words:?} in {self}");
        self
    }

    /// Asserts that the receipt's evidence records a version number for `runner`.
    #[track_caller]
    fn records_version_of(&self, runner: &str) -> &Self {
        let version = &self.evidence()["tools"][runner];
        assert!(version.as_str().is_some_and(|it| it.starts_with(char::is_numeric)), "{version}");
        self
    }

    fn evidence(&self) -> Value {
        let stored = std::fs::read(self.receipt().join("evidence/evidence.json")).unwrap();
        serde_json::from_slice(&stored).unwrap()
    }

    /// The ids of the tests that the first check reported in `trial`, such as "base" or "red", on
    /// its "first" or "retry" attempt.
    #[track_caller]
    fn ran(&self, trial: &str, attempt: &str) -> Vec<String> {
        let evidence = self.evidence();
        let mut executions = evidence["executions"].as_array().unwrap().iter();
        let execution = executions.find(|it| it["trial"] == trial && it["attempt"] == attempt);
        execution.unwrap()["report"]["tests"].as_object().unwrap().keys().cloned().collect()
    }
}
