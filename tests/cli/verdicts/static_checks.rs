//! Tests that a project's linters and type checkers are found, and compared with the base.

use super::shop::Shop;
use super::stack::Stack;
use crate::harness::installed::PYTHON_TOOLS;

const UNDEFINED: &str = "\ndef later():\n    return missing\n";

fn with_python_settings(file: &str, settings: &str) -> Shop {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.project.add_to_path(&PYTHON_TOOLS);
    shop.write(file, settings).commit();
    shop
}

fn with_ruff() -> Shop {
    with_python_settings("pyproject.toml", "[tool.ruff.lint]\nselect = ['F821']\n")
}

#[test]
fn a_new_error_blocks_where_the_base_was_clean_unless_it_is_waived_or_turned_off() {
    let shop = with_ruff();
    shop.project.append("cart.py", UNDEFINED);
    let ran = shop.gate();
    ran.rejected(&["static_error: cart.py"])
        .says("New from ruff, on line 10: [F821] Undefined name");
    shop.gate_with(&["--waive", ran.finding("static_error")["id"].as_str().unwrap()]).accepted();
    shop.gate_with(&["--no-static-checks"]).accepted();
}

#[test]
fn an_old_error_is_excused_when_it_moves_and_a_new_one_beside_it_is_a_warning() {
    let mut shop = with_ruff();
    shop.write("old.py", UNDEFINED).commit().write("old.py", &format!("\n\n\n{UNDEFINED}"));
    shop.gate().accepted().warns(&[]);
    let again = shop.write("old.py", &format!("\n{UNDEFINED}")).gate();
    assert!(again.accepted().events("check_finished").iter().all(|it| it["trial"] != "lint_base"));
    shop.write("old.py", &format!("\n\n\n{UNDEFINED}")).project.append("old.py", "other\n");
    shop.gate()
        .accepted()
        .says("on line 7")
        .says("1 file with a new lint or type error")
        .finding("static_error");
}

#[test]
fn the_bases_settings_are_used_and_a_clean_candidate_costs_no_run_of_the_base() {
    let mut shop = with_ruff();
    let ran = shop.fix_total().gate();
    let mut trials =
        ran.accepted().events("check_finished").into_iter().map(|it| it["trial"].clone());
    assert_eq!(
        Vec::from_iter(trials.by_ref().filter(|it| it.to_string().contains("lint"))),
        ["lint"]
    );
    shop.project.append("cart.py", UNDEFINED);
    shop.write("pyproject.toml", "[tool.ruff.lint]\nselect = []\n")
        .write("ruff.toml", "exclude = ['*']\n");
    shop.gate().rejected(&["static_error: cart.py"]).says("The base's settings were used");
}

#[test]
fn a_tool_that_is_not_configured_or_does_not_work_blocks_nothing() {
    for (settings, note) in
        [("", "accepted"), ("[tool.ruff]\nnonsense = 1\n", "so ruff was not compared")]
    {
        let shop = with_python_settings("pyproject.toml", settings);
        shop.project.append("cart.py", UNDEFINED);
        shop.gate().accepted().says(note);
    }
}

#[test]
fn mypy_sees_an_error_in_a_file_that_did_not_change() {
    let mut shop = with_python_settings("mypy.ini", "[mypy]\nfiles = rates.py, report.py\n");
    shop.write("rates.py", "RATE = 1\n")
        .write("report.py", "from rates import RATE\nshown: int = RATE\n")
        .commit();
    shop.write("rates.py", "RATE = ''\n").gate().rejected(&["static_error: report.py"]);
}

#[test]
fn cargo_check_compiles_the_code_behind_a_feature() {
    let mut shop = Shop::new(Stack::RUST);
    shop.project.append("Cargo.toml", "[features]\nextra = []\n");
    shop.commit()
        .project
        .append("src/lib.rs", "#[cfg(feature = \"extra\")]\npub fn extra() { missing() }\n");
    shop.gate().rejected(&["static_error: src/lib.rs"]).says("New from cargo check");
}

