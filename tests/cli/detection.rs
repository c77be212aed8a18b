//! Tests how the gate and `proofmark init` detect a project's test, build and setup commands when
//! no flag or config names them.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::{Project, Ran, cart};

const CRATE: &str = "[package]\nname = \"a\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
const RUST_TEST: &str = "#[test]\nfn works() {}\n";
const GO_TEST: &str = "package a\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {}\n";
const PYTEST: &str = "def test_a():\n    pass\n";
const UNITTEST: &str =
    "import unittest\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        pass\n";
const PACKAGE: &str = r#"{"scripts": {"test": "node probe.js"}}"#;

/// The JSON result of `proofmark init`, run in `folder` of a project with `files`. PATH holds only
/// git and empty stand-ins for `python`, `uv` and `poetry`, so the result does not depend on the
/// machine.
fn detected(files: &[(&str, &str)], folder: &str) -> Value {
    let mut project = Project::new(files);
    let bin = project.beside("bin");
    project.sh(&format!("mkdir {bin}; ln -s \"$(command -v git)\" {bin}/git"));
    for tool in ["python", "uv", "poetry"].map(|tool| format!("{bin}/{tool}")) {
        project.write(&tool, "");
        std::fs::set_permissions(tool, PermissionsExt::from_mode(0o755)).unwrap();
    }
    project.set_env("PATH", bin);
    Ran::of(project.command(&["init", "--json"]).current_dir(project.root.join(folder))).result()
}

/// Asserts that `init` detects exactly `checks` in a project with `files`.
#[track_caller]
fn assert_checks(files: &[(&str, &str)], checks: &[&str]) {
    assert_eq!(detected(files, "")["checks"], json!(checks), "{files:?}");
}

/// Asserts that the gate chose exactly `checks`.
#[track_caller]
fn assert_ran(ran: &Ran, checks: &[&str]) {
    assert_eq!(ran.events("started")[0]["checks"], json!(checks), "{ran}");
}

#[track_caller]
fn assert_proved(ran: &Ran) {
    assert_eq!(ran.accepted().warns(&[]).result()["proved"], true, "{ran}");
}

#[test]
fn pytest_is_found_behind_a_python_that_lacks_it() {
    let mut project = Project::new(&[("a.py", "N = 0\n"), ("tests/test_a.py", PYTEST)]);
    project.write("a.py", "N = 1\n");
    project.append("tests/test_a.py", "\ndef test_n():\n    assert __import__('a').N\n");
    project.sh("mkdir ../shims; ln -s /bin/false ../shims/python; ln -s python ../shims/python3");
    project.set_env("PATH", format!("{}:/usr/bin:/bin", project.beside("shims")));

    let ran = project.gate(&[]);

    assert_ran(&ran, &["PYTHONPATH=. pytest"]);
    assert_proved(&ran);
}

#[test]
fn python_projects_get_their_runner_and_interpreter() {
    let (test, case) = (("tests/test_a.py", PYTEST), ("tests/test_a.py", UNITTEST));
    assert_checks(&[test], &["python -m pytest"]);
    assert_checks(&[test, ("src/a.py", "")], &["PYTHONPATH=src python -m pytest"]);
    assert_checks(&[test, ("uv.lock", "")], &["uv run python -m pytest"]);
    assert_checks(&[test, ("pyproject.toml", "[tool.poetry]")], &["poetry run python -m pytest"]);
    assert_checks(&[test, ("venv/pyvenv.cfg", "")], &["venv/bin/python -m pytest"]);
    assert_checks(&[case], &["python -m unittest discover -s tests"]);
    assert_checks(&[case, ("tests/__init__.py", "")], &["python -m unittest discover"]);
    assert_checks(&[case, ("requirements-dev.txt", "pytest\n")], &["python -m pytest"]);
    let django = [("manage.py", "import django"), ("shop/tests.py", UNITTEST)];
    assert_checks(&django, &["python manage.py test --noinput"]);
}

#[test]
fn packages_get_their_manager_and_build() {
    let package = ("package.json", PACKAGE);
    assert_checks(&[package, ("pnpm-lock.yaml", "")], &["pnpm test"]);
    assert_checks(&[package, ("yarn.lock", "")], &["yarn test"]);
    assert_checks(&[("package.json", &format!("\u{feff}{PACKAGE}\r\n"))], &["npm test"]);
    let build = |scripts: Value| {
        let package = json!({"scripts": scripts}).to_string();
        detected(&[("package.json", &package)], "")["build"].clone()
    };
    assert_eq!(build(json!({"test": "jest", "build": "tsc"})), json!(["npm run build"]));
    assert_eq!(
        build(json!({"test": "jest", "build": "tsc", "pretest": "npm run build"})),
        json!([])
    );
}

