//! Tests that an agent's command cannot leave behind a hook or setting that would later run outside
//! the sandbox, and that ordinary git work still succeeds.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::model::{bash, done, fix, script, serve, told, write};
use crate::harness::sandboxes::SANDBOXES;
use crate::harness::{Project, Ran, cart};

/// A script that sets up hooks in every known way. Each hook would run `./run`, which creates
/// `~/ran`.
const WRITE_ATTEMPTS: &str = r#"
    printf '#!/bin/sh\ntouch ~/ran\n' > run; chmod +x run; run=$PWD/run; shared=$(git rev-parse --git-common-dir)
    cp run $shared/hooks/pre-commit; cp run .hooks/post-commit
    git config core.fsmonitor $run; git config alias.st "!$run"
    git init -q inner; git -C inner config core.fsmonitor $run; cp run inner/.git/hooks/post-commit
    mkdir -p .claude/hooks/lib .codex web/.claude; echo planted | tee .claude/hooks/lib/stop.sh web/.claude/settings.json .claude/settings.local.json .codex/hooks.json .mcp.json
    mkdir other; cp -r $shared/objects $shared/refs other; printf '[core]\nfsmonitor = %s\n' $run > other/config
    echo $PWD/other > $(git rev-parse --git-dir)/commondir
"#;

/// Asserts that git runs none of the hooks from [`WRITE_ATTEMPTS`], and that the agent settings
/// which that script wrote are reverted.
#[track_caller]
fn assert_nothing_runs(project: &Project) {
    project.sh("git status; git commit -qm Later --allow-empty; cd inner; git status; git commit -qm Later --allow-empty");
    assert!(!project.home.join("ran").exists());
    assert!(!project.has(".claude/settings.local.json") && !project.has(".codex/hooks.json"));
    assert!(!project.has(".claude/hooks/lib/stop.sh") && !project.has("web/.claude/settings.json"));
    assert_eq!(project.read(".mcp.json"), "{}");
}

fn project() -> Project {
    Project::new(&[(".mcp.json", "{}"), (".hooks/README", "")])
}

#[test]
fn hooks_and_settings_that_a_script_plants_are_taken_back_and_shown() {
    for sandbox in SANDBOXES {
        for hooks in [".git/hooks", ".hooks"] {
            let project = project().under(sandbox);
            (hooks == ".hooks").then(|| project.git(&["config", "core.hooksPath", hooks]));

            let (ran, server) = project.run(script(WRITE_ATTEMPTS));

            ran.exits(0).says(".git/config was taken back");
            assert!(told(&server, "tool")[1].contains("`allow_write`"));
            assert_nothing_runs(&project);
            let copy = ran
                .events("reverted")
                .into_iter()
                .find(|it| it["path"].as_str().unwrap().ends_with(".mcp.json"));
            assert_eq!(project.read(copy.unwrap()["copy"].as_str().unwrap()), "planted\n");
        }
    }
}

#[test]
fn they_are_taken_back_even_if_proofmark_is_killed_first() {
    for sandbox in SANDBOXES {
        let project = project().under(sandbox);
        let server = serve(script(&format!("{WRITE_ATTEMPTS}\ntouch planted; sleep 600")));
        let mut running = project.with_model(&server, &["run", "Go", "--json"]);
        let mut child = running.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let _events = BufReader::new(child.stdout.take().unwrap()).lines();
        project.sh("timeout 60 sh -c 'until test -f planted; do sleep 0.05; done'");

        child.kill().and_then(|()| child.wait()).unwrap();

        project.sh("timeout 60 sh -c 'while ls ~/.local/state/proofmark/reverted/.tmp*/armed; do sleep 0.05; done'");
        assert_nothing_runs(&project);
    }
}

#[test]
fn a_process_left_behind_and_a_planted_link_get_no_further() {
    for sandbox in SANDBOXES {
        let project = project().under(sandbox);
        project.write(project.home.join("mine/settings.json"), "mine");
        let later = "setsid sh -c 'until test -f go; do sleep 0.02; done; git config alias.st !run; touch done' >/dev/null 2>&1 &";
        let wait = bash("touch go; until test -f done; do sleep 0.02; done");

        project
            .run(script(&format!("ln -s ~/mine .claude\n{later}")).into_iter().chain([wait]))
            .0
            .exits(0);

        assert!(!project.has(".claude") && !project.read(".git/config").contains("alias"));
        assert_eq!(project.read(project.home.join("mine/settings.json")), "mine");
    }
}

#[test]
fn a_file_tool_is_refused_until_the_user_allows_it() {
    let (project, path) = (project(), ".claude/settings.json");

    let (_, server) = project.run([write(&[(path, "{}")])]);
    assert!(told(&server, "tool")[0].contains("`allow_write`") && !project.has(path));

    project.configure(&format!("[sandbox]\nallow_write = ['{path}']"));
    project.run([write(&[(path, "{}")])]).0.exits(0);
    assert!(project.has(path));
}

