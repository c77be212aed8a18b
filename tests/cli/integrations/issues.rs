//! Tests `solve` with a task from stdin, and with a GitHub issue that the real `gh` fetches from a
//! mock server.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;

use serde_json::{Value, json};

use super::piped;
use crate::harness::model::{done, fix, serve, told};
use crate::harness::{Project, Ran, cart, team};

const HOST: &str = "github.localhost";
const BODY: &str = "Try `total([(2, 3)])`, or $(touch pwned).\r\nIt gives 2.";

/// The cart project, with `gh` set up to reach a mock GitHub API over a Unix socket.
fn project_with_github() -> Project {
    let mut project = cart::project();
    let socket = project.beside("github");
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || listener.incoming().for_each(|it| answer(it.unwrap())));
    project
        .write(project.home.join(".config/gh/config.yml"), format!("http_unix_socket: {socket}"));
    project.set_env("GH_HOST", HOST);
    project.set_env("GH_NO_UPDATE_NOTIFIER", "1");
    project
}

/// Answers one request as GitHub's GraphQL API would. Only issue 7 and pull request 9 of `shop/cart` exist, and only
/// the token "dummy" is valid.
fn answer(mut connection: UnixStream) {
    let mut reader = BufReader::new(&connection);
    let headers: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let mut values = serde_json::Deserializer::from_reader(reader).into_iter::<Value>();
    let asked = values.next().unwrap().unwrap()["variables"].clone();
    let (status, body) = if !headers.iter().any(|it| it.ends_with("token dummy")) {
        (401, json!({"message": "Bad credentials"}))
    } else if asked == json!({"owner": "shop", "repo": "cart", "number": 7}) {
        let issue = json!({"__typename": "Issue", "title": cart::TASK, "body": BODY});
        (200, json!({"data": {"repository": {"hasIssuesEnabled": true, "issue": issue}}}))
    } else if asked == json!({"owner": "shop", "repo": "cart", "pr_number": 9}) {
        let pull = json!({"title": cart::TASK, "body": BODY});
        (200, json!({"data": {"repository": {"pullRequest": pull}}}))
    } else {
        let message = "Could not resolve to an issue or pull request with the number of 8.";
        let error =
            json!({"type": "NOT_FOUND", "path": ["repository", "issue"], "message": message});
        (200, json!({"data": {"repository": {"hasIssuesEnabled": true}}, "errors": [error]}))
    };
    let head = "Content-Type: application/json\r\nConnection: close";
    write!(connection, "HTTP/1.1 {status} Said\r\n{head}\r\n\r\n{body}").unwrap();
}

#[test]
fn an_issues_title_and_body_are_the_task() {
    let mut project = project_with_github();
    project.set_env("GH_TOKEN", "dummy");
    project.set_env("CLICOLOR_FORCE", "1");
    let server = serve([fix(), done()]);
    let address = format!("https://{HOST}/shop/cart/issues/7/#issuecomment-1");

    let solve = ["solve", &address, "--json", "--check", cart::CHECK];
    let ran = Ran::of(&mut project.with_model(&server, &solve));

    let task = format!("{}\n\n{}", cart::TASK, BODY.replace('\r', ""));
    assert_eq!(project.read(ran.accepted().receipt().join("task.md")).trim_end(), task);
    assert!(told(&server, "user")[0].contains(&task) && !project.has("pwned"));
}

#[test]
fn a_review_takes_its_task_from_an_issue_or_a_pull_request() {
    let mut project = project_with_github();
    project.set_env("GH_TOKEN", "dummy");
    cart::fix(&project);
    for path in ["issues/7", "pull/9/files"] {
        let (server, address) =
            (team::Script::default().serve(), format!("https://{HOST}/shop/cart/{path}"));

        let ran = Ran::of(
            &mut project
                .with_model(&server, &["review", &address, "--json", "--check", cart::CHECK]),
        );

        assert!(project.read(ran.accepted().receipt().join("task.md")).contains("It gives 2."));
    }
}

#[test]
fn an_issue_that_cannot_be_read_says_why() {
    let mut project = project_with_github();
    let address = format!("https://{HOST}/shop/cart/issues/8");
    let solve = |project: &Project| project.proofmark(&["solve", &address]);

    solve(&project).fails(2, "`gh` is not logged in");
    project.set_env("GH_TOKEN", "expired");
    solve(&project).fails(2, "`gh` is not logged in");
    project.set_env("GH_TOKEN", "dummy");
    solve(&project).fails(2, &format!("there is no issue at {address}"));

    project.set_env("PATH", project.beside("empty"));
    for address in
        ["https://www.GitHub.com/shop/cart/issues/8?x=1", "github.com/shop/cart/issues/8"]
    {
        project.proofmark(&["solve", address]).fails(2, "`gh`, which is not on PATH");
    }
    // These strings are not GitHub issue URLs, so `solve` takes them as the task's text and needs
    // no `gh`. It then fails because git is not on PATH either.
    for task in
        ["https://forge.example/shop/cart/issues/8", "github.com/shop/cart/issues/8#a is why"]
    {
        project.proofmark(&["solve", task]).fails(1, "git could not be started");
    }
}

#[test]
fn a_task_can_be_piped_in() {
    let (project, server) = (cart::project(), serve([fix(), done()]));
    let solve = || project.with_model(&server, &["solve", "--json", "--check", cart::CHECK]);

    piped(" \n", &mut solve()).fails(2, "the task is empty");
    piped(b"\xff", solve().arg("-")).fails(2, "stdin is not UTF-8");
    let ran = piped(format!("\u{feff}{}\r\n", cart::TASK), &mut solve());

    assert_eq!(project.read(ran.accepted().receipt().join("task.md")).trim_end(), cart::TASK);
}
