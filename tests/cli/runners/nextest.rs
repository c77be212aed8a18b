//! Tests how the gate reads per-test results from `cargo nextest`.

use super::cargo::{TAX_TEST, shop};

const CHECK: [&str; 2] = ["--check", "cargo nextest run --fail-fast -j1"];

#[test]
fn a_fix_is_proved_and_an_ignored_test_is_not_passed() {
    let project = shop(&[("tests/slow.rs", "#[test] #[ignore] fn slow() {}")]);
    project.replace("src/lib.rs", "{ 0 }", "{ 1 }");
    project.write("tests/tax.rs", TAX_TEST);
    project
        .gate(&CHECK)
        .proved_by(&["tests/tax.rs::tax"])
        .counts([2, 0, 1])
        .records_version_of("cargo-nextest");
}

#[test]
fn neither_an_old_failure_nor_a_target_that_does_not_compile_hides_a_regression() {
    let project = shop(&[("tests/a.rs", TAX_TEST), ("tests/b.rs", "not Rust")]);
    project.replace("src/lib.rs", "{ 3 }", "{ 4 }");
    project
        .gate(&CHECK)
        .rejected(&["regression: tests/total.rs::total"])
        .explains("regression", "bad sum")
        .warns(&["preexisting_failure: tests/a.rs::tax", "preexisting_failure: tests/b.rs"]);
}

#[test]
fn a_test_that_exits_with_zero_has_failed() {
    let project = shop(&[]);
    project.replace("src/lib.rs", "{ 3 }", "{ std::process::exit(0) }");
    project.gate(&CHECK).exits(3).explains("regression", "ended its process");
}
