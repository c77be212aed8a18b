//! Tests `finding add`, `finding waive` and `watch`, with which a user follows and steers a run
//! from another terminal.

use std::sync::mpsc;

use serde_json::{Value, json};

use crate::harness::model::Server;
use crate::harness::team::*;
use crate::harness::{Project, cart};

/// The text of the finding that the user adds.
const WISH: &str = "Also refuse a negative quantity.";

/// Starts `solve` with a worker that blocks until the test sends on the returned channel. The
/// worker then meets the first requirement, and meets the second only if it is sent [`WISH`].
fn held_worker(project: &Project) -> (Live, Server, mpsc::Sender<()>) {
    let (let_go, wait) = mpsc::channel();
    let script = move |request: &Value| {
        let text = request.to_string();
        let act = match request["messages"].as_array().unwrap().len() {
            _ if text.contains(HEARING) => {
                ruling(&finding_id("review", WISH), !text.contains("ValueError"), None)
            }
            2 => wait.recv().map_or(done(), |()| run(HALF)),
            6 if text.contains(WISH) => run(REST),
            _ => done(),
        };
        act.reply_to(request)
    };
    let server = Server::respond(script).unwrap();
    let live = Live::start(&mut project.solving(&server, &[]));
    wait_until("the worker's request", || !server.requests().is_empty());
    (live, server, let_go)
}

#[test]
fn a_finding_added_to_a_live_run_blocks_until_it_is_addressed() {
    let project = cart::project();
    let (live, _server, let_go) = held_worker(&project);
    let watcher = Live::start(&mut project.command(&["watch", "--json"]));

    let added =
        project.proofmark(&["finding", "add", WISH, "--path", "cart.py", "--json"]).result();
    project.proofmark(&["finding", "list"]).exits(0).says(added["id"].as_str().unwrap());
    for command in ["resume", "apply", "clean"] {
        project.proofmark(&[command, added["run"].as_str().unwrap()]).fails(2, "is still going");
    }
    let_go.send(()).unwrap();

    assert_eq!(live.end().accepted().rounds(), json!([[format!("review: {WISH}")], []]));
    assert!(project.read("cart.py").contains("ValueError"));
    let watched = watcher.end();
    assert_eq!(watched.exits(0).events("round_judged").len(), 2);
    assert_eq!(watched.result()["todos"][0]["closed"]["how"], "judged");
    project.proofmark(&["finding", "add", "More."]).fails(2, "already accepted");
}

#[test]
fn a_waived_finding_blocks_nothing_and_the_receipt_shows_it() {
    let project = cart::project();
    let (live, _server, let_go) = held_worker(&project);

    project.proofmark(&["finding", "add", WISH]).exits(0);
    project.proofmark(&["finding", "waive", &finding_id("review", WISH)]).exits(0);
    project.proofmark(&["finding", "waive", "review-00000000"]).fails(2, "has no finding");
    project.proofmark(&["finding", "add", " "]).fails(2, "empty");
    project.proofmark(&["finding", "add", "x", "--path", "/etc"]).fails(2, "not a path");
    let_go.send(()).unwrap();

    assert_eq!(live.end().accepted().finding("review")["waived"], true);
}

#[test]
fn a_waiver_reopens_a_rejected_run_at_no_cost() {
    let (project, server) =
        (cart::project(), Script::default().on(WORKER, [run(REST), done()]).serve());
    let id = project.solve(&server, &[]).exits(3).finding("no_proof")["id"].clone();
    let before = server.requests().len();

    let resumed = project.proofmark(&["resume", "--json", "--waive", id.as_str().unwrap()]);

    assert_eq!(resumed.accepted().finding("no_proof")["waived"], true);
    assert_eq!(server.requests().len(), before);
    assert!(project.read("cart.py").contains("ValueError"));
}

#[test]
fn a_further_round_knows_what_was_added_and_waived_before_it() {
    let heard = [true, false].map(|stands| ruling(&finding_id("review", WISH), stands, None));
    let script = Script::default().on(WORKER, [run("echo >>cart.py"), done(), run(REST), done()]);
    let (project, server) = (cart::project(), script.on(HEARING, heard).serve());
    let id =
        project.solve(&server, &["--max-rounds", "1"]).exits(3).finding("no_proof")["id"].clone();
    project.proofmark(&["finding", "add", WISH]).exits(0);

    project
        .proofmark(&["resume", "--json", "--max-rounds", "2", "--waive", id.as_str().unwrap()])
        .accepted();

    let repair = asked(&server, WORKER).pop().unwrap();
    assert!(repair.contains(WISH) && !repair.contains("Blocking, no_proof"));
}
