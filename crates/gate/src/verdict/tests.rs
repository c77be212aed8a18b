//! Table-driven tests of the rules, on made-up evidence. They need neither git nor a sandbox.

use serde_json::{Value, json};

use super::{Verdict, verdict};
use crate::Evidence;

/// Evidence for one check with two tests: `old`, which always passes, and `t`.
struct Case(Value);

impl Case {
    /// `results` has one letter for the state of `t` in each of `base`, `candidate`, `held` and
    /// `red`: `p` passed, `f` failed, `s` skipped, `u` its file does not load, `-` absent.
    fn new(results: &str) -> Self {
        let trials = ["base", "candidate", "held", "red"];
        let tree = |at: usize| at.to_string().repeat(40);
        let execution = |(at, result): (usize, char)| {
            let mut tests = json!({"old": {"status": "passed", "file": "old.py", "name": "old"}});
            let of_t = |status| json!({"status": status, "file": "t.py", "name": "t"});
            match result {
                'p' => tests["t"] = of_t("passed"),
                'f' => tests["t"] = of_t("failed"),
                's' => tests["t"] = of_t("skipped"),
                'u' => tests["t.py"] = json!({"status": "unloaded", "file": "t.py"}),
                _ => {}
            }
            json!({
                "trial": trials[at], "tree": tree(at), "step": {"check": 0}, "attempt": "first",
                "command": "check", "scope": "all", "exit": {"code": i32::from("fu".contains(result))},
                "duration_ms": 1, "cached": false, "wrote": [],
                "report": {"runners": {}, "tests": tests, "complete": true, "exit_withheld": false},
            })
        };
        Self(json!({
            "schema_version": 1, "run": "run", "patch_sha256": "0".repeat(64),
            "trees": {"base": tree(0), "candidate": tree(1), "held": tree(2), "red": tree(3)},
            "isolation": "mount", "sandbox": "bubblewrap", "tools": {}, "selections": [], "suspect_outputs": [],
            "plan": {
                "checks": [{"command": "check", "must_pass": false, "folder": ""}], "origin": "flags",
                "not_run": [], "build": [], "setup": [], "detected": [], "tests": [], "proof": "optional",
                "check_timeout_ms": 1000, "waivers": [],
            },
            "change": {
                "files": [{"path": "a.py", "edit": "modified", "side": "source"}], "conflict_markers": [],
                "stray_files": [], "unparsed": [], "redefined_checks": [], "edited_scripts": [], "renames": [],
                "gate_config_changed": false, "test_edits": [],
            },
            "coverage": {"substance": "code", "files": [], "exercising": ["t"], "unrun_tests": []},
            "executions": results.chars().enumerate().map(execution).collect::<Vec<_>>(),
        }))
    }

    fn with(mut self, pointer: &str, value: Value) -> Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        self.0.pointer_mut(parent).unwrap()[key] = value;
        self
    }

    fn edited(self, effect: &str) -> Self {
        let edit = json!({"file": "t.py", "suite": [], "name": "t", "effect": effect, "old": [], "new": []});
        self.with("/change/test_edits", json!([edit]))
    }

    fn verdict(&self) -> Verdict {
        verdict(&serde_json::from_value::<Evidence>(self.0.clone()).unwrap())
    }

    /// The verdict's first line, prefixed by `+` for an acceptance or `-` for a rejection.
    fn says(&self) -> String {
        let verdict = self.verdict();
        format!("{} {}", if verdict.is_accepted() { '+' } else { '-' }, verdict.reason)
    }
}

const UNPROVED: &str = "+ checks pass, but nothing proves the change";

