//! Tests Proofmark on an awkward host: full disks, read-only or unreadable folders, odd paths,
//! closed pipes, and files that change during a run.

use std::process::Command;
use std::{fs, io};

use crate::harness::model::{bash, done, serve};
use crate::harness::{PROOFMARK, Project, Ran};

const CHECK: &str = "sh test.sh";
const FIX: &str = "echo right > answer";

/// A project whose check fails until [`FIX`] is run.
fn broken() -> Project {
    Project::new(&[
        (".gitignore", "data\n.env\n"),
        ("proofmark.toml", &format!("[gate]\nmust_pass = '{CHECK}'\n")),
        ("answer", "wrong\n"),
        ("test.sh", "grep -q right answer\n"),
    ])
}

fn fixed() -> Project {
    let project = broken();
    project.sh(FIX);
    project
}

/// A shell that runs `script` under bubblewrap with `options`, for example to make a folder
/// read-only. In the script, `$0` is the Proofmark binary.
fn confined(project: &Project, options: &[&str], script: &str) -> Command {
    // Turn Proofmark's sandbox off. These tests are not about it, and some machines cannot start
    // one sandbox inside another.
    project.configure("[sandbox]\nmode = 'off'\n");
    let mut bwrap = project.program("bwrap");
    bwrap.args(["--dev-bind", "/", "/"]).args(options).args(["sh", "-c", script, PROOFMARK]);
    bwrap
}

/// A shell that runs `script` with a disk of only `bytes` mounted at `$DISK`. In the script, `$0`
/// is the Proofmark binary.
fn with_disk(project: &Project, bytes: usize, script: &str) -> Command {
    let disk = project.beside("disk");
    fs::create_dir_all(&disk).unwrap();
    project.configure("[sandbox]\nmode = 'off'\n");
    let mut shell = project.with_small_disk(&disk, bytes);
    shell.args(["sh", "-c", script, PROOFMARK]).env("DISK", disk);
    shell
}

#[test]
fn a_delivery_that_fills_the_disk_is_taken_back_and_can_be_tried_again() {
    let project = broken();
    project.sh("seq 3000 > a-shrinks; echo 1 > file; mkdir folder; echo 1 > folder/inner");
    project.sh("echo mine > z-grows; chmod 600 z-grows; ln -s answer link");
    let reshape = "echo 1 > a-shrinks; seq 20000 >> z-grows; echo 1 > new; ln -sf new link
                   rm -r file folder; mkdir file; echo 2 > file/inner; echo 2 > folder";
    let server = serve([bash(FIX), bash(reshape), done()]);
    let script = r#"
        cp -a . "$DISK/project"; cd "$DISK/project"; cat /dev/zero > ../filler
        state() { find . -name .git -prune -o ! -type d -printf '%p %m %l ' -exec cksum {} \; | sort; }
        before=$(state)
        "$0" solve Fix --no-review --model local/scripted --base-url "$1"
        test "$(state)" = "$before" || { echo "$before"; state; exit 9; }
        rm ../filler; "$0" apply && tail -n 1 z-grows"#;

    let ran = Ran::of(with_disk(&project, 2 << 20, script).arg(server.base_url()));

    ran.exits(0).says("not applied").says("the disk may be full").says("run `proofmark apply");
    assert!(ran.stdout.ends_with("\n20000\n"), "{ran}");
}

