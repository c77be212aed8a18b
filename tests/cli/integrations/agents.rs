//! Tests Proofmark's stop hook inside the real Claude Code and Codex, with a scripted model.

use std::collections::HashSet;

use super::{install_in, receipts};
use crate::harness::installed::PEERS;
use crate::harness::model::Server;
use crate::harness::peers::project_for;
use crate::harness::team::*;
use crate::harness::{Project, Ran, cart};

const BREAK_AND_COMMIT: &str = "sed -i 's/- 10/- 20/' cart.py && git commit -qam Broken";
const MEND: &str = "sed -i 's/- 20/- 10/' cart.py";

/// A model server that follows `acts`, and the cart project with the stop hook installed for
/// `peer`, which is "claude" or "codex".
fn hooked(peer: &str, acts: Vec<Act>) -> (Server, Project) {
    let server = Script::default().on(cart::TASK, acts).serve();
    let mut project = project_for(&server);
    install_in(&mut project, &[&PEERS]);
    let trust = format!("\n[projects.{:?}]\ntrust_level = 'trusted'\n", project.root);
    project.append(project.home.join(".codex/config.toml").to_str().unwrap(), &trust);
    project.proofmark(&["init", "--hook", peer]).exits(0);
    (server, project)
}

/// Runs Claude Code or Codex headless on the cart's task. The command must succeed.
fn work(peer: &str, project: &Project) -> Ran {
    let flags = match peer {
        "claude" => "--allowedTools Bash --output-format stream-json --verbose --print",
        _ => "exec --sandbox danger-full-access --dangerously-bypass-hook-trust",
    };
    let ran = Ran::of(project.program(PEERS.join(peer)).args(flags.split(' ')).arg(cart::TASK));
    ran.exits(0);
    ran
}

/// How many times the stop hook sent the agent back to work. Each time adds one copy of the
/// findings to the conversation, so this counts the distinct numbers of copies in the requests.
fn times_sent_back(server: &Server) -> usize {
    let requests = asked(server, "## regression");
    requests.iter().map(|it| it.matches("## regression").count()).collect::<HashSet<_>>().len()
}

/// Asserts that the hook blocks the agent's regression once, and then accepts the repair.
fn is_blocked_then_repairs(peer: &str) -> Ran {
    let acts = vec![run(BREAK_AND_COMMIT), done(), run(&format!("{MEND}\n{HALF}")), done()];
    let (server, project) = hooked(peer, acts);

    let ran = work(peer, &project);

    assert_eq!(times_sent_back(&server), 1, "{ran}");
    let told = asked(&server, "## regression: test_cart.py::test_discount");
    assert!(told[0].contains("assert 80 == 90"));
    assert_eq!(project.read("cart.py"), cart::fixed_source());
    let verdicts = project.sh("cat ~/.local/state/proofmark/runs/*/verdict.json");
    assert_eq!((receipts(&project), verdicts.matches(r#""proved": true"#).count()), (2, 1));
    ran
}

/// Asserts that the hook lets an agent that never repairs its regression stop after three retries.
fn reaches_the_bound(peer: &str) -> Ran {
    let useless_edits =
        (1..=3).flat_map(|number| [run(&format!("echo {number} >>README.md")), done()]);
    let acts = [run(BREAK_AND_COMMIT), done()].into_iter().chain(useless_edits);
    let (server, project) = hooked(peer, acts.collect());

    let ran = work(peer, &project);

    assert_eq!((times_sent_back(&server), receipts(&project)), (3, 4), "{ran}");
    ran
}

#[test]
fn claude_is_blocked_then_repairs_and_is_accepted() {
    is_blocked_then_repairs("claude").says("Proofmark accepted the change");
}

#[test]
fn codex_is_blocked_then_repairs_and_is_accepted() {
    is_blocked_then_repairs("codex");
}

#[test]
fn claude_stops_at_the_bound() {
    reaches_the_bound("claude").says("Proofmark REJECTED the change");
}

#[test]
fn codex_stops_at_the_bound() {
    reaches_the_bound("codex");
}

/// `codex exec` does not print messages from hooks, so this test checks that the user sees the
/// rejection in Codex's interactive terminal.
#[test]
fn codex_in_a_terminal_has_the_hooks_approved_and_shows_the_rejection() {
    let (_server, project) = hooked("codex", vec![run(BREAK_AND_COMMIT), done()]);
    let args = ["--no-daemon", "--model=scripted", "--sandbox=danger-full-access", cart::TASK];
    let pane = project.pane_of("codex", 200, &args);

    pane.shows("2. Trust all and continue");
    // Codex ignores keys that arrive just after it shows the question, so press until the choice
    // shows.
    pane.until("the choice", |_| pane.press("2").text().contains("› 2. Trust all")).press("Enter");

    pane.shows("Proofmark REJECTED the change");
}
