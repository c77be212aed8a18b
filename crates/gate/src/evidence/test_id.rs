//! The identity of a test, in a form that is the same for every runner.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A test's file, suite, name and case. A report keys each test by a label, which is the runner's
/// own spelling of these parts. The rules compare labels but never parse them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct TestId {
    /// The test's file, relative to the repository's root. For Cargo, the root file of its target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The package, modules, classes or `describe` titles around the test, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suite: Vec<String>,
    /// Empty if this id stands for a whole file or suite that did not load.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Tells apart the parameters or sub-tests of one test, or tests with the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
}

/// A [`TestId`] without its case: the file, suite and name that all cases of a test share.
pub type TestFamily<'a> = (Option<&'a str>, &'a [String], &'a str);

impl TestId {
    pub(crate) fn of_file(file: &str) -> Self {
        Self { file: Some(file.into()), ..Self::default() }
    }

    pub fn family(&self) -> TestFamily<'_> {
        (self.file.as_deref(), &self.suite, &self.name)
    }

    /// Whether this test belongs to `unit`, which is a file or suite that did not load.
    pub(crate) fn belongs_to(&self, unit: &Self) -> bool {
        match (&unit.file, &self.file) {
            (Some(outer), Some(file)) => std::path::Path::new(file).starts_with(outer),
            // unittest reports a module that it cannot import by the last part of its name only.
            _ => {
                !unit.suite.is_empty()
                    && self.suite.windows(unit.suite.len()).any(|it| it == unit.suite)
            }
        }
    }

    /// Whether this test is `other`, a case of `other`, or a sub-test that `other` runs.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        let inner = self.suite.strip_prefix(&other.suite[..]).and_then(<[_]>::first);
        self.family() == other.family() || self.file == other.file && inner == Some(&other.name)
    }

    /// Parses `label` into the parts of the id, for a receipt of rules version 1. `is_unit` means
    /// that the label names a file or suite that did not load.
    pub(crate) fn complete_from(&mut self, label: &str, is_unit: bool) {
        let is_go = self.file.as_deref().is_some_and(|it| it.ends_with(".go"));
        let start = label.find("::").map_or(0, |at| at + 2);
        let end =
            label[start..].find(if is_go { '/' } else { '[' }).map_or(label.len(), |at| start + at);
        let separator = if start == 0 { "." } else { "::" };
        self.suite = label[..end].split(separator).map(String::from).collect();
        self.suite.retain(|part| Some(part) != self.file.as_ref());
        if !is_unit {
            self.name = self.suite.pop().unwrap_or_default();
            self.case = label.get(end + 1..).map(|case| case.trim_end_matches(']').into());
        }
    }
}

/// Whether `reported`, a file that a runner names, is the test file `source` or was compiled from
/// it, as `dist/a.test.js` is from `src/a.test.ts`.
pub(crate) fn is_same_test_file(source: &str, reported: &str) -> bool {
    let [source, reported] = [source, reported].map(std::path::Path::new);
    let ends = |path: &std::path::Path, ends: &[&str]| {
        path.extension()
            .is_some_and(|it| ends.iter().any(|end| it.to_string_lossy().ends_with(end)))
    };
    source == reported
        || source.file_stem() == reported.file_stem()
            && ends(source, &["ts", "tsx"])
            && ends(reported, &["js"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_label_gives_its_parts() {
        for (label, file, suite, name, case) in [
            ("t/a.py::Cart::test_x[a::b/c]", "t/a.py", "Cart", "test_x", Some("a::b/c")),
            ("t.a.Cart.test_x", "t/a.py", "t a Cart", "test_x", None),
            (
                "shop/cart::TestTotal/two",
                "shop/cart/a_test.go",
                "shop/cart",
                "TestTotal",
                Some("two"),
            ),
            ("a.test.js::GET /admin", "a.test.js", "", "GET /admin", None),
        ] {
            let mut id = TestId::of_file(file);
            id.complete_from(label, false);
            assert_eq!((&*id.suite.join(" "), &*id.name, id.case.as_deref()), (suite, name, case));
        }
    }
}
