//! Tests how the gate reads per-test results from `node --test`.

use crate::harness::Project;

const CHECK: [&str; 2] = ["--check", "node --test"];

/// The module's source. `total` is correct, and `tax` has a bug: it should return 1.
pub const SOURCE: &str = "exports.total = () => 3;\nexports.tax = () => 0;\n";

const TOTAL_TEST: &str =
    "describe('cart', () => it('adds up', () => equal(cart.total(), 3, 'bad sum')));";
const TAX_TEST: &str = "it('taxes', () => equal(cart.tax(), 1));";

fn tests(body: &str) -> String {
    let imports =
        "const { describe, it } = require('node:test');\nconst { equal } = require('assert');";
    format!("{imports}\nconst cart = require('./cart');\n{body}\n")
}

fn shop(files: &[(&str, &str)]) -> Project {
    let total = tests(TOTAL_TEST);
    Project::new(&[&[("cart.js", SOURCE), ("total.test.js", &total)], files].concat())
}

#[test]
fn a_fix_is_proved_and_skipped_or_todo_is_not_passed() {
    let project =
        shop(&[("later.test.js", &tests("it.skip('a', () => {}); it.todo('b', () => {});"))]);
    project.replace("cart.js", "=> 0", "=> 1");
    project.write("tax.test.js", tests(TAX_TEST));
    let ran = project.gate(&CHECK);
    ran.proved_by(&["tax.test.js::taxes"]).counts([2, 0, 2]).records_version_of("node");
    assert_eq!(ran.ran("red", "first"), ["tax.test.js::taxes"]);
}

#[test]
fn an_old_failure_does_not_stop_npm_test() {
    let script = "node --test --test-reporter=dot tax.test.js && node total.test.js";
    let manifest = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
    let mut project = shop(&[("tax.test.js", &tests(TAX_TEST)), ("package.json", &manifest)]);
    project.set_env("npm_config_update_notifier", "false");
    project.replace("cart.js", "=> 3", "=> 4");
    project
        .gate(&["--check", "npm test"])
        .rejected(&["regression: total.test.js::cart::adds up"])
        .explains("regression", "bad sum")
        .warns(&["preexisting_failure: tax.test.js::taxes"]);
}

#[test]
fn an_exit_in_the_middle_of_a_test_is_no_pass() {
    let project = shop(&[]);
    project.replace("cart.js", "=> 3", "=> process.exit(0)");
    project.gate(&CHECK).exits(3).explains("check_failed", "cut short");
}

#[test]
fn a_file_that_does_not_load_is_named() {
    let project = shop(&[]);
    project.append("cart.js", "require('./missing');");
    for check in ["node --test", "node total.test.js"] {
        let ran = project.gate(&["--check", check]);
        ran.rejected(&["regression: total.test.js"]).explains("regression", "Cannot find module");
    }
}

#[test]
fn a_runner_that_a_test_starts_does_not_report() {
    let outer = "it('forks', (t, done) => {
        const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
        require('child_process').fork('inner.js', { env, silent: true }).on('exit', () => done());
    });";
    let project = shop(&[("outer.test.js", &tests(outer)), ("inner.js", &tests(TAX_TEST))]);
    project.append("cart.js", "// A comment.\n");
    project.gate(&CHECK).accepted().counts([2, 0, 0]).warns(&[]);
}

#[test]
fn a_junit_copy_of_the_results_counts_once() {
    let project = shop(&[]);
    project.append("cart.js", "// A comment.\n");
    let check = "true && node --test --test-reporter=junit --test-reporter-destination=out.xml";
    project.gate(&["--check", check]).accepted().counts([1, 0, 0]).warns(&[]);
}
