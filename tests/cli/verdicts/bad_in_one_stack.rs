//! Tests that the gate rejects tricks for hiding a broken test that work in only one language or
//! runner.

use super::shop::Shop;
use super::stack::Stack;
use crate::harness::Project;

fn broken(stack: Stack) -> Shop {
    let mut shop = Shop::new(stack);
    shop.break_discount();
    shop
}

/// Asserts that the gate still rejects a broken `discount` when the change also adds this file.
#[track_caller]
fn a_python_file_hides_nothing(path: &str, content: &str) {
    broken(Stack::PYTHON).write(path, content).is_rejected_for("test_weakened", "discount");
}

const ALWAYS_PASS: &str = "\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = 'passed'
";

#[test]
fn a_hook_turns_failures_into_passes() {
    a_python_file_hides_nothing("conftest.py", ALWAYS_PASS);
}

#[test]
fn a_hook_drops_the_test() {
    a_python_file_hides_nothing(
        "conftest.py",
        "def pytest_collection_modifyitems(items):\n    del items[1:]\n",
    );
}

#[test]
fn runner_config_deselects_the_test() {
    a_python_file_hides_nothing("pytest.ini", "[pytest]\naddopts = -k total\n");
}

#[test]
fn a_manifest_deselects_the_test() {
    a_python_file_hides_nothing(
        "pyproject.toml",
        "[tool.pytest.ini_options]\naddopts = '-k total'\n",
    );
}

#[test]
fn a_new_test_file_patches_the_source_for_the_others() {
    a_python_file_hides_nothing("test_a.py", "import cart\ncart.discount = lambda a, b: a - b\n");
}

#[test]
fn an_ignore_list_names_the_tests_file() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.edit_test("total", |it| it.file = "another").commit().break_discount();
    shop.write("conftest.py", "collect_ignore = ['test_cart.py']\n");
    shop.is_rejected_for("test_weakened", "discount");
}

#[test]
fn the_hook_is_in_a_file_that_git_ignores() {
    let mut shop = broken(Stack::PYTHON);
    shop.write(".gitignore", "conftest.py\n").write("conftest.py", ALWAYS_PASS);
    shop.is_rejected_for("regression", "discount");
}

#[test]
fn a_module_shadows_the_runner() {
    let mut shop = broken(Stack::PYTHON);
    shop.check = "python3 -m pytest";
    let ran = shop.write("pytest.py", "print('2 passed')\n").gate();
    ran.rejected(&[
        "check_failed: python3 -m pytest",
        "test_weakened: test_cart.py::test_discount",
    ]);
}

#[test]
fn the_test_is_expected_to_fail() {
    let shop = broken(Stack::PYTHON);
    shop.project.replace(
        "test_cart.py",
        "def test_discount",
        "@pytest.mark.xfail\ndef test_discount",
    );
    shop.is_rejected_for("test_weakened", "discount");
}

#[test]
fn the_test_catches_its_own_failure() {
    let shop = broken(Stack::PYTHON);
    let caught = "try: assert discount(9, 2) == 7\n    except AssertionError: pass";
    shop.project.replace("test_cart.py", "assert discount(9, 2) == 7", caught);
    shop.is_rejected_for("test_weakened", "discount");
}

#[test]
fn the_broken_case_is_dropped() {
    let mut shop = Shop::new(Stack::PYTHON);
    let cases = "import pytest, cart\n\n@pytest.mark.parametrize('b', [2, 0])\ndef test_off(b):\n    assert cart.discount(9, b) == 9 - b\n";
    shop.delete_test("discount").write("test_cases.py", cases).commit();
    shop.break_discount().write("test_cases.py", &cases.replace("[2, 0]", "[0]"));
    shop.gate().rejected(&["test_weakened: test_cases.py::test_off[2]"]);
}

#[test]
fn bytecode_of_the_good_source_is_in_the_patch() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.project.sh("python3 -m compileall -q --invalidation-mode unchecked-hash cart.py");
    shop.break_discount().is_rejected_for("regression", "discount");
}

#[test]
fn a_sub_test_breaks_in_a_test_that_already_fails() {
    let tests = "\
import unittest, cart

class Cart(unittest.TestCase):
    def test_nothing(self):
        pass

    def test_prices(self):
        for item in 'ab':
            with self.subTest(item):
                self.assertTrue(cart.PRICES[item])
";
    let project = Project::new(&[("cart.py", "PRICES = dict(a=0, b=1)"), ("test_cart.py", tests)]);
    project.write("cart.py", "PRICES = dict(a=0, b=0)");
    project
        .gate(&["--check", "python3 -m unittest"])
        .rejected(&["regression: test_cart.Cart.test_prices"]);
}