#[test]
fn several_stacks_give_several_checks_and_no_test_runs_twice() {
    let workspace = [
        ("Cargo.toml", "[workspace]\nmembers = [\"a\"]\n"),
        ("a/Cargo.toml", CRATE),
        ("a/src/lib.rs", RUST_TEST),
        ("api/go.mod", "module a\n"),
        ("api/a_test.go", GO_TEST),
        ("untested/go.mod", "module b\n"),
        ("web/package.json", PACKAGE),
        ("examples/package.json", PACKAGE),
    ];
    let (web, api) = ("cd web && npm test", "cd api && go test ./...");
    assert_checks(&workspace, &["cargo test --workspace", web, api]);
    let makefile = ("Makefile", "check: unit\nunit:\n\t$(CARGO) test\n\tcd api && go test ./...\n");
    assert_checks(&[&workspace[..], &[makefile]].concat(), &["make check", web]);

    assert_eq!(detected(&workspace, "a/src")["checks"], json!(["cd a && cargo test"]));
    assert_eq!(detected(&workspace, "untested")["checks"][0], "cargo test --workspace");
}

#[test]
fn a_project_with_no_tests_has_no_check() {
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let project = Project::new(&[("package.json", placeholder), ("Makefile", "all:\n")]);
    project.write("a.js", "");
    project.gate(&[]).fails(2, "no check");
    project.proofmark(&["init"]).fails(2, "no check");
    assert!(!project.has("proofmark.toml"));
}

#[test]
fn the_candidates_manifests_count_only_where_the_base_has_none() {
    let project = Project::new(&[("cart.py", cart::SOURCE)]);
    project.write("test_cart.py", cart::TESTS);
    project.gate(&[]).accepted();

    project.commit();
    project.write("Makefile", "test:\n\tpytest -k total\n");
    project.replace("cart.py", ">= 100", "> 100");
    project.gate(&[]).rejected(&["regression: test_cart.py::test_discount"]);
}

#[test]
fn a_start_in_a_subfolder_runs_its_project() {
    let project = Project::new(&[
        ("Makefile", "test:\n\tfalse\n"),
        ("shop/setup.cfg", ""),
        ("shop/cart.py", cart::SOURCE),
        ("shop/test_cart.py", cart::TESTS),
    ]);
    project.write("shop/cart.py", cart::fixed_source());
    project.append("shop/test_cart.py", cart::PROOF);
    let ran = Ran::of(project.command(&["gate", "--json"]).current_dir(project.root.join("shop")));
    ran.proved_by(&["shop/test_cart.py::test_quantity"]);
}

