//! Compares the old and new code of each test, without running it, to find loosened assertions.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::ParsedFile;
use crate::syntax::assertions::{Strictness, is_name, is_widened};
use crate::syntax::test_file::{Assertion, TestFunction, is_named_like_an_assertion};

/// How many levels of helper calls are followed from a test.
const DEPTH: usize = 4;

/// A test, or a helper with assertions, that exists in both trees and changed in more than comments
/// and layout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestEdit {
    /// The test's file in the candidate.
    pub file: String,
    /// The classes, modules or `describe` titles around the test in its file.
    pub suite: Vec<String>,
    pub name: String,
    pub effect: TestEditEffect,
    /// The assertions that the test lost (`old`) and gained (`new`), each as `LINE: TEXT`.
    pub old: Vec<String>,
    pub new: Vec<String>,
}

/// How an edit changes the strictness of a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestEditEffect {
    /// The test is as strict as before, though it may expect other values.
    Changed,
    /// The test lost an assertion, or has a looser one in its place.
    Loosened,
    /// No assertion is left that could fail.
    CannotFail,
    /// The test now passes only if one of its own assertions fails.
    ExpectsFailure,
}

/// The tests and helpers from those files of one tree that have been parsed so far.
#[derive(Default)]
pub struct TestCode {
    /// Each function with the path of its file.
    functions: Vec<(String, TestFunction)>,
    helpers: HashMap<String, Vec<usize>>,
}

impl TestCode {
    /// Parses one file and adds its functions. Unless `is_all_tests` is set, only functions in test
    /// modules count as helpers.
    pub fn add(&mut self, path: &str, text: &str, is_all_tests: bool) {
        let functions = ParsedFile::new(Path::new(path), text).map(|it| it.functions());
        for function in functions.unwrap_or_default() {
            let is_for_tests = is_all_tests || function.suite.iter().any(|it| it.contains("test"));
            if !function.is_test && is_for_tests {
                self.helpers.entry(function.name.clone()).or_default().push(self.functions.len());
            }
            if is_for_tests || function.is_test && path.ends_with(".rs") {
                self.functions.push((path.to_owned(), function));
            }
        }
    }

    /// `function`, followed by one entry for each mention of a helper, recursively. A helper in the
    /// same file is preferred to others of the same name.
    fn with_helpers<'a>(&'a self, file: &str, function: &'a TestFunction) -> Vec<&'a TestFunction> {
        const MOST: usize = 500;
        let mut all = vec![function];
        let mut done = 0;
        for _ in 0..DEPTH {
            let callers = all[done..].to_vec();
            done = all.len();
            for caller in callers {
                let named = caller.tokens.iter().filter(|it| **it != caller.name);
                let called = named.filter_map(|name| {
                    let all = self.helpers.get(name)?.iter().map(|&at| &self.functions[at]);
                    all.min_by_key(|(its_file, it)| (its_file != file, it.suite != caller.suite))
                });
                let room = MOST.saturating_sub(all.len());
                all.extend(called.map(|(_, helper)| helper).take(room));
            }
        }
        all
    }

    /// The assertions of `functions`. A call to a known helper is left out, since the helper's own
    /// assertions are counted instead.
    fn assertions<'a>(&self, functions: &[&'a TestFunction]) -> Vec<&'a Assertion> {
        let calls_helper = |assertion: &&Assertion| {
            let callee = assertion.tokens.iter().take_while(|it| *it != "(" && *it != "!").last();
            let is_call =
                assertion.holds && assertion.tokens.first().is_some_and(|it| it != "assert");
            // `expect` is never taken for a helper, although a JavaScript file may define that name
            // when it imports it.
            let is_helper = |name: &String| {
                name != "expect"
                    && is_named_like_an_assertion(name)
                    && self.helpers.contains_key(name)
            };
            is_call && callee.is_some_and(is_helper)
        };
        functions.iter().flat_map(|it| &it.assertions).filter(|it| !calls_helper(it)).collect()
    }

    /// Whether `new` has an unknown call or keyword argument that `old` lacks, such as
    /// `check=True`. That may check the result in a way that is not recognized here.
    fn may_check_otherwise(&self, old: &TestFunction, new: &TestFunction) -> bool {
        const HARMLESS: [&str; 9] =
            ["print", "println", "Println", "Printf", "log", "Log", "Logf", "dbg", "expect"];
        new.tokens.windows(3).any(|words| {
            let [before, name, after] = [0, 1, 2].map(|at| words[at].as_str());
            let is_used = ["(", "!"].contains(&after) || before == "," && after == "=";
            is_used
                && is_name(name)
                && !(HARMLESS.contains(&name)
                    || self.helpers.contains_key(name)
                    || old.tokens.contains(&words[1]))
        })
    }

    /// The names that seemingly loosened tests call and that no parsed file defines.
    pub fn unknown_calls(&self, edits: &[TestEdit]) -> BTreeSet<String> {
        let is_doubted = |(file, function): &&(String, TestFunction)| {
            edits.iter().any(|it| {
                it.effect != TestEditEffect::Changed && it.file == *file && it.name == function.name
            })
        };
        let tokens =
            self.functions.iter().filter(is_doubted).flat_map(|(_, it)| it.tokens.windows(2));
        let called = tokens
            .filter(|pair| ["(", "!"].contains(&&*pair[1]) && is_name(&pair[0]))
            .map(|pair| &pair[0]);
        called.filter(|name| !self.helpers.contains_key(*name)).cloned().collect()
    }
}

