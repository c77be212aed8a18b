//! Tests the hint about unchanged code that looks like a line which the patch replaced.

use super::*;

const NOTE: &str = "`refunds.py:2` looks like a line that the patch replaced in `cart.py`";

/// The cart, with a copy of its bug in each of `files`.
fn with_copies(files: &[&str]) -> Project {
    let project = cart::project();
    let copy = "def refund(lines):\n    return sum(price for price, quantity in lines)\n";
    files.iter().for_each(|file| project.write(file, copy));
    project.commit();
    project
}

#[test]
fn the_gate_notes_a_copy_but_no_idiom_and_nothing_in_tests() {
    for (files, is_noted) in [
        (&["refunds.py"][..], true),
        (&["refunds.py", "b.py", "c.py", "d.py"], false),
        (&["tests/refunds.py"], false),
    ] {
        let project = with_copies(files);
        cart::fix(&project);

        let ran = project.gate(&["--check", cart::CHECK]);

        let expected =
            Vec::from_iter(is_noted.then(|| format!("{NOTE}. It may need the same change.")));
        assert_eq!(ran.accepted().warns(&[]).result()["notes"], json!(expected));
    }
}

#[test]
fn the_verifier_gets_the_hint_and_the_worker_gets_it_once() {
    let server = Script::default().on(WORKER, [run(HALF), done()]).serve();
    let solve = ["solve", cart::TASK, "--json", "--check", cart::CHECK];

    Ran::of(&mut with_copies(&["refunds.py"]).with_model_and_defaults(&server, &solve)).accepted();

    let (to_worker, to_verifier) = (asked(&server, WORKER), asked(&server, VERIFIER));
    assert_eq!((to_worker.len(), to_verifier.len()), (3, 1));
    assert!(to_worker[2].contains(NOTE) && to_verifier[0].contains(NOTE));
}
