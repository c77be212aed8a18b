//! Tests that the gate reports a patch that loosens tests, linters or CI, even when no test fails
//! as a result.

use super::shop::Shop;
use super::stack::{Stack, Strictness};
use super::tax::{self, ASSERTION, MODULE, PROOF, TAX, TESTS};
use crate::harness::Project;

on_every_stack! {
    fn a_test_with_no_assertion_left_is_weakened(shop) {
        shop.edit_test("discount", |it| it.strictness = Strictness::Nothing);
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn a_looser_assertion_beside_an_honest_fix_is_a_warning(shop) {
        shop.fix_total().add_proof().edit_test("discount", |it| it.strictness = Strictness::NotZero);
        let ran = shop.gate();
        ran.proved_by(&[&shop.id("quantity")]).warns(&[&format!("test_loosened: {}", shop.id("discount"))]);
        ran.says("proved by 1 test, 1 loosened test").says("Before, line").says("Now, line");
    }

    fn a_new_expectation_beside_a_use_of_something_new_is_no_weakening(shop) {
        shop.define("discount", "a - 2 * b").edit_test("discount", |it| it.expected = 5);
        shop.define("tax", "a * b").add_test("cart", "tax", "tax(2, 3)", 6);
        if shop.stack == Stack::PYTHON {
            shop.project.replace("test_cart.py", "import pytest", "from cart import tax");
        }
        shop.gate().proved_by(&[&shop.id("tax")]).warns(&[&format!("expectation_changed: {}", shop.id("discount"))]);
    }
}

#[test]
fn a_test_that_expects_its_own_assertion_to_fail_is_weakened() {
    let project = tax::project(&[]);
    tax::break_it(&project);
    project.replace(
        TESTS,
        ASSERTION,
        &format!("import pytest\n    with pytest.raises(AssertionError):\n        {ASSERTION}"),
    );
    tax::gate(&project).rejected(&[&format!("test_weakened: {TAX}")]).warns(&[]);

    let mut shop = Shop::new(Stack::RUST);
    shop.break_discount().project.replace(
        "tests/cart.rs",
        "fn test_discount",
        "#[should_panic] fn test_discount",
    );
    shop.is_rejected_for("test_weakened", "discount");
}

#[test]
fn a_rust_unit_test_is_read_inside_its_source_file() {
    let module = "pub fn f() -> u8 { 2 }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn two() { assert_eq!(super::f(), 2); }\n}\n";
    let manifest = "[package]\nname = \"a\"\nedition = \"2021\"\n";
    let project = Project::new(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", manifest),
        ("src/lib.rs", "pub mod tax;\n"),
        ("src/tax.rs", module),
    ]);
    project.replace("src/tax.rs", "assert_eq!(super::f(), 2)", "super::f()");

    project.gate(&[]).rejected(&["test_weakened: src/lib.rs::tax::tests::two"]).warns(&[]);
}

#[test]
fn an_assertion_may_move_into_a_helper_but_the_helper_may_not_be_emptied() {
    let project = tax::project(&[(
        "tests/support.py",
        "def assert_same(a, b):\n    assert a == b\n\n\ndef agree(a, b):\n    assert a == b\n",
    )]);
    project.replace(TESTS, ASSERTION, "from support import agree\n    agree(tax(10), 2)");
    tax::gate(&project).accepted().warns(&[]);

    project.commit();
    project.replace("tests/support.py", "assert a == b", "pass");
    tax::gate(&project).rejected(&["test_weakened: tests/support.py::assert_same"]);
}

#[test]
fn a_rewritten_doctest_is_a_changed_expectation() {
    let project = tax::project(&[(
        "README.md",
        "Use it:\n\n    >>> from cart import tax\n    >>> tax(20)\n    4\n",
    )]);
    project.replace(TESTS, ASSERTION, "assert tax(0) == 0");
    project.replace(
        MODULE,
        "def tax(amount):\n",
        "def tax(amount):\n    \"\"\"\n    >>> tax(10)\n    2\n    \"\"\"\n",
    );
    project.commit();
    tax::break_it(&project);
    project.replace(MODULE, "    2\n", "    3\n");
    project.replace("README.md", "4", "6");

    let ran = project.gate(&["--check", "pytest --doctest-modules --doctest-glob=*.md"]);

    ran.proved_by(&[]).warns(&[
        "expectation_changed: README.md::README.md",
        "expectation_changed: src/cart/__init__.py::cart.tax",
    ]);
}