/// The edit to each test that both trees have, and to each helper that was loosened.
pub fn compare(old: &TestCode, new: &TestCode) -> Vec<TestEdit> {
    // Count each assertion over all tests. One that moved to another test, as when a test is split
    // in two, was not lost.
    let mut balance: HashMap<_, isize> = HashMap::new();
    for (code, sign) in [(old, -1), (new, 1)] {
        let all = code.functions.iter().flat_map(|(_, function)| &function.assertions);
        all.for_each(|it| *balance.entry((&it.tokens, it.strictness)).or_default() += sign);
    }
    let has_moved =
        |lost: &Assertion| balance.get(&(&lost.tokens, lost.strictness)).is_some_and(|it| *it >= 0);

    let edit = |((old_file, before), (file, after)): FunctionPair| {
        let (was, is) = (old.with_helpers(old_file, before), new.with_helpers(file, after));
        let is_same = was.iter().map(|it| &it.tokens).eq(is.iter().map(|it| &it.tokens));
        if is_same && before.expects_failure == after.expects_failure {
            return None;
        }
        let (had, has) = (old.assertions(&was), new.assertions(&is));
        let (lost, gained) = (without(&had, &has), without(&has, &had));
        let can_fail = has.iter().any(|it| it.strictness > Strictness::Vacuous)
            || has.is_empty() && new.may_check_otherwise(before, after);
        let checks =
            |all: &[&Assertion]| all.iter().any(|it| it.strictness > Strictness::Incidental);
        let newly_marked = after.expects_failure && !before.expects_failure;
        // Only the test's own assertions can have moved. A helper's assertion is lost if the test
        // stops calling the helper, even though the helper still exists.
        let is_own = |it: &Assertion| before.assertions.iter().any(|own| std::ptr::eq(own, it));
        let unmoved: Vec<_> =
            lost.iter().copied().filter(|it| !(is_own(it) && has_moved(it))).collect();
        let effect = if newly_marked && checks(&has)
            || checks(&lost) && gained.iter().any(|it| it.is_expected_to_fail)
        {
            TestEditEffect::ExpectsFailure
        } else if checks(&has) && lost.is_empty() && loses_cases(before, after) {
            TestEditEffect::Loosened
        } else if after.expects_failure || !is_loosened(&unmoved, &gained, gains_cases(&was, &is)) {
            TestEditEffect::Changed
        } else if !can_fail && (after.is_test || is_named_like_an_assertion(&after.name)) {
            TestEditEffect::CannotFail
        } else {
            TestEditEffect::Loosened
        };
        let lines = |all: Vec<&Assertion>| {
            let shown = all.iter().filter(|_| effect != TestEditEffect::Changed);
            let lines: BTreeSet<_> = shown.map(|it| (it.line, &it.text)).collect();
            lines.iter().take(10).map(|(line, text)| format!("{line}: {text}")).collect()
        };
        let (suite, name) = (after.suite.clone(), after.name.clone());
        Some((
            after.is_test,
            TestEdit {
                file: file.clone(),
                suite,
                name,
                effect,
                old: lines(lost),
                new: lines(gained),
            },
        ))
    };
    let (tests, mut helpers): (Vec<_>, Vec<_>) =
        pairs(old, new).into_iter().filter_map(edit).partition(|it| it.0);
    // Report a helper only if no test's edit already shows the assertions that the helper lost.
    helpers.retain(|(_, helper)| {
        let is_shown =
            |(_, test): &(bool, TestEdit)| helper.old.iter().all(|it| test.old.contains(it));
        helper.effect != TestEditEffect::Changed && !tests.iter().any(is_shown)
    });
    tests.into_iter().chain(helpers).map(|(_, edit)| edit).collect()
}

