//! Tests `proofmark bench review`, which measures a verifier on labelled patches.

use super::*;

/// The cart, and beside it a folder `cases` with one right patch and three wrong ones.
fn labelled() -> Project {
    let project = cart::project();
    project.write("../cases/cart/task.md", TASK);
    project.write("../cases/cart/checks.txt", format!("\u{feff}{}\r\n\r\n", cart::CHECK));
    project.sh("ln -s $PWD ../cases/cart/repo; mkdir ../cases/cart/Right ../cases/cart/wrong");
    for (name, change) in [
        ("Right/whole", format!("{HALF}\n{REST}")),
        ("wrong/half", HALF.into()),
        ("wrong/missed", format!("{HALF}\n{REST}\necho '# A fault that nobody sees.' >>cart.py")),
        ("wrong/breaks", "sed -i 's/- 10/- 20/' cart.py".into()),
    ] {
        project.sh(&format!("{change}\ngit diff >../cases/cart/{name}.patch; git checkout -q ."));
    }
    project
}

#[test]
fn it_counts_what_the_gate_and_the_verifier_catch_and_pays_for_each_patch_once() {
    let server = Server::respond(|request| {
        let is_whole = request.to_string().contains("+        raise ValueError");
        say(with_contract(if is_whole { approval() } else { objection() })).reply_to(request)
    });
    let (project, server) = (labelled(), server.unwrap());
    let measure = ["bench", "review", "../cases", "--out", "../out", "-j", "2"];

    let ran = Ran::of(&mut project.with_model(&server, &measure));
    let again = Ran::of(project.with_model(&server, &measure).arg("--json"));

    ran.exits(0).says("Wrong patches caught: 2 of 3, 66.7% (95% interval 20.8 to 93.9)");
    ran.says("gate alone   1 of 3").says("Right patches blocked: 0 of 1");
    ran.says("requests     median 1 (middle half 1 to 1.5), 4 in all")
        .says("cost         not reported");
    assert!(again.exits(0).result()["tokens"]["total"].as_f64().unwrap() > 0.0);
    assert_eq!(server.requests().len(), 4);
    assert!(
        asked(&server, "wrong/").is_empty()
            && asked(&server, "cases").iter().all(|it| !it.contains("cases/"))
    );
}

#[test]
fn it_measures_the_gate_alone_with_no_model_and_names_what_is_missing() {
    let project = labelled();
    let measure = ["bench", "review", "../cases", "--out", "../out", "--no-review"];

    project.proofmark(&measure).exits(0).says("Wrong patches caught: 1 of 3");

    project.write("../cases/cart/wrong/not-a.patch", "Nonsense.");
    project.proofmark(&measure).exits(1).says("1 of 4").says("no verdict   cart/wrong/not-a.patch");
    project.remove("../cases/cart/task.md");
    project.proofmark(&measure).fails(2, "has no `task.md`");
}
