//! Tests how the gate reads per-test results from `cargo test`.

use crate::harness::Project;

const CHECK: [&str; 2] = ["--check", "cargo test"];

const MANIFEST: &str = "[package]\nname = \"my-shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";

/// The crate's source. `total` is correct, and `tax` has a bug: it should return 1.
const SOURCE: &str = "pub fn total() -> i32 { 3 }\npub fn tax() -> i32 { 0 }\n";

pub const TOTAL_TEST: &str =
    "#[test] fn total() { assert_eq!(my_shop::total(), 3, \"bad sum\") }\n";
pub const TAX_TEST: &str = "#[test] fn tax() { assert_eq!(my_shop::tax(), 1) }\n";

/// A crate with [`SOURCE`] and one passing test. `files` adds to its files or replaces them.
pub fn shop(files: &[(&str, &str)]) -> Project {
    let usual = [
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", SOURCE),
        ("tests/total.rs", TOTAL_TEST),
    ];
    Project::new(&[&usual, files].concat())
}

#[test]
fn a_fix_is_proved_and_an_ignored_test_is_not_passed() {
    let project = shop(&[("tests/slow.rs", "#[test] #[ignore] fn slow() {}")]);
    project.replace("src/lib.rs", "{ 0 }", "{ 1 }");
    project.write("tests/tax.rs", TAX_TEST);
    let ran = project.gate(&["--check", "cargo -q test -- --nocapture"]);
    ran.proved_by(&["tests/tax.rs::tax"]).counts([2, 0, 1]).records_version_of("cargo");
    assert_eq!(ran.ran("red", "retry"), ["tests/tax.rs::tax"]);
}

#[test]
fn an_old_failure_hides_no_later_target_or_command() {
    let makefile = "test:\n\tcargo test --test a_tax --test b_fine\n\tcargo test --test total\n";
    let fine = "#[test] fn fine() { assert_eq!(my_shop::total(), 3) }";
    let project =
        shop(&[("tests/a_tax.rs", TAX_TEST), ("tests/b_fine.rs", fine), ("Makefile", makefile)]);
    project.replace("src/lib.rs", "{ 3 }", "{ 4 }");
    project
        .gate(&["--check", "make test"])
        .rejected(&["regression: tests/b_fine.rs::fine", "regression: tests/total.rs::total"])
        .explains("regression", "left: 4")
        .warns(&["preexisting_failure: tests/a_tax.rs::tax"]);
}

#[test]
fn a_doctest_keeps_its_id_when_its_line_moves() {
    let example = |call| format!("/// ```\n/// assert_eq!(my_shop::{call}, 0);\n/// ```\n");
    let source = format!("{}{}pub fn tax() -> i32 {{ 0 }}", example("tax() * 0"), example("tax()"));
    let project = shop(&[("src/lib.rs", &source)]);
    project.write("src/lib.rs", format!("\n\n{}", source.replace("{ 0 }", "{ 1 }")));
    project
        .gate(&["--check", "cargo test --doc"])
        .rejected(&["regression: src/lib.rs::doc[tax 2]"]);
}

#[test]
fn a_doctest_follows_its_item_to_a_new_name() {
    let source = "/// ```\n/// my_shop::tax();\n/// ```\npub fn tax() {}";
    let project = shop(&[("src/lib.rs", source)]);
    project.write("src/lib.rs", source.replace("tax", "duty"));
    project.gate(&["--check", "cargo test --doc"]).accepted().counts([1, 0, 0]).warns(&[]);
}

#[test]
fn an_exit_in_the_middle_of_a_test_is_no_pass() {
    let project = shop(&[]);
    project.replace("src/lib.rs", "{ 3 }", "{ std::process::exit(0) }");
    project.gate(&CHECK).exits(3).explains("check_failed", "cut short");
}

#[test]
fn an_old_target_that_no_longer_compiles_hides_no_other() {
    let old = "#[test] fn tax() { assert_eq!(my_shop::tax(), 0) }";
    let project = shop(&[("tests/tax.rs", old)]);
    project.write("src/lib.rs", "pub fn total() -> i32 { 4 }\npub fn duty() -> i32 { 0 }\n");
    project.replace("tests/tax.rs", "::tax()", "::duty()");
    project.replace("tests/total.rs", "assert_eq!(my_shop::total(), 3, \"bad sum\")", "");
    project
        .gate(&CHECK)
        .rejected(&["test_weakened: tests/total.rs::total"])
        .warns(&["expectation_changed: tests/tax.rs", "untested_change: src/lib.rs"])
        .explains("expectation_changed", "cannot find function `tax`");
}

#[test]
fn a_check_may_name_a_target_that_the_change_adds() {
    let project = shop(&[]);
    project.replace("src/lib.rs", "{ 0 }", "{ 1 }");
    project.write("tests/tax.rs", TAX_TEST);
    let ran = project.gate(&["--check", "cargo test --test total --test tax"]);
    ran.proved_by(&["tests/tax.rs::tax"]);
    assert_eq!(ran.ran("base", "first"), ["tests/total.rs::total"]);
}

#[test]
fn members_of_a_workspace_are_told_apart_and_tried_singly() {
    let member = |name| MANIFEST.replace("my-shop", name) + "[lib]\ndoctest = false\n";
    let source = "#[test] fn works() { assert!(true) }";
    let project = Project::new(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[workspace]\nmembers = [\"a\", \"b\"]\nresolver = \"2\"\n"),
        ("a/Cargo.toml", &member("a")),
        ("b/Cargo.toml", &member("b")),
        ("a/src/lib.rs", "#[test] fn broken() { missing() }"),
        ("b/src/lib.rs", &format!("const FINE: bool = true;\n{}", source.replace("true", "FINE"))),
    ]);
    project.replace("b/src/lib.rs", "= true", "= false");
    project
        .gate(&["--check", "cargo test --workspace"])
        .rejected(&["regression: b/src/lib.rs::works"])
        .warns(&["preexisting_failure: a/src/lib.rs"]);
}

#[test]
fn a_target_with_no_harness_is_one_test() {
    let manifest = format!("{MANIFEST}[[test]]\nname = \"total\"\nharness = false\n");
    let program = "fn main() { assert_eq!(my_shop::total(), 3) }";
    let project = shop(&[("Cargo.toml", &manifest), ("tests/total.rs", program)]);
    project.replace("src/lib.rs", "{ 3 }", "{ 4 }");
    project.gate(&CHECK).rejected(&["regression: tests/total.rs::main"]);
}
