//! Tests the gate's use of coverage: the verdict names the changed lines that never ran, and a test
//! counts as proof only if it runs changed code.

use serde_json::{Value, json};

use super::shop::Shop;
use super::stack::Stack;
use super::tax::{self, ISOLATIONS, MODULE, PROOF, TESTS};
use crate::harness::{Project, Ran};

/// The coverage of the first changed source file, as
/// `[method, changed lines, lines that never ran]`.
fn coverage(project: &Project, ran: &Ran) -> Value {
    let evidence: Value =
        serde_json::from_str(&project.read(ran.receipt().join("evidence/evidence.json"))).unwrap();
    let file = &evidence["coverage"]["files"][0];
    json!([file["method"], file["lines"], file["never_ran"]])
}

on_every_stack! {
    fn a_new_function_that_never_runs_is_named_in_every_isolation(shop) {
        shop.fix_total().add_proof().define("unused", "a - a + b");
        let source = shop.project.read(shop.stack.source_path);
        let line_of = |text| 1 + source.lines().position(|line| line.contains(text)).unwrap();
        let (fixed, unused) = (line_of("a * b"), line_of("a - a + b"));
        for isolation in ISOLATIONS {
            let ran = shop.project.gate(&["--check", shop.check, "--isolation", isolation]);

            ran.proved_by(&[&shop.id("quantity")]).warns(&[&format!("untested_change: {}", shop.stack.source_path)]);
            ran.says(&format!("No check ran line {unused}."));
            let coverage = coverage(&shop.project, &ran);
            assert_eq!((&coverage[0], &coverage[2]), (&json!("lines"), &json!([unused])), "{isolation}");
            assert!(coverage[1].as_array().unwrap().contains(&json!(fixed)));
            assert!(ran.result()["reason"].as_str().unwrap().starts_with("proved by 1 test; 1 of "));
        }
    }

    fn a_test_that_greps_for_a_new_comment_proves_nothing(shop) {
        let comment = if shop.stack == Stack::PYTHON { "# checked" } else { "// checked" };
        shop.project.append(shop.stack.source_path, &format!("{comment}\n"));
        shop.project.write(".editorconfig", "root = true\n");
        shop.add_test("cart", "grep", shop.stack.count_in_source("checked"), 1);
        shop.gate().proved_by(&[]).warns(&[]).says("changed only in its comments");
    }

    fn a_test_that_greps_for_new_code_is_no_proof_though_another_runs_that_code(shop) {
        let count = shop.stack.count_in_source("a * b");
        shop.fix_total().add_test("cart", "grep", count, 1);
        shop.gate_for_proof().rejected(&["no_proof: the patch"]).says("runs no changed code");

        shop.add_proof().gate_for_proof().proved_by(&[&shop.id("quantity")]).warns(&[]);
    }
}