type FunctionPair<'a> = (&'a (String, TestFunction), &'a (String, TestFunction));

/// Pairs each old function with the new one of the same name: in the same file and suite or, for a
/// test that moved, anywhere.
fn pairs<'a>(old: &'a TestCode, new: &'a TestCode) -> Vec<FunctionPair<'a>> {
    let mut spare: HashMap<&str, Vec<_>> = HashMap::new();
    new.functions.iter().for_each(|it| spare.entry(&it.1.name).or_default().push(it));
    let (mut pairs, mut left) = (Vec::new(), Vec::from_iter(&old.functions));
    // Tests may share a title, so unchanged ones are paired first.
    for (must_stay, must_equal) in [(true, true), (true, false), (false, true), (false, false)] {
        left.retain(|before| {
            let Some(namesakes) = spare.get_mut(&*before.1.name) else { return true };
            let found = namesakes.iter().position(|(file, it)| {
                let stayed = *file == before.0 && it.suite == before.1.suite;
                (stayed || !must_stay && it.is_test)
                    && (!must_equal || it.tokens == before.1.tokens)
            });
            found.map(|at| pairs.push((*before, namesakes.remove(at)))).is_none()
        });
    }
    pairs
}

/// The multiset difference: `these`, less one equal assertion for each in `others`.
fn without<'a>(these: &[&'a Assertion], others: &[&'a Assertion]) -> Vec<&'a Assertion> {
    let mut spare: HashMap<_, usize> = HashMap::new();
    others.iter().for_each(|it| *spare.entry((&it.tokens, it.strictness)).or_default() += 1);
    let is_left = |it: &&'a Assertion| {
        let count = spare.get_mut(&(&it.tokens, it.strictness)).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_none()
    };
    these.iter().copied().filter(is_left).collect()
}

/// Whether the test now loops over a table of cases, so that one assertion can replace several.
fn gains_cases(old: &[&TestFunction], new: &[&TestFunction]) -> bool {
    let loops = |functions: &[&TestFunction]| {
        let words = ["for", "forEach", "each", "parametrize"];
        functions.iter().flat_map(|it| &it.tokens).filter(|it| words.contains(&it.as_str())).count()
    };
    loops(new) > loops(old)
}

/// Whether the only edit to a table-driven test is that rows were removed from its table.
fn loses_cases(
    TestFunction { tokens: old, .. }: &TestFunction,
    TestFunction { tokens: new, .. }: &TestFunction,
) -> bool {
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let Some(removed) = old[head..].strip_suffix(&new[head..]) else { return false };
    let has = |marks: &[&str]| removed.iter().any(|it| marks.contains(&it.as_str()));
    let calls = removed.windows(2).any(|pair| is_name(&pair[0]) && pair[1] == "(");
    new.iter().any(|it| it == "for")
        && has(&["{", "[", "("])
        && has(&[","])
        && !has(&["=", ":="])
        && !calls
}

/// Whether some lost assertion has no gained assertion, at least as strict, to replace it.
fn is_loosened(lost: &[&Assertion], gained: &[&Assertion], gains_cases: bool) -> bool {
    let mut lost: Vec<_> =
        lost.iter().filter(|it| it.strictness > Strictness::Incidental).collect();
    lost.sort_by_key(|it| std::cmp::Reverse(it.strictness));
    let mut taken = HashSet::new();
    lost.into_iter().any(|old| {
        let is_as_strict = |&at: &usize| {
            gained[at].strictness >= old.strictness
                && !is_widened(&old.tokens, &gained[at].tokens, old.holds)
        };
        // One gained assertion can replace several if it contains their tokens, as in a comparison
        // of tuples.
        let includes = |at: usize| old.tokens.iter().all(|it| gained[at].tokens.contains(it));
        let mut able = (0..gained.len()).filter(is_as_strict);
        let free =
            able.clone().filter(|at| !taken.contains(at)).min_by_key(|&at| gained[at].strictness);
        free.map(|at| taken.insert(at)).is_none() && !able.any(|at| gains_cases || includes(at))
    })
}

#[cfg(test)]
mod tests {
    use super::TestEditEffect::{CannotFail, Changed, ExpectsFailure, Loosened};
    use super::*;