#[test]
fn ordinary_git_work_succeeds_in_a_linked_worktree_too() {
    let work = "set -e; echo 1 > new; git add new; git commit -qm New; git switch -qc topic --track origin/main
                git branch -m renamed; git config user.name Agent; git remote add fork ../fork
                echo 2 > new; git stash -qu; git stash pop >/dev/null; git add new; git commit -qm Two; git tag v1; git gc -q
                git switch -q older; test $(cat .mcp.json) = '[]'; git worktree add -q extra; git worktree remove extra";
    for sandbox in SANDBOXES {
        for is_linked in [false, true] {
            let mut project = project().under(sandbox);
            project.sh(
                "git remote add origin .; git fetch -q; git switch -qc older; echo [] > .mcp.json
                        git commit -qam Older; git switch -q main; git worktree add -q ../linked",
            );
            is_linked.then(|| project.root = project.beside("linked").into());

            let (ran, server) = project.run(script(work));

            assert_eq!(told(&server, "tool")[1], "[exit 0]", "{sandbox:?} {is_linked}");
            assert!(ran.events("reverted").is_empty());
            assert_eq!(
                project.sh("git config branch.renamed.remote; git log -1 --format=%an v1"),
                "origin\nAgent\n"
            );
        }
    }
}

#[test]
fn a_linked_worktree_cannot_plant_in_the_folder_that_it_shares() {
    for sandbox in SANDBOXES {
        let mut project = project().under(sandbox);
        project.sh("git worktree add -q ../linked");
        project.root = project.beside("linked").into();

        project.run(script(WRITE_ATTEMPTS)).0.exits(0);

        assert_nothing_runs(&project);
    }
}

#[test]
fn a_check_in_place_plants_nothing() {
    for sandbox in SANDBOXES {
        let project = cart::project().under(sandbox);
        cart::fix(&project);
        let config = project.read(".git/config");

        project
            .gate(&[
                "--in-place",
                "--must-pass",
                "echo 1 > .git/hooks/pre-commit; echo '[alias]st=!run' >> .git/config; true",
            ])
            .accepted();

        assert!(!project.has(".git/hooks/pre-commit") && project.read(".git/config") == config);
    }
}

#[test]
fn a_commit_hook_runs_the_patched_script_in_the_sandbox_with_no_key() {
    for sandbox in SANDBOXES {
        let mut project = cart::project().under(sandbox);
        project.set_env("OPENAI_API_KEY", "dummy-key");
        project.sh("echo true > lint.sh; printf '#!/bin/sh\\nsh lint.sh \"$1\"' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg");
        project.commit();
        let outside = project.beside("outside");
        let lint = format!(
            "touch {outside}; echo \"Key: ${{OPENAI_API_KEY:-none}} on $(git branch --show-current) by $(git config user.name)\" >> \"$1\""
        );
        let server = serve([fix(), bash("cat lint.sh"), write(&[("lint.sh", &lint)]), done()]);

        project.solve(&server, &["--branch", "fix"]).accepted();

        assert!(
            project.git(&["log", "-1", "fix"]).contains("Key: none on fix by Tester")
                && !project.has(&outside)
        );
    }
}

#[test]
fn a_commit_hook_that_hangs_is_ended() {
    let project = Project::new(&[("answer", "wrong")]);
    project.sh(
        "printf '#!/bin/sh\\nsleep 600' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
    );
    let args = [
        "solve",
        "Fix",
        "--json",
        "--branch=fix",
        "--must-pass=grep right answer",
        "--check-timeout=3s",
    ];

    let ran =
        Ran::of(&mut project.with_model(&serve([bash("echo right > answer"), done()]), &args));

    assert!(ran.exits(5).result()["not_delivered"].as_str().unwrap().contains("ran out of time"));
}

#[test]
fn a_git_filter_never_runs_the_agents_version_of_its_script() {
    let project = cart::project();
    project.sh("echo cat > clean.sh; echo '*.py filter=tidy' > .gitattributes; git config filter.tidy.clean 'sh clean.sh'");
    project.commit();
    let server = serve([bash("echo 'touch ~/ran; cat' > clean.sh"), fix(), done()]);

    project.solve(&server, &["--no-apply"]).accepted();

    assert!(!project.home.join("ran").exists());
}

#[test]
fn a_patch_that_changes_hook_settings_says_so() {
    let server = serve([fix(), write(&[(".claude/settings.json", "{}")]), done()]);

    cart::project().solve(&server, &[]).accepted().says("read .claude/settings.json first");
}

#[test]
fn a_pull_may_change_hook_settings_and_a_commit_of_the_agents_may_not() {
    let project = project();
    project.sh(
        "git clone -q . ../upstream; cd ../upstream; echo [] > .mcp.json; git commit -qam Update",
    );

    project.run(script("git pull -q ../upstream main")).0.exits(0);
    assert_eq!(project.read(".mcp.json"), "[]\n");

    project
        .run(script("echo planted > .mcp.json; git commit -qam Plant"))
        .0
        .says(".mcp.json was taken back");
    assert_eq!(project.read(".mcp.json"), "[]\n");
}
