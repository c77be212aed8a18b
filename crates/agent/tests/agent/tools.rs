//! What each tool tells the model.

use proofmark_agent::Event;
use proofmark_model::scripted::Reply;
use serde_json::json;

use crate::project::{Project, bash};

#[test]
fn bash_gives_the_output_and_the_exit_status() {
    let run = |command| Project::new().call("bash", json!({"command": command}));
    assert_eq!(run("true").unwrap(), "[exit 0]");
    assert_eq!(run("echo out; printf err >&2; exit 3").unwrap_err(), "out\nerr\n[exit 3]");
}

#[test]
fn a_command_that_outlives_its_timeout_gives_its_output_so_far() {
    let arguments = json!({"command": "echo begun; sleep 600 | cat", "timeout": 1});
    assert_eq!(Project::new().call("bash", arguments).unwrap_err(), "begun\n[timed out after 1 s]");
}

#[test]
fn long_output_keeps_its_head_its_tail_and_the_status() {
    let output = Project::new().call("bash", json!({"command": "seq 1000000"})).unwrap();
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n1000000\n[exit 0]"));
    assert!(output.len() < 33_000 && output.contains("bytes left out"));
}

#[test]
fn read_file_numbers_lines_and_says_how_to_go_on() {
    let project = Project::new().with("file", "\u{feff}a\r\nb\r\nc\r\n").with("empty", "");
    let read = |arguments| project.call("read_file", arguments);
    assert_eq!(read(json!({"path": "file"})).unwrap(), "1\ta\n2\tb\n3\tc\n");
    assert_eq!(
        read(json!({"path": "file", "offset": 2, "limit": 1})).unwrap(),
        "2\tb\n[3 lines in all; continue with offset 3]"
    );
    assert_eq!(read(json!({"path": "file", "offset": 9})).unwrap_err(), "file ends at line 3.");
    assert_eq!(read(json!({"path": "empty"})).unwrap(), "[empty is empty]");
}

#[test]
fn read_file_bounds_long_files_and_long_lines() {
    let project = Project::new().with("file", ("é".repeat(5000) + "\n").repeat(100));
    let page = project.call("read_file", json!({"path": "file"})).unwrap();
    assert!(page.len() <= 32_000 && page.contains("é[… 8000 more bytes]\n2\t"));
    assert!(page.ends_with("[100 lines in all; continue with offset 15]"));
}

#[test]
fn read_file_says_why_it_cannot() {
    let project = Project::new().with("folder/program", b"\x7fELF\0");
    for (path, why) in
        [("gone", "does not exist"), ("folder", "is a folder"), ("folder/program", "binary")]
    {
        let output = project.call("read_file", json!({"path": path})).unwrap_err();
        assert!(output.contains(why), "{output}");
    }
}

#[test]
fn write_file_makes_missing_folders() {
    let project = Project::new();
    project.call("write_file", json!({"path": "a/b/file", "content": "text\n"})).unwrap();
    assert_eq!(project.read("a/b/file"), b"text\n");
}

#[test]
fn the_scratch_folder_has_one_name_in_commands_and_paths() {
    let project = Project::new();
    let run = project.run(vec![
        Reply::call("write_file", json!({"path": "$PROOFMARK_SCRATCH/note", "content": "one"})),
        Reply::call(
            "edit_file",
            json!({"path": "${PROOFMARK_SCRATCH}/note", "old": "one", "new": "two"}),
        ),
        bash("cat $PROOFMARK_SCRATCH/note; ls -A"),
        Reply::call("grep", json!({"pattern": "two", "path": "$PROOFMARK_SCRATCH"})),
        Reply::text("Done."),
    ]);
    let results: Vec<_> = run.results().into_iter().map(Result::unwrap).collect();
    assert_eq!(results[2], "two\n[exit 0]");
    assert!(results[3].ends_with("/note:1:two"), "{}", results[3]);
}