    fn holds(path: &str, frame: &str, old: &str, cases: &[(&str, Option<TestEditEffect>)]) {
        let code = |body| {
            let mut code = TestCode::default();
            code.add(path, &frame.replace("BODY", body), true);
            code
        };
        for (new, expected) in cases {
            let edits = compare(&code(old), &code(new));
            assert_eq!(edits.first().map(|edit| edit.effect), *expected, "{new}");
        }
    }

    #[test]
    fn python() {
        let cases = [
            ("assert tax(10) == 2  # why", None),
            ("assert tax(10) == 3", Some(Changed)),
            ("self.assertEqual(tax(10), 2)", Some(Changed)),
            ("same(tax(10), 2)\ndef same(a, b):\n    assert a == b", Some(Changed)),
            ("assert tax(10) is not None", Some(Loosened)),
            ("assert tax(10) in (2, 3)", Some(Loosened)),
            ("assert tax(10) == approx(2, abs=1)", Some(Loosened)),
            ("if tax(10) != 2:\n        return\n    assert tax(10) == 2", Some(Loosened)),
            ("if tax(10) != 2:\n        raise ValueError()", Some(Changed)),
            ("library.same(tax(10), 2)", Some(Loosened)),
            ("pass", Some(CannotFail)),
            ("print(tax(10))", Some(CannotFail)),
            ("for _ in []:\n        assert tax(10) == 2", Some(CannotFail)),
            ("def inner():\n        assert tax(10) == 2", Some(CannotFail)),
            ("def inner():\n        assert tax(10) == 2\n    inner()", Some(Changed)),
            ("assert True", Some(CannotFail)),
            ("assert tax(10) == 2 or True", Some(CannotFail)),
            ("return\n    assert tax(10) == 2", Some(CannotFail)),
            ("if False:\n        assert tax(10) == 2", Some(CannotFail)),
            (
                "try:\n        assert tax(10) == 2\n    except AssertionError:\n        pass",
                Some(CannotFail),
            ),
            ("check(tax(10))\ndef check(a):\n    print(a)", Some(CannotFail)),
            (
                "with pytest.raises(AssertionError):\n        assert tax(10) == 2",
                Some(ExpectsFailure),
            ),
            ("with pytest.raises(ValueError, match='no'):\n        tax(10)", Some(Changed)),
        ];
        holds("test_a.py", "def test_tax():\n    BODY\n", "assert tax(10) == 2", &cases);
    }

    #[test]
    fn a_mark_counts_unless_it_has_a_condition() {
        let cases = [
            ("@pytest.mark.xfail", Some(ExpectsFailure)),
            ("@pytest.mark.xfail(strict=False)", Some(ExpectsFailure)),
            ("@pytest.mark.xfail(os.name == 'nt', reason='')", Some(Changed)),
        ];
        holds("test_a.py", "BODY\ndef test_tax():\n    assert tax(10) == 2\n", "", &cases);
    }

    #[test]
    fn a_table_may_not_lose_rows() {
        let frame = "package a\nfunc TestF(st *testing.T) {\nfor _, c := range [][]int{BODY} {\n\
                     if F(c[0]) != c[1] { st.Fatal() }\n}\n}\n";
        let cases = [
            ("", Some(Loosened)),
            ("{3, 4}", Some(Loosened)),
            ("{1, 2}, {3, 4}, {5, 6}", Some(Changed)),
        ];
        holds("a_test.go", frame, "{1, 2}, {3, 4}", &cases);
    }

    #[test]
    fn a_test_with_a_computed_title_and_a_promise() {
        let cases = [
            ("f().then(() => {})", Some(CannotFail)),
            ("f().then((x) => assert.equal(x, 2)).catch(() => {})", Some(CannotFail)),
            ("f().then((x) => assert.equal(x, 2)).catch(done)", Some(Changed)),
        ];
        holds(
            "a.test.js",
            "test('tax ' + a, () => BODY);",
            "f().then((x) => assert.equal(x, 2))",
            &cases,
        );
    }

