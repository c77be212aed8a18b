//! Tests `solve --tmux`, which continues a run in a tmux session with a pane for each role.

use std::sync::mpsc;

use serde_json::Value;

use crate::harness::model::Server;
use crate::harness::team::*;
use crate::harness::{Project, Ran, cart};

/// Kills the tmux servers that the test started when it is dropped, so also when the test fails.
struct Servers<'a>(&'a Project);

impl Drop for Servers<'_> {
    fn drop(&mut self) {
        self.0.sh(
            "for socket in $TMUX_TMPDIR/tmux-*/*; do tmux -S $socket kill-server || true; done",
        );
    }
}

#[test]
fn a_run_goes_on_in_tmux_with_a_pane_for_each_role_and_a_live_overview() {
    let mut project = cart::project();
    project.set_env("TMUX_TMPDIR", project.home.clone());
    let _servers = Servers(&project);
    let (let_go, wait) = mpsc::channel::<()>();
    let script = move |request: &Value| {
        let text = request.to_string();
        let act = match request["messages"].as_array().unwrap().len() {
            _ if text.contains(CONTRACT) => say(contract()),
            _ if text.contains(SCOPE) => say(assignments(&[("cart", &["."])])),
            _ if text.contains(VERIFIER) && text.contains("+        raise") => say(approval()),
            _ if text.contains(VERIFIER) => say(objection()),
            2 => run(&format!("{HALF} # \x1b]0;retitled\x07")),
            6 => wait.recv().map_or(done(), |()| run(REST)),
            _ => done(),
        };
        act.reply_to(request)
    };
    let server = Server::respond(script).unwrap();

    let detached = project.team(&server, &["--tmux"]).exits(0).result();

    let socket = detached["attach"][2].as_str().unwrap();
    let tmux = |args: &[&str]| Ran::of(project.program("tmux").args(["-L", socket]).args(args));
    let panes = || tmux(&["list-panes", "-s", "-F", "#{pane_title} #{pane_id}"]).stdout;
    let shows = |title: &str, words: &str| {
        let pane = panes().lines().find_map(|it| Some(it.strip_prefix(title)?.trim().to_owned()));
        pane.is_some_and(|pane| {
            tmux(&["capture-pane", "-pJ", "-S-", "-t", &pane]).stdout.contains(words)
        })
    };
    for words in
        ["running: round 2", "worker:cart (local/scripted", "todo", "unmet", "tokens", "rejected"]
    {
        wait_until(words, || shows("overview", words));
    }
    let mut titles: Vec<_> =
        panes().lines().map(|it| it.split(' ').next().unwrap().to_owned()).collect();
    titles.sort();
    assert_eq!(
        titles,
        ["contract-scout", "overview", "run", "scope-scout", "verifier", "worker:cart"]
    );
    assert!(shows("worker:cart", "sed -i") && !shows("verifier", "sed -i"));

    let_go.send(()).unwrap();
    project.proofmark(&["watch"]).exits(0).says("applied to the working tree");
    wait_until("the verdict", || shows("run", "Accepted:"));
    project.proofmark(&["clean"]).exits(0);
    assert_ne!(tmux(&["list-panes"]).code, Some(0));
}
