//! `edit_file` changes what it was asked to, and no other byte.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use bstr::{BString, ByteSlice};
use serde_json::json;

use crate::project::Project;

fn edit(project: &Project, path: &str, old: &str, new: &str) -> Result<String, String> {
    project.call("edit_file", json!({"path": path, "old": old, "new": new}))
}

fn edited(content: &[u8], old: &str, new: &str) -> BString {
    let project = Project::new().with("file", content);
    edit(&project, "file", old, new).unwrap();
    project.read("file").into()
}

fn refusal(content: &str, old: &str, new: &str) -> String {
    let project = Project::new().with("file", content);
    let refusal = edit(&project, "file", old, new).unwrap_err();
    assert_eq!(project.read("file").as_bstr(), content);
    refusal
}

#[test]
fn new_lines_take_the_files_ending() {
    assert_eq!(edited(b"a\r\nb\r\nc\r\nd\r\n", "b\nc", "x\ny\nz"), "a\r\nx\r\ny\r\nz\r\nd\r\n");
    assert_eq!(edited(b"a\r\nb", "b", "b\nc"), "a\r\nb\r\nc");
    assert_eq!(edited(b"a\nb\n", "a\r\nb", "x\r\ny"), "x\ny\n");
}

#[test]
fn an_edit_may_start_or_end_at_a_line_ending() {
    assert_eq!(edited(b"a\r\nb\r\nc\r\n", "\nb", ""), "a\r\nc\r\n");
    assert_eq!(edited(b"a\r\nb\r\nc\r\n", "b\n", ""), "a\r\nc\r\n");
}

#[test]
fn mixed_endings_outside_the_edit_stay() {
    assert_eq!(edited(b"a\r\nb\nc\r\n", "b", "x\ny"), "a\r\nx\ny\nc\r\n");
}

#[test]
fn a_byte_order_mark_stays() {
    for old in ["one", "\u{feff}one"] {
        assert_eq!(edited("\u{feff}one\n".as_bytes(), old, "two"), "\u{feff}two\n");
    }
}

#[test]
fn bytes_that_are_not_utf8_stay() {
    assert_eq!(edited(b"\x99\none\n\x99", "one", "two"), b"\x99\ntwo\n\x99".as_bstr());
}

#[test]
fn the_mode_and_a_link_stay() {
    let project = Project::new().with("run.sh", "echo one\n");
    fs::set_permissions(project.path("run.sh"), Permissions::from_mode(0o755)).unwrap();
    symlink("run.sh", project.path("link")).unwrap();
    edit(&project, "link", "one", "two").unwrap();
    assert_eq!(project.read("run.sh"), b"echo two\n");
    assert!(project.path("link").is_symlink());
    assert_eq!(project.path("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn a_link_out_of_the_workspace_is_not_written_through() {
    let (project, elsewhere) = (Project::new(), Project::new().with("file", "one"));
    symlink(elsewhere.path("file"), project.path("link")).unwrap();
    assert!(edit(&project, "link", "one", "two").unwrap_err().contains("outside the workspace"));
    assert_eq!(elsewhere.read("file"), b"one");
}

#[test]
fn absent_text_shows_the_nearest_match() {
    let file = "def tax():\n    return 0\n\ndef total(cart):\n    return sum(cart)\n";
    assert_eq!(
        refusal(file, "def total(items):\n  return sum(items)", "pass"),
        "file is unchanged: `old` does not occur. The nearest match is:\n\
         4\tdef total(cart):\n5\t    return sum(cart)\n"
    );
    assert!(refusal("", "text", "other").contains("nothing in it is like"));
}

#[test]
fn text_that_occurs_twice_shows_both_places() {
    let output = refusal("a = 1\nb = 2\nc = 1\n", "= 1", "= 3");
    assert!(output.ends_with(":\n1\ta = 1\n3\tc = 1\n"), "{output}");
    assert!(refusal("x\nx\nx\n", "x\nx\n", "y\n").contains("more than once"));
}

#[test]
fn an_edit_that_names_no_change_is_refused() {
    assert!(refusal("one", "", "two").contains("write_file"));
    assert!(refusal("one", "one", "one").contains("the same"));
}
