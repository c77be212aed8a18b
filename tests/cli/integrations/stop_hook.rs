//! Tests the JSON answers of `proofmark hook prompt` and `proofmark hook stop` over several turns.
//! The tests play the coding agent's part.

use serde_json::{Value, json};

use super::{break_discount, install_in, piped, receipts};
use crate::harness::{Project, cart, team};

fn project() -> Project {
    let mut project = cart::project();
    install_in(&mut project, &[]);
    project
}

/// Runs `proofmark hook` as a coding agent would, and returns its answer. The fields of `more` are
/// added to the JSON on stdin.
fn call(project: &Project, args: &[&str], more: Value) -> Value {
    let mut input = json!({"session_id": "../one", "cwd": project.root});
    input.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    piped(input.to_string(), project.command(&["hook"]).args(args)).exits(0).result()
}

/// Tells the hook that the user has sent a prompt, which starts a turn.
fn prompt(project: &Project) {
    assert_eq!(call(project, &["prompt"], Value::Null), json!({}));
}

/// Tells the hook that the agent wants to stop, with one retry allowed, and returns the answer.
fn stop(project: &Project) -> Value {
    call(project, &["stop", "--retries", "1"], Value::Null)
}

/// Asserts that the hook sends the agent back to work because `test_discount` regressed.
#[track_caller]
fn assert_blocks(answer: Value) {
    assert_eq!(answer["decision"], "block", "{answer}");
    assert!(answer["reason"].as_str().unwrap().contains("regression: test_cart.py::test_discount"));
}

/// Asserts that the hook lets the agent stop, and shows the user a message with `words`.
#[track_caller]
fn assert_lets_stop(answer: Value, words: &str) {
    assert_eq!(answer["decision"], Value::Null, "{answer}");
    assert!(answer["systemMessage"].as_str().is_some_and(|it| it.contains(words)), "{answer}");
}

#[test]
fn only_the_agents_own_changes_are_judged_and_each_once() {
    let project = project();
    break_discount(&project);
    prompt(&project);
    assert_eq!((stop(&project), receipts(&project)), (json!({}), 0));

    prompt(&project);
    project.replace("cart.py", "sum(price for", "sum(price * quantity for");
    project.append("test_cart.py", cart::PROOF);
    let before = project.fingerprint();
    assert_lets_stop(stop(&project), "accepted the change");
    assert_eq!(project.fingerprint(), before);

    assert_eq!(stop(&project), json!({}));
    prompt(&project);
    assert_eq!((stop(&project), receipts(&project)), (json!({}), 1));
}

#[test]
fn a_rejection_outlasts_its_turn_until_the_user_commits() {
    let project = project();
    prompt(&project);
    break_discount(&project);
    assert_blocks(stop(&project));
    assert_lets_stop(stop(&project), "REJECTED the change: 1 regression");

    prompt(&project);
    assert_lets_stop(stop(&project), "It is from before your last prompt");
    assert_eq!(receipts(&project), 1);

    prompt(&project);
    project.write("README.md", "A cart.\n");
    assert_blocks(stop(&project));
    project.write("README.md", "A shopping cart.\n");
    assert_lets_stop(stop(&project), "No retry is left");

    project.commit();
    prompt(&project);
    assert_eq!(stop(&project), json!({}));
}

#[test]
fn an_agent_that_is_sent_back_and_changes_nothing_is_not_sent_back_again() {
    let project = project();
    prompt(&project);
    break_discount(&project);
    let stop = || call(&project, &["stop"], Value::Null);

    let first = stop();

    assert!(first["reason"].as_str().unwrap().contains("tell the user that the gate rejected"));
    assert_blocks(first);
    assert_lets_stop(stop(), "The agent was sent back, and changed nothing");
}

#[test]
fn interrupted_work_is_judged_and_a_question_about_it_is_not_blocked() {
    let project = project();
    prompt(&project);
    break_discount(&project);
    project.commit();
    prompt(&project);
    assert_lets_stop(stop(&project), "REJECTED");
    let other = json!({"session_id": "two"});
    assert_eq!(call(&project, &["stop"], other), json!({}), "each has its own turn");

    prompt(&project);
    project.git(&["checkout", "-qb", "elsewhere"]);
    prompt(&project);
    assert_eq!(stop(&project), json!({}));
}

#[test]
fn the_turn_follows_the_agent_only_into_a_working_tree_that_it_made() {
    let project = project();
    let stop_in = |name| call(&project, &["stop"], json!({"cwd": project.beside(name)}));
    let break_in = |name| {
        project.sh(&format!(
            "git worktree add -q ../{name}; cd ../{name}
             sed -i 's/- 10/- 20/' cart.py; git commit -qam Broken"
        ))
    };
    break_in("old");
    prompt(&project);
    assert_eq!(stop_in("old"), json!({}));

    prompt(&project);
    break_in("new");
    assert_blocks(stop_in("new"));

    prompt(&project);
    break_discount(&project);
    assert_blocks(stop_in("home"));
}

#[test]
fn with_no_prompt_noted_the_base_is_head_and_the_agent_may_give_up() {
    let project = project();
    break_discount(&project);
    assert_blocks(stop(&project));

    let said = json!({"last_assistant_message": "Sorry.\n**CANNOT COMPLETE:** you asked for 20."});
    assert_lets_stop(call(&project, &["stop"], said), "cannot mend this");
}

#[test]
fn an_agent_gives_up_in_the_words_that_solve_takes() {
    let project = project();
    break_discount(&project);

    let said = json!({"last_assistant_message": "## Cannot complete: you asked for 20."});

    assert_lets_stop(call(&project, &["stop"], said), "cannot mend this");
}

