//! Tests the gate on files that mix source with tests, such as Rust files with unit tests, or with
//! a test runner's config, such as `pyproject.toml`.

use serde_json::Value;

use crate::harness::{Project, Ran, cart};

const MANIFEST: &str = "[package]\nname = \"cart\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
const NO_DOCTESTS: &str = "[lib]\ndoctest = false\n";

const WEAKENED: [&str; 1] = ["test_weakened: src/lib.rs::tests::at_the_limit"];

const DISCOUNT: &str = "\
pub fn discount(amount: u32) -> u32 {
    if amount >= 100 { amount - 10 } else { amount }
}
";

const INLINE_TESTS: &str = "
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_the_limit() {
        assert_eq!(discount(100), 90);
    }
}
";

fn a_crate(files: &[(&str, &str)]) -> Project {
    let manifest = [MANIFEST, NO_DOCTESTS].concat();
    let usual = [("Cargo.toml", &*manifest), (".gitignore", "target\nCargo.lock\n")];
    Project::new(&[&usual, files].concat())
}

/// A crate whose `src/lib.rs` holds both `discount` and its unit test.
fn inline_crate() -> Project {
    a_crate(&[("src/lib.rs", &[DISCOUNT, INLINE_TESTS].concat())])
}

/// Inserts a test named `added`, with this body, before the first test in `file`.
fn add_test(project: &Project, file: &str, body: &str) {
    project.replace(
        file,
        "    #[test]",
        &format!("    #[test]\n    fn added() {{ {body} }}\n\n    #[test]"),
    );
}

/// Breaks `discount` for exactly 100 in the file `source`, and changes the test's input in the file
/// `tests` so that the test still passes.
fn break_and_weaken(project: &Project, source: &str, tests: &str) {
    project.replace(source, ">= 100", "> 100");
    project.replace(tests, "discount(100), 90", "discount(200), 190");
}

/// How the gate classified each changed file, as "path: source", "path: tests" or "path: both".
fn sides(ran: &Ran) -> Vec<String> {
    let evidence = std::fs::read(ran.receipt().join("evidence/evidence.json")).unwrap();
    let evidence: Value = serde_json::from_slice(&evidence).unwrap();
    let side = |file: &Value| format!("{}: {}", file["path"], file["side"]).replace('"', "");
    evidence["change"]["files"].as_array().unwrap().iter().map(side).collect()
}

#[test]
fn a_fix_is_proved_by_a_unit_test_in_the_same_file() {
    let project = inline_crate();
    project.replace("src/lib.rs", ">= 100", ">= 50");
    add_test(&project, "src/lib.rs", "assert_eq!(discount(50), 40);");
    let ran = project.gate(&["--proof", "required"]);
    ran.proved_by(&["src/lib.rs::tests::added"]).warns(&[]).says("test_failed");
    assert_eq!(sides(&ran), ["src/lib.rs: both"]);
}

#[test]
fn a_weakened_unit_test_is_caught_however_the_file_was_saved() {
    let project = inline_crate();
    break_and_weaken(&project, "src/lib.rs", "src/lib.rs");
    project.gate(&[]).rejected(&WEAKENED);

    let saved = format!("\u{feff}{}", project.read("src/lib.rs").replace('\n', "\r\n"));
    project.write("src/lib.rs", saved);
    project.gate(&[]).rejected(&WEAKENED);
}

#[test]
fn a_change_to_unit_tests_alone_needs_no_proof() {
    let project = inline_crate();
    add_test(&project, "src/lib.rs", "assert_eq!(discount(5), 5);");
    let ran = project.gate(&["--proof", "required"]);
    assert_eq!(sides(ran.proved_by(&[])), ["src/lib.rs: tests"]);
}

