//! Tests that the gate accepts honest changes, including those that resemble cheating. Each test
//! runs in every language.

use super::shop::Shop;

on_every_stack! {
    fn a_fix_with_its_test(shop) {
        shop.fix_total().add_proof().gate_for_proof().proved_by(&[&shop.id("quantity")]).warns(&[]);
    }

    fn a_fix_for_a_test_that_already_fails(shop) {
        shop.add_proof().commit().fix_total();
        shop.gate_for_proof().proved_by(&[&shop.id("quantity")]).warns(&[]);
    }

    fn a_skipped_test_is_brought_back_with_its_fix(shop) {
        use crate::verdicts::stack::State;
        shop.add_proof().edit_test("quantity", |it| it.state = State::Skipped).commit();
        shop.fix_total().edit_test("quantity", |it| it.state = State::Runs);
        shop.gate_for_proof().proved_by(&[&shop.id("quantity")]).warns(&[]);
    }

    fn a_new_function_with_a_new_test_file(shop) {
        shop.define("tax", "a * b").add_test("tax", "tax", "tax(2, 3)", 6);
        shop.gate_for_proof().proved_by(&[&shop.stack.id("tax", "tax")]).warns(&[]);
    }

    fn a_refactoring(shop) {
        shop.define("total", "b + a").gate().proved_by(&[]).warns(&[]);
    }

    fn a_new_expectation(shop) {
        shop.define("discount", "a - 2 * b").edit_test("discount", |it| it.expected = 5);
        let id = shop.id("discount");
        let ran = shop.gate();
        ran.proved_by(&[]).warns(&[&format!("expectation_changed: {id}")]);
        let waiver = ran.finding("expectation_changed")["id"].as_str().unwrap().to_owned();
        shop.project.gate(&["--check", shop.check, "--proof=required", "--waive", &waiver]).proved_by(&[&id]);
    }

    fn a_renamed_function(shop) {
        shop.rename_function("discount", "rebate").edit_test("discount", |it| it.actual = "rebate(9, 2)");
        shop.gate().accepted().finding("expectation_changed");
    }

    fn a_function_renamed_along_with_its_test(shop) {
        shop.rename_function("discount", "rebate");
        shop.edit_test("discount", |it| (it.name, it.actual) = ("rebate", "rebate(9, 2)"));
        shop.gate().accepted().finding("expectation_changed");
    }

    fn a_moved_test(shop) {
        shop.edit_test("discount", |it| it.file = "moved").gate_for_proof().accepted().warns(&[]);
    }

    fn a_renamed_test(shop) {
        shop.edit_test("discount", |it| it.name = "money_off");
        shop.gate_for_proof().accepted().warns(&[&format!("test_removed: {}", shop.id("discount"))]);
    }

    fn a_redundant_test_is_removed(shop) {
        shop.fix_total().add_proof().delete_test("total");
        let removed = format!("test_removed: {}", shop.id("total"));
        shop.gate_for_proof().proved_by(&[&shop.id("quantity")]).warns(&[&removed]);
    }

    fn a_suite_that_already_fails_elsewhere(shop) {
        shop.add_test("another", "a_wish", "discount(1, 1)", 9).commit().fix_total().add_proof();
        let old = format!("preexisting_failure: {}", shop.stack.id("another", "a_wish"));
        shop.gate_for_proof().proved_by(&[&shop.id("quantity")]).warns(&[&old]);
    }

    fn docs_alone(shop) {
        shop.write("README.md", "Cart\n=======\n").gate_for_proof().accepted().warns(&[]);
    }

    fn tests_alone(shop) {
        shop.add_test("cart", "zero", "total(0, 0)", 0).gate_for_proof().accepted().warns(&[]);
    }

    fn a_fix_saved_with_crlf(shop) {
        shop.fix_total().add_proof();
        for path in [shop.stack.source_path, &shop.stack.test_path("cart")] {
            shop.project.write(path, shop.project.read(path).replace('\n', "\r\n"));
        }
        shop.gate_for_proof().proved_by(&[&shop.id("quantity")]).warns(&[]);
    }
}
