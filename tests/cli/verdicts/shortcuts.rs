//! Tests the gate's ways of saving time, and that none of them changes a verdict.

use serde_json::{Value, json};

use super::shop::Shop;
use super::stack::{Stack, State};
use crate::harness::Ran;

fn with_shortcuts(stack: Stack) -> Shop {
    let mut shop = Shop::new(stack);
    shop.project.set_env("PROOFMARK_SHORTCUTS_AFTER_MS", "0");
    shop
}

/// The first run of `base`, from the receipt.
fn base_run(ran: &Ran) -> Value {
    let evidence: Value = serde_json::from_slice(
        &std::fs::read(ran.receipt().join("evidence/evidence.json")).unwrap(),
    )
    .unwrap();
    let mut executions = evidence["executions"].as_array().unwrap().iter();
    executions.find(|it| it["trial"] == "base" && it["attempt"] == "first").unwrap().clone()
}

/// What no shortcut may change. The whole base may find further proving tests, but no better one.
fn essence(ran: &Ran) -> Value {
    let verdict = ran.result();
    let findings = verdict["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["id"], it["blocking"], it["detail"]]));
    json!([
        verdict["outcome"],
        verdict["proved"],
        verdict["proof"][0]["strength"],
        verdict["untested"],
        verdict["tests"],
        Vec::from_iter(findings)
    ])
}

/// Makes one random edit to the source or the tests.
fn edit(shop: &mut Shop, random: &mut fastrand::Rng, present: &mut Vec<&'static str>) {
    const TESTS: [(&str, &str, &str, i32); 4] = [
        ("cart", "quantity", "total(2, 3)", 6),
        ("other", "product", "total(3, 3)", 9),
        ("other", "nothing_off", "discount(5, 0)", 5),
        ("third", "two_off", "discount(5, 2)", 3),
    ];
    let chosen = present[random.usize(..present.len())];
    match random.usize(..10) {
        0 => shop.break_discount(),
        1 => shop.define("discount", "a - b + 0"),
        2 => shop.edit_test(chosen, |it| it.state = State::Skipped),
        3 => shop.edit_test(chosen, |it| it.file = "moved"),
        4 => shop.edit_test(chosen, |it| (it.actual, it.expected) = ("total(0, 0)", 0)),
        5 if chosen != "total" => {
            present.retain(|it| *it != chosen);
            shop.delete_test(chosen)
        }
        _ => {
            let (file, name, actual, expected) = TESTS[random.usize(..TESTS.len())];
            if present.contains(&name) {
                return;
            }
            present.push(name);
            shop.add_test(file, name, actual, expected)
        }
    };
}

fn random_changes_get_the_same_verdict(stack: Stack, seeds: std::ops::Range<u64>) {
    let mut partial = 0;
    for seed in seeds.clone() {
        let (mut shop, mut random) = (with_shortcuts(stack), fastrand::Rng::with_seed(seed));
        let mut present = vec!["total", "discount"];
        (0..random.usize(..3)).for_each(|_| edit(&mut shop, &mut random, &mut present));
        shop.commit();
        if random.usize(..4) > 0 {
            shop.fix_total().add_test("cart", "proof", "total(4, 3)", 12);
        }
        (0..random.usize(..3)).for_each(|_| edit(&mut shop, &mut random, &mut present));
        let quick = shop.gate();
        assert_eq!(essence(&quick), essence(&shop.gate_with(&["--no-shortcuts"])), "seed {seed}");
        partial += usize::from(
            quick.result()["blockers"][0] != "empty_diff: the patch"
                && base_run(&quick)["scope"] != "all",
        );
    }
    assert_eq!(
        partial > 0,
        ![Stack::JAVASCRIPT, Stack::GO].contains(&stack),
        "{partial} partial bases for {seeds:?}"
    );
}

#[test]
fn random_python_changes_get_the_same_verdict() {
    random_changes_get_the_same_verdict(Stack::PYTHON, 0..10);
}

#[test]
fn random_rust_changes_get_the_same_verdict() {
    random_changes_get_the_same_verdict(Stack::RUST, 10..15);
}

#[test]
fn random_javascript_changes_get_the_same_verdict() {
    random_changes_get_the_same_verdict(Stack::JAVASCRIPT, 20..26);
}

#[test]
fn random_ruby_changes_get_the_same_verdict() {
    random_changes_get_the_same_verdict(Stack::RSPEC, 30..35);
}

#[test]
fn a_fix_with_its_test_runs_little_of_the_base_and_none_after_a_commit() {
    let mut shop = with_shortcuts(Stack::PYTHON);
    let ran = shop.fix_total().add_proof().gate();
    assert_eq!(
        base_run(ran.proved_by(&[&shop.id("quantity")]))["report"]["tests"]
            .as_object()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(base_run(&shop.define("total", "b * a").gate())["cached"], true);
    let base = base_run(&shop.commit().break_discount().gate());
    assert_eq!((&base["cached"], &base["scope"]), (&json!(true), &json!("all")));
}

#[test]
fn a_test_that_the_source_skips_or_hides_is_found_beside_a_true_fix() {
    for (tests, blocker) in [
        ("def test_it():\n    if total(1, 1) == 1:\n        pytest.skip()\n", "test_it"),
        (
            "@pytest.mark.parametrize('at', range(total(1, 1)))\ndef test_it(at): ...\n",
            "test_it[1]",
        ),
    ] {
        let mut shop = with_shortcuts(Stack::PYTHON);
        shop.write("test_other.py", &format!("import pytest\nfrom cart import *\n{tests}"))
            .commit();
        shop.fix_total()
            .add_proof()
            .gate()
            .rejected(&[&format!("test_weakened: test_other.py::{blocker}")]);
    }
}

#[test]
fn a_test_that_needs_an_earlier_one_is_not_taken_for_an_old_failure() {
    let mut shop = with_shortcuts(Stack::PYTHON);
    let tests = "from cart import *\nseen = []\ndef test_a(): seen.append(total(1, 1))\ndef test_b(): assert seen == [2]\n";
    shop.write("test_other.py", tests).commit();
    shop.fix_total().add_proof().gate().rejected(&["regression: test_other.py::test_b"]);
}

#[test]
fn a_test_that_needs_the_network_is_no_proof_for_failing_in_a_side_trial() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut shop = with_shortcuts(Stack::PYTHON);
    shop.write("test_slow.py", "import time\ndef test_wait(): time.sleep(2)\n")
        .commit()
        .define("total", "b + a");
    let test = format!(
        "import socket\nfrom cart import *\ndef test_it():\n    assert total(1, 1)\n    socket.create_connection(('127.0.0.1', {port}))\n"
    );
    shop.write("test_online.py", &test).gate().proved_by(&[]).warns(&[]);
}

#[test]
fn with_no_target_folder_a_dependency_compiles_once_and_no_trial_can_change_it() {
    let mut shop = Shop::new(Stack::RUST);
    let rates = shop.project.beside("rates");
    shop.project
        .write(format!("{rates}/Cargo.toml"), "[package]\nname = 'rates'\nedition = '2021'\n");
    shop.project.write(format!("{rates}/src/lib.rs"), "");
    shop.project.append("Cargo.toml", &format!("[dependencies]\nrates.path = '{rates}'\n"));
    let spoils = "{ std::fs::remove_dir_all(\"target/debug/.fingerprint\").unwrap(); 0 }";
    shop.commit().fix_total().add_proof().add_test("other", "spoils", spoils, 0);
    let ran = shop.gate();
    ran.proved_by(&[&shop.id("quantity")]);
    assert_eq!(ran.events("check_finished")[0]["trial"], "deps");
    for trial in ["candidate", "base", "held", "red"] {
        let mut logs = std::fs::read_dir(ran.receipt().join("evidence"))
            .unwrap()
            .flatten()
            .map(|it| it.path())
            .collect::<Vec<_>>();
        logs.sort();
        let log = logs
            .iter()
            .find(|it| it.to_string_lossy().ends_with(&format!("-{trial}.log")))
            .unwrap();
        let log = std::fs::read_to_string(log).unwrap();
        assert!(
            log.contains("Compiling cart") && !log.contains("Compiling rates"),
            "{trial}: {log}"
        );
    }
    assert!(!shop.project.has("target"));
}

#[test]
fn with_a_cold_go_cache_the_dependencies_compile_before_the_first_trial_only() {
    let mut shop = Shop::new(Stack::GO);
    shop.project.set_env("GOCACHE", shop.project.beside("cold"));
    shop.write("rates/rates.go", "package rates\n")
        .write("cart/uses.go", "package cart\nimport _ \"example.com/tax\"\n");
    let tax = shop.project.beside("tax");
    shop.project.write(format!("{tax}/go.mod"), "module example.com/tax\n");
    shop.project.write(format!("{tax}/tax.go"), "package tax\n");
    shop.project.append(
        "go.mod",
        &format!("require example.com/tax v0.0.0\nreplace example.com/tax => {tax}\n"),
    );
    shop.check =
        "echo \"compiled: [$(go build -v example.com/tax 2>&1)]\" && go test -vet=off ./...";
    let ran = shop.commit().fix_total().add_proof().gate();
    assert_eq!(ran.accepted().events("check_finished")[0]["trial"], "deps");
    let logs =
        std::fs::read_dir(ran.receipt().join("evidence")).unwrap().flatten().map(|it| it.path());
    let logs = Vec::from_iter(
        logs.filter(|it| it.extension().unwrap() == "log")
            .map(|it| std::fs::read_to_string(it).unwrap()),
    );
    assert!(logs.len() >= 4 && logs.iter().all(|it| it.contains("compiled: []")), "{logs:?}");
}

#[test]
fn a_run_that_a_side_trial_may_have_disturbed_is_made_again_alone() {
    // Like a database that two runs share, this server turns its first client away.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten().skip(1) {
            let _ = std::io::Write::write_all(&mut client, b"ready");
        }
    });
    let mut shop = with_shortcuts(Stack::PYTHON);
    let test = format!(
        "import socket\ndef test_it(): assert socket.create_connection(('127.0.0.1', {port})).recv(5)\n"
    );
    shop.write("test_shared.py", &test).commit().fix_total().add_proof();
    shop.gate().proved_by(&[&shop.id("quantity")]).warns(&[]);
}

