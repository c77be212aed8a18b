//! `proofmark undo` takes back a headless run.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::model::{Server, bash, done, read, serve};
use crate::harness::sandboxes::SANDBOXES;
use crate::harness::{Project, Ran, cart};

const DESTROY: &str = "rm draft.py shop.db; git show HEAD:cart.py > cart.py; echo 1 > new.py";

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
            .run([bash(DESTROY)])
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
    let server = serve([bash(DESTROY), bash("sleep 600")]);
    let mut running = project.with_model(&server, &["run", "Go", "--json"]);
    let mut child = running.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut events = BufReader::new(child.stdout.take().unwrap()).lines();
    events.find(|line| line.as_ref().unwrap().contains("tool_result")).unwrap().unwrap();

    project.proofmark(&["undo"]).fails(2, "still at work");
    child.kill().and_then(|()| child.wait()).unwrap();
    project.sh("echo 1 > mine.txt; touch -d '1 hour' mine.txt");
    project.proofmark(&["undo"]).exits(0).says("after the run was killed: mine.txt");

    assert_eq!(project.git(&["status", "--porcelain"]), " M cart.py\n?? draft.py\n?? mine.txt\n");
    assert_eq!(project.read("shop.db"), "rows\n");
}

#[test]
fn what_the_user_saved_while_the_model_thought_is_not_undone() {
    let project = with_uncommitted_work();
    let (root, mut replies) = (project.root.clone(), vec![done(), bash("rm draft.py")]);
    let server = Server::respond(move |_: &_| {
        if replies.len() == 1 {
            // Longer than a tick of the clock that stamps files.
            std::thread::sleep(std::time::Duration::from_millis(30));
            ["idea.md", "shop.db"]
                .iter()
                .for_each(|it| std::fs::write(root.join(it), "mine").unwrap());
        }
        replies.pop().unwrap()
    });
    Ran::of(&mut project.with_model(&server.unwrap(), &["run", "Go"])).exits(0);

    project.proofmark(&["undo"]).exits(0);

    assert_eq!(project.sh("cat draft.py idea.md shop.db"), "draft\nminemine");
}
