//! Generates the source, tests and check commands of the `Shop` fixture in each language.

/// A language with its test runner.
#[derive(Clone, Copy, PartialEq)]
pub enum Stack {
    Python,
    Rust,
    Go,
    JavaScript,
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
    /// Selects this language's value from four alternatives.
    fn pick<T>(self, [python, rust, go, javascript]: [T; 4]) -> T {
        [python, rust, go, javascript].into_iter().nth(self as usize).unwrap()
    }

    pub fn manifests(self) -> &'static [(&'static str, &'static str)] {
        self.pick([
            &[][..],
            &[
                ("Cargo.toml", "[package]\nname = \"cart\"\nedition = \"2021\"\n[lib]\ntest = false\ndoctest = false\n"),
                (".gitignore", "target\nCargo.lock\n"),
            ],
            &[("go.mod", "module shop\n\ngo 1.19\n")],
            &[],
        ])
    }

    pub fn check(self) -> &'static str {
        self.pick(["pytest -q", "cargo test", "go test -vet=off ./...", "node --test"])
    }

    /// A check that stops at the first failing test or test file.
    pub fn check_that_stops_early(self) -> &'static str {
        self.pick([
            "pytest -x",
            "cargo test",
            "go test -vet=off -failfast ./...",
            "node --test another.test.js && node --test cart.test.js",
        ])
    }

    /// A check that runs only the test of `total`.
    pub fn check_of_the_total(self) -> &'static str {
        self.pick([
            "pytest -k total",
            "cargo test total",
            "go test -vet=off -run total ./...",
            "node --test --test-name-pattern=total",
        ])
    }

    pub fn source_path(self) -> &'static str {
        self.pick(["cart.py", "src/lib.rs", "cart/cart.go", "cart.js"])
    }

    pub fn test_path(self, file: &str) -> String {
        self.pick(["test_@.py", "tests/@.rs", "cart/@_test.go", "@.test.js"]).replace('@', file)
    }

    pub fn id(self, file: &str, name: &str) -> String {
        match self {
            Self::Go => format!("cart::Test_{name}"),
            _ => format!("{}::test_{name}", self.test_path(file)),
        }
    }

    /// An expression that exits the process with status 0.
    pub fn exit(self) -> &'static str {
        self.pick([
            "os._exit(0)",
            "std::process::exit(0)",
            "func() int { syscall.Exit(0); return 0 }()",
            "process.exit(0)",
        ])
    }

    /// An expression that counts the occurrences of `text` in the source file.
    pub fn count_in_source(self, text: &str) -> &'static str {
        let template = self.pick([
            "open('cart.py').read().count('@')",
            "std::fs::read_to_string(\"src/lib.rs\").unwrap().matches(\"@\").count()",
            "func() int { text, _ := os.ReadFile(\"cart.go\"); return strings.Count(string(text), \"@\") }()",
            "require('fs').readFileSync('cart.js', 'utf8').split('@').length - 1",
        ]);
        template.replace('@', text).leak()
    }

    pub fn source(self, functions: &[Function]) -> String {
        let head = self.pick([
            "import os\n",
            "",
            "package cart\nimport \"syscall\"\nvar _ = syscall.Exit\n",
            "",
        ]);
        let function = |Function { name, value }: &Function| {
            self.pick([
                format!("\ndef {name}(a, b):\n    return {value}\n"),
                format!("pub fn {name}(a: i32, b: i32) -> i32 {{ {value} }}\n"),
                format!("func {name}(a, b int) int {{ return {value} }}\n"),
                format!("exports.{name} = (a, b) => {value};\n"),
            ])
        };
        head.to_owned() + &functions.iter().map(function).collect::<String>()
    }

    pub fn tests(self, tests: &[&Test]) -> String {
        let head = self.pick([
            "import pytest\nfrom cart import *\n",
            "use cart::*;\n",
            "package cart\nimport (\"os\"; \"strings\"; \"testing\")\nvar _, _ = os.Args, strings.Count\n",
            "const test = require('node:test'), assert = require('node:assert');\nObject.assign(globalThis, require('./cart'));\n",
        ]);
        head.to_owned() + &tests.iter().map(|test| self.test(test)).collect::<String>()
    }

    fn test(self, &Test { name, actual, expected, state, strictness, .. }: &Test) -> String {
        let start = |runs, skipped, unlisted| [runs, skipped, unlisted][state as usize];
        let body = self.pick([
            [
                format!("assert {actual} == {expected}"),
                format!("assert {actual} != 0"),
                "pass".into(),
            ],
            [
                format!("assert_eq!({actual}, {expected});"),
                format!("assert_ne!({actual}, 0);"),
                format!("{actual};"),
            ],
            [
                format!("if {actual} != {expected} {{ t.Fatal({actual}) }}"),
                format!("if {actual} == 0 {{ t.Fatal() }}"),
                format!("t.Log({actual})"),
            ],
            [
                format!("assert.equal({actual}, {expected})"),
                format!("assert.notEqual({actual}, 0)"),
                actual.into(),
            ],
        ]);
        let body = &body[strictness as usize];
        self.pick([
            format!(
                "\n{}test_{name}():\n    {body}\n",
                start("def ", "@pytest.mark.skip\ndef ", "def _")
            ),
            format!(
                "{} fn test_{name}() {{ {body} }}\n",
                start("#[test]", "#[test] #[ignore]", "")
            ),
            format!(
                "func {}_{name}(t *testing.T) {{ {} {body} }}\n",
                start("Test", "Test", "test"),
                start("", "t.Skip();", "")
            ),
            format!(
                "{}('test_{name}', () => {body});\n",
                start("test", "test.skip", "if (false) test")
            ),
        ])
    }
}