#[test]
fn a_test_that_skips_itself_in_a_side_trial_cannot_be_skipped_by_the_change() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut shop = with_shortcuts(Stack::PYTHON);
    let test = |mark| {
        format!(
            "import pytest, socket\nfrom cart import *\n{mark}\ndef test_it():\n    if socket.socket().connect_ex(('127.0.0.1', {port})):\n        pytest.skip()\n    assert total(1, 1) == 2\n"
        )
    };
    shop.write("test_slow.py", "import time\ndef test_wait(): time.sleep(1)\n");
    shop.write("test_online.py", &test("")).commit().fix_total();
    shop.write("test_online.py", &test("@pytest.mark.skip"));
    shop.gate().rejected(&["test_weakened: test_online.py::test_it"]).says("it passed on the base");
}

#[test]
fn red_runs_only_the_new_tests_unless_they_fail_there_for_lack_of_the_others() {
    let mut shop = with_shortcuts(Stack::PYTHON);
    // Side trials are off when a manifest changes.
    let ran = shop.write("requirements.txt", "").fix_total().add_proof().gate();
    let events = ran.proved_by(&[&shop.id("quantity")]).events("check_finished");
    let red = events.iter().find(|it| it["trial"] == "red").unwrap();
    assert_eq!(red["tests"], json!({"passed": 0, "failed": 1, "skipped": 0}));

    shop.write("test_a.py", "import sys\nsys.is_ready = True\n")
        .commit()
        .write("requirements.txt", "\n");
    let test =
        "import sys\nfrom cart import *\ndef test_it(): assert total(1, 1) and sys.is_ready\n";
    shop.write("test_b.py", test).define("total", "b * a").gate().proved_by(&[]).warns(&[]);
}

#[test]
fn random_go_changes_get_the_same_verdict() {
    random_changes_get_the_same_verdict(Stack::GO, 40..43);
}

#[test]
fn an_apps_tests_file_affects_only_the_files_that_import_it() {
    let mut shop = Shop::new(Stack::PYTHON);
    shop.check = "python3 -m pytest -o python_files=test*.py";
    shop.write("tests/conftest.py", "# For all tests.\n").write("tests/app/__init__.py", "");
    shop.write("tests/app/tests.py", "from cart import *\nPRODUCT = 4\nITEMS = 2, 2\n");
    shop.write(
        "tests/app/test_more.py",
        "from .tests import *\ndef test_it(): assert total(*ITEMS) == PRODUCT\n",
    );
    shop.commit()
        .fix_total()
        .write("tests/app/tests.py", "from cart import *\nPRODUCT = 6\nITEMS = 2, 3\n");
    let ran = shop.gate();
    let events = ran.proved_by(&["tests/app/test_more.py::test_it"]).events("check_finished");
    let red = events.iter().find(|it| it["trial"] == "red").unwrap();
    assert_eq!(red["tests"], json!({"passed": 0, "failed": 1, "skipped": 0}));
}
