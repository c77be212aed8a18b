//! A fixture: a pytest project with its package in `src/`. `tax` is correct, and `total` has a bug:
//! it adds where it should multiply.

use crate::harness::installed::PYTHON_TOOLS;
use crate::harness::{Project, Ran};

pub const MODULE: &str = "src/cart/__init__.py";
pub const TESTS: &str = "tests/test_cart.py";
pub const TAX: &str = "tests/test_cart.py::test_tax";
pub const PROOF: &str = "tests/test_cart.py::test_quantity";
pub const ASSERTION: &str = "assert tax(10) == 2";
pub const ISOLATIONS: [&str; 3] = ["mount", "copy", "in-place"];

const SOURCE: &str = "\
def total(price, quantity):
    return price + quantity


def tax(amount):
    return amount * 20 // 100
";

const OLD_TESTS: &str = "\
from cart import tax, total


def test_total():
    assert total(2, 2) == 4


def test_tax():
    assert tax(10) == 2
";

pub fn project(files: &[(&str, &str)]) -> Project {
    let usual = [
        (".gitignore", "__pycache__/\n.pytest_cache/\n.coverage*\n.venv\n"),
        ("pytest.ini", "[pytest]\npythonpath = src\n"),
        (MODULE, SOURCE),
        (TESTS, OLD_TESTS),
    ];
    Project::new(&[&usual, files].concat())
}

/// Changes the tax rate, so that `test_tax` fails.
pub fn break_it(project: &Project) {
    project.replace(MODULE, "* 20", "* 30");
}

/// Fixes `total`, and adds a test that fails without the fix.
pub fn fix(project: &Project) {
    project.replace(MODULE, "price + quantity", "price * quantity");
    project.append(TESTS, "\n\ndef test_quantity():\n    assert total(2, 3) == 6\n");
}

/// Commits a test that always fails, so that it fails on the base too.
pub fn add_old_failure(project: &Project) {
    project.write("tests/test_a_wish.py", "def test_wish():\n    assert False\n");
    project.commit();
}

pub fn gate(project: &Project) -> Ran {
    project.gate(&["--check", "pytest -q"])
}

/// The path of a program in the tests' Python environment, such as `pytest` with its plugins, `tox`
/// or `ruff`.
pub fn tool(name: &str) -> String {
    PYTHON_TOOLS.join(name).display().to_string()
}
