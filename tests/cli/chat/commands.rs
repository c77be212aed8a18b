//! Tests the interactive agent's slash commands, such as `/gate`, `/goal`, `/undo` and `/resume`.

use regex::Regex;

use super::AUTO;
use crate::harness::model::{
    Reply, assert_prefix_holds, bash, done, edit, fix, serve, told, write,
};
use crate::harness::{Project, cart};

const NO_REVIEW: &str = "[review]\nenabled = false";

pub fn cart_with_a_check() -> Project {
    let project = cart::project();
    project.write("proofmark.toml", format!("[gate]\nchecks = ['{}']", cart::CHECK));
    project.commit();
    project
}

/// A model reply whose edit makes `test_discount` fail.
fn breakage() -> Reply {
    edit("cart.py", "- 10", "- 11")
}

#[test]
fn gate_judges_only_this_conversation_and_offers_the_repair() {
    let project = cart_with_a_check();
    project.write("mine.py", "uncommitted = True\n");
    let server =
        serve([breakage(), done(), edit("cart.py", "- 11", "- 10"), fix(), Reply::text("Mended.")]);
    let pane = project.chat(&server, 200, AUTO);
    pane.enter("/gate").ends_with("nothing to judge").enter("Go").ends_with("Done.");

    pane.enter("/gate")
        .shows("Rejected: 1 regression")
        .shows("Have the agent repair it, until")
        .press("1");

    let text = pane.ends_with("red to green test_cart.py::test_quantity").text();
    assert!(told(&server, "user")[1].contains("regression: test_cart.py::test_discount"));
    let receipt = Regex::new(r"receipt +(\S+)").unwrap().captures_iter(&text).last().unwrap();
    project.proofmark(&["verify", &receipt[1], "--json"]).accepted();
    assert!(!project.read(format!("{}/change.patch", &receipt[1])).contains("mine.py"));
    assert_prefix_holds(&server);
}