#[test]
fn many_long_failures_fit_what_an_agent_reads() {
    let project = project();
    prompt(&project);
    let test = "import pytest\n@pytest.mark.parametrize('n', range(150))\n\
                def test_new(n):\n    raise ValueError('\\x1b]0;title\\x07' + 'long ' * 900)\n";
    project.write("test_new.py", test);

    let reason = stop(&project)["reason"].as_str().unwrap().to_owned();

    assert!(reason.len() < 9_000 && reason.contains(" more.\n"), "{reason}");
    assert!(reason.contains("long long") && !reason.contains('\x1b'), "{reason}");
}

#[test]
fn a_gate_that_cannot_run_says_so_blocks_nothing_and_forgets_nothing() {
    let project = project();
    prompt(&project);
    break_discount(&project);
    let no_check = call(&project, &["stop", "--check", " "], Value::Null);
    assert_lets_stop(no_check, "NOTHING IS PROVED: a check is empty");

    project.configure("modle = 'm'");
    for event in ["prompt", "stop"] {
        assert_lets_stop(call(&project, &[event], Value::Null), "modle");
        let garbled = piped("{", &mut project.command(&["hook", event]));
        assert_lets_stop(garbled.exits(0).result(), "stdin is not a hook's JSON");
    }

    project.configure("");
    prompt(&project);
    assert_lets_stop(stop(&project), "REJECTED");
}

#[test]
fn a_player_in_solve_is_not_judged_twice() {
    let mut project = project();
    project.set_env("PROOFMARK_ROLE", "worker");
    break_discount(&project);

    assert_eq!((stop(&project), receipts(&project)), (json!({}), 0));
}

#[test]
fn a_test_that_one_turn_loosens_still_holds_in_the_next_until_the_user_commits() {
    for person_commits in [false, true] {
        let project = project();
        prompt(&project);
        project.replace("test_cart.py", "discount(100) == 90", "discount(100) is not None");
        if !person_commits {
            // A commit made during the turn is the agent's, so it does not approve the loosened
            // test.
            project.commit();
        }
        assert_lets_stop(stop(&project), "1 loosened test");
        if person_commits {
            project.commit();
        }

        prompt(&project);
        break_discount(&project);
        let answer = stop(&project);

        let reason = answer["reason"].as_str().unwrap_or_default();
        assert_eq!(
            reason.contains("test_weakened: test_cart.py::test_discount"),
            !person_commits,
            "{answer}"
        );
    }
}

#[test]
fn a_harmless_change_does_not_hide_that_the_agent_gave_up() {
    let project = project();
    project.sh("echo Notes > NOTES.md");

    let said = json!({"last_assistant_message": "CANNOT COMPLETE: there is no such function."});

    assert_lets_stop(call(&project, &["stop"], said), "could NOT COMPLETE the task");
}

#[test]
fn with_review_a_verifier_holds_the_turn_to_the_users_prompts() {
    let (project, objects) = (project(), team::say(team::with_contract(team::objection())));
    let acts = [objects.clone(), objects, team::say(team::approval())];
    let server = team::Script::default().on(team::VERIFIER, acts).serve();
    let flags = ["stop", "--review", "--model", "local/scripted", "--base-url", &server.base_url()];
    call(&project, &["prompt"], json!({"prompt": team::TASK}));
    assert_eq!(call(&project, &flags, Value::Null), json!({}), "nothing has changed yet");
    call(&project, &["prompt"], json!({"prompt": "Yes, go ahead."}));
    project.sh(team::HALF);

    let answer = call(&project, &flags, Value::Null);

    let reason = answer["reason"].as_str().unwrap_or_else(|| panic!("{answer}"));
    let probe = reason.split('`').find(|it| it.starts_with("bash ")).unwrap();
    assert_eq!(project.sh(&format!("! {probe} 2>&1")), "it gave -2\n");
    let brief = &team::asked(&server, team::VERIFIER)[0];
    assert!(brief.contains("negative quantity") && brief.contains("Yes, go ahead."));

    project.append("cart.py", "# Mended.\n");
    assert_eq!(call(&project, &flags, Value::Null)["decision"], "block");
    assert_eq!(server.requests().len(), 2, "the old probe fails, so no verifier is paid");
    project.sh(team::REST);
    assert_lets_stop(call(&project, &flags, Value::Null), "reviewed against the task");
}

#[test]
fn with_review_a_defect_that_the_user_waives_no_longer_counts() {
    let (project, objects) = (project(), team::say(team::with_contract(team::objection())));
    let server = team::Script::default().on(team::VERIFIER, [objects]).serve();
    let flags = [
        "stop",
        "--review",
        "--retries=0",
        "--model=local/scripted",
        "--base-url",
        &server.base_url(),
    ];
    call(&project, &["prompt"], json!({"prompt": team::TASK}));
    project.sh(team::HALF);
    let answer = call(&project, &flags, Value::Null);

    project.sh(answer["systemMessage"].as_str().unwrap().split_once("mistaken: ").unwrap().1);

    assert_lets_stop(call(&project, &flags, Value::Null), "1 waived");
}

#[test]
fn with_review_but_no_model_the_gate_still_blocks_and_nothing_is_accepted() {
    let project = project();
    prompt(&project);
    break_discount(&project);
    assert_blocks(call(&project, &["stop", "--review"], Value::Null));

    cart::fix(&project);
    assert_lets_stop(call(&project, &["stop", "--review"], Value::Null), "NOTHING IS PROVED");
}
