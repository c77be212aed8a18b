//! Tests how the interactive agent asks the user to approve tool calls and to answer questions.

use serde_json::json;

use super::WAIT;
use crate::harness::Project;
use crate::harness::model::{Reply, bash, done, read, serve, told, write};

#[test]
fn once_allows_one_call_and_no_gives_the_model_the_reason() {
    let (project, server) =
        (Project::new(&[]), serve([bash("touch a"), bash("touch b"), bash("ls"), done()]));
    let pane = project.chat(&server, 80, &[]);

    pane.enter("Go").shows("Allow this command? `touch a`").press("Enter");
    pane.shows("Allow this command? `touch b`").press("Down").press("Down").press("Enter");
    pane.shows("What should it do instead?").enter("b is taken").ends_with("Done.");

    let refusal = "Refused: The user declined this call. They say: b is taken";
    assert_eq!(told(&server, "tool"), ["[exit 0]", refusal, "a\n[exit 0]"]);
}

#[test]
fn always_saves_the_rule_that_it_shows_for_this_project_while_a_user_is_present() {
    let project = Project::new(&[]);
    let server = serve([
        bash("mkdir a && echo x > note"),
        write(&[("src/a.py", "x = 1\n")]),
        done(),
        bash("mkdir b"),
        write(&[("src/deep/b.py", "")]),
        Reply::text("Unasked."),
        bash("mkdir c"),
        done(),
        bash("mkdir d"),
    ]);
    let pane = project.chat(&server, 80, &[]);
    pane.enter("Go").shows("2. Always: save Bash(mkdir:*) and Edit(./note)").press("2");
    pane.shows("+x = 1").shows("2. Always: save Edit(src/**)");
    assert!(!project.has("src"));
    pane.press("2").ends_with("Done.").press("C-d").exits(0);

    let pane = project.chat(&server, 80, &[]);
    pane.enter("More").ends_with("Unasked.").enter("/permissions").shows("saved  Edit(src/**)");
    project.with_model(&server, &["run", "Go", "--permissions", "ask"]).output().unwrap();
    project.proofmark(&["trust", "--revoke"]).exits(0);
    project.chat(&server, 80, &[]).enter("Go").shows("Allow this command?");

    assert_eq!(project.sh("ls"), "a\nb\nnote\nsrc\n");
}

#[test]
fn always_saves_a_test_commands_prefix_however_the_runner_is_started() {
    let prefixes = [
        ".venv/bin/python -m pytest",
        "uv run pytest",
        "poetry run python3.12 -m pytest",
        "node_modules/.bin/jest",
    ];
    let replies = prefixes
        .iter()
        .flat_map(|it| ["a", "b -q"].map(|file| bash(&format!("{it} tests/{file}"))));
    let (project, server) = (Project::new(&[]), serve(replies.chain([done()])));
    let pane = project.chat(&server, 120, &[]);

    pane.enter("Go");
    for prefix in prefixes {
        pane.shows(&format!("2. Always: save Bash({prefix}:*) 3.")).press("2");
    }

    pane.ends_with("Done.");
}

#[test]
fn a_hazard_is_saved_word_for_word_and_neither_an_ask_rule_nor_a_denial_gives_way() {
    let project = Project::new(&[]);
    project.configure("[permissions]\nask = ['Bash(mkdir:*)']\ndeny = ['Bash(rm:*)']");
    let server = serve([bash("rm -r x"), bash("git push 'my fork'"), bash("mkdir a"), done()]);
    let pane = project.chat(&server, 80, &[]);

    pane.enter("Go").shows("2. Always: save Bash(git push 'my fork')").press("1");
    pane.shows("1. Yes, once 2. No, and say why").press("2").shows("instead?").press("Enter");

    pane.ends_with("Done.");
    let results = told(&server, "tool");
    assert!(
        results[0].contains("rule Bash(rm:*)") && results[2].contains("declined"),
        "{results:?}"
    );
}

