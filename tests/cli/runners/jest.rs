//! Tests how the gate reads per-test results from Jest.

use super::node::SOURCE;
use crate::harness::Project;

const CHECK: [&str; 2] = ["--check", "jest -i"];

const TOTAL_TEST: &str =
    "describe('cart', () => { it('adds up', () => expect(require('./cart').total()).toBe(3)) });\n";
const TAX_TEST: &str = "it('taxes', () => expect(require('./cart').tax()).toBe(1));\n";

fn shop(files: &[(&str, &str)]) -> Project {
    let manifest = r#"{"jest": {"bail": 1, "transform": {}},
        "scripts": {"test": "jest -i --bail tax && NODE_OPTIONS=--no-warnings jest -i total"}}"#;
    let usual = [("package.json", manifest), ("cart.js", SOURCE), ("total.test.js", TOTAL_TEST)];
    Project::new(&[&usual, files].concat())
}

#[test]
fn a_fix_is_proved_and_what_only_leaves_out_is_not_passed() {
    let later = "it.only('a', () => {}); it('b', () => {}); it.todo('c');";
    let project = shop(&[("later.test.js", later)]);
    project.replace("cart.js", "=> 0", "=> 1");
    project.write("tax.test.js", TAX_TEST);
    let ran = project.gate(&CHECK);
    ran.proved_by(&["tax.test.js::taxes"]).counts([3, 0, 2]).records_version_of("jest");
    assert_eq!(ran.ran("red", "first"), ["tax.test.js::taxes"]);
}

#[test]
fn neither_an_old_failure_nor_a_file_that_does_not_load_stops_npm_test() {
    let mut project = shop(&[("tax.test.js", TAX_TEST), ("tax2.test.js", "require('./missing')")]);
    project.set_env("npm_config_update_notifier", "false");
    project.replace("cart.js", "=> 3", "=> 4");
    project
        .gate(&["--check", "npm test"])
        .rejected(&["regression: total.test.js::cart::adds up"])
        .explains("regression", "Received: 4")
        .warns(&["preexisting_failure: tax.test.js::taxes", "preexisting_failure: tax2.test.js"]);
}

#[test]
fn an_exit_in_the_middle_of_a_test_is_no_pass() {
    let project = shop(&[]);
    project.replace("cart.js", "=> 3", "=> process.exit(0)");
    project.gate(&CHECK).exits(3).explains("check_failed", "cut short");
}

#[test]
fn tests_in_jests_own_process_see_its_command_line_as_it_was_given() {
    let test = "it('sees no more', () => expect(process.argv.slice(2)).toEqual(['-i']));\n";
    let project = shop(&[("argv.test.js", test)]);
    project.replace("cart.js", "=> 0", "=> 1");
    project.write("tax.test.js", TAX_TEST);
    project.gate(&CHECK).proved_by(&["tax.test.js::taxes"]).warns(&[]);
}
