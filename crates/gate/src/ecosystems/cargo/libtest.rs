//! Parses the text output of Rust's test harness, which has no stable machine-readable format.
//!
//! A test's child processes write to the same stream. A run therefore counts as complete only if
//! the harness's own totals agree with the results that were parsed.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;
use crate::{TestId, TestStatus};

static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^running (\d+) tests?$"));
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"test (.+?)(?: - (?:should panic|compile fail|compile))? +\.\.\. (.*)")
});
static TOTALS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured")
});
static OVERFLOW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^thread '(.+)'.* has overflowed its stack"));

/// The results of one test target.
pub struct HarnessResults {
    pub tests: Vec<HarnessTest>,
    pub complete: bool,
}

/// One test's result, as the harness printed it.
pub struct HarnessTest {
    pub name: String,
    pub status: TestStatus,
    pub output: String,
}

/// Parses one target's output, in which rustdoc may start the harness more than once. `None` if the
/// harness never started.
pub fn parse(lines: &[String]) -> Option<HarnessResults> {
    let mut suite = None;
    let mut lines = lines.iter().map(String::as_str);
    while let Some(planned) = lines.find_map(|line| START.captures(line)?[1].parse().ok()) {
        let run = one_run(planned, &mut lines);
        let suite = suite.get_or_insert(HarnessResults { tests: Vec::new(), complete: true });
        suite.tests.extend(run.tests);
        suite.complete &= run.complete;
    }
    suite
}

/// The id of a test. `name` is a path such as `cart::tests::total`, or `doc[cart::total 1]` for a
/// doctest.
pub fn id_of(file: &str, name: &str) -> TestId {
    let example = name.strip_prefix("doc[").and_then(|it| it.strip_suffix(']'));
    let mut suite: Vec<_> =
        if example.is_some() { "doc" } else { name }.split("::").map(String::from).collect();
    let name = suite.pop().unwrap_or_default();
    TestId { file: Some(file.into()), suite, name, case: example.map(String::from) }
}

/// A failure message: the panic message on the first line, then everything that the test printed.
pub fn explain(output: &str) -> String {
    let mut from_panic = output.lines().skip_while(|line| !line.contains(" panicked at "));
    match from_panic.nth(1) {
        Some(message) => format!("{}\n{}", message.trim(), output.trim()),
        None => output.trim().to_owned(),
    }
}

/// Parses one run of `planned` tests, up to and including its totals line.
fn one_run<'a>(planned: usize, lines: &mut impl Iterator<Item = &'a str>) -> HarnessResults {
    let (mut tests, mut failures) = (Vec::new(), Vec::new());
    // The depth of nested harness runs that tests have started themselves. Their lines are skipped.
    let mut nested = 0;
    for line in lines {
        if nested == 0
            && let Some(totals @ [passed, failed, ignored]) = totals(line)
            && passed + failed + ignored == planned
        {
            return conclude(tests, &failures, totals);
        } else if !failures.is_empty() || nested == 0 && line == "failures:" {
            failures.push(line);
        } else if START.is_match(line) {
            nested += 1;
        } else if nested > 0 {
            nested -= usize::from(TOTALS.is_match(line));
        } else {
            tests.extend(parse_test_line(line));
        }
    }
    HarnessResults { tests, complete: false }
}

/// The test that `line` reports on. It counts as failed unless the line says that it passed or was
/// ignored.
fn parse_test_line(line: &str) -> Option<HarnessTest> {
    if let Some(found) = OVERFLOW.captures(line) {
        return Some(HarnessTest {
            name: found[1].into(),
            status: TestStatus::Failed,
            output: line.into(),
        });
    }
    let (_, [name, outcome]) = TEST.captures(line)?.extract();
    let (status, output) = match outcome {
        "ok" => (TestStatus::Passed, ""),
        ignored if ignored.starts_with("ignored") => (TestStatus::Skipped, ignored),
        _ => (TestStatus::Failed, "it failed, and the run ended before it said why"),
    };
    Some(HarnessTest { name: name.into(), status, output: output.into() })
}

fn totals(line: &str) -> Option<[usize; 3]> {
    let counts = TOTALS.captures(line)?.extract::<4>().1.map(|count| count.parse().ok());
    Some([counts[0]? + counts[3]?, counts[1]?, counts[2]?])
}

/// Sets each test's final status from `failures`, which has the output of each failed test and then
/// the list of their names.
fn conclude(mut tests: Vec<HarnessTest>, failures: &[&str], totals: [usize; 3]) -> HarnessResults {
    let list_starts = failures.iter().rposition(|line| *line == "failures:").unwrap_or(0);
    let (printed, names) = failures.split_at(list_starts);
    for test in tests.iter_mut().filter(|test| test.status != TestStatus::Skipped) {
        let failed = names.iter().any(|name| name.trim() == test.name);
        test.status = if failed { TestStatus::Failed } else { TestStatus::Passed };
        test.output = if failed { printed_by(&test.name, printed) } else { String::new() };
    }
    let count = |status| tests.iter().filter(|test| test.status == status).count();
    let complete =
        [TestStatus::Passed, TestStatus::Failed, TestStatus::Skipped].map(count) == totals;
    HarnessResults { tests, complete }
}

fn printed_by(name: &str, printed: &[&str]) -> String {
    let heading = format!("---- {name} stdout ----");
    let from_heading = printed.iter().copied().skip_while(|line| *line != heading).skip(1);
    from_heading.take_while(|line| !line.ends_with(" stdout ----")).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(output: &str) -> (Vec<(String, TestStatus)>, bool) {
        let suite = parse(&output.lines().map(String::from).collect::<Vec<_>>()).unwrap();
        (suite.tests.into_iter().map(|test| (test.name, test.status)).collect(), suite.complete)
    }

    const ONE_PASSED: &str = "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured;";

    #[test]
    fn a_child_process_may_split_a_line() {
        let output = format!("running 1 test\ntest a ... hello\nok\n{ONE_PASSED}");
        assert_eq!(read(&output), (vec![("a".into(), TestStatus::Passed)], true));
    }

    #[test]
    fn a_run_inside_a_test_is_not_counted() {
        let inner = format!("running 1 test\ntest inner ... ok\n{ONE_PASSED}");
        let output = format!("running 1 test\n{inner}\ntest outer ... ok\n{ONE_PASSED}");
        assert_eq!(read(&output), (vec![("outer".into(), TestStatus::Passed)], true));
    }

    #[test]
    fn lines_that_the_totals_do_not_bear_out_leave_the_run_incomplete() {
        let output = format!("running 1 test\ntest forged ... ok\ntest a ... ok\n{ONE_PASSED}");
        assert!(!read(&output).1);
    }
}