#[test]
fn a_check_that_fails_for_want_of_space_proves_nothing() {
    let fill = r#"head -c 9000000 /dev/zero > "$PROOFMARK_SCRATCH/big""#;
    let tidily = format!(r#"{fill} || {{ rm "$PROOFMARK_SCRATCH/big"; false; }}"#);
    // SQLite reports a full disk with its own message, and frees the space again before it exits.
    let table = r#""create table t as select zeroblob(9000000)""#;
    let sqlite = format!(r#"python3 -c 'import sqlite3; sqlite3.connect("db").execute({table})'"#);
    for only_on_the_base in [tidily, format!("{fill} 2>/dev/null"), sqlite] {
        let check = format!("{CHECK} || {{ {only_on_the_base}; }}");
        let script = r#"XDG_CACHE_HOME=$DISK "$0" gate --must-pass "$1""#;

        Ran::of(with_disk(&fixed(), 4 << 20, script).arg(check)).fails(1, "the disk is full");
    }
}

#[test]
fn a_test_that_fails_on_a_tight_disk_without_saying_why_is_not_excused() {
    let test = "import os\ndef test_old(): pass\ndef test_big():\n    try:\n        \
                with open('big', 'wb') as file: file.write(bytes(50 << 20))\n    \
                except OSError:\n        fits = False\n    else:\n        fits = True\n    os.remove('big')\n    assert fits\n";
    let project = Project::new(&[("test_big.py", test), ("notes.txt", "one")]);
    project.write("notes.txt", "two");
    let script = r#"XDG_CACHE_HOME=$DISK "$0" gate --check pytest"#;

    Ran::of(&mut with_disk(&project, 20 << 20, script)).fails(1, "the disk is full");
}

#[test]
fn a_new_test_may_act_out_a_full_disk_on_a_small_one() {
    let test = "import store\n\ndef test_saves():\n    assert store.save(lambda: 1)\n";
    let project = Project::new(&[
        ("store.py", "def save(write):\n    return write()\n"),
        ("test_store.py", test),
    ]);
    project.write(
        "store.py",
        "def save(write):\n    try:\n        return write()\n    except OSError:\n        return 0\n",
    );
    project.append(
        "test_store.py",
        "\ndef test_full():\n    assert not store.save(lambda: open('/dev/full', 'wb', 0).write(b'1'))\n",
    );
    let script = r#"XDG_CACHE_HOME=$DISK "$0" gate --json --check pytest"#;

    Ran::of(&mut with_disk(&project, 100 << 20, script)).proved_by(&["test_store.py::test_full"]);
}

#[test]
fn what_the_user_saves_at_the_moment_of_delivery_is_kept() {
    for saved in ["answer", "new", "old"] {
        let mut project = broken();
        project.sh("echo 1 > old");
        let git = which::which("git").unwrap();
        let save = format!("echo mine >> {}/{saved}", project.root.display());
        let wrapper = format!(
            "#!/bin/sh\ncase $* in *'read-tree -m -u'*) {save};; esac\nexec {git:?} \"$@\"\n"
        );
        project.write("../bin/git", wrapper);
        project.sh("chmod +x ../bin/git");
        project.set_env("PATH", project.sh("echo $PWD/../bin:$PATH").trim());
        let server = serve([bash(&format!("{FIX}; echo 1 > new; rm old")), done()]);

        let ran = Ran::of(&mut project.with_model(&server, &["solve", "Fix"]));

        ran.exits(5).says("not applied");
        assert!(project.read(saved).ends_with("mine\n"), "{ran}");
        assert!(project.read("answer").starts_with("wrong"), "{ran}");
    }
}

#[test]
fn a_full_state_or_cache_disk_is_named_with_a_remedy() {
    let project = fixed();
    for variable in ["XDG_STATE_HOME", "XDG_CACHE_HOME"] {
        for pages in [1, 3, 5, 7, 9] {
            let script = format!(r#"{variable}=$DISK "$0" gate"#);
            let ran = Ran::of(&mut with_disk(&project, pages * 4096, &script));

            ran.fails(1, "").says("Hint: Free some space");
            assert!(!ran.stderr.contains(project.root.to_str().unwrap()), "{ran}");
        }
    }
}

#[test]
fn a_read_only_home_needs_only_the_variables_that_the_hint_names() {
    let project = fixed();
    let home = project.home.to_str().unwrap();
    let run = |script| Ran::of(&mut confined(&project, &["--ro-bind", home, home], script));
    let hint = "Set XDG_STATE_HOME and XDG_CACHE_HOME";

    run(r#""$0" gate"#).fails(1, "Read-only file system").says(hint);
    run(r#""$0" doctor"#).exits(1).says("broken   folders").says(hint);
    run(r#"XDG_STATE_HOME=$PWD/../state XDG_CACHE_HOME=$PWD/../cache "$0" gate --json"#)
        .proved_by(&[CHECK]);
}

#[test]
fn ignored_files_that_the_user_cannot_read_are_left_out() {
    let project = fixed();
    project.sh("mkdir -p data/database; touch data/database/table data/sample .env
                sed -i '1i test -f data/sample || exit' test.sh; git commit -qm Sample test.sh
                chmod 0 data/database .env");
    // Drop all capabilities, so that file permissions apply even when the tests run as root.
    let ran = Ran::of(&mut confined(&project, &["--cap-drop", "ALL"], r#""$0" gate --json"#));

    project.sh("chmod 700 data/database");
    ran.proved_by(&[CHECK]);
}

#[test]
fn files_that_go_or_change_during_a_snapshot_do_not_stop_it() {
    let project = fixed();
    // Git runs a clean filter while it reads a file, so a filter can interfere in the middle of a
    // snapshot. This one fails the first time, and deletes the file `later` the next time.
    project.sh(r#"echo 1 > first; echo 1 > later; echo 'first filter=editor' > .git/info/attributes
        git config filter.editor.required true
        git config filter.editor.smudge cat
        git config filter.editor.clean 'cat; if test -e ../saved; then rm -f later; else touch ../saved; false; fi'"#);

    let ran = project.gate(&[]);

    let patch = project.read(ran.proved_by(&[CHECK]).receipt().join("change.patch"));
    assert!(patch.contains("b/first") && !patch.contains("b/later"), "{patch}");
}

#[test]
fn output_that_the_user_builds_between_runs_is_outdated_in_a_pooled_checkout() {
    for padding in ["0", "20M"] {
        let makefile = "test: data/built\n\tgrep -q right $<\ndata/built: answer\n\tcp $< $@\n";
        let project = Project::new(&[
            (".gitignore", "data\n"),
            ("Makefile", makefile),
            ("answer", "right\n"),
            ("notes", ""),
        ]);
        project.sh(&format!("mkdir data; truncate -s {padding} data/padding; echo 1 > notes"));
        project.gate(&[]).accepted();
        project.write("data/built", "wrong\n");

        project.gate(&[]).accepted();
    }
}

#[test]
fn runners_report_from_paths_with_odd_characters() {
    let mut project = Project::new(&[
        ("n.py", "N = 1\n"),
        ("test_n.py", "import n\n\ndef test_n():\n    assert n.N\n"),
        ("n.js", "exports.n = 1;\n"),
        ("n.test.js", "require('node:test')('n', () => require('assert')(require('./n').n));\n"),
    ]);
    project.sh("sed -i s/1/0/ n.py n.js");
    let odd = r#"O'Neil "é" #1 %41 a,b;$c?"#;
    let root = project.root.with_file_name(format!("{odd}: project"));
    fs::rename(&project.root, &root).unwrap();
    project.root = root;
    project.set_env("HOME", project.home.join(odd));

    project
        .gate(&["--check", "pytest -q", "--check", "node --test"])
        .rejected(&["regression: test_n.py::test_n", "regression: n.test.js::n"]);

    project.set_env("XDG_CACHE_HOME", project.beside("a:b"));
    project.gate(&["--check", "pytest -q"]).fails(1, "`:`").says("with no `:` in their paths");
}

#[test]
fn a_closed_pipe_changes_no_exit_code_and_loses_no_work() {
    let project = broken();
    let unread = |command: &mut Command| {
        let (_, closed) = io::pipe().unwrap();
        command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap().code()
    };
    let (server, receipt) = (serve([bash(FIX), done()]), project.beside("receipt"));

    assert_eq!(unread(&mut project.command(&["gate"])), Some(3));
    let solve = ["solve", "Fix", "--json", "--out", &receipt];
    assert_eq!(unread(&mut project.with_model(&server, &solve)), Some(0));
    assert_eq!(project.read("answer"), "right\n");
    let commands: [&[&str]; 10] = [
        &["verify", &receipt],
        &["runs"],
        &["show"],
        &["show", "--patch"],
        &["watch"],
        &["doctor"],
        &["clean"],
        &["completions", "bash"],
        &["man"],
        &["--help"],
    ];
    for arguments in commands {
        assert_eq!(unread(&mut project.command(arguments)), Some(0), "{arguments:?}");
    }
}

#[test]
fn config_that_was_pasted_gets_a_hint_that_names_what_came_with_it() {
    let project = fixed();
    for (pasted, cause) in [
        ("[gate]\r\nchecks\u{a0}= 'true'\r\n", "no-break"),
        ("[gate]\nchecks = “true”\n", "curly quotes"),
        ("```toml\n[gate]\n```\n", "Markdown fence"),
    ] {
        project.write("proofmark.toml", pasted);
        project.proofmark(&["gate"]).fails(2, "proofmark.toml, line").says(cause);
    }
}

#[test]
fn a_failed_command_is_summed_up_by_its_error_and_not_by_what_trails_it() {
    let project = fixed();
    for (output, gist) in [
        ("1) hours\n  Error: expected 60\n    at timers:483\n", "Error: expected 60"),
        ("Validation Error:\n\n  No module ts-jest\n\n  See the docs\n", "No module ts-jest"),
        ("Starting\nNo such table\n\n", "No such table"),
        ("ERROR: retrying\nAgain\nFAILED 3 != 4\n", "ERROR: retrying | FAILED 3 != 4"),
    ] {
        project.write("output", output);
        let ran = project.proofmark(&["gate", "--must-pass", "cat output; false"]);
        let said = ran.exits(3).stderr.lines().chain(ran.stdout.lines());
        let quoted: Vec<_> = said.filter_map(|line| line.trim().strip_prefix("> ")).collect();
        assert_eq!(quoted.join(" | "), gist, "{ran}");
    }
}
