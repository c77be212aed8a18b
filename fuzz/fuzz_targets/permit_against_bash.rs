//! Compares permission decisions with real bash: an allowed script must never call a denied
//! command, and in `read-only` mode must never write.
//!
//! Scripts are made of the pieces below, which name no folder and cannot form an endless loop. They
//! run in an empty folder, with no program on `PATH`.

#![no_main]

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use proofmark_agent::permissions::{PermissionMode, Policy};
use proofmark_fuzz::{allows, policy};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "mark", " mark ", "; mark", "\nmark\n", "$(mark)", "`mark`", "<(mark)", "ma", "rk", " > out ",
    "echo ", "echo ", ": ", "eval ", "command ", "time ", "! ", "export ", "x", "x=", "1", "E", "-",
    " ", " ", "\t", "\n", "\n", "\r", "é", ";", " && ", " || ", " | ", "&", "#", "\\", "\\\n",
    "'", "'", "\"", "\"", "`", "$", "$x", "$'", "$(", "(", ")", "${x", "${x:-", "${PWD#", "{", "}",
    "{ ", "; }", "$((", "((", "))", "[", "]", "[ ", " ]", "[[ ", " ]]", " == ", " =~ ", "=", ",",
    "<", ">", "2>&1", ">&-", "<<<", "<<E", "<<-E", "<<'E'", " <<E\n", "\nE\n", "\nE",
    "if :; then ", "; fi", "for x in 1; do ", "; done", "case x in ", "x) ", ";; ", "esac",
];
const PRELUDE: &str = r#"exec 9>&1; mark() { echo MARKED >&9; }; FUNCNEST=2 PATH=/none; eval "$0""#;

static DENYING: LazyLock<Policy> =
    LazyLock::new(|| policy(PermissionMode::Yolo, &["Bash(mark:*)"]));
static READ_ONLY: LazyLock<Policy> = LazyLock::new(|| policy(PermissionMode::ReadOnly, &[]));

libfuzzer_sys::fuzz_target!(|choices: &[u8]| {
    let script: String = choices.iter().map(|&it| PIECES[it as usize % PIECES.len()]).collect();
    let may_mark = script.contains("rk") && allows(&DENYING, &script);
    let may_write = script.contains('>') && allows(&READ_ONLY, &script);
    if may_mark || may_write {
        let folder = tempfile::tempdir().unwrap();
        let mut bash = Command::new("/bin/bash");
        bash.args(["-c", PRELUDE, &script]).env_clear().current_dir(&folder).stdin(Stdio::null());
        let output = bash.output().unwrap().stdout;
        assert!(!String::from_utf8_lossy(&output).contains("MARKED"), "ran: {script:?}");
        let wrote = folder.path().read_dir().unwrap().next().is_some();
        assert!(!(may_write && wrote), "wrote: {script:?}");
    }
});