#[test]
fn clippy_blocks_a_warning_only_where_the_projects_ci_does() {
    for (options, exit) in [("", 0), (" -- -D warnings", 3)] {
        let mut shop = Shop::new(Stack::RUST);
        shop.write(".github/workflows/ci.yml", &format!("run: cargo clippy{options}\n")).commit();
        shop.define("total", "return a + b;").gate().exits(exit).says("New from clippy");
    }
}

#[test]
fn go_vet_runs_where_the_project_uses_it() {
    let mut shop = Shop::new(Stack::GO);
    shop.write("Makefile", "lint:\n\tgo vet ./...\n")
        .write("rates/rates.go", "package rates\n")
        .commit();
    shop.write("rates/rates.go", "package rates\nfunc Set(a int) { a = a }\n");
    shop.gate().rejected(&["static_error: rates/rates.go"]).says("self-assignment");
}

#[test]
fn tsc_and_eslint_each_get_a_finding() {
    let mut shop = Shop::new(Stack::JAVASCRIPT);
    shop.write("package.json", "{}").write("rates.ts", "export const rate: number = 1;\n");
    shop.write(
        "tsconfig.json",
        r#"{"files": ["rates.ts"], "compilerOptions": {"lib": ["es5"], "types": []}}"#,
    );
    shop.write(
        ".eslintrc.json",
        r#"{"parserOptions": {"ecmaVersion": 2018}, "rules": {"no-debugger": "error"}}"#,
    )
    .commit();
    shop.write("rates.ts", "export const rate: number = '';\n")
        .project
        .append("cart.js", "debugger;\n");
    shop.gate().rejected(&["static_error: rates.ts", "static_error: cart.js"]);
}

#[test]
fn without_any_tool_an_import_of_what_is_gone_is_a_warning() {
    for (stack, module, before, after, importer, import) in [
        (
            Stack::PYTHON,
            "pkg/rates.py",
            "def rate(): ...\n",
            "def ratio(): ...\n",
            "pkg/report.py",
            "from .rates import rate\n",
        ),
        (
            Stack::PYTHON,
            "rates.py",
            "RATE = 1\n",
            "RATIO = 1\n",
            "tools/report.py",
            "from rates import RATE as it\n",
        ),
        (
            Stack::JAVASCRIPT,
            "rates.js",
            "exports.rate = 1;\n",
            "exports.ratio = 1;\n",
            "a/report.js",
            "const { rate } = require('../rates');\n",
        ),
        (
            Stack::JAVASCRIPT,
            "rates.ts",
            "export type Rate = 1;\n",
            "export type Ratio = 1;\n",
            "report.ts",
            "import { Rate } from './rates.js';\n",
        ),
    ] {
        let mut shop = Shop::new(stack);
        shop.write(module, before).write(importer, import).commit();
        assert_eq!(
            shop.write(module, after).gate().accepted().finding("broken_import")["subject"],
            importer
        );
        shop.project.remove(module);
        shop.gate().says("1 broken import").warns(&[&format!("broken_import: {importer}")]);
        shop.project.remove(importer);
        shop.gate().accepted().warns(&[]);
    }
}

#[test]
fn mypy_checks_what_the_project_has_it_check_and_lets_a_patch_excuse_a_new_library() {
    let strict = "[mypy]\nstrict = true\n";
    let mut shop = with_python_settings("mypy.ini", strict);
    shop.write("Makefile", "lint:\n\tmypy rates\n")
        .write("rates/__init__.py", "def rate() -> int: return 1\n");
    shop.commit().fix_total().add_proof().gate().accepted().warns(&[]);
    shop.write("rates/__init__.py", "def rate() -> str: return 1\n");
    shop.gate().rejected(&["static_error: rates/__init__.py"]);
    shop.write("rates/__init__.py", "import untyped\n");
    shop.write("mypy.ini", &format!("{strict}[mypy-untyped]\nignore_missing_imports = true\n"));
    shop.gate().accepted().finding("static_error");
}