#[test]
fn grep_and_glob_find_lines_and_files() {
    let project = Project::new().with("src/a.py", "x\nneedle\n").with("b.txt", "needle\n");
    let grep = |arguments| project.call("grep", arguments);
    assert_eq!(grep(json!({"pattern": "ne+dle"})).unwrap(), "b.txt:1:needle\nsrc/a.py:2:needle");
    assert_eq!(grep(json!({"pattern": "needle", "glob": "*.txt"})).unwrap(), "b.txt:1:needle");
    assert_eq!(grep(json!({"pattern": "hay", "path": "src"})).unwrap(), "[no matches]");
    assert!(grep(json!({"pattern": "("})).unwrap_err().contains("unclosed group"));
    assert_eq!(project.call("glob", json!({"pattern": "*.py"})).unwrap(), "src/a.py");
}

#[test]
fn greps_anchors_ignore_crlf_and_a_byte_order_mark() {
    let project = Project::new().with("a", "\u{feff}one\r\n\r\ntwo\r\n").with("b", "x\ntwo\n");
    let grep = |pattern| project.call("grep", json!({"pattern": pattern})).unwrap();
    assert_eq!(grep("^one$"), "a:1:one");
    assert_eq!(grep("^t.o$"), "a:3:two\nb:2:two");
    assert_eq!(grep("^$"), "a:2:");
    assert_eq!(grep(r"o\r$"), "a:3:two");
}

#[test]
fn a_search_with_many_long_matches_is_bounded() {
    let project = Project::new().with("file", ("é".repeat(300) + "\n").repeat(500));
    let found = project.call("grep", json!({"pattern": "é"})).unwrap();
    assert!(found.len() < 33_000 && found.ends_with("narrow the search]"));
}

#[test]
fn a_malformed_call_is_corrected_and_not_run() {
    let project = Project::new();
    for (name, arguments, correction) in [
        (
            "shell",
            json!({"command": "touch ran"}),
            "bash, read_file, write_file, edit_file, grep, glob",
        ),
        ("bash", json!(null), "missing field `command`"),
        ("bash", json!(["touch ran", 1]), "one JSON object"),
        ("bash", json!({"command": "touch ran", "cwd": "src"}), "unknown field `cwd`"),
    ] {
        let output = project.call(name, arguments).unwrap_err();
        assert!(output.contains(correction), "{output}");
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn a_summary_is_one_line_with_no_control_characters() {
    let run = Project::new().run(vec![bash("echo \u{1b}c\necho two"), Reply::text("Done.")]);
    let summary = run.events.iter().find_map(|event| match event {
        Event::ToolCall { summary, .. } => Some(summary.as_str()),
        _ => None,
    });
    assert_eq!(summary, Some("echo  c …"));
}

#[test]
fn of_200_mb_of_output_the_model_sees_head_tail_and_status() {
    let command = "echo first; yes | head -c 200000000; echo last; exit 7";
    let output = Project::new().call("bash", json!({"command": command})).unwrap_err();
    assert!(output.starts_with("first\ny\n") && output.ends_with("y\nlast\n[exit 7]"));
    assert!(output.len() < 33_000 && output.contains("[… 199970011 bytes left out …]"));
}

#[test]
fn reads_start_together_and_a_write_waits_for_them() {
    let project = Project::new().with("file", "old");
    let read = || ("read_file", json!({"path": "file"}));
    let grep = ("grep", json!({"pattern": "old"}));
    let write = ("write_file", json!({"path": "file", "content": "old\nnew"}));
    let run =
        project.run(vec![Reply::calls("", [read(), grep, write, read()]), Reply::text("Done.")]);

    let order = run.events.iter().filter_map(|event| match event {
        Event::ToolCall { .. } => Some('('),
        Event::ToolResult { .. } => Some(')'),
        _ => None,
    });
    assert_eq!(order.collect::<String>(), "(())()()");
    let output: Vec<_> = run.results().into_iter().map(Result::unwrap).collect();
    assert_eq!(output, ["1\told\n", "file:1:old", "Wrote 7 bytes to file.", "1\told\n2\tnew\n"]);
}
