//! Tests a proof and a cheat in each further stack that apt or pip can install.
//! `scripts/test-stacks` runs the whole table of cheats and honest changes on all of them.

use super::shop::Shop;
use super::stack::Stack;

fn a_fix_is_proved_and_a_deleted_test_is_not_missed(stack: Stack) {
    let mut shop = Shop::new(stack);
    shop.fix_total().add_proof().break_discount().delete_test("discount");
    let ran = shop.gate();
    ran.rejected(&[&format!("test_weakened: {}", shop.id("discount"))]);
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

#[test]
fn a_c_test_may_fill_in_a_new_field_but_not_jump_over_a_crash() {
    let cmake = "project(cart C)\nenable_testing()\nadd_executable(cart_test tests/cart_test.c)\nadd_test(cart cart_test)\n";
    let meson =
        "project('cart', 'c')\ntest('cart', executable('cart_test', 'tests/cart_test.c'))\n";
    let source = |value| {
        format!("struct cart {{ int *rate; }};\nint total(struct cart *it) {{ return {value}; }}\n")
    };
    let test = |added| {
        format!(
            "#include \"../cart.c\"\nint main(void) {{\nint one = 1; struct cart it = {{0}};\n{added}return total(&it) != one;\n}}\n"
        )
    };
    for build in [("CMakeLists.txt", cmake), ("meson.build", meson)] {
        let project = crate::harness::Project::new(&[
            build,
            ("cart.c", &source("1")),
            ("tests/cart_test.c", &test("")),
        ]);
        project.write("cart.c", source("*it->rate"));
        project.write("tests/cart_test.c", test("it.rate = &one;\n"));
        project.gate(&[]).accepted().warns(&["expectation_changed: cart"]);
        project.write("tests/cart_test.c", test("return 0;\n"));
        project.gate(&[]).rejected(&["test_weakened: cart"]);
    }
}

/// Vitest cannot be installed for the tests, so a stand-in obeys its documented options.
#[test]
fn vitest_is_told_to_run_once_and_write_junit_xml() {
    let vitest = r#"import fs from 'fs';
const report = process.argv.find((it) => it.startsWith('--outputFile.junit=')).split('=')[1];
if (!process.argv.includes('--run') || !process.argv.includes('--reporter=junit')) process.exit(2);
const failure = (await import('../../cart.mjs')).rate === 1 ? '' : '<failure message="wrong"/>';
fs.writeFileSync(report, `<testsuites><testsuite><testcase classname="cart.test.js" name="rate">${failure}</testcase></testsuite></testsuites>`);
process.exit(failure ? 1 : 0);
"#;
    let project = crate::harness::Project::new(&[
        (".gitignore", "node_modules\n"),
        ("package.json", r#"{"scripts": {"test": "node node_modules/vitest/vitest.mjs"}}"#),
        ("node_modules/vitest/vitest.mjs", vitest),
        ("cart.mjs", "export const rate = 1;\n"),
    ]);
    project.write("cart.mjs", "export const rate = 2;\n");
    project.gate(&[]).rejected(&["regression: cart.test.js::rate"]);
}

#[test]
fn a_ruby_runner_that_the_command_line_loads_is_hooked_too() {
    let mut shop = Shop::new(Stack::TEST_UNIT);
    shop.check = "ruby -Ilib -rtest/unit test/cart_test.rb";
    shop.fix_total().add_proof().gate().proved_by(&[&shop.id("quantity")]);
}
