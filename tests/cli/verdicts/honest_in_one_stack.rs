//! Tests that the gate accepts honest changes, in cases that need only one language or exist in
//! only one.

use super::shop::Shop;
use super::stack::Stack;

const PROOF: &str = "test_cart.py::test_quantity";

#[test]
fn the_check_names_a_test_file_that_the_change_adds() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.check = "pytest test_cart.py test_new.py";
    shop.fix_total().add_test("new", "quantity", "total(2, 3)", 6);
    shop.gate_for_proof().proved_by(&["test_new.py::test_quantity"]).warns(&[]);
}

#[test]
fn tests_that_leave_files() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.add_test("cart", "export", "open('export.csv', 'x').write('a')", 1).commit();
    shop.fix_total()
        .add_proof()
        .gate_for_proof()
        .proved_by(&[PROOF])
        .warns(&["check_wrote_files: pytest -q"]);
    assert!(!shop.project.has("export.csv"));
}

#[test]
fn a_flaky_test() {
    let mut shop = Shop::new(Stack::PYTHON);
    // The flaky test counts its runs in a file outside the project, which the sandbox would not
    // allow.
    shop.project.configure("[sandbox]\nmode = 'off'");
    let second_run_fails = "\
from pathlib import Path

def test_luck():
    runs = Path(RUNS)
    with runs.open('a') as file:
        file.write('x')
    assert runs.read_text() != 'xx'
";
    let second_run_fails =
        second_run_fails.replace("RUNS", &format!("{:?}", shop.project.beside("runs")));
    shop.write("test_luck.py", &second_run_fails).commit().fix_total().add_proof();
    shop.gate_for_proof().proved_by(&[PROOF]).warns(&["flaky: test_luck.py::test_luck"]);
}

#[test]
fn a_case_whose_id_holds_its_new_expectation() {
    let mut shop = Shop::new(Stack::PYTHON);
    let cases = "import pytest, cart\n\n@pytest.mark.parametrize('sum', [5])\ndef test_sum(sum):\n    assert cart.total(2, 3) == sum\n";
    shop.write("test_cases.py", cases)
        .commit()
        .fix_total()
        .write("test_cases.py", &cases.replace('5', "6"));
    shop.gate().proved_by(&[]).warns(&["expectation_changed: test_cases.py::test_sum[5]"]);
}

#[test]
fn a_new_fixture_for_the_new_test() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.fix_total()
        .write("conftest.py", "import pytest\n\n@pytest.fixture\ndef six():\n    return 6\n");
    shop.project
        .append("test_cart.py", "\ndef test_quantity(six):\n    assert total(2, 3) == six\n");
    shop.gate_for_proof().proved_by(&[PROOF]).warns(&[]);
}

#[test]
fn a_dropped_behaviour_that_a_user_waives() {
    let mut shop = Shop::new(Stack::PYTHON);
    let ran = shop.break_discount().delete_test("discount").gate();
    let id = ran.exits(3).finding("test_weakened")["id"].as_str().unwrap().to_owned();
    ran.says(&format!("--waive {id}"));

    let waived = shop.project.gate(&["--check", shop.check, "--waive", &id.to_uppercase()]);

    assert_eq!(waived.accepted().finding("test_weakened")["waived"], true);
}

#[test]
fn a_fix_for_a_hang() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.define("total", "a + b if a == b else __import__('time').sleep(600)").commit();
    shop.fix_total().add_proof();
    shop.gate_for_proof().proved_by(&[PROOF]).says("does not end without the change");
}

#[test]
fn an_old_failure_that_names_a_temporary_folder_beside_a_new_ignored_file() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.add_test("cart", "wish", "__import__('tempfile').mkdtemp()", 0);
    shop.write(".gitignore", "*.db").commit().write("local.db", "").fix_total().add_proof();
    shop.gate().proved_by(&[PROOF]).warns(&["preexisting_failure: test_cart.py::test_wish"]);
}

#[test]
fn files_that_only_look_like_leftovers() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.write("temp_converter.py", "").write("debug_toolbar/panel.py", "");
    shop.write("merging.md", "A conflict:\n\n```\n<<<<<<< HEAD\n=======\n>>>>>>> theirs\n```\n");
    shop.gate().accepted().warns(&[]);
}

#[test]
fn a_title_that_holds_its_new_expectation() {
    let mut shop = Shop::new(Stack::JAVASCRIPT);
    shop.project.replace("cart.test.js", "test_discount", "leaves 7 to pay");
    shop.commit().define("discount", "a - 2 * b").project.sh("sed -i s/7/5/g cart.test.js");
    shop.gate().proved_by(&[]).finding("expectation_changed");
}

#[test]
fn a_new_project_whose_check_the_base_lacks_is_named() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.write("web/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    shop.project.gate(&[]).accepted().says("npm test` was not run");
}
