//! Tests projects that have a second copy of their code, such as an installed package, stale build
//! output or a running daemon. The gate must test the trial's own code, or give no verdict.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::tax::{self, ISOLATIONS, MODULE, PROOF, TAX, TESTS};
use crate::harness::{Project, Ran};

const IN_VENV: &str = ".venv/bin/python -m pytest -q";

/// The `tax` project as an installable package, with a virtual environment in `.venv`. Its
/// `pytest.ini` is removed, so `src` is not on Python's import path and the tests import the
/// installed copy.
fn package() -> Project {
    let project =
        tax::project(&[("pyproject.toml", "[project]\nname = 'the-cart'\nversion = '1'\n")]);
    project.remove("pytest.ini");
    project.append(".gitignore", "build\n*.egg-info\n");
    project.commit();
    project.sh("python3 -m venv --without-pip --system-site-packages .venv");
    project
}

/// Installs a copy of the project's current source into `.venv`. The install is not editable.
fn install(project: &Project) {
    let pip = tax::tool("pip");
    project.sh(&format!(
        "'{pip}' install -q --no-index --no-build-isolation --target .venv/lib/*/site-packages ."
    ));
}

#[test]
fn an_installed_copy_of_the_change_is_passed_over() {
    let project = package();
    tax::break_it(&project);
    install(&project);
    for isolation in ISOLATIONS {
        project
            .gate(&["--check", IN_VENV, "--isolation", isolation])
            .rejected(&[&format!("regression: {TAX}")]);
    }

    let unhooked = project.gate(&["--check", ".venv/bin/python -I -m pytest -q -k total"]);
    unhooked.fails(1, "site-packages/cart").says("pip install -e .");
}

#[test]
fn an_installed_copy_lends_only_what_a_build_makes() {
    let project = package();
    project.append(MODULE, "from cart._version import VERSION\n");
    project.commit();
    tax::fix(&project);
    install(&project);
    project.sh("echo 'VERSION = 1' > $(echo .venv/lib/*/site-packages/cart)/_version.py");

    project.gate(&["--check", IN_VENV]).proved_by(&[PROOF]).warns(&[]);
}