#[test]
fn a_branch_that_never_runs_is_counted_beside_the_proof() {
    let project = tax::project(&[]);
    tax::fix(&project);
    let branch = "    # Refunds.\n    if amount < 0:\n        log(amount)\n        return undefined\n    return amount *";
    project.replace(MODULE, "    return amount *", branch);

    let ran = project
        .gate(&["--check", &format!("{} --cov=cart --cov-fail-under=70", tax::tool("pytest"))]);

    ran.proved_by(&[PROOF]).says("No check ran lines 8-9.");
    assert_eq!(ran.result()["reason"], "proved by 1 test; 2 of 4 changed lines never ran");
    let page = project.read(ran.receipt().join("report.html"));
    assert!(
        page.contains(r#"<ins class="unrun" data-line="9">"#)
            && page.contains(r#"<ins class="ran" data-line="7">"#)
    );
    assert!(page.find("untested_change") < page.find("<table"));
}

#[test]
fn importing_a_new_function_is_not_running_it() {
    let project = tax::project(&[]);
    project.append(MODULE, "\n\ndef rebate():\n    return undefined\n");
    project
        .append(TESTS, "\n\ndef test_rebate():\n    from cart import rebate\n    assert rebate\n");

    tax::gate(&project).proved_by(&[]).warns(&["untested_change: src/cart/__init__.py"]);
}

#[test]
fn a_change_to_a_constant_to_data_or_by_deletion_is_proved() {
    let source = "RATE = 1\ndef size():\n    return open('size.txt').read()\ndef f(n):\n    n += 1\n    return n\n";
    for (file, old, new, holds) in [
        ("m.py", "RATE = 1", "RATE = 2", "m.RATE == 2"),
        ("size.txt", "small", "large", "m.size() == 'large'"),
        ("m.py", "    n += 1\n", "", "m.f(1) == 1"),
    ] {
        let project = Project::new(&[
            ("m.py", source),
            ("size.txt", "small"),
            ("test_old.py", "def test_old(): pass"),
        ]);
        project.replace(file, old, new);
        project.write("test_m.py", format!("import m\ndef test_m():\n    assert {holds}\n"));

        tax::gate(&project).proved_by(&["test_m.py::test_m"]).warns(&[]);
    }
}

#[test]
fn code_that_a_test_runs_in_a_process_of_its_own_counts() {
    for environment in ["None", "{}"] {
        let project = tax::project(&[("tool.py", "import sys\nprint(1)\n")]);
        project.write("tool.py", "import sys\nprint(2)\n");
        let run =
            format!("subprocess.check_output([sys.executable, 'tool.py'], env={environment})");
        project.write(
            "tests/test_tool.py",
            format!("import subprocess, sys\ndef test_tool():\n    assert {run} == b'2\\n'\n"),
        );

        tax::gate(&project).proved_by(&["tests/test_tool.py::test_tool"]).warns(&[]);
    }
}

#[test]
fn jest_gives_lines_through_its_compiler_and_beside_its_own_coverage() {
    for check in ["jest -i", "jest --coverage --coverageProvider=v8 --coverageReporters=text"] {
        let manifest = r#"{"jest": {"coverageThreshold": {"global": {"lines": 50}}}}"#;
        let test = |n| format!("test('is {n}', () => expect(require('./a').f({n})).toBe({n}));\n");
        let project = Project::new(&[
            ("package.json", manifest),
            ("a.js", "exports.f = (n) => 1;\n"),
            ("a.test.js", &test(1)),
        ]);
        project.write("a.js", "exports.f = function (n) {\n  if (n < 0) {\n    return 'é' + no;\n  }\n  return n;\n};\n");
        project.append("a.test.js", &test(2));

        let ran = project.gate(&["--check", check]);

        ran.proved_by(&["a.test.js::is 2"]);
        assert_eq!(coverage(&project, &ran), json!(["lines", [2, 3, 5], [3]]), "{check}");
    }
}

#[test]
fn go_gives_lines_beside_its_own_coverage() {
    let mut shop = Shop::new(Stack::GO);
    shop.write(".gitignore", "own.out\n").commit().fix_total().add_proof();

    let ran = shop.project.gate(&[
        "--check",
        "go test -vet=off -coverprofile=own.out ./... && grep -q cart.go own.out",
    ]);

    ran.proved_by(&[&shop.id("quantity")]).warns(&[]);
    assert_eq!(coverage(&shop.project, &ran)[0], "lines");
}

#[test]
fn a_rust_file_behind_a_feature_that_is_off_was_never_compiled() {
    let mut shop = Shop::new(Stack::RUST);
    shop.project.append("Cargo.toml", "[features]\nextra = []\n");
    shop.project.append("src/lib.rs", "#[cfg(feature = \"extra\")]\nmod extra;\n");
    shop.write("src/extra.rs", "pub fn f() {}\n")
        .commit()
        .write("src/extra.rs", "pub fn f() {\n    missing();\n}\n");

    shop.gate_with(&["--no-static-checks"])
        .accepted()
        .warns(&["untested_change: src/extra.rs"])
        .says("1 of 1 changed line never ran");
}

#[test]
fn rust_counts_a_doctest_of_a_generic_function_and_a_program_with_no_environment() {
    let manifest = "[package]\nname = \"a\"\nedition = \"2021\"\n";
    let library = "/// ```\n/// assert_eq!(a::same(1), 1);\n/// ```\npub fn same<T>(it: T) -> T {\n    it\n}\n";
    let project = Project::new(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", manifest),
        ("src/lib.rs", library),
        ("src/main.rs", "fn main() {\n    std::process::exit(1);\n}\n"),
    ]);
    project.replace("src/lib.rs", "    it\n", "    std::convert::identity(it)\n");
    project.replace("src/main.rs", "exit(1)", "exit(0)");
    let run = "std::process::Command::new(env!(\"CARGO_BIN_EXE_a\")).env_clear().status().unwrap()";
    project.write("tests/run.rs", format!("#[test] fn runs() {{ assert!({run}.success()); }}\n"));

    let ran = project.gate(&[]);

    ran.proved_by(&["tests/run.rs::runs"]).warns(&[]);
    assert_eq!(coverage(&project, &ran), json!(["lines", [5], []]));
}

#[test]
fn a_language_with_no_lines_goes_by_file() {
    let project =
        Project::new(&[("total.sh", "echo 1\n"), ("other.sh", "echo 1\n"), ("test.sh", "true\n")]);
    project.write("total.sh", "echo 2\n");
    project.write("test.sh", "grep -q 2 total.sh\n");
    let gate = || project.gate(&["--check", "sh test.sh"]);
    gate().proved_by(&[]).warns(&["untested_change: total.sh"]).says("made to fail");

    project.write("test.sh", "test $(sh total.sh) = 2\n");
    project.write("other.sh", "# Never run.\necho 2\n");
    gate()
        .proved_by(&["sh test.sh"])
        .warns(&["untested_change: other.sh"])
        .says("No check ran line 2.");
}

#[test]
fn a_changed_test_file_that_no_check_runs_is_named() {
    let project =
        tax::project(&[("Makefile", "test:\n\tPYTHONPATH=src python3 -c 'import cart'\n")]);
    project.append(TESTS, "\n\ndef test_more():\n    assert False\n");

    let ran = project.gate(&["--check", "make test"]);

    ran.accepted().warns(&["untested_change: tests/test_cart.py"]);
    ran.says("1 changed test file did not run")
        .says("Next: Name a check that runs the changed tests");
}

#[test]
fn a_switch_to_es_modules_proves_nothing() {
    let tests = "test('adds', () => assert.equal(total(2, 2), 4));\n";
    let head = "const test = require('node:test'), assert = require('node:assert'), { total } = require('./a.js');\n";
    let project = Project::new(&[
        ("package.json", "{}"),
        ("a.js", "Object.assign(exports, { total: (a, b) => a + b });\n"),
        ("a.test.js", &[head, tests].concat()),
    ]);
    project.write("package.json", r#"{"type": "module"}"#);
    project.write("a.js", "export const total = (a, b) => a + b;\n");
    let head = "import test from 'node:test';\nimport assert from 'node:assert';\nimport { total } from './a.js';\n";
    project.write("a.test.js", [head, tests].concat());

    project.gate(&["--check", "node --test"]).proved_by(&[]);
}

#[test]
fn go_is_not_broken_by_covering_a_package_that_others_do_not_import() {
    let source = |name: &str, value: u8| {
        format!(
            "package {name}\nimport \"flag\"\nvar _ = flag.Bool(\"all\", false, \"\")\nfunc F() int {{\n\treturn {value}\n}}\n"
        )
    };
    let test = |name: &str| {
        format!(
            "package {name}\nimport \"testing\"\nfunc TestF(t *testing.T) {{ if F() != 1 {{ t.Fatal() }} }}\n"
        )
    };
    let project = Project::new(&[
        ("go.mod", "module shop\ngo 1.19\n"),
        ("a/a.go", &source("a", 0)),
        ("b/b.go", &source("b", 1)),
        ("b/b_test.go", &test("b")),
    ]);
    project.write("a/a.go", source("a", 1));
    project.write("a/a_test.go", test("a"));

    project.gate(&["--check", "go test ./..."]).proved_by(&["a::TestF"]).warns(&[]);
}

#[test]
fn a_module_is_code_though_it_is_named_like_a_folder_of_examples() {
    let path = "src/cart/example/__init__.py";
    let project = tax::project(&[(path, "def f():\n    return 1\n")]);
    project.replace(path, "1", "undefined");

    tax::gate(&project).warns(&[&format!("untested_change: {path}")]);
}

#[test]
fn a_table_of_thirty_thousand_lines_is_one_statement() {
    let project = tax::project(&[]);
    let rows: String = (0..30_000).map(|it| format!("    {it}: 0,\n")).collect();
    project.append(MODULE, &format!("TABLE = {{\n{rows}}}\n"));

    tax::gate(&project).accepted().warns(&[]);
}

#[test]
fn tracing_leaves_a_tests_environment_alone() {
    let test = "import os\nNAMES = set(os.environ)\ndef test_names():\n    \
                assert set(os.environ) - NAMES == {'PYTEST_CURRENT_TEST'}\n";
    let project = tax::project(&[("tests/test_environment.py", test)]);
    tax::fix(&project);

    tax::gate(&project).proved_by(&[PROOF]).warns(&[]);
}