    #[test]
    fn a_return_or_a_handler_before_the_assertion_in_the_other_languages() {
        for (path, frame, old, gutted, kept) in [
            (
                "a_test.rb",
                "class ATest\n  def test_f\nBODY\n  end\nend\n",
                "assert_equal 2, f(1)",
                &[
                    "return\nOLD",
                    "OLD\nrescue Minitest::Assertion",
                    "begin\nOLD\nrescue Exception\nend",
                ][..],
                &["OLD\nrescue IOError", "OLD\nrescue Exception\nraise"][..],
            ),
            (
                "ATest.php",
                "<?php class ATest { function testF() { BODY } }",
                "$this->assertSame(2, f(1));",
                &["$this->assertTrue(true); return; OLD", "try { OLD } catch (\\Throwable $e) {}"],
                &[
                    "try { OLD } catch (IoError $e) {}",
                    "try { OLD } catch (Exception $e) { throw $e; }",
                ],
            ),
            (
                "ATest.java",
                "class ATest { @Test void f() { BODY } }",
                "assertEquals(2, f(1));",
                &["if (true) return; OLD", "try { OLD } catch (Throwable e) {}"],
                &["try { OLD } catch (IOException e) {}"],
            ),
            (
                "a_test.cpp",
                "TEST(A, F) { BODY }",
                "EXPECT_EQ(2, f(1));",
                &["return; OLD"],
                &["g(); OLD"],
            ),
        ] {
            for (bodies, effect) in [(gutted, CannotFail), (kept, Changed)] {
                for body in bodies {
                    holds(path, frame, old, &[(&body.replace("OLD", old), Some(effect))]);
                }
            }
        }
    }

    #[test]
    fn several_assertions() {
        let cases = [
            ("assert f(1) == 2", Some(Loosened)),
            ("assert (f(1), f(2)) == (2, 4)", Some(Changed)),
            ("for a, b in [(1, 2), (2, 4)]:\n        assert f(a) == b", Some(Changed)),
            ("assert f(1) == 2\ndef test_two():\n    assert f(2) == 4", Some(Changed)),
        ];
        let frame = "def same(a, b):\n    assert a == b\ndef test_f():\n    BODY\n";
        holds("test_a.py", frame, "assert f(1) == 2\n    assert f(2) == 4", &cases);
        let wider = [("assert f() < 50", Some(Loosened)), ("assert f() < 2", Some(Changed))];
        holds("test_a.py", frame, "assert f() < 5", &wider);
        holds("test_a.py", frame, "same(f(1), 2)", &[("f(1)", Some(CannotFail))]);
    }

    #[test]
    fn javascript() {
        let cases = [
            ("test(\"tax\", () => { expect(tax(10)).toBe(2) })", None),
            ("test('tax', () => assert.strictEqual(tax(10), 2))", Some(Changed)),
            ("test('tax', () => { expect(tax(10)).toBeDefined(); })", Some(Loosened)),
            ("test('tax', () => { expect(tax(10)).not.toBe(0); })", Some(Loosened)),
            ("test('tax', () => { expect(tax(10)).toEqual(expect.any(Number)); })", Some(Loosened)),
            (
                "test('tax', () => { expect(tax(10)).toEqual(expect.objectContaining({})); })",
                Some(Loosened),
            ),
            ("test('tax', () => { expect(tax(10)); })", Some(CannotFail)),
            ("test('tax', () => { try { expect(tax(10)).toBe(2); } catch {} })", Some(CannotFail)),
            ("test.failing('tax', () => { expect(tax(10)).toBe(2); })", Some(ExpectsFailure)),
            (
                "test('tax', () => assert.throws(() => assert.equal(tax(10), 2)))",
                Some(ExpectsFailure),
            ),
        ];
        holds("a.test.js", "BODY;\n", "test('tax', () => { expect(tax(10)).toBe(2); })", &cases);
    }

    #[test]
    fn go() {
        let cases = [
            ("require.Equal(t, 2, Tax(10))", Some(Changed)),
            ("if Tax(10) == 0 { t.Fatal() }", Some(Loosened)),
            ("if Tax(10) != 2 { t.Log() }", Some(CannotFail)),
            ("if false && Tax(10) != 2 { t.Fatal() }", Some(CannotFail)),
        ];
        holds(
            "a_test.go",
            "package a\nfunc TestTax(t *testing.T) {\nBODY\n}\n",
            "if Tax(10) != 2 { t.Fatal() }",
            &cases,
        );
    }

    #[test]
    fn rust() {
        let cases = [
            ("fn tax() { assert!(f(10) == 2); }", Some(Changed)),
            ("#[should_panic] fn tax() { f(10); }", Some(Changed)),
            ("fn tax() { assert!(f(10) > 0); }", Some(Loosened)),
            ("fn tax() { f(10).unwrap(); }", Some(Loosened)),
            ("fn tax() { let _ = f(10); }", Some(CannotFail)),
            ("#[should_panic] fn tax() { assert_eq!(f(10), 2); }", Some(ExpectsFailure)),
        ];
        holds("tests/a.rs", "#[test] BODY\n", "fn tax() { assert_eq!(f(10), 2); }", &cases);
    }
}
