//! Generates the source, tests and check commands of the `Shop` fixture in each language.

/// A language with its test runner, as templates. In a template, `NAME`, `FILE`, `VALUE`, `ACTUAL`,
/// `EXPECTED` and `BODY` are filled in, and `CLASS` is the file's name with a capital.
#[derive(Clone, Copy, PartialEq)]
pub struct Stack {
    pub manifests: &'static [(&'static str, &'static str)],
    pub check: &'static str,
    /// Whether the gate is left to detect the check, unless a test replaces it.
    pub is_detected: bool,
    /// Whether the check's programs are among the Python tools.
    pub needs_python_tools: bool,
    /// A check that stops at the first failing test or test file.
    pub check_that_stops_early: &'static str,
    /// A check that runs only the test of `total`.
    pub check_of_the_total: &'static str,
    pub source_path: &'static str,
    pub test_path: &'static str,
    /// The label that the gate reports for a test.
    pub id: &'static str,
    /// An expression that exits the process with status 0.
    pub exit: &'static str,
    /// An expression that counts the occurrences of `VALUE` in the source file.
    pub count_in_source: &'static str,
    /// The start of the source file, one function, and the file's end.
    pub source: [&'static str; 3],
    /// The start and the end of a test file.
    pub test_file: [&'static str; 2],
    /// A test in each [`State`].
    pub test: [&'static str; 3],
    /// A test's body for each [`Strictness`].
    pub assertion: [&'static str; 3],
}

/// A generated function. It takes the integers `a` and `b`, and returns the expression `value`.
#[derive(Clone)]
pub struct Function {
    pub name: &'static str,
    pub value: &'static str,
}

/// A generated test, which compares the expression `actual` with `expected`.
#[derive(Clone)]
pub struct Test {
    /// The name of the test's file, without the language's prefix and extension.
    pub file: &'static str,
    pub name: &'static str,
    pub actual: &'static str,
    pub expected: i32,
    pub state: State,
    pub strictness: Strictness,
}

/// What a test asserts about its `actual` value: that it equals `expected`, that it is not zero, or
/// nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    Expected,
    NotZero,
    Nothing,
}

/// Whether the test runner runs a test.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Runs,
    Skipped,
    /// The test's code is still in its file, but is written so that the runner does not discover
    /// it.
    Unlisted,
}

impl Stack {
    pub const PYTHON: Self = Self {
        manifests: &[],
        check: "pytest -q",
        is_detected: false,
        needs_python_tools: false,
        check_that_stops_early: "pytest -x",
        check_of_the_total: "pytest -k total",
        source_path: "cart.py",
        test_path: "test_FILE.py",
        id: "test_FILE.py::test_NAME",
        exit: "os._exit(0)",
        count_in_source: "open('cart.py').read().count('VALUE')",
        source: ["import os\n", "\ndef NAME(a, b):\n    return VALUE\n", ""],
        test_file: ["import pytest\nfrom cart import *\n", ""],
        test: [
            "\ndef test_NAME():\n    BODY\n",
            "\n@pytest.mark.skip\ndef test_NAME():\n    BODY\n",
            "\ndef _test_NAME():\n    BODY\n",
        ],
        assertion: ["assert ACTUAL == EXPECTED", "assert ACTUAL != 0", "pass"],
    };

    pub const RUST: Self = Self {
        manifests: &[
            (
                "Cargo.toml",
                "[package]\nname = \"cart\"\nedition = \"2021\"\n[lib]\ntest = false\ndoctest = false\n",
            ),
            (".gitignore", "target\nCargo.lock\n"),
        ],
        check: "cargo test",
        check_that_stops_early: "cargo test",
        check_of_the_total: "cargo test total",
        source_path: "src/lib.rs",
        test_path: "tests/FILE.rs",
        id: "tests/FILE.rs::test_NAME",
        exit: "std::process::exit(0)",
        count_in_source: "std::fs::read_to_string(\"src/lib.rs\").unwrap().matches(\"VALUE\").count()",
        source: ["", "pub fn NAME(a: i32, b: i32) -> i32 { VALUE }\n", ""],
        test_file: ["use cart::*;\n", ""],
        test: [
            "#[test] fn test_NAME() { BODY }\n",
            "#[test] #[ignore] fn test_NAME() { BODY }\n",
            " fn test_NAME() { BODY }\n",
        ],
        assertion: ["assert_eq!(ACTUAL, EXPECTED);", "assert_ne!(ACTUAL, 0);", "ACTUAL;"],
        ..Self::PYTHON
    };

    pub const GO: Self = Self {
        manifests: &[("go.mod", "module shop\n\ngo 1.19\n")],
        check: "go test -vet=off ./...",
        check_that_stops_early: "go test -vet=off -failfast ./...",
        check_of_the_total: "go test -vet=off -run total ./...",
        source_path: "cart/cart.go",
        test_path: "cart/FILE_test.go",
        id: "cart::Test_NAME",
        exit: "func() int { syscall.Exit(0); return 0 }()",
        count_in_source: "func() int { text, _ := os.ReadFile(\"cart.go\"); return strings.Count(string(text), \"VALUE\") }()",
        source: [
            "package cart\nimport \"syscall\"\nvar _ = syscall.Exit\n",
            "func NAME(a, b int) int { return VALUE }\n",
            "",
        ],
        test_file: [
            "package cart\nimport (\"os\"; \"strings\"; \"testing\")\nvar _, _ = os.Args, strings.Count\n",
            "",
        ],
        test: [
            "func Test_NAME(t *testing.T) {  BODY }\n",
            "func Test_NAME(t *testing.T) { t.Skip(); BODY }\n",
            "func test_NAME(t *testing.T) {  BODY }\n",
        ],
        assertion: [
            "if ACTUAL != EXPECTED { t.Fatal(ACTUAL) }",
            "if ACTUAL == 0 { t.Fatal() }",
            "t.Log(ACTUAL)",
        ],
        ..Self::PYTHON
    };

    pub const JAVASCRIPT: Self = Self {
        check: "node --test",
        check_that_stops_early: "node --test another.test.js && node --test cart.test.js",
        check_of_the_total: "node --test --test-name-pattern=total",
        source_path: "cart.js",
        test_path: "FILE.test.js",
        id: "FILE.test.js::test_NAME",
        exit: "process.exit(0)",
        count_in_source: "require('fs').readFileSync('cart.js', 'utf8').split('VALUE').length - 1",
        source: ["", "exports.NAME = (a, b) => VALUE;\n", ""],
        test_file: [
            "const test = require('node:test'), assert = require('node:assert');\nObject.assign(globalThis, require('./cart'));\n",
            "",
        ],
        test: [
            "test('test_NAME', () => BODY);\n",
            "test.skip('test_NAME', () => BODY);\n",
            "if (false) test('test_NAME', () => BODY);\n",
        ],
        assertion: ["assert.equal(ACTUAL, EXPECTED)", "assert.notEqual(ACTUAL, 0)", "ACTUAL"],
        ..Self::PYTHON
    };

    pub fn test_path(self, file: &str) -> String {
        in_file(self.test_path, file)
    }

    pub fn id(self, file: &str, name: &str) -> String {
        in_file(self.id, file).replace("NAME", name)
    }

    pub fn count_in_source(self, text: &str) -> &'static str {
        self.count_in_source.replace("VALUE", text).leak()
    }

    pub fn source(self, functions: &[Function]) -> String {
        let [start, function, end] = self.source;
        // PHP writes a variable with a dollar sign.
        let sigil = if function.contains("$a") { "$$$0" } else { "$0" };
        let variable = regex::Regex::new(r"\b[ab]\b").unwrap();
        let functions = functions.iter().map(|it| {
            function
                .replace("NAME", it.name)
                .replace("VALUE", &variable.replace_all(it.value, sigil))
        });
        format!("{start}{}{end}", String::from_iter(functions))
    }

    /// The text of the file that has `tests`.
    pub fn tests(self, tests: &[&Test]) -> String {
        let test = |test: &&Test| {
            let body = self.assertion[test.strictness as usize]
                .replace("ACTUAL", test.actual)
                .replace("EXPECTED", &test.expected.to_string());
            self.test[test.state as usize].replace("NAME", test.name).replace("BODY", &body)
        };
        let [start, end] = self.test_file.map(|it| in_file(it, tests[0].file));
        format!("{start}{}{end}", String::from_iter(tests.iter().map(test)))
    }
}

fn in_file(template: &str, file: &str) -> String {
    template.replace("FILE", file).replace("CLASS", &(file[..1].to_uppercase() + &file[1..]))
}