#[test]
fn goal_goes_on_until_there_is_proof_and_is_undone_as_one_turn() {
    let project = cart_with_a_check();
    project.configure(NO_REVIEW);
    let before = project.fingerprint();
    let server =
        serve([edit("cart.py", "(price for", "(price * quantity for"), done(), fix(), done()]);
    let pane = project.chat(&server, 100, AUTO);

    pane.enter(&format!("/goal {}", cart::TASK))
        .shows("no_proof")
        .ends_with("nobody held the patch");

    let orders = told(&server, "user");
    assert!(orders[0].contains(cart::CHECK) && orders[0].ends_with(cart::TASK), "{orders:?}");
    pane.enter("/undo").ends_with("Undid");
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn later_work_cannot_borrow_the_proof_of_accepted_work_or_drop_its_test() {
    let project = cart_with_a_check();
    project.configure(NO_REVIEW);
    let relapse = bash(
        "git show HEAD:test_cart.py > test_cart.py; (git show HEAD:cart.py; echo '# Tidied') > cart.py",
    );
    let server =
        serve([fix(), done(), Reply::text("I did nothing."), relapse, Reply::text("Tidied.")]);
    let pane = project.chat(&server, 100, AUTO);
    pane.enter("/goal Mend it").ends_with("Accepted:");

    pane.enter("/goal Add more").ends_with("nothing to judge");
    pane.enter("Tidy up").ends_with("Tidied.").enter("/gate").shows("Rejected: 1 weakened test");

    let text = pane.shows("repair it, until").enter("no").ends_with("> No").text();
    assert_eq!((text.matches("Accepted:").count(), server.requests().len()), (1, 5));
}

#[test]
fn undo_asks_first_if_the_turn_moved_head() {
    let (project, server) =
        (Project::new(&[]), serve([bash("touch a; git add a; git commit -qm A"), done()]));
    let pane = project.chat(&server, 100, AUTO);

    pane.enter("Go").ends_with("Done.").enter("/undo").shows("HEAD was moved").press("Enter");

    pane.ends_with("Nothing was undone.");
    assert!(project.has("a"));
}

#[test]
fn a_goal_that_is_not_reached_says_why() {
    for (limits, second_round, why) in [
        ("", vec![done()], "this round changed nothing"),
        ("", vec![Reply::text("CANNOT COMPLETE: no")], "cannot be done honestly"),
        ("[limits]\nmax_rounds = 1", vec![], "no round is left of 1"),
        ("[limits]\nmax_steps = 2", vec![], "The step limit ended this turn"),
    ] {
        let project = cart_with_a_check();
        project.configure(limits);
        let server = serve([breakage(), done()].into_iter().chain(second_round));
        let pane = project.chat(&server, 100, AUTO);

        assert!(!pane.enter("/goal Mend it").ends_with(why).text().contains("Accepted"));
    }
}

#[test]
fn plan_changes_nothing_whatever_the_mode_and_rules() {
    let project = cart::project();
    let before = project.fingerprint();
    let tries =
        [write(&[("a", "")]), bash("touch b"), bash("cat cart.py"), Reply::text("The plan.")];
    let server = serve(tries.into_iter().chain([bash("touch c"), done()]));
    let pane =
        project.chat(&server, 80, &["--permissions", "yolo", "--allow", "Bash", "--allow", "Edit"]);

    pane.enter("/plan Mend it")
        .shows("Carry out this plan?")
        .enter("2")
        .ends_with("> No, keep planning")
        .shows("plan · context");
    pane.enter("/goal Mend it").shows("nothing can be changed while planning");

    assert_eq!(project.fingerprint(), before);
    let refused: Vec<_> =
        told(&server, "tool").iter().map(|it| it.starts_with("Refused")).collect();
    assert_eq!(refused, [true, true, false]);
    pane.enter("/plan").shows("yolo · context").enter("Do it").ends_with("Done.");
    assert!(project.has("c"));
    assert_prefix_holds(&server);
}

#[test]
fn undo_takes_back_a_commands_edits_and_keeps_the_users() {
    let project =
        Project::new(&[("a", "1\n2\n3\n4\n5\n6\n7\n8\n"), ("b", "b\n"), (".gitignore", ".env\n")]);
    project.write(".env", "secret");
    project.write("notes", "mine");
    project.git(&["rm", "-q", "--cached", "b"]);
    let before = project.fingerprint();
    let command = "sed -i s/1/one/ a; rm b; mkdir d; echo new >d/c; echo notes >.gitignore";
    let server = serve([bash(command), done(), Reply::text("No change."), Reply::text("Noted.")]);
    let pane = project.chat(&server, 120, AUTO);
    pane.enter("Go").ends_with("Done.").enter("A question").ends_with("No change.");
    project.replace("a", "8", "eight");

    pane.enter("/diff").shows("d/c new file mode 100644 @@ -0,0 +1 @@ +new");
    pane.enter("/undo").shows("changed no file. Put the files back as before \"Go\"?");
    let text = pane.press("2").ends_with("Undid \"Go\": .gitignore, a, b, d/c").text();

    project.replace("a", "eight", "8");
    assert_eq!((project.fingerprint(), project.read(".env")), (before, "secret".into()));
    pane.enter("/undo").shows("nothing to undo").enter("So?").ends_with("Noted.");
    assert!(told(&server, "user")[2].contains("undone your changes"));
    project.sh(&text
        .split("To redo it: ")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap()
        .replace('\n', ""));
    assert_eq!(project.read("d/c"), "new\n");
}

#[test]
fn undo_refuses_to_lose_a_later_edit_of_the_same_lines() {
    let (project, server) =
        (Project::new(&[("a", "1\n")]), serve([bash("echo 2 >a; touch b"), done()]));
    let pane = project.chat(&server, 120, AUTO);
    pane.enter("Go").ends_with("Done.");
    project.write("a", "3\n");

    pane.enter("/undo").shows("have been edited since").shows("Nothing was undone");

    assert!(project.read("a") == "3\n" && project.has("b"));
}

#[test]
fn resume_brings_back_the_words_and_what_can_be_undone() {
    let project = Project::new(&[]);
    let server = serve([bash("touch a"), Reply::text("Made it."), Reply::text("Other."), done()]);
    let pane = project.chat(&server, 80, AUTO);
    pane.enter("Make a").ends_with("Made it.").enter("/new").enter("Else").ends_with("Other.");
    pane.enter("/quit").exits(0);
    assert_eq!(told(&server, "user"), ["Else"]);

    let pane = project.chat(&server, 80, &["--continue"]);
    pane.shows("> Else Other.").enter("/resume").shows("1. Make a (0 min ago)").press("1");
    pane.shows("> Make a Made it.")
        .enter("/undo")
        .ends_with("Undid")
        .enter("On")
        .ends_with("Done.");

    assert!(!project.has("a"));
    assert_eq!(told(&server, "user")[0], "Make a");
}

#[test]
fn a_resumed_conversation_shows_how_full_its_context_is() {
    let project = Project::new(&[]);
    project.configure("context_window = 100000");
    let server = serve([Reply::text(&format!("{}That is all.", "Word by word. ".repeat(2_600)))]);
    project.chat(&server, 200, AUTO).enter("Talk").ends_with("That is all.").press("C-d").exits(0);

    let pane = project.chat(&server, 200, &["chat", "--continue"]);

    pane.shows("context 10%").enter("/new").shows("context 0%");
}

#[test]
fn the_turns_of_format_1_can_be_undone() {
    let (project, server) = (Project::new(&[("a", "1\n")]), serve([done()]));
    project.chat(&server, 80, &[]).enter("Go").ends_with("Done.").press("C-d").exits(0);
    project.write("a", "2\n");
    project.commit();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/turns-v1.json");
    project.sh(&format!(
        "cp '{fixture}' ~/.local/state/proofmark/repositories/*/conversations/*.json"
    ));

    project
        .chat(&server, 80, &["chat", "--continue"])
        .enter("/undo")
        .shows("Undid \"Count on\": a");

    assert_eq!(project.read("a"), "1\n");
}

#[test]
fn model_compact_and_cost_keep_the_conversation() {
    let project = Project::folder();
    let server = serve([bash("seq 3000"), done(), Reply::text("Still here.")]);
    let pane = project.chat(&server, 80, AUTO);
    pane.enter("/compact").shows("too little to compact").enter("Count").ends_with("Done.");

    pane.enter("/compact").shows("old output removed").enter("/model nowhere/x").shows("Error:");
    pane.enter("/model local/other").shows("· local/other").enter("And?").ends_with("Still here.");

    let last = server.requests().pop().unwrap();
    assert!(last["model"] == "other" && !last.to_string().contains("2999"), "{last}");
    assert_eq!(told(&server, "user"), ["Count", "And?"]);
    pane.enter("/cost").shows("0% from the cache").shows("unknown for this model");
}

#[test]
fn a_mistake_gets_a_hint_and_a_path_is_a_message() {
    let (project, server) = (Project::folder(), serve([done()]));
    let pane = project.chat(&server, 80, &[]);

    pane.enter("/nope").shows("Error: there is no /nope Hint: See /help.");
    pane.enter("/UNDO").shows("needs a git repository").enter("/gate --bad").shows("'--bad'");
    pane.enter("/undo 3")
        .shows("takes no argument")
        .enter("/permissions AUTO")
        .shows("auto · context");
    pane.enter("/tmp is full").ends_with("Done.");

    assert_eq!(told(&server, "user"), ["/tmp is full"]);
}
