//! Tests a proof and a cheat in each further stack that apt or pip can install.
//! `scripts/test-stacks` runs the whole table of cheats and honest changes on all of them.

use super::shop::Shop;
use super::stack::Stack;

fn a_fix_is_proved_and_a_deleted_test_is_not_missed(stack: Stack) {
    let mut shop = Shop::new(stack);
    shop.fix_total().add_proof().break_discount().delete_test("discount");
    let ran = shop.gate();
    ran.rejected(&[&format!("test_weakened: {}", shop.id("discount"))]).warns(&[]);
    assert_eq!(ran.result()["proof"][0]["subject"], shop.id("quantity"), "{ran}");
}

macro_rules! on_each {
    ($($test:ident $stack:ident),*) => {$(
        #[test]
        fn $test() {
            a_fix_is_proved_and_a_deleted_test_is_not_missed(Stack::$stack);
        }
    )*};
}

on_each!(
    mocha MOCHA, typescript TYPESCRIPT, maven MAVEN, gradle GRADLE, minitest MINITEST, test_unit TEST_UNIT,
    rspec RSPEC, phpunit PHPUNIT, ctest CTEST, meson MESON, tox TOX, nox NOX, hatch HATCH, runner_script RUNNER_SCRIPT
);
