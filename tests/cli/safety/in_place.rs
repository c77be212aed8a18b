//! An in-place run restores ignored files, and keeps whatever the user saves while it runs.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use crate::harness::model::{Server, bash, done, fix, serve};
use crate::harness::sandboxes::{SANDBOXES, Sandbox};
use crate::harness::{Project, Ran, cart};

const DAMAGE_IGNORED_FILES: &str = "echo gone > .env; rm -r data; echo 1 > debug.log; mkdir -p node_modules; echo 1 > node_modules/new";
/// A shell command that prints the ignored files' modes, times and content, to compare before and
/// after a run.
const DESCRIBE_FILES: &str =
    "find .env data -type f -exec stat -c '%n %a %Y' {} + -exec cat {} +; ls -A";

fn with_ignored_files() -> Project {
    let project = cart::project();
    project.append(".gitignore", ".env\ndata/\n*.log\nnode_modules/\n");
    project.commit();
    project.sh("echo SHOP_KEY=canary-9-env > .env; chmod 600 .env; mkdir data node_modules; echo rows > data/shop.db");
    project
}

#[test]
fn ignored_files_are_back_after_a_rejection() {
    for sandbox in SANDBOXES.map(Some).into_iter().chain([None]) {
        let project = sandbox.into_iter().fold(with_ignored_files(), Project::under);
        sandbox.is_none().then(|| project.configure("[sandbox]\nmode = 'off'"));
        let before = project.sh(DESCRIBE_FILES);

        project
            .solve(&serve([bash(DAMAGE_IGNORED_FILES), done(), done()]), &["--in-place"])
            .exits(3);

        assert_eq!(project.sh(DESCRIBE_FILES), before, "{sandbox:?}");
        assert!(project.has("node_modules/new"));
    }
}

#[test]
fn ignored_files_are_back_after_a_kill() {
    for sandbox in SANDBOXES {
        let project = with_ignored_files().under(sandbox);
        let (before, server) =
            (project.sh(DESCRIBE_FILES), serve([bash(DAMAGE_IGNORED_FILES), bash("sleep 600")]));
        let mut solving = project.solving(&server, &["--in-place"]);
        let mut child = solving.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut events = BufReader::new(child.stdout.take().unwrap()).lines();
        events.find(|line| line.as_ref().unwrap().contains("tool_result")).unwrap().unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();

        project.gate(&["--must-pass=true"]).says("Your tree is restored");

        assert_eq!(project.sh(DESCRIBE_FILES), before, "{sandbox:?}");
    }
}