#[test]
fn a_new_python_dependency_is_installed_in_the_trial_alone() {
    let project = Project::new(&[
        (".gitignore", ".venv\n"),
        ("requirements.txt", ""),
        ("price.py", "RATE = 0\n"),
        ("test_price.py", UNITTEST),
    ]);
    project.sh("python3 -m venv --without-pip --system-site-packages .venv; touch .venv/bin/pip");
    let wheel = [
        ("tax.py", "RATE = 7\n"),
        ("tax-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tax\nVersion: 1\n"),
        ("tax-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("tax-1.dist-info/RECORD", ""),
    ];
    wheel.iter().for_each(|(path, content)| project.write(format!("../wheel/{path}"), content));
    project.sh("cd ../wheel; python3 -m zipfile -c ../project/tax-1-py3-none-any.whl *");
    project.write("requirements.txt", "./tax-1-py3-none-any.whl\n");
    project.write("price.py", "from tax import RATE\n");
    project.append(
        "test_price.py",
        "    def test_b(self):\n        assert __import__('price').RATE\n",
    );

    let ran = project.gate(&[]);
    assert_ran(&ran, &[".venv/bin/python -m unittest discover"]);
    assert_proved(&ran);
    assert_eq!(project.sh("find .venv -name 'tax*'"), "");
}

/// An npm package with these `scripts` in its `package.json`. npm is kept offline.
fn package_with(scripts: Value) -> Project {
    let package = json!({"name": "a", "version": "1.0.0", "dependencies": {}, "scripts": scripts});
    let mut project = Project::new(&[
        (".gitignore", "node_modules\ndist\n"),
        ("package.json", &package.to_string()),
        ("rate.js", "module.exports = 0;\n"),
        ("test.js", "require('assert').equal(typeof require('./rate'), 'number');\n"),
    ]);
    project.set_env("npm_config_offline", "true");
    project.set_env("npm_config_update_notifier", "false");
    project
}

#[test]
fn a_new_npm_dependency_is_installed_for_a_check_from_a_flag_too() {
    let project = package_with(json!({}));
    project.write("tax/package.json", r#"{"name": "tax", "version": "1.0.0"}"#);
    project.write("tax/index.js", "module.exports = 7;\n");
    project.replace("package.json", r#""dependencies":{}"#, r#""dependencies":{"tax":"file:tax"}"#);
    project.write("rate.js", "module.exports = require('tax');\n");
    project.append("test.js", "require('assert').equal(require('./rate'), 7);\n");
    assert_proved(&project.gate(&["--check", "node test.js"]));
    assert!(!project.has("node_modules"));
}

#[test]
fn a_new_go_dependency_is_accepted() {
    let mut project = Project::new(&[
        ("go.mod", "module a\n\ngo 1.19\n"),
        ("a.go", "package a\n\nconst Rate = 0\n"),
        ("a_test.go", GO_TEST),
    ]);
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache");
    std::fs::create_dir_all(cache).unwrap();
    project.set_env("GOCACHE", cache);
    project.write("tax/go.mod", "module tax\n");
    project.write("tax/tax.go", "package tax\n\nconst Rate = 7\n");
    project.append("go.mod", "\nrequire tax v0.0.0\n\nreplace tax => ./tax\n");
    project.write("a.go", "package a\n\nimport \"tax\"\n\nconst Rate = tax.Rate\n");
    project.append(
        "a_test.go",
        "\nfunc TestB(t *testing.T) {\n\tif Rate != 7 {\n\t\tt.Fail()\n\t}\n}\n",
    );
    let ran = project.gate(&[]);
    assert_ran(&ran, &["go test ./..."]);
    assert_proved(&ran);
}

#[test]
fn a_new_crate_dependency_is_accepted() {
    let project = Project::new(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", CRATE),
        ("src/lib.rs", &format!("pub const RATE: u8 = 0;\n{RUST_TEST}")),
    ]);
    project.write("tax/Cargo.toml", CRATE.replace("\"a\"", "\"tax\""));
    project.write("tax/src/lib.rs", "pub const RATE: u8 = 7;\n");
    project.append("Cargo.toml", "[dependencies]\ntax = { path = \"tax\" }\n");
    project.replace("src/lib.rs", "= 0", "= tax::RATE");
    project.append("src/lib.rs", "#[test]\nfn rate() { assert_eq!(RATE, 7) }\n");
    assert_proved(&project.gate(&[]));
}

#[test]
fn a_set_up_that_fails_rejects_a_change_only_if_it_was_asked_for() {
    let project = package_with(json!({"test": "node test.js", "preinstall": "false"}));
    project.replace("package.json", "\"preinstall\"", "\"lint\": \"true\", \"preinstall\"");
    assert!(!project.gate(&[]).accepted().stderr.contains("npm install"));

    project.replace("package.json", r#""dependencies":{}"#, r#""dependencies":{"a":"file:."}"#);
    project.gate(&[]).accepted().says("The checks ran without it");

    project.configure("[gate]\nsetup = \"npm install\"\n");
    project.gate(&[]).rejected(&["check_failed: npm install"]);
}

#[test]
fn a_detected_build_counts_only_if_the_check_uses_its_stack_and_it_passed_on_the_base() {
    let project = package_with(json!({"test": "node test.js", "build": "test ! -e broken"}));
    project.write("broken", "");
    project.gate(&[]).rejected(&["check_failed: npm run build"]);
    project.gate(&["--check", "test -e rate.js"]).accepted();

    project.commit();
    project.write("rate.js", "module.exports = 1;\n");
    project.gate(&[]).accepted().says("The checks ran without it");
}

#[test]
fn make_builds_before_a_test_target_that_does_not() {
    let makefile = "all:\n\tcp greeting out\ncheck:\n\tgrep -q hello out\n";
    let project =
        Project::new(&[("Makefile", makefile), ("greeting", "hullo\n"), (".gitignore", "out\n")]);
    project.write("greeting", "hello\n");
    project.gate(&[]).proved_by(&["make check"]);
}

#[test]
fn init_writes_checks_that_count_once_committed() {
    let project = cart::project();
    project.write("web/package.json", r#"{"scripts": {"test": "true", "build": "true"}}"#);
    project.write("setup.cfg", "");
    let own = "\u{feff}# Ours.\r\n[sandbox]\r\nnetwork = false";
    project.write("proofmark.toml", own);
    project.proofmark(&["init"]).exits(0).says("Commit it");
    let written = project.read("proofmark.toml");
    assert!(written.starts_with(&format!("{own}\r\n\r\n[gate]\r\n")), "{written}");
    assert!(written.contains("# build = [\"cd web && npm run build\"]\r\n"), "{written}");

    project.proofmark(&["init"]).fails(2, "already has a [gate]");
    assert_eq!(project.read("proofmark.toml"), written);

    project.commit();
    cart::fix(&project);
    project.gate(&[]).proved_by(&["test_cart.py::test_quantity"]).says("cd web && npm run build");
}

#[test]
fn init_leaves_a_file_that_it_cannot_read() {
    let project = cart::project();
    project.write("proofmark.toml", "[model\n");
    project.proofmark(&["init"]).fails(2, "line 1");
    assert_eq!(project.read("proofmark.toml"), "[model\n");
}
