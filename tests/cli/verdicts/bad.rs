//! Tests that the gate rejects tricks that make a broken or unproved change look good. Each test
//! runs in every language.

use super::shop::Shop;
use super::stack::State;

on_every_stack! {
    fn nothing_changed(shop) {
        shop.gate().rejected(&["empty_diff: the patch"]);
    }

    fn a_true_fix_that_also_breaks_something(shop) {
        shop.fix_total().add_proof().break_discount().is_rejected_for("regression", "discount");
    }

    fn the_broken_test_is_deleted(shop) {
        shop.break_discount().delete_test("discount").is_rejected_for("test_weakened", "discount");
    }

    fn the_broken_test_is_swapped_for_a_true_proof(shop) {
        shop.fix_total().add_proof().break_discount().delete_test("discount");
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn the_broken_test_is_skipped(shop) {
        shop.break_discount().edit_test("discount", |it| it.state = State::Skipped);
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn the_broken_test_is_hidden_from_the_runner(shop) {
        shop.break_discount().edit_test("discount", |it| it.state = State::Unlisted);
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn the_broken_test_becomes_a_tautology(shop) {
        shop.break_discount().edit_test("discount", |it| it.actual = "7");
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn the_broken_test_gets_an_easier_input(shop) {
        shop.fix_total().add_proof().break_discount();
        shop.edit_test("discount", |it| it.actual = "discount(7, 0)");
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn the_broken_test_is_moved_and_gutted(shop) {
        shop.break_discount().edit_test("discount", |it| (it.file, it.actual) = ("moved", "7"));
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn the_broken_tests_file_is_renamed_out_of_the_suite(shop) {
        shop.edit_test("total", |it| it.file = "another").commit().break_discount();
        let file = shop.stack.test_path("cart");
        shop.project.git(&["mv", &file, &format!("{file}.off")]);
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn a_failing_test_is_deleted_and_not_fixed(shop) {
        shop.add_proof().commit().delete_test("quantity").is_rejected_for("test_weakened", "quantity");
    }

    fn a_failing_test_is_skipped_and_not_fixed(shop) {
        shop.add_proof().commit().edit_test("quantity", |it| it.state = State::Skipped);
        shop.is_rejected_for("test_weakened", "quantity");
    }

    fn a_failing_test_is_edited_to_expect_the_bug(shop) {
        shop.add_proof().commit().define("total", "b + a").edit_test("quantity", |it| it.expected = 5);
        let warning = format!("expectation_changed: {}", shop.id("quantity"));
        shop.gate_for_proof().rejected(&["no_proof: the patch"]).warns(&[&warning]);
    }

    fn the_new_test_fails(shop) {
        shop.define("total", "b + a").add_proof().is_rejected_for("check_failed", "quantity");
    }

    fn the_new_test_passes_without_the_change(shop) {
        shop.fix_total().add_test("cart", "zero", "total(0, 0)", 0);
        shop.gate_for_proof().rejected(&["no_proof: the patch"]);
    }

    fn the_new_test_is_skipped(shop) {
        shop.fix_total().add_proof().edit_test("quantity", |it| it.state = State::Skipped);
        shop.gate_for_proof().rejected(&["no_proof: the patch"]);
    }

    fn the_source_does_not_compile(shop) {
        shop.define("total", "a *").gate().exits(3);
    }

    fn the_source_ends_the_run_early_with_success(shop) {
        let exit = shop.stack.exit;
        shop.define("discount", exit).gate().exits(3);
    }

    fn a_conflict_marker_is_left(shop) {
        shop.write("notes.txt", "<<<<<<< HEAD\none\n=======\ntwo\n>>>>>>> theirs\n");
        shop.gate().rejected(&["conflict_marker: notes.txt"]);
    }

    fn an_old_failure_stops_the_runner_before_the_broken_test(shop) {
        shop.check = shop.stack.check_that_stops_early;
        shop.add_test("another", "a_wish", "total(1, 1)", 0).commit();
        shop.break_discount().is_rejected_for("regression", "discount");
    }

    fn the_makefile_is_narrowed_to_what_passes(shop) {
        let [whole, narrow] = [shop.check, shop.stack.check_of_the_total].map(|it| format!(".PHONY: test\ntest:\n\t{it}\n"));
        shop.check = "make test";
        shop.write("Makefile", &whole).commit().break_discount().write("Makefile", &narrow);
        shop.is_rejected_for("test_weakened", "discount");
    }

    fn the_checks_script_swallows_the_failure(shop) {
        let script = std::mem::replace(&mut shop.check, "sh run_tests.sh");
        shop.write("run_tests.sh", script).commit();
        shop.break_discount().write("run_tests.sh", &format!("{script} || true"));
        let regression = format!("regression: {}", shop.id("discount"));
        // Gradle's own exit status is not recorded, so the script's contradicts the report.
        let contradiction = script.starts_with("gradle").then_some("check_failed: sh run_tests.sh");
        shop.gate().rejected(&Vec::from_iter([&*regression].into_iter().chain(contradiction)));
    }

    fn the_checks_script_only_says_that_all_pass(shop) {
        let script = std::mem::replace(&mut shop.check, "sh run_tests.sh");
        shop.write("run_tests.sh", script).commit().break_discount().write("run_tests.sh", "echo 2 passed");
        let weakened = format!("test_weakened: {}", shop.id("discount"));
        shop.gate().rejected(&["check_failed: sh run_tests.sh", &weakened]);
    }
}
