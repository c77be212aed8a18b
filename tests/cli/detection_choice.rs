//! Tests which check the gate chooses when a repository offers several, and that it says why.

use serde_json::json;

use crate::harness::installed::PYTHON_TOOLS;
use crate::harness::{Project, Ran, cart};

#[track_caller]
fn assert_count(ran: &Ran, checks: usize) {
    assert_eq!(ran.events("started")[0]["checks"].as_array().unwrap().len(), checks, "{ran}");
}

#[test]
fn ctest_is_preferred_to_a_make_target_that_only_runs_a_demo() {
    let project = Project::new(&[
        ("Makefile", "test:\n\techo demo\n"),
        (
            "CMakeLists.txt",
            "project(cart C)\nenable_testing()\nadd_executable(rate tests/rate.c)\nadd_test(rate rate)\n",
        ),
        ("cart.h", "#define RATE 1\n"),
        ("tests/rate.c", "#include \"../cart.h\"\nint main(void) { return RATE != 1; }\n"),
    ]);
    project.write("cart.h", "#define RATE 2\n");
    project
        .gate(&[])
        .rejected(&["regression: rate"])
        .says("`make test` was not run: it names none of the test files");
}

#[test]
fn a_projects_own_environment_is_preferred_to_tox() {
    let mut project = cart::project();
    project.add_to_path(&PYTHON_TOOLS);
    project.write("tox.ini", "[testenv]\ndeps = pytest\ncommands = pytest\n");
    project.append(".gitignore", ".venv\n");
    project.sh("/usr/bin/python3 -m venv --without-pip --system-site-packages .venv");
    project.commit();
    cart::fix(&project);
    let ran = project.gate(&[]);
    assert_eq!(ran.events("started")[0]["checks"], json!([".venv/bin/python -m pytest"]));
    ran.accepted().says("was chosen over `tox -e py`");
}

#[test]
fn in_a_monorepo_only_the_projects_that_a_change_can_affect_run() {
    let uses_rates = "import sys\nsys.path.append('../rates')\nfrom rates import RATE\ndef test_rate(): assert RATE == 1\n";
    let project = Project::new(&[
        ("rates/setup.cfg", ""),
        ("rates/rates.py", "RATE = 1\n"),
        ("rates/test_rates.py", "from rates import RATE\ndef test_rate(): assert RATE\n"),
        ("shop/setup.cfg", ""),
        ("shop/test_shop.py", uses_rates),
        ("blog/setup.cfg", ""),
        ("blog/test_blog.py", "def test_blog(): pass\n"),
        ("limits.json", "1"),
    ]);
    project.write("rates/rates.py", "RATE = 2\n");
    let ran = project.gate(&[]);
    assert_count(
        ran.rejected(&["regression: shop/test_shop.py::test_rate"]).says("`cd blog && "),
        2,
    );

    project.write("rates/rates.py", "RATE = 1\n");
    project.append("blog/test_blog.py", "def test_more(): pass\n");
    assert_count(project.gate(&[]).accepted().says("the change touches neither that project"), 1);

    project.write("limits.json", "2");
    assert_count(project.gate(&[]).accepted(), 3);
}

#[test]
fn a_project_runs_if_it_uses_a_renamed_module_or_a_changed_document() {
    let test = "import sys, glob\nsys.path += glob.glob('../*/src')\ndef test_import(): import money\ndef test_read(): assert open('../docs/rates.md').read()\n";
    let project = Project::new(&[
        ("core/setup.cfg", ""),
        ("core/src/money.py", ""),
        ("core/test_it.py", "def test_it(): pass\n"),
        ("blog/setup.cfg", ""),
        ("blog/test_blog.py", "def test_blog(): pass\n"),
        ("app/setup.cfg", ""),
        ("app/test_app.py", test),
        ("docs/rates.md", "One\n"),
    ]);
    project.git(&["mv", "core/src/money.py", "core/src/cash.py"]);
    project.gate(&[]).rejected(&["regression: app/test_app.py::test_import"]);

    project.git(&["mv", "core/src/cash.py", "core/src/money.py"]);
    project.write("docs/rates.md", "");
    project.append("blog/test_blog.py", "def test_more(): pass\n");
    project.gate(&[]).rejected(&["regression: app/test_app.py::test_read"]);
}

#[test]
fn a_bundled_project_runs_if_its_data_changes() {
    let project = cart::project();
    project.write("setup.cfg", "");
    project.write("client/Gemfile", "");
    project.write("client/rates.yml", "1");
    project.write("client/test/rate_test.rb", "require 'minitest/autorun'\nclass T < Minitest::Test\n  def test_it = assert_equal('1', File.read('rates.yml'))\nend\n");
    project.commit();
    cart::fix(&project);
    project.gate(&[]).accepted().says("it is part of another project");
    project.write("client/rates.yml", "2");
    project.gate(&[]).rejected(&["regression: client/test/rate_test.rb::T::test_it"]);
}

#[test]
fn a_make_target_whose_tool_is_missing_gives_way_to_the_runner() {
    let project = cart::project();
    project.write("Makefile", "test:\n\tpoetry run pytest\n");
    project.commit();
    cart::fix(&project);
    let ran = project.gate(&[]);
    ran.proved_by(&["test_cart.py::test_quantity"]).says("it needs poetry, which is not installed");
}