#[test]
fn what_the_user_saves_during_a_trial_stays_and_what_the_check_writes_goes() {
    for sandbox in SANDBOXES {
        let project = with_ignored_files().under(sandbox);
        project.sh("echo old > notes.txt; echo 0 > generated.txt; echo 1 > old-name");
        project.commit();
        cart::fix(&project);
        let (started, saved) = (project.root.join("started"), project.beside("saved"));
        let check = format!(
            "echo 1 >> generated.txt; echo 1 > run.log; echo 1 > junk-$$.tmp; touch started
             until test -f {saved} || test -f node_modules/saved; do sleep 0.05; done; pytest -q"
        );

        let ran = thread::scope(|scope| {
            let gate = scope.spawn(|| project.gate(&["--in-place", "--check", &check]));
            while !started.exists() && !gate.is_finished() {
                thread::sleep(Duration::from_millis(10));
            }
            // The base tree is checked out now, so the last command edits the base's version of a
            // file and not the user's.
            project.sh("echo new > notes.txt; mv old-name idea.md; echo A=1 >> .env; echo 'VAT = 20' >> cart.py
                        touch ../saved node_modules/saved");
            gate.join().unwrap()
        });

        ran.accepted();
        assert_eq!(
            project.git(&["status", "--porcelain"]),
            " M cart.py\n M notes.txt\n D old-name\n M test_cart.py\n?? idea.md\n"
        );
        assert_eq!(project.read("cart.py"), cart::fixed_source() + "VAT = 20\n");
        assert!(project.read(".env").ends_with("A=1\n") && !project.has("run.log"), "{sandbox:?}");
    }
}

#[test]
fn what_the_user_saves_while_the_model_thinks_outlasts_a_rejection() {
    let project = with_ignored_files();
    let (root, mut replies) =
        (project.root.clone(), vec![done(), done(), bash("echo 'BAD = 1' >> cart.py")]);
    let server = Server::respond(move |_: &_| {
        if replies.len() == 2 {
            fs::write(root.join("idea.md"), "mine")
                .and_then(|()| fs::write(root.join("data/shop.db"), "more"))
                .unwrap();
        }
        replies.pop().unwrap_or_else(done)
    });

    Ran::of(&mut project.solving(&server.unwrap(), &["--in-place"])).exits(3);

    assert_eq!(project.git(&["status", "--porcelain"]), "?? idea.md\n");
    assert_eq!(project.read("data/shop.db"), "more");
}

#[test]
fn a_save_during_a_delivery_that_is_rolled_back_stays() {
    let mut project = Project::new(&[("a", "wrong\n"), ("b", "old\n"), ("c", "old\n")]);
    let git = which::which("git").unwrap();
    let fail =
        format!("{git:?} \"$@\"; echo mine > b; echo 'fatal: input/output error' >&2; exit 128");
    project.write(
        "../bin/git",
        format!("#!/bin/sh\ncase $* in *'read-tree -m -u'*) {fail};; esac\nexec {git:?} \"$@\"\n"),
    );
    project.sh("chmod +x ../bin/git");
    project.set_env("PATH", project.sh("echo $PWD/../bin:$PATH").trim());
    let server = serve([bash("echo right > a; echo new > b; rm c; echo new > d"), done()]);

    Ran::of(&mut project.with_model(&server, &["solve", "Fix", "--must-pass", "grep right a"]))
        .exits(5);

    assert_eq!(project.sh("git status --porcelain; cat b"), " M b\nmine\n");
}

#[test]
fn a_line_that_the_user_adds_to_a_masked_env_file_reaches_the_real_one() {
    let project = with_ignored_files().under(Sandbox::Landlock);
    let file = project.root.join(".env");
    let server = Server::respond(move |_: &_| {
        let shown = fs::read_to_string(&file).unwrap();
        assert!(shown.contains("SHOP_KEY=hidden"));
        (!shown.contains("NEW")).then(|| fs::write(&file, shown + "NEW=1\n").unwrap());
        done()
    });

    Ran::of(&mut project.solving(&server.unwrap(), &["--in-place"])).exits(3);

    assert_eq!(project.read(".env"), "SHOP_KEY=canary-9-env\nNEW=1\n");
}

#[test]
fn what_only_a_rejected_patch_ignored_is_not_taken_for_a_save() {
    let project = with_ignored_files();
    let work = "echo out >> .gitignore; mkdir out; touch out/a; sed -i 's/- 10/- 11/' cart.py";

    project.solve(&serve([bash(work), done(), done()]), &["--in-place"]).exits(3);

    assert!(project.git(&["status", "--porcelain"]).is_empty() && !project.has("out/a"));
}

#[test]
fn a_save_to_a_file_that_is_set_aside_for_a_trial_stays() {
    let project = cart::project();
    // Turn the sandbox off, because the check below waits for a file outside the project.
    project.configure("[sandbox]\nmode = 'off'");
    cart::fix(&project);
    project.sh("echo local.py >> .gitignore; echo old > local.py");
    let saved = project.beside("saved");
    let check = format!("until test -f {saved}; do sleep 0.05; done; pytest -q");

    thread::scope(|scope| {
        scope.spawn(|| project.gate(&["--in-place", "--check", &check]).accepted().code);
        project.sh("timeout 60 sh -c 'while test -f local.py; do sleep 0.02; done'; echo new > local.py; touch ../saved");
    });

    assert_eq!(project.read("local.py"), "new\n");
}

#[test]
fn a_delivered_run_adds_the_ignored_files_that_it_made_and_replaces_none() {
    let project = with_ignored_files();

    project
        .solve(&serve([bash("echo 1 | tee data/new data/shop.db"), fix(), done()]), &["--in-place"])
        .accepted();

    assert_eq!(project.sh("cat data/new data/shop.db"), "1\nrows\n");
}
