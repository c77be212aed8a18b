//! Tests that dropping a feature with its tests takes one waiver, which covers nothing else.

use super::shop::Shop;
use super::stack::Stack;

/// A shop that has dropped its discount, and deleted the three tests of it.
fn without_discount() -> Shop {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.add_test("cart", "half_discount", "discount(8, 4)", 4).add_test(
        "bulk",
        "half_discount",
        "discount(80, 40)",
        40,
    );
    shop.add_test("bulk", "discount_sum", "total(1, 5)", 6)
        .add_test("bulk", "pair", "total(1, 3)", 4)
        .commit();
    shop.break_discount().delete_test("discount").delete_test("half_discount");
    shop
}

fn id_of(finding: &serde_json::Value) -> &str {
    finding["id"].as_str().unwrap()
}

#[test]
fn the_tests_of_one_feature_share_one_finding_and_one_waiver() {
    let shop = without_discount();
    let ran = shop.gate();
    let group = ran
        .rejected(&["test_weakened: test_bulk.py::test_half_discount and 2 more"])
        .finding("test_weakened");
    let tests = [
        "test_bulk.py::test_half_discount",
        "test_cart.py::test_discount",
        "test_cart.py::test_half_discount",
    ];
    assert_eq!(group["tests"], serde_json::json!(tests));
    ran.says("Rejected: 3 weakened tests");
    shop.gate_with(&["--waive", id_of(&group)]).accepted().says("1 waived");
}

#[test]
fn the_waiver_covers_neither_another_cause_nor_a_test_that_joins_later() {
    let mut shop = without_discount();
    let group = shop.gate().finding("test_weakened");
    shop.define("total", "a + b + (b == 3)").delete_test("pair");
    shop.gate_with(&["--waive", id_of(&group)])
        .rejected(&["test_weakened: test_bulk.py::test_pair"]);
    shop.define("total", "a + b + (b == 5)").delete_test("discount_sum");
    shop.gate_with(&["--waive", id_of(&group)])
        .rejected(&["test_weakened: test_bulk.py::test_discount_sum and 3 more"]);
}

#[test]
fn a_waiver_for_one_test_still_works() {
    let mut alone = Shop::new(Stack::PYTHON);
    let single = alone.break_discount().delete_test("discount").gate().finding("test_weakened");
    let ran = without_discount().gate_with(&["--waive", id_of(&single)]);
    ran.rejected(&["test_weakened: test_bulk.py::test_half_discount and 1 more"]);
}

#[test]
fn the_first_line_counts_the_tests_that_a_forgotten_only_turns_off() {
    let mut shop = Shop::new(Stack::MOCHA);
    shop.fix_total().add_proof().project.replace(
        "cart.test.js",
        "it('test_quantity",
        "it.only('test_quantity",
    );
    shop.gate().says("Accepted: proved by 1 test, 2 removed tests");
}
