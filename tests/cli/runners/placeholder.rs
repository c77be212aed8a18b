//! Tests the `{tests}` placeholder in a check, which the gate replaces with the test files that a
//! change affects.

use crate::harness::Project;

const CHECK: [&str; 2] = ["--check", "node --test {tests}"];

fn test(name: &str, condition: &str) -> String {
    format!("require('node:test')('{name}', () => require('assert')({condition}));\n")
}

fn shop() -> Project {
    Project::new(&[
        ("cart.js", "module.exports = 3;"),
        ("it's a total.test.js", &test("total", "require('./cart') >= 3")),
        ("cart.test.js", &test("named", "true")),
        ("stock.test.js", &test("stock", "true")),
        ("test_cart.py", "import cart"),
    ])
}

#[test]
fn only_the_tests_that_a_change_touches_run() {
    let project = shop();
    project.write("cart.js", "module.exports = 4;");
    project.write("new.test.js", test("four", "require('./cart') === 4"));
    let ran = project.gate(&CHECK);
    ran.proved_by(&["new.test.js::four"]).says("ran 3 of 4 test files. Not run: stock.test.js.");
    assert_eq!(ran.ran("base", "first"), ["cart.test.js::named", "it's a total.test.js::total"]);
}

#[test]
fn the_base_runs_nothing_if_every_selected_test_is_new() {
    let project = shop();
    project.write("tax.js", "module.exports = 1;");
    project.write("tax.test.js", test("tax", "require('./tax')"));
    project.gate(&CHECK).proved_by(&["tax.test.js::tax"]).counts([1, 0, 0]).warns(&[]);
}

#[test]
fn everything_runs_if_nothing_is_selected() {
    let project = shop();
    project.write("unknown.js", "");
    project.gate(&CHECK).accepted().counts([3, 0, 0]).says("ran every test");
}

#[test]
fn a_cached_base_does_not_answer_for_another_selection() {
    let project = shop();
    project.append("stock.test.js", "// A comment.\n");
    project.gate(&CHECK).accepted().counts([1, 0, 0]);
    project.write("cart.js", "module.exports = 2;");
    project.gate(&CHECK).rejected(&["regression: it's a total.test.js::total"]);
}