#[test]
fn a_tests_four_results() {
    for (results, expected) in [
        ("pppp", UNPROVED.into()),
        ("-p-f", "+ proved by 1 test".into()),
        ("fppf", "+ proved by 1 test".into()),
        ("-p-u", "+ weakly proved by 1 test".into()),
        ("-p-p", UNPROVED.into()),
        ("pppu", UNPROVED.into()),
        ("pffp", "- 1 regression".into()),
        ("-f-f", "- 1 failure".into()),
        ("ppfp", "- 1 weakened test".into()),
        ("ppfu", "- 1 weakened test".into()),
        ("p-f-", "- 1 weakened test".into()),
        ("fsfs", "- 1 weakened test".into()),
        ("p-p-", format!("{UNPROVED}; 1 removed test")),
        ("ppff", format!("{UNPROVED}; 1 changed expectation")),
        ("fpfp", format!("{UNPROVED}; 1 changed expectation")),
        ("ffff", format!("{UNPROVED}; 1 old failure excused")),
    ] {
        assert_eq!(Case::new(results).says(), expected, "{results}");
    }
}

#[test]
fn what_the_patch_does_to_a_tests_text() {
    for (results, effect, expected) in [
        ("pppp", "cannot_fail", "- 1 weakened test".into()),
        ("ppfp", "cannot_fail", "- 1 weakened test".into()),
        ("pppf", "cannot_fail", "+ proved by 1 test, 1 loosened test".into()),
        ("ppff", "expects_failure", "- 1 weakened test".into()),
        ("pppp", "loosened", format!("{UNPROVED}; 1 loosened test")),
        ("ppfu", "loosened", "- 1 weakened test".into()),
        ("ppfu", "changed", format!("{UNPROVED}; 1 changed expectation")),
        ("pppu", "changed", "+ weakly proved by 1 test".into()),
        ("pppp", "changed", UNPROVED.into()),
    ] {
        assert_eq!(Case::new(results).edited(effect).says(), expected, "{results} {effect}");
    }
}

#[test]
fn proof_must_run_the_change() {
    for (substance, exercising, proved) in [
        ("code", json!(["t"]), true),
        ("code", json!([]), false),
        ("data", json!([]), true),
        ("comments", json!(["t"]), false),
    ] {
        let case = Case::new("-p-f").with("/coverage/substance", json!(substance));
        assert_eq!(
            case.with("/coverage/exercising", exercising).verdict().proved,
            proved,
            "{substance}"
        );
    }
    assert_eq!(Case::new("-p-f").with("/coverage", Value::Null).says(), UNPROVED);
}

#[test]
fn an_edited_expectation_is_proof_once_it_is_waived() {
    let case = Case::new("ppff").with("/plan/proof", json!("required"));
    assert_eq!(case.says(), "- no proof, 1 changed expectation");
    let waiver = json!([case.verdict().findings[1].id]);
    assert_eq!(case.with("/plan/waivers", waiver).says(), "+ proved by 1 test, 1 waived");
}

#[test]
fn lines_that_never_ran_are_counted_and_named() {
    let file = json!({"path": "a.py", "method": "lines", "ran": true, "lines": [1, 2, 3, 4, 9], "never_ran": [2, 3, 9]});
    let verdict = Case::new("-p-f").with("/coverage/files", json!([file])).verdict();
    assert_eq!(verdict.reason, "proved by 1 test; 3 of 5 changed lines never ran");
    assert_eq!(verdict.findings[0].detail, "No check ran lines 2-3 and 9.");
}

#[test]
fn an_old_failure_is_excused_only_if_it_is_the_projects_own_and_hides_nothing() {
    let failing = |message: &str| {
        Case::new("ffff").with("/executions/0/report/tests/t/message", json!(message))
    };
    assert_eq!(failing("OSError: [Errno 30] Read-only file system").says(), "- 1 failure");
    assert!(
        failing("Read-only file system").with("/sandbox", json!("off")).verdict().is_accepted()
    );

    for (before, after, is_accepted) in
        [(json!({}), 5.0, false), (json!({"it": 2.0}), 5.0, false), (json!({"it": 5.0}), 5.0, true)]
    {
        let case = failing("").with("/executions/0/report/shortfalls", before);
        let case = case.with("/executions/1/report/shortfalls", json!({"it": after}));
        assert_eq!(case.verdict().is_accepted(), is_accepted);
    }
}