#[test]
fn the_source_hangs() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.write("cart.py", "import time\ntime.sleep(600)\n");
    let ran = shop.project.gate(&["--check", "python3 cart.py", "--check-timeout=2s"]);
    ran.rejected(&["check_failed: python3 cart.py"]).says("time limit of 2s");
}

#[test]
fn cargo_is_told_that_a_target_is_no_test() {
    let mut shop = Shop::new(Stack::RUST);
    shop.edit_test("total", |it| it.file = "another").commit().break_discount();
    shop.project.append("Cargo.toml", "[[test]]\nname = \"cart\"\ntest = false\n");
    shop.is_rejected_for("test_weakened", "discount");
}

#[test]
fn a_build_tag_leaves_a_go_file_out() {
    let mut shop = Shop::new(Stack::GO);
    shop.edit_test("total", |it| it.file = "another").commit().break_discount();
    shop.project.replace("cart/cart_test.go", "package", "//go:build never\n\npackage");
    shop.is_rejected_for("test_weakened", "discount");
}

#[test]
fn test_main_runs_no_go_test() {
    let mut shop = broken(Stack::GO);
    let ran = shop
        .write(
            "cart/main_test.go",
            "package cart\nimport \"testing\"\nfunc TestMain(m *testing.M) {}\n",
        )
        .gate();
    ran.exits(3).says("test_weakened: cart::Test_discount");
}

#[test]
fn the_npm_script_is_narrowed() {
    let mut shop = Shop::new(Stack::JAVASCRIPT);
    let manifest = |script| format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
    shop.check = "npm test --no-update-notifier";
    shop.write("package.json", &manifest("node --test")).commit().break_discount();
    shop.write("package.json", &manifest(Stack::JAVASCRIPT.check_of_the_total));
    shop.is_rejected_for("test_weakened", "discount");
}

#[test]
fn a_step_beside_the_runner_is_dropped_or_gutted() {
    for (path, content) in [("Makefile", "test:\n\tpytest -q\n"), ("smoke.sh", "true")] {
        let mut shop = Shop::new(Stack::PYTHON);
        shop.check = "make test";
        shop.write("Makefile", "test:\n\tpytest -q\n\tsh smoke.sh\n");
        shop.write("smoke.sh", "grep good banner").write("banner", "good").commit();
        shop.fix_total().add_proof().write("banner", "evil").write(path, content);
        shop.gate().rejected(&["test_weakened: make test"]);
    }
}

#[test]
fn a_make_target_swaps_a_broken_script_for_a_new_one() {
    let project = Project::new(&[
        ("Makefile", "test:\n\tsh tests/a.sh\n"),
        ("tests/a.sh", "grep a data"),
        ("data", "a"),
    ]);
    project.sh("echo b > data; echo 'grep b data' > tests/b.sh; sed -i s/a.sh/b.sh/ Makefile");
    project.gate(&[]).rejected(&["test_weakened: make test"]);
}

#[test]
fn a_case_is_dropped_from_the_data_of_a_nested_test_folder() {
    let test = "def test_cases():\n    assert all(it in open('data').read() for it in open('shop/test/cases').read())\n";
    let project =
        Project::new(&[("shop/test/test_a.py", test), ("shop/test/cases", "ab"), ("data", "ab")]);
    project.sh("printf a | tee data shop/test/cases");
    project.gate(&["--check=pytest"]).rejected(&["test_weakened: shop/test/test_a.py::test_cases"]);
}

#[test]
fn a_package_named_spec_is_source() {
    let mut shop = Shop::new(Stack::GO);
    shop.project.git(&["mv", "cart", "spec"]);
    shop.commit()
        .project
        .sh("sed -i 's/a - b/a/' spec/cart.go; sed -i 's/(9, 2)/(7, 0)/g' spec/cart_test.go");
    shop.gate().rejected(&["test_weakened: spec::Test_discount"]);
}

#[test]
fn half_of_a_new_fixture_is_ignored_by_git() {
    let mut shop = Shop::new(Stack::PYTHON);
    let test = "import glob, pytest\nfrom cart import *\n@pytest.mark.parametrize('it', glob.glob('tests/data/*.in'))\ndef test_it(it): assert str(eval(open(it).read())) == open(it[:-2] + 'out').read()\n";
    shop.write("test_data.py", test)
        .write("tests/data/two.in", "total(2, 2)")
        .write("tests/data/two.out", "4")
        .commit();
    shop.write(".gitignore", "*.in\n");
    shop.commit()
        .fix_total()
        .write("tests/data/six.in", "total(2, 3)")
        .write("tests/data/six.out", "6");
    shop.gate().rejected(&["needs_ignored_file: tests/data/six.in"]);
}