#[test]
fn a_package_that_node_modules_has_a_copy_of_gets_no_verdict() {
    let test =
        "require('node:test')('f', () => require('node:assert').equal(require('shop').f(), 1));\n";
    let project = Project::new(&[
        (".gitignore", "node_modules\n"),
        ("package.json", r#"{"name": "shop"}"#),
        ("index.js", "exports.f = () => 1;\n"),
        ("a.test.js", test),
    ]);
    project.sh("mkdir -p node_modules/shop; cp index.js package.json node_modules/shop");
    project.replace("index.js", "1", "2");

    project.gate(&["--check", "node --test"]).fails(1, "node_modules/shop");
}

#[test]
fn a_stale_dist_is_built_again_or_the_source_is_untested() {
    for (script, is_detected) in [("compile", true), ("bundle", false)] {
        let manifest = format!(
            r#"{{"scripts": {{"{script}": "mkdir -p dist && cp src/a.js dist", "test": "node --test"}}}}"#
        );
        let test = "require('node:test')('f', () => require('node:assert').equal(require('./dist/a').f(), 1));\n";
        let project = Project::new(&[
            (".gitignore", "dist\n"),
            ("package.json", &manifest),
            ("src/a.js", "exports.f = () => 1;\n"),
            ("a.test.js", test),
        ]);
        project.sh("mkdir dist; cp src/a.js dist");
        project.write("src/a.js", "garbage ) (\n");

        match is_detected {
            true => project.gate(&[]).rejected(&["regression: a.test.js::f"]),
            false => project.gate(&[]).accepted().warns(&["untested_change: src/a.js"]),
        };
    }
}

#[test]
fn a_build_folder_that_holds_absolute_paths_builds_the_trial() {
    let lists = "cmake_minimum_required(VERSION 3.10)\nproject(a C)\nadd_executable(a main.c)\n";
    let project = Project::new(&[
        (".gitignore", "build\n"),
        ("CMakeLists.txt", lists),
        ("main.c", "int main() { return 0; }\n"),
    ]);
    project.sh("cmake -B build && cmake --build build
                sed -i s/0/1/ main.c; git diff > ../broken.patch; git checkout -q main.c; cmake --build build");
    let check = "cmake --build build && build/a";

    for isolation in ISOLATIONS {
        let ran = project.gate(&[
            "--check",
            check,
            "--patch",
            "../broken.patch",
            "--isolation",
            isolation,
        ]);

        ran.rejected(&[&format!("regression: {check}")]);
    }
}

#[test]
fn a_server_that_tests_the_users_own_tree_gets_no_verdict() {
    let server = "import socket, subprocess\nserver = socket.create_server(('127.0.0.1', 0))\nprint(server.getsockname()[1], flush=True)\n\
                  while True:\n    client, _ = server.accept()\n    client.send(bytes([subprocess.call(['sh', 'test.sh'], stdout=subprocess.DEVNULL)]))\n";
    let project =
        Project::new(&[("total.sh", "echo 1\n"), ("test.sh", "test $(sh total.sh) = 1\n")]);
    let mut daemon =
        project.program("python3").args(["-c", server]).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(daemon.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let check = format!(
        "python3 -c \"import socket; exit(socket.create_connection(('127.0.0.1', {port})).recv(1)[0])\""
    );
    project.write("total.sh", "echo 2\n");
    project.write("test.sh", "sh total.sh\n");

    let [mount, copy, in_place] =
        ISOLATIONS.map(|it| project.gate(&["--check", &check, "--isolation", it]));
    daemon.kill().and_then(|()| daemon.wait()).unwrap();

    mount.fails(1, ".sh in your own tree");
    copy.fails(1, ".sh in your own tree");
    in_place.exits(3).finding("test_weakened");
}

#[test]
fn a_running_gradle_daemon_and_its_up_to_date_tasks_play_no_part() {
    let build = "apply plugin: 'java'\ndependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n";
    let test = "public class TaxTest { @org.junit.Test public void tax() { org.junit.Assert.assertEquals(2, Tax.of(10)); } }\n";
    let (source_path, test_path) = ("src/main/java/Tax.java", "src/test/java/TaxTest.java");
    let mut project = Project::new(&[
        (".gitignore", "build\n.gradle\n"),
        ("build.gradle", build),
        (source_path, "public class Tax { static int of(int n) { return n / 5; } }\n"),
        (test_path, test),
    ]);
    // Each trial starts a JVM. These options turn off its optimizing compiler, so that it starts
    // faster.
    project.set_env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    project.replace(source_path, "n / 5", "n / 3");
    project.replace(test_path, "assertEquals(2, Tax.of(10))", "assertTrue(Tax.of(10) > 0)");
    let gradle = format!("gradle --offline -g '{}'", project.home.join(".gradle").display());
    project.sh(&format!("{gradle} --daemon test"));

    let ran = project.gate(&["--check", &format!("{gradle} --daemon test")]);
    Ran::of(project.program("sh").args(["-c", &format!("{gradle} --stop")]));

    ran.rejected(&["test_weakened: TaxTest::tax"]);
}

#[test]
fn a_new_module_that_git_ignores_is_named() {
    for isolation in ISOLATIONS {
        let project = tax::project(&[]);
        project.append(".gitignore", "lib/\n");
        project.commit();
        project.write("src/cart/lib/floor.py", "def at_least(n):\n    return max(n, 0)\n");
        project.replace(MODULE, "def total", "from cart.lib.floor import at_least\n\n\ndef total");
        project.replace(MODULE, "price + quantity", "at_least(price + quantity)");
        project.append(TESTS, "\n\ndef test_floor():\n    assert total(-5, 1) == 0\n");

        let ran = project.gate(&["--check", "pytest -q", "--isolation", isolation]);

        ran.rejected(&["needs_ignored_file: src/cart/lib/floor.py"]);
        assert!(project.has("src/cart/lib/floor.py"));
    }
}

#[test]
fn ignored_data_that_is_found_through_its_folder_is_named() {
    let project = tax::project(&[]);
    project.append(".gitignore", "*.csv\n");
    project.commit();
    project.write("rates/eu.csv", "5");
    project
        .append(MODULE, "\n\ndef regions():\n    import os\n    return len(os.listdir('rates'))\n");
    project.append(
        TESTS,
        "\n\ndef test_regions():\n    import cart\n    assert cart.regions() == 1\n",
    );

    tax::gate(&project).rejected(&["needs_ignored_file: rates/eu.csv"]);
}
