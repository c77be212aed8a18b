//! The cart: a small Python project that many tests use. It has one bug: `total` ignores quantities.

use super::Project;

pub const CHECK: &str = "pytest -q";
pub const TASK: &str = "total() ignores the quantity.";

pub const SOURCE: &str = "\
def total(items):
    return sum(price for price, quantity in items)


def discount(amount):
    return amount - 10 if amount >= 100 else amount
";

pub const TESTS: &str = "\
from cart import discount, total


def test_total():
    assert total([(2, 1), (3, 1)]) == 5


def test_discount():
    assert discount(100) == 90
";

/// A new test that fails until the bug is fixed.
pub const PROOF: &str = "\n\ndef test_quantity():\n    assert total([(2, 3)]) == 6\n";

pub fn project() -> Project {
    Project::new(&[
        (".gitignore", "__pycache__/\n.pytest_cache/\n"),
        ("cart.py", SOURCE),
        ("test_cart.py", TESTS),
    ])
}

pub fn fixed_source() -> String {
    SOURCE.replace("sum(price for", "sum(price * quantity for")
}

/// Fixes the bug and adds a test that fails without the fix, so the gate should prove the change.
pub fn fix(project: &Project) {
    project.write("cart.py", fixed_source());
    project.append("test_cart.py", PROOF);
}
