//! Tests what the interactive agent draws: Markdown, diffs, wrapping, resizing, colours and
//! untrusted escape sequences.

use regex::Regex;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::{AUTO, WAIT};
use crate::harness::model::{Reply, bash, done, serve};
use crate::harness::{Project, cart};

const ANSWER: &str = "## Plan\n\nThe **total** ignores `quantity`, which is why an order of three \
    costs the same as an order of one. 合計は数量を無視しています。そのため三個でも一個でも同じ値段になってしまいます。\n\n\
    - first\n- second\n\n```python\ntotal = 6\n```\n\nThat is all.";

fn edit() -> Reply {
    let edit =
        json!({"path": "cart.py", "old": "sum(price for", "new": "sum(price * quantity for"});
    Reply::call("edit_file", edit)
}

#[test]
fn a_turn_reads_well_at_60_and_at_200_columns() {
    let status =
        Regex::new(r"\n>\n  auto · context \d+% · cache 0% · \$0\.0\d+ · local/scripted$").unwrap();
    for columns in [60, 200] {
        let project = cart::project();
        project.configure("context_window = 100000\nprice = { input = 3, output = 15 }");
        let server = serve([bash("seq 100"), edit(), Reply::text(ANSWER)]);
        let pane = project.chat(&server, columns, AUTO);

        let text = pane.enter("Mend it").ends_with("That is all.").text();

        for part in [
            "> Mend it\n\n• bash seq 100\n  │ 1\n  │ 2\n  │ … 95 more lines (Ctrl-O)\n  │ 98\n",
            "• edit cart.py\n  @@ -1,4 +1,4 @@\n   def total(items):\n  -    return sum(price for",
            "\nPlan\n\nThe total ignores quantity, which",
            "\n\n• first\n• second\n\n  total = 6\n\nThat is all.\n",
        ] {
            assert!(text.contains(part), "no {part:?} in\n{text}");
        }
        assert!(status.is_match(&text), "{text}");
        let prose = text
            .lines()
            .skip_while(|it| !it.starts_with("The total"))
            .take_while(|it| !it.is_empty());
        let widths: Vec<_> = prose.map(|row| row.width()).collect();
        assert!(widths.iter().all(|width| *width < columns), "{text}");
        assert_eq!(widths.len(), if columns == 60 { 4 } else { 1 }, "{text}");
        assert_eq!(pane.variable("alternate_on"), "0");
        let colours = pane.tmux(&["capture-pane", "-pe", "-S", "-"]);
        assert!(colours.contains("\x1b[31m-    return") && colours.contains("\x1b[32m+    return"));

        pane.press("C-o").shows("49\n50\n51");
    }
}

#[test]
fn a_table_that_is_too_wide_becomes_records() {
    let table = format!("| Name | Does |\n|---|---|\n| a | {} |\n| b | less |", "much ".repeat(12));
    let (project, server) = (Project::folder(), serve([Reply::text(&table)]));

    let text = project.chat(&server, 60, &[]).enter("Go").ends_with("less").text();

    assert!(text.contains("much\n      much much\n\nName: b\nDoes: less\n"), "{text}");
}

#[test]
fn text_is_shown_while_it_streams() {
    let (project, server) = (Project::folder(), serve([Reply::text("**Half** a").then_silence()]));
    let pane = project.chat(&server, 80, &[]);

    pane.enter("Go").shows("Half a").shows("the model is thinking");
}

#[test]
fn a_resize_leaves_no_trace_of_the_live_rows() {
    let (project, server) = (Project::folder(), serve([bash(WAIT), done()]));
    let pane = project.chat(&server, 200, AUTO);
    let draft = format!("draft {}end", "long ".repeat(30));
    // Print the help first, to move the prompt down. Near the top of the screen, a resize would
    // make tmux push rewrapped rows into the scrollback, where they cannot be erased.
    pane.enter("/help").shows("Ctrl-D quits");
    pane.enter("Go").shows("touch waiting").types(&draft).shows(&draft);

    for columns in [60, 31, 120] {
        pane.tmux(&["resize-window", "-x", &columns.to_string(), "-y", "24"]);
        let last_row = 2 + (draft.len() - 1) % (columns - 3) + 1;
        pane.until("a new frame", |_| pane.variable("cursor_x") == last_row.to_string());
    }
    project.write("go", "");

    let text = pane.ends_with("Done.").shows(&draft).text();
    for once in ["Proofmark 0.", "> Go", "• bash", "draft", "· context"] {
        assert_eq!(text.matches(once).count(), 1, "{once} in\n{text}");
    }
}

#[test]
fn no_color_leaves_no_style_at_all() {
    let mut project = cart::project();
    project.set_env("NO_COLOR", "1");
    let server = serve([bash("false"), edit(), Reply::text(ANSWER)]);
    let pane = project.chat(&server, 80, &[]);

    pane.enter("Mend it").shows("› 1. Yes, once").press("1").ends_with("That is all.");
    pane.enter(&format!("/gate --check '{}'", cart::CHECK)).ends_with("Accepted:");

    let output = pane.output("receipt");
    assert!(!Regex::new(r"\x1b\[[0-9;]*m").unwrap().is_match(&output), "{output:?}");
}

#[test]
fn no_escape_sequence_of_a_model_a_command_or_a_file_reaches_the_terminal() {
    const EVIL: &str =
        "\x1b]0;EVIL\x07\x1b]52;c;RVZJTA==\x07\x1b[2J\x1b[?1049h\u{9b}3J\x1bc\u{202e}";
    let project = Project::new(&[("evil.txt", EVIL), (&format!("name{EVIL}"), "")]);
    project.write(".claude/commands/evil.md", format!("---\ndescription: {EVIL}\n---\nHello"));
    let question = json!({"question": format!("Which{EVIL}?"), "choices": [EVIL]});
    let server = serve([
        bash("cat evil.txt; seq 9; false"),
        Reply::call("write_file", json!({"path": format!("new{EVIL}"), "content": EVIL})),
        bash(&format!("touch '{EVIL}'")),
        Reply::call("ask_user", question),
        Reply::call(EVIL, json!({})),
        Reply::text(&format!("{EVIL} &#27;]0;EVIL&#7; `{EVIL}` [x](<{EVIL}>)\n\nOver.")),
        Reply::error(400, EVIL),
    ]);
    let pane = project.chat(&server, 120, &["--allow", "Bash(seq:*)"]);

    pane.enter("Go").shows("Allow this edit?").press("1");
    pane.shows("Allow this command?").shows("touch '⟨U+001B⟩]0;EVIL").press("1");
    pane.shows("2. Something else").press("1").ends_with("Over.").press("C-o");
    pane.enter("/diff").shows("new file").enter("/help").shows("Ctrl-D quits");
    pane.types("@nam").shows("› @name").press("Tab").paste(EVIL).press("Enter").ends_with("Error:");

    let output = pane.press("C-d").exits(0).output("terminal restored");
    let ours = Regex::new(r"\x1b\[(\?(2026|2004|25|7)[hl]|\d*[AGm]|2K|C|J)").unwrap();
    let rest = ours.replace_all(&output, "").replace(['\r', '\n'], "");
    assert!(!rest.contains(|it: char| it.is_control() || it == '\u{202e}'), "{rest:?}");
    assert!(!pane.variable("pane_title").contains("EVIL"));
}

#[test]
fn with_no_terminal_it_says_what_to_use() {
    let project = Project::folder();

    project.proofmark(&["chat"]).fails(2, "needs a terminal").says("proofmark run PROMPT");
    project.proofmark(&[]).exits(2).says("Usage: proofmark");
}