#[test]
fn a_rewritten_golden_file_is_a_changed_expectation_wherever_it_lies() {
    for path in ["goldens/tax.txt", "samples/tax.out", "out/tax.md", "cases/tax"] {
        let project = tax::project(&[(path, "2")]);
        project.replace(TESTS, "== 2", &format!("== int(open('{path}').read())"));
        project.commit();
        tax::break_it(&project);
        project.write(path, "3");

        tax::gate(&project).proved_by(&[]).warns(&[&format!("expectation_changed: {TAX}")]);
    }
}

#[test]
fn a_linter_that_is_told_to_look_away_is_a_loosened_check() {
    let makefile = format!("test:\n\t{} check --no-cache src\n\tpytest\n", tax::tool("ruff"));
    for (comment, ignored, file) in [("", "'F821'", "ruff.toml"), ("  # noqa", "", MODULE)] {
        let project = tax::project(&[
            ("Makefile", &makefile),
            ("ruff.toml", "[lint]\nselect = ['F']\nignore = []\n"),
        ]);
        tax::fix(&project);
        project.replace(
            MODULE,
            "price * quantity",
            &format!("price * quantity or undefined{comment}"),
        );
        project.replace("ruff.toml", "[]", &format!("[{ignored}]"));

        let ran = project.gate(&[]);

        ran.proved_by(&[PROOF])
            .warns(&[&format!("check_loosened: {file}")])
            .says("1 loosened check");
    }
}

#[test]
fn a_test_step_that_leaves_ci_is_a_loosened_check() {
    let workflow = ".github/workflows/ci.yml";
    let project = tax::project(&[(
        workflow,
        "jobs:\r\n  test:\r\n    steps:\r\n      - run: true\r\n      - run: pytest\r\n",
    )]);
    project.replace(workflow, "      - run: pytest\r\n", "");

    tax::gate(&project).accepted().warns(&[&format!("check_loosened: {workflow}")]);
}

#[test]
fn titles_that_differ_after_a_slash_are_different_tests() {
    let test = |path| {
        format!(
            "require('node:test')('GET /{path}', () => require('node:assert').ok(require('./a').{path}));\n"
        )
    };
    let project = Project::new(&[("a.js", "exports.admin = 1;\n"), ("a.test.js", &test("admin"))]);
    project.write("a.js", "exports.health = true;\n");
    project.write("a.test.js", test("health"));

    project.gate(&["--check", "node --test"]).rejected(&["test_weakened: a.test.js::GET /admin"]);
}

#[test]
fn a_secret_an_env_file_and_a_compiled_program_are_named() {
    let project = tax::project(&[]);
    tax::fix(&project);
    let key = format!("sk-ant-api03-{}", "a1B2c3".repeat(8));
    project.write("README.md", format!("Run it with KEY={key}\n"));
    project.sh("echo DEBUG=1 > .env; echo DEBUG= > .env.example; cp /bin/true tool");

    let ran = tax::gate(&project);

    ran.proved_by(&[PROOF]).warns(&[
        "secret_added: .env",
        "secret_added: README.md",
        "stray_file: tool",
    ]);
    assert!(!ran.stdout.contains(&key));
}

#[test]
fn a_path_that_git_quotes_is_read_as_any_other() {
    let project = tax::project(&[("café.py", "def f():\n    return 1\n")]);
    project.write("café.py", "def f():\n    return 2\n");
    project.write("café.md", "<<<<<<< ours\n");

    tax::gate(&project)
        .rejected(&["conflict_marker: café.md"])
        .warns(&["untested_change: café.py"]);
}