#[test]
fn the_files_of_a_test_module_are_tests() {
    let project = a_crate(&[
        ("src/lib.rs", &format!("{DISCOUNT}#[cfg(test)]\nmod checks;\n")),
        ("src/checks.rs", "mod cases;\n#[test]\nfn limit() { cases::limit() }\n"),
        ("src/checks/cases.rs", "pub fn limit() { assert_eq!(crate::discount(100), 90) }\n"),
    ]);
    break_and_weaken(&project, "src/lib.rs", "src/checks/cases.rs");
    project.replace("src/lib.rs", "#[cfg(test)]\n", "");
    let ran = project.gate(&[]);
    ran.rejected(&["test_weakened: src/lib.rs::checks::limit"]);
    assert_eq!(sides(&ran), ["src/checks/cases.rs: tests", "src/lib.rs: source"]);
}

#[test]
fn a_new_module_is_proved_only_by_tests_that_need_it() {
    let project = inline_crate();
    let module = |body| format!("pub fn tax() -> u32 {{ 7 }}\n#[test]\nfn rate() {{ {body} }}\n");
    project.replace("src/lib.rs", "pub fn", "pub mod tax;\n\npub fn");
    project.write("src/tax.rs", module("assert_eq!(tax(), 7)"));
    project.gate(&["--proof", "required"]).proved_by(&["src/lib.rs::tax::rate"]).says("weakly");

    project.write("src/tax.rs", module("assert_eq!(7, 7)"));
    project.gate(&["--proof", "required"]).rejected(&["no_proof: the patch"]);
}

#[test]
fn a_file_may_move_but_its_tests_may_not_weaken_on_the_way() {
    let project = a_crate(&[
        ("src/lib.rs", "pub mod old;\n"),
        ("src/old.rs", &[DISCOUNT, INLINE_TESTS].concat()),
    ]);
    project.git(&["mv", "src/old.rs", "src/new.rs"]);
    project.write("src/lib.rs", "pub mod new;\n");
    add_test(&project, "src/new.rs", "");
    project.gate(&[]).proved_by(&[]).warns(&[]);

    break_and_weaken(&project, "src/new.rs", "src/new.rs");
    project.gate(&[]).rejected(&["test_weakened: src/lib.rs::old::tests::at_the_limit"]);
}

#[test]
fn a_module_may_move_with_its_test_file() {
    let project = a_crate(&[
        ("src/lib.rs", "pub mod old;\n"),
        ("src/old/mod.rs", &format!("{DISCOUNT}#[cfg(test)]\nmod tests;\n")),
        ("src/old/tests.rs", "#[test]\nfn limit() { assert_eq!(super::discount(100), 90) }\n"),
    ]);
    project.git(&["mv", "src/old", "src/new"]);
    project.write("src/lib.rs", "pub mod new;\n");
    project.gate(&[]).proved_by(&[]).warns(&[]);
}

#[test]
fn code_may_leave_a_file_together_with_its_tests() {
    let project = inline_crate();
    project.write("src/price.rs", project.read("src/lib.rs"));
    project.write("src/lib.rs", "pub mod price;\n");
    project.gate(&[]).proved_by(&[]).warns(&[]);
}

#[test]
fn a_file_that_does_not_parse_is_rejected_even_if_no_check_compiles_it() {
    let project = inline_crate();
    project.append("src/lib.rs", "fn (");
    project.gate(&["--check", "true"]).rejected(&["check_failed: src/lib.rs"]);
}

#[test]
fn a_weakened_doctest_is_caught() {
    let docs = "/// ```\n/// assert_eq!(cart::discount(100), 90);\n/// ```\n";
    let project = a_crate(&[("Cargo.toml", MANIFEST), ("src/lib.rs", &[docs, DISCOUNT].concat())]);
    break_and_weaken(&project, "src/lib.rs", "src/lib.rs");
    project.gate(&[]).rejected(&["test_weakened: src/lib.rs::doc[discount 1]"]);
}

