//! Tests how the gate reads JUnit XML reports, which give per-test results for any other runner.

use crate::harness::Project;

const CHECK: [&str; 2] = ["--check", "sh check.sh"];

/// A test runner in shell that writes a JUnit report. Each line of `tests/expected` is one test: a
/// file's name and its expected content, or "later" to skip the test. The script `afterwards` runs
/// last, so that a test can damage the report.
const RUNNER: &str = r#"mkdir -p out
{
    echo '<?xml version="1.0"?><testsuites><testsuite name="cart">'
    while read -r name value; do
        echo "<testcase name='$name'>"
        if [ "$value" = later ]; then echo '<skipped/>'
        elif [ "$(cat "$name")" != "$value" ]; then
            echo "<failure message='not &quot;$value&quot;'><![CDATA[a < b]]></failure>"; status=1
        fi
        echo '</testcase>'
    done < tests/expected
    echo '</testsuite></testsuites>'
} > out/results.xml
. ./afterwards
exit ${status:-0}
"#;

const PASSING: &str = "<testsuite><testcase classname='old' name='a'/></testsuite>";

fn shop() -> Project {
    Project::new(&[
        ("check.sh", RUNNER),
        ("afterwards", ""),
        ("tests/expected", "total 3\nrefund later\n"),
        ("total", "3"),
        ("tax", "0"),
    ])
}

#[test]
fn a_fix_is_proved_and_the_report_is_not_wanted_in_the_patch() {
    let project = shop();
    project.write("tax", "1");
    project.append("tests/expected", "tax 1\n");
    project.gate(&CHECK).proved_by(&["cart::tax"]).counts([2, 0, 1]).warns(&[]);
}

#[test]
fn a_regression_carries_its_message() {
    let project = shop();
    project.write(".gitignore", "out\n");
    project.commit();
    project.write("total", "4");
    let ran = project.gate(&CHECK);
    ran.rejected(&["regression: cart::total"])
        .explains("regression", r#"not \"3\""#)
        .explains("regression", "a < b");
}

#[test]
fn a_report_that_the_check_did_not_write_is_not_read() {
    let project = Project::new(&[(".gitignore", "out\n")]);
    project.write("out/junit.xml", PASSING);
    project.write("junit.xml", PASSING);
    let ran = project.gate(&["--check", "test -f junit.xml"]);
    assert!(ran.events("check_finished").iter().all(|it| it["tests"].is_null()), "{ran}");
    ran.says("gives no per-test results");
}

#[test]
fn a_report_outside_the_workspace_is_found_by_the_command() {
    let project = Project::new(&[("results", PASSING)]);
    project.write("notes.md", "More.");
    let check = format!("cp results {}", project.beside("named.xml"));
    let ran = project.gate(&["--check", &check]);
    assert_eq!(ran.accepted().ran("candidate", "first"), ["old::a"]);
}

#[test]
fn a_malformed_report_is_an_error() {
    let project = shop();
    project.write("afterwards", "echo '<testsuite><testcase name=\"total\"/>' > out/results.xml");
    project.gate(&CHECK).exits(1).says("out/results.xml cannot be used: it is malformed");
}

#[test]
fn a_huge_report_is_an_error() {
    let project = shop();
    project.write("afterwards", "truncate -s 65M out/results.xml");
    project.gate(&CHECK).exits(1).says("out/results.xml cannot be used").says("over the limit");
}
