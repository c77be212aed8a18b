//! `proofmark undo` reverts the changes of a headless run.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::model::{Server, bash, done, read, serve};
use crate::harness::sandboxes::SANDBOXES;
use crate::harness::{Project, Ran, cart};

const DESTROY_UNCOMMITTED_WORK: &str =
    "rm draft.py shop.db; git show HEAD:cart.py > cart.py; echo 1 > new.py";

fn with_uncommitted_work() -> Project {
    let project = cart::project();
    project.sh("echo shop.db >> .git/info/exclude; echo rows > shop.db; chmod 600 shop.db
                echo draft > draft.py; echo '# mine' >> cart.py");
    project
}

#[test]
fn uncommitted_work_that_a_run_destroyed_comes_back() {
    for sandbox in SANDBOXES {
        let project = with_uncommitted_work().under(sandbox);
        let before = project.fingerprint();

        project
            .run([bash(DESTROY_UNCOMMITTED_WORK)])
            .0
            .exits(0)
            .says("uncommitted work in cart.py, draft.py, shop.db. `proofmark undo`");
        project.run([read("cart.py")]).0.exits(0);
        let undone = project.proofmark(&["undo"]);

        undone.exits(0).says("Undid \"Go\": cart.py, draft.py, new.py, shop.db");
        assert_eq!(project.fingerprint(), before);
        assert_eq!(project.sh("stat -c %a shop.db; cat shop.db"), "600\nrows\n");
        project.proofmark(&["undo"]).fails(2, "there is no run to undo");
        project.sh(undone.stdout.split_once("To redo it: ").unwrap().1);
        assert!(project.has("new.py") && !project.has("draft.py"));
    }
}

#[test]
fn runs_are_taken_back_one_by_one_and_later_edits_stay() {
    let project = cart::project();
    let (first, _) = project.run([bash("echo '# one' >> cart.py")]);
    project.run([bash("echo two > two.txt")]).0.exits(0);
    project.replace("cart.py", "def total", "# mine\ndef total");

    assert_eq!(project.proofmark(&["undo", "--json"]).result()["files"][0], "two.txt");
    project.proofmark(&["undo"]).exits(0);

    assert_eq!(project.read("cart.py"), format!("# mine\n{}", cart::SOURCE));
    assert!(!first.stderr.contains("undo"), "{first}");
}

#[test]
fn an_undo_that_would_lose_a_later_edit_changes_nothing() {
    let project = with_uncommitted_work();
    project.run([bash("echo agent > draft.py")]).0.exits(0);
    project.write("draft.py", "later\n");

    project.proofmark(&["undo"]).fails(2, "have been edited since").says(".patch");

    assert_eq!(project.read("draft.py"), "later\n");
}

#[test]
fn a_killed_run_is_taken_back_and_a_live_one_is_not() {
    let project = with_uncommitted_work();
    let server = serve([bash(DESTROY_UNCOMMITTED_WORK), bash("sleep 600")]);
    let mut running = project.with_model(&server, &["run", "Go", "--json"]);
    let mut child = running.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut events = BufReader::new(child.stdout.take().unwrap()).lines();
    events.find(|line| line.as_ref().unwrap().contains("tool_result")).unwrap().unwrap();

    project.proofmark(&["undo"]).fails(2, "still at work");
    child.kill().and_then(|()| child.wait()).unwrap();
    project.sh("echo 1 > mine.txt; touch -d '1 hour' mine.txt");
    project.proofmark(&["undo"]).exits(0).says("may have saved them: mine.txt");

    assert_eq!(project.git(&["status", "--porcelain"]), " M cart.py\n?? draft.py\n?? mine.txt\n");
    assert_eq!(project.read("shop.db"), "rows\n");
}

/// Runs an agent through `steps`. Each is a command for the agent, and a script that the user runs
/// while the agent waits for the model's next reply.
fn alongside_the_user(project: &Project, steps: &[(&str, &'static str)]) -> Ran {
    let mut replies: Vec<_> = steps
        .iter()
        .flat_map(|(command, script)| [(Some(bash(command)), ""), (None, *script)])
        .collect();
    replies.reverse();
    let (root, record) = (project.root.clone(), project.home.clone());
    let server = Server::respond(move |_: &_| {
        let mut next = replies.pop();
        if let Some((None, script)) = next {
            await_snapshot(&record);
            assert!(
                Command::new("sh")
                    .args(["-ec", script])
                    .current_dir(&root)
                    .status()
                    .unwrap()
                    .success()
            );
            next = replies.pop();
        }
        next.and_then(|it| it.0).unwrap_or_else(done)
    });
    Ran::of(&mut project.with_model(&server.unwrap(), &["run", "Go"]))
}

/// Waits for the snapshot that the agent takes when it starts to wait for the model. A real model
/// replies long after that snapshot is done, and the mock must do the same.
fn await_snapshot(home: &Path) {
    let idle =
        "sleep 1; while ls -d ~/.local/state/proofmark/repositories/*/.tmp*; do sleep 0.2; done";
    Command::new("sh").args(["-c", idle]).env("HOME", home).output().unwrap();
}

#[test]
fn what_the_user_does_while_the_model_thinks_is_not_undone() {
    let project = with_uncommitted_work();
    project.sh("seq 20 > list; echo 1 > old-name");
    let steps = [
        (
            "sed -i 1,5d list",
            "echo 21 >> list; echo mine | tee idea.md shop.db; mv old-name new-name",
        ),
        ("rm idea.md shop.db", "touch shop.db"),
    ];

    alongside_the_user(&project, &steps).exits(0).says("idea.md, list, shop.db");
    project.proofmark(&["undo"]).exits(0);

    assert_eq!(
        project.sh("seq 21 | cmp - list; cat idea.md shop.db; ls *-name"),
        "mine\nmine\nnew-name\n"
    );
}

#[test]
fn a_save_beside_a_background_command_is_not_lost_to_a_later_one() {
    let project = with_uncommitted_work();
    let steps = [
        ("sleep 60 >/dev/null 2>&1 &", "echo mine | tee idea.md >> draft.py"),
        ("rm idea.md draft.py", ""),
    ];

    alongside_the_user(&project, &steps).exits(0).says("draft.py, idea.md");
    project.proofmark(&["undo"]).exits(0).says("What they held before");

    assert_eq!(project.sh("cat idea.md draft.py"), "mine\ndraft\nmine\n");
}

#[test]
fn a_database_that_was_made_anew_stays_and_the_old_one_is_kept() {
    let project = with_uncommitted_work();
    project.run([bash("rm shop.db")]).0.exits(0);
    project.sh("touch -d '1 hour' shop.db");

    let undone = project.proofmark(&["undo"]);

    let folder =
        undone.exits(0).stdout.split_once("What they held before is in ").unwrap().1.trim();
    assert_eq!(
        (project.read("shop.db"), project.read(format!("{folder}/shop.db"))),
        ("".into(), "rows\n".into())
    );
}

#[test]
fn files_come_back_exactly_and_from_an_inner_repository_and_past_the_budget_too() {
    let project = cart::project();
    project.sh(
        r"echo '* text=auto' > .gitattributes; printf 'a\r\n' > windows.txt; chmod 600 windows.txt
                 git init -q inner; echo draft > inner/new.py
                 echo big.db >> .gitignore; truncate -s 140M big.db",
    );
    let state = "stat -c '%n %a %s' windows.txt inner/new.py big.db";
    let before = project.sh(state);

    project
        .run([bash("rm windows.txt inner/new.py big.db")])
        .0
        .says("windows.txt, big.db, inner/new.py");
    project.proofmark(&["undo"]).exits(0);

    assert_eq!(project.sh(state), before);
}

#[test]
fn a_record_of_format_1_can_be_undone() {
    let project = Project::new(&[("a", "1\n")]);
    project.run([bash("echo 2 > a")]).0.exits(0);
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/undo-v1.json");
    project
        .sh(&format!("cp '{fixture}' ~/.local/state/proofmark/repositories/*/undo/*/record.json"));

    project.proofmark(&["undo"]).exits(0).says("Undid \"Count on\": a");

    assert_eq!(project.read("a"), "1\n");
}
