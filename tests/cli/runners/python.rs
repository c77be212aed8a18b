//! Tests that the gate gets Python's per-test results when a Makefile sets `PYTHONPATH` itself.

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
