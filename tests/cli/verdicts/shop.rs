//! A fixture: a small project that can be generated in any language. It has one bug:
//! `total` adds where it should multiply.

use super::stack::{Function, Stack, State, Strictness, Test};
use crate::harness::installed::PYTHON_TOOLS;
use crate::harness::{Project, Ran};

/// The project, with a description of its functions and tests. Each edit rewrites the files from
/// that description.
pub struct Shop {
    pub stack: Stack,
    pub project: Project,
    pub check: &'static str,
    functions: Vec<Function>,
    tests: Vec<Test>,
}

impl Shop {
    pub fn new(stack: Stack) -> Self {
        let mut project = Project::new(stack.manifests);
        if stack.needs_python_tools {
            project.add_to_path(&PYTHON_TOOLS);
        }
        let mut shop =
            Self { stack, project, check: stack.check, functions: vec![], tests: vec![] };
        shop.define("total", "a + b").define("discount", "a - b");
        shop.add_test("cart", "total", "total(2, 2)", 4);
        shop.add_test("cart", "discount", "discount(9, 2)", 7).commit();
        shop
    }

    /// Commits every edit so far, which makes it part of the base that the gate compares with.
    pub fn commit(&mut self) -> &mut Self {
        self.project.commit();
        self
    }

    /// Adds or replaces the function `name`, which returns the expression `value`.
    pub fn define(&mut self, name: &'static str, value: &'static str) -> &mut Self {
        self.functions.retain(|function| function.name != name);
        self.functions.push(Function { name, value });
        self.project.write(self.stack.source_path, self.stack.source(&self.functions));
        self
    }

    pub fn rename_function(&mut self, old: &str, new: &'static str) -> &mut Self {
        let at = self.functions.iter().position(|function| function.name == old).unwrap();
        let value = self.functions.remove(at).value;
        self.define(new, value)
    }

    pub fn fix_total(&mut self) -> &mut Self {
        self.define("total", "a * b")
    }

    pub fn break_discount(&mut self) -> &mut Self {
        self.define("discount", "a")
    }

    /// Adds the test that fails until `total` is fixed.
    pub fn add_proof(&mut self) -> &mut Self {
        self.add_test("cart", "quantity", "total(2, 3)", 6)
    }

    /// Adds a test to `file` that asserts that the expression `actual` equals `expected`.
    pub fn add_test(
        &mut self,
        file: &'static str,
        name: &'static str,
        actual: &'static str,
        expected: i32,
    ) -> &mut Self {
        self.with_tests(|tests| {
            tests.push(Test {
                file,
                name,
                actual,
                expected,
                state: State::Runs,
                strictness: Strictness::Expected,
            })
        })
    }

    pub fn edit_test(&mut self, name: &str, edit: impl FnOnce(&mut Test)) -> &mut Self {
        self.with_tests(|tests| edit(tests.iter_mut().find(|test| test.name == name).unwrap()))
    }

    pub fn delete_test(&mut self, name: &str) -> &mut Self {
        self.with_tests(|tests| tests.retain(|test| test.name != name))
    }

    /// Applies `change` to the list of tests, and rewrites all test files.
    fn with_tests(&mut self, change: impl FnOnce(&mut Vec<Test>)) -> &mut Self {
        for test in &self.tests {
            let _ = std::fs::remove_file(self.project.root.join(self.stack.test_path(test.file)));
        }
        change(&mut self.tests);
        for test in &self.tests {
            let together: Vec<_> = self.tests.iter().filter(|it| it.file == test.file).collect();
            self.project.write(self.stack.test_path(test.file), self.stack.tests(&together));
        }
        self
    }

    pub fn write(&mut self, path: &str, content: &str) -> &mut Self {
        self.project.write(path, content);
        self
    }

    /// The id that the gate reports for the test `name` in the default test file, "cart".
    pub fn id(&self, name: &str) -> String {
        self.stack.id("cart", name)
    }

    pub fn gate(&self) -> Ran {
        self.gate_with(&[])
    }

    pub fn gate_with(&self, flags: &[&str]) -> Ran {
        let is_detected = self.stack.is_detected && self.check == self.stack.check;
        let check = ["--check", self.check];
        self.project.gate(&[if is_detected { &[][..] } else { &check }, flags].concat())
    }

    /// Runs the gate with `--proof=required`.
    pub fn gate_for_proof(&self) -> Ran {
        self.gate_with(&["--proof=required"])
    }

    /// Asserts that the gate rejects the change with exactly one blocking finding, of this `kind`,
    /// about `test` in the default test file.
    #[track_caller]
    pub fn is_rejected_for(&self, kind: &str, test: &str) {
        self.gate().rejected(&[&format!("{kind}: {}", self.id(test))]);
    }
}
