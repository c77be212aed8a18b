//! Tests when the gate excuses a test that already fails on the base. Such a failure must not hide
//! another one, and is not excused if the sandbox caused it.

use super::tax::{self, ASSERTION, ISOLATIONS, MODULE, PROOF, TAX, TESTS};
use crate::harness::Project;

const OLD: &str = "preexisting_failure: tests/test_a_wish.py::test_wish";

#[test]
fn tests_have_a_home_that_is_thrown_away() {
    // Put the home folder outside `/tmp`, because every sandbox lets commands write to `/tmp`.
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut project = tax::project(&[]);
    project.set_env("HOME", home.path());
    project.set_env("XDG_CONFIG_HOME", project.home.join(".config"));
    project.write(home.path().join(".known/settings"), "mine");
    let writes = "(Path.home() / '.shop').mkdir()\n    settings = Path.home() / '.known/settings'\n    \
                  assert settings.read_text() == 'mine'\n    settings.write_text('theirs')\n    ";
    project.replace(
        TESTS,
        ASSERTION,
        &format!("from pathlib import Path\n    {writes}{ASSERTION}"),
    );
    project.sh("git add -A; git -c user.name=a -c user.email=a@example.org commit -qm a");
    tax::break_it(&project);

    for (sandbox, isolations) in [("auto", &ISOLATIONS[..]), ("off", &["copy"])] {
        project.configure(&format!("[sandbox]\nmode = '{sandbox}'"));
        for isolation in isolations {
            project
                .gate(&["--check", "pytest -q", "--isolation", isolation])
                .rejected(&[&format!("regression: {TAX}")]);
        }
    }
    // Repeat with a `bwrap` that refuses `--overlay`, as versions before 0.11 do.
    let real = project.sh("command -v bwrap");
    project.write(
        "../bin/bwrap",
        format!("#!/bin/sh\ncase $* in *--overlay*) exit 1;; esac\nexec {} \"$@\"\n", real.trim()),
    );
    project.sh("chmod +x ../bin/bwrap");
    project.configure("");
    project.set_env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", project.beside("bin")));
    tax::gate(&project).rejected(&[&format!("regression: {TAX}")]);

    assert!(!home.path().join(".shop").exists());
    assert_eq!(project.read(home.path().join(".known/settings")), "mine");
}

#[test]
fn a_failure_that_the_sandbox_causes_excuses_nothing() {
    let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let project = tax::project(&[]);
    project.replace(
        TESTS,
        ASSERTION,
        &format!("open({:?}, 'w')\n    {ASSERTION}", elsewhere.path().join("log")),
    );
    project.commit();
    tax::break_it(&project);

    tax::gate(&project).rejected(&[&format!("check_failed: {TAX}")]).says("the sandbox withholds");
}

#[test]
fn pytests_coverage_threshold_holds_beside_an_old_failure() {
    let project = tax::project(&[]);
    tax::add_old_failure(&project);
    tax::fix(&project);
    let check = format!("{} --cov=cart --cov-fail-under=100", tax::tool("pytest"));
    let ran = project.gate(&["--check", &check]);
    assert_eq!(
        ran.proved_by(&[PROOF]).result()["reason"],
        "proved by 1 test, 1 old failure excused"
    );

    project.append(MODULE, "\n\ndef unused():\n    return 1\n");
    project
        .gate(&["--check", &check])
        .rejected(&[&format!("check_failed: {check}")])
        .says("its coverage threshold");
}

#[test]
fn a_plugins_own_rule_holds_beside_an_old_failure() {
    let rule = "def pytest_sessionfinish(session):\n    if 'TODO' in open('src/cart/__init__.py').read():\n        session.exitstatus = 1\n";
    let project = tax::project(&[("conftest.py", rule)]);
    tax::add_old_failure(&project);
    project.append(MODULE, "# TODO\n");

    tax::gate(&project).rejected(&["check_failed: pytest -q"]);
}

