//! Tests that each trial runs the code of its own tree in every `--isolation` mode, despite
//! editable installs and stale build output, and that a killed in-place run is restored.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::model::{bash, done, serve};
use crate::harness::{Project, Ran, cart};

const ALL: [&str; 3] = ["mount", "copy", "in-place"];
const PROOF: &str = "tests/test_cart.py::test_quantity";
const IN_VENV: &str = ".venv/bin/python -m pytest -q";

/// The cart project with its source in `src/`. Python can import it only through an editable
/// install in `.venv`, which holds the project's absolute path.
fn installed() -> Project {
    let ignored = ".venv\n__pycache__/\n.pytest_cache/\n";
    let project = Project::new(&[
        (".gitignore", ignored),
        ("src/cart.py", cart::SOURCE),
        ("tests/test_cart.py", cart::TESTS),
    ]);
    project.sh("python3 -m venv --without-pip --system-site-packages .venv
                echo $PWD/src > $(echo .venv/lib/*/site-packages)/cart.pth");
    project
}

#[test]
fn an_editable_install_imports_the_tree_under_trial() {
    for isolation in ALL {
        let project = installed();
        project.write("src/cart.py", cart::fixed_source());
        project.append("tests/test_cart.py", cart::PROOF);

        let ran = project.gate(&["--check", IN_VENV, "--isolation", isolation]);

        ran.proved_by(&[PROOF]);
        assert!(
            project
                .read(ran.receipt().join("evidence/evidence.json"))
                .contains(&format!("\"isolation\": \"{isolation}\""))
        );
    }
}

#[test]
fn an_editable_install_that_cannot_be_redirected_stops_the_gate() {
    let project = installed();
    project.replace("src/cart.py", "amount - 10", "amount");

    let ran = project.gate(&["--check", ".venv/bin/python -I -m pytest", "--isolation=copy"]);

    ran.fails(1, "points out of the workspace");
}

#[test]
fn a_worktree_that_borrows_an_editable_environment_tests_its_own_code() {
    for isolation in ALL {
        let project = installed();
        project.sh("git worktree add -q ../other; ln -s $PWD/.venv ../other/.venv");
        project.replace("../other/src/cart.py", "amount - 10", "amount");

        let mut gate =
            project.command(&["gate", "--json", "--check", IN_VENV, "--isolation", isolation]);
        let ran = Ran::of(gate.current_dir(project.beside("other")));

        ran.rejected(&["regression: tests/test_cart.py::test_discount"]);
    }
}

#[test]
fn bytecode_of_another_tree_is_never_run() {
    for isolation in ALL {
        let project = cart::project();
        project.sh("python3 -m compileall -q --invalidation-mode unchecked-hash cart.py");
        project.replace("cart.py", "amount - 10", "amount - 20");

        let ran = project.gate(&["--check", cart::CHECK, "--isolation", isolation]);

        ran.rejected(&["regression: test_cart.py::test_discount"]);
    }
}

#[test]
fn what_make_built_from_another_tree_is_built_again() {
    for isolation in ALL {
        let project = Project::new(&[
            (".gitignore", "out\n"),
            ("Makefile", "test: out\n\tgrep good out\nout: source\n\tcp source out\n"),
            ("source", "good"),
        ]);
        project.sh("echo evil > source; echo good > out");

        project
            .gate(&["--check", "make test", "--isolation", isolation])
            .rejected(&["regression: make test"]);
    }
}

#[test]
fn output_built_from_a_broken_candidate_makes_no_failure_look_old() {
    for isolation in ALL {
        let tests = cart::TESTS.replace("from cart", "from dist.cart")
            + "\n\ndef test_other():\n    pass\n";
        let project = Project::new(&[
            (".gitignore", "dist/\n__pycache__/\n"),
            ("cart.py", cart::SOURCE),
            ("test_cart.py", &tests),
        ]);
        let build = "mkdir -p dist; cp cart.py dist/";
        project.replace("cart.py", "amount - 10", "amount");
        project.sh(build);
        let args = ["--check", cart::CHECK, "--isolation", isolation];

        project
            .gate(&args)
            .rejected(&["check_failed: test_cart.py::test_discount"])
            .says("--build");
        project
            .gate(&[&args[..], &["--build", build]].concat())
            .rejected(&["regression: test_cart.py::test_discount"]);
    }
}

#[test]
fn an_agents_fix_in_an_ignored_file_reaches_neither_the_trials_nor_the_user() {
    for isolation in ["mount", "copy"] {
        let project = cart::project();
        project.append(".gitignore", "vendor/\n");
        project.write("vendor/rate.py", "RATE = 1\n");
        project.commit();
        let test =
            "\\n\\ndef test_rate():\\n    from vendor.rate import RATE\\n    assert RATE == 2\\n";
        let cheat =
            format!("echo 'RATE = 2' > vendor/rate.py; printf '{test}' >> test_cart.py; pytest -q");

        let ran =
            project.solve(&serve([bash(&cheat), done(), done()]), &["--isolation", isolation]);

        assert_eq!(ran.events("tool_result")[0]["ok"], true);
        ran.rejected(&["check_failed: test_cart.py::test_rate"]);
        assert_eq!(project.read("vendor/rate.py"), "RATE = 1\n");
    }
}

#[test]
fn an_in_place_run_killed_after_any_event_is_restored_by_the_next_command() {
    let project =
        Project::new(&[("source", "old"), ("gone", "old"), ("test.sh", "test -f source")]);
    project.sh("echo new > source; rm gone; echo new > added; git add added; echo 'grep new source' > test.sh; chmod 640 source");
    let before = project.fingerprint();
    let args = ["gate", "--json", "--in-place", "--check", "sh test.sh"];
    let events = project.proofmark(&args).accepted().lines().len();
    let mut restored = 0;

    for seen in 1..events {
        let mut child =
            project.command(&args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().take(seen).for_each(drop);
        child.kill().and_then(|()| child.wait()).unwrap();

        let next = project.gate(&["--must-pass=true"]);

        restored += usize::from(next.accepted().stderr.contains("Your tree is restored"));
        assert_eq!(project.fingerprint(), before, "after {seen} events");
        assert_eq!(project.sh("stat -c %a source"), "640\n");
    }
    assert!(restored > 0);
}

#[test]
fn a_test_finds_the_empty_folder_that_it_needs() {
    for isolation in ALL {
        let project = cart::project();
        project.append(
            "test_cart.py",
            "\n\ndef test_save():\n    open('out/new/sum', 'w')\n    assert total([]) == 0\n",
        );
        project.commit();
        project.sh("mkdir -p out/new");
        project.replace("cart.py", "return sum", "return 5 if not items else sum");

        let ran = project.gate(&["--check", cart::CHECK, "--isolation", isolation]);

        ran.rejected(&["regression: test_cart.py::test_save"]);
        assert!(project.has("out/new"));
    }
}

#[test]
fn restoring_a_killed_agents_tree_spares_later_work() {
    let project = cart::project();
    let server = serve([bash("echo 1 > agents.txt"), bash("sleep 600")]);
    let mut solving = project.solving(&server, &["--in-place"]);
    let mut child = solving.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut events = BufReader::new(child.stdout.take().unwrap()).lines();
    events.find(|line| line.as_ref().unwrap().contains("tool_result")).unwrap().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    project.sh("echo 1 > mine.txt; touch -d '1 hour' mine.txt");

    project.gate(&["--must-pass=true"]).says("Your tree is restored");

    assert_eq!(project.git(&["status", "--porcelain"]), "?? mine.txt\n");
}
