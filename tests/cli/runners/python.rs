//! Tests that the gate gets Python's per-test results through a Makefile and a runner script.

use crate::harness::Project;

#[test]
fn a_makefile_may_set_the_search_path_itself() {
    let test = "import unittest, cart\nclass Cart(unittest.TestCase):
    def test_total(self) -> None: self.assertEqual(cart.TOTAL, 3)\n";
    let project = Project::new(&[
        ("Makefile", "export PYTHONPATH = src\ntest:\n\tpython3 -m unittest\n"),
        ("src/cart.py", "TOTAL = 3\n"),
        ("test_cart.py", test),
    ]);
    project.write("src/cart.py", "TOTAL = 4\n");
    project.gate(&["--check", "make test"]).rejected(&["regression: test_cart.Cart.test_total"]);
}

#[test]
fn djangos_own_runner_loads_only_the_modules_of_a_small_run() {
    let runner = "import sys, unittest
print('modules:', sys.argv[1:])
sys.path.insert(0, '.')
unittest.main(None, argv=['', *(sys.argv[1:] or ['discover', 'tests'])])\n";
    let test = |total| {
        format!(
            "import unittest, django\nclass T(unittest.TestCase):\n    def test_{total}(self): self.assertGreaterEqual(django.total(), {total})\n"
        )
    };
    let project = Project::new(&[
        ("django/__init__.py", "def total():\n    return 1\n"),
        ("django/test/runner.py", ""),
        ("tests/runtests.py", runner),
        ("tests/cart/__init__.py", ""),
        ("tests/cart/test_old.py", &test(1)),
    ]);
    project.replace("django/__init__.py", "1", "2");
    project.write("tests/cart/test_new.py", test(2));

    let ran = project.gate(&["--check", "python3 tests/runtests.py"]);

    ran.proved_by(&["cart.test_new.T.test_2"]).counts([2, 0, 0]);
    let said =
        project.sh(&format!("grep -rh ^modules: {}/evidence | sort -u", ran.receipt().display()));
    assert_eq!(said, "modules: ['cart.test_new']\nmodules: []\n");
}