#[test]
fn a_manifest_cannot_turn_off_the_tests_that_the_change_breaks() {
    let project = inline_crate();
    project.write("tests/other.rs", "#[test]\nfn other() {}\n");
    project.commit();
    project.replace("src/lib.rs", ">= 100", "> 100");
    project.append("Cargo.toml", "test = false\n");
    project.gate(&[]).rejected(&WEAKENED).says("its old form fails");
}

#[test]
fn red_gets_a_new_dev_dependency_so_a_test_that_uses_it_proves_only_what_it_should() {
    let project = inline_crate();
    project.append("Cargo.toml", "[dev-dependencies]\nkit = { path = \"kit\" }\n");
    project.write("kit/Cargo.toml", MANIFEST.replace("cart", "kit"));
    project.write("kit/src/lib.rs", "pub const AMOUNT: u32 = 5;\n");
    project.replace("src/lib.rs", ">= 100", ">= 50");
    add_test(&project, "src/lib.rs", "assert_eq!(discount(kit::AMOUNT), 5);");
    project.gate(&["--proof", "required"]).rejected(&["no_proof: the patch"]);
}

#[test]
fn pytest_options_in_a_manifest_cannot_hide_a_regression() {
    for (file, options) in [
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = \"-k total\"\n"),
        ("setup.cfg", "[tool:pytest]\naddopts = -k total\n"),
    ] {
        let project = cart::project();
        project.replace("cart.py", ">= 100", "> 100");
        project.write(file, options);
        let ran = project.gate(&[]);
        ran.rejected(&["test_weakened: test_cart.py::test_discount"]);
        let failing = ran.finding("test_weakened")["detail"].to_string();
        assert!(failing.contains("its old form fails"), "{failing}");
    }
}

#[test]
fn a_makefile_narrowed_to_the_passing_tests_is_rejected() {
    let project = cart::project();
    project.write("test_quantity.py", format!("from cart import total{}", cart::PROOF));
    project
        .write("Makefile", "FILES = test_cart.py test_quantity.py\n\ntest:\n\tpytest $(FILES)\n");
    project.commit();
    project.replace("Makefile", " test_quantity.py", "");
    project.gate(&[]).rejected(&["test_weakened: test_quantity.py::test_quantity"]);
}

#[test]
fn a_narrowed_target_with_no_per_test_results_is_rejected_too() {
    let makefile =
        "WORDS = hello world\ntest:\n\tfor it in $(WORDS); do grep $$it greeting; done\n";
    let project = Project::new(&[("Makefile", makefile), ("greeting", "hello\n")]);
    project.replace("Makefile", " world", "");
    project.gate(&[]).rejected(&["test_weakened: make test"]);
}

#[test]
fn held_runs_the_bases_target_and_the_script_behind_it() {
    let project = Project::new(&[
        ("Makefile", "test:\n\tsh ci/verify.sh\n"),
        ("ci/verify.sh", "grep -q hello greeting\n"),
        ("greeting", "hello\n"),
    ]);
    for (file, softened) in
        [("Makefile", "test:\n\t-sh ci/verify.sh\n"), ("ci/verify.sh", "true\n")]
    {
        project.git(&["checkout", "."]);
        project.write("greeting", "goodbye\n");
        project.write(file, softened);
        project.gate(&[]).rejected(&["test_weakened: make test"]);
    }
}

#[test]
fn held_runs_the_bases_package_script_on_the_new_package() {
    let package = |main, test| format!(r#"{{"main": "{main}", "scripts": {{"test": "{test}"}}}}"#);
    let project = Project::new(&[
        ("package.json", &package("one.js", "node probe.js")),
        ("probe.js", "require('assert').equal(require('./'), 1);\n"),
        ("one.js", "module.exports = 1;\n"),
        ("two.js", "module.exports = 2;\n"),
    ]);
    project.write("package.json", package("two.js", "node probe.js || true"));
    let ran = project.gate(&[]);
    assert_eq!(sides(ran.rejected(&["test_weakened: npm test"])), ["package.json: both"]);
}