#[test]
fn jests_coverage_threshold_holds_beside_an_old_failure() {
    let manifest = r#"{"jest": {"coverageThreshold": {"global": {"functions": 100}}}}"#;
    let tests = "test('f', () => expect(require('./a').f()).toBe(1));\ntest('wish', () => expect(1).toBe(2));\n";
    let project = Project::new(&[
        ("package.json", manifest),
        ("a.js", "exports.f = () => 1;\n"),
        ("a.test.js", tests),
    ]);
    project.append("a.js", "exports.g = () => 2;\n");
    let check = "jest -i --coverage --coverageReporters=text";

    project.gate(&["--check", check]).rejected(&[&format!("check_failed: {check}")]);
}

#[test]
fn gos_test_main_holds_beside_an_old_failure() {
    let tests = "package a\nimport (\"os\"; \"testing\")\nfunc TestWish(t *testing.T) { t.Fail() }\nfunc TestOpen(t *testing.T) { Open() }\n\
                 func TestMain(m *testing.M) { code := m.Run(); if leaks > 0 { code = 1 }; os.Exit(code) }\n";
    let project = Project::new(&[
        ("go.mod", "module a\n\ngo 1.19\n"),
        ("a.go", "package a\nvar leaks int\nfunc Open() { leaks += 0 }\n"),
        ("a_test.go", tests),
    ]);
    project.replace("a.go", "+= 0", "+= 1");

    project.gate(&[]).rejected(&["check_failed: .::TestMain"]);
}

#[test]
fn xdist_runs_to_the_end_in_spite_of_x() {
    let project = tax::project(&[]);
    tax::add_old_failure(&project);
    tax::fix(&project);

    project
        .gate(&["--check", &format!("{} -n 2 -x", tax::tool("pytest"))])
        .proved_by(&[PROOF])
        .warns(&[OLD]);
}

#[test]
fn tox_behind_make_is_judged_test_by_test() {
    let settings = format!(
        "[tox]\nskipsdist = true\n[testenv]\nallowlist_externals = *\ncommands = {}\n",
        tax::tool("pytest")
    );
    let makefile = format!("test:\n\tVIRTUALENV_NO_SEED=1 {}\n", tax::tool("tox"));
    let project = tax::project(&[("tox.ini", &settings), ("Makefile", &makefile)]);
    project.append(".gitignore", ".tox\n");
    tax::add_old_failure(&project);
    tax::fix(&project);

    project.gate(&[]).proved_by(&[PROOF]).warns(&[OLD]);
}

#[test]
fn a_failing_test_with_a_fresh_uuid_in_its_id_is_an_old_failure() {
    let wish = "import pytest, uuid\n@pytest.mark.parametrize('key', [str(uuid.uuid4())])\ndef test_wish(key):\n    assert False\n";
    let project = tax::project(&[("tests/test_a_wish.py", wish)]);
    tax::fix(&project);

    // The second time, the base's results come from the cache.
    for _ in 0..2 {
        tax::gate(&project).proved_by(&[PROOF]).warns(&[&format!("{OLD}[<random>]")]);
    }
}

#[test]
fn a_database_that_the_sandbox_keeps_shut_excuses_nothing() {
    let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let project = tax::project(&[]);
    let connect = format!("__import__('sqlite3').connect({:?})", elsewhere.path().join("db"));
    project.replace(TESTS, ASSERTION, &format!("{connect}\n    {ASSERTION}"));
    project.commit();
    tax::break_it(&project);

    tax::gate(&project).rejected(&[&format!("check_failed: {TAX}")]);
}

#[test]
fn an_old_failure_that_only_speaks_of_permissions_is_excused() {
    let test = "def test_old():\n    assert 'no' == 'Permission denied'\n";
    let project = tax::project(&[("tests/test_old.py", test)]);
    tax::fix(&project);

    tax::gate(&project).accepted().warns(&["preexisting_failure: tests/test_old.py::test_old"]);
}

#[test]
fn an_old_failure_with_a_new_reason_says_so() {
    let test = "from cart import tax\ndef test_old():\n    assert tax(-1) is None\n";
    let project = tax::project(&[("tests/test_old.py", test)]);
    project.append(
        MODULE,
        "\n\ndef tax(amount, old=tax):\n    return old(amount) if amount > 0 else undefined\n",
    );

    tax::gate(&project).accepted().says("but differently: assert");
}