#[test]
fn an_untrusted_project_cannot_switch_the_questions_off() {
    let project = Project::new(&[("proofmark.toml", "[permissions]\nmode = 'auto'")]);
    let server = serve([bash("touch a")]);

    let pane = project.chat(&server, 100, &[]);

    pane.shows("`permissions.mode` in proofmark.toml is ignored")
        .enter("Go")
        .shows("Allow this command?");
}

#[test]
fn neither_a_draft_nor_a_paste_nor_words_of_refusal_approve() {
    let push = |to| bash(&format!("git push {to}"));
    let server = serve([bash(WAIT), push("a"), push("b"), push("c"), push("d"), done()]);
    let project = Project::new(&[]);
    let pane = project.chat(&server, 80, super::AUTO);
    pane.enter("Go").shows("touch waiting").types("a draft").shows("> a draft");
    project.write("go", "");

    pane.shows("A question waits").press("Enter");
    pane.shows("command? `git push a`").paste("1\n").press("Enter");
    pane.shows("command? `git push b`").enter("No");
    pane.shows("command? `git push c`").enter("wait, only 2 of them");
    pane.shows("command? `git push d`").enter("y").ends_with("Done.");

    let results = told(&server, "tool");
    let endings = [
        "They say: 1",
        "Go on without it, or ask.",
        "They say: wait, only 2 of them",
        "[exit 128]",
    ];
    assert!(results[1..].iter().zip(endings).all(|(it, end)| it.ends_with(end)), "{results:?}");
    assert_eq!(told(&server, "user"), ["Go", "a draft"]);
}

#[test]
fn an_approval_does_not_overwrite_what_was_saved_meanwhile() {
    let project = Project::new(&[("a", "old\n")]);
    let server = serve([read("a"), write(&[("a", &"new\n".repeat(200))]), done()]);
    let pane = project.chat(&server, 80, &[]);
    pane.enter("Go").shows("122 more lines (Ctrl-O)").shows("Allow this edit?");

    project.append("a", "mine\n");

    pane.press("1").ends_with("has just changed that file");
    assert_eq!(project.read("a"), "old\nmine\n");
}

#[test]
fn the_mode_can_be_changed_during_a_turn() {
    let (project, server) = (Project::new(&[]), serve([bash(WAIT), bash("touch a"), done()]));
    let pane = project.chat(&server, 80, super::AUTO);

    pane.enter("Go").shows("touch waiting");
    crate::harness::team::wait_until("the command", || project.has("waiting"));
    pane.press("BTab").shows("plan · context");
    project.write("go", "");

    pane.ends_with("Done.").press("BTab").shows("ask · context");
    assert!(!project.has("a"));
}

#[test]
fn the_agent_asks_with_choices_and_takes_other_words() {
    let ask = |question| {
        Reply::call("ask_user", json!({"question": question, "choices": ["SQLite", "Postgres"]}))
    };
    let (project, server) =
        (Project::folder(), serve([ask("Which store?"), ask("And for tests?"), done()]));
    let pane = project.chat(&server, 80, &[]);

    pane.enter("Go").shows("Which store? › 1. SQLite 2. Postgres 3. Something else").press("2");
    pane.shows("And for tests? › 1.").press("3").until("a field", |it| it.ends_with('>'));
    pane.enter("A plain file").ends_with("Done.");

    assert_eq!(
        told(&server, "tool"),
        ["The user answered: Postgres", "The user answered: A plain file"]
    );
}

#[test]
fn a_subagent_must_ask_too() {
    let task = Reply::call("task", json!({"prompt": "Make a"}));
    let (project, server) =
        (Project::folder(), serve([task, write(&[("a", "new\n")]), Reply::text("Made."), done()]));

    project
        .chat(&server, 80, &[])
        .enter("Go")
        .shows("+new")
        .shows("Allow this edit?")
        .press("1")
        .ends_with("Done.");

    assert_eq!(project.read("a"), "new\n");
}
