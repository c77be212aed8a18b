//! Tests how the gate reads per-test results from `go test`.

use std::path::Path;

use crate::harness::Project;

const CHECK: [&str; 2] = ["--check", "go test -failfast ./..."];

/// The package's source. `Total` is correct, and `Tax` has a bug: it should return 1.
const SOURCE: &str = "package cart\nfunc Total() int { return 3 }\nfunc Tax() int { return 0 }\n";

const TOTAL_TEST: &str =
    r#"func TestTotal(t *testing.T) { if Total() != 3 { t.Fatal("bad sum") } }"#;
const TAX_TEST: &str = r#"func TestTax(t *testing.T) { if Tax() != 1 { t.Fatal("bad tax") } }"#;

fn tests(functions: &str) -> String {
    format!("package cart\nimport \"testing\"\n{functions}\n")
}

/// A Go module with [`SOURCE`] and one passing test, plus `files`.
fn shop(files: &[(&str, &str)]) -> Project {
    let total = tests(TOTAL_TEST);
    let usual = [
        ("go.mod", "module example.org/shop\ngo 1.19\n"),
        ("cart/cart.go", SOURCE),
        ("cart/total_test.go", &total),
    ];
    let mut project = Project::new(&[&usual, files].concat());
    // All tests share one Go build cache, which is warmed here. Otherwise each trial would compile
    // and vet the standard library.
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache");
    std::fs::create_dir_all(&cache).unwrap();
    project.set_env("GOCACHE", cache);
    project.sh("go test -run Total ./cart");
    project
}

#[test]
fn a_fix_is_proved_and_a_skipped_test_is_not_passed() {
    let cases = r#"func TestCases(t *testing.T) { t.Run("a b", func(t *testing.T) { t.Skip() }) }"#;
    let project = shop(&[("cart/cases_test.go", &tests(cases))]);
    project.replace("cart/cart.go", "return 0", "return 1");
    project.write("cart/tax_test.go", tests(TAX_TEST));
    let ran = project.gate(&CHECK);
    ran.proved_by(&["cart::TestTax"]).counts([3, 0, 1]).records_version_of("go");
    assert_eq!(ran.ran("red", "retry"), ["cart::TestTax"]);
}

#[test]
fn an_old_failure_or_panic_hides_no_later_test() {
    let old = tests(&format!("{TAX_TEST}\nfunc TestPanic(t *testing.T) {{ panic(\"old\") }}"));
    let project = shop(&[("cart/a_test.go", &old)]);
    project.replace("cart/cart.go", "return 3", "return 4");
    project
        .gate(&CHECK)
        .rejected(&["regression: cart::TestTotal"])
        .explains("regression", "bad sum")
        .warns(&["preexisting_failure: cart::TestPanic", "preexisting_failure: cart::TestTax"]);
}

#[test]
fn a_test_may_leave_its_output_without_a_newline() {
    let project = shop(&[]);
    project.write("cart/open_test.go", tests(r#"func TestOpen(t *testing.T) { print("open") }"#));
    project.gate(&CHECK).accepted().counts([2, 0, 0]);
}

#[test]
fn an_old_failure_does_not_stop_a_script() {
    let script = "set -e\ncd cart\ngo test -run Tax\ngo test . -run Total -v\n";
    let project = shop(&[("cart/a_test.go", &tests(TAX_TEST)), ("check.sh", script)]);
    project.replace("cart/cart.go", "return 3", "return 4");
    project.gate(&["--check", "sh check.sh"]).rejected(&["regression: cart::TestTotal"]);
}

#[test]
fn a_runner_that_a_test_starts_does_not_report() {
    let outer = r#"import ("os"; "os/exec")
func TestOuter(t *testing.T) {
    inner := exec.Command("go", "test", "-v", "./testdata")
    inner.Stdout = os.Stdout
    inner.Run()
}"#;
    let inner = tests("func TestInner(t *testing.T) { t.Fail() }");
    let project =
        shop(&[("cart/outer_test.go", &tests(outer)), ("cart/testdata/a_test.go", &inner)]);
    project.append("cart/cart.go", "// A comment.\n");
    project.gate(&CHECK).accepted().counts([2, 0, 0]).warns(&[]);
}

#[test]
fn a_check_may_name_a_package_that_the_change_adds() {
    let project = shop(&[]);
    project.write("tax/tax.go", SOURCE.replace('0', "1"));
    project.write("tax/tax_test.go", tests(TAX_TEST));
    let ran = project.gate(&["--check", "go test ./cart ./tax"]);
    assert_eq!(ran.proved_by(&["tax::TestTax"]).ran("base", "first"), ["cart::TestTotal"]);
}

#[test]
fn the_cache_of_results_never_answers() {
    let project = shop(&[]);
    project.append("cart/cart.go", "// A comment.\n");
    let check = "go test ./... && go test ./... | (! grep cached)";
    project.gate(&["--must-pass", check]).accepted().counts([1, 0, 0]);
}

#[test]
fn an_exit_before_the_tests_is_no_pass() {
    let project = shop(&[]);
    project.write("cart/exit.go", "package cart\nimport \"os\"\nfunc init() { os.Exit(0) }\n");
    project.gate(&CHECK).exits(3).explains("check_failed", "ran no test");
}

#[test]
fn an_exit_inside_a_test_is_no_pass() {
    let project = shop(&[]);
    project.replace("cart/cart.go", "cart\n", "cart\nimport \"syscall\"\n");
    project.replace("cart/cart.go", "return 3", "syscall.Exit(0); return 3");
    project.gate(&CHECK).exits(3).explains("regression", "ended during this test");
}

#[test]
fn a_test_main_that_swallows_failures_is_no_pass() {
    let project = shop(&[]);
    project.replace("cart/cart.go", "return 3", "return 4");
    let main = "import \"os\"\nfunc TestMain(m *testing.M) { os.Exit(0) }";
    project.write("cart/main_test.go", tests(main));
    project.gate(&CHECK).exits(3).explains("test_weakened", "cart::TestTotal");
}

#[test]
fn an_old_file_that_no_longer_compiles_hides_no_other() {
    let project = shop(&[("cart/tax_test.go", &tests(&TAX_TEST.replace("!= 1", "!= 0")))]);
    project.write("cart/cart.go", SOURCE.replace("Tax", "Duty").replace('3', "4"));
    project.replace("cart/tax_test.go", "if Tax()", "if Duty()");
    project.replace("cart/total_test.go", "!= 3", "< 3");
    project
        .gate(&CHECK)
        .rejected(&["test_weakened: cart::TestTotal"])
        .warns(&["expectation_changed: cart/tax_test.go"])
        .explains("expectation_changed", "undefined: Tax");
}

#[test]
fn a_package_that_does_not_compile_is_named() {
    let other = tests("func TestOther(t *testing.T) {}");
    let project = shop(&[("other_test.go", &other)]);
    project.replace("cart/cart.go", "return 3", "return three");
    let ran = project.gate(&CHECK);
    ran.exits(3).counts([1, 1, 0]).explains("regression", "undefined: three");
    assert_eq!(ran.ran("candidate", "first"), [".::TestOther", "cart"]);
}

#[test]
fn the_placeholder_stands_for_packages() {
    let project = shop(&[("other/other_test.go", "package other\n")]);
    project.replace("cart/cart.go", "return 3", "return 4");
    project
        .gate(&["--check", "go test {tests}"])
        .rejected(&["regression: cart::TestTotal"])
        .says("Not run: other/other_test.go");
}
